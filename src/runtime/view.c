// The arithmetic of views: shapes, strides, and the order of their elements.
#include "runtime/view.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int64_t element_size(const rt_view *view) { return rt_view_element_size(view); }

void rt_view_spell(const rt_view *view, char text[RT_VIEW_SPELLING]) {
  int used = snprintf(text, RT_VIEW_SPELLING, "%s", base_type_name(rt_view_type(view)));
  for (int axis = 0; axis < view->rank; axis++)
    used += snprintf(text + used, RT_VIEW_SPELLING - used, "[%" PRId64 "]", view->shape[axis]);
}

static void make_dense(rt_view *view) {
  int64_t stride = element_size(view);
  for (int axis = view->rank - 1; axis >= 0; axis--) {
    view->strides[axis] = stride;
    if (view->shape[axis]) stride *= view->shape[axis];
  }
  view->layout = ABI_DENSE;
}

bool rt_view_describe(rt_view *view, base_type type, int rank, const int64_t *shape,
                      base_error *error) {
  if (rank < 1 || rank > BASE_MAX_RANK)
    return base_fail(error, BASE_INVALID, "a buffer has from 1 to %d axes, not %d", BASE_MAX_RANK,
                     rank);
  // Empty axes are left out of the product, so that no stride overflows in an empty buffer either.
  int64_t bytes = base_type_size(type);
  bool empty = false, overflows = false;
  for (int axis = 0; axis < rank; axis++) {
    if (shape[axis] < 0)
      return base_fail(error, BASE_INVALID, "the length of axis %d is negative (%" PRId64 ")", axis,
                       shape[axis]);
    empty |= shape[axis] == 0;
    if (shape[axis]) overflows |= __builtin_mul_overflow(bytes, shape[axis], &bytes);
  }
  if (overflows) {
    rt_view refused = {.dtype = type.dtype, .compound = type.compound, .rank = rank};
    memcpy(refused.shape, shape, (size_t)rank * sizeof *shape);
    char spelling[RT_VIEW_SPELLING];
    rt_view_spell(&refused, spelling);
    return base_fail(error, BASE_INVALID, "a buffer of %s is too large for any memory", spelling);
  }
  // In place, since to clear a whole view and then copy it takes longer than all the rest.
  for (int axis = 0; axis < BASE_MAX_RANK; axis++) {
    view->shape[axis] = axis < rank ? shape[axis] : 0;
    view->strides[axis] = 0;
  }
  view->memory = NULL;
  view->offset = 0;
  view->bytes = empty ? 0 : (uint64_t)bytes;
  view->dtype = type.dtype;
  view->compound = type.compound;
  view->rank = rank;
  view->read_only = false;
  make_dense(view);
  return true;
}

// The stride of an axis of length 1 is never used, and so does not count.
void rt_view_classify(rt_view *view) {
  int64_t bytes = element_size(view);
  int last = view->rank - 1;
  view->layout = ABI_DENSE;
  for (int axis = last; axis >= 0; axis--) {
    if (view->shape[axis] == 1 && axis == last) view->strides[axis] = bytes;
    if (view->shape[axis] > 1 && view->strides[axis] != bytes && view->layout == ABI_DENSE)
      view->layout = axis == last ? ABI_STRIDED : ABI_ROWS;
    bytes *= view->shape[axis];
  }
  view->bytes = (uint64_t)bytes;
  if (view->layout == ABI_DENSE || !bytes) make_dense(view);
  for (int axis = view->rank; axis < BASE_MAX_RANK; axis++)
    view->shape[axis] = view->strides[axis] = 0;
}

bool rt_view_same_shape(const rt_view *a, const rt_view *b) {
  return a->rank == b->rank && memcmp(a->shape, b->shape, sizeof a->shape) == 0;
}

bool rt_view_same_places(const rt_view *a, const rt_view *b) {
  if (rt_view_address(a) != rt_view_address(b) || element_size(a) != element_size(b) ||
      !rt_view_same_shape(a, b))
    return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis]) return false;
  return true;
}

// The bytes that a view touches, if addresses a multiple of `period` apart are taken as one.
static rt_extent folded_extent(const rt_view *view, int64_t period) {
  rt_view folded = *view;
  for (int axis = 0; axis < view->rank; axis++)
    if (view->strides[axis] % period == 0) folded.shape[axis] = 1;
  rt_view_classify(&folded);
  rt_extent extent = rt_view_extent(&folded);
  rt_address low = rt_view_lowest(&folded);
  return (rt_extent){low, low + (extent.high - extent.low)};
}

// Whether, within each step of one of a's axes, the two keep to different bytes, as two columns of
// a matrix do within each row.
static bool take_turns(const rt_view *a, const rt_view *b) {
  for (int axis = 0; axis < a->rank; axis++) {
    int64_t stride = a->strides[axis] < 0 ? -a->strides[axis] : a->strides[axis];
    if (a->shape[axis] == 1 || !stride) continue;
    rt_extent x = folded_extent(a, stride), y = folded_extent(b, stride);
    uint64_t period = (uint64_t)stride, ahead = (y.low % period + period - x.low % period) % period;
    if (ahead >= x.high - x.low && ahead + (y.high - y.low) <= period) return true;
  }
  return false;
}

// Addresses are compared, as a host may have lent the same bytes twice.
bool rt_view_overlaps(const rt_view *a, const rt_view *b) {
  if (!a->bytes || !b->bytes) return false;
  rt_extent x = rt_view_extent(a), y = rt_view_extent(b);
  rt_address first = rt_view_lowest(a), second = rt_view_lowest(b);
  bool extents_meet = first < second + (y.high - y.low) && second < first + (x.high - x.low);
  return extents_meet && (a->layout == ABI_DENSE || b->layout == ABI_DENSE || !take_turns(a, b));
}

int64_t rt_view_pitch(const rt_view *matrix, bool *is_transposed) {
  int64_t size = element_size(matrix);
  for (int dense = 1; dense >= 0; dense--) {
    int64_t length = matrix->shape[dense];
    int64_t pitch = matrix->shape[!dense] > 1 ? matrix->strides[!dense] / size : length;
    *is_transposed = dense == 0;
    bool is_whole = matrix->shape[!dense] == 1 || matrix->strides[!dense] % size == 0;
    if ((length == 1 || matrix->strides[dense] == size) && is_whole && pitch >= length)
      return pitch;
  }
  return 0;
}

void rt_view_pick(rt_view *view, int axis, int64_t index) {
  if (view->bytes) view->offset += (uint64_t)(index * view->strides[axis]);
  for (view->rank--; axis < view->rank; axis++) {
    view->shape[axis] = view->shape[axis + 1];
    view->strides[axis] = view->strides[axis + 1];
  }
  rt_view_classify(view);
}

void rt_view_narrow(rt_view *view, int axis, int64_t first, int64_t count, int64_t step) {
  // An empty slice may start one past an end, which is in the memory only for whole rows.
  bool starts_inside = count > 0 || (view->layout == ABI_DENSE && axis == 0 && first >= 0);
  if (view->bytes && starts_inside) view->offset += (uint64_t)(first * view->strides[axis]);
  view->shape[axis] = count;
  if (count > 1) view->strides[axis] *= step;
  rt_view_classify(view);
}

void rt_view_permute(rt_view *view, const int *order) {
  rt_view old = *view;
  for (int axis = 0; axis < view->rank; axis++) {
    view->shape[axis] = old.shape[order[axis]];
    view->strides[axis] = old.strides[order[axis]];
  }
  rt_view_classify(view);
}

bool rt_view_expand(rt_view *view, int rank, const int64_t *shape) {
  int added = rank - view->rank;
  if (added < 0) return false;
  for (int axis = 0; axis < view->rank; axis++)
    if (view->shape[axis] != 1 && view->shape[axis] != shape[added + axis]) return false;
  for (int axis = rank - 1; axis >= 0; axis--) {
    bool repeats = axis < added || view->shape[axis - added] != shape[axis];
    view->strides[axis] = repeats ? 0 : view->strides[axis - added];
    view->shape[axis] = shape[axis];
  }
  view->rank = rank;
  rt_view_classify(view);
  return true;
}

// Joined as far as they go, the old axes are runs of evenly spaced elements. The new axes must
// split each run exactly, as [2][3][4] splits runs of 6 and 4, and [4][6] does not.
bool rt_view_reshape(rt_view *view, const rt_view *wanted) {
  rt_view runs = *view, made = *view;
  made.rank = wanted->rank;
  memcpy(made.shape, wanted->shape, sizeof made.shape);
  if (view->layout == ABI_DENSE) {
    make_dense(&made);
  } else {
    rt_views_join_axes(&runs, 1, 0);
    int run = runs.rank;
    int64_t left = 1, stride = 0; // of the run
    for (int axis = made.rank - 1; axis >= 0; axis--) {
      if (left == 1 && run > 0) {
        left = runs.shape[--run];
        stride = runs.strides[run];
      }
      if (left % made.shape[axis]) return false;
      left /= made.shape[axis];
      made.strides[axis] = stride;
      if (left > 1) stride *= made.shape[axis];
    }
  }
  rt_view_classify(&made);
  *view = made;
  return true;
}

static const char *reinterpret(rt_view *view, base_type type) {
  int last = view->rank - 1;
  int64_t size = base_type_size(type), row = view->shape[last] * element_size(view);
  if (size != element_size(view)) {
    if (view->layout == ABI_STRIDED) return "its last axis has gaps; call :contiguous() first";
    if (row % size) return "the bytes of its last axis are not a multiple of that type's size";
    view->shape[last] = row / size;
    view->strides[last] = size;
  }
  int64_t alignment = base_type_alignment(type);
  bool is_aligned = rt_view_address(view) % (uint64_t)alignment == 0;
  for (int axis = 0; axis < view->rank; axis++) {
    if (view->shape[axis] == 1) view->strides[axis] = size;
    is_aligned &= view->strides[axis] % alignment == 0;
  }
  if (view->bytes && !is_aligned)
    return "its elements would not be aligned; make a copy with :to(device) first";
  view->dtype = type.dtype;
  view->compound = type.compound;
  rt_view_classify(view);
  return NULL;
}

bool rt_view_reinterpret(rt_view *view, base_type type, base_error *error) {
  rt_view made = *view;
  const char *problem = reinterpret(&made, type);
  if (!problem) {
    *view = made;
    return true;
  }
  char spelling[RT_VIEW_SPELLING];
  rt_view_spell(view, spelling);
  char sizes[96] = "";
  if (type.compound)
    snprintf(sizes, sizeof sizes,
             " (the axis has %" PRId64 " bytes; the type has %u, aligned to %u)",
             view->shape[view->rank - 1] * element_size(view), type.compound->size,
             base_type_alignment(type));
  return base_fail(error, BASE_INVALID, "cannot reinterpret %s as %s: %s%s", spelling,
                   base_type_name(type), problem, sizes);
}

bool rt_view_select(rt_view *view, const base_field *field) {
  if (field->length) {
    if (view->rank == BASE_MAX_RANK) return false;
    view->shape[view->rank] = field->length;
    view->strides[view->rank++] = base_type_size(field->type);
  }
  if (view->bytes) view->offset += field->offset;
  view->dtype = field->type.dtype;
  view->compound = field->type.compound;
  rt_view_classify(view);
  return true;
}

// Whether, in each view, `inner` carries on from the end of one step along `outer` to the next.
static bool can_join(const rt_view *views, int count, int outer, int inner) {
  for (const rt_view *view = views; view < views + count; view++)
    if (view->strides[outer] != view->strides[inner] * view->shape[inner]) return false;
  return true;
}

int rt_views_join_axes(rt_view *views, int count, int fence) {
  int rank = views->rank, made = 0, before_fence = 0;
  for (int axis = 0; axis < rank; axis++) {
    if (axis == fence) before_fence = made;
    int64_t length = views->shape[axis];
    if (length == 1) continue;
    bool joins = made > before_fence && can_join(views, count, made - 1, axis);
    if (!joins) made++;
    for (rt_view *view = views; view < views + count; view++) {
      view->shape[made - 1] = joins ? view->shape[made - 1] * length : length;
      view->strides[made - 1] = view->strides[axis];
    }
  }
  for (rt_view *view = views; view < views + count; view++) {
    view->rank = made;
    if (made == before_fence) view->shape[view->rank++] = 1;
    rt_view_classify(view);
  }
  return before_fence;
}

// Copies `count` runs of `size` bytes. The usual sizes get loops with no call in them.
static void copy_runs(char *to, int64_t to_step, const char *from, int64_t from_step, size_t size,
                      int64_t count) {
#define COPY_RUNS(bytes)                                                                           \
  for (int64_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, bytes)
  switch (size) {
  case 1: COPY_RUNS(1); break;
  case 2: COPY_RUNS(2); break;
  case 4: COPY_RUNS(4); break;
  case 8: COPY_RUNS(8); break;
  default: COPY_RUNS(size);
  }
#undef COPY_RUNS
}

// A run is as many bytes as lie together: a row if the last axis has no gaps, and else an element.
// Each turn moves what is wanted of one line of runs, or a part of one run.
static void exchange(const rt_view *view, char *first, uint64_t offset, char *packed,
                     uint64_t bytes, bool writes) {
  rt_view runs = *view;
  if (bytes) rt_views_join_axes(&runs, 1, 0);
  int axes = runs.rank - (runs.layout != ABI_STRIDED);
  uint64_t size = (uint64_t)(element_size(view) * (axes < runs.rank ? runs.shape[axes] : 1));
  while (bytes) {
    uint64_t index = offset / size, into = offset % size, moved = size, count = 1;
    int64_t step = axes ? runs.strides[axes - 1] : 0;
    if (into || bytes < size) {
      moved = size - into < bytes ? size - into : bytes;
    } else if (axes) {
      count = (uint64_t)runs.shape[axes - 1] - index % (uint64_t)runs.shape[axes - 1];
      if (count > bytes / size) count = bytes / size;
    }
    char *at = first + into;
    for (int axis = axes - 1; axis >= 0; index /= (uint64_t)runs.shape[axis--])
      at += (int64_t)(index % (uint64_t)runs.shape[axis]) * runs.strides[axis];
    if (writes)
      copy_runs(at, step, packed, (int64_t)size, moved, (int64_t)count);
    else
      copy_runs(packed, (int64_t)size, at, step, moved, (int64_t)count);
    packed += moved * count;
    offset += moved * count;
    bytes -= moved * count;
  }
}

void rt_view_gather(const rt_view *view, const void *first, uint64_t offset, void *to,
                    uint64_t bytes) {
  exchange(view, (char *)first, offset, to, bytes, false);
}

void rt_view_scatter(const rt_view *view, void *first, uint64_t offset, const void *from,
                     uint64_t bytes) {
  exchange(view, first, offset, (char *)from, bytes, true);
}
