// The `sim` backend.
#ifndef SIM_DEVICE_H
#define SIM_DEVICE_H

#include "sim/module.h"

// Its `self` is a sim_host.
extern const rt_backend sim_backend;

#endif
