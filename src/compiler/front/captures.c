// Checks, at each launch, that what a kernel captured has not changed.
#include "compiler/front/captures.h"

#include <string.h>

enum { POPPED_TOGETHER = 3 }; // guards, each of which leaves two values

captures_identity captures_identity_of(lua_State *L, int index) {
  captures_identity identity = {.type = lua_type(L, index), .bits = 0};
  if (identity.type > LUA_TNUMBER || identity.type == LUA_TLIGHTUSERDATA) {
    identity.pointer = lua_topointer(L, index);
  } else if (identity.type != LUA_TNUMBER) {
    identity.bits = lua_toboolean(L, index);
  } else if (lua_isinteger(L, index)) {
    identity = (captures_identity){CAPTURES_INTEGER, .bits = lua_tointeger(L, index)};
  } else {
    base_store_float(BASE_F64, &identity.bits, lua_tonumber(L, index));
  }
  return identity;
}

static bool matches(lua_State *L, const captures_identity *expected) {
  captures_identity found = captures_identity_of(L, -1);
  return found.type == expected->type && found.bits == expected->bits;
}

static lua_Integer count_keys(lua_State *L) {
  lua_Integer count = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) count++;
  return count;
}

static bool holds_list(lua_State *L, int anchors, const captures_guard *guard) {
  lua_rawgeti(L, anchors, guard->key);
  const captures_list *list = lua_touserdata(L, -1);
  lua_pop(L, 1);
  int64_t count = 0;
  bool same = true;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TNUMBER) continue;
    uint64_t place = (uint64_t)lua_tointeger(L, -2) - (uint64_t)list->first;
    same &= lua_isinteger(L, -2) && place < (uint64_t)list->count &&
            matches(L, &list->identities[place]);
    count++;
  }
  return same && count == list->count;
}

// Leaves the holder under the value.
static void read_above_holder(lua_State *L, int anchors, const captures_guard *guard) {
  lua_rawgeti(L, anchors, guard->holder);
  switch (guard->kind) {
  case CAPTURES_UPVALUE: lua_getupvalue(L, -1, guard->key); break;
  case CAPTURES_FIELD:
    lua_rawgeti(L, anchors, guard->key);
    lua_rawget(L, -2);
    break;
  case CAPTURES_METATABLE: captures_push_metatable(L, -1); break;
  case CAPTURES_LENGTH: lua_pushinteger(L, (lua_Integer)lua_rawlen(L, -1)); break;
  case CAPTURES_KEYS: lua_pushinteger(L, count_keys(L)); break;
  case CAPTURES_ELEMENTS: lua_pushboolean(L, holds_list(L, anchors, guard)); break;
  case CAPTURES_PLAIN: {
    lua_rawgeti(L, anchors, guard->key);
    lua_CFunction push_hash = lua_tocfunction(L, -1);
    lua_pop(L, 1);
    push_hash(L);
  }
  }
}

void captures_read(lua_State *L, int anchors, const captures_guard *guard) {
  read_above_holder(L, anchors, guard);
  lua_replace(L, -2);
}

static bool fits(lua_State *L, const captures_guard *guard, compiler_inspector inspect) {
  if (lua_type(L, -1) != LUA_TUSERDATA) return false;
  compiler_object object = inspect(L, lua_gettop(L));
  return object.kind == COMPILER_HIDDEN && !memcmp(&object.arg, &guard->arg, sizeof object.arg);
}

const char *compiler_captures_fetch(lua_State *L, int index, compiler_inspector inspect) {
  const captures *set = lua_touserdata(L, index);
  if (!set->count) return NULL;
  lua_getiuservalue(L, index, 1);
  int anchors = lua_gettop(L), top = anchors, unpopped = 0;
  for (const captures_guard *guard = set->guards; guard < set->guards + set->count; guard++) {
    read_above_holder(L, anchors, guard);
    if (guard->hidden ? !fits(L, guard, inspect) : !matches(L, &guard->expected)) {
      lua_rawgeti(L, anchors, guard->name);
      const char *name = lua_tostring(L, -1);
      lua_settop(L, anchors - 1);
      return name;
    }
    if (guard->hidden) lua_copy(L, -1, ++top);
    if (++unpopped < POPPED_TOGETHER) continue;
    lua_settop(L, top);
    unpopped = 0;
  }
  if (top > anchors) {
    lua_settop(L, top);
    lua_rotate(L, anchors, -1);
  }
  lua_settop(L, top - 1);
  return NULL;
}

void compiler_captures_places(lua_State *L, int index) {
  const captures *set = lua_touserdata(L, index);
  lua_getiuservalue(L, index, 1);
  int anchors = lua_gettop(L);
  lua_newtable(L);
  for (const captures_guard *guard = set->guards; guard < set->guards + set->count; guard++) {
    if (!guard->hidden) continue;
    lua_createtable(L, 0, 2);
    lua_rawgeti(L, anchors, guard->holder);
    lua_setfield(L, -2, "holder");
    if (guard->kind == CAPTURES_UPVALUE)
      lua_pushinteger(L, guard->key);
    else
      lua_rawgeti(L, anchors, guard->key);
    lua_setfield(L, -2, "key");
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  }
  lua_remove(L, anchors);
}

const compiler_sources *compiler_captures_sources(lua_State *L, int index) {
  return &((const captures *)lua_touserdata(L, index))->sources;
}

// It is the first value to be anchored.
void compiler_captures_function(lua_State *L, int index) {
  lua_getiuservalue(L, index, 1);
  lua_rawgeti(L, -1, 1);
  lua_remove(L, -2);
}
