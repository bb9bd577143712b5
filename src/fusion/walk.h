// Chooses how a kernel goes through views of one shape, so that it follows their memory. All views
// get the same changes of axes, so the elements that belong together still share an index.
#ifndef FUSION_WALK_H
#define FUSION_WALK_H

#include "runtime/view.h"

// lua/moonwarp/array/store.lua has a kernel for each.
typedef enum {
  FUSION_BY_ROWS = 'r',     // a block takes a run of one row
  FUSION_BY_ELEMENTS = 'e', // rows are short, so a block takes a run of the whole
  FUSION_BY_SQUARES = 's',  // an input lies the other way; a block takes a square of two axes
} fusion_walk;

// How an input lies along the last axis, for a kernel to be specialised on.
typedef enum {
  FUSION_NUMBER = 'n',
  FUSION_DENSE = 'd',
  FUSION_UNIFORM = 'u', // it has one value in each row
  FUSION_STRIDED = 's',
  FUSION_CROSSED = 'x', // it is dense along the axis before, and has had the two swapped
} fusion_lie;

// Puts the axes from `first` on in the order of their strides, longest first. The first view that
// moves along both of two axes decides between them.
void fusion_sort_axes(rt_view *views, int count, int first);

// For a kernel that stores in the first view, which is not empty. Sets each other view's `lies`.
fusion_walk fusion_arrange(rt_view *views, int count, fusion_lie *lies);

#endif
