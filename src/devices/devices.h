// The kinds of device that this library has. Nothing above this folder names one.
#ifndef DEVICES_DEVICES_H
#define DEVICES_DEVICES_H

#include "runtime/device.h"

// In the order that mw.devices lists them, ending in NULL.
extern const rt_backend *const devices_backends[];

// A script that chooses no device gets a GPU if there is one, and else the host's processor.
extern const rt_backend *const devices_gpu, *const devices_processor;

#endif
