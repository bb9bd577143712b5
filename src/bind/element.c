// Elements as Lua values: what the host reads from a buffer, and what it may store in one.
#include "bind/core.h"

void bind_push_element(lua_State *L, base_dtype dtype, const void *bytes) {
  if (base_dtypes[dtype].is_float)
    lua_pushnumber(L, base_load_float(dtype, bytes));
  else
    lua_pushinteger(L, base_load_integer(dtype, bytes));
}

bool bind_store_element(lua_State *L, int index, base_dtype dtype, void *bytes) {
  if (lua_type(L, index) != LUA_TNUMBER) return false;
  int whole = 1;
  if (base_dtypes[dtype].is_float && lua_isinteger(L, index))
    base_store_float(dtype, bytes, base_round_integer(dtype, lua_tointeger(L, index)));
  else if (base_dtypes[dtype].is_float)
    base_store_float(dtype, bytes, lua_tonumber(L, index));
  else
    base_store_integer(dtype, bytes, lua_tointegerx(L, index, &whole));
  return whole;
}

int bind_refuse_element(lua_State *L, int index, base_dtype dtype, const char *where) {
  bool is_number = lua_type(L, index) == LUA_TNUMBER;
  return bind_error(L, "cannot store %s%s in a buffer of %s%s", bind_push_found(L, index), where,
                    base_dtypes[dtype].name,
                    is_number ? ": it has no integer representation; use //, math.floor or a cast"
                              : ": it is not a number");
}

void bind_check_element(lua_State *L, int index, base_dtype dtype, void *bytes) {
  const rt_arg *param = bind_test(L, index, &bind_param_type);
  if (param) bind_push_scalar(L, param);
  int value = param ? -1 : index;
  if (!bind_store_element(L, value, dtype, bytes)) bind_refuse_element(L, value, dtype, "");
  if (param) lua_pop(L, 1);
}
