// Pushes and pops a GPU's context.
#include "devices/cuda/current.h"

#include "devices/cuda/gpu.h"

bool cuda_push_current(void *self, base_error *error) {
  cuda_gpu *gpu = self;
  return CUDA_ASK(gpu, error, cuCtxPushCurrent, gpu->context);
}

void cuda_pop_current(void *self) {
  const cuda_gpu *gpu = self;
  CUcontext ours = NULL;
  gpu->driver.cuCtxPopCurrent(&ours);
}
