// Launch configs, functions that are ready to launch, modules of CUDA C++, and plans.
#ifndef RUNTIME_KERNEL_H
#define RUNTIME_KERNEL_H

#include "base/signature.h"
#include "runtime/runtime.h"

typedef struct rt_function rt_function;
typedef struct rt_module rt_module;

// A launch config as a script gives it. A size that is not given is all zeros.
typedef struct {
  uint32_t grid[3], block[3];
  uint64_t cover[BASE_MAX_RANK]; // along x, y and z; or the shape of `over`
  int cover_rank;                // 0 if there is neither
  bool is_over;
  uint32_t shared;
  rt_stream *stream;
  int attribute_count;
  // An event's handle is its rt_event here, and a window's place is in `window`.
  rt_attribute attributes[RT_ATTRIBUTE_COUNT];
  rt_view window;
} rt_config;

// Sets the grid, block, spread and shared bytes of `launch`, within the device's limits. `flags`
// are a program's. The grid may be empty.
bool rt_config_resolve(const rt_config *config, const rt_device *device, unsigned flags,
                       rt_launch *launch, base_error *error);

// Gives a resolved launch the block and the shared memory that its kernel's tiles need.
void rt_launch_fit(rt_launch *launch, const rt_function *function);

// Loads a Lua kernel from a binary for the device's target, or from NULL if it has none. It takes
// the program, even when it fails.
bool rt_function_load(rt_device *device, abi_program *program, const struct tc_binary *binary,
                      rt_function **function, base_error *error);

// A function that calls `run`. Bit n of `written` is set if it writes its argument n.
bool rt_function_external(rt_device *device, const char *name, rt_external run, uint64_t written,
                          rt_function **function, base_error *error);

const rt_function_info *rt_function_details(const rt_function *function);
// Fails if the function and `shared` dynamic bytes are past the device's limit.
bool rt_function_check_shared(const rt_function *function, uint32_t shared, base_error *error);
// How many blocks fit on a multiprocessor at once.
bool rt_function_occupancy(rt_function *function, const rt_launch *launch, int *blocks,
                           base_error *error);

// Launches, or records in a plan. The caller has resolved `launch` and set its arguments, whose
// buffers are usable; the rest of it is scratch. `live` is NULL, or has for each argument NULL or
// the place where a plan finds its value at each run, which must outlive the plan's runs.
bool rt_function_launch(rt_function *function, const rt_config *config, rt_launch *launch,
                        const rt_arg *const *live, base_error *error);
// After that has failed: whether any of the kernel may have run, so that it cannot be tried again.
bool rt_function_has_started(const rt_function *function);

// A module stands for the images that its owner loads. `close(owner)` is called at its end. The
// device's backend has `module_load`.
bool rt_module_new(rt_device *device, rt_module **module, base_error *error);
void rt_module_own(rt_module *module, void *owner, void (*close)(void *owner), bool has_variables);
void *rt_module_owner(const rt_module *module);
void *rt_image_load(rt_device *device, const char *name, const void *bytes, size_t size,
                    base_error *error);
void rt_image_unload(rt_device *device, void *image);
// The address at which the kernels of any image find a variable of this one.
bool rt_image_locate(rt_device *device, void *image, const char *symbol, rt_address *address,
                     base_error *error);
// `signature` must live as long as the module.
bool rt_module_function(rt_module *module, void *image, const char *symbol, const char *name,
                        const abi_signature *signature, rt_function **function, base_error *error);
// Has the function's image work on a variable of `home`, by copying it in and out at each launch.
bool rt_function_mirror(rt_function *function, void *image, void *home, const char *symbol,
                        base_error *error);
// Describes a variable as a view with one axis, and gives the caller a reference to its memory.
bool rt_module_variable(rt_module *module, void *image, const char *symbol, base_dtype dtype,
                        rt_view *view, base_error *error);

enum { RT_MAX_STEPS = 1 << 20 };

// From here to rt_plan_end, launches, copies, fills and runs of plans are recorded. Recordings
// nest. The plan belongs to the device of its first step, or else to `device`.
bool rt_plan_begin(rt_device *device, rt_plan **plan, base_error *error);
void rt_plan_end(rt_plan *plan);
// Finds the edges and builds the graph. Until that succeeds, the plan can only be released.
bool rt_plan_finish(rt_plan *plan, base_error *error);
bool rt_plan_is_recording(const rt_context *context);
// `stream` may be NULL.
bool rt_plan_run(rt_plan *plan, uint64_t times, rt_stream *stream, base_error *error);
size_t rt_plan_length(const rt_plan *plan);
// A kernel's name, "copy" or "fill".
const char *rt_plan_step_name(const rt_plan *plan, size_t step);
// The earlier steps that `step` directly depends on, ascending.
const uint32_t *rt_plan_step_needs(const rt_plan *plan, size_t step, size_t *count);

#endif
