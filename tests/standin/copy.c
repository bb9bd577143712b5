// The stand-in's copies and memsets. One with pageable memory is delayed like any other, which the
// documentation allows.
#include "standin/standin.h"

#include <string.h>

typedef struct {
  work work;
  uint64_t to, from;
  void *to_host; // in place of `to`, or NULL
  const void *from_host;
  size_t size;
} copy;

static CUresult run_copy(const work *w, CUcontext context) {
  const copy *c = (const copy *)w;
  if (!context) return CUDA_SUCCESS;
  void *to = c->to_host ? c->to_host : memory_reach(c->to, c->size);
  const void *from = c->from_host ? c->from_host : memory_reach(c->from, c->size);
  REQUIRE(to && from, ILLEGAL_ADDRESS);
  memmove(to, from, c->size);
  return CUDA_SUCCESS;
}

static CUresult make_copy(copy wanted, work **result) {
  if (wanted.size == 0) complain("an empty copy is unspecified");
  REQUIRE(wanted.to_host || memory_type(wanted.to, wanted.size), INVALID_VALUE);
  REQUIRE(wanted.from_host || memory_type(wanted.from, wanted.size), INVALID_VALUE);
  if (wanted.to && wanted.from && wanted.to < wanted.from + wanted.size &&
      wanted.from < wanted.to + wanted.size)
    complain("the two sides of a copy overlap");
  copy *c = work_new(sizeof *c, run_copy);
  wanted.work = c->work;
  *c = wanted;
  *result = &c->work;
  return CUDA_SUCCESS;
}

CUresult copy_work(CUdeviceptr to, CUdeviceptr from, size_t size, work **result) {
  return make_copy((copy){.to = to, .from = from, .size = size}, result);
}

static CUresult submit_copy(copy wanted, CUstream stream) {
  work *w;
  TRY(stream_resolve(&stream));
  TRY(make_copy(wanted, &w));
  stream_submit(stream, w);
  return CUDA_SUCCESS;
}

static CUresult copy_now(copy wanted) {
  TRY(submit_copy(wanted, NULL));
  stream_finish(current_context()->legacy);
  return current_context()->fault;
}

API(IN_CONTEXT, cuMemcpyAsync,
    (CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream), dst, src, ByteCount,
    hStream) {
  return submit_copy((copy){.to = dst, .from = src, .size = ByteCount}, hStream);
}

API(IN_CONTEXT, cuMemcpyHtoDAsync,
    (CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream), dstDevice,
    srcHost, ByteCount, hStream) {
  return submit_copy((copy){.to = dstDevice, .from_host = srcHost, .size = ByteCount}, hStream);
}

API(IN_CONTEXT, cuMemcpyDtoHAsync,
    (void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream), dstHost, srcDevice,
    ByteCount, hStream) {
  return submit_copy((copy){.to_host = dstHost, .from = srcDevice, .size = ByteCount}, hStream);
}

API(IN_CONTEXT, cuMemcpyHtoD, (CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount),
    dstDevice, srcHost, ByteCount) {
  return copy_now((copy){.to = dstDevice, .from_host = srcHost, .size = ByteCount});
}

API(IN_CONTEXT, cuMemcpyDtoH, (void *dstHost, CUdeviceptr srcDevice, size_t ByteCount), dstHost,
    srcDevice, ByteCount) {
  return copy_now((copy){.to_host = dstHost, .from = srcDevice, .size = ByteCount});
}

API(IN_CONTEXT, cuMemcpyPeerAsync,
    (CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice, CUcontext srcContext,
     size_t ByteCount, CUstream hStream),
    dstDevice, dstContext, srcDevice, srcContext, ByteCount, hStream) {
  REQUIRE(object_valid(dstContext, CONTEXT) && object_valid(srcContext, CONTEXT), INVALID_CONTEXT);
  REQUIRE(memory_type(dstDevice, ByteCount) == CU_MEMORYTYPE_DEVICE, INVALID_VALUE);
  REQUIRE(memory_type(srcDevice, ByteCount) == CU_MEMORYTYPE_DEVICE, INVALID_VALUE);
  return submit_copy((copy){.to = dstDevice, .from = srcDevice, .size = ByteCount}, hStream);
}

typedef struct {
  work work;
  uint64_t to;
  size_t size, total;
  unsigned value;
} set;

static CUresult run_set(const work *w, CUcontext context) {
  const set *s = (const set *)w;
  if (!context) return CUDA_SUCCESS;
  TRY(memory_check_reach(s->to, context));
  char *to = memory_reach(s->to, s->total);
  REQUIRE(to, ILLEGAL_ADDRESS);
  memcpy(to, &s->value, s->size);
  for (size_t done = s->size; done < s->total; done *= 2)
    memcpy(to + done, to, done < s->total - done ? done : s->total - done);
  return CUDA_SUCCESS;
}

CUresult set_work(CUdeviceptr to, unsigned value, size_t size, size_t count, work **result) {
  REQUIRE(size == 1 || size == 2 || size == 4, INVALID_VALUE);
  REQUIRE(size == 4 || value >> 8 * size == 0, INVALID_VALUE);
  REQUIRE(count > 0 && to % size == 0 && memory_type(to, count * size), INVALID_VALUE);
  set *s = work_new(sizeof *s, run_set);
  *s = (set){s->work, to, size, count * size, value};
  *result = &s->work;
  return CUDA_SUCCESS;
}

static CUresult submit_set(CUdeviceptr to, unsigned value, size_t size, size_t count,
                           CUstream stream) {
  work *w;
  TRY(stream_resolve(&stream));
  TRY(set_work(to, value, size, count, &w));
  stream_submit(stream, w);
  return CUDA_SUCCESS;
}

API(IN_CONTEXT, cuMemsetD8Async,
    (CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream), dstDevice, uc, N,
    hStream) {
  return submit_set(dstDevice, uc, 1, N, hStream);
}

API(IN_CONTEXT, cuMemsetD16Async,
    (CUdeviceptr dstDevice, unsigned short us, size_t N, CUstream hStream), dstDevice, us, N,
    hStream) {
  return submit_set(dstDevice, us, 2, N, hStream);
}

API(IN_CONTEXT, cuMemsetD32Async, (CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream),
    dstDevice, ui, N, hStream) {
  return submit_set(dstDevice, ui, 4, N, hStream);
}
