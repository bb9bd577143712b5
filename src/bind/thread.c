// `moonwarp.native`: what thread contexts and the `lua` device need and cannot say in Lua.
#include "bind/thread.h"

#include "bind/buffer.h"
#include "bind/builtin.h"
#include "bind/struct.h"

#include <lualib.h>

// Registry keys. `contexts` holds a weak table from coroutines to their contexts; `rounders` holds
// math.floor, math.ceil and math.modf, as keys.
static const char contexts = 0, rounders = 0;

enum { INSTRUCTIONS_BETWEEN_YIELDS = 10000, VECTOR_BYTES = 16 };

static void push_context_or_nil(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &contexts);
  lua_pushthread(L);
  lua_rawget(L, -2);
  lua_remove(L, -2);
}

bool bind_is_in_kernel(lua_State *L) {
  push_context_or_nil(L);
  bool has_context = !lua_isnil(L, -1);
  lua_pop(L, 1);
  return has_context;
}

void bind_push_context(lua_State *L, const char *intrinsic) {
  push_context_or_nil(L);
  if (lua_isnil(L, -1))
    bind_error(L, "%s has no meaning outside a kernel; to test plain Lua, use mw.thread(...):run",
               intrinsic);
}

// Gives the coroutine on top of the stack the context at `index`.
static void set_context(lua_State *L, int index) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &contexts);
  lua_pushvalue(L, -2);
  lua_pushvalue(L, index);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

// enter(context) -> the one that the running coroutine had
static int enter(lua_State *L) {
  lua_settop(L, 1);
  push_context_or_nil(L);
  lua_pushthread(L);
  set_context(L, 1);
  lua_pop(L, 1);
  return 1;
}

// Lua's math.floor hands back a float that no integer can hold. In a kernel that is a fault.
// This sees every call, so it starts with the test that is quicker.
static void check_rounding(lua_State *L, lua_Debug *call) {
  if (!lua_getlocal(L, call, 1) || lua_type(L, -1) != LUA_TNUMBER || lua_isinteger(L, -1)) return;
  lua_Number x = lua_tonumber(L, -1);
  if (x >= -0x1p63 && x < 0x1p63) return;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &rounders);
  lua_getinfo(L, "f", call);
  if (lua_rawget(L, -2) != LUA_TNIL) bind_error(L, "number has no integer representation");
}

static void watch_thread(lua_State *L, lua_Debug *event) {
  if (event->event != LUA_HOOKCOUNT) {
    check_rounding(L, event);
    return;
  }
  const rt_context *context = bind_find_state(L)->context;
  if (context && rt_interrupted(context)) bind_error(L, "interrupted");
  if (lua_isyieldable(L)) lua_yield(L, 0);
}

// debug.sethook keeps its functions in a registry table, by coroutine. Returns whether the running
// one has such a function, and if so gives it to the new coroutine on top of the stack too.
static bool share_debug_hook(lua_State *L) {
  int top = lua_gettop(L);
  bool found = false;
  if (lua_gethook(L) && lua_getfield(L, LUA_REGISTRYINDEX, "_HOOKKEY") == LUA_TTABLE) {
    lua_pushvalue(L, top);
    lua_pushthread(L);
    found = lua_rawget(L, -3) == LUA_TFUNCTION;
    if (found) lua_rawset(L, -3);
  }
  lua_settop(L, top);
  return found;
}

// spawn(fn, context) -> a coroutine, which yields nothing now and then unless a debugger follows it
static int spawn(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  luaL_checktype(L, 2, LUA_TTABLE);
  lua_State *thread = lua_newthread(L);
  set_context(L, 2);
  if (!share_debug_hook(L))
    lua_sethook(thread, watch_thread, LUA_MASKCALL | LUA_MASKCOUNT, INSTRUCTIONS_BETWEEN_YIELDS);
  lua_pushvalue(L, 1);
  lua_xmove(L, thread, 1);
  return 1;
}

// call_chain() -> a string that differs for each way of reaching this call
static int call_chain(lua_State *L) {
  luaL_Buffer chain;
  luaL_buffinit(L, &chain);
  lua_Debug frame;
  for (int level = 1; lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "Sl", &frame);
    lua_pushfstring(L, "%s:%d ", frame.short_src, frame.currentline);
    luaL_addvalue(&chain);
  }
  luaL_pushresult(&chain);
  return 1;
}

static rt_device *lua_device(lua_State *L) {
  lua_pushliteral(L, "lua");
  return bind_check_device(L, bind_get_state(L), lua_gettop(L));
}

// resolve(config) -> the config, checked, with the grid and block that a launch would have
static int resolve(lua_State *L) {
  lua_settop(L, 1);
  bind_push_resolved_config(L, 1, lua_device(L));
  return 1;
}

// array(type, d0, ...) -> a buffer on the `lua` device, whichever device is current
static int new_array(lua_State *L) {
  base_type type = bind_check_type(L, 1);
  int64_t shape[BASE_MAX_RANK];
  int rank = bind_check_shape(L, 2, shape);
  bind_new_buffer(L, bind_get_state(L), lua_device(L), type, rank, shape, RT_ZEROED);
  return 1;
}

// reinterpret(buffer, type) -> as many elements of `type` as fit in the buffer's bytes
static int reinterpret(lua_State *L) {
  const rt_view *bytes = bind_check_buffer(L, 1);
  base_type type = bind_check_type(L, 2);
  int64_t count = (int64_t)(bytes->bytes / base_type_size(type));
  rt_view view;
  base_error error;
  if (!rt_view_describe(&view, type, 1, &count, &error)) return bind_raise(L, &error);
  view.memory = bytes->memory;
  view.offset = bytes->offset;
  bind_push_view(L, &view);
  return 1;
}

static const rt_view *check_operands(lua_State *L) {
  const rt_view *view = bind_test_buffer(L, 1);
  if (!view || view->rank != 1) bind_error(L, "expected an array with one axis, such as a row");
  if (!lua_isinteger(L, 2)) bind_error(L, "an index must be an integer");
  bind_check_attached(L, 1);
  return view;
}

static void check_index(lua_State *L, const rt_view *view, lua_Integer at) {
  if (at < 0 || at >= view->shape[0]) bind_index_error(L, view, at);
}

// check_element(array, i)
static int check_element(lua_State *L) {
  check_index(L, check_operands(L), lua_tointeger(L, 2));
  return 0;
}

// check_vector(array, i) -> how many elements make a vector
static int check_vector(lua_State *L) {
  const rt_view *view = check_operands(L);
  bind_refuse_compound(L, view, "a 16-byte load or store");
  lua_Integer at = lua_tointeger(L, 2), count = VECTOR_BYTES / base_dtypes[view->dtype].size;
  if (at % count)
    bind_buffer_error(L, lua_pushfstring(L, "index %I of a vector in ", at),
                      lua_pushfstring(L, " is not a multiple of %I", count));
  check_index(L, view, at);
  check_index(L, view, at + count - 1);
  lua_pushinteger(L, count);
  return 1;
}

static int open_native(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"enter", enter},
      {"spawn", spawn},
      {"describe", bind_describe_fault},
      {"call_chain", call_chain},
      {"resolve", resolve},
      {"array", new_array},
      {"reinterpret", reinterpret},
      {"check_element", check_element},
      {"check_vector", check_vector},
      {NULL, NULL},
  };
  lua_newtable(L);
  bind_builtin_push_globals(L);
  lua_getfield(L, -1, LUA_MATHLIBNAME);
  lua_remove(L, -2);
  for (const char *const *name = (const char *const[]){"floor", "ceil", "modf", NULL}; *name;
       name++) {
    lua_getfield(L, -1, *name);
    lua_pushboolean(L, true);
    lua_rawset(L, -4);
  }
  lua_pop(L, 1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &rounders);
  lua_newtable(L);
  bind_functions(L, functions);
  return 1;
}

void bind_open_thread(lua_State *L) {
  bind_push_weak_table(L, &contexts, "k");
  lua_pop(L, 1);
  bind_preload(L, "moonwarp.native", open_native);
  bind_forward(L, "thread", "moonwarp.thread", "mock");
}
