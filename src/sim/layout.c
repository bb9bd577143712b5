// The arithmetic of layout.h.
#include "sim/layout.h"

#include <stdlib.h>

typedef struct sim_layout_axis layout_axis;

static bool goes_before(const layout_axis *a, const layout_axis *b) {
  return a->step != b->step ? a->step > b->step : a->length > b->length;
}

// A run is one element. An axis that only repeats elements is left out.
static sim_layout sort_axes(const sim_view *view) {
  sim_layout layout = {.run = sim_view_element_size(view)};
  for (int n = 0; n < BASE_MAX_RANK && view->shape[n]; n++) {
    layout_axis axis = {n, (uint64_t)llabs(view->strides[n]), (uint64_t)view->shape[n], 0};
    if (!axis.step) continue;
    int place = layout.count++;
    for (; place && goes_before(&axis, &layout.axes[place - 1]); place--)
      layout.axes[place] = layout.axes[place - 1];
    layout.axes[place] = axis;
  }
  uint64_t span = layout.run;
  for (layout_axis *axis = layout.axes + layout.count; axis-- > layout.axes;) {
    axis->span = span;
    span += axis->step * (axis->length - 1);
  }
  return layout;
}

sim_layout sim_layout_of(const sim_view *view) {
  if (!view->has_strides) return (sim_layout){.run = view->size};
  sim_layout layout = sort_axes(view);
  for (; layout.count; layout.count--) {
    const layout_axis *last = &layout.axes[layout.count - 1];
    if (last->length > 1 && last->step > layout.run) break;
    layout.run += last->step * (last->length - 1);
  }
  return layout;
}

// Several indices of an axis are tried only if the view's rows interleave or overlap.
// NOLINTNEXTLINE(misc-no-recursion): one level for each axis
static bool search(const sim_layout *layout, int level, uint64_t offset, uint64_t bytes,
                   int64_t *indices) {
  if (level == layout->count) return offset + bytes <= layout->run;
  const layout_axis *axis = &layout->axes[level];
  uint64_t past = offset / axis->step < axis->length ? offset / axis->step + 1 : axis->length;
  for (uint64_t i = past; i-- && offset - i * axis->step < axis->span;) {
    indices[axis->number] = (int64_t)i;
    if (search(layout, level + 1, offset - i * axis->step, bytes, indices)) return true;
  }
  return false;
}

bool sim_layout_covers(const sim_layout *layout, uint64_t offset, uint64_t bytes) {
  int64_t unused[BASE_MAX_RANK];
  return search(layout, 0, offset, bytes, unused);
}

// The first half of a gap is put down to the row before it, and the second to the row after.
// Returns whether the indices give the offset exactly.
static bool extrapolate(const sim_layout *layout, int64_t offset, int64_t *indices) {
  for (const layout_axis *axis = layout->axes; axis < layout->axes + layout->count; axis++) {
    int64_t step = (int64_t)axis->step, gap = step - (int64_t)axis->span;
    int64_t shifted = offset + (gap > 0 ? gap / 2 : 0);
    int64_t index = indices[axis->number] = shifted / step - (shifted % step < 0);
    offset -= index * step;
  }
  return (uint64_t)offset < layout->run;
}

sim_element sim_element_at(const sim_view *view, uint64_t address) {
  sim_layout layout = sort_axes(view);
  uint64_t offset = address - view->address;
  sim_element element = {0};
  element.is_exact = (offset < view->size && search(&layout, 0, offset, 1, element.indices)) ||
                     extrapolate(&layout, (int64_t)offset, element.indices);
  for (int n = 0; n < BASE_MAX_RANK && view->shape[n]; element.rank = ++n) {
    int64_t *index = &element.indices[n], last = view->shape[n] - 1;
    if (view->strides[n] < 0) *index = last - *index;
    element.excess += (uint64_t)(*index < 0 ? -*index : *index > last ? *index - last : 0);
  }
  return element;
}
