// A Lua function that lends memory to Moonwarp, as a host does, for the property test of arrays.
#include <lauxlib.h>
#include <stdint.h>

#include "moonwarp.h"

// lend(address, type, count) -> a buffer of that memory, on the current device
MW_API int lend(lua_State *L) {
  void *data = (void *)(uintptr_t)luaL_checkinteger(L, 1); // NOLINT(performance-no-int-to-ptr)
  mw_array array = {
      .data = data, .type = luaL_checkstring(L, 2), .rank = 1, .shape = {luaL_checkinteger(L, 3)}};
  mw_value value = {.kind = MW_BUFFER};
  mw_status status = mw_buffer_lend(mw_state_of(L), &array, NULL, NULL, &value.buffer);
  if (status == MW_OK) status = mw_push(L, &value);
  mw_buffer_drop(value.buffer);
  return status == MW_OK ? 1 : luaL_error(L, "%s", mw_message(mw_state_of(L)));
}
