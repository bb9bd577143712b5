// mw.cuda_function: a CUDA C++ device function that Lua kernels call, with its twin in Lua.
#include "bind/core.h"

#include <string.h>

enum { TWIN = 1, SOURCE, NAME }; // user values, which keep the strings alive

// The name is also the file name of its source, and NVRTC crashes on a very long one.
enum { LONGEST_NAME = 1024 };

static const bind_type foreign_type;

// The name is written into generated code, so it is only an identifier, perhaps in a namespace.
static bool is_qualified_name(const char *name) {
  for (;;) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (length == 0 || (*name >= '0' && *name <= '9')) return false;
    if (strncmp(name + length, "::", 2) != 0) return name[length] == '\0';
    name += length + 2;
  }
}

static base_dtype check_type(lua_State *L, int index) {
  base_dtype dtype = bind_check_dtype(L, index);
  const base_dtype_info *info = &base_dtypes[dtype];
  if (!info->is_integer && (!info->is_float || info->size == 1))
    bind_error(L, "a CUDA function cannot take or give %s; use %s, and :reinterpret an array",
               info->name, info->size == 1 ? "u8" : base_dtypes[base_dtype_part(dtype)].name);
  return dtype;
}

static void read_params(lua_State *L, compiler_foreign *foreign) {
  enum { MOST = sizeof foreign->params / sizeof *foreign->params };
  if (lua_getfield(L, 1, "params") != LUA_TNIL && !lua_istable(L, 3))
    bind_error(L, "'params' must be a list such as {\"f32\", \"u32*\"}, got %s",
               bind_push_found(L, 3));
  bind_list params = lua_isnil(L, 3) ? (bind_list){0} : bind_check_list(L, 3, "'params'");
  if (params.length > MOST) bind_error(L, "a CUDA function has at most %d parameters", MOST);
  foreign->param_count = (int)params.length;
  for (int i = 0; i < foreign->param_count; i++) {
    bind_list_push(L, &params, i + 1);
    const char *type = bind_check_text(L, 4, "a parameter's type");
    size_t length = strlen(type);
    foreign->params[i].is_pointer = length > 0 && type[length - 1] == '*';
    lua_pushlstring(L, type, length - foreign->params[i].is_pointer);
    foreign->params[i].type = check_type(L, 5);
    lua_settop(L, 3);
  }
  lua_settop(L, 2);
}

static int make_foreign(lua_State *L) {
  static const char *const keys[] = {"name", "source", "params", "result", "lua", NULL};
  if (bind_get_state(L)->restricted) bind_error(L, "a restricted script cannot use CUDA C++");
  if (!lua_istable(L, 1) || lua_gettop(L) != 1)
    bind_error(L, "cuda_function takes one table: {name =, source =, params =, result =, lua =}");
  bind_check_keys(L, 1, "cuda_function option", keys);
  compiler_foreign *foreign = bind_new(L, &foreign_type, sizeof *foreign, NAME);
  lua_getfield(L, 1, "name");
  foreign->name = bind_check_text(L, 3, "a CUDA function's 'name'");
  lua_setiuservalue(L, 2, NAME);
  if (strlen(foreign->name) > LONGEST_NAME)
    bind_error(L, "a CUDA function's name has at most %d bytes", LONGEST_NAME);
  if (!is_qualified_name(foreign->name))
    bind_error(L, "'%s' is not a C++ function's name, such as 'scale' or 'mine::scale'",
               foreign->name);
  bool built_in = lua_getfield(L, 1, "source") == LUA_TNIL;
  foreign->source = built_in ? "" : bind_check_text(L, 3, "a CUDA function's 'source'");
  lua_setiuservalue(L, 2, SOURCE);
  read_params(L, foreign);
  foreign->has_result = lua_getfield(L, 1, "result") != LUA_TNIL;
  if (foreign->has_result) foreign->result = check_type(L, 3);
  if (lua_getfield(L, 1, "lua") != LUA_TNIL && !lua_isfunction(L, 4))
    bind_error(L, "'lua' must be a function, got %s", bind_push_found(L, 4));
  lua_setiuservalue(L, 2, TWIN);
  lua_settop(L, 2);
  return 1;
}

static int finish_call(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  const compiler_foreign *foreign = lua_touserdata(L, 1);
  if (!foreign->has_result) return 0;
  if (lua_type(L, 2) != LUA_TNUMBER)
    bind_error(L, "the 'lua' function of '%s' must return a number", foreign->name);
  bind_push_cast(L, 2, foreign->result);
  return 1;
}

// On the host and on the `lua` device, where the twin may yield at a barrier.
static int call_twin(lua_State *L) {
  const compiler_foreign *foreign = bind_check(L, 1, &foreign_type);
  int count = lua_gettop(L) - 1;
  if (count != foreign->param_count)
    bind_error(L, "'%s' takes %d arguments, not %d", foreign->name, foreign->param_count, count);
  for (int i = 0; i < count; i++) {
    if (foreign->params[i].is_pointer) continue;
    if (lua_type(L, i + 2) != LUA_TNUMBER)
      bind_error(L, "argument %d of %s must be a number, not %s", i + 1, foreign->name,
                 bind_type_name(L, i + 2));
    bind_push_cast(L, i + 2, foreign->params[i].type);
    lua_replace(L, i + 2);
  }
  if (lua_getiuservalue(L, 1, TWIN) == LUA_TNIL)
    bind_error(L,
               "'%s' is CUDA C++, which this device cannot call; give mw.cuda_function a 'lua' "
               "function to use instead, or run on cuda or sim",
               foreign->name);
  lua_insert(L, 2);
  lua_callk(L, count, 1, 0, finish_call);
  return finish_call(L, LUA_OK, 0);
}

static int spell_foreign(lua_State *L) {
  const compiler_foreign *foreign = bind_check(L, 1, &foreign_type);
  lua_pushfstring(L, "cuda_function %s(", foreign->name);
  for (int i = 0; i < foreign->param_count; i++) {
    lua_pushfstring(L, "%s%s%s", i ? ", " : "", base_dtypes[foreign->params[i].type].name,
                    foreign->params[i].is_pointer ? "*" : "");
    lua_concat(L, 2);
  }
  lua_pushfstring(L, foreign->has_result ? ") -> %s" : ")", base_dtypes[foreign->result].name);
  lua_concat(L, 2);
  return 1;
}

static compiler_object inspect_foreign(void *object) {
  return (compiler_object){.kind = COMPILER_FOREIGN, .foreign = object};
}

static const luaL_Reg metamethods[] = {
    {"__call", call_twin}, {"__tostring", spell_foreign}, {NULL, NULL}};

static const bind_type foreign_type = {
    .name = "cuda_function", .metamethods = metamethods, .inspect = inspect_foreign};

void bind_open_foreign(lua_State *L) {
  static const luaL_Reg functions[] = {{"cuda_function", make_foreign}, {NULL, NULL}};
  bind_functions(L, functions);
}
