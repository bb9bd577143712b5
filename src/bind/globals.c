// The globals of the built-in modules: their own copies of Lua's standard libraries. A host may
// leave any library out, and a script may replace a function or make the globals strict.
#include "bind/builtin.h"
#include "bind/core.h"

#include <lualib.h>

// A registry key.
static const char globals_key = 0;

static void call_opener(lua_State *L, lua_CFunction open) {
  lua_pushcfunction(L, open);
  lua_call(L, 0, 1);
}

// luaopen_base fills whichever table the registry has as the globals, and pushes it.
static void push_base_library(lua_State *L) {
  lua_pushglobaltable(L);
  lua_newtable(L);
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  lua_pushcfunction(L, luaopen_base);
  int status = lua_pcall(L, 0, 1, 0);
  lua_insert(L, -2);
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  if (status != LUA_OK) lua_error(L);
}

// luaopen_string also gives strings a metatable. Any that the host had is put back. Without one
// ours stays, since our modules call strings' methods, but it leads to no `dump`.
static void push_string_library(lua_State *L) {
  lua_pushliteral(L, "");
  int text = lua_gettop(L);
  bool had_metatable = lua_getmetatable(L, text);
  lua_pushcfunction(L, luaopen_string);
  int status = lua_pcall(L, 0, 1, 0);
  if (had_metatable) {
    lua_insert(L, -2);
    lua_setmetatable(L, text);
  }
  if (status != LUA_OK) lua_error(L);
  lua_remove(L, text);
  if (had_metatable) return;
  lua_pushnil(L);
  lua_setfield(L, -2, "dump");
}

static int return_nothing(lua_State *L, int status, lua_KContext unused) {
  (void)L, (void)status, (void)unused;
  return 0;
}

// The script's `print` of the moment; without one, the text goes where kernels' output does.
static int print_text(lua_State *L) {
  lua_settop(L, 1);
  lua_pushglobaltable(L);
  lua_pushliteral(L, "print");
  if (lua_rawget(L, -2) != LUA_TNIL) {
    lua_pushvalue(L, 1);
    lua_callk(L, 1, 0, 0, return_nothing);
    return 0;
  }
  const char *line = lua_pushfstring(L, "%s\n", luaL_checkstring(L, 1));
  const rt_output *output = &rt_context_settings(bind_get_state(L)->context)->output;
  output->print(output->user, line, lua_rawlen(L, -1));
  return 0;
}

// The host's, so that it decides whether C modules can be loaded; or one with only `loaded`.
static void push_package(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  if (lua_getfield(L, -1, LUA_LOADLIBNAME) != LUA_TTABLE) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, -2);
    lua_setfield(L, -2, "loaded");
  }
  lua_remove(L, -2);
}

void bind_builtin_push_globals(lua_State *L) {
  static const luaL_Reg libraries[] = {
      {LUA_COLIBNAME, luaopen_coroutine}, {LUA_TABLIBNAME, luaopen_table},
      {LUA_OSLIBNAME, luaopen_os},        {LUA_MATHLIBNAME, luaopen_math},
      {LUA_UTF8LIBNAME, luaopen_utf8},    {LUA_DBLIBNAME, luaopen_debug},
  };
  static const luaL_Reg functions[] = {
      {"require", bind_builtin_require_any}, {"print", print_text}, {NULL, NULL}};
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &globals_key) == LUA_TTABLE) return;
  lua_pop(L, 1);
  push_base_library(L);
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
    call_opener(L, libraries[i].func);
    lua_setfield(L, -2, libraries[i].name);
  }
  push_string_library(L);
  lua_setfield(L, -2, LUA_STRLIBNAME);
  push_package(L);
  lua_setfield(L, -2, LUA_LOADLIBNAME);
  bind_push_state(L);
  luaL_setfuncs(L, functions, 1);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &globals_key);
}
