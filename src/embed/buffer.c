// Makes buffers for the host, from copies or from its own memory.
#include "embed/embed.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)MW_MAX_STRIDED_RANK == (int)BASE_MAX_RANK, "it can describe any buffer");

// No struct of any version will be larger, so a `size` past this was never set.
enum { MOST_STRUCT_BYTES = 4096 };
// No memory is larger, and a view's arithmetic cannot overflow within it.
static const uint64_t MOST_EXTENT = UINT64_C(1) << 60;

typedef struct {
  mw_strided_array array;
  bool has_strides, lends;
  void (*release)(void *user);
  void *user;
  rt_view view;
} make_job;

static rt_device *find_device(lua_State *L, mw_state *state, const char *name) {
  if (!name) return bind_current_device(L, state->bind);
  rt_device *device = NULL;
  base_error error;
  if (!rt_device_open(state->context, name, &device, &error)) embed_raise(L, state, &error);
  return device;
}

static uint64_t magnitude(int64_t stride) {
  return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

// Gives a dense view the host's strides. That of an axis of length 1 means nothing, and no stride
// of an empty array does.
static void take_strides(lua_State *L, mw_state *state, const make_job *job, rt_view *view) {
  uint64_t extent = rt_view_element_size(view), reach;
  int part = (int)base_type_alignment(rt_view_type(view));
  for (int axis = 0; view->bytes && axis < view->rank; axis++) {
    if (view->shape[axis] == 1) continue;
    int64_t stride = view->strides[axis] = job->array.strides[axis];
    if (job->lends && stride % part)
      embed_refuse(L, state,
                   "the stride of axis %d is %" PRId64 " bytes, but that of lent %s memory must be "
                   "a multiple of %d",
                   axis, stride, job->array.type, part);
    if (__builtin_mul_overflow(magnitude(stride), (uint64_t)view->shape[axis] - 1, &reach) ||
        reach > MOST_EXTENT || (extent += reach) > MOST_EXTENT)
      embed_refuse(L, state,
                   "the stride of axis %d, %" PRId64 " bytes, is too large for any memory", axis,
                   stride);
  }
  rt_view_classify(view);
}

static void check_addresses(lua_State *L, mw_state *state, const rt_view *view, uintptr_t first) {
  rt_extent extent = rt_view_extent(view); // about an offset of 0
  if (first && (first <= -extent.low || first > UINTPTR_MAX - extent.high))
    embed_refuse(L, state, "the array at 0x%" PRIxPTR " runs past an end of the address space",
                 first);
}

// The elements are apart if each axis steps past all that those with shorter strides span, as it
// does in any slice or permutation of a dense array. It may say yes wrongly of others.
static bool may_overlap_itself(const rt_view *view) {
  for (int axis = 0; axis < view->rank; axis++) {
    uint64_t step = magnitude(view->strides[axis]), span = rt_view_element_size(view);
    for (int other = 0; other < view->rank; other++)
      if (other != axis && magnitude(view->strides[other]) <= step)
        span += magnitude(view->strides[other]) * (uint64_t)(view->shape[other] - 1);
    if (view->shape[axis] > 1 && step < span) return true;
  }
  return false;
}

// Gives a new view the elements that `source` describes at `first`.
static bool copy_in(const rt_view *view, const rt_view *source, const void *first,
                    base_error *error) {
  if (source->layout == ABI_DENSE) return rt_view_initialise(view, first, error);
  void *direct = rt_view_direct(view), *packed = direct ? direct : malloc(view->bytes);
  if (!packed) return base_fail_memory(error);
  rt_view_gather(source, first, 0, packed, view->bytes);
  if (direct) return true;
  bool done = rt_view_initialise(view, packed, error);
  free(packed);
  return done;
}

// Nothing may fail after rt_view_borrow, since the host keeps its memory if this call does.
static void make_view(lua_State *L, mw_state *state, void *data) {
  make_job *job = data;
  const mw_strided_array *array = &job->array;
  rt_view *view = &job->view;
  base_type type = embed_check_type(L, state, array->type, "");
  base_error error;
  if (!job->has_strides && (array->rank < 1 || array->rank > MW_MAX_RANK))
    embed_refuse(L, state, "an mw_array has from 1 to %d axes, not %d", MW_MAX_RANK, array->rank);
  if (array->flags & ~(unsigned)MW_READ_ONLY)
    embed_refuse(L, state, "the array has unknown flags (0x%x)", array->flags);
  if (!rt_view_describe(view, type, array->rank, array->shape, &error))
    embed_raise(L, state, &error);
  rt_view outside = *view;
  if (job->has_strides) take_strides(L, state, job, &outside);
  check_addresses(L, state, &outside, (uintptr_t)array->data);
  rt_device *device = find_device(L, state, array->device);
  bind_charge(L, state->bind, view->bytes + 256);
  if (job->lends) {
    *view = outside;
    view->read_only = view->layout != ABI_DENSE && may_overlap_itself(view);
    if (!rt_view_borrow(view, device, (uintptr_t)array->data, job->release, job->user, &error))
      embed_raise(L, state, &error);
  } else {
    for (int tries = 0; !rt_view_allocate(view, device, array->data ? 0 : RT_ZEROED, &error);)
      bind_retry(L, &error, &tries);
    if (array->data && !copy_in(view, &outside, array->data, &error)) embed_raise(L, state, &error);
  }
  view->read_only |= array->flags & MW_READ_ONLY;
}

static mw_status make_buffer(mw_state *state, make_job *job, mw_buffer **buffer) {
  void *block = calloc(1, sizeof(mw_buffer));
  if (!block) return embed_fail(state, MW_NO_MEMORY, "not enough memory");
  mw_status status = embed_run(state, make_view, job);
  if (status == MW_OK)
    *buffer = embed_handle_init(block, state, &job->view);
  else
    free(block);
  rt_release(job->view.memory);
  return status;
}

static mw_status begin(mw_state *state, const void *array, mw_buffer **buffer) {
  if (buffer) *buffer = NULL;
  if (!state) return MW_INVALID;
  if (array && buffer) return MW_OK;
  return embed_fail(state, MW_INVALID, "a buffer needs an array and a place for its handle");
}

static mw_status make_dense(mw_state *state, const mw_array *array, make_job job,
                            mw_buffer **buffer) {
  mw_status status = begin(state, array, buffer);
  if (status != MW_OK) return status;
  job.array = (mw_strided_array){
      .data = array->data, .device = array->device, .type = array->type, .rank = array->rank};
  memcpy(job.array.shape, array->shape, sizeof array->shape);
  return make_buffer(state, &job, buffer);
}

mw_status embed_check_size(mw_state *state, const mw_strided_array *array) {
  if (array->size >= sizeof *array && array->size <= MOST_STRUCT_BYTES) return MW_OK;
  return embed_fail(state, MW_INVALID,
                    "the array's size is %zu, but must be set to sizeof(mw_strided_array)",
                    array->size);
}

static mw_status make_strided(mw_state *state, const mw_strided_array *array, make_job job,
                              mw_buffer **buffer) {
  mw_status status = begin(state, array, buffer);
  if (status == MW_OK) status = embed_check_size(state, array);
  if (status != MW_OK) return status;
  for (size_t at = sizeof *array; at < array->size; at++)
    if (((const char *)array)[at])
      return embed_fail(
          state, MW_INVALID,
          "the array sets a field, at byte %zu, that Moonwarp " MW_VERSION " does not know", at);
  job.array = *array;
  job.has_strides = true;
  return make_buffer(state, &job, buffer);
}

mw_status mw_buffer_new(mw_state *state, const mw_array *array, mw_buffer **buffer) {
  return make_dense(state, array, (make_job){0}, buffer);
}

mw_status mw_buffer_new_strided(mw_state *state, const mw_strided_array *array,
                                mw_buffer **buffer) {
  return make_strided(state, array, (make_job){0}, buffer);
}

mw_status mw_buffer_lend(mw_state *state, const mw_array *array, void (*release)(void *user),
                         void *user, mw_buffer **buffer) {
  make_job job = {.lends = true, .release = release, .user = user};
  return make_dense(state, array, job, buffer);
}

mw_status mw_buffer_lend_strided(mw_state *state, const mw_strided_array *array,
                                 void (*release)(void *user), void *user, mw_buffer **buffer) {
  make_job job = {.lends = true, .release = release, .user = user};
  return make_strided(state, array, job, buffer);
}
