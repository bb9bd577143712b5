// Elements as Lua values: what the host reads from a buffer, what it may store in one, and casts.
#include "bind/core.h"

static bool is_boolean(base_dtype dtype) { return base_dtypes[dtype].encoding == BASE_BOOLEAN; }

static bool is_complex(base_dtype dtype) { return base_dtypes[dtype].encoding == BASE_COMPLEX; }

// All of `bytes` is read before anything is allocated, since a finalizer may free it.
void bind_push_element(lua_State *L, base_dtype dtype, const void *bytes) {
  if (base_dtypes[dtype].is_float) {
    lua_pushnumber(L, base_load_float(dtype, bytes));
  } else if (base_dtypes[dtype].is_integer) {
    lua_pushinteger(L, base_load_integer(dtype, bytes));
  } else if (is_boolean(dtype)) {
    lua_pushboolean(L, *(const char *)bytes != 0);
  } else {
    base_dtype part = base_dtype_part(dtype);
    bind_push_complex(L, base_load_float(part, bytes),
                      base_load_float(part, (const char *)bytes + base_dtypes[part].size));
  }
}

// An integer is rounded here, since by way of a double it could be rounded twice.
static double number_for(lua_State *L, int index, base_dtype dtype) {
  return lua_isinteger(L, index) ? base_round_integer(dtype, lua_tointeger(L, index))
                                 : lua_tonumber(L, index);
}

static bool store_complex(lua_State *L, int index, base_dtype part, char *bytes) {
  double parts[2] = {0};
  if (lua_type(L, index) == LUA_TNUMBER)
    parts[0] = number_for(L, index, part);
  else if (!bind_to_complex(L, index, parts))
    return false;
  base_store_float(part, bytes, parts[0]);
  base_store_float(part, bytes + base_dtypes[part].size, parts[1]);
  return true;
}

bool bind_store_element(lua_State *L, int index, base_dtype dtype, void *bytes) {
  if (is_complex(dtype)) return store_complex(L, index, base_dtype_part(dtype), bytes);
  if (lua_type(L, index) != (is_boolean(dtype) ? LUA_TBOOLEAN : LUA_TNUMBER)) return false;
  int whole = 1;
  if (base_dtypes[dtype].is_float)
    base_store_float(dtype, bytes, number_for(L, index, dtype));
  else if (is_boolean(dtype))
    *(char *)bytes = (char)lua_toboolean(L, index);
  else
    base_store_integer(dtype, bytes, lua_tointegerx(L, index, &whole));
  return whole;
}

const char *bind_explain_refusal(lua_State *L, int index, base_dtype dtype) {
  int type = lua_type(L, index);
  bool has_parts = bind_is_complex(L, index);
  if (is_boolean(dtype))
    return type == LUA_TNUMBER || has_parts ? "it is not a boolean; use the cast mw.bool"
                                            : "it is not a boolean";
  if (has_parts) return "it is not a real number; take its .re, its .im or its :abs()";
  if (type == LUA_TNUMBER) return "it has no integer representation; use //, math.floor or a cast";
  if (type != LUA_TBOOLEAN) return "it is not a number";
  return lua_pushfstring(L, "it is not a number; use the cast mw.%s", base_dtypes[dtype].name);
}

int bind_refuse_element(lua_State *L, int index, base_dtype dtype, const char *where) {
  index = lua_absindex(L, index);
  const char *reason = bind_explain_refusal(L, index, dtype);
  return bind_error(L, "cannot store %s%s in a buffer of %s: %s", bind_push_found(L, index), where,
                    base_dtypes[dtype].name, reason);
}

void bind_check_element(lua_State *L, int index, base_dtype dtype, void *bytes) {
  const rt_arg *param = bind_test(L, index, &bind_param_type);
  if (param) bind_push_scalar(L, param);
  int value = param ? -1 : index;
  if (!bind_store_element(L, value, dtype, bytes)) bind_refuse_element(L, value, dtype, "");
  if (param) lua_pop(L, 1);
}

bool bind_can_cast(lua_State *L, int index, base_dtype type) {
  if (lua_type(L, index) == LUA_TNUMBER || lua_isboolean(L, index)) return true;
  return (is_boolean(type) || is_complex(type)) && bind_is_complex(L, index);
}

void bind_push_cast(lua_State *L, int index, base_dtype type) {
  double parts[2] = {0};
  bool is_truth = lua_isboolean(L, index), is_integer = is_truth || lua_isinteger(L, index);
  lua_Integer integer = is_truth ? lua_toboolean(L, index) : lua_tointeger(L, index);
  if (!bind_to_complex(L, index, parts))
    parts[0] = is_integer ? (double)integer : lua_tonumber(L, index);
  if (is_boolean(type)) {
    lua_pushboolean(L, parts[0] != 0 || parts[1] != 0);
  } else if (base_dtypes[type].is_integer) {
    lua_pushinteger(L, is_integer ? base_wrap(type, integer) : base_truncate(type, parts[0]));
  } else {
    base_dtype part = base_dtype_part(type);
    double real = is_integer ? base_round_integer(part, integer) : base_round(part, parts[0]);
    if (is_complex(type))
      bind_push_complex(L, real, base_round(part, parts[1]));
    else
      lua_pushnumber(L, real);
  }
}
