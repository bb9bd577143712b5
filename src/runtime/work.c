// Launches, copies and fills: what each touches, and the backend calls that it becomes.
#include "runtime/internal.h"

#include <stdlib.h>
#include <string.h>

bool rt_work_is_empty(const rt_work *work) {
  if (work->kind != RT_LAUNCH) return !work->to->bytes;
  return !work->launch->grid[0] || !work->launch->grid[1] || !work->launch->grid[2];
}

uint64_t rt_work_temporary_bytes(const rt_device *device, const rt_work *work) {
  if (work->kind == RT_LAUNCH) return work->function->needs_scratch ? ABI_SCRATCH_BYTES : 0;
  if (work->kind == RT_FILL || !device->backend->copy) return 0;
  return rt_view_overlaps(work->to, work->from) ? work->to->bytes : 0;
}

size_t rt_work_touches(const rt_work *work, rt_touch touches[RT_MAX_TOUCHES]) {
  size_t count = 0;
  if (work->temporary) touches[count++] = rt_view_touch(work->temporary, true);
  if (work->kind != RT_LAUNCH) {
    if (work->from) touches[count++] = rt_view_touch(work->from, false);
    touches[count++] = rt_view_touch(work->to, true);
    return count;
  }
  const rt_function *function = work->function;
  const rt_arg *args = work->launch->args;
  uint64_t touched = function->touched, written = function->written;
  for (const rt_arg *arg = args, *end = args + work->launch->arg_count; arg < end; arg++) {
    if (touched & 1 && arg->kind == RT_ARG_BUFFER && arg->view->bytes)
      touches[count++] = rt_view_touch(arg->view, written & 1);
    touched >>= 1;
    written >>= 1;
  }
  if (function->module && function->module->has_variables)
    touches[count++] = (rt_touch){function->module->variables, 0, 1, true};
  return count;
}

static bool add_node(rt_sink *sink, rt_node node, base_error *error) {
  const rt_device *device = sink->device;
  void *previous = sink->last;
  return device->backend->graph_add(device->self, sink->graph, &node,
                                    previous ? &previous : sink->after,
                                    previous ? 1 : sink->after_count, &sink->last, error);
}

static bool emit_copy(rt_sink *sink, rt_address to, rt_address from, uint64_t bytes,
                      base_error *error) {
  const rt_device *device = sink->device;
  rt_copy copy = {RT_DEVICE_TO_DEVICE, to, from, bytes};
  if (sink->graph) return add_node(sink, (rt_node){.copy = &copy}, error);
  if (device->backend->copy) return device->backend->copy(device->self, sink->stream, &copy, error);
  memmove(rt_pointer(to), rt_pointer(from), bytes);
  return true;
}

static bool emit_fill(rt_sink *sink, const rt_view *view, uint64_t pattern, base_error *error) {
  const rt_device *device = sink->device;
  int size = (int)rt_pattern_size(view);
  rt_fill fill = {rt_view_address(view), view->bytes / size, pattern, size};
  if (sink->graph) return add_node(sink, (rt_node){.fill = &fill}, error);
  if (device->backend->fill) return device->backend->fill(device->self, sink->stream, &fill, error);
  rt_fill_host(&fill);
  return true;
}

static bool emit_mirrors(rt_sink *sink, const rt_function *function, bool in, base_error *error) {
  for (uint32_t i = 0; i < function->mirrors.count; i++) {
    const rt_mirror *mirror = &function->mirrors.items[i];
    if (!emit_copy(sink, in ? mirror->copy : mirror->home, in ? mirror->home : mirror->copy,
                   mirror->bytes, error))
      return false;
  }
  return true;
}

// CUDA C++ is interpreted where memory is the host's, and may reach only what a launch lists.
static bool launch_with_exposed(const rt_device *device, const rt_launch *launch,
                                base_error *error) {
  rt_launch longer = *launch;
  longer.arg_count += device->exposed_count;
  rt_arg *args = malloc(longer.arg_count * sizeof *args + device->exposed_count * sizeof(rt_view));
  if (!args) return base_fail_memory(error);
  rt_view *views = (rt_view *)(args + longer.arg_count);
  rt_view *view = views;
  for (rt_memory *memory = device->exposed; memory; memory = memory->next_exposed)
    *view++ = (rt_view){memory,           0,        memory->bytes, {(int64_t)memory->bytes}, {1},
                        .dtype = BASE_U8, .rank = 1};
  for (int i = 0; i < longer.arg_count; i++)
    args[i] = i < launch->arg_count ? launch->args[i] : (rt_arg){RT_ARG_BUFFER, .view = views++};
  longer.args = args;
  bool done = device->backend->launch(device->self, NULL, &longer, error);
  free(args);
  return done;
}

static bool start_launch(const rt_sink *sink, const rt_work *work, base_error *error) {
  const rt_device *device = sink->device;
  const rt_function *function = work->function;
  if (function->external)
    return function->external(device->self, sink->stream, work->launch, error);
  if (function->module && device->exposed_count && !device->backend->alloc)
    return launch_with_exposed(device, work->launch, error);
  return device->backend->launch(device->self, sink->stream, work->launch, error);
}

static bool emit_launch(rt_sink *sink, const rt_work *work, base_error *error) {
  const rt_function *function = work->function;
  if (work->temporary && !emit_fill(sink, work->temporary, 0, error)) return false;
  if (function->mirrors.count && !emit_mirrors(sink, function, true, error)) return false;
  bool started =
      sink->graph
          ? add_node(sink, (rt_node){.launch = work->launch, .external = function->external}, error)
          : start_launch(sink, work, error);
  if (!started) return false;
  work->function->has_started = true;
  sink->launched = sink->last;
  return !function->mirrors.count || emit_mirrors(sink, function, false, error);
}

bool rt_work_emit(rt_sink *sink, const rt_work *work, base_error *error) {
  if (work->kind == RT_LAUNCH) return emit_launch(sink, work, error);
  if (work->kind == RT_FILL) return emit_fill(sink, work->to, work->pattern, error);
  rt_address to = rt_view_address(work->to), from = rt_view_address(work->from);
  if (!work->temporary) return emit_copy(sink, to, from, work->to->bytes, error);
  rt_address staging = rt_view_address(work->temporary);
  return emit_copy(sink, staging, from, work->to->bytes, error) &&
         emit_copy(sink, to, staging, work->to->bytes, error);
}

static bool emit_between_events(rt_sink *sink, const rt_work *work, rt_trace *trace,
                                base_error *error) {
  const rt_backend *backend = sink->device->backend;
  void *self = sink->device->self, *start, *end;
  if (!backend->event_create(self, true, &start, error)) return false;
  bool done = backend->event_create(self, true, &end, error);
  if (done) {
    done = backend->event_record(self, start, sink->stream, error) &&
           rt_work_emit(sink, work, error) &&
           backend->event_record(self, end, sink->stream, error) &&
           backend->event_sync(self, end, error) &&
           backend->event_elapsed(self, start, end, &trace->duration, error);
    backend->event_destroy(self, end);
  }
  backend->event_destroy(self, start);
  return done;
}

static const char *name_copy(const rt_work *work) {
  bool to_host = work->to->memory->pinned, from_host = work->from->memory->pinned;
  if (to_host == from_host) return "on device";
  return to_host ? "to host" : "to device";
}

static bool emit_traced(rt_sink *sink, const rt_stream *stream, const rt_work *work,
                        base_error *error) {
  const rt_device *device = sink->device;
  rt_trace trace = {.device = device->name, .stream = stream ? stream->number : 0};
  if (work->kind == RT_LAUNCH) {
    trace.name = work->function->name;
    trace.grid = work->launch->grid;
    trace.block = work->launch->block;
  } else {
    trace.kind = work->kind == RT_COPY ? RT_TRACE_COPY : RT_TRACE_FILL;
    trace.name = work->kind == RT_COPY ? name_copy(work) : "fill";
    trace.bytes = work->to->bytes;
  }
  trace.start = rt_clock();
  if (device->synchronous ? !rt_work_emit(sink, work, error)
                          : !emit_between_events(sink, work, &trace, error))
    return false;
  if (device->synchronous) trace.duration = rt_clock() - trace.start;
  const rt_settings *settings = &device->context->settings;
  if (settings->trace) settings->trace(settings->trace_user, &trace);
  return true;
}

static bool start_work(rt_device *device, const rt_stream *stream, rt_queue *queue,
                       const rt_work *work, base_error *error) {
  rt_sink sink = {.device = device, .stream = queue->handle};
  return device->context->settings.trace ? emit_traced(&sink, stream, work, error)
                                         : rt_work_emit(&sink, work, error);
}

static bool enqueue_work(rt_device *device, const rt_stream *stream, rt_queue *queue,
                         const rt_work *work, base_error *error) {
  rt_touch touches[RT_MAX_TOUCHES];
  rt_function *function = work->function;
  size_t count = rt_work_touches(work, touches);
  if (!rt_queue_order(device, queue, touches, count, function && function->fences, error))
    return false;
  if (function) function->epoch = device->epoch;
  bool started = start_work(device, stream, queue, work, error);
  return rt_reserve_for(function, started, error) || rt_device_failed(device);
}

// Whether the work is a kernel that comes straight after the wait for a programmatic event.
static bool is_dependent(const rt_device *device, const rt_queue *queue, const rt_work *work) {
  bool follows_wait = queue->dependent_ticket == queue->submitted + 1;
  if (!follows_wait || !work->launch) return false;
  bool follows_primary = queue->seen[queue->primary_index] >= queue->primary_ticket;
  // A fill, a copy or an event would come between the wait and the kernel.
  bool has_prelude =
      work->temporary || work->function->mirrors.count || device->context->settings.trace;
  return !follows_primary && !has_prelude &&
         rt_launch_attribute(work->launch, RT_ATTRIBUTE_programmatic_serialization);
}

// A dependent launch waits for its primary by itself. It may find no need to, so its queue still
// follows the primary's, but after the launch instead of before it.
static bool enqueue_dependent(rt_device *device, const rt_stream *stream, rt_queue *queue,
                              const rt_work *work, base_error *error) {
  rt_queue *primary = device->queues[queue->primary_index];
  queue->seen[primary->index] = queue->primary_ticket;
  bool done = enqueue_work(device, stream, queue, work, error);
  base_error second;
  if (primary->completed >= queue->primary_ticket ||
      rt_queue_follow(device, queue, device, primary, done ? error : &second))
    return done;
  rt_device_settle(device);
  return false;
}

bool rt_work_run(rt_device *device, const rt_stream *stream, const rt_work *work,
                 base_error *error) {
  if (rt_work_is_empty(work)) return true;
  rt_queue *queue = stream ? stream->queue : device->queues[0];
  if (!device->synchronous)
    return is_dependent(device, queue, work) ? enqueue_dependent(device, stream, queue, work, error)
                                             : enqueue_work(device, stream, queue, work, error);
  if (work->kind != RT_LAUNCH) return start_work(device, stream, queue, work, error);
  bool is_limited = device->context->settings.memory_limit;
  if (is_limited && !rt_reserve_on_host(work->function, work->launch, error)) return false;
  work->function->has_started = true; // even if it fails, part of it may have run
  bool done = start_work(device, stream, queue, work, error);
  // What the kernel left in the report must not be blamed on the next one.
  base_error second;
  return rt_device_check(device, done ? error : &second) && done;
}

bool rt_work_submit(rt_device *device, const rt_stream *stream, rt_work *work, base_error *error) {
  if (!rt_device_ready(device, error) || !rt_queue_of(device, stream, error)) return false;
  if (device->context->recording)
    return rt_plan_add(device->context->recording, device, work, error);
  uint64_t bytes = rt_work_temporary_bytes(device, work);
  if (!bytes) return rt_work_run(device, stream, work, error);
  rt_view temporary;
  if (!rt_view_temporary(&temporary, device, bytes, error)) return false;
  rt_work with_temporary = *work;
  with_temporary.temporary = &temporary;
  bool done = rt_work_run(device, stream, &with_temporary, error);
  rt_release(temporary.memory);
  return done;
}
