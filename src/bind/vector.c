// Vectors, matrices and quaternions, whose Lua modules are loaded at the first call. A kernel
// cannot call a C loader, as bind_forward's functions are, but it can index a lazy table.
#include "bind/builtin.h"
#include "bind/core.h"

#include <string.h>

// Each name is a field of its module. A constructor's class is in the module's `classes`.
static const struct {
  const char *name, *module;
} exports[] = {
    {"vec2", "moonwarp.vector"},     {"vec3", "moonwarp.vector"}, {"vec4", "moonwarp.vector"},
    {"mat2", "moonwarp.matrix"},     {"mat3", "moonwarp.matrix"}, {"mat4", "moonwarp.matrix"},
    {"quat", "moonwarp.quaternion"},
};

enum { EXPORT_COUNT = sizeof exports / sizeof *exports };

static void push_module_of(lua_State *L, const char *name) {
  int row = 0;
  while (row < EXPORT_COUNT && strcmp(exports[row].name, name) != 0) row++;
  if (row == EXPORT_COUNT) luaL_error(L, "no built-in module has '%s'", name);
  bind_builtin_require(L, exports[row].module);
}

// The lazy table's __index.
static int load_field(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  const char *name = luaL_checkstring(L, 2);
  push_module_of(L, name);
  lua_getfield(L, -1, name);
  lua_pushvalue(L, 2);
  lua_pushvalue(L, -2);
  lua_rawset(L, 1);
  return 1;
}

static int push_class_named(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  push_module_of(L, name);
  lua_getfield(L, -1, "classes");
  lua_getfield(L, -1, name);
  return 1;
}

void bind_open_vectors(lua_State *L) {
  static const char source[] =
      "local lazy, name = ... "
      "return function(x, y, z, w, more, f, g, h, i, j, k, l, m, n, o, p, q) "
      "return lazy[name](x, y, z, w, more, f, g, h, i, j, k, l, m, n, o, p, q) end";
  int mw = lua_gettop(L), forwarder = mw + 1, lazy = mw + 2;
  if (luaL_loadbufferx(L, source, sizeof source - 1, "@moonwarp/forward", "t") != LUA_OK)
    lua_error(L);
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, load_field);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, lazy);
  for (int row = 0; row < EXPORT_COUNT; row++) {
    lua_pushvalue(L, forwarder);
    lua_pushvalue(L, lazy);
    lua_pushstring(L, exports[row].name);
    lua_call(L, 2, 1);
    lua_setfield(L, mw, exports[row].name);
  }
  lua_settop(L, mw);
  lua_pushcfunction(L, push_class_named);
  lua_setfield(L, LUA_REGISTRYINDEX, COMPILER_CLASS_NAMED);
}
