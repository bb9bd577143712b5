// The `sim` backend.
#ifndef DEVICES_SIM_DEVICE_H
#define DEVICES_SIM_DEVICE_H

#include "devices/sim/module.h"
#include "toolchain/build.h"

// Its `self` is a sim_host.
extern const rt_backend sim_backend;
extern const rt_checker sim_host_checker;

#endif
