// The list of backends.
#include "devices/devices.h"

#include "devices/cpu/device.h"
#include "devices/cuda/device.h"
#include "devices/lua/device.h"
#include "devices/sim/device.h"

const rt_backend *const devices_backends[] = {
    &cuda_backend, &cpu_backend, &sim_backend, &interpreter_backend, NULL,
};

const rt_backend *const devices_gpu = &cuda_backend, *const devices_processor = &cpu_backend;
