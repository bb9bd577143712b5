// The table of NVRTC's functions.
#ifndef CUDA_NVRTC_API_H
#define CUDA_NVRTC_API_H

#include "cuda/api.h"
#include "cuda/nvrtc.h"

typedef struct {
#define CALL(name, parameters) int(*name) parameters; // NOLINT(bugprone-macro-parentheses)
#include "cuda/nvrtc_calls.def"
} cuda_nvrtc;

// Loads the library that `info` describes.
bool cuda_nvrtc_load(const cuda_nvrtc_info *info, cuda_nvrtc *nvrtc, base_error *error);

#endif
