// Reorders and joins the axes of a kernel's views, and picks the kernel that suits what is left.
#include "fusion/walk.h"

#include <stdlib.h>

enum {
  LONG_ROW = 256, // a shorter one would leave most of a block idle
  LONG_SIDE = 16, // the same for a side of a square
};

static void swap_axes(rt_view *views, int count, int a, int b) {
  int order[BASE_MAX_RANK];
  for (int axis = 0; axis < BASE_MAX_RANK; axis++)
    order[axis] = axis == a ? b : axis == b ? a : axis;
  for (int i = 0; i < count; i++) rt_view_permute(&views[i], order);
}

static bool belongs_after(const rt_view *views, int count, int axis, int other) {
  if (views->shape[axis] == 1 || views->shape[other] == 1) return views->shape[axis] != 1;
  for (const rt_view *view = views; view < views + count; view++)
    if (view->strides[axis] && view->strides[other])
      return llabs(view->strides[axis]) < llabs(view->strides[other]);
  return false;
}

void fusion_sort_axes(rt_view *views, int count, int first) {
  for (int next = first + 1; next < views->rank; next++)
    for (int axis = next; axis > first && belongs_after(views, count, axis - 1, axis); axis--)
      swap_axes(views, count, axis - 1, axis);
}

static bool is_dense_along(const rt_view *view, int axis) {
  return view->strides[axis] == base_dtypes[view->dtype].size;
}

static fusion_lie lie_of(const rt_view *view) {
  if (view->layout != ABI_STRIDED) return FUSION_DENSE;
  return view->strides[view->rank - 1] ? FUSION_STRIDED : FUSION_UNIFORM;
}

// An axis other than the last along which a strided input is dense, if both are long; or -1.
static int find_crossing(const rt_view *views, int count) {
  int last = views->rank - 1;
  for (int i = 1; i < count && views->shape[last] >= LONG_SIDE; i++)
    for (int axis = 0; axis < last && lie_of(&views[i]) == FUSION_STRIDED; axis++)
      if (is_dense_along(&views[i], axis) && views->shape[axis] >= LONG_SIDE) return axis;
  return -1;
}

fusion_walk fusion_arrange(rt_view *views, int count, fusion_lie *lies) {
  if (views->layout != ABI_DENSE) fusion_sort_axes(views, count, 0);
  if (views->rank > 1) rt_views_join_axes(views, count, 0);
  int last = views->rank - 1, crossing = find_crossing(views, count);
  if (crossing >= 0) swap_axes(views, count, crossing, last - 1);
  for (int i = 1; i < count; i++) {
    lies[i] = lie_of(&views[i]);
    if (crossing < 0 || lies[i] != FUSION_STRIDED || !is_dense_along(&views[i], last - 1)) continue;
    lies[i] = FUSION_CROSSED;
    swap_axes(&views[i], 1, last - 1, last);
  }
  if (crossing >= 0) return FUSION_BY_SQUARES;
  return !last || views->shape[last] >= LONG_ROW ? FUSION_BY_ROWS : FUSION_BY_ELEMENTS;
}
