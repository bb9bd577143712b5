// The `cuda` device: NVIDIA GPUs, through the driver API.
#ifndef CUDA_DEVICE_H
#define CUDA_DEVICE_H

#include "runtime/device.h"

extern const rt_backend cuda_backend;

#endif
