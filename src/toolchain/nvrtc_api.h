// NVRTC's types, constants and functions, declared here so that building needs no CUDA.
#ifndef TOOLCHAIN_NVRTC_API_H
#define TOOLCHAIN_NVRTC_API_H

#include <stddef.h>

typedef struct _nvrtcProgram *nvrtcProgram;

enum { NVRTC_ERROR_OUT_OF_MEMORY = 1, NVRTC_ERROR_INVALID_OPTION = 5, NVRTC_ERROR_COMPILATION = 6 };

typedef struct {
#define CALL(name, parameters) int(*name) parameters; // NOLINT(bugprone-macro-parentheses)
#include "toolchain/nvrtc_calls.def"
} tc_nvrtc;

#endif
