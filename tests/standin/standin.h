// A stand-in for libcuda, for testing the `cuda` device with no GPU. It is built against the real
// cuda.h and runs kernels on the PTX simulator. docs/standin.md lists its rules and settings.
#ifndef STANDIN_STANDIN_H
#define STANDIN_STANDIN_H

#include "base/text.h"
#include "sim/sim.h"

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

enum { MAX_GPUS = 8, MAX_ATTRIBUTE = CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING };

// From the environment, read once.
typedef struct {
  long gpus, arch, driver, memory_mb, registers, pools, peers, recovers, idle, trace, strict;
  long fail_at, fail_with, init_error;
} standin_settings;

extern standin_settings settings;
extern sim_machine *machine; // one address space for all GPUs, as under unified addressing

// --- Objects. Every handle is looked up before use, so a stale one is caught. ---

typedef enum {
  CONTEXT,
  STREAM,
  EVENT,
  POOL,
  ALLOCATION,
  MODULE,
  FUNCTION,
  GRAPH,
  NODE,
  EXECUTABLE,
  BLAS_HANDLE,
} object_kind;

typedef struct object {
  struct object *previous, *next;
  object_kind kind;
  uint64_t serial;
  CUcontext context;           // whose end destroys it, or NULL
  void (*dispose)(void *self); // frees it; NULL for plain free()
} object;

// The stand-in has no use for running out of host memory, so these abort.
void *allocate(size_t size);
void *duplicate(const void *bytes, size_t size);

void *object_new(size_t size, object_kind kind, CUcontext context, void (*dispose)(void *));
void object_destroy(void *handle);
// Whether the handle is live. The first is quiet; the second complains of one that is not NULL.
bool object_exists(const void *handle, object_kind kind);
bool object_valid(const void *handle, object_kind kind);
// Destroys a context's objects. Unless it had faulted, each of them is a leak.
void object_sweep(CUcontext context);

// Reports what would be undefined on a real driver, and makes the process exit with status 86.
void complain(const char *format, ...) BASE_PRINTF(1, 2);
void trace(const char *format, ...) BASE_PRINTF(1, 2);

// --- Calls ---

enum {
  ANY_TIME = 1,    // needs no cuInit
  IN_CONTEXT = 2,  // needs a current context that has not faulted
  ALWAYS_ACTS = 4, // an injected failure comes after its effect, as for frees and waits
  NEVER_FAILS = 8, // is not counted, and has no failure injected
};

// Takes the lock. Any result but success is the call's, and the call must then do nothing.
CUresult call_begin(const char *name, unsigned flags);
CUresult call_end(CUresult result);

// Defines an exported function whose body follows, and runs under the lock.
#define API(flags, name, parameters, ...)                                                          \
  static CUresult body_of_##name parameters;                                                       \
  CUresult name parameters {                                                                       \
    CUresult refusal = call_begin(#name, flags);                                                   \
    return call_end(refusal ? refusal : body_of_##name(__VA_ARGS__));                              \
  }                                                                                                \
  static CUresult body_of_##name parameters

#define REQUIRE(condition, error)                                                                  \
  do {                                                                                             \
    if (!(condition)) return CUDA_ERROR_##error;                                                   \
  } while (0)
#define TRY(call)                                                                                  \
  do {                                                                                             \
    CUresult outcome = (call);                                                                     \
    if (outcome != CUDA_SUCCESS) return outcome;                                                   \
  } while (0)

// --- Devices and contexts ---

struct CUctx_st {
  object object;
  int gpu;
  int retains; // of a primary context
  CUresult fault;
  unsigned peers; // the GPUs whose plain allocations it may reach
  CUstream legacy;
  uint64_t reserved; // for local memory
  size_t persisting; // of the L2 cache, set aside
};

CUcontext current_context(void);
// -1 for one that the stand-in does not know.
int device_attribute(CUdevice_attribute attribute);
// Whether a fault has left any GPU unable to take a new context, or to free what it holds.
bool device_any_spent(void);
// The most blocks in a cluster, after opting in.
unsigned device_max_cluster(void);

// --- Work ---

// Something that a stream does. It is immutable, and shared between graphs and streams.
typedef struct work {
  int references;
  CUresult (*run)(const struct work *work, CUcontext context); // a failure kills the context
} work;

void *work_new(size_t size, CUresult (*run)(const work *, CUcontext));
work *work_retain(work *w);
void work_release(work *w);

// A place in a stream.
typedef struct marker {
  work work;
  CUstream stream; // NULL once reached
  uint64_t sequence;
  double time;
} marker;

struct CUstream_st {
  object object;
  struct entry *first, *last;
  size_t pending;
  bool blocking, destroyed;
  uint64_t wanted, freeing; // the last entry that a wait needs; the bytes of pending frees
  CUstream next_busy;
  marker *primary; // the end of the kernel that the next one may wait for, by griddepcontrol.wait
  CUgraph capture;
  CUgraphNode captured; // the last node
  bool capture_failed;
};

struct CUevent_st {
  object object;
  bool timing;
  marker *marker;  // NULL until it is recorded
  marker *primary; // the end of the kernel whose programmatic event it is, or NULL
};

// Replaces NULL and the other special handles. It fails if the stream's context has faulted.
CUresult stream_resolve(CUstream *stream);
// Queues or captures work, taking over the reference.
void stream_submit(CUstream stream, work *w);
marker *stream_mark(CUstream stream);
void stream_await(CUstream stream, marker *m);
// `m` may be NULL. It holds until the stream's next work.
void stream_set_primary(CUstream stream, marker *m);
void stream_finish(CUstream stream);
void marker_finish(const marker *m);
void context_finish(CUcontext context);
CUstream stream_new(CUcontext context, bool blocking);
void stream_dispose(void *self);
void event_record(CUevent event, CUstream stream);

// --- Memory ---

// Faults unless work in `context` may now touch the allocation, if any, that holds `address`.
CUresult memory_check_reach(uint64_t address, CUcontext context);
// The bytes of a range that work is touching, or NULL, with a complaint.
void *memory_reach(uint64_t address, size_t size);
// CU_MEMORYTYPE_DEVICE or _HOST, or 0 unless the range lies within memory that the driver knows.
CUmemorytype memory_type(uint64_t address, size_t size);
// Grows, or at the context's end gives back, what it holds for the local memory of its threads.
CUresult memory_reserve_local(CUfunction function);
void memory_end_reserve(CUcontext context);
CUresult copy_work(CUdeviceptr to, CUdeviceptr from, size_t size, work **result);
CUresult set_work(CUdeviceptr to, unsigned value, size_t size, size_t count, work **result);

// --- Code ---

struct CUfunc_st {
  object object;
  sim_kernel *kernel;
  const sim_kernel_info *info;
  int max_dynamic_shared, registers;
  bool large_clusters, waits_for_primary;
};

int function_max_threads(CUfunction function);
int function_occupancy(CUfunction function, int threads, size_t shared);

typedef struct {
  CUfunction function;
  unsigned grid[3], block[3], shared;
  unsigned cluster[3], preferred_cluster[3];
  bool cooperative, updatable;
} launch_shape;

// Checks one attribute of a launch or a graph node, and notes what it changes.
CUresult launch_attribute(launch_shape *shape, CUlaunchAttributeID id,
                          const CUlaunchAttributeValue *value, bool in_graph);
CUresult launch_check(const launch_shape *shape);
// Copies the parameters. The shape has been checked.
CUresult launch_work(const launch_shape *shape, void **params, work **result);
work *launch_reshape(const work *w, const launch_shape *shape);

// --- Graphs ---

CUgraph graph_new(void);
// Takes over the reference to `w`.
CUgraphNode graph_append(CUgraph graph, const CUgraphNode *after, size_t count, work *w);
// Notes that the graph has an allocation node, which bars it from being a child.
void graph_note_allocation(CUgraph graph);

#endif
