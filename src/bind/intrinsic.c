// Intrinsics as Lua values. Maths and casts are computed here, in doubles; the rest are methods of
// the running coroutine's thread context.
#include "bind/thread.h"

#include <math.h>
#include <string.h>

static const bind_type intrinsic_type;

static lua_Number check_number(lua_State *L, int index, const char *name) {
  if (lua_type(L, index) != LUA_TNUMBER)
    bind_error(L, "argument %d of %s must be a number, not %s", index, name,
               luaL_typename(L, index));
  return lua_tonumber(L, index);
}

static uint64_t check_bits(lua_State *L, const char *name) {
  check_number(L, 1, name);
  int whole;
  lua_Integer bits = lua_tointegerx(L, 1, &whole);
  if (!whole) bind_error(L, "argument 1 of %s has no integer representation", name);
  return (uint64_t)bits;
}

static double rsqrt_double(double x) { return 1 / sqrt(x); }

static double (*const unary[INTRINSIC_COUNT])(double) = {
    [INTRINSIC_sqrt] = sqrt, [INTRINSIC_rsqrt] = rsqrt_double,
    [INTRINSIC_fabs] = fabs, [INTRINSIC_floor] = floor,
    [INTRINSIC_ceil] = ceil, [INTRINSIC_round] = round,
    [INTRINSIC_sin] = sin,   [INTRINSIC_cos] = cos,
    [INTRINSIC_tan] = tan,   [INTRINSIC_exp] = exp,
    [INTRINSIC_log] = log,   [INTRINSIC_tanh] = tanh,
    [INTRINSIC_erf] = erf,   [INTRINSIC_abs] = fabs,
};

// As on a GPU, a NaN loses to any number and -0.0 is below 0.0.
static void push_extreme(lua_State *L, bool smaller) {
  if (lua_isinteger(L, 1) && lua_isinteger(L, 2)) {
    lua_pushvalue(L, (lua_tointeger(L, 1) < lua_tointeger(L, 2)) == smaller ? 1 : 2);
    return;
  }
  double x = lua_tonumber(L, 1), y = lua_tonumber(L, 2);
  if (x == y)
    lua_pushnumber(L, (signbit(x) != 0) == smaller ? x : y);
  else
    lua_pushnumber(L, isnan(y) || (!isnan(x) && (x < y) == smaller) ? x : y);
}

void bind_push_cast(lua_State *L, int index, base_dtype type) {
  bool is_integer = lua_isinteger(L, index);
  if (!base_dtypes[type].is_float)
    lua_pushinteger(L, is_integer ? base_wrap(type, lua_tointeger(L, index))
                                  : base_truncate(type, lua_tonumber(L, index)));
  else if (is_integer && type == BASE_F32)
    lua_pushnumber(L, (float)lua_tointeger(L, index)); // by way of a double it would round twice
  else
    lua_pushnumber(L, base_round(type, lua_tonumber(L, index)));
}

static void push_float_bits(lua_State *L, base_dtype type, base_dtype bits_type) {
  char element[8];
  bind_push_cast(L, 1, type);
  base_store_float(type, element, lua_tonumber(L, -1));
  lua_pushinteger(L, base_load_integer(bits_type, element));
}

static void push_from_bits(lua_State *L, compiler_intrinsic id, uint64_t bits) {
  uint32_t low = (uint32_t)bits;
  switch (id) {
  case INTRINSIC_bits_float: lua_pushnumber(L, base_load_float(BASE_F32, &low)); break;
  case INTRINSIC_bits_float64: lua_pushnumber(L, base_load_float(BASE_F64, &bits)); break;
  case INTRINSIC_popcount: lua_pushinteger(L, __builtin_popcount(low)); break;
  case INTRINSIC_popcount64: lua_pushinteger(L, __builtin_popcountll(bits)); break;
  case INTRINSIC_clz: lua_pushinteger(L, low ? __builtin_clz(low) : 32); break;
  default: lua_pushinteger(L, bits ? __builtin_clzll(bits) : 64); break;
  }
}

static void push_value(lua_State *L, compiler_intrinsic id) {
  const char *name = compiler_intrinsics[id].name;
  double x[3] = {0};
  for (int i = 1; i <= lua_gettop(L); i++) x[i - 1] = check_number(L, i, name);
  if (id == INTRINSIC_abs && lua_isinteger(L, 1)) {
    uint64_t bits = (uint64_t)lua_tointeger(L, 1);
    lua_pushinteger(L, (lua_Integer)(x[0] < 0 ? 0 - bits : bits));
  } else if (unary[id]) {
    lua_pushnumber(L, unary[id](x[0]));
  } else if (id >= INTRINSIC_i8 && id <= INTRINSIC_f64) {
    bind_push_cast(L, 1, (base_dtype)(id - INTRINSIC_i8));
  } else {
    switch (id) {
    case INTRINSIC_pow: lua_pushnumber(L, pow(x[0], x[1])); break;
    case INTRINSIC_fma: lua_pushnumber(L, fma(x[0], x[1], x[2])); break;
    case INTRINSIC_min:
    case INTRINSIC_max: push_extreme(L, id == INTRINSIC_min); break;
    case INTRINSIC_float_bits: push_float_bits(L, BASE_F32, BASE_U32); break;
    case INTRINSIC_float_bits64: push_float_bits(L, BASE_F64, BASE_I64); break;
    case INTRINSIC_unroll: break;
    default: push_from_bits(L, id, check_bits(L, name)); break;
    }
  }
}

// The manual's parameter list is the rule: names in brackets are optional, and "..." is any number.
static void check_count(lua_State *L, const compiler_intrinsic_info *info) {
  int least = 0, most = 0, count = lua_gettop(L);
  bool optional = false, in_name = false;
  for (const char *at = info->params; *at; at++) {
    bool is_name = !strchr(" ,[].", *at);
    optional |= *at == '[';
    if (is_name && !in_name) {
      most++;
      least += !optional;
    }
    in_name = is_name;
  }
  if (count < least || (count > most && !strchr(info->params, '.')))
    bind_error(L, "%s(%s) was given %d argument%s", info->name, info->params, count,
               count == 1 ? "" : "s");
}

static int return_all(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  return lua_gettop(L);
}

static int call(lua_State *L) {
  compiler_intrinsic id = *(compiler_intrinsic *)bind_check(L, 1, &intrinsic_type);
  const compiler_intrinsic_info *info = &compiler_intrinsics[id];
  lua_remove(L, 1);
  check_count(L, info);
  if (!strcmp(info->group, "maths") || !strcmp(info->group, "cast") || id == INTRINSIC_unroll) {
    push_value(L, id);
    return 1;
  }
  bind_push_context(L, info->name);
  lua_getfield(L, -1, info->name);
  lua_insert(L, -2);
  lua_rotate(L, 1, 2);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
}

static const char *const fields[] = {"name", "cuda", "group", "params", "doc", NULL};

static int index_field(lua_State *L) {
  const compiler_intrinsic_info *info =
      &compiler_intrinsics[*(compiler_intrinsic *)bind_check(L, 1, &intrinsic_type)];
  const char *const values[] = {info->name, info->cuda, info->group, info->params, info->doc};
  if (lua_type(L, 2) != LUA_TSTRING) return 0;
  for (int i = 0; fields[i]; i++) {
    if (strcmp(fields[i], lua_tostring(L, 2)) != 0) continue;
    lua_pushstring(L, values[i]);
    return 1;
  }
  return 0;
}

static int to_string(lua_State *L) {
  const compiler_intrinsic_info *info =
      &compiler_intrinsics[*(compiler_intrinsic *)bind_check(L, 1, &intrinsic_type)];
  lua_pushfstring(L, "intrinsic %s(%s)", info->name, info->params);
  return 1;
}

static compiler_object inspect(void *object) {
  return (compiler_object){.kind = COMPILER_INTRINSIC, .intrinsic = *(compiler_intrinsic *)object};
}

static const luaL_Reg metamethods[] = {{"__call", call}, {"__tostring", to_string}, {NULL, NULL}};

static const bind_type intrinsic_type = {.name = "intrinsic",
                                         .metamethods = metamethods,
                                         .index = index_field,
                                         .fields = fields,
                                         .inspect = inspect};

void bind_open_intrinsics(lua_State *L) {
  bind_define(L, &intrinsic_type);
  lua_createtable(L, 0, INTRINSIC_COUNT);
  for (int id = 0; id < INTRINSIC_COUNT; id++) {
    compiler_intrinsic *object = bind_new(L, &intrinsic_type, sizeof *object, 0);
    *object = (compiler_intrinsic)id;
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, compiler_intrinsics[id].name);
    lua_setfield(L, -3, compiler_intrinsics[id].name);
  }
  lua_setfield(L, -2, "intrinsics");
}
