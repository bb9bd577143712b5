// What the files of the `cuda` device share: one open GPU, and how its driver calls are made.
#ifndef DEVICES_CUDA_GPU_H
#define DEVICES_CUDA_GPU_H

#include "base/array.h"
#include "devices/cuda/driver.h"
#include "runtime/device.h"
#include "toolchain/build.h"

enum { CUDA_PORTABLE_CLUSTER = 8, CUDA_WORKSPACE_BYTES = 32 << 20 };

typedef struct cuda_function {
  CUfunction handle;
  uint32_t shared_allowed; // dynamic bytes, as opted in so far
  bool large_clusters;     // likewise
  uint32_t own_cluster;    // the blocks in a cluster, if its code fixes that; else 0
  CUmodule own_module;     // a Lua kernel's
  struct cuda_function *next;
} cuda_function;

typedef struct {
  CUcontext context;   // NULL after a reset that failed
  bool pushed;         // by cuda_enter, for cuda_leave to undo
  bool stays, staying; // the context is to be left current between calls; and it has been
  bool lost;
  bool adopted; // the context is a host application's
  CUdevice device;
  CUstream own_stream, host_stream;
  CUmemoryPool pool;
  uint64_t keep_bytes; // of freed memory, for the pool to reuse; 0 on a GPU that has none
  BASE_ARRAY(rt_address)
  orphans;        // pool addresses that a lost context would not free; they outlive it
  uint64_t peers; // bit n is set once GPU n has been offered access to this one's memory
  abi_report *report;
  void *fill_function;
  CUdeviceptr captured_workspace; // the graph's, while a library's calls are captured for it
  struct cuda_blas *blas;
  int sync_domains;
  bool has_clusters;
  int persisting_bytes; // of the L2 cache, that may be set aside
  bool persists;        // whether they have been asked for
  bool raised_limit;    // whether that changed the context's limit, from `old_limit`
  size_t old_limit;
  int capability; // 90 for sm_90
  tc_target target;
  base_error compiler_problem;
  cuda_driver driver;
} cuda_gpu;

// Records a failed call, unless `error` is NULL, and notes whether the context died. Returns false.
bool cuda_fail(cuda_gpu *gpu, CUresult result, const char *call, base_error *error);

static inline bool cuda_check(cuda_gpu *gpu, CUresult result, const char *call, base_error *error) {
  return result == CUDA_SUCCESS || cuda_fail(gpu, result, call, error);
}

// Makes the GPU's context current, until cuda_leave gives the thread its own back. They don't nest.
static inline bool cuda_enter(cuda_gpu *gpu, base_error *error) {
  CUcontext current = NULL;
  if (gpu->driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == gpu->context) return true;
  CUresult result = gpu->driver.cuCtxPushCurrent(gpu->context);
  gpu->pushed = result == CUDA_SUCCESS;
  return cuda_check(gpu, result, "cuCtxPushCurrent", error);
}

static inline void cuda_leave(cuda_gpu *gpu) {
  CUcontext popped;
  if (gpu->pushed) gpu->driver.cuCtxPopCurrent(&popped);
  gpu->pushed = false;
}

static inline bool cuda_finish(cuda_gpu *gpu, CUresult result, const char *call,
                               base_error *error) {
  cuda_leave(gpu);
  return cuda_check(gpu, result, call, error);
}

// Each calls the driver and says whether that succeeded. CUDA_ASK is for calls that need no
// context. CUDA_RELEASE tries even where the context cannot be entered, and words no error.
#define CUDA_CALL(gpu, error, name, ...)                                                           \
  (cuda_enter(gpu, error) && cuda_finish(gpu, (gpu)->driver.name(__VA_ARGS__), #name, error))
#define CUDA_ASK(gpu, error, name, ...)                                                            \
  cuda_check(gpu, (gpu)->driver.name(__VA_ARGS__), #name, error)
#define CUDA_RELEASE(gpu, name, ...)                                                               \
  (cuda_enter(gpu, NULL), cuda_finish(gpu, (gpu)->driver.name(__VA_ARGS__), #name, NULL))

// Reads what the GPU can do into `info` and `gpu`, and chooses the architecture to compile for.
bool cuda_describe(cuda_gpu *gpu, rt_device_info *info, bool *has_pools, base_error *error);

// Destroys the GPU's cuBLAS handle, if it has one.
void cuda_blas_close(cuda_gpu *gpu);

// The rest, where they have no comment, are the functions of rt_backend.

bool cuda_pool_create(cuda_gpu *gpu, base_error *error);
void cuda_free_orphans(cuda_gpu *gpu);
bool cuda_alloc(void *self, void *stream, uint64_t bytes, rt_address *address, base_error *error);
void cuda_free(void *self, void *stream, rt_address address, uint64_t bytes);
bool cuda_shareable_alloc(void *self, uint64_t bytes, rt_address *address, base_error *error);
void cuda_shareable_free(void *self, rt_address address);
bool cuda_pinned_alloc(void *self, uint64_t bytes, void **host, rt_address *address,
                       base_error *error);
void cuda_pinned_free(void *self, void *host);
bool cuda_borrow(void *self, rt_address address, uint64_t bytes, base_error *error);
void cuda_give_back(void *self, rt_address address);
bool cuda_encode_map(void *self, const base_tensor_map *map, void *bytes, base_error *error);
bool cuda_copy(void *self, void *stream, const rt_copy *copy, base_error *error);
bool cuda_copy_peer(void *self, void *stream, void *source, const rt_copy *copy, base_error *error);
bool cuda_fill(void *self, void *stream, const rt_fill *fill, base_error *error);

// A fill as the driver takes it: a memset, or a launch if `launch.function` is set.
typedef struct {
  rt_fill fill;
  rt_launch launch;
  void *params[3];
} cuda_fill_step;

bool cuda_plan_fill(cuda_gpu *gpu, const rt_fill *fill, cuda_fill_step *step, base_error *error);

bool cuda_stream_create(void *self, int priority, void **stream, base_error *error);
void cuda_stream_destroy(void *self, void *stream);
bool cuda_stream_sync(void *self, void *stream, base_error *error);
bool cuda_stream_wait(void *self, void *stream, void *event, base_error *error);
bool cuda_event_create(void *self, bool timing, void **event, base_error *error);
void cuda_event_destroy(void *self, void *event);
bool cuda_event_record(void *self, void *event, void *stream, base_error *error);
bool cuda_event_sync(void *self, void *event, base_error *error);
bool cuda_event_elapsed(void *self, void *start, void *end, double *seconds, base_error *error);

bool cuda_program_load(void *self, const abi_program *program, const tc_binary *binary,
                       void **function, base_error *error);
void cuda_program_unload(void *self, void *function);
bool cuda_image_load(void *self, const char *name, const void *image, size_t size, void **module,
                     base_error *error);
void cuda_image_unload(void *self, void *module);
bool cuda_image_function(void *self, void *module, const char *symbol, void **function,
                         base_error *error);
bool cuda_image_global(void *self, void *module, const char *symbol, rt_address *address,
                       uint64_t *bytes, base_error *error);
bool cuda_image_list(void *self, void *module, base_text *symbols, base_error *error);
bool cuda_image_measure(void *self, void *module, const char *symbol, int n, uint32_t *size,
                        base_error *error);

// Loads one of the device's own kernels, to be unloaded by cuda_program_unload.
bool cuda_builtin_load(cuda_gpu *gpu, const char *ptx, const char *entry, void **function,
                       base_error *error);

// Makes the opt-ins that the launch needs, and writes its attributes as the driver takes them.
bool cuda_prepare_launch(cuda_gpu *gpu, const rt_launch *launch,
                         CUlaunchAttribute attributes[RT_ATTRIBUTE_COUNT], base_error *error);
bool cuda_launch(void *self, void *stream, const rt_launch *launch, base_error *error);
bool cuda_function_info(void *self, void *function, rt_function_info *info, base_error *error);
bool cuda_occupancy(void *self, void *function, uint32_t threads, uint32_t shared, int *blocks,
                    base_error *error);
bool cuda_cluster_room(void *self, const rt_launch *launch, uint64_t *blocks, base_error *error);
void cuda_end_persisting(void *self);

bool cuda_blas_prepare(void *self, base_dtype dtype, base_error *error);
bool cuda_blas_matmul(void *self, void *stream, const rt_launch *launch, base_error *error);

bool cuda_graph_create(void *self, void **result, base_error *error);
bool cuda_graph_add(void *self, void *graph, const rt_node *node, void *const *after,
                    size_t after_count, void **handle, base_error *error);
bool cuda_graph_finish(void *self, void *handle, base_error *error);
bool cuda_graph_update(void *self, void *graph, void *handle, const rt_launch *launch,
                       base_error *error);
bool cuda_graph_launch(void *self, void *graph, void *stream, base_error *error);
void cuda_graph_destroy(void *self, void *handle);

#endif
