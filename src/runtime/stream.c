// Streams and events. On a synchronous device all streams are one, and an event is a time.
#include "runtime/internal.h"

static void dispose_stream(void *object) {
  rt_stream *stream = object;
  if (stream->queue && stream->queue->index) rt_queue_close(stream->object.device, stream->queue);
}

static bool make_stream(rt_device *device, bool borrowed, void *handle, int priority,
                        rt_stream **result, base_error *error) {
  rt_stream *stream = rt_object_new(device, sizeof *stream, dispose_stream, error);
  if (!stream) return false;
  stream->queue = device->synchronous ? device->queues[0]
                                      : rt_queue_open(device, borrowed, handle, priority, error);
  if (!stream->queue) {
    rt_release(stream);
    return false;
  }
  stream->number = ++device->streams_made;
  *result = stream;
  return true;
}

bool rt_stream_new(rt_device *device, int priority, rt_stream **stream, base_error *error) {
  return make_stream(device, false, NULL, priority, stream, error);
}

bool rt_stream_borrow(rt_device *device, void *handle, rt_stream **stream, base_error *error) {
  return make_stream(device, true, handle, 0, stream, error);
}

static bool may_use(const void *object, const char *what, const char *action, base_error *error) {
  return rt_context_immediate(rt_device_of(object)->context, action, error) &&
         rt_object_ready(object, what, error);
}

bool rt_stream_sync(rt_stream *stream, base_error *error) {
  rt_device *device = stream->object.device;
  return may_use(stream, "stream", "wait", error) &&
         (device->synchronous || rt_queue_sync(device, stream->queue, error)) &&
         rt_device_check(device, error);
}

bool rt_stream_wait(rt_stream *stream, rt_event *event, base_error *error) {
  rt_device *device = stream->object.device, *source = event->object.device;
  if (!may_use(stream, "stream", "wait", error) || !rt_object_ready(event, "event", error))
    return false;
  if (!event->recorded || source->synchronous) return true;
  if (device->backend != source->backend) return rt_event_sync(event, error);
  rt_queue *queue = stream->queue;
  if (!device->backend->stream_wait(device->self, queue->handle, event->handle, error))
    return rt_device_failed(device);
  if (source != device || !event->queue) return true;
  if (event->early) {
    queue->primary_index = event->queue->index;
    queue->primary_ticket = event->ticket;
    queue->dependent_ticket = queue->submitted + 1;
  } else if (queue->seen[event->queue->index] < event->ticket) {
    queue->seen[event->queue->index] = event->ticket;
  }
  return true;
}

static void dispose_event(void *object) {
  rt_event *event = object;
  rt_device *device = event->object.device;
  if (event->handle && !rt_context_forked(device->context))
    device->backend->event_destroy(device->self, event->handle);
}

bool rt_event_new(rt_device *device, bool timing, rt_event **result, base_error *error) {
  rt_event *event = rt_object_new(device, sizeof *event, dispose_event, error);
  if (!event) return false;
  void *handle = NULL;
  if (!device->synchronous &&
      !device->backend->event_create(device->self, timing, &handle, error)) {
    rt_release(event);
    return rt_device_failed(device);
  }
  event->handle = handle;
  event->timing = timing;
  *result = event;
  return true;
}

bool rt_event_record(rt_event *event, rt_stream *stream, base_error *error) {
  rt_device *device = event->object.device;
  if (!may_use(event, "event", "record an event", error)) return false;
  if (stream && stream->object.device != device)
    return base_fail(error, BASE_INVALID, "the event is on %s, but the stream is on %s",
                     device->name, stream->object.device->name);
  rt_queue *queue = rt_queue_of(device, stream, error);
  if (!queue) return false;
  if (device->synchronous)
    event->time = rt_clock();
  else if (!device->backend->event_record(device->self, event->handle, queue->handle, error))
    return rt_device_failed(device);
  queue->dependent_ticket = 0;
  event->recorded = true;
  event->early = false;
  event->queue = queue;
  event->ticket = queue->submitted;
  return true;
}

bool rt_event_sync(rt_event *event, base_error *error) {
  rt_device *device = event->object.device;
  if (!may_use(event, "event", "wait", error)) return false;
  if (event->recorded && !device->synchronous) {
    if (!device->backend->event_sync(device->self, event->handle, error))
      return rt_device_failed(device);
    if (!event->early && event->queue->completed < event->ticket)
      event->queue->completed = event->ticket;
  }
  return rt_device_check(device, error);
}

bool rt_event_elapsed(rt_event *start, rt_event *end, double *seconds, base_error *error) {
  rt_device *device = start->object.device;
  if (end->object.device != device)
    return base_fail(error, BASE_INVALID, "cannot time from an event on %s to one on %s",
                     device->name, end->object.device->name);
  if (!start->timing || !end->timing)
    return base_fail(error, BASE_INVALID, "cannot time an event made with timing = false");
  if (!start->recorded || !end->recorded)
    return base_fail(error, BASE_INVALID, "the %s event has not been recorded",
                     start->recorded ? "second" : "first");
  if (!rt_event_sync(start, error) || !rt_event_sync(end, error)) return false;
  *seconds = end->time - start->time;
  return device->synchronous ||
         device->backend->event_elapsed(device->self, start->handle, end->handle, seconds, error) ||
         rt_device_failed(device);
}
