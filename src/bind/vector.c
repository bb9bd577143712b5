// Vectors, matrices, quaternions, tiles, mw.clamp and mw.lerp, whose Lua modules are loaded at the
// first call. A kernel cannot call a C loader, as bind_forward's functions are, but it can index a
// lazy table.
#include "bind/builtin.h"
#include "bind/core.h"
#include "bind/thread.h"

#include <string.h>

// Each name is a field of its module. A constructor's class is in the module's `classes`.
static const struct {
  const char *name, *module;
} exports[] = {
    {"vec2", "moonwarp.vector"},     {"vec3", "moonwarp.vector"},    {"vec4", "moonwarp.vector"},
    {"mat2", "moonwarp.matrix"},     {"mat3", "moonwarp.matrix"},    {"mat4", "moonwarp.matrix"},
    {"quat", "moonwarp.quaternion"}, {"clamp", "moonwarp.blend"},    {"lerp", "moonwarp.blend"},
    {"tile", "moonwarp.tiles"},      {"pipeline", "moonwarp.tiles"},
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

// What follows is `moonwarp.operands`: the few functions that those modules cannot write in Lua.
// Each has a counterpart for kernels, in compiler/front/parts.c.

// refuse(message): raises it at the script's line; a kernel is refused when it is compiled
static int refuse(lua_State *L) { return bind_error(L, "%s", luaL_checkstring(L, 1)); }

// index(key, size, name) -> the key, if it is a whole number from 0 and below the size
static int check_index(lua_State *L) {
  lua_Integer size = luaL_checkinteger(L, 2);
  const char *name = luaL_checkstring(L, 3);
  int is_whole = 0;
  lua_Integer index = lua_type(L, 1) == LUA_TNUMBER ? lua_tointegerx(L, 1, &is_whole) : 0;
  if (!is_whole)
    bind_error(L, "the index of a %s must be an integer, not %s", name, bind_push_found(L, 1));
  if (index < 0 || index >= size)
    bind_error(L, "index %I out of bounds for a %s, which counts from 0", index, name);
  lua_pushinteger(L, index);
  return 1;
}

// alike(...) -> those numbers, in the type that their sum would have. In a kernel this keeps an
// untyped float, such as an argument, from being worked on in doubles before it meets an f32.
static int make_alike(lua_State *L) {
  int count = lua_gettop(L), integers = 0;
  for (int i = 1; i <= count; i++) integers += lua_isinteger(L, i);
  for (int i = 1; integers < count && i <= count; i++) {
    if (lua_type(L, i) != LUA_TNUMBER)
      bind_error(L, "a number is needed, not %s", bind_push_found(L, i));
    lua_pushnumber(L, lua_tonumber(L, i));
    lua_replace(L, i);
  }
  return count;
}

// in_kernel() -> whether the caller is a thread of the `lua` device, a mock thread, or compiled
static int in_kernel(lua_State *L) {
  lua_pushboolean(L, bind_is_in_kernel(L));
  return 1;
}

// The compiler knows each by its place in the registry.
static int open_operands(lua_State *L) {
  static const luaL_Reg functions[] = {{"refuse", refuse},
                                       {"index", check_index},
                                       {"alike", make_alike},
                                       {"in_kernel", in_kernel},
                                       {NULL, NULL}};
  for (const luaL_Reg *each = functions; each->name; each++) {
    lua_pushfstring(L, "operands:%s", each->name);
    lua_pushcfunction(L, each->func);
    lua_rawset(L, LUA_REGISTRYINDEX);
  }
  luaL_newlib(L, functions);
  return 1;
}

void bind_open_vectors(lua_State *L) {
  static const char source[] =
      "local lazy, name = ... return function(...) return lazy[name](...) end";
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
  bind_preload(L, "moonwarp.operands", open_operands);
}
