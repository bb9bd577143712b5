// mw.cuda_function: a CUDA C++ device function that Lua kernels call, with its twin in Lua.
#include "bind/core.h"

#include "bind/struct.h"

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

static bool is_vector(base_type type) {
  const char *class_name = type.compound ? type.compound->class_name : NULL;
  return class_name && strncmp(class_name, "vec", 3) == 0;
}

static base_dtype check_number_type(lua_State *L, base_dtype dtype) {
  const base_dtype_info *info = &base_dtypes[dtype];
  if (!info->is_integer && (!info->is_float || info->size == 1))
    bind_error(L, "a CUDA function cannot take or give %s; use %s, and :reinterpret an array",
               info->name, info->size == 1 ? "u8" : base_dtypes[base_dtype_part(dtype)].name);
  return dtype;
}

static base_dtype check_result(lua_State *L, int index) {
  base_type type = bind_check_type(L, index);
  if (type.compound)
    bind_error(L, "a CUDA function cannot give %s; have it write through a pointer",
               base_type_name(type));
  return check_number_type(L, type.dtype);
}

// Pushes the type of the parameter on top of the stack, and returns whether it points to that. A
// struct has no name to put a star after, so it is {Particle, "*"}.
static bool push_param_type(lua_State *L) {
  static const char *const star[] = {"*", NULL};
  int param = lua_gettop(L);
  if (bind_test(L, param, &bind_struct_type)) return false;
  if (lua_istable(L, param)) {
    bind_list pair = bind_check_list(L, param, "a parameter's type");
    if (pair.length != 2 || !bind_list_push(L, &pair, 2) || bind_find_name(L, -1, star) != 0)
      bind_error(L, "a parameter's type must be such as \"f32\", \"vec3*\" or {Particle, \"*\"}");
    bind_list_push(L, &pair, 1);
    return true;
  }
  const char *name = bind_check_text(L, param, "a parameter's type");
  size_t length = strlen(name);
  bool is_pointer = length > 0 && name[length - 1] == '*';
  lua_pushlstring(L, name, length - is_pointer);
  return is_pointer;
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
    foreign->params[i].is_pointer = push_param_type(L);
    base_type type = bind_check_type(L, lua_gettop(L));
    if (type.compound && !foreign->params[i].is_pointer && !is_vector(type))
      bind_error(L,
                 "a CUDA function cannot take %s by value; pass a pointer, as in \"mat3*\" or "
                 "{Particle, \"*\"}",
                 base_type_name(type));
    foreign->params[i].type = type.compound ? type.dtype : check_number_type(L, type.dtype);
    foreign->params[i].compound = type.compound;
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
  if (foreign->has_result) foreign->result = check_result(L, 3);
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

// Replaces a vector with a copy whose parts have the parameter's type.
static void cast_vector(lua_State *L, const compiler_foreign *foreign, int n) {
  const base_compound *vector = foreign->params[n].compound;
  double bytes[4] = {0};
  const char *name = lua_pushfstring(L, "argument %d of %s", n + 1, foreign->name);
  bind_pack(L, n + 2, (base_type){BASE_COMPOUND, vector}, bytes, &(bind_path){.name = name});
  bind_unpack(L, (base_type){BASE_COMPOUND, vector}, bytes);
  lua_replace(L, n + 2);
  lua_pop(L, 1);
}

// On the host and on the `lua` device, where the twin may yield at a barrier.
static int call_twin(lua_State *L) {
  const compiler_foreign *foreign = bind_check(L, 1, &foreign_type);
  int count = lua_gettop(L) - 1;
  if (count != foreign->param_count)
    bind_error(L, "'%s' takes %d arguments, not %d", foreign->name, foreign->param_count, count);
  for (int i = 0; i < count; i++) {
    if (foreign->params[i].is_pointer) continue;
    if (foreign->params[i].compound) {
      cast_vector(L, foreign, i);
      continue;
    }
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
    base_type type = {foreign->params[i].type, foreign->params[i].compound};
    lua_pushfstring(L, "%s%s%s", i ? ", " : "", base_type_name(type),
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
