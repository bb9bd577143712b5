// Launches on a GPU: opt-ins, attributes, and a kernel's resources and occupancy.
#include "devices/cuda/gpu.h"

static bool allow_shared(cuda_gpu *gpu, cuda_function *function, uint32_t bytes,
                         base_error *error) {
  if (bytes <= function->shared_allowed) return true;
  if (!CUDA_CALL(gpu, error, cuFuncSetAttribute, function->handle,
                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)bytes))
    return false;
  function->shared_allowed = bytes;
  return true;
}

static bool allow_cluster(cuda_gpu *gpu, cuda_function *function, const uint32_t size[3],
                          base_error *error) {
  if (function->large_clusters || (uint64_t)size[0] * size[1] * size[2] <= CUDA_PORTABLE_CLUSTER)
    return true;
  function->large_clusters = CUDA_CALL(gpu, error, cuFuncSetAttribute, function->handle,
                                       CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  return function->large_clusters;
}

// Nothing persists until part of the L2 cache is set aside. It is a hint, and MIG and MPS refuse.
static void allow_persisting(cuda_gpu *gpu) {
  if (gpu->persists || gpu->persisting_bytes == 0) return;
  size_t most = (size_t)gpu->persisting_bytes;
  gpu->persists = true;
  gpu->raised_limit =
      CUDA_CALL(gpu, NULL, cuCtxGetLimit, &gpu->old_limit, CU_LIMIT_PERSISTING_L2_CACHE_SIZE) &&
      gpu->old_limit < most &&
      CUDA_CALL(gpu, NULL, cuCtxSetLimit, CU_LIMIT_PERSISTING_L2_CACHE_SIZE, most);
}

// Where other code in the process set the cache aside, its lines and its limit are left alone.
void cuda_end_persisting(void *self) {
  cuda_gpu *gpu = self;
  if (gpu->raised_limit) {
    CUDA_RELEASE(gpu, cuCtxResetPersistingL2Cache, );
    CUDA_RELEASE(gpu, cuCtxSetLimit, CU_LIMIT_PERSISTING_L2_CACHE_SIZE, gpu->old_limit);
  }
  gpu->persists = gpu->raised_limit = false;
}

static bool translate(cuda_gpu *gpu, cuda_function *function, const rt_attribute *from,
                      CUlaunchAttribute *to, base_error *error) {
  const rt_attribute_info *info = &rt_attributes[from->id];
  CUlaunchAttributeValue *value = &to->value;
  *to = (CUlaunchAttribute){.id = info->cuda_id};
  switch (info->takes) {
  case RT_TAKES_FLAG:
  case RT_TAKES_NUMBER:
  case RT_TAKES_CHOICE: value->priority = from->number; break;
  case RT_TAKES_SIZE:
    value->clusterDim.x = from->size[0];
    value->clusterDim.y = from->size[1];
    value->clusterDim.z = from->size[2];
    return allow_cluster(gpu, function, from->size, error);
  case RT_TAKES_PAIR:
    if (from->size[0] >= (uint32_t)gpu->sync_domains ||
        from->size[1] >= (uint32_t)gpu->sync_domains)
      return base_fail(error, BASE_INVALID, "%s is {%u, %u}, and this GPU's domains are 0 to %d",
                       info->key, from->size[0], from->size[1], gpu->sync_domains - 1);
    value->memSyncDomainMap.default_ = (unsigned char)from->size[0];
    value->memSyncDomainMap.remote = (unsigned char)from->size[1];
    break;
  case RT_TAKES_WINDOW:
    value->accessPolicyWindow.base_ptr = rt_pointer(from->window.address);
    value->accessPolicyWindow.num_bytes = from->window.bytes;
    value->accessPolicyWindow.hitRatio = from->window.ratio;
    value->accessPolicyWindow.hitProp = from->window.hit;
    value->accessPolicyWindow.missProp = from->window.miss;
    if (from->window.hit == CU_ACCESS_PROPERTY_PERSISTING) allow_persisting(gpu);
    break;
  case RT_TAKES_EVENT:
    value->programmaticEvent.event = from->event.handle;
    if (from->id == RT_ATTRIBUTE_programmatic_event)
      value->programmaticEvent.triggerAtBlockStart = from->event.at_block_start;
    break;
  }
  return true;
}

bool cuda_prepare_launch(cuda_gpu *gpu, const rt_launch *launch,
                         CUlaunchAttribute attributes[RT_ATTRIBUTE_COUNT], base_error *error) {
  for (int i = 0; i < launch->attribute_count; i++)
    if (!translate(gpu, launch->function, &launch->attributes[i], &attributes[i], error))
      return false;
  return allow_shared(gpu, launch->function, launch->shared, error);
}

static CUlaunchConfig configure(const rt_launch *launch, CUstream stream,
                                CUlaunchAttribute *attributes, int count) {
  return (CUlaunchConfig){.gridDimX = launch->grid[0],
                          .gridDimY = launch->grid[1],
                          .gridDimZ = launch->grid[2],
                          .blockDimX = launch->block[0],
                          .blockDimY = launch->block[1],
                          .blockDimZ = launch->block[2],
                          .sharedMemBytes = launch->shared,
                          .hStream = stream,
                          .attrs = count ? attributes : NULL,
                          .numAttrs = (unsigned)count};
}

bool cuda_launch(void *self, void *stream, const rt_launch *launch, base_error *error) {
  cuda_gpu *gpu = self;
  const cuda_function *function = launch->function;
  CUlaunchAttribute attributes[RT_ATTRIBUTE_COUNT];
  bool plain = launch->attribute_count == 0 && launch->shared <= function->shared_allowed;
  if (!plain && !cuda_prepare_launch(gpu, launch, attributes, error)) return false;
  CUlaunchConfig config = configure(launch, stream, attributes, launch->attribute_count);
  return CUDA_CALL(gpu, error, cuLaunchKernelEx, &config, function->handle, launch->params, NULL);
}

bool cuda_function_info(void *self, void *function, rt_function_info *info, base_error *error) {
  cuda_gpu *gpu = self;
  const struct {
    CUfunction_attribute id;
    int *value;
  } wanted[] = {
      {CU_FUNC_ATTRIBUTE_NUM_REGS, &info->registers},
      {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &info->static_shared},
      {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, &info->local_bytes},
      {CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, &info->constant_bytes},
      {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &info->max_threads},
  };
  for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
    if (!CUDA_CALL(gpu, error, cuFuncGetAttribute, wanted[i].value, wanted[i].id,
                   ((cuda_function *)function)->handle))
      return false;
  return true;
}

// Without the opt-in the driver would answer that no block fits.
bool cuda_occupancy(void *self, void *function, uint32_t threads, uint32_t shared, int *blocks,
                    base_error *error) {
  cuda_gpu *gpu = self;
  return allow_shared(gpu, function, shared, error) &&
         CUDA_CALL(gpu, error, cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks,
                   ((cuda_function *)function)->handle, (int)threads, shared);
}

// A cluster lies within one group of multiprocessors, so each group may have room left over.
bool cuda_cluster_room(void *self, const rt_launch *launch, uint64_t *blocks, base_error *error) {
  cuda_gpu *gpu = self;
  cuda_function *function = launch->function;
  const rt_attribute *given = rt_launch_attribute(launch, RT_ATTRIBUTE_cluster);
  if (!given && !function->own_cluster) return true;
  CUlaunchAttribute attribute;
  if (given && !translate(gpu, function, given, &attribute, error)) return false;
  CUlaunchConfig config = configure(launch, NULL, &attribute, given != NULL);
  int clusters = 0;
  if (!allow_shared(gpu, function, launch->shared, error) ||
      !CUDA_CALL(gpu, error, cuOccupancyMaxActiveClusters, &clusters, function->handle, &config))
    return false;
  uint64_t size =
      given ? (uint64_t)given->size[0] * given->size[1] * given->size[2] : function->own_cluster;
  *blocks = (uint64_t)clusters * size;
  return true;
}
