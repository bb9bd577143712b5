// Views: arrays in a device's memory, and the arithmetic that makes one from another. Nothing here
// touches a device or counts a reference.
#ifndef RUNTIME_VIEW_H
#define RUNTIME_VIEW_H

#include "base/abi.h"
#include "base/error.h"

// An address in a device's memory. On a device with host memory it is a host pointer.
typedef uint64_t rt_address;

static inline void *rt_pointer(rt_address address) {
  return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

// A view's *size* is the bytes of its elements, and its *extent* runs from its lowest byte to its
// highest. They are equal unless it has gaps, or repeats elements by a stride of 0.
//
//   m, f32[3][4]     strides 16 4     size 48     extent 48
//   its column 1     strides 16       size 12     extent 36
//
// An empty view is dense, and may have the address 0.
typedef struct {
  struct rt_memory *memory;
  uint64_t offset; // of its first element, which a negative stride makes not its lowest
  uint64_t bytes;  // its size
  int64_t shape[BASE_MAX_RANK];   // 0 past the last axis
  int64_t strides[BASE_MAX_RANK]; // in bytes; multiples of the size of its type's unit
  const base_compound *compound;  // NULL unless `dtype` is BASE_COMPOUND
  base_dtype dtype;
  int rank;
  abi_layout layout;
  bool read_only;
} rt_view;

// The address of its first element.
rt_address rt_view_address(const rt_view *view);

static inline base_type rt_view_type(const rt_view *view) {
  return (base_type){view->dtype, view->compound};
}

static inline uint32_t rt_view_element_size(const rt_view *view) {
  return base_type_size(rt_view_type(view));
}

static inline int64_t rt_view_count(const rt_view *view) {
  if (view->compound) return (int64_t)(view->bytes / view->compound->size);
  return (int64_t)(view->bytes >> __builtin_ctz(base_dtypes[view->dtype].size));
}

// Offsets in a memory: the lowest byte, and the one past the highest.
typedef struct {
  uint64_t low, high;
} rt_extent;

static inline rt_extent rt_view_extent(const rt_view *view) {
  if (view->layout == ABI_DENSE) return (rt_extent){view->offset, view->offset + view->bytes};
  rt_extent extent = {view->offset, view->offset + rt_view_element_size(view)};
  for (int axis = 0; axis < view->rank; axis++) {
    int64_t reach = (view->shape[axis] - 1) * view->strides[axis];
    *(reach < 0 ? &extent.low : &extent.high) += (uint64_t)reach;
  }
  return extent;
}

// The address at which its extent starts.
static inline rt_address rt_view_lowest(const rt_view *view) {
  return rt_view_address(view) - (view->offset - rt_view_extent(view).low);
}

enum { RT_VIEW_SPELLING = 136 + BASE_MAX_TYPE_NAME };

// Writes "f32[3][4]".
void rt_view_spell(const rt_view *view, char text[RT_VIEW_SPELLING]);

// Makes a dense view with no memory. Fails on a shape that is too large.
bool rt_view_describe(rt_view *view, base_type type, int rank, const int64_t *shape,
                      base_error *error);
// Sets the size and layout of a view whose shape and strides have been changed.
void rt_view_classify(rt_view *view);

bool rt_view_same_shape(const rt_view *a, const rt_view *b);
// Whether each index gives the same bytes in both, whatever their types.
bool rt_view_same_places(const rt_view *a, const rt_view *b);
// Whether two views with memory share a byte. It may say so wrongly of views that interleave,
// though not of different columns of one matrix.
bool rt_view_overlaps(const rt_view *a, const rt_view *b);

// How BLAS takes a matrix that is not empty: the elements from each row to the next, or if
// `is_transposed` from each column to the next. 0 if it cannot take this one.
int64_t rt_view_pitch(const rt_view *matrix, bool *is_transposed);

// These change a view in place. The first three take only what is in range.

// Takes one index of an axis, and drops the axis. The rank may become 0.
void rt_view_pick(rt_view *view, int axis, int64_t index);
void rt_view_narrow(rt_view *view, int axis, int64_t first, int64_t count, int64_t step);
// Its new axis n is the old `order[n]`.
void rt_view_permute(rt_view *view, const int *order);
// Broadcasts it to a shape, as NumPy does. False if that does not fit. The shape must be one that
// rt_view_describe takes for the view's type.
bool rt_view_expand(rt_view *view, int rank, const int64_t *shape);
// Gives it the shape of `wanted`, which has as many elements. False if no strides can do that.
bool rt_view_reshape(rt_view *view, const rt_view *wanted);
bool rt_view_reinterpret(rt_view *view, base_type type, base_error *error);
// Takes a field of each element. An array adds an axis; false if the view has no room for that.
bool rt_view_select(rt_view *view, const base_field *field);

// Joins neighbouring axes wherever all of some views of one shape allow it, and drops axes of
// length 1, so that each is left with the same elements in the same order. The axes before `fence`
// are not joined to the rest. Returns how many of those are left; at least one other always is.
int rt_views_join_axes(rt_view *views, int count, int fence);

// Copy `bytes` of a view's elements, in order, from `offset` bytes into them. `first` is the host's
// pointer to its first element.
void rt_view_gather(const rt_view *view, const void *first, uint64_t offset, void *to,
                    uint64_t bytes);
void rt_view_scatter(const rt_view *view, void *first, uint64_t offset, const void *from,
                     uint64_t bytes);

#endif
