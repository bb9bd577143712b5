// Takes, at each launch, the steps that lead from a kernel's arguments to what it reads in them.
// Each step leaves one value on the stack, where later steps and the caller find it.
#include "compiler/front/captures.h"

#include <lauxlib.h>
#include <string.h>

static lua_Integer count_keys(lua_State *L, int table) {
  lua_Integer count = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (++count <= CAPTURES_MAX_STEPS) continue;
    lua_pop(L, 2); // no kernel reads all of so many
    break;
  }
  return count;
}

// Looks through a vector, or a matrix and its rows. Most often the first number settles it.
static bool has_float(lua_State *L, int table) {
  int top = lua_gettop(L), holder = table;
  for (lua_pushnil(L);;) {
    if (!lua_next(L, holder)) {
      if (holder == table) return false;
      holder = table;
    } else if (lua_type(L, -1) == LUA_TNUMBER && !lua_isinteger(L, -1)) {
      lua_settop(L, top);
      return true;
    } else if (holder == table && lua_istable(L, -1)) {
      holder = lua_gettop(L);
      lua_pushnil(L);
      continue;
    }
    lua_pop(L, 1);
  }
}

void captures_take_step(lua_State *L, int anchors, const captures_step *step, int holder) {
  switch (step->source) {
  case STEP_FIELD:
    lua_rawgeti(L, anchors, step->key);
    lua_rawget(L, holder);
    break;
  case STEP_METATABLE: captures_push_metatable(L, holder); break;
  case STEP_LENGTH: lua_pushinteger(L, (lua_Integer)lua_rawlen(L, holder)); break;
  case STEP_KEYS: lua_pushinteger(L, count_keys(L, holder)); break;
  case STEP_FLOATS: lua_pushboolean(L, has_float(L, holder)); break;
  default: lua_pushvalue(L, holder);
  }
}

// Each of these looks at the value on top of the stack.

static bool is_constant(lua_State *L, int anchors, const captures_step *step) {
  captures_identity found = captures_identity_of(L, -1);
  if (found.type != step->expected.type) return false;
  if (found.bits == step->expected.bits) return true;
  if (found.type != LUA_TSTRING) return false;
  lua_rawgeti(L, anchors, step->other); // equal long strings may be distinct objects
  bool same = lua_rawequal(L, -1, -2);
  lua_pop(L, 1);
  return same;
}

static bool is_scalar(lua_State *L, int kind, compiler_inspector inspect) {
  switch (lua_type(L, -1)) {
  case LUA_TNUMBER: return kind == (lua_isinteger(L, -1) ? COMPILER_INTEGER : COMPILER_FLOAT);
  case LUA_TBOOLEAN: return kind == COMPILER_BOOLEAN;
  case LUA_TUSERDATA: {
    compiler_object object = inspect(L, lua_gettop(L));
    return object.kind == COMPILER_HIDDEN && object.arg.kind == kind;
  }
  default: return false;
  }
}

static bool copy_element(lua_State *L) {
  if (!lua_istable(L, -1)) return false;
  if (luaL_getmetafield(L, -1, COMPILER_PLAIN_COPY) == LUA_TNIL) return true;
  lua_insert(L, -2);
  lua_call(L, 1, 1);
  return lua_istable(L, -1);
}

static bool passes(lua_State *L, int anchors, const captures_step *step,
                   compiler_inspector inspect) {
  switch (step->test) {
  case STEP_TABLE: return lua_istable(L, -1);
  case STEP_ELEMENT: return copy_element(L);
  case STEP_CONSTANT: return is_constant(L, anchors, step) != step->differs;
  case STEP_EARLIER: return (bool)lua_rawequal(L, -1, anchors + step->other) != step->differs;
  default: return is_scalar(L, step->type.kind, inspect);
  }
}

int compiler_arguments_fetch(lua_State *L, int index, int first, compiler_inspector inspect) {
  const captures *set = lua_touserdata(L, index);
  int anchors = index + 1;
  lua_getiuservalue(L, index, 1);
  for (const captures_step *step = set->steps; step < set->steps + set->step_count; step++) {
    captures_take_step(L, anchors, step,
                       (step->source == STEP_ARGUMENT ? first : anchors) + step->holder);
    if (step->widens) captures_widen(L);
    if (step->test != STEP_HIDDEN && !passes(L, anchors, step, inspect))
      return (int)(step - set->steps) + 2;
  }
  return 0;
}

const char *compiler_arguments_name(lua_State *L, int index, int place) {
  const captures *set = lua_touserdata(L, index);
  lua_getiuservalue(L, index, 1);
  lua_rawgeti(L, -1, set->steps[place - 2].name);
  const char *name = lua_tostring(L, -1);
  lua_pop(L, 2);
  return name;
}

// A tile backend anchors values of its own, so two translations may number the same one
// differently.
static bool is_same_anchor(lua_State *L, int index, int anchor, int other, int others_anchor) {
  lua_getiuservalue(L, index, 1);
  lua_getiuservalue(L, other, 1);
  lua_rawgeti(L, -2, anchor);
  lua_rawgeti(L, -2, others_anchor);
  bool same = lua_rawequal(L, -1, -2);
  lua_pop(L, 4);
  return same;
}

bool compiler_arguments_alike(lua_State *L, int index, int other) {
  index = lua_absindex(L, index);
  other = lua_absindex(L, other);
  const captures *a = lua_touserdata(L, index), *b = lua_touserdata(L, other);
  if (a->step_count != b->step_count || a->sources.captured != b->sources.captured) return false;
  for (const captures_step *x = a->steps, *y = b->steps; x < a->steps + a->step_count; x++, y++) {
    bool same_path = x->source == y->source && x->holder == y->holder &&
                     is_same_anchor(L, index, x->key, other, y->key);
    bool same_other = x->test == STEP_CONSTANT ? is_same_anchor(L, index, x->other, other, y->other)
                                               : x->other == y->other;
    if (!same_path || x->test != y->test || x->differs != y->differs || !same_other) return false;
  }
  return true;
}
