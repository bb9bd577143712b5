// The interpreter behind the `lua` device: it hands each launch to moonwarp.luadevice, on the Lua
// thread that made it.
#include "bind/builtin.h"
#include "bind/kernel.h"

// A registry key: a table from programs to their captures, which it does not keep alive.
static const char captures_key = 0;

void bind_interpreter_register(lua_State *L, const abi_program *program) {
  luaL_checkstack(L, 4, NULL);
  bind_push_weak_table(L, &captures_key, "v");
  lua_insert(L, -2);
  lua_rawsetp(L, -2, program);
  lua_pop(L, 1);
}

// A place is a table with a `holder` and a `key`, as compiler_captures_places gives them.

// Pushes the holder and key of the place on top of the stack. Returns whether it is an upvalue.
static bool open_place(lua_State *L) {
  bool is_upvalue = lua_getfield(L, -1, "holder") == LUA_TFUNCTION;
  lua_getfield(L, -2, "key");
  return is_upvalue;
}

// Pops a value into the place that was opened under it, and pops that place.
static void fill_place(lua_State *L, bool is_upvalue) {
  if (is_upvalue)
    lua_setupvalue(L, -3, (int)lua_tointeger(L, -2));
  else
    lua_rawset(L, -3);
  lua_pop(L, 2 + is_upvalue);
}

// Replaces each captured param, where the kernel finds it, by its value. Each place is first added
// to the list at `undo`, with the param at 1.
static void replace_params(lua_State *L, int captures, int undo) {
  compiler_captures_places(L, captures);
  int places = lua_gettop(L);
  for (int n = 1; lua_rawgeti(L, places, n) == LUA_TTABLE; n++, lua_settop(L, places)) {
    bool is_upvalue = open_place(L);
    lua_pushvalue(L, -1);
    if (is_upvalue)
      lua_getupvalue(L, -3, (int)lua_tointeger(L, -1));
    else
      lua_rawget(L, -3);
    const rt_arg *param = bind_test(L, -1, &bind_param_type);
    if (!param) continue;
    lua_rawseti(L, places + 1, 1);
    lua_pushvalue(L, places + 1);
    lua_rawseti(L, undo, (lua_Integer)lua_rawlen(L, undo) + 1);
    lua_settop(L, places + 3);
    bind_push_scalar(L, param);
    fill_place(L, is_upvalue);
  }
  lua_settop(L, places - 1);
}

// Puts back what the places in a list had, the last first.
static void restore_places(lua_State *L, int undo) {
  for (lua_Integer n = (lua_Integer)lua_rawlen(L, undo); n > 0; n--) {
    lua_rawgeti(L, undo, n);
    bool is_upvalue = open_place(L);
    lua_rawgeti(L, -3, 1);
    fill_place(L, is_upvalue);
  }
}

// Pushes a moonwarp.Over, or nil if the kernel has no use for one.
static void push_over(lua_State *L, const rt_launch *launch, const compiler_sources *sources) {
  static const char *const spreads[] = {"axes", "blocks", "threads"};
  int rank = sources->over_rank;
  if (!rank) {
    lua_pushnil(L);
    return;
  }
  lua_createtable(L, rank, 2);
  for (int axis = 0; axis < rank; axis++) {
    lua_pushinteger(L, launch->args[launch->arg_count - rank + axis].integer);
    lua_rawseti(L, -2, axis + 1);
  }
  bind_set_string(L, "spread", spreads[launch->spread]);
  lua_pushboolean(L, sources->trims);
  lua_setfield(L, -2, "trims");
}

// The stack of the two functions below.
enum { LAUNCH = 1, CAPTURES, UNDO };

static int call_kernel(lua_State *L) {
  const rt_launch *launch = lua_touserdata(L, LAUNCH);
  const compiler_sources *sources = compiler_captures_sources(L, CAPTURES);
  luaL_checkstack(L, ABI_MAX_VALUES + LUA_MINSTACK, NULL);
  bind_builtin_require(L, "moonwarp.luadevice");
  lua_getfield(L, -1, "launch");
  int function = lua_gettop(L);
  compiler_captures_function(L, CAPTURES);
  bind_push_launch_config(L, launch);
  push_over(L, launch, sources);
  int first = lua_gettop(L) + 1;
  for (const rt_arg *arg = launch->args; arg < launch->args + launch->arg_count; arg++) {
    if (arg->kind == RT_ARG_BUFFER)
      bind_push_view(L, arg->view);
    else
      bind_push_scalar(L, arg);
  }
  replace_params(L, CAPTURES, UNDO);
  compiler_arguments_rebuild(L, CAPTURES, first, UNDO);
  lua_settop(L, first + sources->given - 1);
  lua_call(L, lua_gettop(L) - function, 0);
  return 0;
}

static int run_launch(lua_State *L) {
  const rt_launch *launch = lua_touserdata(L, LAUNCH);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &captures_key);
  if (lua_rawgetp(L, -1, launch->function) == LUA_TNIL)
    return bind_error(L, "the kernel has been finalized");
  lua_replace(L, CAPTURES);
  lua_newtable(L);
  lua_pushcfunction(L, call_kernel);
  for (int index = LAUNCH; index <= UNDO; index++) lua_pushvalue(L, index);
  int status = lua_pcall(L, UNDO, 0, 0);
  restore_places(L, UNDO);
  return status == LUA_OK ? 0 : lua_error(L);
}

// Whatever error is on top of the stack ends the launch as a fault, or as a shortage of memory.
static void take_error(lua_State *L, int result, base_error *error) {
  const char *text =
      lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "a kernel raised an error";
  const bind_failure *fault = bind_failure_of(L, -1, BASE_FAULT);
  const bind_failure *shortage = bind_failure_of(L, -1, BASE_NO_MEMORY);
  if (shortage || result == LUA_ERRMEM) // the launch's own line will be put in front
    base_fail(error, BASE_NO_MEMORY, "%s", text + (shortage ? shortage->cause : 0));
  else if (fault && fault->place.line)
    base_fail_at(error, BASE_FAULT, fault->place.file, fault->place.line, "%s",
                 text + fault->cause);
  else
    base_fail(error, BASE_FAULT, "%s", text);
}

static bool interpret(void *thread, const rt_launch *launch, base_error *error) {
  lua_State *L = thread;
  if (!lua_checkstack(L, 3)) return base_fail_memory(error);
  lua_pushcfunction(L, run_launch);
  lua_pushlightuserdata(L, (void *)launch);
  int result = lua_pcall(L, 1, 0, 0);
  if (result == LUA_OK) return true;
  take_error(L, result, error);
  lua_pop(L, 1);
  return false;
}

void bind_interpreter_connect(rt_context *context) {
  rt_context_settings(context)->interpreter = (rt_interpreter){LUA_RELEASE, interpret, NULL};
}

lua_State *bind_interpreter_enter(rt_context *context, lua_State *L) {
  rt_interpreter *interpreter = &rt_context_settings(context)->interpreter;
  lua_State *outer = interpreter->user;
  interpreter->user = L;
  return outer;
}
