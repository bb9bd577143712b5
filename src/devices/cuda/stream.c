// A GPU's streams and events.
#include "devices/cuda/gpu.h"

// Non-blocking, so that a host's use of the legacy stream and our work do not wait for each other.
// The driver clamps the priority.
bool cuda_stream_create(void *self, int priority, void **stream, base_error *error) {
  cuda_gpu *gpu = self;
  CUstream made = NULL;
  if (!CUDA_CALL(gpu, error, cuStreamCreateWithPriority, &made, CU_STREAM_NON_BLOCKING, priority))
    return false;
  *stream = made;
  return true;
}

void cuda_stream_destroy(void *self, void *stream) {
  cuda_gpu *gpu = self;
  CUDA_RELEASE(gpu, cuStreamDestroy, stream);
}

bool cuda_stream_sync(void *self, void *stream, base_error *error) {
  cuda_gpu *gpu = self;
  return CUDA_CALL(gpu, error, cuStreamSynchronize, stream);
}

bool cuda_stream_wait(void *self, void *stream, void *event, base_error *error) {
  cuda_gpu *gpu = self;
  return CUDA_CALL(gpu, error, cuStreamWaitEvent, stream, event, 0);
}

bool cuda_event_create(void *self, bool timing, void **event, base_error *error) {
  cuda_gpu *gpu = self;
  CUevent made = NULL;
  if (!CUDA_CALL(gpu, error, cuEventCreate, &made, timing ? 0 : CU_EVENT_DISABLE_TIMING))
    return false;
  *event = made;
  return true;
}

void cuda_event_destroy(void *self, void *event) {
  cuda_gpu *gpu = self;
  CUDA_RELEASE(gpu, cuEventDestroy, event);
}

bool cuda_event_record(void *self, void *event, void *stream, base_error *error) {
  cuda_gpu *gpu = self;
  return CUDA_CALL(gpu, error, cuEventRecord, event, stream);
}

bool cuda_event_sync(void *self, void *event, base_error *error) {
  cuda_gpu *gpu = self;
  return CUDA_CALL(gpu, error, cuEventSynchronize, event);
}

bool cuda_event_elapsed(void *self, void *start, void *end, double *seconds, base_error *error) {
  cuda_gpu *gpu = self;
  float milliseconds = 0;
  if (!CUDA_CALL(gpu, error, cuEventElapsedTime, &milliseconds, start, end)) return false;
  *seconds = milliseconds / 1e3;
  return true;
}
