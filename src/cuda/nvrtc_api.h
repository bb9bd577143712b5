// NVRTC's functions, declared here so that building needs no CUDA. A test compares them with
// nvrtc.h.
#ifndef CUDA_NVRTC_API_H
#define CUDA_NVRTC_API_H

#include "cuda/nvrtc.h"

typedef struct _nvrtcProgram *nvrtcProgram; // NOLINT(bugprone-reserved-identifier): NVIDIA's tag

enum { CUDA_NVRTC_OUT_OF_MEMORY = 1, CUDA_NVRTC_INVALID_OPTION = 5, CUDA_NVRTC_COMPILATION = 6 };

typedef struct {
#define CALL(name, parameters) int(*name) parameters; // NOLINT(bugprone-macro-parentheses)
#include "cuda/nvrtc_calls.def"
} cuda_nvrtc;

// Loads the library that `info` describes.
bool cuda_nvrtc_load(const cuda_nvrtc_info *info, cuda_nvrtc *nvrtc, base_error *error);

#endif
