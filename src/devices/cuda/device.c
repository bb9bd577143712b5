// A GPU's life: opening it, its context, losing and renewing that, and closing it.
#include "devices/cuda/device.h"

#include "devices/cuda/gpu.h"

#include <stdlib.h>
#include <string.h>

bool cuda_fail(cuda_gpu *gpu, CUresult result, const char *call, base_error *error) {
  gpu->lost |= cuda_is_fatal(result);
  if (!error) return false;
  cuda_driver_fail(&gpu->driver, result, call, error);
  if (!cuda_is_fatal(result)) return false;
  return base_fail(error, BASE_DEVICE,
                   "%s; the context of cuda:%d is lost, with all of its buffers", error->message,
                   gpu->device);
}

static int count(base_error *error) {
  cuda_driver driver;
  return cuda_driver_load(&driver, error) ? driver.gpu_count : 0;
}

static bool adopt_context(cuda_gpu *gpu, const rt_open_request *request, base_error *error) {
  CUdevice device = -1;
  gpu->context = request->context;
  if (!CUDA_CALL(gpu, error, cuCtxGetDevice, &device)) return false;
  return device == gpu->device ||
         base_fail(error, BASE_INVALID, "the context is for cuda:%d, not cuda:%d", device,
                   request->ordinal);
}

// A context that other code has made current is never displaced.
static void stay_current(cuda_gpu *gpu) {
  CUcontext current = NULL;
  if (gpu->context && gpu->driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && !current)
    gpu->staying = gpu->driver.cuCtxPushCurrent(gpu->context) == CUDA_SUCCESS;
}

static void stop_staying(cuda_gpu *gpu) {
  CUcontext current = NULL;
  if (gpu->staying && gpu->driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS &&
      current == gpu->context)
    gpu->driver.cuCtxPopCurrent(&current);
  gpu->staying = false;
}

static void keep_current(void *self, bool keep) {
  cuda_gpu *gpu = self;
  gpu->stays = keep;
  (keep ? stay_current : stop_staying)(gpu);
}

static bool push_context(void *self, base_error *error) {
  cuda_gpu *gpu = self;
  return CUDA_ASK(gpu, error, cuCtxPushCurrent, gpu->context);
}

static void pop_context(void *self) {
  const cuda_gpu *gpu = self;
  CUcontext ours = NULL;
  gpu->driver.cuCtxPopCurrent(&ours);
}

static bool retain_context(cuda_gpu *gpu, base_error *error) {
  CUcontext context = NULL;
  if (!CUDA_ASK(gpu, error, cuDevicePrimaryCtxRetain, &context, gpu->device)) return false;
  gpu->context = context;
  if (gpu->stays) stay_current(gpu);
  return true;
}

static void release_context(cuda_gpu *gpu) {
  stop_staying(gpu);
  if (gpu->context && !gpu->adopted) gpu->driver.cuDevicePrimaryCtxRelease(gpu->device);
  gpu->context = NULL;
}

static bool choose_stream(cuda_gpu *gpu, void **stream, base_error *error) {
  if (!gpu->host_stream) {
    if (!cuda_stream_create(gpu, 0, stream, error)) return false;
    gpu->own_stream = *stream;
    return true;
  }
  CUcontext owner = NULL;
  *stream = gpu->host_stream;
  if (!CUDA_CALL(gpu, error, cuStreamGetCtx, gpu->host_stream, &owner)) return false;
  return owner == gpu->context ||
         base_fail(error, BASE_INVALID, "the stream belongs to another CUDA context");
}

// Makes what the device keeps in its context.
static bool set_up(cuda_gpu *gpu, rt_device_info *info, base_error *error) {
  void *report;
  if ((gpu->keep_bytes && !cuda_pool_create(gpu, error)) ||
      !choose_stream(gpu, &info->stream, error) ||
      !cuda_pinned_alloc(gpu, sizeof(abi_report), &report, &info->report_address, error))
    return false;
  info->report = gpu->report = memset(report, 0, sizeof(abi_report));
  return true;
}

static void tear_down(cuda_gpu *gpu) {
  if (gpu->own_stream) CUDA_RELEASE(gpu, cuStreamSynchronize, gpu->own_stream);
  cuda_blas_close(gpu);
  if (gpu->fill_function) cuda_program_unload(gpu, gpu->fill_function);
  if (gpu->report) cuda_pinned_free(gpu, gpu->report);
  if (gpu->own_stream) cuda_stream_destroy(gpu, gpu->own_stream);
  gpu->fill_function = NULL;
  gpu->report = NULL;
  gpu->own_stream = NULL;
}

static void drop_pool(cuda_gpu *gpu) {
  if (gpu->pool) CUDA_RELEASE(gpu, cuMemPoolDestroy, gpu->pool);
  gpu->pool = NULL;
  gpu->peers = 0;
}

// The last release of a primary context resets it. cuDevicePrimaryCtxReset would not wait for that,
// but it would leave every other user in the process with dangling handles.
static bool renew_context(cuda_gpu *gpu, base_error *error) {
  release_context(gpu);
  gpu->lost = false;
  if (!retain_context(gpu, error)) return false;
  cuda_free_orphans(gpu);
  drop_pool(gpu);
  return true;
}

static void close_gpu(void *self) {
  cuda_gpu *gpu = self;
  tear_down(gpu);
  if (gpu->orphans.count > 0 && !gpu->adopted) renew_context(gpu, NULL);
  drop_pool(gpu);
  release_context(gpu);
  free(gpu->orphans.items);
  free(gpu);
}

static bool start(cuda_gpu *gpu, const rt_open_request *request, rt_device_info *info,
                  base_error *error) {
  if (!cuda_driver_load(&gpu->driver, error)) return false;
  int gpus = gpu->driver.gpu_count;
  if (request->ordinal < 0 || request->ordinal >= gpus)
    return base_fail(error, BASE_UNAVAILABLE, "the CUDA driver finds %d GPU%s", gpus,
                     gpus == 1 ? "" : "s");
  bool has_pools;
  gpu->adopted = request->context != NULL;
  gpu->host_stream = request->stream;
  if (!CUDA_ASK(gpu, error, cuDeviceGet, &gpu->device, request->ordinal) ||
      !cuda_describe(gpu, info, &has_pools, error) ||
      !(gpu->adopted ? adopt_context(gpu, request, error) : retain_context(gpu, error)))
    return false;
  // A host application has its own use for the memory that buffers leave.
  bool hosted = gpu->adopted || gpu->host_stream;
  if (has_pools) gpu->keep_bytes = hosted ? info->limits.memory / 4 : UINT64_MAX;
  return set_up(gpu, info, error);
}

static bool open_gpu(const rt_open_request *request, rt_device_info *info, void **self,
                     base_error *error) {
  cuda_gpu *gpu = calloc(1, sizeof *gpu);
  if (!gpu) return base_fail_memory(error);
  if (!start(gpu, request, info, error)) {
    close_gpu(gpu);
    return false;
  }
  *self = gpu;
  return true;
}

static bool is_lost(void *self) { return ((cuda_gpu *)self)->lost; }

static bool reset(void *self, rt_device_info *info, base_error *error) {
  cuda_gpu *gpu = self;
  if (gpu->adopted || gpu->host_stream)
    return base_fail(error, BASE_UNAVAILABLE,
                     "the CUDA context is the host application's, so only it can make a new one");
  info->report = NULL;
  info->stream = NULL;
  tear_down(gpu);
  if (renew_context(gpu, error) && set_up(gpu, info, error)) return true;
  if (gpu->lost)
    base_fail(error, BASE_DEVICE, "other code in this process holds it, or the fault outlasts it");
  gpu->lost = true;
  return base_fail(error, BASE_DEVICE, "the CUDA context cannot be reset (%s); restart the process",
                   error->message);
}

const rt_backend cuda_backend = {
    .kind = "cuda",
    .numbered = true,
    .count = count,
    .open = open_gpu,
    .close = close_gpu,
    .is_lost = is_lost,
    .reset = reset,
    .keep_current = keep_current,
    .context_push = push_context,
    .context_pop = pop_context,
    .alloc = cuda_alloc,
    .free = cuda_free,
    .copy = cuda_copy,
    .fill = cuda_fill,
    .copy_peer = cuda_copy_peer,
    .shareable_alloc = cuda_shareable_alloc,
    .shareable_free = cuda_shareable_free,
    .pinned_alloc = cuda_pinned_alloc,
    .pinned_free = cuda_pinned_free,
    .borrow = cuda_borrow,
    .give_back = cuda_give_back,
    .stream_create = cuda_stream_create,
    .stream_destroy = cuda_stream_destroy,
    .stream_sync = cuda_stream_sync,
    .stream_wait = cuda_stream_wait,
    .event_create = cuda_event_create,
    .event_destroy = cuda_event_destroy,
    .event_record = cuda_event_record,
    .event_sync = cuda_event_sync,
    .event_elapsed = cuda_event_elapsed,
    .program_load = cuda_program_load,
    .program_unload = cuda_program_unload,
    .module_load = cuda_image_load,
    .module_unload = cuda_image_unload,
    .module_function = cuda_image_function,
    .module_global = cuda_image_global,
    .encode_map = cuda_encode_map,
    .module_list = cuda_image_list,
    .module_measure = cuda_image_measure,
    .launch = cuda_launch,
    .function_info = cuda_function_info,
    .occupancy = cuda_occupancy,
    .cluster_room = cuda_cluster_room,
    .end_persisting = cuda_end_persisting,
    .matmul_prepare = cuda_blas_prepare,
    .matmul = cuda_blas_matmul,
    .graph_create = cuda_graph_create,
    .graph_add = cuda_graph_add,
    .graph_finish = cuda_graph_finish,
    .graph_update = cuda_graph_update,
    .graph_launch = cuda_graph_launch,
    .graph_destroy = cuda_graph_destroy,
};
