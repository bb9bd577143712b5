// Opens the module: makes the state and has each area add its part.
#include "bind/builtin.h"
#include "bind/pack.h"
#include "bind/struct.h"
#include "devices/devices.h"
#include "moonwarp.h"

// Registry keys.
static const char state_key = 0, module_key = 0;

enum { CHARGE_BATCH = 64 << 10, FIRST_COLLECTION = 256 << 20 };

// clang-format off
static void (*const areas[])(lua_State *L) = {
    bind_builtin_open,
    bind_open_device,
    bind_open_size,
    bind_open_config,
    bind_open_buffer,
    bind_open_struct,
    bind_open_element_tables,
    bind_open_expressions,
    bind_open_arrays,
    bind_open_param,
    bind_open_kernel,
    bind_open_module,
    bind_open_tensor_map,
    bind_open_stream,
    bind_open_plan,
    bind_open_cublas,
    bind_open_product,
    bind_open_sorter,
    bind_open_tune,
    bind_open_intrinsics,
    bind_open_foreign,
    bind_open_vectors,
    bind_open_tiles,
    bind_open_complex,
    bind_open_thread,
    bind_open_findings,
    bind_open_files,
    bind_open_timeline,
    bind_open_prompt,
    bind_open_node,
    bind_open_command,
    bind_open_pack,
    bind_open_packing,
    bind_open_failure,
    bind_open_gate,
    bind_open_dtypes,
};
// clang-format on

bind_state *bind_push_state(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
  return lua_touserdata(L, -1);
}

bind_state *bind_find_state(lua_State *L) {
  bind_state *state = bind_push_state(L);
  lua_pop(L, 1);
  return state;
}

bind_state *bind_get_state(lua_State *L) {
  bind_state *state = lua_touserdata(L, lua_upvalueindex(1));
  if (!state->context) bind_error(L, "Moonwarp has shut down, as the Lua state is closing");
  return state;
}

bool bind_is_open(lua_State *L) {
  const bind_state *state = bind_find_state(L);
  return state && state->context;
}

void bind_functions(lua_State *L, const luaL_Reg *functions) {
  bind_gate_functions(L, "mw.", functions);
}

void bind_forward(lua_State *L, const char *name, const char *module, const char *field) {
  bind_gate_forward(L, "mw.", name, module, field);
}

// Whether buffers have grown, since the last full collection, by more than the room that is left.
// Garbage could wait for an allocation to fail, but a pending result needs room to let go of any.
static bool is_running_out(bind_state *state, uint64_t memory, uint64_t wanted) {
  if (memory < state->collected_at) state->collected_at = memory;
  if (!state->pending_count || !state->device) return false;
  uint64_t most = rt_device_details(state->device)->limits.memory;
  uint64_t limit = rt_context_settings(state->context)->memory_limit;
  if (limit && (!most || limit < most)) most = limit;
  return memory < most && memory - state->collected_at + 2.0 * wanted > most - memory;
}

// Steps keep pace with allocation, as they would for strings of that size. They never reach the old
// objects of a generational collector, so there is also a full collection each time memory doubles.
void bind_charge(lua_State *L, bind_state *state, uint64_t bytes) {
  if (bind_is_rehearsing(state)) return; // its buffers take no memory
  state->uncharged += bytes;
  if (state->uncharged < CHARGE_BATCH || lua_gc(L, LUA_GCISRUNNING) != 1) return;
  uint64_t kilobytes = state->uncharged >> 10;
  state->uncharged = 0;
  lua_gc(L, LUA_GCSTEP, (int)(kilobytes < INT_MAX ? kilobytes : INT_MAX));
  uint64_t memory = rt_context_memory(state->context);
  if (memory < state->collect_at && !is_running_out(state, memory, bytes)) return;
  lua_gc(L, LUA_GCCOLLECT);
  bind_settle_burdens(L, state);
  state->collected_at = rt_context_memory(state->context);
  state->collect_at = 2 * state->collected_at + FIRST_COLLECTION;
}

// Finalizers run newest first, so this follows those of every object that the state made.
static int close_state(lua_State *L) {
  bind_state *state = lua_touserdata(L, 1);
  rt_context *context = state->context;
  bind_abandon_all(L, state);
  state->context = NULL;
  state->device = NULL;
  if (context) rt_context_release(context);
  bind_close_packs(state);
  return 0;
}

static void make_state(lua_State *L) {
  bind_state *state = lua_newuserdatauv(L, sizeof *state, BASE_LAST_STATUS);
  *state = (bind_state){.collect_at = FIRST_COLLECTION};
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close_state);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  state->context = rt_context_new(devices_backends);
  if (!state->context) luaL_error(L, "not enough memory");
  bind_interpreter_connect(state->context);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &state_key);
}

void bind_open(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &module_key) == LUA_TTABLE) return;
  if (!bind_find_state(L)) make_state(L);
  lua_newtable(L);
  for (size_t i = 0; i < sizeof areas / sizeof *areas; i++) areas[i](L);
  lua_pushliteral(L, MW_VERSION);
  lua_setfield(L, -2, "version");
  // The built-in modules require it by this name, whatever a host calls it.
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, "moonwarp");
  lua_pop(L, 1);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &module_key);
}

static int open_submodule(lua_State *L, const char *name) {
  luaL_requiref(L, "moonwarp", luaopen_moonwarp, 0);
  bind_builtin_require(L, name);
  return 1;
}

int luaopen_moonwarp_kernels(lua_State *L) { return open_submodule(L, "moonwarp.kernels"); }

int luaopen_moonwarp_mpi(lua_State *L) { return open_submodule(L, "moonwarp.mpi"); }
