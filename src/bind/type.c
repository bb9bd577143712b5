// Userdata types: their metatables, how a value's type is told, and boxes and guards.
#include "bind/core.h"

#include "base/mode.h"

#include <stdio.h>
#include <string.h>

// Keys in a metatable, which scripts cannot reach. In the registry, a type is its metatable's key.
static const char type_key = 0, methods_key = 0;

// Upvalues: the state, the methods, the type.
static int index_object(lua_State *L) {
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(2)) != LUA_TNIL) return 1;
  lua_pop(L, 1);
  if (!bind_can_run()) return bind_call_again(L);
  const bind_type *type = lua_touserdata(L, lua_upvalueindex(3));
  return type->index(L);
}

static int refuse_assignment(lua_State *L) {
  return bind_error(L, "the fields of a %s cannot be assigned", bind_type_name(L, 1));
}

// With the metatable and the methods on top of the stack.
static void set_public_face(lua_State *L, const bind_type *type) {
  lua_createtable(L, 0, 3);
  lua_getfield(L, -3, "__name");
  lua_setfield(L, -2, "__name");
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, "__methods");
  lua_newtable(L);
  for (int i = 0; type->fields && type->fields[i]; i++) {
    lua_pushstring(L, type->fields[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "__fields");
  lua_setfield(L, -3, "__metatable");
}

const void *bind_define(lua_State *L, const bind_type *type) {
  char owner[32];
  snprintf(owner, sizeof owner, "%s:", type->name);
  lua_createtable(L, 0, 8);
  lua_pushlightuserdata(L, (void *)type);
  lua_rawsetp(L, -2, &type_key);
  lua_pushfstring(L, "moonwarp.%s", type->name);
  lua_setfield(L, -2, "__name");
  lua_pushcfunction(L, refuse_assignment);
  lua_setfield(L, -2, "__newindex");
  if (type->metamethods) bind_gate_functions(L, owner, type->metamethods);
  lua_newtable(L);
  if (type->methods) bind_gate_functions(L, owner, type->methods);
  set_public_face(L, type);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, -3, &methods_key);
  if (type->index) {
    lua_pushlightuserdata(L, bind_find_state(L));
    lua_insert(L, -2);
    lua_pushlightuserdata(L, (void *)type);
    lua_pushcclosure(L, index_object, 3);
  }
  lua_setfield(L, -2, "__index");
  const void *metatable = lua_topointer(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, type);
  return metatable;
}

void bind_push_methods(lua_State *L, const bind_type *type) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, type);
  lua_rawgetp(L, -1, &methods_key);
  lua_remove(L, -2);
}

void bind_add_methods(lua_State *L, const bind_type *type, const luaL_Reg *methods) {
  char owner[32];
  snprintf(owner, sizeof owner, "%s:", type->name);
  bind_push_methods(L, type);
  bind_gate_functions(L, owner, methods);
  lua_pop(L, 1);
}

void *bind_new(lua_State *L, const bind_type *type, size_t size, int user_values) {
  void *object = memset(lua_newuserdatauv(L, size, user_values), 0, size);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, type) == LUA_TNIL) {
    lua_pop(L, 1);
    bind_define(L, type);
    lua_rawgetp(L, LUA_REGISTRYINDEX, type);
  }
  lua_setmetatable(L, -2);
  return object;
}

const bind_type *bind_type_of(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
  lua_rawgetp(L, -1, &type_key);
  const bind_type *type = lua_touserdata(L, -1);
  lua_pop(L, 2);
  return type;
}

const char *bind_type_name(lua_State *L, int index) {
  const bind_type *type = bind_type_of(L, index);
  if (type) return type->name;
  return bind_is_complex(L, index) ? "complex value" : luaL_typename(L, index);
}

void *bind_test(lua_State *L, int index, const bind_type *type) {
  return bind_type_of(L, index) == type ? lua_touserdata(L, index) : NULL;
}

static bool has_method(lua_State *L, const bind_type *type, const char *name) {
  int top = lua_gettop(L);
  bool found = lua_rawgetp(L, LUA_REGISTRYINDEX, type) == LUA_TTABLE &&
               lua_rawgetp(L, -1, &methods_key) && lua_getfield(L, -1, name) != LUA_TNIL;
  lua_settop(L, top);
  return found;
}

void *bind_check(lua_State *L, int index, const bind_type *type) {
  void *object = bind_test(L, index, type);
  if (object) return object;
  lua_Debug call;
  const char *found = bind_type_name(L, index), *name = NULL;
  bool is_method = false;
  // A call that bind_call_again has repeated has its name one level out.
  for (int level = 0; !name && level <= base_mode_is_aside(); level++) {
    if (!lua_getstack(L, level, &call) || !lua_getinfo(L, "n", &call)) break;
    name = call.name;
    is_method = strcmp(call.namewhat, "method") == 0;
  }
  bool dotted = index == 1 && !is_method && name && has_method(L, type, name);
  bind_error(L, "bad argument #%d to '%s' (%s expected, got %s%s)", index - is_method,
             name ? name : "?", type->name, found, dotted ? "; call it with ':', not '.'" : "");
  return NULL;
}

compiler_object bind_inspect(lua_State *L, int index) {
  const bind_type *type = bind_type_of(L, index);
  return type && type->inspect ? type->inspect(lua_touserdata(L, index))
                               : (compiler_object){.kind = COMPILER_OPAQUE};
}

int bind_box_release(lua_State *L) {
  bind_box *box = lua_touserdata(L, 1);
  void *object = box->object;
  box->object = NULL;
  if (bind_is_open(L)) rt_release(object);
  return 0;
}

void *bind_check_box(lua_State *L, int index, const bind_type *type) {
  const bind_box *box = bind_check(L, index, type);
  if (!box->object || !bind_is_open(L)) bind_error(L, "the %s has been finalized", type->name);
  return box->object;
}

typedef struct {
  void *resource;
  void (*release)(void *resource);
} guard;

void bind_unguard(void **resource) {
  if (*resource) ((guard *)resource)->release(*resource);
  *resource = NULL;
}

static int collect_guard(lua_State *L) {
  bind_unguard((void **)lua_touserdata(L, 1));
  return 0;
}

void **bind_guard(lua_State *L, void (*release)(void *resource)) {
  static const luaL_Reg metamethods[] = {{"__gc", collect_guard}, {NULL, NULL}};
  static const bind_type type = {.name = "guard", .metamethods = metamethods};
  guard *made = bind_new(L, &type, sizeof *made, 0);
  made->release = release;
  return &made->resource;
}

void bind_push_weak_table(lua_State *L, const void *key, const char *mode) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  lua_pushstring(L, mode);
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}
