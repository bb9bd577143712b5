// The `lua` device: kernels as they were written, run by the context's rt_interpreter.
#ifndef DEVICES_LUA_DEVICE_H
#define DEVICES_LUA_DEVICE_H

#include "runtime/device.h"

extern const rt_backend interpreter_backend;

#endif
