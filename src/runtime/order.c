// Keeps work on different streams in order wherever it touches the same bytes. Each memory lists
// the work that may still be using it; new work makes its stream follow those that conflict.
#include "runtime/internal.h"

#include <stdlib.h>

static rt_lane *vacant_lane(rt_device *device, base_error *error) {
  for (int i = 0; i < device->lane_count; i++)
    if (!device->lanes[i]->open) return device->lanes[i];
  if (device->lane_count == RT_MAX_LANES) {
    base_fail(error, BASE_NO_MEMORY, "%s has its limit of %d streams", device->name, RT_MAX_LANES);
    return NULL;
  }
  size_t others = device->synchronous ? 1 : RT_MAX_LANES;
  rt_lane *lane = calloc(1, sizeof *lane + others * sizeof *lane->seen);
  if (!lane) {
    base_fail_memory(error);
    return NULL;
  }
  lane->index = device->lane_count;
  return device->lanes[device->lane_count++] = lane;
}

rt_lane *rt_lane_open(rt_device *device, bool borrowed, void *handle, int priority,
                      base_error *error) {
  rt_lane *lane = vacant_lane(device, error);
  if (!lane) return NULL;
  if (!borrowed && !device->backend->stream_create(device->self, priority, &handle, error)) {
    rt_device_failed(device);
    return NULL;
  }
  lane->handle = handle;
  lane->borrowed = borrowed;
  lane->open = true;
  return lane;
}

void rt_lane_close(rt_device *device, rt_lane *lane) {
  if (!lane->open) return;
  bool ours = !rt_context_forked(device->context);
  base_error error;
  if (ours && !device->lost && lane->submitted > lane->completed &&
      !rt_lane_sync(device, lane, &error) && !device->has_deferred) {
    device->deferred = error;
    device->has_deferred = true;
  }
  lane->completed = lane->submitted;
  rt_release(lane->scratch.memory);
  if (ours && lane->event) device->backend->event_destroy(device->self, lane->event);
  if (ours && !lane->borrowed) device->backend->stream_destroy(device->self, lane->handle);
  lane->scratch.memory = NULL;
  lane->event = NULL;
  lane->dependent_ticket = 0;
  lane->open = false;
}

rt_lane *rt_lane_of(rt_device *device, const rt_stream *stream, base_error *error) {
  if (!stream) return device->lanes[0];
  if (stream->object.device == device)
    return rt_object_ready(stream, "stream", error) ? stream->lane : NULL;
  base_fail(error, BASE_INVALID, "the stream is on %s, but the work is on %s",
            stream->object.device->name, device->name);
  return NULL;
}

bool rt_lane_sync(rt_device *device, rt_lane *lane, base_error *error) {
  if (!device->backend->stream_sync(device->self, lane->handle, error))
    return rt_device_failed(device);
  lane->completed = lane->submitted;
  for (int i = 0; i < device->lane_count; i++)
    if (device->lanes[i]->completed < lane->seen[i]) device->lanes[i]->completed = lane->seen[i];
  return true;
}

bool rt_lane_follow(rt_device *device, rt_lane *lane, rt_device *source, rt_lane *other,
                    base_error *error) {
  const rt_backend *backend = device->backend;
  void *event = other->event;
  if (!event && !backend->event_create(source->self, false, &event, error))
    return rt_device_failed(source);
  other->event = event;
  if (!backend->event_record(source->self, event, other->handle, error))
    return rt_device_failed(source);
  if (!backend->stream_wait(device->self, lane->handle, event, error))
    return rt_device_failed(device);
  if (source == device) lane->seen[other->index] = other->submitted;
  return true;
}

static bool is_pending(const rt_use *use) { return use->ticket > use->lane->completed; }

static bool conflicts(const rt_use *use, const rt_touch *touch) {
  return (use->writes || touch->writes) && use->low < touch->high && touch->low < use->high;
}

static bool follow_use(rt_device *device, rt_lane *lane, const rt_use *use, base_error *error) {
  return use->lane == lane || !is_pending(use) || lane->seen[use->lane->index] >= use->ticket ||
         rt_lane_follow(device, lane, device, use->lane, error);
}

// With no room for another use, widens one to cover both. One of the same lane costs nothing.
static bool merge_use(rt_device *device, rt_lane *lane, const rt_touch *touch, base_error *error) {
  rt_use *use = touch->memory->uses;
  for (int i = 1; i < RT_MAX_USES; i++)
    if (touch->memory->uses[i].lane == lane) use = &touch->memory->uses[i];
  if (!follow_use(device, lane, use, error)) return false;
  *use = (rt_use){lane, lane->submitted, use->low < touch->low ? use->low : touch->low,
                  use->high > touch->high ? use->high : touch->high, use->writes || touch->writes};
  return true;
}

// Whether waiting for work on `lane` that makes `touch` will always do in place of waiting for
// `use`.
static bool supersedes(const rt_lane *lane, const rt_touch *touch, const rt_use *use) {
  return touch->low <= use->low && use->high <= touch->high &&
         (touch->writes || (use->lane == lane && !use->writes));
}

static bool order_touch(rt_device *device, rt_lane *lane, const rt_touch *touch,
                        base_error *error) {
  rt_memory *memory = touch->memory;
  rt_use *end = memory->uses + memory->use_count, *kept = memory->uses;
  memory->latest = NULL;
  for (const rt_use *use = memory->uses; use < end; use++)
    if (use->lane != lane && conflicts(use, touch) && !follow_use(device, lane, use, error))
      return false;
  for (const rt_use *use = memory->uses; use < end; use++)
    if (is_pending(use) && !supersedes(lane, touch, use)) *kept++ = *use;
  if (kept == memory->uses + RT_MAX_USES) return merge_use(device, lane, touch, error);
  *kept = (rt_use){lane, lane->submitted, touch->low, touch->high, touch->writes};
  memory->use_count = (int)(kept - memory->uses) + 1;
  memory->latest = kept;
  return true;
}

// Work that does to a memory just what the last did, on the same lane, has nothing new to follow.
static bool repeat_touch(rt_lane *lane, const rt_touch *touch) {
  rt_use *use = touch->memory->latest;
  if (!use || use->lane != lane || use->low != touch->low || use->high != touch->high ||
      use->writes != touch->writes)
    return false;
  use->ticket = lane->submitted;
  return true;
}

bool rt_lane_order(rt_device *device, rt_lane *lane, const rt_touch *touches, size_t count,
                   bool fences, base_error *error) {
  lane->submitted++;
  if (device->fence.lane && !follow_use(device, lane, &device->fence, error)) return false;
  for (size_t i = 0; i < count; i++)
    if (!repeat_touch(lane, &touches[i]) && !order_touch(device, lane, &touches[i], error))
      return false;
  if (!fences) return true;
  for (int i = 0; i < device->lane_count; i++) {
    rt_use all = {.lane = device->lanes[i], .ticket = device->lanes[i]->submitted};
    if (!follow_use(device, lane, &all, error)) return false;
  }
  device->fence = (rt_use){.lane = lane, .ticket = lane->submitted};
  return true;
}

bool rt_touch_wait(rt_touch touch, base_error *error) {
  rt_memory *memory = touch.memory;
  rt_device *device = memory->object.device;
  const rt_use *fence = &device->fence;
  if (fence->lane && is_pending(fence) && !rt_lane_sync(device, fence->lane, error)) return false;
  for (const rt_use *use = memory->uses; use < memory->uses + memory->use_count; use++)
    if (is_pending(use) && conflicts(use, &touch) && !rt_lane_sync(device, use->lane, error))
      return false;
  return true;
}

rt_lane *rt_touch_sole_lane(rt_touch touch) {
  const rt_memory *memory = touch.memory;
  const rt_use *fence = &memory->object.device->fence;
  rt_lane *lane = fence->lane && is_pending(fence) ? fence->lane : NULL;
  for (const rt_use *use = memory->uses; use < memory->uses + memory->use_count; use++) {
    if (!is_pending(use) || !conflicts(use, &touch)) continue;
    if (lane && lane != use->lane) return NULL;
    lane = use->lane;
  }
  return lane;
}
