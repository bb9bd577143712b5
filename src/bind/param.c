// Params: scalars that a plan reads anew at each run, and that kernels capture as hidden arguments.
#include "bind/core.h"

compiler_arg bind_scalar_type(const rt_arg *arg) {
  return (compiler_arg){.kind = arg->kind == RT_ARG_INTEGER ? COMPILER_INTEGER
                                : arg->kind == RT_ARG_FLOAT ? COMPILER_FLOAT
                                                            : COMPILER_BOOLEAN};
}

void bind_push_scalar(lua_State *L, const rt_arg *arg) {
  if (arg->kind == RT_ARG_INTEGER)
    lua_pushinteger(L, arg->integer);
  else if (arg->kind == RT_ARG_FLOAT)
    lua_pushnumber(L, arg->number);
  else
    lua_pushboolean(L, (int)arg->integer);
}

static bool store(lua_State *L, int index, rt_arg *param) {
  if (lua_type(L, index) != (param->kind == RT_ARG_BOOLEAN ? LUA_TBOOLEAN : LUA_TNUMBER))
    return false;
  int whole;
  lua_Integer integer = lua_tointegerx(L, index, &whole), again;
  lua_Number number = lua_tonumber(L, index);
  if (param->kind == RT_ARG_BOOLEAN) {
    param->integer = lua_toboolean(L, index);
  } else if (param->kind == RT_ARG_INTEGER) {
    if (!whole) return false;
    param->integer = integer;
  } else {
    bool loses_digits = whole && !(lua_numbertointeger(number, &again) && again == integer);
    if (loses_digits) return false;
    param->number = number;
  }
  return true;
}

static int make_param(lua_State *L) {
  lua_settop(L, 1);
  rt_arg *param = bind_new(L, &bind_param_type, sizeof *param, 0);
  param->kind = lua_isboolean(L, 1)   ? RT_ARG_BOOLEAN
                : lua_isinteger(L, 1) ? RT_ARG_INTEGER
                                      : RT_ARG_FLOAT;
  if (!store(L, 1, param))
    bind_error(L, "a param holds a number or a boolean, got %s", bind_push_found(L, 1));
  return 1;
}

static int set_param(lua_State *L) {
  static const char *const kinds[] = {"an integer", "a float", "a boolean"};
  rt_arg *param = bind_check(L, 1, &bind_param_type);
  if (rt_plan_is_recording(bind_get_state(L)->context))
    bind_error(L, "cannot set a param while a plan is being recorded; set it before a run");
  if (!store(L, 2, param))
    bind_error(L, "the param holds %s, and cannot hold %s%s", kinds[param->kind],
               bind_push_found(L, 2),
               param->kind == RT_ARG_INTEGER && lua_type(L, 2) == LUA_TNUMBER
                   ? "; make it from a float, as in mw.param(1.0)"
                   : "");
  lua_settop(L, 1);
  return 1;
}

static int get_param(lua_State *L) {
  bind_push_scalar(L, bind_check(L, 1, &bind_param_type));
  return 1;
}

static int spell_param(lua_State *L) {
  get_param(L);
  lua_pushfstring(L, "param(%s)", luaL_tolstring(L, lua_gettop(L), NULL));
  return 1;
}

// Operators act on the value, so a kernel that captures a param also runs as plain Lua.
static void unwrap_operands(lua_State *L) {
  lua_settop(L, 2);
  for (int index = 1; index <= 2; index++) {
    const rt_arg *param = bind_test(L, index, &bind_param_type);
    if (!param) continue;
    bind_push_scalar(L, param);
    lua_replace(L, index);
  }
}

// With a buffer, it stays a param, for a plan to read at each run.
static int compute(lua_State *L) {
  if (bind_test_buffer(L, 2) && luaL_getmetafield(L, 2, lua_tostring(L, lua_upvalueindex(2)))) {
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 1);
    return 1;
  }
  unwrap_operands(L);
  lua_arith(L, (int)lua_tointeger(L, lua_upvalueindex(1)));
  return 1;
}

static int compare(lua_State *L) {
  unwrap_operands(L);
  lua_pushboolean(L, lua_compare(L, 1, 2, (int)lua_tointeger(L, lua_upvalueindex(1))));
  return 1;
}

static compiler_object inspect_param(void *object) {
  return (compiler_object){.kind = COMPILER_HIDDEN, .arg = bind_scalar_type(object)};
}

static const luaL_Reg methods[] = {{"set", set_param}, {"get", get_param}, {NULL, NULL}};
static const luaL_Reg metamethods[] = {{"__tostring", spell_param}, {NULL, NULL}};
const bind_type bind_param_type = {"param", methods, metamethods, NULL, NULL, inspect_param};

void bind_open_param(lua_State *L) {
  static const struct {
    const char *name;
    lua_CFunction apply;
    int code;
  } operators[] = {
      {"__add", compute, LUA_OPADD},   {"__sub", compute, LUA_OPSUB},
      {"__mul", compute, LUA_OPMUL},   {"__div", compute, LUA_OPDIV},
      {"__idiv", compute, LUA_OPIDIV}, {"__mod", compute, LUA_OPMOD},
      {"__pow", compute, LUA_OPPOW},   {"__unm", compute, LUA_OPUNM},
      {"__band", compute, LUA_OPBAND}, {"__bor", compute, LUA_OPBOR},
      {"__bxor", compute, LUA_OPBXOR}, {"__bnot", compute, LUA_OPBNOT},
      {"__shl", compute, LUA_OPSHL},   {"__shr", compute, LUA_OPSHR},
      {"__lt", compare, LUA_OPLT},     {"__le", compare, LUA_OPLE},
  };
  static const luaL_Reg functions[] = {{"param", make_param}, {NULL, NULL}};
  bind_define(L, &bind_param_type);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &bind_param_type);
  for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
    lua_pushinteger(L, operators[i].code);
    lua_pushstring(L, operators[i].name);
    lua_pushcclosure(L, operators[i].apply, 2);
    lua_setfield(L, -2, operators[i].name);
  }
  lua_pop(L, 1);
  bind_functions(L, functions);
}
