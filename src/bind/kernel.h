// A kernel's insides, shared by its userdata, its launches, modules and the interpreter.
#ifndef BIND_KERNEL_H
#define BIND_KERNEL_H

#include "bind/core.h"
#include "toolchain/nvrtc.h"

#include <string.h>

enum { BIND_MAX_VARIANTS = 16 };

// For one list of argument types. Past this, a new form takes the place of the least recently used.
enum { BIND_MAX_FORMS = 32 };

// Once a launch breaks the premises of this many variants, it gets one that has none.
enum { BIND_MAX_MISSES = 4 };

// A form, built for one device and for launches of which these facts hold.
typedef struct {
  const rt_device *device;
  compiler_facts facts;
  rt_function *function;
  const abi_program *program; // the function's; NULL for CUDA C++
} bind_variant;

enum { BIND_RECENT_ARGS = 16 };

// A launch, and the function of the variant that it took.
typedef struct {
  const rt_device *device; // NULL if there is none
  rt_function *function;
  uint64_t buffers_made; // the state's: a newer buffer might have an older one's address
  uint32_t grid[3], block[3], shared;
  int64_t keys[BIND_RECENT_ARGS];
} bind_recent;

// A kernel for one list of argument types, what it reads in those that are tables, and its
// captures. It is a userdata, whose user value is its kernel.
typedef struct bind_form {
  struct bind_form *next;
  int slot; // its captures are at this key of the kernel's store, and itself at the negative
  int arg_count, hidden_count, variant_count;
  unsigned flags;
  uint64_t written;     // a bit for each argument that it may write
  uint64_t vectors;     // the same for those whose alignment matters
  uint64_t pairs;       // and for any others whose halves it may move two at a time
  uint64_t tiled;       // and for those that it takes tiles from
  bool is_picky;        // it does not serve every launch that has its arguments' types
  uint64_t last_used;   // the kernel's `uses` then, if it is picky
  int group, kept_axes; // as its abi_pitfalls has them
  compiler_sources sources;
  bind_variant variants[BIND_MAX_VARIANTS]; // the newest first
  bind_recent recent[2];
  int latest;                 // of those
  struct bind_packed *packed; // the variants that a pack which is being made has
} bind_form;

// A kernel's user values.
enum {
  BIND_KERNEL_CODE = 1, // the Lua function, or the module
  BIND_KERNEL_STORE,
  BIND_KERNEL_NAME,
  BIND_KERNEL_VALUES = BIND_KERNEL_NAME
};

typedef struct {
  bind_form *forms; // one in all for CUDA C++
  const char *name;
  int form_count, changes;
  uint64_t analyses, uses; // forms made or renewed; and picky forms chosen
  bool from_module, checks, fast_math, exact, float32, has_warned, has_many_forms;
  bool has_split_group, has_dropped_axes; // it has warned of those pitfalls
  bool has_remarks;                       // and of what the assembler said
  // It is ours, and captures nothing that changes. Nothing is assumed of the integers that it is
  // given, so that no number causes a compilation.
  bool is_sealed;
  bool only_copies; // ours too, and for a checker: it does nothing with the values that it moves
  int max_registers, specific_arch;
} bind_kernel;

// The 90 of `arch = "sm_90a"` in a table of options, or 0 if there is none.
int bind_read_arch_option(lua_State *L, int table);

// One call of a kernel, which is at stack index 1.
typedef struct {
  bind_state *state;
  bind_kernel *kernel;
  int first, top;          // the stack indices of the script's arguments
  int given;               // arguments before those, which C code has put in `args` and `live`
  const rt_config *config; // or NULL
  compiler_gpu gpu;        // what bind_call_compile is to make tiles for
  bind_form *form;
  int count; // hidden arguments included
  bool has_live;
  int tries; // for bind_retry
  rt_arg args[ABI_MAX_VALUES];
  const rt_arg *live[ABI_MAX_VALUES];
  compiler_arg types[ABI_MAX_VALUES];
} bind_call;

// Pushes a kernel for the code and the name on top of the stack, in their place.
bind_kernel *bind_kernel_new(lua_State *L);
// Adds an empty form to the kernel at `index`.
bind_form *bind_form_new(lua_State *L, int index, bind_kernel *kernel);
void bind_form_clear(bind_form *form);
// Takes over the caller's reference to the function.
void bind_form_add(bind_form *form, bind_variant variant);

// Starts a call whose arguments run from `first` to the top of the stack.
void bind_call_begin(lua_State *L, bind_call *call, int first);
// Reads the arguments and finds their form, analysing the kernel if it must. A Lua kernel's
// captures and hidden arguments are left on the stack. `call` holds until the collector next runs.
void bind_call_read(lua_State *L, bind_call *call);
// One try at that, and its second half. False if they have run Lua code instead.
bool bind_call_try_read(lua_State *L, bind_call *call);
bool bind_call_find_form(lua_State *L, bind_call *call);
// Clears the stack for another try, or raises if there have been too many.
void bind_call_restart(lua_State *L, const bind_call *call, int attempt);
// After a read: the stack index of the form's captures, and of argument `n`. That must not be one
// that C code gave, nor a length of `over`.
static inline int bind_call_captures(const bind_call *call) { return call->top + 2; }
static inline int bind_call_place(const bind_call *call, int n) {
  return n <= call->given + call->top - call->first
             ? call->first + n - call->given
             : bind_call_captures(call) + call->form->sources.places[n];
}
// Whether the call's threads past the edge of `over` must end, even if they never call mw.index.
static inline bool bind_call_trims(const bind_call *call) {
  return call->config && call->config->is_over && !call->config->block[0];
}
// Makes a form for the call, or renews `form`, whose captures have changed.
void bind_form_analyse(lua_State *L, const bind_call *call, bind_form *form);
// The same when the capture of that name has changed.
void bind_form_renew(lua_State *L, const bind_call *call, bind_form *form, const char *capture);
// The same when no form of the call's types will do. `path` names a value that differed, or is
// NULL.
void bind_form_another(lua_State *L, const bind_call *call, const char *path);
// Builds a variant of the call's form and adds it, unless something changes meanwhile.
void bind_form_build(lua_State *L, bind_call *call, rt_device *device, int language,
                     compiler_facts facts, const rt_launch *launch);
static inline bool bind_form_has_types(const bind_form *form, const bind_call *call, int count) {
  return form->arg_count == count &&
         !memcmp(form->sources.types, call->types, count * sizeof *call->types);
}
// Passes on what the assembler said when it made a cubin of the kernel at 1. It runs no Lua code.
void bind_warn_of_remarks(lua_State *L, const bind_call *call, const abi_program *program,
                          const tc_cuda_code *code);
// For a launch with `over`. True if it has warned, and so may have run Lua code.
bool bind_warn_of_pitfalls(lua_State *L, const bind_call *call, const rt_launch *launch);
// What is known of the call, for one of compiler_request's targets. `launch` may be NULL.
compiler_facts bind_call_facts(const bind_call *call, int language, const rt_launch *launch);
// Adds the facts that tiles need, of which the block is only the config's.
void bind_add_tile_facts(const bind_call *call, int language, compiler_facts *facts);
// The GPU of that name, such as "sm_90"; and that which a device is or simulates, or else an H100.
compiler_gpu bind_gpu_named(const char *arch);
compiler_gpu bind_gpu_of(const rt_device *device);
// Fills in the measures that a call has, of ABI_MEASURE_COUNT.
void bind_call_measure(const bind_call *call, const rt_launch *launch, int64_t *measures);
// Whether the premises of a program, which may be NULL, hold of a call.
bool bind_premises_hold(const abi_program *program, const bind_call *call, const rt_launch *launch);
// What a kernel's text is for: to be built, for people to read, or to name its tuning results.
typedef enum { BIND_TO_BUILD, BIND_TO_READ, BIND_TO_NAME } bind_purpose;
// Compiles the call's form of its Lua kernel, and pushes its captures. The caller owns the program,
// which may have premises if `launch` is not NULL.
abi_program *bind_call_compile(lua_State *L, const bind_call *call, int language,
                               compiler_facts facts, const rt_launch *launch, bind_purpose purpose);
// The same to build, for any `measures` or none. If it fails it pushes nothing, and returns NULL.
abi_program *bind_call_try_compile(lua_State *L, const bind_call *call, int language,
                                   compiler_facts facts, int64_t *measures, base_error *error);
// Why the NVRTC that is there must not be given the device's code; or NULL.
static inline const base_error *bind_compiler_refusal(const rt_device *device) {
  const base_error *problem = rt_device_details(device)->compiler_problem;
  return problem && problem->status != BASE_UNAVAILABLE ? problem : NULL;
}
// abi_program_free, for bind_guard.
void bind_free_program(void *program);
// Reads a call whose config is at 2, resolves it into `launch`, and finds or builds its function on
// the current device.
rt_function *bind_call_prepare(lua_State *L, bind_call *call, const rt_config **config,
                               rt_config *scratch, rt_launch *launch);
// One try at a launch of the Lua kernel at 1, whose arguments are all `given`, and whose `state`
// and `kernel` are set. It returns false if it has run Lua code instead, as to compile.
bool bind_call_try(lua_State *L, bind_call *call, rt_device *device, const rt_config *config,
                   bind_progress *progress);
int bind_kernel_launch(lua_State *L);
// For the Lua kernel at 1 and the arguments after it. The second is a tc_program_digest.
void bind_kernel_push_tuning_name(lua_State *L);
void bind_kernel_push_digest(lua_State *L);
int bind_kernel_info(lua_State *L);

// Loads the function of the CUDA C++ kernel at `index` on `device`, and adds it to its form.
void bind_module_load_kernel(lua_State *L, int index, bind_kernel *kernel, rt_device *device);
// Pushes what the module of the kernel at `index` was made from. False if that is not source.
bool bind_module_push_text(lua_State *L, int index);
// Compiles that kernel's source, and pushes a guard that owns the code. NULL if there is no source.
const tc_cuda_code *bind_module_compile(lua_State *L, int index, const char *arch);

// Tells the interpreter which captures, on top of the stack and popped, a program goes with.
void bind_interpreter_register(lua_State *L, const abi_program *program);

#endif
