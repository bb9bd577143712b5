// Loads libcuda and fills the table of its functions.
#include "devices/cuda/driver.h"

#include "toolchain/library.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { OLDEST_DRIVER = 12000 };

static const tc_import imports[] = {
#define CALL(name, suffix, since, parameters)                                                      \
  {#name suffix, offsetof(cuda_driver, name), (since) != 0},
#include "devices/cuda/calls.def"
};

bool cuda_is_fatal(CUresult result) {
  switch (result) {
  case CUDA_ERROR_CONTAINED:
  case CUDA_ERROR_ILLEGAL_ADDRESS:
  case CUDA_ERROR_LAUNCH_TIMEOUT:
  case CUDA_ERROR_CONTEXT_IS_DESTROYED:
  case CUDA_ERROR_ASSERT:
  case CUDA_ERROR_HARDWARE_STACK_ERROR:
  case CUDA_ERROR_ILLEGAL_INSTRUCTION:
  case CUDA_ERROR_MISALIGNED_ADDRESS:
  case CUDA_ERROR_INVALID_ADDRESS_SPACE:
  case CUDA_ERROR_INVALID_PC:
  case CUDA_ERROR_LAUNCH_FAILED:
  case CUDA_ERROR_TENSOR_MEMORY_LEAK:
  case CUDA_ERROR_MPS_CLIENT_TERMINATED:
  case CUDA_ERROR_EXTERNAL_DEVICE: return true;
  default: return false;
  }
}

bool cuda_driver_fail(const cuda_driver *driver, CUresult result, const char *call,
                      base_error *error) {
  const char *name = NULL, *text = NULL;
  if (driver->cuGetErrorName) driver->cuGetErrorName(result, &name);
  if (driver->cuGetErrorString) driver->cuGetErrorString(result, &text);
  if (!name || !text) return base_fail(error, BASE_DEVICE, "%s: CUDA error %d", call, result);
  // The call that reports a fatal error is seldom its cause, so it goes unnamed.
  if (cuda_is_fatal(result)) return base_fail(error, BASE_DEVICE, "%s (%s)", text, name);
  return base_fail(error, result == CUDA_ERROR_OUT_OF_MEMORY ? BASE_NO_MEMORY : BASE_DEVICE,
                   "%s: %s (%s)", call, text, name);
}

static bool no_gpu(base_error *error) {
  return base_fail(error, BASE_UNAVAILABLE, "the CUDA driver finds no GPU");
}

static bool initialise(const cuda_driver *driver, const char *path, base_error *error) {
  if (!driver->cuInit || !driver->cuDriverGetVersion)
    return base_fail(error, BASE_DEVICE, "%s is not a CUDA driver", path);
  CUresult result = driver->cuInit(0);
  if (result == CUDA_SUCCESS) return true;
  if (result == CUDA_ERROR_NO_DEVICE) return no_gpu(error);
  if (result == CUDA_ERROR_STUB_LIBRARY)
    return base_fail(error, BASE_UNAVAILABLE, "%s is the CUDA Toolkit's stub, not a driver", path);
  cuda_driver_fail(driver, result, "cuInit", error);
  if (result != CUDA_ERROR_NOT_INITIALIZED) return false;
  return base_fail(error, BASE_DEVICE, "%s; CUDA cannot be used after a fork", error->message);
}

bool cuda_driver_load(cuda_driver *driver, base_error *error) {
  const char *path = getenv("MOONWARP_DRIVER");
  if (!path || !*path) path = "libcuda.so.1";
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!handle) return base_fail(error, BASE_UNAVAILABLE, "no CUDA driver (%s)", dlerror());
  const char *missing =
      tc_library_import(handle, imports, sizeof imports / sizeof *imports, driver);
  dlclose(handle);
  if (!initialise(driver, path, error)) return false;
  CUresult result = driver->cuDriverGetVersion(&driver->version);
  if (result != CUDA_SUCCESS) return cuda_driver_fail(driver, result, "cuDriverGetVersion", error);
  if (driver->version < OLDEST_DRIVER)
    return base_fail(error, BASE_DEVICE,
                     "the driver is for CUDA %d.%d, and 12.0 (driver 525) or later is needed",
                     CUDA_VERSION_PARTS(driver->version));
  if (missing) return base_fail(error, BASE_DEVICE, "%s has no %s", path, missing);
  result = driver->cuDeviceGetCount(&driver->gpu_count);
  if (result != CUDA_SUCCESS) return cuda_driver_fail(driver, result, "cuDeviceGetCount", error);
  return driver->gpu_count > 0 || no_gpu(error);
}
