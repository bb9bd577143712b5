// Code on a GPU: loading Lua kernels and modules, and finding what is in them.
#include "devices/cuda/gpu.h"

#include <stdlib.h>

typedef struct {
  CUmodule handle;
  cuda_function *functions;
} loaded_image;

static bool load(cuda_gpu *gpu, const char *name, const void *image, CUmodule *module,
                 base_error *error) {
  char log[1024] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, rt_pointer(sizeof log - 1)};
  if (!cuda_enter(gpu, error)) return false;
  CUresult result = gpu->driver.cuModuleLoadDataEx(module, image, 2, options, values);
  if (cuda_finish(gpu, result, "cuModuleLoadDataEx", error)) return true;
  if (result == CUDA_ERROR_NO_BINARY_FOR_GPU)
    return base_fail(error, BASE_INVALID, "%s has no code for this GPU, which takes %s", name,
                     gpu->target.arch);
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    base_fail(error, BASE_INVALID, "its PTX is too new for a driver for CUDA %d.%d",
              CUDA_VERSION_PARTS(gpu->driver.version));
  if (gpu->lost) return false;
  return base_fail(error, error->status, "cannot load %s: %s%s%s", name, error->message,
                   *log ? "\n" : "", log);
}

static bool found(cuda_gpu *gpu, CUresult result, const char *call, const char *what,
                  const char *symbol, base_error *error) {
  if (cuda_finish(gpu, result, call, error)) return true;
  if (result != CUDA_ERROR_NOT_FOUND) return false;
  return base_fail(error, BASE_INVALID, "the module has no %s '%s'", what, symbol);
}

static bool find_function(cuda_gpu *gpu, CUmodule module, const char *symbol, CUfunction *handle,
                          base_error *error) {
  return cuda_enter(gpu, error) &&
         found(gpu, gpu->driver.cuModuleGetFunction(handle, module, symbol), "cuModuleGetFunction",
               "kernel", symbol, error);
}

// The attributes for the height and the depth follow that for the width.
static bool find_own_cluster(cuda_gpu *gpu, CUfunction handle, uint32_t *blocks,
                             base_error *error) {
  *blocks = gpu->has_clusters;
  for (int axis = 0, size = 0; *blocks && axis < 3; axis++) {
    if (!CUDA_CALL(gpu, error, cuFuncGetAttribute, &size,
                   CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis, handle))
      return false;
    *blocks *= (uint32_t)size;
  }
  return true;
}

static cuda_function *new_function(cuda_gpu *gpu, CUfunction handle, base_error *error) {
  int allowed = 0;
  uint32_t cluster = 0;
  if (!CUDA_CALL(gpu, error, cuFuncGetAttribute, &allowed,
                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, handle) ||
      !find_own_cluster(gpu, handle, &cluster, error))
    return NULL;
  cuda_function *function = malloc(sizeof *function);
  if (function)
    *function = (cuda_function){
        .handle = handle, .shared_allowed = (uint32_t)allowed, .own_cluster = cluster};
  else
    base_fail_memory(error);
  return function;
}

// Loads an image for the sake of one function, which then owns it.
static bool load_alone(cuda_gpu *gpu, const char *name, const void *image, const char *entry,
                       void **result, base_error *error) {
  CUmodule module = NULL;
  CUfunction handle = NULL;
  if (!load(gpu, name, image, &module, error)) return false;
  cuda_function *function =
      find_function(gpu, module, entry, &handle, error) ? new_function(gpu, handle, error) : NULL;
  if (!function) {
    CUDA_RELEASE(gpu, cuModuleUnload, module);
    return false;
  }
  function->own_module = module;
  *result = function;
  return true;
}

bool cuda_program_load(void *self, const abi_program *program, const tc_binary *binary,
                       void **function, base_error *error) {
  return load_alone(self, program->name, binary->bytes, program->entry, function, error);
}

bool cuda_builtin_load(cuda_gpu *gpu, const char *ptx, const char *entry, void **function,
                       base_error *error) {
  return load_alone(gpu, entry, ptx, entry, function, error);
}

void cuda_program_unload(void *self, void *function) {
  cuda_gpu *gpu = self;
  CUDA_RELEASE(gpu, cuModuleUnload, ((cuda_function *)function)->own_module);
  free(function);
}

bool cuda_image_load(void *self, const char *name, const void *image, size_t size, void **module,
                     base_error *error) {
  (void)size;
  loaded_image *loaded = calloc(1, sizeof *loaded);
  if (!loaded) return base_fail_memory(error);
  if (!load(self, name, image, &loaded->handle, error)) {
    free(loaded);
    return false;
  }
  *module = loaded;
  return true;
}

void cuda_image_unload(void *self, void *module) {
  cuda_gpu *gpu = self;
  loaded_image *loaded = module;
  CUDA_RELEASE(gpu, cuModuleUnload, loaded->handle);
  for (cuda_function *function; (function = loaded->functions); free(function))
    loaded->functions = function->next;
  free(loaded);
}

// A kernel has one record however often it is looked up, since the record tracks its opt-ins.
bool cuda_image_function(void *self, void *module, const char *symbol, void **result,
                         base_error *error) {
  loaded_image *loaded = module;
  CUfunction handle = NULL;
  if (!find_function(self, loaded->handle, symbol, &handle, error)) return false;
  cuda_function **place = &loaded->functions;
  while (*place && (*place)->handle != handle) place = &(*place)->next;
  if (!*place) *place = new_function(self, handle, error);
  *result = *place;
  return *place != NULL;
}

bool cuda_image_global(void *self, void *module, const char *symbol, rt_address *address,
                       uint64_t *bytes, base_error *error) {
  cuda_gpu *gpu = self;
  CUdeviceptr pointer = 0;
  size_t size = 0;
  if (!cuda_enter(gpu, error)) return false;
  CUresult result =
      gpu->driver.cuModuleGetGlobal(&pointer, &size, ((loaded_image *)module)->handle, symbol);
  *address = pointer;
  *bytes = size;
  return found(gpu, result, "cuModuleGetGlobal", "variable", symbol, error);
}

static bool can_inspect(const cuda_driver *driver, base_error *error) {
  if (driver->version >= 12040 && driver->cuModuleGetFunctionCount &&
      driver->cuModuleEnumerateFunctions && driver->cuFuncGetName && driver->cuFuncGetParamInfo)
    return true;
  return base_fail(error, BASE_UNAVAILABLE,
                   "a cubin's or fatbin's parameters can be checked only by a driver for CUDA 12.4 "
                   "or later, and this one is for %d.%d; use the PTX or the source",
                   CUDA_VERSION_PARTS(driver->version));
}

bool cuda_image_list(void *self, void *module, base_text *symbols, base_error *error) {
  cuda_gpu *gpu = self;
  CUmodule handle = ((loaded_image *)module)->handle;
  unsigned count = 0;
  if (!can_inspect(&gpu->driver, error) ||
      !CUDA_CALL(gpu, error, cuModuleGetFunctionCount, &count, handle))
    return false;
  if (count == 0) return true;
  CUfunction *functions = calloc(count, sizeof(CUfunction));
  if (!functions) return base_fail_memory(error);
  bool ok = CUDA_CALL(gpu, error, cuModuleEnumerateFunctions, functions, count, handle);
  for (unsigned i = 0; ok && i < count; i++) {
    const char *name = "";
    ok = CUDA_CALL(gpu, error, cuFuncGetName, &name, functions[i]);
    if (ok) base_text_printf(symbols, "%s\n", name);
  }
  free(functions);
  return ok;
}

// The driver has no count of parameters; it refuses the index past the last.
bool cuda_image_measure(void *self, void *module, const char *symbol, int n, uint32_t *size,
                        base_error *error) {
  cuda_gpu *gpu = self;
  CUfunction handle = NULL;
  size_t offset = 0, bytes = 0;
  if (!can_inspect(&gpu->driver, error) ||
      !find_function(gpu, ((loaded_image *)module)->handle, symbol, &handle, error) ||
      !cuda_enter(gpu, error))
    return false;
  CUresult result = gpu->driver.cuFuncGetParamInfo(handle, (size_t)n, &offset, &bytes);
  *size = result == CUDA_SUCCESS ? (uint32_t)bytes : 0;
  if (result == CUDA_ERROR_INVALID_VALUE) result = CUDA_SUCCESS;
  return cuda_finish(gpu, result, "cuFuncGetParamInfo", error);
}
