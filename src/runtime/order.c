// Keeps work on different streams in order wherever it touches the same bytes.
//
// Each piece of work takes the next ticket of its queue. Each memory lists its uses: the queue,
// ticket and bytes of work that may still be running. New work makes its queue follow every use
// that it conflicts with, unless the queue's `seen` shows that it follows that ticket already.
//
//   A: fill x        x's uses: A1 writes
//   B: read x        B waits for A, and B.seen[A] = 1. x's uses: A1 writes, B1 reads
//   B: read x        nothing new to wait for.          x's uses: A1 writes, B2 reads
//
// The invariant: to wait for the listed uses that a touch conflicts with is to wait for all
// unfinished work that it conflicts with. So a use is dropped only when it has finished, or when a
// newer one follows it and covers it. A use may grow wider than its work was, which costs a wait
// too many, and never one too few. Work that could touch any memory is the device's `fence`: it
// follows every queue, and all later work follows it.
#include "runtime/internal.h"

#include <stdlib.h>

static rt_queue *vacant_queue(rt_device *device, base_error *error) {
  for (int i = 0; i < device->queue_count; i++)
    if (!device->queues[i]->open) return device->queues[i];
  if (device->queue_count == RT_MAX_QUEUES) {
    base_fail(error, BASE_NO_MEMORY, "%s has its limit of %d streams", device->name, RT_MAX_QUEUES);
    return NULL;
  }
  size_t others = device->synchronous ? 1 : RT_MAX_QUEUES;
  rt_queue *queue = calloc(1, sizeof *queue + others * sizeof *queue->seen);
  if (!queue) {
    base_fail_memory(error);
    return NULL;
  }
  queue->index = device->queue_count;
  return device->queues[device->queue_count++] = queue;
}

rt_queue *rt_queue_open(rt_device *device, bool borrowed, void *handle, int priority,
                        base_error *error) {
  rt_queue *queue = vacant_queue(device, error);
  if (!queue) return NULL;
  if (!borrowed && !device->backend->stream_create(device->self, priority, &handle, error)) {
    rt_device_failed(device);
    return NULL;
  }
  queue->handle = handle;
  queue->borrowed = borrowed;
  queue->open = true;
  return queue;
}

void rt_queue_close(rt_device *device, rt_queue *queue) {
  if (!queue->open) return;
  bool ours = !rt_context_forked(device->context);
  base_error error;
  if (ours && !device->lost && queue->submitted > queue->completed &&
      !rt_queue_sync(device, queue, &error) && !device->has_deferred) {
    device->deferred = error;
    device->has_deferred = true;
  }
  queue->completed = queue->submitted;
  rt_release(queue->scratch.memory);
  if (ours && queue->event) device->backend->event_destroy(device->self, queue->event);
  if (ours && !queue->borrowed) device->backend->stream_destroy(device->self, queue->handle);
  queue->scratch.memory = NULL;
  queue->event = NULL;
  queue->dependent_ticket = 0;
  queue->open = false;
}

rt_queue *rt_queue_of(rt_device *device, const rt_stream *stream, base_error *error) {
  if (!stream) return device->queues[0];
  if (stream->object.device == device)
    return rt_object_ready(stream, "stream", error) ? stream->queue : NULL;
  base_fail(error, BASE_INVALID, "the stream is on %s, but the work is on %s",
            stream->object.device->name, device->name);
  return NULL;
}

bool rt_queue_sync(rt_device *device, rt_queue *queue, base_error *error) {
  if (!device->backend->stream_sync(device->self, queue->handle, error))
    return rt_device_failed(device);
  queue->completed = queue->submitted;
  // Whatever it had followed has finished too.
  for (int i = 0; i < device->queue_count; i++)
    if (device->queues[i]->completed < queue->seen[i])
      device->queues[i]->completed = queue->seen[i];
  return true;
}

bool rt_queue_follow(rt_device *device, rt_queue *queue, rt_device *source, rt_queue *other,
                     base_error *error) {
  const rt_backend *backend = device->backend;
  void *event = other->event;
  if (!event && !backend->event_create(source->self, false, &event, error))
    return rt_device_failed(source);
  other->event = event;
  if (!backend->event_record(source->self, event, other->handle, error))
    return rt_device_failed(source);
  if (!backend->stream_wait(device->self, queue->handle, event, error))
    return rt_device_failed(device);
  if (source == device) queue->seen[other->index] = other->submitted;
  return true;
}

static bool is_pending(const rt_use *use) { return use->ticket > use->queue->completed; }

static bool conflicts(const rt_use *use, const rt_touch *touch) {
  return (use->writes || touch->writes) && use->low < touch->high && touch->low < use->high;
}

static bool follow_use(rt_device *device, rt_queue *queue, const rt_use *use, base_error *error) {
  bool follows = use->queue == queue || queue->seen[use->queue->index] >= use->ticket;
  return follows || !is_pending(use) || rt_queue_follow(device, queue, device, use->queue, error);
}

// With no room for another use, widens one to cover both. One of the same queue costs nothing.
static bool merge_use(rt_device *device, rt_queue *queue, const rt_touch *touch,
                      base_error *error) {
  rt_use *use = touch->memory->uses;
  for (int i = 1; i < RT_MAX_USES; i++)
    if (touch->memory->uses[i].queue == queue) use = &touch->memory->uses[i];
  if (!follow_use(device, queue, use, error)) return false;
  *use = (rt_use){queue, queue->submitted, use->low < touch->low ? use->low : touch->low,
                  use->high > touch->high ? use->high : touch->high, use->writes || touch->writes};
  return true;
}

// Whether a wait for the work on `queue` that makes `touch` can always replace a wait for `use`.
static bool supersedes(const rt_queue *queue, const rt_touch *touch, const rt_use *use) {
  bool covers = touch->low <= use->low && use->high <= touch->high;
  bool is_own_read = use->queue == queue && !use->writes;
  return covers && (touch->writes || is_own_read);
}

static bool order_touch(rt_device *device, rt_queue *queue, const rt_touch *touch,
                        base_error *error) {
  rt_memory *memory = touch->memory;
  rt_use *end = memory->uses + memory->use_count, *kept = memory->uses;
  memory->latest = NULL;
  for (const rt_use *use = memory->uses; use < end; use++)
    if (use->queue != queue && conflicts(use, touch) && !follow_use(device, queue, use, error))
      return false;
  for (const rt_use *use = memory->uses; use < end; use++)
    if (is_pending(use) && !supersedes(queue, touch, use)) *kept++ = *use;
  if (kept == memory->uses + RT_MAX_USES) return merge_use(device, queue, touch, error);
  *kept = (rt_use){queue, queue->submitted, touch->low, touch->high, touch->writes};
  memory->use_count = (int)(kept - memory->uses) + 1;
  memory->latest = kept;
  return true;
}

// Work that does to a memory just what the last did, on the same queue, has nothing new to follow.
static bool repeat_touch(rt_queue *queue, const rt_touch *touch) {
  rt_use *use = touch->memory->latest;
  if (!use || use->queue != queue || use->low != touch->low || use->high != touch->high ||
      use->writes != touch->writes)
    return false;
  use->ticket = queue->submitted;
  return true;
}

bool rt_queue_order(rt_device *device, rt_queue *queue, const rt_touch *touches, size_t count,
                    bool fences, base_error *error) {
  queue->submitted++;
  if (device->fence.queue && !follow_use(device, queue, &device->fence, error)) return false;
  for (size_t i = 0; i < count; i++)
    if (!repeat_touch(queue, &touches[i]) && !order_touch(device, queue, &touches[i], error))
      return false;
  if (!fences) return true;
  for (int i = 0; i < device->queue_count; i++) {
    rt_use all = {.queue = device->queues[i], .ticket = device->queues[i]->submitted};
    if (!follow_use(device, queue, &all, error)) return false;
  }
  device->fence = (rt_use){.queue = queue, .ticket = queue->submitted};
  return true;
}

bool rt_touch_wait(rt_touch touch, base_error *error) {
  rt_memory *memory = touch.memory;
  rt_device *device = memory->object.device;
  const rt_use *fence = &device->fence;
  if (fence->queue && is_pending(fence) && !rt_queue_sync(device, fence->queue, error))
    return false;
  for (const rt_use *use = memory->uses; use < memory->uses + memory->use_count; use++)
    if (is_pending(use) && conflicts(use, &touch) && !rt_queue_sync(device, use->queue, error))
      return false;
  return true;
}

rt_queue *rt_touch_sole_queue(rt_touch touch) {
  const rt_memory *memory = touch.memory;
  const rt_use *fence = &memory->object.device->fence;
  rt_queue *queue = fence->queue && is_pending(fence) ? fence->queue : NULL;
  for (const rt_use *use = memory->uses; use < memory->uses + memory->use_count; use++) {
    if (!is_pending(use) || !conflicts(use, &touch)) continue;
    if (queue && queue != use->queue) return NULL;
    queue = use->queue;
  }
  return queue;
}
