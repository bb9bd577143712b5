// Finds which element of a view with strides lies at an address, if any does.
//
// Offsets count from the view's lowest byte, so a negative stride is its magnitude with the indices
// turned round. The axes are taken from the longest step down, and each gives an index by division:
//
//   f32[3][2], strides 16 4     offset 20 is [1][1]; offset 24 is in a gap, where [1][2] would be
#ifndef SIM_LAYOUT_H
#define SIM_LAYOUT_H

#include "sim/sim.h"

typedef struct {
  int count;    // of axes; with none, the view has no gaps
  uint64_t run; // the bytes that lie together at each place that the axes give
  struct sim_layout_axis {
    int number;
    uint64_t step, length;
    uint64_t span; // from the lowest byte to the highest at one of its indices
  } axes[BASE_MAX_RANK];
} sim_layout;

// The layout in which runs are as long as they can be.
sim_layout sim_layout_of(const sim_view *view);
// Whether an access falls in no gap.
bool sim_layout_covers(const sim_layout *layout, uint64_t offset, uint64_t bytes);

typedef struct {
  int rank;
  int64_t indices[BASE_MAX_RANK];
  uint64_t excess; // how far they are out of range, in all
  bool is_exact;   // the address is in that element, or would be if the view went on so far
} sim_element;

// The element at an address, or else the nearest that out-of-range indices could give.
sim_element sim_element_at(const sim_view *view, uint64_t address);

#endif
