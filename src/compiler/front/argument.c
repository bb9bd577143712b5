// Reads tables, strings and functions that are arguments. Where a capture's guard starts at a known
// table, a *step* starts at an argument, or at the table that an earlier step found. So it holds of
// any table of the same shape, and a launch takes the numbers and buffers from what it finds:
//
//   world.gravity.y    1: argument 2 is a table   2: (1).gravity is a table   3: (2).y is a float
//
// A metatable is found in the same way, so one may be made afresh for each launch. Its fields are
// constants, but what is inherited through its __index is read as an argument's own fields are. If
// the kernel also captures the metatable, a last step tests that it is that very table.
//
// In a vector, quaternion or matrix, one float makes all the numbers floats. So each has two forms,
// and not one for every mix.
#include "compiler/front/argument.h"

#include "compiler/front/host.h"

#include <lauxlib.h>
#include <string.h>

enum { MAX_DEPTH = 32 }; // of tables within tables

static const char BUILT_IN[] = "moonwarp.";

static front_value conflict(const char *text) {
  return (front_value){.kind = FRONT_CONFLICT, .string = text};
}

static bool is_found(front *f, front_value value) {
  return value.kind == FRONT_TABLE && front_anchored_of(f, value)->step;
}

static bool is_index(front_value key) { return front_identical(key, front_string("__index")); }

const char *front_argument_path(front *f, front_value value) {
  if (!is_found(f, value)) return NULL;
  const front_anchored *table = front_anchored_of(f, value);
  return table->is_constant ? NULL : table->path;
}

bool front_argument_covers(front *f, front_value table, front_value key) {
  return is_found(f, table) && (!front_anchored_of(f, table)->is_constant || is_index(key));
}

static int add_step(front *f, front_finding finding, const char *name) {
  struct front_captures *c = f->captures;
  if (c->step_count == CAPTURES_MAX_STEPS)
    front_give_up(f,
                  "the kernel reads more than %d fields of its arguments, such as '%s'; put long "
                  "lists in buffers",
                  CAPTURES_MAX_STEPS, name);
  lua_pushstring(f->L, name);
  finding.step.name = front_anchor(f);
  IR_PUSH(f->kernel, c->findings, c->step_count, c->step_capacity, finding);
  return c->step_count;
}

// Each function from here to `take` pops the value that a step has found, and fills in its test.

static void take_constant(front *f, front_finding *found, const char *name) {
  found->step.test = STEP_CONSTANT;
  found->step.expected = captures_identity_of(f->L, -1);
  if (lua_type(f->L, -1) > LUA_TNUMBER || lua_islightuserdata(f->L, -1)) {
    lua_pushvalue(f->L, -1);
    found->step.other = front_anchor(f);
  }
  found->value = front_host_value(f, name);
  if (found->value.kind == FRONT_NIL && found->step.source == STEP_FIELD)
    found->value = front_missing(ir_format(f->kernel, "field '%s'", name));
}

static void take_hidden(front *f, front_finding *found, compiler_arg type, const char *name) {
  lua_pop(f->L, 1);
  found->step.type = type;
  found->step.test = type.kind == COMPILER_BUFFER ? STEP_HIDDEN : STEP_SCALAR;
  found->step.other = f->kernel->arg_count;
  found->value = type.kind == COMPILER_BUFFER
                     ? front_argument(f, type, name)
                     : front_defer_scalar(f, type.kind, name, false, &found->scalar);
}

// Whether the table on top of the stack is a vector, a quaternion or a matrix.
static bool has_parts(lua_State *L) {
  static const char *const families[] = {"moonwarp.vector", "moonwarp.quaternion",
                                         "moonwarp.matrix"};
  int type = luaL_getmetafield(L, -1, "__name");
  bool has = false;
  for (size_t i = 0; type == LUA_TSTRING && i < sizeof families / sizeof *families; i++)
    has |= strcmp(lua_tostring(L, -1), families[i]) == 0;
  if (type != LUA_TNIL) lua_pop(L, 1);
  return has;
}

static void take_table(front *f, front_finding *found, int parent, const char *name) {
  lua_State *L = f->L;
  found->step.test = STEP_TABLE;
  if (luaL_getmetafield(L, -1, COMPILER_PLAIN_COPY) != LUA_TNIL) {
    lua_insert(L, -2);
    front_host_protect(f, 1);
    if (!lua_istable(L, -1)) front_refuse(f, "'%s' cannot be copied to a plain table", name);
    found->step.test = STEP_ELEMENT;
  }
  bool is_whole = has_parts(L);
  bool is_row = parent && f->captures->anchored[parent - 1].whole == parent;
  found->value = (front_value){FRONT_TABLE, .index = front_anchor_apart(f), .string = name};
  front_anchored *table = front_anchored_of(f, found->value);
  if (is_whole) table->whole = is_row ? parent : found->value.index;
  table->step = f->captures->step_count + 1;
  table->parent = parent;
  table->depth = parent ? f->captures->anchored[parent - 1].depth + 1 : 0;
  table->path = name;
}

// The compiler and the binding know the classes of vectors and the like by their identity.
static bool is_built_in_class(lua_State *L) {
  lua_pushliteral(L, "__name");
  bool is = lua_rawget(L, -2) == LUA_TSTRING &&
            strncmp(lua_tostring(L, -1), BUILT_IN, sizeof BUILT_IN - 1) == 0;
  lua_pop(L, 1);
  return is;
}

static void take_metatable(front *f, front_finding *found, const char *name) {
  if (lua_isnil(f->L, -1) || is_built_in_class(f->L)) {
    take_constant(f, found, name);
    return;
  }
  found->value = (front_value){FRONT_TABLE, .index = front_anchor(f), .string = name};
  front_anchored *table = front_anchored_of(f, found->value);
  found->step.test = table->step ? STEP_EARLIER : STEP_TABLE;
  found->step.other = table->step;
  if (table->step) return;
  table->step = f->captures->step_count + 1;
  table->is_metatable = true;
  table->path = name;
}

static void take(front *f, front_finding *found, int parent, bool is_data, const char *name) {
  lua_State *L = f->L;
  compiler_object object = front_inspect_top(f);
  int type = lua_type(L, -1);
  compiler_arg scalar = {.kind = type == LUA_TBOOLEAN   ? COMPILER_BOOLEAN
                                 : lua_isinteger(L, -1) ? COMPILER_INTEGER
                                                        : COMPILER_FLOAT};
  const compiler_request *request = f->kernel->request;
  if (is_data && type == LUA_TBOOLEAN && !lua_toboolean(L, -1)) {
    if (request->found_false) *request->found_false = true;
    is_data = !request->fixes_false;
  }
  if (object.kind == COMPILER_HIDDEN)
    take_hidden(f, found, object.arg, name);
  else if (is_data && (type == LUA_TNUMBER || type == LUA_TBOOLEAN))
    take_hidden(f, found, scalar, name);
  else if (is_data && type == LUA_TTABLE)
    take_table(f, found, parent, name);
  else
    take_constant(f, found, name);
}

// The compiler may reach the parts of a matrix's row without asking for its class. As plain Lua the
// kernel needs that all the same, so a built-in class is always read.
static front_value with_class(front *f, front_finding found) {
  if (!front_argument_path(f, found.value)) return found.value;
  int top = lua_gettop(f->L);
  front_host_push(f, found.value);
  bool is_built_in = lua_getmetatable(f->L, -1) && is_built_in_class(f->L);
  lua_settop(f->L, top);
  if (is_built_in) front_host_metatable(f, found.value);
  return found.value;
}

front_value front_argument_value(front *f, const char *name) {
  ir_kernel *kernel = f->kernel;
  front_finding found = {.step = {.source = STEP_ARGUMENT, .holder = kernel->arg_count}};
  kernel->args[kernel->arg_count] = (compiler_arg){.kind = COMPILER_VALUE};
  kernel->arg_names[kernel->arg_count++] = name;
  take(f, &found, 0, true, name);
  add_step(f, found, name);
  return with_class(f, found);
}

static bool is_on_top(front *f, int anchor) {
  lua_rawgeti(f->L, f->captures->anchors, anchor);
  bool is = lua_rawequal(f->L, -1, -2);
  lua_pop(f->L, 1);
  return is;
}

// Why the value on top of the stack, a field of the table `holder`, cannot be followed; or NULL.
static const char *find_obstacle(front *f, int holder, const char *name) {
  const front_anchored *anchored = f->captures->anchored;
  if (!lua_istable(f->L, -1)) return NULL;
  for (int outer = holder; outer; outer = anchored[outer - 1].parent)
    if (is_on_top(f, outer))
      return ir_format(f->kernel, "a cycle: '%s' is '%s' again, and a kernel cannot follow that",
                       name, anchored[outer - 1].path);
  if (anchored[holder - 1].depth + 1 < MAX_DEPTH) return NULL;
  return ir_format(f->kernel,
                   "tables nested more than %d deep, at '%s', and a kernel cannot follow them",
                   MAX_DEPTH, name);
}

static const char *path_to(front *f, const front_anchored *table, front_value key) {
  if (table->is_metatable && is_index(key)) return table->path;
  if (key.kind == FRONT_STRING) return ir_format(f->kernel, "%s.%s", table->path, key.string);
  if (key.kind == FRONT_SCALAR && key.ir->type == IR_I64)
    return ir_format(f->kernel, "%s[%lld]", table->path, (long long)key.ir->integer);
  return key.kind == FRONT_NIL ? table->path : ir_format(f->kernel, "%s[?]", table->path);
}

// Whether the numbers of the vector, quaternion or matrix at an anchor are floats.
static bool has_floats(front *f, int anchor) {
  lua_State *L = f->L;
  front_anchored *whole = &f->captures->anchored[anchor - 1];
  if (whole->tested_floats) return whole->has_floats;
  captures_step step = {.source = STEP_FLOATS, .test = STEP_CONSTANT, .holder = whole->step};
  lua_rawgeti(L, f->captures->anchors, anchor);
  captures_take_step(L, f->captures->anchors, &step, lua_gettop(L));
  step.expected = captures_identity_of(L, -1);
  lua_pop(L, 2);
  whole->tested_floats = true;
  whole->has_floats = step.expected.bits;
  add_step(f, (front_finding){.step = step}, whole->path);
  return step.expected.bits;
}

front_value front_argument_read(front *f, int source, front_value table, front_value key) {
  lua_State *L = f->L;
  struct front_captures *c = f->captures;
  front_anchored holder = *front_anchored_of(f, table);
  front_finding found = {.step = {.source = (uint8_t)source, .holder = holder.step}};
  if (source == STEP_FIELD) {
    front_host_push(f, key);
    found.step.key = front_anchor(f);
  }
  lua_Integer place = captures_place(CAPTURES_STEP + source, table.index, found.step.key);
  lua_rawgeti(L, c->places, place);
  int known = (int)-lua_tointeger(L, -1);
  lua_pop(L, 1);
  if (known) return c->findings[known - 1].value;

  const char *name = path_to(f, &holder, key);
  front_host_push(f, table);
  captures_take_step(L, c->anchors, &found.step, lua_gettop(L));
  lua_remove(L, -2);
  bool is_own = source == STEP_FIELD && !holder.is_metatable;
  bool is_own_index = is_own && is_index(key) && is_on_top(f, table.index); // as a class is
  const char *obstacle = is_own ? find_obstacle(f, table.index, name) : NULL;
  found.step.widens =
      is_own && holder.whole && lua_type(L, -1) == LUA_TNUMBER && has_floats(f, holder.whole);
  if (found.step.widens) captures_widen(L);
  if (is_own_index) {
    lua_pop(L, 1);
    found.step.test = STEP_EARLIER;
    found.step.other = holder.step;
    found.value = table;
  } else if (obstacle) {
    lua_pop(L, 1);
    found.step.test = STEP_TABLE;
    found.value = conflict(obstacle);
  } else if (source == STEP_METATABLE) {
    take_metatable(f, &found, name);
  } else {
    take(f, &found, is_own ? table.index : 0, is_own || is_index(key), name);
  }
  lua_pushinteger(L, -add_step(f, found, name));
  lua_rawseti(L, c->places, place);
  return with_class(f, found);
}

// Adds a step that tests whether a found table is another, found or constant, as it is now.
static bool compare(front *f, front_value table, front_value other, bool by_step) {
  lua_State *L = f->L;
  front_host_push(f, table);
  front_host_push(f, other);
  bool same = lua_rawequal(L, -1, -2);
  captures_step step = {.source = STEP_AGAIN,
                        .holder = front_anchored_of(f, table)->step,
                        .test = by_step ? STEP_EARLIER : STEP_CONSTANT,
                        .differs = !same,
                        .other = by_step ? front_anchored_of(f, other)->step : other.index};
  if (!by_step) step.expected = captures_identity_of(L, -1);
  lua_pop(L, 2);
  lua_Integer place = captures_place(CAPTURES_STEP + STEP_AGAIN, table.index, other.index);
  if (lua_rawgeti(L, f->captures->places, place) == LUA_TNIL) {
    const char *path = front_anchored_of(f, table)->path;
    lua_pushinteger(L, -add_step(f, (front_finding){.step = step}, path));
    lua_rawseti(L, f->captures->places, place);
  }
  lua_pop(L, 1);
  return same;
}

bool front_host_same(front *f, front_value a, front_value b) {
  bool varies[] = {front_argument_path(f, a) != NULL, front_argument_path(f, b) != NULL};
  if (a.index == b.index || (!varies[0] && !varies[1])) return a.index == b.index;
  return varies[0] ? compare(f, a, b, varies[1]) : compare(f, b, a, false);
}

front_value front_host_key(front *f, front_value table) {
  if (!front_argument_path(f, table)) return table;
  front_host_push(f, table);
  front_value constant = front_host_value(f, table.string);
  front_host_same(f, table, constant);
  return constant;
}

void front_argument_finish(front *f) {
  struct front_captures *c = f->captures;
  for (int i = 0; i < c->step_count; i++) {
    captures_step *step = &c->findings[i].step;
    if (step->test != STEP_SCALAR) continue;
    step->other = front_deferred_place(f, c->findings[i].scalar);
    if (step->other >= 0) step->test = STEP_HIDDEN;
  }
  for (int anchor = 1; anchor <= c->anchor_count; anchor++) {
    front_value table = front_of(FRONT_TABLE, anchor);
    if (!is_found(f, table)) continue;
    if (front_anchored_of(f, table)->is_constant) {
      compare(f, table, table, false);
    } else {
      lua_pushboolean(f->L, false);
      lua_rawseti(f->L, c->anchors, anchor);
    }
  }
}
