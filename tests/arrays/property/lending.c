// A Lua module that lends memory to Moonwarp, as a host does, for the property test of arrays.
#include <lauxlib.h>
#include <stdint.h>

#include "moonwarp.h"

static void check(lua_State *L, mw_status status) {
  if (status != MW_OK) luaL_error(L, "%s", mw_message(mw_state_of(L)));
}

// lend(address, type, count) -> a buffer of that memory, on the current device
static int lend(lua_State *L) {
  mw_array array = {.data = (void *)(uintptr_t)luaL_checkinteger(L, 1),
                    .type = luaL_checkstring(L, 2),
                    .rank = 1,
                    .shape = {luaL_checkinteger(L, 3)}};
  mw_value value = {.kind = MW_BUFFER};
  check(L, mw_buffer_lend(mw_state_of(L), &array, NULL, NULL, &value.buffer));
  mw_status status = mw_push(L, &value);
  mw_buffer_drop(value.buffer);
  check(L, status);
  return 1;
}

// host_address(b) -> where the host reaches a buffer's elements
static int host_address(lua_State *L) {
  mw_value value;
  mw_array array;
  check(L, mw_get(L, 1, &value));
  luaL_argcheck(L, value.kind == MW_BUFFER, 1, "buffer expected");
  mw_status status = mw_buffer_describe(value.buffer, &array);
  mw_buffer_drop(value.buffer);
  check(L, status);
  lua_pushinteger(L, (lua_Integer)(uintptr_t)array.host);
  return 1;
}

MW_API int luaopen_lending(lua_State *L) {
  static const luaL_Reg functions[] = {{"lend", lend}, {"host_address", host_address}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
