// Intrinsics as Lua values. Maths and casts are computed here, in doubles; the rest are methods of
// the running coroutine's thread context.
#include "bind/builtin.h"
#include "bind/core.h"
#include "bind/thread.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const bind_type intrinsic_type;

static void refuse_argument(lua_State *L, int index, const char *name) {
  bool is_complex = bind_is_complex(L, index);
  bind_error(L, "argument %d of %s must be a number, not %s", index, name,
             is_complex ? "a complex value; take its .re, its .im or its :abs()"
                        : luaL_typename(L, index));
}

static void check_number(lua_State *L, int index, const char *name) {
  if (lua_type(L, index) != LUA_TNUMBER) refuse_argument(L, index, name);
}

static uint64_t check_bits(lua_State *L, const char *name) {
  check_number(L, 1, name);
  int whole;
  lua_Integer bits = lua_tointegerx(L, 1, &whole);
  if (!whole) bind_error(L, "argument 1 of %s has no integer representation", name);
  return (uint64_t)bits;
}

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

static void push_magnitude(lua_State *L, bool keeps_integers) {
  if (!keeps_integers || !lua_isinteger(L, 1)) {
    lua_pushnumber(L, fabs(lua_tonumber(L, 1)));
    return;
  }
  lua_Integer x = lua_tointeger(L, 1);
  lua_pushinteger(L, x < 0 ? (lua_Integer)(0 - (uint64_t)x) : x);
}

static void push_float_bits(lua_State *L, base_dtype type) {
  int64_t bits = 0;
  bind_push_cast(L, 1, type);
  base_store_float(type, &bits, lua_tonumber(L, -1));
  lua_pushinteger(L, bits);
}

static int count_bits(const compiler_intrinsic *row, uint64_t bits) {
  int width = 8 * base_dtypes[row->dtype].size;
  uint64_t at_top = bits << (64 - width);
  if (row->op == IR_POPCOUNT) return __builtin_popcountll(at_top);
  return at_top ? __builtin_clzll(at_top) : width;
}

static void push_from_bits(lua_State *L, const compiler_intrinsic *row) {
  uint64_t bits = check_bits(L, row->name);
  lua_pushnumber(L, base_load_float(row->dtype, &bits));
}

static void push_math(lua_State *L, ir_math function) {
  double operands[IR_MAX_MATH_OPERANDS] = {0};
  for (int i = 0; i < ir_maths[function].operands; i++) operands[i] = lua_tonumber(L, i + 1);
  lua_pushnumber(L, ir_evaluate_math(function, operands));
}

// Pushes the result of an intrinsic that is a function of numbers alone; false for any other.
static bool push_value(lua_State *L, const compiler_intrinsic *row) {
  if (row->lowering == LOWER_CAST) {
    if (!bind_can_cast(L, 1, row->dtype)) refuse_argument(L, 1, row->name);
    bind_push_cast(L, 1, row->dtype);
    return true;
  }
  if (row->lowering == LOWER_COMPLEX && lua_isnil(L, -1) && lua_gettop(L) == 2) lua_pop(L, 1);
  int count = lua_gettop(L);
  switch (row->lowering) {
  case LOWER_MATH: push_math(L, row->math); break;
  case LOWER_ABS: push_magnitude(L, true); break;
  case LOWER_FLOAT_ABS: push_magnitude(L, false); break;
  case LOWER_EXTREME: push_extreme(L, row->op == IR_MIN); break;
  case LOWER_TO_BITS: push_float_bits(L, row->dtype); break;
  case LOWER_FROM_BITS: push_from_bits(L, row); break;
  case LOWER_COUNT_BITS: lua_pushinteger(L, count_bits(row, check_bits(L, row->name))); break;
  case LOWER_COMPLEX: bind_push_complex(L, lua_tonumber(L, 1), lua_tonumber(L, 2)); break;
  case LOWER_UNROLL: lua_pushvalue(L, 1); break;
  default: return false;
  }
  // Anything but a number was read harmlessly above, and its result goes no further.
  for (int i = 1; i <= count; i++) check_number(L, i, row->name);
  return true;
}

static const compiler_intrinsic *check_intrinsic(lua_State *L) {
  return *(const compiler_intrinsic **)bind_check(L, 1, &intrinsic_type);
}

static int return_all(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  return lua_gettop(L);
}

// Leaves the value on top if it is a function, and otherwise pops it.
static bool keep_function(lua_State *L) {
  if (lua_isfunction(L, -1) || bind_test(L, -1, &intrinsic_type)) return true;
  lua_pop(L, 1);
  return false;
}

static bool push_metamethod(lua_State *L, int index, const char *name) {
  return luaL_getmetafield(L, index, name) != LUA_TNIL && keep_function(L);
}

static bool push_method(lua_State *L, int index, const compiler_intrinsic *row) {
  lua_pushstring(L, row->name);
  lua_rawget(L, index);
  if (keep_function(L) || push_metamethod(L, index, row->name)) return true;
  char event[COMPILER_ADVICE_BYTES];
  snprintf(event, sizeof event, "__%s", row->name);
  if (compiler_has_own_event(row) && push_metamethod(L, index, event)) return true;
  lua_getfield(L, index, row->name);
  return keep_function(L);
}

static bool has_operators(lua_State *L, const compiler_intrinsic *row) {
  int count = lua_gettop(L);
  for (const char *const *event = row->operators; *event; event++) {
    int i = 1;
    while (i <= count && !(lua_istable(L, i) && luaL_getmetafield(L, i, *event) != LUA_TNIL)) i++;
    if (i > count) return false;
    lua_pop(L, 1);
  }
  return row->operators[0] != NULL;
}

static int push_fallbacks(lua_State *L) {
  bind_builtin_require(L, COMPILER_FALLBACKS);
  return 1;
}

// Pushes what stands in for an intrinsic that is given a table: see compiler_takes_objects. Complex
// values have their own refusals, and the casts know them.
static bool push_stand_in(lua_State *L, const compiler_intrinsic *row) {
  int lacking = 0; // the first argument that could be given a method
  for (int i = 1, count = lua_gettop(L); i <= count; i++) {
    if (!lua_istable(L, i) || (row->lowering == LOWER_CAST && bind_is_complex(L, i))) continue;
    if (push_method(L, i, row)) return true;
    if (!lacking && !bind_is_complex(L, i)) lacking = i;
  }
  if (!lacking) return false;
  if (!has_operators(L, row)) {
    char advice[COMPILER_ADVICE_BYTES];
    bind_error(L, "argument %d of %s must be a number, not table; %s", lacking, row->name,
               compiler_advise_method(row, advice));
  }
  push_fallbacks(L);
  lua_getfield(L, -1, row->name);
  lua_remove(L, -2);
  return true;
}

static int call_top(lua_State *L, int results) {
  lua_insert(L, 1);
  lua_callk(L, lua_gettop(L) - 1, results, 0, return_all);
  return lua_gettop(L);
}

static bool has_buffer(lua_State *L, int count) {
  for (int i = 1; i <= count; i++)
    if (lua_type(L, i) == LUA_TUSERDATA && bind_test_buffer(L, i)) return true;
  return false;
}

static int call(lua_State *L) {
  const compiler_intrinsic *row = check_intrinsic(L);
  lua_remove(L, 1);
  int count = lua_gettop(L);
  if (count < row->least_args || count > row->most_args)
    bind_error(L, "%s(%s) was given %d argument%s", row->name, row->manual.params, count,
               count == 1 ? "" : "s");
  if (has_buffer(L, count) && bind_operate(L, row->name)) return 1;
  if (compiler_takes_objects(row) && push_stand_in(L, row)) return call_top(L, 1);
  if (push_value(L, row)) return 1;
  bind_push_context(L, row->name);
  lua_getfield(L, -1, row->name);
  bind_gate_unwrap(L); // the arguments have been counted
  lua_insert(L, -2);
  lua_insert(L, 1);
  return call_top(L, LUA_MULTRET);
}

static const char *const fields[] = {"name", "cuda", "group", "params", "doc", NULL};

static int index_field(lua_State *L) {
  const compiler_intrinsic *row = check_intrinsic(L);
  const char *const values[] = {row->name, row->manual.cuda, row->manual.group, row->manual.params,
                                row->manual.doc};
  if (lua_type(L, 2) != LUA_TSTRING) return 0;
  for (int i = 0; fields[i]; i++) {
    if (strcmp(fields[i], lua_tostring(L, 2)) != 0) continue;
    lua_pushstring(L, values[i]);
    return 1;
  }
  return 0;
}

static int to_string(lua_State *L) {
  const compiler_intrinsic *row = check_intrinsic(L);
  lua_pushfstring(L, "intrinsic %s(%s)", row->name, row->manual.params);
  return 1;
}

static compiler_object inspect(void *object) {
  return (compiler_object){.kind = COMPILER_INTRINSIC,
                           .intrinsic = *(const compiler_intrinsic **)object};
}

static const luaL_Reg metamethods[] = {{"__call", call}, {"__tostring", to_string}, {NULL, NULL}};

static const bind_type intrinsic_type = {.name = "intrinsic",
                                         .metamethods = metamethods,
                                         .index = index_field,
                                         .fields = fields,
                                         .inspect = inspect};

// This is also `moonwarp.intrinsics`, for built-in code that must not use what a script has put in
// their place.
static int push_intrinsics(lua_State *L) {
  lua_createtable(L, 0, compiler_intrinsic_count);
  for (int id = 0; id < compiler_intrinsic_count; id++) {
    const compiler_intrinsic **object =
        (const compiler_intrinsic **)bind_new(L, &intrinsic_type, sizeof *object, 0);
    *object = &compiler_intrinsics[id];
    lua_setfield(L, -2, compiler_intrinsics[id].name);
  }
  return 1;
}

void bind_open_intrinsics(lua_State *L) {
  bind_define(L, &intrinsic_type);
  lua_pushcfunction(L, push_fallbacks);
  lua_setfield(L, LUA_REGISTRYINDEX, COMPILER_FALLBACKS);
  bind_preload(L, "moonwarp.intrinsics", push_intrinsics);
  push_intrinsics(L);
  for (int id = 0; id < compiler_intrinsic_count; id++) {
    lua_getfield(L, -1, compiler_intrinsics[id].name);
    lua_setfield(L, -3, compiler_intrinsics[id].name);
  }
  lua_setfield(L, -2, "intrinsics");
}
