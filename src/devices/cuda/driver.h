// The driver library, loaded at run time, and the wording of its errors.
#ifndef DEVICES_CUDA_DRIVER_H
#define DEVICES_CUDA_DRIVER_H

#include "base/error.h"
#include "devices/cuda/api.h"

typedef struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CALL(name, suffix, since, parameters) CUresult(*name) parameters;
#include "devices/cuda/calls.def"
  int version; // 12040 is CUDA 12.4
  int gpu_count;
} cuda_driver;

// The two numbers of a version, for "%d.%d".
#define CUDA_VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

// Loads and initialises the driver, which then stays loaded. BASE_UNAVAILABLE means that this
// machine has no GPU; any other failure, that it has a driver which cannot be used.
bool cuda_driver_load(cuda_driver *driver, base_error *error);

// Whether every later call in the context fails too.
bool cuda_is_fatal(CUresult result);

// Records that the function `call` gave `result`, and returns false.
bool cuda_driver_fail(const cuda_driver *driver, CUresult result, const char *call,
                      base_error *error);

#endif
