// Matrix products by cuBLAS, which is loaded at the first use. `self` is a `cuda` device's.
#ifndef DEVICES_CUDA_BLAS_H
#define DEVICES_CUDA_BLAS_H

#include "runtime/launch.h"

// Makes ready for products of `dtype`. BASE_UNAVAILABLE if cuBLAS is missing or cannot do them.
bool cuda_blas_prepare(void *self, base_dtype dtype, base_error *error);

// Enqueues out = a * b, summed in f32. The launch's arguments are those three matrices, of a
// prepared type, with sizes that agree and are from 1 to 2^31-1.
bool cuda_blas_matmul(void *self, void *stream, const rt_launch *launch, base_error *error);

#endif
