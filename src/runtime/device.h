// The interface behind which each kind of device sits. The runtime validates, orders work between
// streams, keeps things alive while work needs them, and decodes the report; a backend only acts.
#ifndef RUNTIME_DEVICE_H
#define RUNTIME_DEVICE_H

#include "base/tensor_map.h"
#include "runtime/checker.h"
#include "runtime/launch.h"

// The toolchain's. They pass between a backend and the binding, and the runtime never looks inside.
struct tc_target;
struct tc_binary;

// Where output goes. Call these only on the thread that called the backend. None is NULL.
typedef struct {
  void (*print)(void *user, const char *text, size_t length); // the text has its own newlines
  void (*warn)(void *user, const char *message);
  void *user;
} rt_output;

// Runs kernels in the language that they were written in, for a device that builds no code. The
// launch's `function` is the kernel's abi_program.
typedef struct {
  const char *name;                                                    // "Lua 5.4.4"
  bool (*run)(void *user, const rt_launch *launch, base_error *error); // NULL if there is none
  void *user;
} rt_interpreter;

typedef struct {
  int ordinal;
  const rt_output *output;           // outlives the device
  const rt_interpreter *interpreter; // likewise
  void *context, *stream; // a host application's CUcontext and CUstream to work in, or NULL
} rt_open_request;

typedef struct {
  uint32_t max_threads, max_block[3], max_grid[3];
  uint32_t max_shared;  // static plus dynamic bytes for a block, after opting in
  uint32_t max_cluster; // blocks
  uint32_t multiprocessors, max_resident_threads; // the second is for one multiprocessor
  uint64_t max_window;                            // bytes in an access_window
  uint64_t memory;                                // bytes, or 0 if it is the host's
} rt_limits;

// On entry to `open` it is zero, but for `limits`, which are an H100's.
typedef struct {
  char model[128];   // "NVIDIA H100 80GB HBM3"; it also keys remembered tuning results
  char details[256]; // versions and the like, for --info
  char arch[24];     // what to compile CUDA C++ for: "sm_90" for a cubin, "compute_90" for PTX
  // What to build Lua kernels for, which lasts as long as the device; NULL if it interprets them.
  const struct tc_target *target;
  const struct tc_target *simulated; // with `estimate`: the machine that the device stands for
  // NULL, or why NVRTC cannot build for the target. It is BASE_UNAVAILABLE if there is none.
  const base_error *compiler_problem;
  rt_limits limits;
  uint32_t attributes; // bit n is set if launches take rt_attribute_id n
  // The device's zeroed report. Left NULL, the runtime puts one in host memory.
  abi_report *report;
  rt_address report_address;
  void *stream; // the default stream
} rt_device_info;

// Figures that a device does not know are -1, as they all are on entry.
typedef struct {
  int registers, static_shared, local_bytes, constant_bytes, max_threads;
} rt_function_info;

typedef enum { RT_HOST_TO_DEVICE, RT_DEVICE_TO_HOST, RT_DEVICE_TO_DEVICE } rt_direction;

// The two ranges do not overlap, and `bytes` is not 0. Pinned memory counts as the device's.
typedef struct {
  rt_direction direction;
  rt_address to, from;
  uint64_t bytes;
} rt_copy;

// Writes `count` (not 0) elements of `size` 1, 2, 4 or 8, each the low bytes of `pattern`.
typedef struct {
  rt_address to;
  uint64_t count, pattern;
  int size;
} rt_fill;

// Puts work on a stream of the backend's `self`, as a library such as cuBLAS does.
typedef bool (*rt_external)(void *self, void *stream, const rt_launch *launch, base_error *error);

enum { RT_MULTIPLIER_SPELLING = 1536 };

// Exactly one of the launch, the copy and the fill is set.
typedef struct {
  const rt_launch *launch;
  // NULL, or what to give the launch to. The node is then the work that it enqueues.
  rt_external external;
  const rt_copy *copy; // RT_DEVICE_TO_DEVICE
  const rt_fill *fill;
} rt_node;

// `self` is what `open` made. One thread at a time calls a device, but not always the same thread.
// After a fork the child calls nothing here on a device of the parent's, not even `close`.
// Everything is released before `close` or `reset`, and nothing while work still needs it, except
// as `free` says. A group marked optional is left NULL as a whole.
typedef struct rt_backend {
  const char *kind; // what scripts call it
  bool numbered;    // its devices are named "kind:N"
  bool interprets;  // a launch calls the rt_interpreter, and so may run any of the script's code

  // How many devices to list. At 0, `error` says why: BASE_UNAVAILABLE if there is no such
  // hardware, any other status if there is some that cannot be used. Optional: one.
  int (*count)(base_error *error);
  // Refuses an ordinal that it does not have; it may accept more than `count` lists.
  bool (*open)(const rt_open_request *request, rt_device_info *info, void **self,
               base_error *error);
  void (*close)(void *self);

  // Optional. `is_lost` is asked after a failure: has it killed the context? `reset` makes a new
  // context, and sets the report and the default stream in `info` again.
  bool (*is_lost)(void *self);
  bool (*reset)(void *self, rt_device_info *info, base_error *error);
  // Optional. Says whether the calling thread is the only one that will ever call, and may be left
  // in the device's context between calls.
  void (*keep_current)(void *self, bool keep);
  // Optional. Makes the device's context the thread's current one, for another library to work in,
  // and undoes that. The device's own calls may come between the two.
  bool (*context_push)(void *self, base_error *error);
  void (*context_pop)(void *self);
  // Optional. Asks the device to use at most so many of the host's threads, and updates `info`.
  void (*limit_threads)(void *self, rt_device_info *info, int most);

  // Optional: without them the device's memory is the host's, which the runtime manages.
  // All are in the order of `stream`. `bytes` is not 0; a failed `alloc` is BASE_NO_MEMORY.
  // After a copy to or from the host, the runtime waits for the stream before going on.
  bool (*alloc)(void *self, void *stream, uint64_t bytes, rt_address *address, base_error *error);
  void (*free)(void *self, void *stream, rt_address address, uint64_t bytes);
  bool (*copy)(void *self, void *stream, const rt_copy *copy, base_error *error);
  // Optional with host memory.
  bool (*fill)(void *self, void *stream, const rt_fill *fill, base_error *error);
  // Optional. From the memory of `source`, another device of this backend, to this one's.
  bool (*copy_peer)(void *self, void *stream, void *source, const rt_copy *copy, base_error *error);
  // Optional. Memory that another process can map, in no stream's order. It is slow to get.
  bool (*shareable_alloc)(void *self, uint64_t bytes, rt_address *address, base_error *error);
  void (*shareable_free)(void *self, rt_address address);
  // Optional. Page-locked memory that the host reaches at `*host` and kernels at `*address`.
  bool (*pinned_alloc)(void *self, uint64_t bytes, void **host, rt_address *address,
                       base_error *error);
  void (*pinned_free)(void *self, void *host);
  // Optional. Told of memory that a host application lends, which is initialised, and of its end.
  bool (*borrow)(void *self, rt_address address, uint64_t bytes, base_error *error);
  void (*give_back)(void *self, rt_address address);

  // Optional: without them the device is synchronous, its work is done when a call returns, and
  // every `stream` is NULL. `stream_wait` may be given an event of another device of this backend.
  bool (*stream_create)(void *self, int priority, void **stream, base_error *error);
  void (*stream_destroy)(void *self, void *stream);
  bool (*stream_sync)(void *self, void *stream, base_error *error);
  bool (*stream_wait)(void *self, void *stream, void *event, base_error *error);
  bool (*event_create)(void *self, bool timing, void **event, base_error *error);
  void (*event_destroy)(void *self, void *event);
  bool (*event_record)(void *self, void *event, void *stream, base_error *error);
  bool (*event_sync)(void *self, void *event, base_error *error);
  bool (*event_elapsed)(void *self, void *start, void *end, double *seconds, base_error *error);

  // Loads a Lua kernel, and compiles nothing. `binary` was built for the device's target, or is
  // NULL if it has none, and holds only during the call. `program` outlives the function, but may
  // have no `source`.
  bool (*program_load)(void *self, const abi_program *program, const struct tc_binary *binary,
                       void **function, base_error *error);
  void (*program_unload)(void *self, void *function);

  // Optional. `image` is PTX text, a cubin or a fatbin, with a NUL after its `size` bytes, and
  // holds only during the call. Symbols are lowered names; one that is absent is BASE_INVALID.
  // A function lives as long as its module.
  bool (*module_load)(void *self, const char *name, const void *image, size_t size, void **module,
                      base_error *error);
  void (*module_unload)(void *self, void *module);
  bool (*module_function)(void *self, void *module, const char *symbol, void **function,
                          base_error *error);
  bool (*module_global)(void *self, void *module, const char *symbol, rt_address *address,
                        uint64_t *bytes, base_error *error);
  // Optional. Where a module's kernels find a variable, if that is not where the host does.
  rt_address (*module_address)(void *module, const char *symbol);
  // Optional, for cubins and fatbins. The first appends each kernel's symbol and a newline. The
  // second gives the size of a kernel's nth parameter, or 0 past the last.
  bool (*module_list)(void *self, void *module, base_text *symbols, base_error *error);
  bool (*module_measure)(void *self, void *module, const char *symbol, int n, uint32_t *size,
                         base_error *error);
  // Optional. Writes the BASE_MAP_BYTES of a valid map. BASE_UNAVAILABLE on a GPU that has none.
  bool (*encode_map)(void *self, const base_tensor_map *map, void *bytes, base_error *error);

  // A Lua kernel's fault goes into the report and is no failure of this call. A synchronous device
  // watches `report->stop`, and returns true soon after an interrupt. A device with an opt-in for
  // shared memory past 48 KiB makes it here.
  bool (*launch)(void *self, void *stream, const rt_launch *launch, base_error *error);
  // Optional, and asked just before a launch on a synchronous device that has a limit on memory.
  // Returns the least bytes that its blocks need, and has it take no more than `room` if that is
  // enough. Without it, or if it returns 0, the runtime goes by `function_info`.
  uint64_t (*fit_launch)(void *self, const rt_launch *launch, uint64_t room);
  // Optional, each. With `occupancy`, the runtime refuses a cooperative grid that cannot fit.
  bool (*function_info)(void *self, void *function, rt_function_info *info, base_error *error);
  bool (*occupancy)(void *self, void *function, uint32_t threads, uint32_t shared,
                    int *blocks_per_multiprocessor, base_error *error);
  // Optional. Adds to `info` what the kernel `symbol` of `binary`, which was built for the machine
  // that the device simulates, would take there. Returns the launch's blocks to a multiprocessor.
  // With no binary, that is the most that its threads and shared memory allow.
  int (*estimate)(void *self, const struct tc_binary *binary, const char *symbol,
                  const rt_launch *launch, rt_function_info *info);
  // Optional. If the launch has clusters, sets how many of its blocks the device holds at once.
  bool (*cluster_room)(void *self, const rt_launch *launch, uint64_t *blocks, base_error *error);
  // Optional. The last memory that an access_window asked to persist in the cache has gone.
  void (*end_persisting)(void *self);

  // Optional: the vendor's matrix product. The first makes ready for a type, or is
  // BASE_UNAVAILABLE. The second enqueues out = a * b, summed in f32. Its launch's arguments are
  // those three matrices, with sizes that agree. Those and their rt_view_pitch are from 1 to
  // 2^31-1. The factors have a prepared type, and `out` has that or f32, and is not transposed.
  bool (*matmul_prepare)(void *self, base_dtype dtype, base_error *error);
  rt_external matmul;
  // Optional: a product that needs no kernel, for any strides. The launch's arguments are out, a
  // and b: matrices, or batches of one shape, whose sizes agree and are not 0. All are f32, f64,
  // i32 or u32, and `out` is dense. `fit_launch` knows it by its NULL `function`. The second says
  // what makes the large ones, for --info.
  rt_external multiply;
  void (*describe_multiplier)(void *self, char text[RT_MULTIPLIER_SPELLING]);

  const rt_checker *checker;      // optional
  const struct rt_sorter *sorter; // likewise

  // Optional: without them the runtime replays a plan's steps in order. Nodes are added after
  // those that they depend on, and then the graph is finished, once. `graph_update` gives a launch
  // node new parameter values for later runs. Nodes have no attributes of RT_TAKES_EVENT and no
  // programmatic_serialization.
  bool (*graph_create)(void *self, void **graph, base_error *error);
  bool (*graph_add)(void *self, void *graph, const rt_node *node, void *const *after,
                    size_t after_count, void **handle, base_error *error);
  bool (*graph_finish)(void *self, void *graph, base_error *error);
  bool (*graph_update)(void *self, void *graph, void *handle, const rt_launch *launch,
                       base_error *error);
  bool (*graph_launch)(void *self, void *graph, void *stream, base_error *error);
  void (*graph_destroy)(void *self, void *graph);
} rt_backend;

// Does a fill in host memory, on the calling thread.
void rt_fill_host(const rt_fill *fill);

// Seconds on a monotonic clock.
double rt_clock(void);

#endif
