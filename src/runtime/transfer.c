// Moves bytes: between the host and a view, between views, and between devices.
#include "runtime/internal.h"

#include <stdlib.h>
#include <string.h>

enum { STAGING_BYTES = 8 << 20, SMALL_READ_BYTES = 4096 };

void *rt_view_direct(const rt_view *view) {
  const rt_device *device = view->memory->object.device;
  const rt_context *context = device->context;
  return device->synchronous && !context->recording && !rt_context_forked(context)
             ? rt_view_host(view)
             : NULL;
}

static bool wait_for(const rt_view *view, bool writes, base_error *error) {
  rt_device *device = view->memory->object.device;
  if (!rt_device_ready(device, error)) return false;
  return device->synchronous ||
         (rt_touch_wait(rt_view_touch(view, writes), error) && rt_device_check(device, error));
}

static bool host_may_access(const rt_view *view, bool writes, base_error *error) {
  if (writes && view->read_only) return base_fail(error, BASE_INVALID, "the buffer is read-only");
  return rt_context_immediate(view->memory->object.device->context,
                              writes ? "write a buffer from the host" : "read a buffer on the host",
                              error);
}

bool rt_view_wait(const rt_view *view, unsigned access, base_error *error) {
  bool writes = access & ABI_WRITES;
  return host_may_access(view, writes, error) && wait_for(view, writes, error);
}

// The host's copies have a stream of their own, so that they wait for no unrelated work.
static bool copy_now(rt_device *device, const rt_copy *copy, base_error *error) {
  if (!device->synchronous && !device->transfer) {
    device->transfer = rt_queue_open(device, false, NULL, 0, error);
    if (!device->transfer) return false;
  }
  rt_queue *queue = device->transfer;
  if (!device->backend->copy(device->self, queue ? queue->handle : NULL, copy, error))
    return rt_device_failed(device);
  return !queue || rt_queue_sync(device, queue, error);
}

static void trace_copy(const rt_device *device, const char *name, uint64_t bytes, double start) {
  const rt_settings *settings = &device->context->settings;
  rt_trace event = {RT_TRACE_COPY,      name,  device->name, 0,   start,
                    rt_clock() - start, bytes, NULL,         NULL};
  settings->trace(settings->trace_user, &event);
}

// A small result is copied on the queue that is making it, so that one wait covers the work and the
// copy. It reaches `to` only once the work is known not to have faulted.
static bool read_behind(rt_queue *queue, const rt_view *view, void *to, base_error *error) {
  rt_device *device = view->memory->object.device;
  char bytes[SMALL_READ_BYTES];
  rt_copy copy = {RT_DEVICE_TO_HOST, (uintptr_t)bytes, rt_view_address(view), view->bytes};
  if (!rt_device_ready(device, error)) return false;
  if (!device->backend->copy(device->self, queue->handle, &copy, error))
    return rt_device_failed(device);
  if (!rt_queue_sync(device, queue, error) || !rt_device_check(device, error)) return false;
  memcpy(to, bytes, view->bytes);
  return true;
}

static bool exchange(const rt_view *view, uint64_t offset, rt_address outside, uint64_t bytes,
                     bool writes, base_error *error) {
  rt_view part = {.memory = view->memory, .offset = view->offset + offset, .bytes = bytes};
  rt_device *device = view->memory->object.device;
  bool traced = device->context->settings.trace;
  void *host = rt_view_host(&part);
  bool is_small_read = !writes && bytes > 0 && bytes <= SMALL_READ_BYTES;
  if (is_small_read && !host && !traced) {
    rt_queue *queue = rt_touch_sole_queue(rt_view_touch(&part, false));
    if (queue) return read_behind(queue, &part, rt_pointer(outside), error);
  }
  if (!wait_for(&part, writes, error)) return false;
  if (!bytes) return true;
  double start = traced ? rt_clock() : 0;
  rt_address inside = host ? (uintptr_t)host : rt_view_address(&part);
  rt_copy copy = writes ? (rt_copy){RT_HOST_TO_DEVICE, inside, outside, bytes}
                        : (rt_copy){RT_DEVICE_TO_HOST, outside, inside, bytes};
  if (host)
    memmove(rt_pointer(copy.to), rt_pointer(copy.from), bytes);
  else if (!copy_now(device, &copy, error))
    return false;
  if (traced) trace_copy(device, writes ? "to device" : "to host", bytes, start);
  return true;
}

static bool wait_to_walk(const rt_view *view, bool writes, base_error *error) {
  if (rt_view_host(view)) return wait_for(view, writes, error);
  return base_fail(error, BASE_INVALID, "the host cannot reach a view with gaps on %s",
                   view->memory->object.device->name);
}

bool rt_view_read(const rt_view *view, uint64_t offset, void *to, uint64_t bytes,
                  base_error *error) {
  if (!host_may_access(view, false, error)) return false;
  if (view->layout == ABI_DENSE) return exchange(view, offset, (uintptr_t)to, bytes, false, error);
  if (!wait_to_walk(view, false, error)) return false;
  rt_view_gather(view, rt_view_host(view), offset, to, bytes);
  return true;
}

bool rt_view_write(const rt_view *view, uint64_t offset, const void *from, uint64_t bytes,
                   base_error *error) {
  if (!host_may_access(view, true, error)) return false;
  if (view->layout == ABI_DENSE) return exchange(view, offset, (uintptr_t)from, bytes, true, error);
  if (!wait_to_walk(view, true, error)) return false;
  rt_view_scatter(view, rt_view_host(view), offset, from, bytes);
  return true;
}

bool rt_view_initialise(const rt_view *view, const void *from, base_error *error) {
  rt_device *device = view->memory->object.device;
  if (!exchange(view, 0, (uintptr_t)from, view->bytes, true, error)) return false;
  if (!device->context->recording) return true;
  rt_view original;
  if (!rt_view_temporary(&original, device, view->bytes, error)) return false;
  bool done = exchange(&original, 0, (uintptr_t)from, view->bytes, true, error) &&
              rt_view_copy(view, &original, NULL, error);
  rt_release(original.memory);
  return done;
}

// The copy runs on `queue`, of the target. The source's default stream brackets it, and so stands
// for it among the work that uses the source.
static bool copy_peer(const rt_view *to, const rt_view *from, rt_queue *queue, base_error *error) {
  rt_device *device = to->memory->object.device, *source = from->memory->object.device;
  const rt_backend *backend = device->backend;
  rt_queue *other = source->queues[0];
  rt_touch written = rt_view_touch(to, true), read = rt_view_touch(from, false);
  rt_copy copy = {RT_DEVICE_TO_DEVICE, rt_view_address(to), rt_view_address(from), to->bytes};
  if (!device->synchronous && !(rt_queue_order(source, other, &read, 1, false, error) &&
                                rt_queue_order(device, queue, &written, 1, false, error) &&
                                rt_queue_follow(device, queue, source, other, error)))
    return false;
  if (!backend->copy_peer(device->self, queue->handle, source->self, &copy, error))
    return rt_device_failed(device);
  return device->synchronous || rt_queue_follow(source, other, device, queue, error);
}

static bool copy_through_host(const rt_view *to, const rt_view *from, base_error *error) {
  if (rt_view_host(from))
    return wait_for(from, false, error) &&
           rt_view_write(to, 0, rt_view_host(from), to->bytes, error);
  if (rt_view_host(to))
    return wait_for(to, true, error) && rt_view_read(from, 0, rt_view_host(to), to->bytes, error);
  void *staging = malloc(to->bytes < STAGING_BYTES ? to->bytes : STAGING_BYTES);
  bool done = staging || base_fail_memory(error);
  for (uint64_t at = 0; done && at < to->bytes; at += STAGING_BYTES) {
    uint64_t bytes = to->bytes - at < STAGING_BYTES ? to->bytes - at : STAGING_BYTES;
    done = rt_view_read(from, at, staging, bytes, error) &&
           rt_view_write(to, at, staging, bytes, error);
  }
  free(staging);
  return done;
}

static bool copy_between(const rt_view *to, const rt_view *from, const rt_stream *stream,
                         base_error *error) {
  rt_device *device = to->memory->object.device, *source = from->memory->object.device;
  if (!rt_context_immediate(device->context, "copy between devices", error) ||
      !rt_device_ready(device, error) || !rt_device_ready(source, error))
    return false;
  rt_queue *queue =
      rt_queue_of(device, stream && rt_device_of(stream) != source ? stream : NULL, error);
  if (!queue) return false;
  if (!to->bytes) return true;
  if (device->backend != source->backend || !device->backend->copy_peer)
    return copy_through_host(to, from, error);
  if (!device->context->settings.trace) return copy_peer(to, from, queue, error);
  double start = rt_clock();
  if (!copy_peer(to, from, queue, error) || !wait_for(to, false, error)) return false;
  trace_copy(device, "between devices", to->bytes, start);
  return true;
}

bool rt_view_copy(const rt_view *to, const rt_view *from, rt_stream *stream, base_error *error) {
  rt_device *device = to->memory->object.device;
  if (from->memory->object.device != device) return copy_between(to, from, stream, error);
  rt_work work = {.kind = RT_COPY, .to = to, .from = from};
  return rt_work_submit(device, stream, &work, error);
}

bool rt_view_fill(const rt_view *view, const void *element, rt_stream *stream, base_error *error) {
  rt_work work = {.kind = RT_FILL, .to = view};
  memcpy(&work.pattern, element, rt_pattern_size(view));
  return rt_work_submit(view->memory->object.device, stream, &work, error);
}

void rt_fill_host(const rt_fill *fill) {
  unsigned char *to = rt_pointer(fill->to), block[4096];
  size_t size = (size_t)fill->size, bytes = fill->count * size;
  size_t span = bytes < sizeof block ? bytes : sizeof block;
  memcpy(block, &fill->pattern, size);
  bool bytes_alike = memcmp(block, block + 1, size - 1) == 0;
  if (bytes_alike) {
    memset(to, block[0], bytes);
    return;
  }
  for (size_t made = size; made < span; made *= 2) memcpy(block + made, block, made);
  for (size_t at = 0; at < bytes; at += span)
    memcpy(to + at, block, bytes - at < span ? bytes - at : span);
}
