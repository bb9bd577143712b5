// Lets the host reach a buffer's elements: by their address, or by copies.
//
// A pending result keeps the value that it had at its line. So before the host can change a memory,
// the results that read it are computed.
#include "embed/embed.h"

#include "bind/buffer.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_STAGED_BYTES = 16 << 20 };

const rt_view *embed_check_view(lua_State *L, mw_buffer *buffer) {
  const char *problem = bind_buffer_problem(&buffer->view);
  if (problem) embed_refuse(L, buffer->state, "the buffer %s", problem);
  return &buffer->view;
}

mw_status embed_buffer_ready(mw_buffer *buffer) {
  if (!buffer) return MW_INVALID;
  mw_status status = embed_ready(buffer->state);
  const char *problem = status == MW_OK ? bind_buffer_problem(&buffer->view) : NULL;
  return problem ? embed_fail(buffer->state, MW_INVALID, "the buffer %s", problem) : status;
}

// The host may have waited for the memory already, and cannot know of this work.
static void settle_and_wait(lua_State *L, mw_state *state, void *memory) {
  while (bind_settle_memory(L, memory)) continue;
  base_error error;
  if (!rt_plan_is_recording(state->context) && !rt_device_sync(rt_device_of(memory), &error))
    embed_raise(L, state, &error);
}

mw_status embed_settle(mw_buffer *buffer) {
  rt_memory *memory = buffer->view.memory;
  return *rt_memory_readers(memory) ? embed_work(buffer->state, settle_and_wait, memory) : MW_OK;
}

mw_status embed_share(mw_buffer *buffer) {
  mw_status status = embed_settle(buffer);
  if (status == MW_OK) rt_memory_share(buffer->view.memory);
  return status;
}

mw_strided_array embed_describe(const mw_buffer *buffer) {
  const rt_view *view = &buffer->view;
  mw_strided_array array = {.size = sizeof array,
                            .data = rt_pointer(rt_view_address(view)),
                            .device = rt_device_name(rt_device_of(view->memory)),
                            .type = embed_name_type(buffer->state, rt_view_type(view)),
                            .rank = view->rank,
                            .flags = view->read_only ? MW_READ_ONLY : 0,
                            .bytes = view->bytes,
                            .host = rt_view_host(view)};
  memcpy(array.shape, view->shape, sizeof array.shape);
  memcpy(array.strides, view->strides, sizeof array.strides);
  return array;
}

// Leaves `array` as it is if it fails.
static mw_status share_and_describe(mw_buffer *buffer, mw_strided_array *array) {
  mw_status status = embed_share(buffer);
  if (status != MW_OK) return status;
  mw_strided_array described = embed_describe(buffer);
  if (!described.type) return embed_fail(buffer->state, MW_NO_MEMORY, "not enough memory");
  *array = described;
  return MW_OK;
}

// What an mw_array could not say of a view, or NULL.
static const char *beyond_array(const rt_view *view) {
  if (view->layout != ABI_DENSE) return "has gaps";
  if (view->rank > MW_MAX_RANK) return "has more than 4 axes";
  return view->read_only ? "is read-only" : NULL;
}

mw_status mw_buffer_describe(mw_buffer *buffer, mw_array *array) {
  if (array) *array = (mw_array){0};
  mw_status status = embed_buffer_ready(buffer);
  if (status != MW_OK) return status;
  if (!array) return embed_fail(buffer->state, MW_INVALID, "mw_buffer_describe needs an array");
  const char *problem = beyond_array(&buffer->view);
  if (problem)
    return embed_fail(buffer->state, MW_INVALID,
                      "the buffer %s, which an mw_array cannot say; use mw_buffer_describe_strided",
                      problem);
  mw_strided_array full = {0};
  status = share_and_describe(buffer, &full);
  if (status != MW_OK) return status;
  *array = (mw_array){full.data, full.device, full.type, full.rank, {0}, full.bytes, full.host};
  memcpy(array->shape, full.shape, sizeof array->shape);
  return MW_OK;
}

mw_status mw_buffer_describe_strided(mw_buffer *buffer, mw_strided_array *array) {
  if (!buffer) return MW_INVALID;
  if (!array)
    return embed_fail(buffer->state, MW_INVALID, "mw_buffer_describe_strided needs an array");
  mw_status status = embed_check_size(buffer->state, array);
  if (status != MW_OK) return status;
  size_t size = array->size;
  memset(array, 0, size);
  status = embed_buffer_ready(buffer);
  if (status == MW_OK) status = share_and_describe(buffer, array);
  array->size = size;
  return status;
}

typedef struct {
  mw_buffer *buffer;
  bool writes;
  uint64_t offset, bytes;
  char *outside;
} access_job;

// The view, which no pending result reads if the job is to write it.
static const rt_view *check_access(lua_State *L, mw_state *state, const access_job *job) {
  const rt_view *view;
  do view = embed_check_view(L, job->buffer);
  while (job->writes && !view->read_only && bind_settle_readers(L, state->bind, view));
  return view;
}

static void wait_for_view(lua_State *L, mw_state *state, void *data) {
  const access_job *job = data;
  base_error error;
  if (!rt_view_wait(check_access(L, state, job), job->writes ? ABI_WRITES : ABI_READS, &error))
    embed_raise(L, state, &error);
}

// For a view that is dense, or that the host can reach.
static void copy_directly(lua_State *L, mw_state *state, const rt_view *view, access_job job) {
  base_error error;
  if (!(job.writes ? rt_view_write(view, job.offset, job.outside, job.bytes, &error)
                   : rt_view_read(view, job.offset, job.outside, job.bytes, &error)))
    embed_raise(L, state, &error);
}

// The largest box of a view whose elements are the next in order from `offset`, within `most`
// bytes; or else the one element that holds that byte. A range is a few such boxes:
//
//   f32[4][3], elements 2 to 9     [0][2], then rows 1 and 2, then [3][0]
static rt_view next_box(rt_view view, uint64_t offset, uint64_t most) {
  for (int axis = 0; axis < view.rank; axis++) {
    uint64_t step = view.bytes / (uint64_t)view.shape[axis], first = offset / step;
    uint64_t left = (uint64_t)view.shape[axis] - first, count = most / step;
    offset %= step;
    bool is_whole = !offset && count;
    rt_view_narrow(&view, axis, (int64_t)first,
                   is_whole ? (int64_t)(count < left ? count : left) : 1, 1);
    if (is_whole) break;
  }
  return view;
}

// The job is all of a box with gaps, on a device whose memory only a kernel can walk.
static void copy_through_stage(lua_State *L, mw_state *state, const rt_view *box, access_job job) {
  enum { STAGE = 1, BOX };
  const rt_view *stage = bind_new_buffer(L, state->bind, rt_device_of(box->memory),
                                         rt_view_type(box), box->rank, box->shape, 0);
  bind_push_view(L, box);
  if (job.writes) copy_directly(L, state, stage, job);
  lua_pushcfunction(L, bind_buffer_copy);
  lua_pushvalue(L, job.writes ? BOX : STAGE);
  lua_pushvalue(L, job.writes ? STAGE : BOX);
  lua_call(L, 2, 0);
  if (!job.writes) copy_directly(L, state, stage, job);
  rt_memory_free(stage->memory);
  lua_settop(L, 0);
}

static void copy_by_boxes(lua_State *L, mw_state *state, access_job job) {
  wait_for_view(L, state, &job);
  for (access_job part = job; job.bytes; part.outside += part.bytes) {
    const rt_view *view = check_access(L, state, &job);
    rt_view box =
        next_box(*view, job.offset, job.bytes < MOST_STAGED_BYTES ? job.bytes : MOST_STAGED_BYTES);
    part.offset = job.offset % rt_view_element_size(view);
    part.bytes = box.bytes - part.offset < job.bytes ? box.bytes - part.offset : job.bytes;
    (box.layout == ABI_DENSE ? copy_directly : copy_through_stage)(L, state, &box, part);
    job.offset += part.bytes;
    job.bytes -= part.bytes;
  }
  if (job.writes) wait_for_view(L, state, &(access_job){.buffer = job.buffer});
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
  if (view->layout == ABI_DENSE || rt_view_host(view))
    copy_directly(L, state, check_access(L, state, job), *job);
  else
    copy_by_boxes(L, state, *job);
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
  return reach(copy_bytes, (access_job){buffer, true, offset, bytes, (char *)from});
}
