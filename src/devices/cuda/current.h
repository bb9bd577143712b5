// Makes a GPU's context current for another library, such as a CUDA-aware MPI.
#ifndef DEVICES_CUDA_CURRENT_H
#define DEVICES_CUDA_CURRENT_H

#include "base/error.h"

// `self` is what the backend's `open` made. The device's own calls may come between the two.
bool cuda_push_current(void *self, base_error *error);
void cuda_pop_current(void *self);

#endif
