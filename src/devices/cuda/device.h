// The `cuda` device: NVIDIA GPUs, through the driver API.
#ifndef DEVICES_CUDA_DEVICE_H
#define DEVICES_CUDA_DEVICE_H

#include "runtime/device.h"

extern const rt_backend cuda_backend;

#endif
