// Makes a launch's tables again from its steps and its hidden arguments, for a kernel that runs as
// plain Lua. So that kernel too sees the values that a plan recorded, and params as numbers.
//
// A table becomes a new one with just the fields that are read. But one that the code knows by its
// identity, as a class that it also captures, must be itself: its fields are replaced for the time
// of the launch, and the tables in it are whole copies, since a capture may lead there too.
#include "compiler/front/captures.h"

#include <lauxlib.h>

enum { WORKING_SLOTS = 12 };

typedef struct {
  lua_State *L;
  const captures *set;
  int anchors; // the stack index; the table of step n is n above it
  int first, undo;
  struct table {
    int same; // an earlier step that finds the same table, or 0
    bool is_original;
  } * tables; // by step
} rebuilder;

static int first_finder(const rebuilder *r, int step) {
  while (r->tables[step].same) step = r->tables[step].same;
  return step;
}

static int slot_of(const rebuilder *r, int step) { return r->anchors + first_finder(r, step); }

static void find_identities(rebuilder *r) {
  const captures_step *steps = r->set->steps - 1;
  for (int n = 1; n <= r->set->step_count; n++) {
    if (steps[n].test != STEP_EARLIER || steps[n].differs) continue;
    int a = first_finder(r, steps[n].source == STEP_AGAIN ? steps[n].holder : n);
    int b = first_finder(r, steps[n].other);
    if (a != b) r->tables[a > b ? a : b].same = a > b ? b : a;
  }
  for (int n = 1; n <= r->set->step_count; n++) {
    if (steps[n].source != STEP_AGAIN || steps[n].test != STEP_CONSTANT || steps[n].differs)
      continue;
    r->tables[first_finder(r, steps[n].holder)].is_original = true;
    lua_rawgeti(r->L, r->anchors, steps[n].other);
    lua_replace(r->L, slot_of(r, steps[n].holder));
  }
}

// Pops a metatable or nil, and gives it to a table. That is a copy, which must not be finalized.
static void set_metatable(lua_State *L, int table) {
  int metatable = lua_gettop(L);
  bool finalizes = false;
  if (lua_istable(L, metatable)) {
    lua_pushliteral(L, "__gc");
    lua_pushvalue(L, -1);
    finalizes = lua_rawget(L, metatable) != LUA_TNIL;
  }
  if (finalizes) {
    lua_pushvalue(L, metatable + 1);
    lua_pushnil(L);
    lua_rawset(L, metatable);
  }
  lua_pushvalue(L, metatable);
  lua_setmetatable(L, table);
  if (finalizes) lua_rawset(L, metatable);
  lua_settop(L, metatable - 1);
}

// Replaces the value on top of the stack with a new table, which is a copy of it if it is one.
static void copy_top(lua_State *L) {
  int from = lua_gettop(L), to = from + 1;
  lua_newtable(L);
  if (lua_istable(L, from)) {
    for (lua_pushnil(L); lua_next(L, from);) {
      lua_pushvalue(L, -2);
      lua_insert(L, -2);
      lua_rawset(L, to);
    }
    if (lua_getmetatable(L, from)) set_metatable(L, to);
  }
  lua_remove(L, from);
}

static void push_table(const rebuilder *r, int n, const captures_step *step) {
  lua_State *L = r->L;
  if (lua_isnil(L, slot_of(r, n))) {
    if (step->source == STEP_ARGUMENT)
      lua_pushnil(L);
    else
      captures_take_step(L, r->anchors, step, slot_of(r, step->holder));
    copy_top(L);
    lua_replace(L, slot_of(r, n));
  }
  lua_pushvalue(L, slot_of(r, n));
}

static void push_constant(const rebuilder *r, const captures_step *step) {
  switch (step->expected.type) {
  case LUA_TNIL: lua_pushnil(r->L); break;
  case LUA_TBOOLEAN: lua_pushboolean(r->L, (int)step->expected.bits); break;
  case LUA_TNUMBER: lua_pushnumber(r->L, base_load_float(BASE_F64, &step->expected.bits)); break;
  case CAPTURES_INTEGER: lua_pushinteger(r->L, step->expected.bits); break;
  default: lua_rawgeti(r->L, r->anchors, step->other);
  }
}

// Nothing that the kernel does depends on this value, but for its type.
static void push_unused(lua_State *L, int kind) {
  if (kind == COMPILER_BOOLEAN)
    lua_pushboolean(L, false);
  else if (kind == COMPILER_INTEGER)
    lua_pushinteger(L, 1);
  else
    lua_pushnumber(L, 1);
}

static void push_found(const rebuilder *r, int n, const captures_step *step) {
  switch (step->test) {
  case STEP_CONSTANT: push_constant(r, step); break;
  case STEP_HIDDEN: lua_pushvalue(r->L, r->first + step->other); break;
  case STEP_SCALAR: push_unused(r->L, step->type.kind); break;
  default: push_table(r, n, step);
  }
}

// Pops the value of a step's field.
static void set_field(const rebuilder *r, const captures_step *step) {
  lua_State *L = r->L;
  int table = slot_of(r, step->holder);
  if (r->tables[table - r->anchors].is_original) {
    lua_createtable(L, 1, 2);
    lua_pushvalue(L, table);
    lua_setfield(L, -2, "holder");
    lua_rawgeti(L, r->anchors, step->key);
    lua_setfield(L, -2, "key");
    captures_take_step(L, r->anchors, step, table);
    lua_rawseti(L, -2, 1);
    lua_rawseti(L, r->undo, (lua_Integer)lua_rawlen(L, r->undo) + 1);
  }
  lua_rawgeti(L, r->anchors, step->key);
  lua_insert(L, -2);
  lua_rawset(L, table);
}

// The elements that are not read are there only to be counted.
static void pad(lua_State *L, int table, lua_Integer length) {
  for (lua_Integer i = 1; i <= length; i++) {
    if (lua_rawgeti(L, table, i) == LUA_TNIL) {
      lua_pushboolean(L, false);
      lua_rawseti(L, table, i);
    }
    lua_pop(L, 1);
  }
}

static void apply(const rebuilder *r, int n, const captures_step *step) {
  lua_State *L = r->L;
  if (step->source == STEP_KEYS || step->source == STEP_FLOATS || step->source == STEP_AGAIN)
    return;
  push_found(r, n, step);
  if (step->source == STEP_ARGUMENT) {
    lua_replace(L, r->first + step->holder);
    return;
  }
  int table = slot_of(r, step->holder), top = lua_gettop(L) - 1;
  bool is_copy = !r->tables[table - r->anchors].is_original;
  if (step->source == STEP_FIELD) set_field(r, step);
  if (step->source == STEP_METATABLE && is_copy) set_metatable(L, table);
  if (step->source == STEP_LENGTH && is_copy) pad(L, table, step->expected.bits);
  lua_settop(L, top);
}

void compiler_arguments_rebuild(lua_State *L, int index, int first, int undo) {
  const captures *set = lua_touserdata(L, index);
  int top = lua_gettop(L), count = set->step_count;
  if (!count) return;
  luaL_checkstack(L, count + WORKING_SLOTS, NULL);
  rebuilder r = {.L = L, .set = set, .anchors = top + 2, .first = first, .undo = undo};
  r.tables = lua_newuserdatauv(L, (size_t)(count + 1) * sizeof *r.tables, 0);
  for (int n = 0; n <= count; n++) r.tables[n] = (struct table){0};
  lua_getiuservalue(L, index, 1);
  lua_settop(L, r.anchors + count);
  find_identities(&r);
  for (int n = 1; n <= count; n++) apply(&r, n, &set->steps[n - 1]);
  // Padding may have filled a hole that the kernel looks into.
  for (const captures_step *step = set->steps; step < set->steps + count; step++)
    if (step->source == STEP_FIELD && step->test == STEP_CONSTANT && !step->expected.type)
      apply(&r, 0, step);
  lua_settop(L, top);
}
