// What the core userdata (sizes, configs, buffers, streams, kernels, modules, plans) share.
#ifndef BIND_CORE_H
#define BIND_CORE_H

#include "bind/bind.h"
#include "runtime/kernel.h"

// Whether a finalizer may still release runtime objects. Once the state closes, they are all gone.
bool bind_is_open(lua_State *L);
// Tells the collector of memory that it cannot see. It may run finalizers.
void bind_charge(lua_State *L, bind_state *state, uint64_t bytes);
// For an error message: the type of the value at `index`, such as "string" or "buffer".
const char *bind_type_name(lua_State *L, int index);
// Pushes a description of a wrong value, such as "2.5" or "a table", and returns it.
const char *bind_push_found(lua_State *L, int index);
// Raises on `key`, which is none of `keys`, naming one that is like it, or else them all.
// `keys` ends in NULL.
int bind_unknown_key(lua_State *L, const char *what, const char *key, const char *const *keys);
// The whole number at `index`, from `low` to `high`. `what` names it in an error.
lua_Integer bind_check_whole(lua_State *L, int index, const char *what, lua_Integer low,
                             lua_Integer high);
// A boolean field of the table at `index`, or `absent` if it is nil.
bool bind_flag_field(lua_State *L, int index, const char *key, bool absent);
// The string at `index`, which must hold no zero byte.
const char *bind_check_text(lua_State *L, int index, const char *what);
// The place in `names` (which ends in NULL) of the string at `index`, or -1.
int bind_find_name(lua_State *L, int index, const char *const *names);

// A table that is read as a list: a sequence, a vector, or an object with __len.
typedef struct {
  int index;
  lua_Integer length;
  bool is_vector; // or a quaternion, or a matrix, whose parts are its rows
  bool has_names; // it has elements, and string keys beside them
} bind_list;

// Starts on the table at `index`. Returns NULL, or why it is no list, to follow its name; the stack
// then has more on it. Each of these three may run a metamethod.
const char *bind_list_open(lua_State *L, int index, bind_list *list);
// The same, but it raises, for `has_names` too. `what` names the table.
bind_list bind_check_list(lua_State *L, int index, const char *what);
// Pushes element `n`, from 1, and returns its type.
int bind_list_push(lua_State *L, const bind_list *list, lua_Integer n);
// For a table that is read with lua_next: raises if it has one of `keys` only by inheritance.
// `index` is absolute.
void bind_refuse_inherited(lua_State *L, int index, const char *what, const char *const *keys);

// Each sets a field of the table on top of the stack. A triple becomes a list.
void bind_set_string(lua_State *L, const char *key, const char *value);
void bind_set_integer(lua_State *L, const char *key, lua_Integer value);
void bind_set_number(lua_State *L, const char *key, lua_Number value);
void bind_set_triple(lua_State *L, const char *key, const uint32_t values[3]);

// Pushes a table of the facts of an element type.
void bind_push_dtype(lua_State *L, base_dtype dtype);

// A userdata that holds a reference to one runtime object, released by its __gc, bind_box_release.
typedef struct {
  void *object;
} bind_box;

int bind_box_release(lua_State *L);
// The object in the box at `index`. Raises if the box is of another type, or has been finalized.
void *bind_check_box(lua_State *L, int index, const bind_type *type);

// Whether the value at `index` is a userdata with this metatable: the quickest test of a type.
static inline void *bind_match(lua_State *L, int index, const void *metatable) {
  void *object = lua_touserdata(L, index);
  if (!object || !lua_getmetatable(L, index)) return NULL;
  const void *found = lua_topointer(L, -1);
  lua_pop(L, 1);
  return found == metatable ? object : NULL;
}

extern const bind_type bind_grid_type, bind_block_type, bind_buffer_type, bind_stream_type,
    bind_event_type, bind_param_type, bind_kernel_type;

// The `inspect` of an immutable type.
compiler_object bind_inspect_frozen(void *object);

void bind_open_size(lua_State *L);
// Reads a grid, a block, a number or a table as a size of `type`. `what` names it in an error.
void bind_check_size(lua_State *L, int index, const bind_type *type, const char *what,
                     uint32_t size[3]);
void bind_push_size(lua_State *L, const bind_type *type, const uint32_t size[3]);

// The config at `index`. A table is read into `scratch`, which then holds no references, and so
// lasts only until the collector next runs.
const rt_config *bind_check_config(lua_State *L, bind_state *state, int index, rt_config *scratch);
// The config's keys, ending in NULL.
extern const char *const bind_config_keys[];
// Calls rt_retain or rt_release on each object in a config.
void bind_config_visit(const rt_config *config, void (*visit)(void *object));
// Pushes a config with these sizes, the launch's cluster and nothing else.
void bind_push_launch_config(lua_State *L, const rt_launch *launch);

// Why a buffer cannot be used, to follow "the buffer"; or NULL if it can.
static inline const char *bind_buffer_problem(const rt_view *view) {
  return view->memory ? rt_memory_problem(view->memory) : "has been freed";
}
// What a buffer is to a kernel.
static inline compiler_arg bind_buffer_arg(const rt_view *view) {
  return (compiler_arg){COMPILER_BUFFER, (uint16_t)view->dtype, (uint16_t)view->rank,
                        (uint16_t)view->layout, view->compound};
}
// Pushes a buffer for `view`, whose memory the caller keeps alive meanwhile.
void bind_push_view(lua_State *L, const rt_view *view);
// Reads the arguments from `first` on as the lengths of axes, or one table of them. Returns the
// rank.
int bind_check_shape(lua_State *L, int first, int64_t shape[BASE_MAX_RANK]);
// As bind_check_element, in two halves. `where` follows the value in the message.
bool bind_store_element(lua_State *L, int index, base_dtype dtype, void *bytes);
int bind_refuse_element(lua_State *L, int index, base_dtype dtype, const char *where);
// Why that refuses the value at `index`, as in "it is not a number".
const char *bind_explain_refusal(lua_State *L, int index, base_dtype dtype);

// Reads the value at `index` if it is an mw.complex value. It runs no Lua code, allocates nothing,
// and takes two stack slots.
bool bind_to_complex(lua_State *L, int index, double parts[2]);
bool bind_is_complex(lua_State *L, int index);
void bind_push_complex(lua_State *L, double re, double im);

// The stream at `index`, or NULL if there is nothing there.
rt_stream *bind_optional_stream(lua_State *L, int index);

void bind_open_param(lua_State *L);
// A param is an rt_arg.
compiler_arg bind_scalar_type(const rt_arg *arg);
void bind_push_scalar(lua_State *L, const rt_arg *arg);

// What is kept between the tries at a launch that C code makes. It starts at zero.
typedef struct {
  int attempts, tries; // the second is for bind_retry
  bool is_noted;       // for the plan that is being recorded
  rt_origin origin;    // with no file, it is the line that is running
} bind_progress;

// The script's nearest line, if the device has a checker. It runs no Lua code.
rt_origin bind_find_origin(lua_State *L, const rt_device *device);

// While a plan is recorded: keeps the value at `index` alive as long as the plan.
void bind_plan_keep(lua_State *L, int index);
// Pushes such a value that is a userdata, given its address; or returns false.
bool bind_plan_push_kept(lua_State *L, const void *object);
// The same as bind_plan_keep for a kernel, whose captures are at `captures` with their hidden
// arguments above them, up to the top. The plan checks them before each run.
void bind_plan_watch(lua_State *L, int kernel, int captures);

// Gives a new context its interpreter.
void bind_interpreter_connect(rt_context *context);
// Whether `L` is running as a kernel's thread, on the `lua` device or under mw.thread.
bool bind_is_in_kernel(lua_State *L);
// Has the interpreter run kernels on `L`. Returns the thread that it had, to be entered again.
lua_State *bind_interpreter_enter(rt_context *context, lua_State *L);

#endif
