// Fills in the tables that the library gives to scripts.
#include "bind/core.h"

void bind_set_string(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}

void bind_set_integer(lua_State *L, const char *key, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, key);
}

void bind_set_number(lua_State *L, const char *key, lua_Number value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, key);
}

void bind_set_triple(lua_State *L, const char *key, const uint32_t values[3]) {
  lua_createtable(L, 3, 0);
  for (int axis = 0; axis < 3; axis++) {
    lua_pushinteger(L, values[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
  lua_setfield(L, -2, key);
}
