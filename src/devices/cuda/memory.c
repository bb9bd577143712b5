// A GPU's memory: the pool, pinned memory, copies and fills.
#include "devices/cuda/gpu.h"

#include <inttypes.h>
#include <string.h>

// The pool is private because raising the threshold of the default one would change the host's.
bool cuda_pool_create(cuda_gpu *gpu, base_error *error) {
  CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                               .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu->device}};
  CUmemoryPool pool = NULL;
  if (!CUDA_CALL(gpu, error, cuMemPoolCreate, &pool, &properties)) return false;
  gpu->pool = pool;
  return CUDA_CALL(gpu, error, cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                   &gpu->keep_bytes);
}

static bool try_alloc(cuda_gpu *gpu, CUstream stream, uint64_t bytes, CUdeviceptr *pointer,
                      base_error *error) {
  if (!gpu->pool) return CUDA_CALL(gpu, error, cuMemAlloc, pointer, bytes);
  return CUDA_CALL(gpu, error, cuMemAllocFromPoolAsync, pointer, bytes, gpu->pool, stream);
}

bool cuda_alloc(void *self, void *stream, uint64_t bytes, rt_address *address, base_error *error) {
  cuda_gpu *gpu = self;
  CUdeviceptr pointer = 0;
  bool ok = try_alloc(gpu, stream, bytes, &pointer, error);
  // The pool may be holding the memory, behind pending frees or in pieces that are too small.
  if (!ok && gpu->pool && error->status == BASE_NO_MEMORY)
    ok = cuda_stream_sync(gpu, stream, error) &&
         CUDA_CALL(gpu, error, cuMemPoolTrimTo, gpu->pool, 0) &&
         try_alloc(gpu, stream, bytes, &pointer, error);
  *address = pointer;
  return ok;
}

void cuda_free(void *self, void *stream, rt_address address, uint64_t bytes) {
  cuda_gpu *gpu = self;
  (void)bytes;
  if (!gpu->pool) {
    CUDA_RELEASE(gpu, cuStreamSynchronize, stream);
    CUDA_RELEASE(gpu, cuMemFree, address);
  } else if (!CUDA_RELEASE(gpu, cuMemFreeAsync, address, stream) && gpu->lost) {
    (void)BASE_APPEND(gpu->orphans, address);
  }
}

void cuda_free_orphans(cuda_gpu *gpu) {
  for (; gpu->orphans.count > 0; gpu->orphans.count--) {
    rt_address address = gpu->orphans.items[gpu->orphans.count - 1];
    if (!CUDA_RELEASE(gpu, cuMemFree, address) && gpu->lost) return;
  }
}

// cuIpcGetMemHandle takes what cuMemAlloc gave, and nothing from a pool.
bool cuda_shareable_alloc(void *self, uint64_t bytes, rt_address *address, base_error *error) {
  cuda_gpu *gpu = self;
  CUdeviceptr pointer = 0;
  bool ok = CUDA_CALL(gpu, error, cuMemAlloc, &pointer, bytes);
  *address = pointer;
  return ok;
}

void cuda_shareable_free(void *self, rt_address address) {
  cuda_gpu *gpu = self;
  CUDA_RELEASE(gpu, cuMemFree, address);
}

bool cuda_pinned_alloc(void *self, uint64_t bytes, void **host, rt_address *address,
                       base_error *error) {
  cuda_gpu *gpu = self;
  CUdeviceptr pointer = 0;
  if (!CUDA_CALL(gpu, error, cuMemHostAlloc, host, bytes,
                 CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP))
    return false;
  if (!CUDA_CALL(gpu, error, cuMemHostGetDevicePointer, &pointer, *host, 0)) {
    cuda_pinned_free(gpu, *host);
    return false;
  }
  *address = pointer;
  return true;
}

void cuda_pinned_free(void *self, void *host) {
  cuda_gpu *gpu = self;
  CUDA_RELEASE(gpu, cuMemFreeHost, host);
}

static bool memory_type(cuda_gpu *gpu, rt_address address, unsigned *type, base_error *error) {
  return CUDA_CALL(gpu, error, cuPointerGetAttribute, type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                   address);
}

// A kernel that is given ordinary host memory, or another GPU's, would kill the context.
bool cuda_borrow(void *self, rt_address address, uint64_t bytes, base_error *error) {
  cuda_gpu *gpu = self;
  unsigned type;
  int owner = gpu->device;
  if (!memory_type(gpu, address + bytes - 1, &type, error) ||
      !memory_type(gpu, address, &type, error)) {
    if (gpu->lost) return false;
    return base_fail(error, BASE_INVALID,
                     "the %" PRIu64 " bytes at 0x%" PRIx64 " are not device or pinned memory (%s)",
                     bytes, address, error->message);
  }
  if (type != CU_MEMORYTYPE_HOST && !CUDA_CALL(gpu, error, cuPointerGetAttribute, &owner,
                                               CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address))
    return false;
  return owner == gpu->device ||
         base_fail(error, BASE_INVALID, "the memory at 0x%" PRIx64 " is on cuda:%d, not cuda:%d",
                   address, owner, gpu->device);
}

void cuda_give_back(void *self, rt_address address) {
  (void)self;
  (void)address;
}

bool cuda_copy(void *self, void *stream, const rt_copy *copy, base_error *error) {
  cuda_gpu *gpu = self;
  if (copy->direction == RT_HOST_TO_DEVICE)
    return CUDA_CALL(gpu, error, cuMemcpyHtoDAsync, copy->to, rt_pointer(copy->from), copy->bytes,
                     stream);
  if (copy->direction == RT_DEVICE_TO_HOST)
    return CUDA_CALL(gpu, error, cuMemcpyDtoHAsync, rt_pointer(copy->to), copy->from, copy->bytes,
                     stream);
  // Either side may be pinned memory, which the driver tells by its address.
  return CUDA_CALL(gpu, error, cuMemcpyAsync, copy->to, copy->from, copy->bytes, stream);
}

// Where this fails the driver copies through host memory instead.
static void offer_access(cuda_gpu *owner, cuda_gpu *reader) {
  uint64_t bit = reader->device < 64 ? UINT64_C(1) << reader->device : 0;
  int possible = 0;
  if (owner->peers & bit) return;
  owner->peers |= bit;
  if (!CUDA_ASK(reader, NULL, cuDeviceCanAccessPeer, &possible, reader->device, owner->device) ||
      !possible)
    return;
  CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, reader->device},
                            CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  if (owner->pool)
    (void)CUDA_CALL(owner, NULL, cuMemPoolSetAccess, owner->pool, &access, 1);
  else
    (void)CUDA_CALL(reader, NULL, cuCtxEnablePeerAccess, owner->context, 0);
}

bool cuda_copy_peer(void *self, void *stream, void *source, const rt_copy *copy,
                    base_error *error) {
  cuda_gpu *gpu = self, *other = source;
  unsigned to_type = 0, from_type = 0;
  if (!memory_type(gpu, copy->to, &to_type, error) ||
      !memory_type(other, copy->from, &from_type, error))
    return false;
  if (to_type == CU_MEMORYTYPE_HOST || from_type == CU_MEMORYTYPE_HOST)
    return CUDA_CALL(gpu, error, cuMemcpyAsync, copy->to, copy->from, copy->bytes, stream);
  offer_access(other, gpu);
  return CUDA_CALL(gpu, error, cuMemcpyPeerAsync, copy->to, gpu->context, copy->from,
                   other->context, copy->bytes, stream);
}

// The driver has no memset of 8-byte elements. This is PTX, so that it needs no NVRTC. Each thread
// takes every element that is a whole grid on from its last.
static const char fill_source[] =
    ".version 7.0\n.target sm_52\n.address_size 64\n"
    ".visible .entry fill(.param .u64 to, .param .u64 count, .param .u64 pattern) {\n"
    "  .reg .pred %done;\n"
    "  .reg .u32 %block, %blocks, %thread, %threads;\n"
    "  .reg .u64 %to, %count, %pattern, %i, %stride, %at;\n"
    "  ld.param.u64 %to, [to];\n"
    "  ld.param.u64 %count, [count];\n"
    "  ld.param.u64 %pattern, [pattern];\n"
    "  mov.u32 %block, %ctaid.x;\n"
    "  mov.u32 %blocks, %nctaid.x;\n"
    "  mov.u32 %thread, %tid.x;\n"
    "  mov.u32 %threads, %ntid.x;\n"
    "  cvt.u64.u32 %i, %thread;\n"
    "  mad.wide.u32 %i, %block, %threads, %i;\n"
    "  mul.wide.u32 %stride, %blocks, %threads;\n"
    "next:\n"
    "  setp.ge.u64 %done, %i, %count;\n"
    "  @%done ret;\n"
    "  mad.lo.u64 %at, %i, 8, %to;\n"
    "  st.u64 [%at], %pattern;\n"
    "  add.u64 %i, %i, %stride;\n"
    "  bra next;\n"
    "}\n";

bool cuda_plan_fill(cuda_gpu *gpu, const rt_fill *fill, cuda_fill_step *step, base_error *error) {
  enum { BLOCK = 256, MAX_BLOCKS = 1 << 16 };
  *step = (cuda_fill_step){.fill = *fill};
  if (fill->size < 8) {
    step->fill.pattern &= (UINT64_C(1) << 8 * fill->size) - 1;
    return true;
  }
  bool halves_alike = fill->pattern >> 32 == (uint32_t)fill->pattern;
  if (halves_alike) {
    step->fill = (rt_fill){fill->to, fill->count * 2, (uint32_t)fill->pattern, 4};
    return true;
  }
  if (!gpu->fill_function &&
      !cuda_builtin_load(gpu, fill_source, "fill", &gpu->fill_function, error))
    return false;
  uint64_t blocks = (fill->count + BLOCK - 1) / BLOCK;
  step->params[0] = &step->fill.to;
  step->params[1] = &step->fill.count;
  step->params[2] = &step->fill.pattern;
  step->launch = (rt_launch){.function = gpu->fill_function,
                             .grid = {blocks < MAX_BLOCKS ? (uint32_t)blocks : MAX_BLOCKS, 1, 1},
                             .block = {BLOCK, 1, 1},
                             .param_count = 3,
                             .params = step->params};
  return true;
}

bool cuda_fill(void *self, void *stream, const rt_fill *fill, base_error *error) {
  cuda_gpu *gpu = self;
  cuda_fill_step step;
  if (!cuda_plan_fill(gpu, fill, &step, error)) return false;
  if (step.launch.function) return cuda_launch(gpu, stream, &step.launch, error);
  rt_fill set = step.fill;
  if (set.size == 1)
    return CUDA_CALL(gpu, error, cuMemsetD8Async, set.to, (uint8_t)set.pattern, set.count, stream);
  if (set.size == 2)
    return CUDA_CALL(gpu, error, cuMemsetD16Async, set.to, (uint16_t)set.pattern, set.count,
                     stream);
  return CUDA_CALL(gpu, error, cuMemsetD32Async, set.to, (uint32_t)set.pattern, set.count, stream);
}

bool cuda_encode_map(void *self, const base_tensor_map *map, void *bytes, base_error *error) {
  cuda_gpu *gpu = self;
  if (!base_map_check_gpu(gpu->capability, error)) return false;
  if (!gpu->driver.cuTensorMapEncodeTiled)
    return base_fail(error, BASE_UNAVAILABLE, "the CUDA driver has no cuTensorMapEncodeTiled");
  CUtensorMap made;
  if (!CUDA_CALL(gpu, error, cuTensorMapEncodeTiled, &made, map->type, map->rank,
                 rt_pointer(map->address), map->lengths, map->strides, map->box, map->steps,
                 map->interleave, map->swizzle, map->promotion, map->fill))
    return false;
  memcpy(bytes, &made, sizeof made);
  return true;
}
