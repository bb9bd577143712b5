// The `cpu` device: kernels as C, built by the system's compiler and run on all cores.
#ifndef DEVICES_CPU_DEVICE_H
#define DEVICES_CPU_DEVICE_H

#include "runtime/device.h"

extern const rt_backend cpu_backend;

#endif
