// Functions that are loaded on a device, and the modules that CUDA C++ ones come from.
#include "runtime/internal.h"
#include "runtime/tensor_map.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void dispose_function(void *object) {
  rt_function *function = object;
  rt_device *device = function->object.device;
  // Its code may be running, and the report may hold faults that only its program can spell.
  if (!function->external && function->epoch == device->epoch) rt_device_settle(device);
  if (function->program && function->handle && !rt_context_forked(device->context))
    device->backend->program_unload(device->self, function->handle);
  abi_program_free(function->program);
  function->program = NULL;
  free(function->mirrors.items);
  free(function->maps);
  rt_release(function->module);
}

const abi_program *rt_function_find(const rt_device *device, uint64_t id) {
  for (const rt_object *at = device->live.previous; at != &device->live; at = at->previous) {
    const abi_program *program =
        at->dispose == dispose_function ? ((const rt_function *)at)->program : NULL;
    if (program && program->id == id) return program;
  }
  return NULL;
}

static rt_function *new_function(rt_device *device, const char *name, base_error *error) {
  size_t size = strlen(name) + 1;
  rt_function *function = rt_object_new(device, sizeof *function + size, dispose_function, error);
  if (!function) return NULL;
  memcpy(function->name, name, size);
  function->info = (rt_function_info){-1, -1, -1, -1, -1};
  return function;
}

// Ends the making of a function, whose handle has been `found` or not.
static bool finish_function(rt_function *function, bool found, rt_function **result,
                            base_error *error) {
  rt_device *device = function->object.device;
  const rt_backend *backend = device->backend;
  if (!found || (backend->function_info &&
                 !backend->function_info(device->self, function->handle, &function->info, error))) {
    rt_device_failed(device);
    rt_release(function);
    return false;
  }
  int declared = function->program ? (int)function->program->static_shared : 0;
  int found_shared = function->info.static_shared;
  if (function->program && found_shared < 0) function->info.static_shared = declared;
  function->static_shared = (uint32_t)(found_shared > declared ? found_shared : declared);
  *result = function;
  return true;
}

bool rt_function_load(rt_device *device, abi_program *program, const struct tc_binary *binary,
                      rt_function **result, base_error *error) {
  rt_function *function = new_function(device, program->name, error);
  if (!function) {
    abi_program_free(program);
    return false;
  }
  function->program = program;
  for (int i = 0; i < program->arg_count && i < ABI_MAX_ARGS; i++) {
    function->touched |= (uint64_t)(program->args[i].access != 0) << i;
    function->written |= (uint64_t)((program->args[i].access & ABI_WRITES) != 0) << i;
  }
  for (int i = 0; i < program->param_count; i++)
    function->needs_scratch |= program->params[i].kind == ABI_PARAM_SCRATCH;
  size_t maps = (size_t)program->tiling.map_count;
  if (maps && !(function->maps = calloc(maps, sizeof *function->maps))) {
    rt_release(function);
    return base_fail_memory(error);
  }
  void *handle = NULL;
  bool loaded = device->backend->program_load(device->self, program, binary, &handle, error);
  if (loaded) function->handle = handle;
  free(program->source);
  program->source = NULL;
  return finish_function(function, loaded, result, error);
}

bool rt_function_external(rt_device *device, const char *name, rt_external run, uint64_t written,
                          rt_function **result, base_error *error) {
  rt_function *function = new_function(device, name, error);
  if (!function) return false;
  function->external = run;
  function->touched = UINT64_MAX;
  function->written = written;
  *result = function;
  return true;
}

const rt_function_info *rt_function_details(const rt_function *function) { return &function->info; }

bool rt_function_occupancy(rt_function *function, const rt_launch *launch, int *blocks,
                           base_error *error) {
  rt_device *device = function->object.device;
  if (!rt_device_ready(device, error)) return false;
  if (!device->backend->occupancy)
    return base_fail(error, BASE_UNAVAILABLE, "%s has no occupancy to report; only a GPU does",
                     device->name);
  uint32_t threads = launch->block[0] * launch->block[1] * launch->block[2];
  uint64_t key = (uint64_t)threads << 32 | launch->shared;
  if (function->fitting_key != key &&
      !device->backend->occupancy(device->self, function->handle, threads, launch->shared,
                                  &function->fitting, error)) {
    function->fitting_key = 0;
    return rt_device_failed(device);
  }
  function->fitting_key = key;
  *blocks = function->fitting;
  return true;
}

static void dispose_module(void *object) {
  rt_module *module = object;
  base_error ignored;
  rt_device *device = module->object.device;
  // Its functions have waited for themselves, but a copy may still be using one of its variables.
  if (module->variables && rt_device_ready(device, &ignored) &&
      !rt_touch_wait((rt_touch){module->variables, 0, 1, true}, &ignored))
    rt_device_settle(device);
  if (module->close) module->close(module->owner);
  rt_release(module->variables);
}

bool rt_module_new(rt_device *device, rt_module **result, base_error *error) {
  rt_module *module = rt_object_new(device, sizeof *module, dispose_module, error);
  if (!module) return false;
  // No device has memory in the top half of the address space, so this overlaps no buffer.
  module->variables = rt_memory_variable(device, (uintptr_t)module | UINT64_C(1) << 63, error);
  if (!module->variables) {
    rt_release(module);
    return false;
  }
  *result = module;
  return true;
}

void rt_module_own(rt_module *module, void *owner, void (*close)(void *owner), bool has_variables) {
  module->owner = owner;
  module->close = close;
  module->has_variables = has_variables;
}

void *rt_module_owner(const rt_module *module) { return module->owner; }

void *rt_image_load(rt_device *device, const char *name, const void *bytes, size_t size,
                    base_error *error) {
  void *image = NULL;
  if (!rt_device_ready(device, error)) return NULL;
  if (device->backend->module_load(device->self, name, bytes, size, &image, error)) return image;
  rt_device_failed(device);
  return NULL;
}

void rt_image_unload(rt_device *device, void *image) {
  if (!rt_context_forked(device->context)) device->backend->module_unload(device->self, image);
}

// A struct or a table of pointers may hold the address of any buffer.
static bool may_hold_addresses(const abi_formal *formal) {
  bool may_be_struct = formal->kind == ABI_FORMAL_UNKNOWN && formal->size > sizeof(rt_address);
  return formal->kind == ABI_FORMAL_BYTES || may_be_struct || formal->indirect;
}

bool rt_module_function(rt_module *module, void *image, const char *symbol, const char *name,
                        const abi_signature *signature, rt_function **result, base_error *error) {
  rt_device *device = module->object.device;
  if (signature->count > ABI_MAX_ARGS)
    return base_fail(error, BASE_INVALID, "kernel '%s' has %d parameters, over the limit of %d",
                     name, signature->count, ABI_MAX_ARGS);
  rt_function *function = new_function(device, name, error);
  if (!function) return false;
  rt_retain(module);
  function->module = module;
  function->signature = signature;
  function->touched = function->written = UINT64_MAX;
  for (int i = 0; i < signature->count; i++)
    function->fences |= may_hold_addresses(&signature->formals[i]);
  bool found =
      device->backend->module_function(device->self, image, symbol, &function->handle, error);
  return finish_function(function, found, result, error);
}

static bool find_variable(rt_device *device, void *image, const char *symbol, rt_address *address,
                          uint64_t *bytes, base_error *error) {
  return rt_device_ready(device, error) &&
         (device->backend->module_global(device->self, image, symbol, address, bytes, error) ||
          rt_device_failed(device));
}

bool rt_image_locate(rt_device *device, void *image, const char *symbol, rt_address *address,
                     base_error *error) {
  uint64_t bytes;
  if (!find_variable(device, image, symbol, address, &bytes, error)) return false;
  if (device->backend->module_address) *address = device->backend->module_address(image, symbol);
  return true;
}

bool rt_function_mirror(rt_function *function, void *image, void *home, const char *symbol,
                        base_error *error) {
  rt_device *device = function->object.device;
  rt_mirror mirror;
  if (!find_variable(device, home, symbol, &mirror.home, &mirror.bytes, error) ||
      !find_variable(device, image, symbol, &mirror.copy, &mirror.bytes, error))
    return false;
  if (!BASE_APPEND(function->mirrors, mirror)) return base_fail_memory(error);
  function->module->has_variables = true;
  return true;
}

bool rt_module_variable(rt_module *module, void *image, const char *symbol, base_dtype dtype,
                        rt_view *view, base_error *error) {
  rt_device *device = module->object.device;
  rt_address address;
  uint64_t bytes;
  if (!find_variable(device, image, symbol, &address, &bytes, error)) return false;
  const base_dtype_info *type = &base_dtypes[dtype];
  if (bytes % type->size || address % base_dtypes[base_dtype_part(dtype)].size)
    return base_fail(error, BASE_INVALID,
                     "its %" PRIu64 " bytes are not whole, aligned %s elements", bytes, type->name);
  int64_t length = (int64_t)(bytes / type->size);
  if (!rt_view_describe(view, base_type_of(dtype), 1, &length, error)) return false;
  view->memory = rt_memory_variable(device, address, error);
  if (!view->memory) return false;
  rt_retain(module);
  view->memory->module = module;
  module->has_variables = true;
  return true;
}
