// Reads a table as a list, such that nothing in it goes unread.
#include "bind/core.h"

// Both look at the metatable on top of the stack.
static bool has_metafield(lua_State *L, const char *name) {
  lua_pushstring(L, name);
  bool has = lua_rawget(L, -2) != LUA_TNIL;
  lua_pop(L, 1);
  return has;
}

static bool is_vector_class(lua_State *L) {
  static const char *const names[] = {"moonwarp.vector", "moonwarp.matrix", "moonwarp.quaternion",
                                      NULL};
  lua_pushliteral(L, "__name");
  lua_rawget(L, -2);
  bool is = bind_find_name(L, -1, names) >= 0;
  lua_pop(L, 1);
  return is;
}

// With a key and its value on top of the stack. table.pack adds `n` to a list.
static bool belongs(lua_State *L, lua_Integer length) {
  static const char *const count_key[] = {"n", NULL};
  if (lua_isinteger(L, -2)) return (lua_Unsigned)lua_tointeger(L, -2) - 1 < (lua_Unsigned)length;
  return bind_find_name(L, -2, count_key) == 0 && lua_isinteger(L, -1) &&
         lua_tointeger(L, -1) == length;
}

static const char *push_stray_key(lua_State *L, lua_Integer length) {
  if (lua_type(L, -2) == LUA_TSTRING)
    return lua_pushfstring(L, "has the key '%s', but must be a list", lua_tostring(L, -2));
  if (!lua_isinteger(L, -2))
    return lua_pushfstring(L, "has %s as a key, but must be a list", bind_push_found(L, -2));
  lua_Integer key = lua_tointeger(L, -2);
  if (key < 1)
    return lua_pushfstring(L, "has an element [%I], but a table's elements count from 1", key);
  return lua_pushfstring(L, "has an element [%I], but none at [%I]", key, length + 1);
}

static const char *find_stray_key(lua_State *L, bind_list *list, bool may_have_names) {
  for (lua_pushnil(L); lua_next(L, list->index); lua_pop(L, 1)) {
    if (belongs(L, list->length)) continue;
    if (!may_have_names || lua_type(L, -2) != LUA_TSTRING) return push_stray_key(L, list->length);
    list->has_names = true;
  }
  return NULL;
}

const char *bind_list_open(lua_State *L, int index, bind_list *list) {
  index = lua_absindex(L, index);
  *list = (bind_list){.index = index, .length = (lua_Integer)lua_rawlen(L, index)};
  if (lua_getmetatable(L, index)) {
    bool has_length = has_metafield(L, "__len"), has_index = has_metafield(L, "__index");
    list->is_vector = is_vector_class(L);
    lua_pop(L, 1);
    if (has_length) {
      list->length = luaL_len(L, index);
      bool is_possible = list->length >= 0 && (!list->is_vector || list->length <= 4);
      return is_possible ? NULL : lua_pushfstring(L, "has the length %I", list->length);
    }
    list->is_vector = false;
    if (has_index && !list->length) {
      if (lua_geti(L, index, 1) != LUA_TNIL) return "has elements through __index, but no __len";
      lua_pop(L, 1);
    }
  }
  return find_stray_key(L, list, list->length > 0);
}

bind_list bind_check_list(lua_State *L, int index, const char *what) {
  bind_list list;
  const char *problem = bind_list_open(L, index, &list);
  if (!problem && list.has_names) problem = find_stray_key(L, &list, false);
  if (problem) bind_error(L, "%s %s", what, problem);
  return list;
}

int bind_list_push(lua_State *L, const bind_list *list, lua_Integer n) {
  static const char *const parts[] = {"x", "y", "z", "w"};
  if (!list->is_vector) return lua_geti(L, list->index, n);
  if (n <= list->length) return lua_getfield(L, list->index, parts[n - 1]);
  lua_pushnil(L);
  return LUA_TNIL;
}

// Replaces the table on top of the stack with the table that it inherits from, or else pops it.
static bool step_to_parent(lua_State *L) {
  int child = lua_gettop(L);
  bool has_parent = luaL_getmetafield(L, child, "__index") == LUA_TTABLE;
  if (has_parent) lua_copy(L, -1, child);
  lua_settop(L, has_parent ? child : child - 1);
  return has_parent;
}

void bind_refuse_inherited(lua_State *L, int index, const char *what, const char *const *keys) {
  enum { MOST_PARENTS = 100 }; // they may form a ring
  if (!lua_getmetatable(L, index)) return;
  int top = lua_gettop(L) - 1;
  lua_copy(L, index, -1);
  for (int parents = 0; parents < MOST_PARENTS && step_to_parent(L); parents++) {
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 2)) {
      int key = bind_find_name(L, -2, keys);
      lua_pushvalue(L, -2);
      if (lua_rawget(L, index) == LUA_TNIL && key >= 0)
        bind_error(L, "%s has '%s' only through __index, which is not read; put it in the table",
                   what, keys[key]);
    }
  }
  lua_settop(L, top);
}
