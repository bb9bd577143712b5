// What the files of the Lua binding share: the state, userdata types and argument checks.
#ifndef BIND_BIND_H
#define BIND_BIND_H

#include "bind/failure.h"
#include "bind/gate.h"
#include "compiler/compiler.h"
#include "runtime/runtime.h"

#include <lauxlib.h>

// One for each Lua state, made by luaopen_moonwarp. It lasts until the state closes.
typedef struct {
  rt_context *context;   // NULL once the state has begun to close
  rt_device *device;     // the current one; NULL until the first use
  char choice[32];       // the device that the host asked for before the first use, or ""
  int local_rank;        // among a node's MPI ranks; it decides which GPU is the default
  bool took_any_gpu;     // a GPU has been opened with no number
  bool owns_thread;      // as in the command: the current device's context may stay current
  bool restricted;       // refuse CUDA C++, files and `checks = false`
  uint64_t uncharged;    // bytes of new buffers that the collector has yet to be told of
  uint64_t buffers_made; // views included
  uint64_t collect_at;   // the bytes of buffers at which to collect in full
  uint64_t collected_at; // and what they were after the last such collection, or less
  bool settles_burdens;  // bind_settle_burdens is running
  void *unconsumed, *consumed, *spare_blocks; // pending.c's lists
  size_t pending_count, spare_count; // the length of the first two together, and the last's
  uint64_t numbers_read, fused_launches, fused_kernels; // by expressions, so far
  uint64_t cuts, last_cut;          // of long chains, so far; and a hash of the place of the last
  bool has_fused_checked;           // an expression has run on a device with a checker
  const rt_device *fused_unchecked; // the last without one on which any has
  uint64_t element_writes;          // through the tables that stand for elements, so far
  const void *buffer_metatable, *config_metatable, *kernel_metatable;
  int buffer_metatable_ref; // in the registry, where an integer is the quickest key
  const void *last_config;  // known to be a config, until its finalizer clears this
  struct tc_pack *pack;     // all that are in use; see bind_packs
  bool has_read_pack_variable;
  struct bind_packing *packing;                // NULL unless a pack is being made
  bind_failure failures[BASE_LAST_STATUS + 1]; // the last of each status
} bind_state;

// Pushes the module, which the first call makes.
void bind_open(lua_State *L);

// The state of `L`, or NULL before luaopen_moonwarp. It does not raise.
bind_state *bind_find_state(lua_State *L);
// The same, and pushes its userdata, or nil.
bind_state *bind_push_state(lua_State *L);
// The state, in a function registered by bind_define or bind_functions, where it is upvalue 1.
// Raises if the state is closing.
bind_state *bind_get_state(lua_State *L);

// A type of userdata. Define one as a constant; its address is its identity.
typedef struct {
  const char *name;            // "buffer"; the metatable's __name is "moonwarp.buffer"
  const luaL_Reg *methods;     // or NULL
  const luaL_Reg *metamethods; // or NULL; without __index
  // Optional. Given the object at 1 and, at 2, a key that names no method, pushes the value and
  // returns 1, or returns 0 for nil. It may raise.
  lua_CFunction index;
  const char *const *fields; // the names that `index` knows, ending in NULL; or NULL
  // Optional. What the object is to a kernel; opaque without it.
  compiler_object (*inspect)(void *object);
} bind_type;

// Makes the type's metatable, and returns its address. Scripts see only a stand-in for it, with
// `__name`, `__methods` (a table) and `__fields` (a list), for completion.
const void *bind_define(lua_State *L, const bind_type *type);
// Pushes the table of the type's methods, to add to.
void bind_push_methods(lua_State *L, const bind_type *type);
void bind_add_methods(lua_State *L, const bind_type *type, const luaL_Reg *methods);
// Sets functions in the table on top of the stack, with the state as their upvalue. Each is behind
// a gate (gate.h), with the arguments that exports.def gives to "mw." and its name.
void bind_functions(lua_State *L, const luaL_Reg *functions);
// Pushes the registry's table under `key`, which is made at first use with that `__mode`.
void bind_push_weak_table(lua_State *L, const void *key, const char *mode);

// Enters a private module of C functions in package.preload, for the built-in modules to require.
void bind_preload(lua_State *L, const char *name, lua_CFunction open);
// Sets `name`, in the module's table on top, to a function that loads a built-in Lua module at its
// first call and calls the module's `field`.
void bind_forward(lua_State *L, const char *name, const char *module, const char *field);

// Pushes a zeroed object.
void *bind_new(lua_State *L, const bind_type *type, size_t size, int user_values);
// The type of the value at `index`, or NULL if it is none of ours.
const bind_type *bind_type_of(lua_State *L, int index);
void *bind_test(lua_State *L, int index, const bind_type *type);
void *bind_check(lua_State *L, int index, const bind_type *type);
// Pushes an object that calls `release` on what is stored in it, if anything, when it is
// collected, so that an error cannot leak a resource. bind_unguard does so at once.
void **bind_guard(lua_State *L, void (*release)(void *resource));
void bind_unguard(void **resource);
// The compiler_inspector.
compiler_object bind_inspect(lua_State *L, int index);

// Gives a warning to the context's output.
void bind_warn(bind_state *state, const char *message);
void bind_warn_at_line(lua_State *L, const char *message); // the script's

// Raises on any key of the table at `index` that is not in `keys` (which ends in NULL), naming one
// that is like it, or else them all. `what` is the table's role, such as "kernel option".
void bind_check_keys(lua_State *L, int index, const char *what, const char *const *keys);
// The first takes the name of a type with no fields, and the second any type.
base_dtype bind_check_dtype(lua_State *L, int index);
base_type bind_check_type(lua_State *L, int index);

// The current device, chosen at the first call.
rt_device *bind_current_device(lua_State *L, bind_state *state);
// A device, or the name of one.
rt_device *bind_check_device(lua_State *L, bind_state *state, int index);
void bind_push_device(lua_State *L, rt_device *device);

// A buffer's view, which lasts as long as the value does. The check also raises if it is freed, and
// gives a pending result its memory, for which it may run Lua code.
const rt_view *bind_test_buffer(lua_State *L, int index);
const rt_view *bind_check_buffer(lua_State *L, int index);
// The same, for one that the caller is about to write. It may run Lua code.
const rt_view *bind_check_target(lua_State *L, int index);
// Replaces the buffer at `index` with a copy if it has gaps, and checks it. It may run Lua code.
const rt_view *bind_check_dense(lua_State *L, int index);
// The same, but only if the host cannot step over the gaps.
const rt_view *bind_check_readable(lua_State *L, int index);
// Raises the error for an index that is out of bounds.
int bind_index_error(lua_State *L, const rt_view *view, lua_Integer at);
// Pushes a new buffer, with the flags of rt_view_allocate.
const rt_view *bind_new_buffer(lua_State *L, bind_state *state, rt_device *device, base_type type,
                               int rank, const int64_t *shape, unsigned flags);
// Pushes a buffer with no memory, for rt_view_describe and then rt_view_borrow to fill in. It owns
// one reference to whatever `memory` it is given.
rt_view *bind_blank_buffer(lua_State *L);
// Pushes the element that `bytes` holds, or stores the value at `index` as one, raising if it is of
// another kind or if an integer type is given a fraction. Pushing a complex one may run finalizers.
void bind_push_element(lua_State *L, base_dtype dtype, const void *bytes);
void bind_check_element(lua_State *L, int index, base_dtype dtype, void *bytes);
// Whether the cast to `type` takes the value at `index`; and pushes what it then gives.
bool bind_can_cast(lua_State *L, int index, base_dtype type);
void bind_push_cast(lua_State *L, int index, base_dtype type);

// These compute pending results, and so may run Lua code. The first two say whether they have.
// Those that read a view, which is about to be written.
bool bind_settle_readers(lua_State *L, bind_state *state, const rt_view *written);
// Those that read a memory, which is about to be freed or to stop being private.
bool bind_settle_memory(lua_State *L, rt_memory *memory);
// Those that are part of no other, so that a wait for the device covers them.
void bind_settle_results(lua_State *L, bind_state *state);
void bind_settle_all(lua_State *L, bind_state *state);
// Those that alone keep alive twice the memory that they would take, as a running sum of files
// does. It is for after a full collection.
void bind_settle_burdens(lua_State *L, bind_state *state);
// Has the pending results keep the values that their params have now.
void bind_freeze_params(bind_state *state);
// Forgets them all, as the state closes.
void bind_abandon_all(lua_State *L, bind_state *state);
// Pushes the result of the operator or the cast of this name, whose operands are from 1 on, and
// returns 1; or returns 0 if there is none such.
int bind_operate(lua_State *L, const char *name);

// Pushes the config at `index`, or a table's, with the grid and block that it has on `device`.
void bind_push_resolved_config(lua_State *L, int index, const rt_device *device);

// Each area adds its part to the module's table, which is on top of the stack. open.c lists them.
void bind_open_device(lua_State *L);
void bind_open_pack(lua_State *L);
void bind_open_packing(lua_State *L);
void bind_open_config(lua_State *L);
void bind_open_buffer(lua_State *L);
void bind_open_expressions(lua_State *L);
void bind_open_arrays(lua_State *L);
void bind_open_kernel(lua_State *L);
void bind_open_module(lua_State *L);
void bind_open_tensor_map(lua_State *L);
void bind_open_stream(lua_State *L);
void bind_open_plan(lua_State *L);
void bind_open_cublas(lua_State *L);
void bind_open_product(lua_State *L);
void bind_open_sorter(lua_State *L);
void bind_open_tune(lua_State *L);
void bind_open_files(lua_State *L);
void bind_open_timeline(lua_State *L);
void bind_open_prompt(lua_State *L);
void bind_open_node(lua_State *L);
void bind_open_command(lua_State *L);
void bind_open_failure(lua_State *L);
void bind_open_gate(lua_State *L);
void bind_open_dtypes(lua_State *L);
void bind_open_intrinsics(lua_State *L);
void bind_open_foreign(lua_State *L);
void bind_open_vectors(lua_State *L);
void bind_open_tiles(lua_State *L);
void bind_open_complex(lua_State *L);
void bind_open_thread(lua_State *L);
void bind_open_findings(lua_State *L);

#endif
