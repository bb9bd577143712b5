// The `lua` backend. Its memory is the host's, and its `self` is the context's interpreter.
#include "devices/lua/device.h"

#include <stdio.h>

static bool open_device(const rt_open_request *request, rt_device_info *info, void **self,
                        base_error *error) {
  if (!request->interpreter->run)
    return base_fail(error, BASE_UNAVAILABLE, "the context has no interpreter");
  snprintf(info->model, sizeof info->model, "%s", request->interpreter->name);
  snprintf(info->details, sizeof info->details, "a coroutine for each thread");
  info->attributes = 1u << RT_ATTRIBUTE_cooperative | 1u << RT_ATTRIBUTE_cluster;
  *self = (void *)request->interpreter;
  return true;
}

static void close_device(void *self) { (void)self; }

static bool load_program(void *self, const abi_program *program, const struct tc_binary *binary,
                         void **function, base_error *error) {
  (void)self, (void)binary, (void)error;
  *function = (void *)program;
  return true;
}

static void unload_program(void *self, void *function) { (void)self, (void)function; }

static bool launch(void *self, void *stream, const rt_launch *request, base_error *error) {
  (void)stream;
  const rt_interpreter *interpreter = self;
  return interpreter->run(interpreter->user, request, error);
}

const rt_backend interpreter_backend = {
    .kind = "lua",
    .interprets = true,
    .open = open_device,
    .close = close_device,
    .program_load = load_program,
    .program_unload = unload_program,
    .launch = launch,
};
