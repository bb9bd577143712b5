// Makes buffers for the host, from copies or from its own memory, and lets it reach their bytes.
#include "embed/embed.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const mw_array *array;
  bool lends;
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

// Nothing may fail after rt_view_borrow, since the host keeps its memory if this call does.
static void make_view(lua_State *L, mw_state *state, void *data) {
  make_job *job = data;
  const mw_array *array = job->array;
  rt_view *view = &job->view;
  base_dtype dtype = BASE_U8;
  base_error error;
  if (!array->type || !base_dtype_find(array->type, &dtype))
    embed_refuse(L, state, "unknown element type '%s' (there are %s)",
                 array->type ? array->type : "(null)", base_dtype_names);
  if (array->rank < 1 || array->rank > MW_MAX_RANK)
    embed_refuse(L, state, "an mw_array has from 1 to %d axes, not %d", MW_MAX_RANK, array->rank);
  if (!rt_view_describe(view, dtype, array->rank, array->shape, &error))
    embed_raise(L, state, &error);
  rt_device *device = find_device(L, state, array->device);
  bind_charge(L, state->bind, view->bytes + 256);
  if (job->lends) {
    if (!rt_view_borrow(view, device, (uintptr_t)array->data, job->release, job->user, &error))
      embed_raise(L, state, &error);
    return;
  }
  for (int tries = 0; !rt_view_allocate(view, device, array->data ? 0 : RT_ZEROED, &error);)
    bind_retry(L, &error, &tries);
  if (array->data && !rt_view_initialise(view, array->data, &error)) embed_raise(L, state, &error);
}

static mw_status make_buffer(mw_state *state, make_job *job, mw_buffer **buffer) {
  if (buffer) *buffer = NULL;
  if (!state) return MW_INVALID;
  if (!job->array || !buffer)
    return embed_fail(state, MW_INVALID, "a buffer needs an array and a place for its handle");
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

mw_status mw_buffer_new(mw_state *state, const mw_array *array, mw_buffer **buffer) {
  return make_buffer(state, &(make_job){.array = array}, buffer);
}

mw_status mw_buffer_lend(mw_state *state, const mw_array *array, void (*release)(void *user),
                         void *user, mw_buffer **buffer) {
  make_job job = {.array = array, .lends = true, .release = release, .user = user};
  return make_buffer(state, &job, buffer);
}

const rt_view *embed_check_view(lua_State *L, mw_buffer *buffer) {
  const char *problem = bind_buffer_problem(&buffer->view);
  if (problem) embed_refuse(L, buffer->state, "the buffer %s", problem);
  return &buffer->view;
}

mw_status mw_buffer_describe(mw_buffer *buffer, mw_array *array) {
  if (array) *array = (mw_array){0};
  mw_status status = embed_ready(buffer ? buffer->state : NULL);
  if (status != MW_OK || !buffer) return status;
  const rt_view *view = &buffer->view;
  const char *problem = bind_buffer_problem(view);
  if (problem) return embed_fail(buffer->state, MW_INVALID, "the buffer %s", problem);
  if (!array) return embed_fail(buffer->state, MW_INVALID, "mw_buffer_describe needs an array");
  if (view->layout != ABI_DENSE || view->rank > MW_MAX_RANK)
    return embed_fail(buffer->state, MW_INVALID,
                      "an mw_array cannot describe a view with gaps, or more than %d axes",
                      MW_MAX_RANK);
  *array = (mw_array){.data = rt_pointer(rt_view_address(view)),
                      .device = rt_device_name(rt_device_of(view->memory)),
                      .type = base_dtypes[view->dtype].name,
                      .rank = view->rank,
                      .bytes = view->bytes,
                      .host = rt_view_host(view)};
  memcpy(array->shape, view->shape, sizeof array->shape);
  return MW_OK;
}

typedef struct {
  mw_buffer *buffer;
  bool writes;
  uint64_t offset, bytes;
  void *outside;
} access_job;

static void wait_for_view(lua_State *L, mw_state *state, void *data) {
  const access_job *job = data;
  base_error error;
  if (!rt_view_wait(embed_check_view(L, job->buffer), job->writes ? ABI_WRITES : ABI_READS, &error))
    embed_raise(L, state, &error);
}

static void copy_bytes(lua_State *L, mw_state *state, void *data) {
  const access_job *job = data;
  const rt_view *view = embed_check_view(L, job->buffer);
  if (job->offset > view->bytes || job->bytes > view->bytes - job->offset)
    embed_refuse(L, state,
                 "%" PRIu64 " bytes at offset %" PRIu64 " are out of bounds for a buffer of "
                 "%" PRIu64 " bytes",
                 job->bytes, job->offset, view->bytes);
  if (job->bytes && !job->outside) embed_refuse(L, state, "the host's memory is NULL");
  base_error error;
  if (!(job->writes ? rt_view_write(view, job->offset, job->outside, job->bytes, &error)
                    : rt_view_read(view, job->offset, job->outside, job->bytes, &error)))
    embed_raise(L, state, &error);
}

static mw_status reach(embed_body body, access_job job) {
  return job.buffer ? embed_work(job.buffer->state, body, &job) : MW_INVALID;
}

mw_status mw_buffer_wait(mw_buffer *buffer, bool writing) {
  return reach(wait_for_view, (access_job){.buffer = buffer, .writes = writing});
}

mw_status mw_buffer_read(mw_buffer *buffer, uint64_t offset, void *to, uint64_t bytes) {
  return reach(copy_bytes, (access_job){buffer, false, offset, bytes, to});
}

mw_status mw_buffer_write(mw_buffer *buffer, uint64_t offset, const void *from, uint64_t bytes) {
  return reach(copy_bytes, (access_job){buffer, true, offset, bytes, (void *)from});
}
