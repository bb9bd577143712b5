// Contexts, the life of their objects, and interrupts.
#include "runtime/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

double rt_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void unlink_object(rt_object *object) {
  object->previous->next = object->next;
  object->next->previous = object->previous;
}

static void append_object(rt_object *ring, rt_object *object) {
  object->previous = ring->previous;
  object->next = ring;
  ring->previous->next = object;
  ring->previous = object;
}

void *rt_object_new(rt_device *device, size_t size, void (*dispose)(void *), base_error *error) {
  if (!rt_device_ready(device, error)) return NULL;
  enum { SLACK = 256 }; // for the alignment of a buffer's bytes, or what a device keeps
  rt_context *context = device->context;
  uint32_t overhead = (uint32_t)size + SLACK;
  if (overhead > rt_context_room(context)) {
    base_fail(
        error, BASE_NO_MEMORY,
        "not enough memory: so many buffers and other objects would pass the limit of %" PRIu64
        " for buffers",
        context->settings.memory_limit);
    return NULL;
  }
  rt_object *object = malloc(size); // glibc's calloc passes over the thread's cache of blocks
  if (!object) {
    base_fail_memory(error);
    return NULL;
  }
  memset(object + 1, 0, size - sizeof *object);
  *object =
      (rt_object){.device = device, .dispose = dispose, .references = 1, .overhead = overhead};
  context->overhead += overhead;
  append_object(&device->live, object);
  return object;
}

void rt_object_move(rt_object *object, rt_device *device) {
  unlink_object(object);
  object->device = device;
  append_object(&device->live, object);
}

void rt_object_kill(rt_object *object) {
  if (object->dead) return;
  // It stays in the live ring meanwhile, where a function is found when its faults are decoded.
  object->dead = true;
  object->dispose(object);
  unlink_object(object);
  append_object(&object->device->dead, object);
}

size_t rt_references(const void *object) { return ((const rt_object *)object)->references; }

void rt_retain(void *object) {
  if (object) ((rt_object *)object)->references++;
}

void rt_release(void *object) {
  rt_object *header = object;
  if (!header || --header->references) return;
  rt_object_kill(header);
  unlink_object(header);
  header->device->context->overhead -= header->overhead;
  free(header);
}

rt_device *rt_device_of(const void *object) { return ((const rt_object *)object)->device; }

bool rt_is_dead(const void *object) { return ((const rt_object *)object)->dead; }

bool rt_object_ready(const void *object, const char *what, base_error *error) {
  const rt_object *header = object;
  if (!rt_device_ready(header->device, error)) return false;
  return !header->dead || base_fail(error, BASE_INVALID, "the %s was lost when %s was reset", what,
                                    header->device->name);
}

static void print_to_stdout(void *user, const char *text, size_t length) {
  (void)user;
  fwrite(text, 1, length, stdout);
  fflush(stdout);
}

static void warn_to_stderr(void *user, const char *message) {
  (void)user;
  fprintf(stderr, "moonwarp: warning: %s\n", message);
}

// Every launch asks whether the process has forked, and reading a page is far cheaper than getpid.
static char *make_sentinel(void) {
  char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return NULL;
  if (madvise(page, 1, MADV_WIPEONFORK) != 0) {
    munmap(page, 1);
    return NULL;
  }
  *page = 1;
  return page;
}

static void claim(rt_context *context) {
  context->pid = getpid();
  if (context->sentinel) *context->sentinel = 1;
}

bool rt_context_forked(const rt_context *context) {
  return context->sentinel ? !*context->sentinel : getpid() != context->pid;
}

void rt_context_claim(rt_context *context) {
  if (!context->devices) claim(context);
}

rt_context *rt_context_new(const rt_backend *const *backends) {
  rt_context *context = calloc(1, sizeof *context);
  if (!context) return NULL;
  context->backends = backends;
  context->settings.output = (rt_output){.print = print_to_stdout, .warn = warn_to_stderr};
  context->references = 1;
  context->sentinel = make_sentinel();
  claim(context);
  return context;
}

void rt_context_retain(rt_context *context) { context->references++; }

void rt_context_release(rt_context *context) {
  if (--context->references) return;
  while (context->devices) {
    rt_device *device = context->devices;
    context->devices = device->next;
    rt_device_close(device);
  }
  if (context->sentinel) munmap(context->sentinel, 1);
  free(context);
}

rt_settings *rt_context_settings(rt_context *context) { return &context->settings; }

uint64_t rt_context_memory(const rt_context *context) { return context->memory; }

uint64_t rt_context_room(const rt_context *context) {
  enum { ALLOWANCE = 16 << 20 }; // so that buffers may take all of the limit
  uint64_t limit = context->settings.memory_limit, used = context->memory + context->overhead;
  if (!limit || limit > UINT64_MAX - ALLOWANCE) return UINT64_MAX;
  return used < limit + ALLOWANCE ? limit + ALLOWANCE - used : 0;
}

bool rt_context_immediate(const rt_context *context, const char *what, base_error *error) {
  return !context->recording ||
         base_fail(error, BASE_INVALID,
                   "cannot %s while a plan is being recorded; do it before or after mw.plan", what);
}

void rt_context_trace_compile(rt_device *device, const char *name, double start) {
  const rt_settings *settings = &device->context->settings;
  if (!settings->trace) return;
  rt_trace event = {.kind = RT_TRACE_COMPILE, .name = name, .device = device->name, .start = start};
  event.duration = rt_clock() - start;
  settings->trace(settings->trace_user, &event);
}

// This sets the flag and then looks at each report. The owner opens a device or clears its report,
// and then looks at the flag before it launches. One of the two must see what the other wrote, or a
// kernel would run on for ever, and only sequentially consistent accesses on both sides promise it.
void rt_interrupt(rt_context *context) {
  context->interrupted = true;
  if (rt_context_forked(context)) return;
  for (rt_device *device = context->devices; device; device = device->next) {
    abi_report *report = device->report;
    uint32_t running = 0;
    if (report)
      __atomic_compare_exchange_n(&report->stop, &running, ABI_STOP_INTERRUPT, false,
                                  __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  }
}

void rt_resume(rt_context *context) {
  if (!atomic_exchange(&context->interrupted, false)) return;
  for (rt_device *device = context->devices; device; device = device->next) {
    rt_device_settle(device);
    if (device->deferred.status == BASE_INTERRUPTED) device->has_deferred = false;
  }
}

bool rt_interrupted(const rt_context *context) { return context->interrupted; }

const atomic_bool *rt_interrupt_flag(const rt_context *context) { return &context->interrupted; }
