// The runtime as the binding sees it: a context, its devices, their memory, streams and events.
// Objects are reference counted. One thread at a time uses a context and all that it made.
#ifndef RUNTIME_RUNTIME_H
#define RUNTIME_RUNTIME_H

#include "runtime/device.h"

#include <stdatomic.h>

typedef struct rt_context rt_context;
typedef struct rt_device rt_device;
typedef struct rt_memory rt_memory;
typedef struct rt_stream rt_stream;
typedef struct rt_event rt_event;
typedef struct rt_plan rt_plan;

// Something that took time. Times are in seconds on rt_clock; a GPU's come from its events.
typedef struct {
  enum { RT_TRACE_LAUNCH, RT_TRACE_COMPILE, RT_TRACE_COPY, RT_TRACE_FILL } kind;
  const char *name;   // the kernel's or module's; for a copy "to device", "to host" or "on device"
  const char *device; // its name
  int stream;         // 0 is the default stream
  double start, duration;
  uint64_t bytes;               // of a copy or a fill
  const uint32_t *grid, *block; // of a launch, three each; otherwise NULL
} rt_trace;

// Each takes any object: memory, a stream, an event, a function, a module or a plan; or NULL.
void rt_retain(void *object);
void rt_release(void *object);
rt_device *rt_device_of(const void *object);
size_t rt_references(const void *object); // of one that is not NULL
// Whether the object's device has been reset since it was made, or it is memory that has gone.
bool rt_is_dead(const void *object);
// Fails if it is dead, its device is lost or the process has forked. `what` is such as "stream".
bool rt_object_ready(const void *object, const char *what, base_error *error);

// What a host may change at any time between calls.
typedef struct {
  rt_output output;
  rt_interpreter interpreter;
  // While it is set, each launch, copy and fill is waited for, and plans run step by step.
  void (*trace)(void *user, const rt_trace *event);
  void *trace_user;
  // Bytes of buffers on all devices together; 0 is none. Beyond an allowance, objects and plans
  // count too, and so do the arrays of kernels that run on the host.
  uint64_t memory_limit;
} rt_settings;

// `backends` ends in NULL and outlives the context. Output goes to stdout and stderr at first.
rt_context *rt_context_new(const rt_backend *const *backends);
// The last release waits for and closes every device, and frees every object, held or not. So
// whoever may hold an object for longer than the context's maker does must retain the context.
void rt_context_retain(rt_context *context);
void rt_context_release(rt_context *context);
// Tells the trace hook, if there is one, of a compilation that began at `start` and has ended.
void rt_context_trace_compile(rt_device *device, const char *name, double start);
rt_settings *rt_context_settings(rt_context *context);
// The bytes that live buffers hold.
uint64_t rt_context_memory(const rt_context *context);

// Makes running and later kernels stop with BASE_INTERRUPTED, until rt_resume. It is
// async-signal-safe, and any thread may call it.
void rt_interrupt(rt_context *context);
void rt_resume(rt_context *context);
bool rt_interrupted(const rt_context *context);
// The flag that it reads, for a compiler to watch. It lasts as long as the context.
const atomic_bool *rt_interrupt_flag(const rt_context *context);

// Opens the device "kind" or "kind:N", or finds it open. It lives as long as the context.
bool rt_device_open(rt_context *context, const char *name, rt_device **device, base_error *error);
// Opens a device in a host application's context and stream. It must not be open yet.
bool rt_device_adopt(rt_context *context, const char *name, void *host_context, void *host_stream,
                     rt_device **device, base_error *error);
// On a host application's stream, puts a point that follows all work so far and that all later work
// follows. Without such a stream it does nothing.
bool rt_device_join(rt_device *device, base_error *error);
// The open devices: the first, given NULL, and then each next one.
rt_device *rt_device_next(rt_context *context, const rt_device *device);
const char *rt_device_name(const rt_device *device);
const rt_backend *rt_device_backend(const rt_device *device);
const rt_device_info *rt_device_details(const rt_device *device);
// What the backend's `open` made.
void *rt_device_self(const rt_device *device);
// Fails after a fork, or once the context is lost.
bool rt_device_ready(const rt_device *device, base_error *error);
// Waits for all of its work, prints what kernels printed, and fails with the first fault.
bool rt_device_sync(rt_device *device, base_error *error);
bool rt_device_is_lost(const rt_device *device);
// For a program that makes every call from this thread: spares each the switch of context.
void rt_device_keep_current(rt_device *device, bool keep);
// Has the device use at most so many of the host's threads, if it uses any.
void rt_device_limit_threads(rt_device *device, int most);
// Tries to give a lost device a new context. Its buffers, streams, events and plans become
// unusable.
bool rt_device_reset(rt_device *device, base_error *error);

// RT_SHAREABLE memory can be mapped by another process, as a CUDA-aware MPI does.
enum { RT_ZEROED = 1, RT_PINNED = 2, RT_SHAREABLE = 4 };

// Each gives a described view new memory, and the caller a reference to it. A borrowed view may
// have any strides, and `address` is its first element's. `release` may be NULL. It is called once
// no work needs the memory, and not if rt_view_borrow fails.
bool rt_view_allocate(rt_view *view, rt_device *device, unsigned flags, base_error *error);
bool rt_view_borrow(rt_view *view, rt_device *device, rt_address address,
                    void (*release)(void *user), void *user, base_error *error);
// Makes every view of the memory unusable. The bytes go once nothing holds them.
void rt_memory_free(rt_memory *memory);
// A reference that also keeps the bytes past rt_memory_free.
void rt_memory_hold(rt_memory *memory);
void rt_memory_let_go(rt_memory *memory);
// Why the memory cannot be used, to follow "the buffer"; or NULL if it can.
const char *rt_memory_problem(const rt_memory *memory);
uint64_t rt_memory_size(const rt_memory *memory);
bool rt_memory_is_pinned(const rt_memory *memory);
// From now on a host has the memory's address.
void rt_memory_share(rt_memory *memory);
// Whether it changes only by calls that name it: it is not lent, pinned, exposed, shared or a
// module's variable.
bool rt_memory_is_private(const rt_memory *memory);
// A place, NULL at first, for the caller's list of what has yet to read the memory.
void **rt_memory_readers(rt_memory *memory);

// The view's address, for a script to hand to a kernel inside a struct or another buffer.
rt_address rt_view_expose(const rt_view *view);

// Waits for the work that conflicts with an `access` (ABI_READS, ABI_WRITES) from outside.
bool rt_view_wait(const rt_view *view, unsigned access, base_error *error);
// Where the host can reach the view's first element, after rt_view_wait; NULL if it cannot.
void *rt_view_host(const rt_view *view);
// Each waits for what it must, and is done on return. The range lies within the view's elements, as
// if they had no gaps. A view that is not dense must be one that the host can reach.
bool rt_view_read(const rt_view *view, uint64_t offset, void *to, uint64_t bytes,
                  base_error *error);
bool rt_view_write(const rt_view *view, uint64_t offset, const void *from, uint64_t bytes,
                   base_error *error);
// The host's pointer if it is always safe to use with no wait; otherwise NULL.
void *rt_view_direct(const rt_view *view);
// Gives a new view its first contents; a plan that is being recorded does so at each run.
bool rt_view_initialise(const rt_view *view, const void *from, base_error *error);
// Asynchronous, or recorded. `stream` may be NULL. The views are dense, have equal sizes, and may
// overlap. Of an element of 16 bytes, the first half is repeated.
bool rt_view_copy(const rt_view *to, const rt_view *from, rt_stream *stream, base_error *error);
bool rt_view_fill(const rt_view *view, const void *element, rt_stream *stream, base_error *error);

bool rt_stream_new(rt_device *device, int priority, rt_stream **stream, base_error *error);
// Wraps a host application's CUstream, which is never destroyed here.
bool rt_stream_borrow(rt_device *device, void *handle, rt_stream **stream, base_error *error);
bool rt_stream_sync(rt_stream *stream, base_error *error);
bool rt_stream_wait(rt_stream *stream, rt_event *event, base_error *error);

bool rt_event_new(rt_device *device, bool timing, rt_event **event, base_error *error);
// `stream` may be NULL, for the default stream of the event's device.
bool rt_event_record(rt_event *event, rt_stream *stream, base_error *error);
bool rt_event_sync(rt_event *event, base_error *error);
// Waits for both.
bool rt_event_elapsed(rt_event *start, rt_event *end, double *seconds, base_error *error);

#endif
