// The interpreter behind the `lua` device: it hands each launch to moonwarp.luadevice, on the Lua
// thread that made it.
#include "bind/builtin.h"
#include "bind/kernel.h"

// A registry key: a table from programs to their forms, which it does not keep alive.
static const char forms_key = 0;

void bind_interpreter_register(lua_State *L, const abi_program *program) {
  luaL_checkstack(L, 4, NULL);
  bind_push_weak_table(L, &forms_key, "v");
  lua_insert(L, -2);
  lua_rawsetp(L, -2, program);
  lua_pop(L, 1);
}

// Pushes the holder and key of the place on top of the stack. Returns whether it is an upvalue.
static bool open_place(lua_State *L) {
  bool is_upvalue = lua_getfield(L, -1, "holder") == LUA_TFUNCTION;
  lua_getfield(L, -2, "key");
  return is_upvalue;
}

// Puts each place's param, or its value, there. It allocates nothing, so it cannot stop halfway.
static void fill_places(lua_State *L, int places, bool with_values) {
  for (int n = 1; lua_rawgeti(L, places, n) == LUA_TTABLE; n++) {
    bool is_upvalue = open_place(L);
    lua_rawgeti(L, -3, 1);
    const rt_arg *param = bind_test(L, -1, &bind_param_type);
    if (param && with_values) {
      lua_pop(L, 1);
      bind_push_scalar(L, param);
    }
    if (is_upvalue)
      lua_setupvalue(L, -3, (int)lua_tointeger(L, -2));
    else
      lua_rawset(L, -3);
    lua_pop(L, 2 + is_upvalue);
  }
  lua_pop(L, 1);
}

// Calls the function under the `count` arguments on top, for no results. Meanwhile each param among
// the captures at `captures` is replaced, where the kernel finds it, by its value.
static void call_with_params(lua_State *L, int captures, int count) {
  int places = lua_gettop(L) - count;
  compiler_captures_places(L, captures);
  lua_insert(L, places);
  for (int n = 1; lua_rawgeti(L, places, n) == LUA_TTABLE; n++) {
    bool is_upvalue = open_place(L);
    if (is_upvalue)
      lua_getupvalue(L, -2, (int)lua_tointeger(L, -1));
    else
      lua_rawget(L, -2);
    lua_rawseti(L, -3 - is_upvalue, 1);
    lua_pop(L, 2 + is_upvalue);
  }
  lua_pop(L, 1);
  fill_places(L, places, true);
  int status = lua_pcall(L, count, 0, 0);
  fill_places(L, places, false);
  if (status != LUA_OK) lua_error(L);
  lua_pop(L, 1);
}

static int run_launch(lua_State *L) {
  const rt_launch *launch = lua_touserdata(L, 1);
  luaL_checkstack(L, ABI_MAX_ARGS + LUA_MINSTACK, NULL);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &forms_key);
  if (lua_rawgetp(L, -1, launch->function) == LUA_TNIL)
    return bind_error(L, "the kernel has been finalized");
  const bind_form *form = lua_touserdata(L, -1);
  int count = form->arg_count;
  lua_getiuservalue(L, -1, 1);
  int kernel = lua_gettop(L);
  lua_getiuservalue(L, kernel, BIND_KERNEL_STORE);
  lua_rawgeti(L, -1, form->slot);
  int captures = lua_gettop(L);
  bind_builtin_require(L, "moonwarp.luadevice");
  lua_getfield(L, -1, "launch");
  lua_getiuservalue(L, kernel, BIND_KERNEL_CODE);
  bind_push_launch_config(L, launch);
  for (const rt_arg *arg = launch->args; arg < launch->args + count; arg++) {
    if (arg->kind == RT_ARG_BUFFER)
      bind_push_view(L, arg->view);
    else
      bind_push_scalar(L, arg);
  }
  call_with_params(L, captures, 2 + count);
  return 0;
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
