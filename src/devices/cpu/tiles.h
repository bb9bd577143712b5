// What the code of a kernel with tiles leaves to the device.
#ifndef DEVICES_CPU_TILES_H
#define DEVICES_CPU_TILES_H

#include "base/block.inc"
#include "devices/cpu/multiply.h"

enum {
  CPU_MOST_SUM_BYTES = 192 << 10, // as tiles/forms.lua allows
  CPU_TILE_SCRATCH_BYTES = CPU_MULTIPLY_SCRATCH_BYTES + CPU_MOST_SUM_BYTES,
};

// An mw_task's `product`. Its `scratch` has CPU_TILE_SCRATCH_BYTES.
void cpu_tile_product(const mw_task *task, mw_type type, const mw_matrix matrices[3]);

#endif
