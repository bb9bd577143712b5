// mw.vec2, vec3 and vec4, which load their Lua module at the first call. A kernel cannot call a C
// loader, as bind_forward's functions are, but it can index a lazy table.
#include "bind/bind.h"
#include "bind/builtin.h"

static int load_field(lua_State *L) {
  lua_settop(L, 2);
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_pushvalue(L, 2);
  bind_builtin_require(L, "moonwarp.vector");
  lua_pushvalue(L, 2);
  lua_gettable(L, -2);
  lua_replace(L, -2);
  lua_copy(L, -1, 2);
  lua_rawset(L, 1);
  return 1;
}

void bind_open_vectors(lua_State *L) {
  static const char source[] =
      "local mw, lazy = ... "
      "function mw.vec2(x, y, z, w, more) return lazy.vec2(x, y, z, w, more) end "
      "function mw.vec3(x, y, z, w, more) return lazy.vec3(x, y, z, w, more) end "
      "function mw.vec4(x, y, z, w, more) return lazy.vec4(x, y, z, w, more) end";
  if (luaL_loadbufferx(L, source, sizeof source - 1, "@moonwarp/forward", "t") != LUA_OK)
    lua_error(L);
  lua_pushvalue(L, -2);
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, load_field);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  lua_call(L, 2, 0);
}
