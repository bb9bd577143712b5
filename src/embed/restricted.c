// Sets up restricted mode. moonwarp.restricted keeps the globals that are made here, and gives
// scripts others. The other built-in modules have their own, which no script can reach.
#include "embed/embed.h"

#include "bind/builtin.h"

#include <lualib.h>

void embed_restricted_libraries(lua_State *L) {
  static const luaL_Reg libraries[] = {
      {LUA_GNAME, luaopen_base},          {LUA_LOADLIBNAME, luaopen_package},
      {LUA_COLIBNAME, luaopen_coroutine}, {LUA_TABLIBNAME, luaopen_table},
      {LUA_OSLIBNAME, luaopen_os},        {LUA_STRLIBNAME, luaopen_string},
      {LUA_MATHLIBNAME, luaopen_math},    {LUA_UTF8LIBNAME, luaopen_utf8},
  };
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
    luaL_requiref(L, libraries[i].name, libraries[i].func, true);
    lua_pop(L, 1);
  }
}

// Lua runs finalizers with hooks off, where no time limit could stop them. This one is in C, since
// a kernel can call only a C function by that name.
static int set_metatable(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_argexpected(L, lua_isnil(L, 2) || lua_istable(L, 2), 2, "nil or table");
  lua_settop(L, 2);
  lua_pushliteral(L, "__gc");
  if (lua_istable(L, 2) && lua_rawget(L, 2) != LUA_TNIL)
    return luaL_error(L, "__gc is not allowed in restricted mode");
  if (luaL_getmetafield(L, 1, "__metatable") != LUA_TNIL)
    return luaL_error(L, "cannot change a protected metatable");
  lua_settop(L, 2);
  lua_setmetatable(L, 1);
  return 1;
}

static int is_stopping(lua_State *L) {
  const mw_state *state = lua_touserdata(L, lua_upvalueindex(1));
  lua_pushboolean(L, embed_is_stopping(state) || state->is_out_of_stack);
  return 1;
}

void embed_restrict(lua_State *L, mw_state *state) {
  state->bind->restricted = true;
  lua_pushcfunction(L, set_metatable);
  lua_setglobal(L, "setmetatable");
  bind_builtin_require(L, "moonwarp.restricted");
  lua_getfield(L, -1, "globals");
  lua_pushlightuserdata(L, state);
  lua_pushcclosure(L, is_stopping, 1);
  lua_call(L, 1, 1);
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  embed_watch(L);
}
