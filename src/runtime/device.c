// Opens, waits for, resets and closes devices.
#include "runtime/internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const rt_limits h100_limits = {.max_threads = 1024,
                                      .max_block = {1024, 1024, 64},
                                      .max_grid = {2147483647, 65535, 65535},
                                      .max_shared = 227 * 1024,
                                      .max_cluster = 16,
                                      .multiprocessors = 1,
                                      .max_resident_threads = 2048};

static bool fail_forked(base_error *error) {
  return base_fail(error, BASE_UNAVAILABLE,
                   "this process was forked after Moonwarp was first used, and the devices belong "
                   "to its parent; fork before the first use, or start a new program");
}

bool rt_device_ready(const rt_device *device, base_error *error) {
  if (rt_context_forked(device->context)) return fail_forked(error);
  return !device->lost || base_fail(error, BASE_DEVICE,
                                    "the context of %s is lost, with all of its buffers; "
                                    "mw.device(\"%s\"):reset() starts a new one if the driver "
                                    "allows that, and otherwise only a new process will",
                                    device->name, device->name);
}

bool rt_device_failed(rt_device *device) {
  if (device->backend->is_lost && device->backend->is_lost(device->self)) device->lost = true;
  return false;
}

static const rt_backend *fail_name(const rt_context *context, const char *name, base_error *error) {
  char kinds[128] = "";
  for (const rt_backend *const *each = context->backends; *each; each++) {
    size_t used = strlen(kinds);
    snprintf(kinds + used, sizeof kinds - used, "%s%s%s", used ? ", " : "", (*each)->kind,
             (*each)->numbered ? "[:N]" : "");
  }
  base_fail(error, BASE_INVALID, "unknown device '%.64s' (there are %s)", name, kinds);
  return NULL;
}

static const rt_backend *parse_name(const rt_context *context, const char *name, int *ordinal,
                                    base_error *error) {
  size_t length = strcspn(name, ":");
  for (const rt_backend *const *each = context->backends; *each; each++) {
    if (strlen((*each)->kind) != length || strncmp((*each)->kind, name, length) != 0) continue;
    *ordinal = 0;
    if (!name[length]) return *each;
    const char *digits = name + length + 1;
    size_t count = strspn(digits, "0123456789");
    if (!(*each)->numbered || count == 0 || count > 6 || digits[count]) break;
    *ordinal = (int)strtol(digits, NULL, 10);
    return *each;
  }
  return fail_name(context, name, error);
}

// What the runtime adds to a backend's new context: a report if it has none, and the first queue.
static bool set_up(rt_device *device, base_error *error) {
  if (!device->info.report) {
    device->info.report = calloc(1, sizeof(abi_report));
    if (!device->info.report) return base_fail_memory(error);
    device->info.report_address = (uintptr_t)device->info.report;
    device->owns_report = true;
  }
  if (!rt_queue_open(device, true, device->info.stream, 0, error)) return false;
  device->report = device->info.report;
  return true;
}

// Kills every object and closes every queue, leaving the backend with nothing of ours.
static void tear_down(rt_device *device) {
  rt_device_settle(device);
  device->report = NULL;
  while (device->live.previous != &device->live) rt_object_kill(device->live.previous);
  for (int i = device->queue_count - 1; i >= 0; i--) rt_queue_close(device, device->queues[i]);
  device->transfer = NULL;
  device->reserve = (rt_reserve){0};
}

void rt_device_close(rt_device *device) {
  const rt_output *output = &device->context->settings.output;
  tear_down(device);
  if (!rt_context_forked(device->context)) {
    if (device->has_deferred && device->deferred.status != BASE_INTERRUPTED)
      output->warn(output->user, device->deferred.message);
    device->backend->close(device->self);
  }
  for (rt_object *object = device->dead.next, *next; object != &device->dead; object = next) {
    next = object->next;
    free(object);
  }
  for (int i = 0; i < device->queue_count; i++) free(device->queues[i]);
  if (device->owns_report) free(device->info.report);
  free(device);
}

static bool open_device(rt_context *context, const char *name, rt_open_request request, bool adopts,
                        rt_device **result, base_error *error) {
  const rt_backend *backend = parse_name(context, name, &request.ordinal, error);
  if (!backend) return false;
  rt_context_claim(context);
  if (rt_context_forked(context)) return fail_forked(error);
  char full[sizeof(*result)->name];
  snprintf(full, sizeof full, backend->numbered ? "%s:%d" : "%s", backend->kind, request.ordinal);
  rt_device *_Atomic *link = &context->devices;
  for (rt_device *open; (open = *link); link = &open->next) {
    if (strcmp(open->name, full) != 0) continue;
    *result = open;
    return !adopts || base_fail(error, BASE_INVALID,
                                "%s is already in use; lend its context before that", full);
  }

  rt_device *device = calloc(1, sizeof *device);
  if (!device) return base_fail_memory(error);
  device->context = context;
  device->backend = backend;
  device->synchronous = !backend->stream_sync;
  device->hosted = request.stream != NULL;
  device->live.previous = device->live.next = &device->live;
  device->dead.previous = device->dead.next = &device->dead;
  device->epoch = 1;
  device->info.limits = h100_limits;
  memcpy(device->name, full, sizeof full);
  request.output = &context->settings.output;
  request.interpreter = &context->settings.interpreter;
  if (!backend->open(&request, &device->info, &device->self, error)) {
    free(device);
    return base_fail(error, error->status, "cannot use %s: %s", full, error->message);
  }
  if (!set_up(device, error)) {
    rt_device_close(device);
    return false;
  }
  *link = *result = device;
  return true;
}

bool rt_device_open(rt_context *context, const char *name, rt_device **device, base_error *error) {
  return open_device(context, name, (rt_open_request){0}, false, device, error);
}

bool rt_device_adopt(rt_context *context, const char *name, void *host_context, void *host_stream,
                     rt_device **device, base_error *error) {
  rt_open_request request = {.context = host_context, .stream = host_stream};
  return open_device(context, name, request, true, device, error);
}

bool rt_device_join(rt_device *device, base_error *error) {
  return !device->hosted || device->lost || rt_context_forked(device->context) ||
         rt_queue_order(device, device->queues[0], NULL, 0, true, error);
}

rt_device *rt_device_next(rt_context *context, const rt_device *device) {
  return device ? device->next : context->devices;
}

const char *rt_device_name(const rt_device *device) { return device->name; }

const rt_backend *rt_device_backend(const rt_device *device) { return device->backend; }

const rt_device_info *rt_device_details(const rt_device *device) { return &device->info; }

void *rt_device_self(const rt_device *device) { return device->self; }

bool rt_device_is_lost(const rt_device *device) { return device->lost; }

void rt_device_keep_current(rt_device *device, bool keep) {
  if (device->backend->keep_current && !rt_context_forked(device->context))
    device->backend->keep_current(device->self, keep);
}

void rt_device_limit_threads(rt_device *device, int most) {
  if (device->backend->limit_threads)
    device->backend->limit_threads(device->self, &device->info, most);
}

// The report may be emptied only while no kernel runs.
static bool drain(rt_device *device, base_error *error) {
  for (int i = 0; i < device->queue_count; i++) {
    rt_queue *queue = device->queues[i];
    if (queue->submitted > queue->completed && !rt_queue_sync(device, queue, error)) return false;
  }
  device->epoch++;
  return rt_report_collect(device, error);
}

void rt_device_settle(rt_device *device) {
  if (device->lost || !device->report || rt_context_forked(device->context)) return;
  base_error later;
  if (!drain(device, device->has_deferred ? &later : &device->deferred))
    device->has_deferred = true;
}

bool rt_device_check(rt_device *device, base_error *error) {
  if (device->has_deferred) {
    device->has_deferred = false;
    *error = device->deferred;
    return false;
  }
  const volatile abi_report *report = device->report;
  bool quiet = !__atomic_load_n(&report->stop, __ATOMIC_RELAXED) && !report->log_used;
  return quiet || drain(device, error);
}

bool rt_device_sync(rt_device *device, base_error *error) {
  if (!rt_context_immediate(device->context, "wait", error)) return false;
  if (device->has_deferred && device->lost) return rt_device_check(device, error);
  if (!rt_device_ready(device, error)) return false;
  // The default stream may be a host application's, with work of its own on it.
  if (!device->synchronous) device->queues[0]->submitted++;
  rt_device_settle(device);
  return rt_device_check(device, error);
}

bool rt_device_reset(rt_device *device, base_error *error) {
  if (rt_context_forked(device->context)) return fail_forked(error);
  if (!rt_context_immediate(device->context, "reset a device", error)) return false;
  if (!device->lost)
    return base_fail(error, BASE_INVALID, "%s has not lost its context, so it needs no reset",
                     device->name);
  tear_down(device);
  device->has_deferred = false;
  if (!device->backend->reset(device->self, &device->info, error)) return false;
  device->lost = !set_up(device, error);
  return !device->lost;
}
