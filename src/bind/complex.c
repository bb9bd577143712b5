// Complex values: tables whose metatable, the class, is filled in by `moonwarp.complex` when the
// first of them is made.
#include "bind/builtin.h"
#include "bind/core.h"

static const char class_key = 0; // in the registry

static const char *const part_keys[] = {COMPILER_COMPLEX_KEYS, NULL};

// Only lua_next can read a field by name with no chance of running a finalizer or a metamethod.
bool bind_to_complex(lua_State *L, int index, double parts[2]) {
  if (!lua_istable(L, index)) return false;
  index = lua_absindex(L, index);
  if (!lua_getmetatable(L, index)) return false;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &class_key);
  bool is_of_class = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  if (!is_of_class) return false;
  int found = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    int place = bind_find_name(L, -2, part_keys);
    if (place < 0 || lua_type(L, -1) != LUA_TNUMBER) continue;
    parts[place] = lua_tonumber(L, -1);
    found++;
  }
  return found == 2;
}

bool bind_is_complex(lua_State *L, int index) { return bind_to_complex(L, index, (double[2]){0}); }

// The class is whole once it has a name, which the module sets last.
static int push_class(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &class_key);
  bool is_whole = lua_getfield(L, -1, "__name") != LUA_TNIL;
  lua_pop(L, 1);
  if (is_whole) return 1;
  bind_builtin_require(L, "moonwarp.complex");
  lua_pop(L, 1);
  return 1;
}

void bind_push_complex(lua_State *L, double re, double im) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_createtable(L, 0, 2);
  bind_set_number(L, part_keys[0], re);
  bind_set_number(L, part_keys[1], im);
  push_class(L);
  lua_setmetatable(L, -2);
}

// `moonwarp.complex_class`: the class, and what getmetatable gives for a buffer.
static int open_class(lua_State *L) {
  lua_createtable(L, 0, 2);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &class_key);
  lua_setfield(L, -2, "class");
  lua_rawgetp(L, LUA_REGISTRYINDEX, &bind_buffer_type);
  lua_getfield(L, -1, "__metatable");
  lua_setfield(L, -3, "buffer_class");
  lua_pop(L, 1);
  return 1;
}

void bind_open_complex(lua_State *L) {
  lua_newtable(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &class_key);
  lua_pushcfunction(L, push_class);
  lua_setfield(L, LUA_REGISTRYINDEX, COMPILER_COMPLEX_CLASS);
  bind_preload(L, "moonwarp.complex_class", open_class);
}
