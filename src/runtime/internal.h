// The runtime's own structures, and what its files call in one another.
#ifndef RUNTIME_INTERNAL_H
#define RUNTIME_INTERNAL_H

#include "base/array.h"
#include "runtime/kernel.h"

#include <stdatomic.h>
#include <sys/types.h>

// The start of every object. An object dies when its last reference goes, its device is reset or
// its context ends; `dispose` then gives up all that it holds, and only this shell may remain.
typedef struct rt_object {
  struct rt_object *previous, *next; // in the device's ring of live or of dead objects
  rt_device *device;
  void (*dispose)(void *object);
  size_t references;
  uint32_t overhead; // what it counts for in its context's
  bool dead;
} rt_object;

// Makes a zeroed object with one reference.
void *rt_object_new(rt_device *device, size_t size, void (*dispose)(void *), base_error *error);
void rt_object_kill(rt_object *object);
// Makes it the newest live object of `device`. Objects die newest first.
void rt_object_move(rt_object *object, rt_device *device);

struct rt_context {
  const rt_backend *const *backends;
  rt_device *_Atomic devices;
  rt_settings settings;
  size_t references;
  uint64_t memory;   // of buffers
  uint64_t overhead; // of objects, and of the steps of plans
  rt_plan *recording;
  int replaying; // runs of plans that are in progress
  atomic_bool interrupted;
  char *sentinel; // a page that a fork wipes, or NULL where the system has no such thing
  pid_t pid;
};

bool rt_context_forked(const rt_context *context);
// Makes a context that has opened no device yet this process's own, even after a fork.
void rt_context_claim(rt_context *context);
// Fails, saying that `what` cannot be done, if a plan is being recorded.
bool rt_context_immediate(const rt_context *context, const char *what, base_error *error);

enum { RT_MAX_QUEUES = 1024, RT_MAX_USES = 8 };

// A place for a backend's stream, with what is known of its progress (see order.c). Its work is
// numbered from 1, by tickets. A queue outlives the stream in it, and its numbers run on when it is
// reused, so an old ticket simply reads as completed.
typedef struct {
  void *handle, *event;
  int index;
  bool open, borrowed;
  uint64_t submitted, completed;
  rt_view scratch;
  // The last kernel of another queue whose programmatic event this one has waited for, and the
  // ticket of the one launch that can depend on it: the next.
  int primary_index;
  uint64_t primary_ticket, dependent_ticket;
  uint64_t seen[]; // by index: the last ticket of each queue that this one's next work follows
} rt_queue;

// Work that may still be touching some bytes of a memory.
typedef struct {
  rt_queue *queue;
  uint64_t ticket, low, high;
  bool writes;
} rt_use;

// The kernel with the most local memory that a GPU has run, for which its driver holds memory.
typedef struct {
  int local_bytes;
  char kernel[64];
} rt_reserve;

struct rt_device {
  rt_context *context;
  rt_device *_Atomic next;
  abi_report *_Atomic report; // NULL during a reset
  const rt_backend *backend;
  void *self;
  rt_device_info info;
  char name[32];
  bool synchronous; // its work is done when a call returns
  bool hosted;      // its default stream is a host application's
  bool lost, owns_report, has_deferred;
  rt_object live, dead;
  uint64_t epoch;     // counts the times that all work was known to be done
  rt_use fence;       // the last launch that could touch any memory
  rt_queue *transfer; // for the host's own copies
  int queue_count, streams_made;
  unsigned mappings_made;
  rt_memory *exposed; // live memories whose address a script has read, the latest first
  int exposed_count;
  uint64_t exposures; // how many there have ever been
  size_t persisting;  // live memories that an access_window asked to keep in the cache
  rt_reserve reserve;
  base_error deferred;             // a failure met where none could be raised, for the next wait
  rt_queue *queues[RT_MAX_QUEUES]; // the default stream is the first
};

// Follows every failed call of the backend, and returns false.
bool rt_device_failed(rt_device *device);
// Waits for all work and empties the report, deferring any failure.
void rt_device_settle(rt_device *device);
// Follows every wait: prints what kernels printed, and fails with a fault or a deferred failure.
bool rt_device_check(rt_device *device, base_error *error);
void rt_device_close(rt_device *device);
// Empties the report while no kernel runs.
bool rt_report_collect(rt_device *device, base_error *error);

struct rt_memory {
  rt_object object;
  rt_address address;
  uint64_t bytes;
  void *host;
  enum { RT_HEAP, RT_MAPPED, RT_DEVICE, RT_EXPORTED, RT_LOCKED, RT_BORROWED, RT_VARIABLE } origin;
  unsigned lead; // the bytes of its block or mapping before `host`
  bool freed, pinned, persists, shared;
  uint64_t exposure; // its place among the device's exposures, from 1; or 0
  rt_memory *next_exposed, **exposed_link;
  void *readers;     // see rt_memory_readers
  size_t holds;      // see rt_memory_hold
  rt_module *module; // of a variable; the module's `variables` stands for it when ordering work
  void (*release)(void *user);
  void *user;
  size_t place; // scratch: in the list of touches of the plan that is being finished
  int use_count;
  rt_use *latest; // the use that the last work left, unless it was merged with another
  rt_use uses[RT_MAX_USES];
};

// A memory that owns no bytes.
rt_memory *rt_memory_variable(rt_device *device, rt_address address, base_error *error);
// As rt_view_allocate for plain bytes, which are neither cleared nor recorded in a plan.
bool rt_view_temporary(rt_view *view, rt_device *device, uint64_t bytes, base_error *error);

struct rt_stream {
  rt_object object;
  rt_queue *queue;
  int number;
};

struct rt_event {
  rt_object object;
  void *handle;
  bool timing, recorded;
  bool early;      // a launch carried it, so it may fire before that launch, `ticket`, is done
  rt_queue *queue; // with `ticket`, the work that it follows
  uint64_t ticket;
  double time; // on a synchronous device
};

// Bytes of a memory that some work reads, or writes and perhaps reads. For a view with gaps they
// are its extent, so work on views that interleave is put in order though it need not be.
typedef struct {
  rt_memory *memory;
  uint64_t low, high;
  bool writes;
} rt_touch;

// Takes over `handle` if `borrowed`, and otherwise makes a stream.
rt_queue *rt_queue_open(rt_device *device, bool borrowed, void *handle, int priority,
                        base_error *error);
void rt_queue_close(rt_device *device, rt_queue *queue);
// The queue of `stream`, which may be NULL, and must otherwise be on `device`.
rt_queue *rt_queue_of(rt_device *device, const rt_stream *stream, base_error *error);
bool rt_queue_sync(rt_device *device, rt_queue *queue, base_error *error);
// Makes the next work of `queue` follow all that has been put on `other`, a queue of `source`.
bool rt_queue_follow(rt_device *device, rt_queue *queue, rt_device *source, rt_queue *other,
                     base_error *error);
// Takes a ticket for work that is about to be put on `queue`, which is made to follow all work that
// conflicts with it. Work that `fences` conflicts with everything.
bool rt_queue_order(rt_device *device, rt_queue *queue, const rt_touch *touches, size_t count,
                    bool fences, base_error *error);
// Has the host wait for all work that conflicts with `touch`.
bool rt_touch_wait(rt_touch touch, base_error *error);
// The one queue that has such work; NULL if none has, or several.
rt_queue *rt_touch_sole_queue(rt_touch touch);

struct rt_module {
  rt_object object;
  void *owner;
  void (*close)(void *owner);
  rt_memory *variables; // stands for all of them
  bool has_variables;
};

static inline rt_touch rt_view_touch(const rt_view *view, bool writes) {
  rt_memory *memory = view->memory;
  if (memory->module) return (rt_touch){memory->module->variables, 0, 1, writes};
  rt_extent extent = rt_view_extent(view);
  return (rt_touch){memory, extent.low, extent.high, writes};
}

// A module's variable of which a function's own image has a second copy.
typedef struct {
  rt_address home, copy;
  uint64_t bytes;
} rt_mirror;

// It has a `program`, a `module` and a `signature`, or an `external`.
struct rt_function {
  rt_object object;
  void *handle;
  abi_program *program;
  rt_module *module;
  const abi_signature *signature;
  rt_external external;
  uint64_t written; // a bit for each argument that it may write
  uint64_t touched; // the same for those that it may read or write
  uint64_t epoch;   // the device's, at the last launch
  bool fences;      // it could touch any memory, through addresses in its arguments
  bool needs_scratch;
  bool has_started; // since rt_function_launch was last called
  rt_function_info info;
  uint32_t static_shared; // what limits count: no less than the kernel declares, on any device
  uint64_t fitting_key;   // the block and shared bytes that `fitting` was found for
  int fitting;
  BASE_ARRAY(rt_mirror) mirrors;
  struct rt_kept_map *maps; // for each of its program's tensor maps, the one that was last made
  char name[];
};

// The bytes that the limit on memory leaves for overhead and for running kernels, or UINT64_MAX.
uint64_t rt_context_room(const rt_context *context);
// Fails unless a launch on a synchronous device fits in that room.
bool rt_reserve_on_host(const rt_function *function, const rt_launch *launch, base_error *error);

// Follows an attempt to start `function`, which may be NULL, and returns `started`. Notes what the
// driver has reserved for its local memory, or explains a failure for want of that.
bool rt_reserve_for(const rt_function *function, bool started, base_error *error);
// Adds what the driver has reserved, if anything, to a failure for want of memory.
void rt_reserve_explain(const rt_device *device, base_error *error);

// The program with this id among the device's functions, or NULL.
const abi_program *rt_function_find(const rt_device *device, uint64_t id);

enum {
  RT_MAX_PARAMS = ABI_MAX_ARGS * (2 + 2 * BASE_MAX_RANK) + ABI_MAX_STEPS + 3,
  RT_MAX_TOUCHES = ABI_MAX_ARGS + 2
};
_Static_assert(RT_MAX_PARAMS >= ABI_MAX_PARAM_BYTES / 4, "more arguments are limited by bytes");

typedef struct {
  uint64_t values[RT_MAX_PARAMS];
  void *pointers[RT_MAX_PARAMS];
} rt_packed;

// Converts the launch's arguments, and points its parameters into `packed`.
bool rt_arguments_pack(const rt_function *function, rt_launch *launch, rt_address scratch,
                       rt_packed *packed, base_error *error);

// A launch, a copy or a fill on one device.
typedef struct {
  enum { RT_LAUNCH, RT_COPY, RT_FILL } kind;
  rt_function *function;
  rt_launch *launch;
  const rt_arg *const *live;
  const rt_view *window;
  const rt_view *to, *from;
  uint64_t pattern;
  const rt_view *temporary; // a launch's scratch, or the staging between two views that overlap
} rt_work;

// Where work goes: on a stream, or into a graph, as a chain of nodes that starts `after` others.
typedef struct {
  rt_device *device;
  void *stream, *graph;
  void *const *after;
  size_t after_count;
  void *last, *launched; // the chain's last node, and its launch node
} rt_sink;

// The bytes of the pattern that fills a view.
static inline unsigned rt_pattern_size(const rt_view *view) {
  unsigned size = base_dtypes[view->compound ? view->compound->unit : view->dtype].size;
  return size < sizeof(uint64_t) ? size : sizeof(uint64_t);
}

bool rt_work_is_empty(const rt_work *work);
// How large `temporary` must be, or 0.
uint64_t rt_work_temporary_bytes(const rt_device *device, const rt_work *work);
size_t rt_work_touches(const rt_work *work, rt_touch touches[RT_MAX_TOUCHES]);
bool rt_work_emit(rt_sink *sink, const rt_work *work, base_error *error);
// Orders and starts work that has its `temporary`.
bool rt_work_run(rt_device *device, const rt_stream *stream, const rt_work *work,
                 base_error *error);
// Records the work if a plan is being recorded, and otherwise finds it a `temporary` and runs it.
bool rt_work_submit(rt_device *device, const rt_stream *stream, rt_work *work, base_error *error);

bool rt_plan_add(rt_plan *plan, rt_device *device, const rt_work *work, base_error *error);

// A range of addresses that a step reads or writes.
typedef struct {
  uint64_t low, high;
  uint32_t step;
  bool writes;
} rt_span;

// Step n needs the steps `needs[starts[n]]` up to `needs[starts[n + 1]]`. Both are from malloc.
typedef struct {
  size_t *starts;
  uint32_t *needs;
} rt_edges;

// `spans` are in the order of their steps, and none is empty. Their addresses are overwritten.
bool rt_edges_find(rt_span *spans, size_t span_count, size_t step_count, rt_edges *edges);

#endif
