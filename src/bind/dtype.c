// `moonwarp.dtypes`: the table of element types, for the built-in modules.
#include "bind/core.h"

void bind_push_dtype(lua_State *L, base_dtype dtype) {
  const base_dtype_info *info = &base_dtypes[dtype];
  lua_createtable(L, 0, 9);
  lua_pushboolean(L, info->is_integer);
  lua_setfield(L, -2, "is_integer");
  lua_pushboolean(L, info->encoding == BASE_BOOLEAN);
  lua_setfield(L, -2, "is_boolean");
  lua_pushboolean(L, info->encoding == BASE_COMPLEX);
  lua_setfield(L, -2, "is_complex");
  bind_set_string(L, "part", base_dtypes[base_dtype_part(dtype)].name);
  lua_pushboolean(L, info->is_float);
  lua_setfield(L, -2, "is_float");
  lua_pushboolean(L, info->is_signed);
  lua_setfield(L, -2, "is_signed");
  bind_set_integer(L, "size", info->size);
  bind_set_integer(L, "fraction_bits", info->fraction_bits);
  bind_set_integer(L, "digits_shown", info->digits_shown);
}

static int open_dtypes(lua_State *L) {
  lua_createtable(L, 0, BASE_DTYPE_COUNT);
  for (base_dtype dtype = 0; dtype < BASE_DTYPE_COUNT; dtype++) {
    bind_push_dtype(L, dtype);
    lua_setfield(L, -2, base_dtypes[dtype].name);
  }
  return 1;
}

void bind_open_dtypes(lua_State *L) { bind_preload(L, "moonwarp.dtypes", open_dtypes); }
