// The kinds of device that this library has. Nothing above this folder names one.
#ifndef DEVICES_DEVICES_H
#define DEVICES_DEVICES_H

#include "runtime/runtime.h"
#include "toolchain/pack.h"

// In the order that mw.devices lists them, ending in NULL.
extern const rt_backend *const devices_backends[];

// A script that chooses no device gets a GPU if there is one, and else the host's processor.
extern const rt_backend *const devices_gpu, *const devices_processor;

// Opens a device that poses as a machine, in one of so many ways, in a context that the caller then
// owns even after a failure. Each needs a `number` of its own.
int devices_count_poses(const tc_machine *machine);
bool devices_pose(const tc_machine *machine, int way, int number, rt_context **context,
                  rt_device **device, base_error *error);

#endif
