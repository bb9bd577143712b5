// `moonwarp.arity`: counts a function's parameters, for built-in modules. They cannot ask the debug
// library, which restricted mode and some hosts lack.
#include "bind/bind.h"

// arity(value) -> how many, if it is a Lua function without `...`
static int count_parameters(lua_State *L) {
  lua_Debug function;
  if (!lua_isfunction(L, 1)) return 0;
  lua_settop(L, 1);
  lua_getinfo(L, ">u", &function);
  if (function.isvararg) return 0;
  lua_pushinteger(L, function.nparams);
  return 1;
}

static int open_arity(lua_State *L) {
  lua_pushcfunction(L, count_parameters);
  return 1;
}

void bind_open_arity(lua_State *L) { bind_preload(L, "moonwarp.arity", open_arity); }
