// Reads the host's values for the front end. Each place is read once, and gets a guard.
#include "compiler/front/host.h"

#include "compiler/front/argument.h"
#include "compiler/front/tiles.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

void front_host_begin(front *f) {
  int top = lua_gettop(f->L);
  luaL_checkstack(f->L, 40, NULL);
  lua_createtable(f->L, 32, 0);
  lua_createtable(f->L, 0, 32);
  lua_createtable(f->L, 0, 32);
  f->captures = IR_NEW(f->kernel, struct front_captures, 1);
  *f->captures =
      (struct front_captures){.anchors = top + 1, .numbering = top + 2, .places = top + 3};
}

static void list_sources(front *f, compiler_sources *sources) {
  const struct front_captures *c = f->captures;
  *sources = (compiler_sources){.given = f->kernel->request->arg_count,
                                .found = c->step_count ? c->step_count + 1 : 0,
                                .over_rank = c->lengths[0] ? f->kernel->request->over_rank : 0,
                                .trims = f->kernel->request->trims,
                                .fixes_false = f->kernel->request->fixes_false};
  memcpy(sources->types, f->kernel->args, f->kernel->arg_count * sizeof *sources->types);
  for (int i = 0; i < c->step_count; i++) {
    const captures_step *step = &c->findings[i].step;
    if (step->test == STEP_HIDDEN) sources->places[step->other] = (uint16_t)(i + 2);
    sources->copies |= step->test == STEP_ELEMENT;
  }
  for (int i = 0; i < c->count; i++)
    if (c->readings[i].guard.hidden)
      sources->places[c->readings[i].arg] = (uint16_t)(sources->found + ++sources->captured);
}

static bool may_change(const struct front_captures *c, const captures_guard *guard) {
  return guard->hidden || !c->anchored[guard->holder - 1].is_layers;
}

void front_host_finish(front *f) {
  const struct front_captures *c = f->captures;
  front_argument_finish(f);
  int count = 0;
  for (int i = 0; i < c->count; i++) count += may_change(c, &c->readings[i].guard);
  size_t size = (size_t)count * sizeof(captures_guard) + c->step_count * sizeof(captures_step);
  captures *set = lua_newuserdatauv(f->L, sizeof *set + size, 1);
  set->count = 0;
  set->step_count = c->step_count;
  set->steps = (captures_step *)(set->guards + count);
  for (int i = 0; i < c->count; i++)
    if (may_change(c, &c->readings[i].guard)) set->guards[set->count++] = c->readings[i].guard;
  for (int i = 0; i < c->step_count; i++) set->steps[i] = c->findings[i].step;
  list_sources(f, &set->sources);
  lua_pushvalue(f->L, c->anchors);
  lua_setiuservalue(f->L, -2, 1);
}

int front_anchor_apart(front *f) {
  struct front_captures *c = f->captures;
  IR_PUSH(f->kernel, c->anchored, c->anchor_count, c->anchor_capacity, (front_anchored){0});
  lua_rawseti(f->L, c->anchors, c->anchor_count);
  return c->anchor_count;
}

int front_anchor(front *f) {
  lua_State *L = f->L;
  struct front_captures *c = f->captures;
  lua_pushvalue(L, -1);
  lua_rawget(L, c->numbering);
  int number = (int)lua_tointeger(L, -1);
  lua_pop(L, number ? 2 : 1);
  if (number) return number;
  lua_pushvalue(L, -1);
  lua_pushinteger(L, front_anchor_apart(f));
  lua_rawset(L, c->numbering);
  return c->anchor_count;
}

compiler_object front_inspect_top(front *f) {
  if (lua_type(f->L, -1) != LUA_TUSERDATA) return (compiler_object){.kind = COMPILER_OPAQUE};
  return f->kernel->request->inspect(f->L, lua_gettop(f->L));
}

static front_value read_table(front *f, int kind, front_value table, int key, const char *name);

// NOLINTBEGIN(misc-no-recursion): the guard that this adds reads a number
// If the table on top of the stack stands for an element, replaces it with its plain copy.
static void see_through(front *f, const char *name) {
  lua_State *L = f->L;
  if (luaL_getmetafield(L, -1, COMPILER_PLAIN_COPY) == LUA_TNIL) return;
  lua_insert(L, -2);
  lua_pushvalue(L, -1);
  front_value element = {FRONT_TABLE, .index = front_anchor(f)};
  lua_getfield(L, LUA_REGISTRYINDEX, COMPILER_PLAIN_HASH);
  read_table(f, CAPTURES_PLAIN, element, front_anchor(f), name);
  front_host_protect(f, 1);
}

static front_value reference(front *f, const char *name) {
  lua_State *L = f->L;
  if (lua_istable(L, -1)) see_through(f, name);
  compiler_object object = front_inspect_top(f);
  front_value value = {.kind = FRONT_OPAQUE, .string = name};
  if (object.kind == COMPILER_INTRINSIC)
    value = (front_value){FRONT_INTRINSIC, .intrinsic = object.intrinsic};
  if (object.kind == COMPILER_FROZEN) value.kind = FRONT_FROZEN;
  if (object.kind == COMPILER_FOREIGN)
    value = (front_value){FRONT_FOREIGN, .foreign = object.foreign};
  if (lua_istable(L, -1)) value.kind = FRONT_TABLE;
  if (lua_iscfunction(L, -1))
    front_library_find(f, &value);
  else if (lua_isfunction(L, -1))
    value.kind = FRONT_FUNCTION;
  int number = front_anchor(f);
  f->captures->anchored[number - 1].is_constant = true;
  if (value.kind != FRONT_INTRINSIC && value.kind != FRONT_LIBRARY) value.index = number;
  return value;
}

front_value front_host_value(front *f, const char *name) {
  lua_State *L = f->L;
  front_value value = front_of(FRONT_NIL, 0);
  size_t length = 0;
  switch (lua_type(L, -1)) {
  case LUA_TNIL: break;
  case LUA_TBOOLEAN: value = front_scalar(front_bool(f, lua_toboolean(L, -1))); break;
  case LUA_TNUMBER:
    value = lua_isinteger(L, -1) ? front_scalar(front_i64(f, lua_tointeger(L, -1)))
                                 : front_weak(f, lua_tonumber(L, -1));
    break;
  case LUA_TSTRING:
    // Equal long strings may be distinct objects, and a guard holds this one's address.
    value = (front_value){FRONT_STRING, .string = lua_tolstring(L, -1, &length)};
    value.index = length < INT32_MAX ? (int)length : INT32_MAX;
    lua_rawsetp(L, f->captures->anchors, value.string);
    return value;
  default: return reference(f, name);
  }
  lua_pop(L, 1);
  return value;
}

static bool has_anchor(front_value value) {
  return value.kind == FRONT_TABLE || value.kind == FRONT_FUNCTION || value.kind == FRONT_FROZEN ||
         value.kind == FRONT_FOREIGN || value.kind == FRONT_OPAQUE;
}

void front_host_push(front *f, front_value value) {
  lua_State *L = f->L;
  if (has_anchor(value))
    lua_rawgeti(L, f->captures->anchors, value.index);
  else if (value.kind == FRONT_STRING)
    lua_pushlstring(L, value.string, (size_t)value.index);
  else if (!front_is_constant(value))
    lua_pushnil(L);
  else if (front_is_boolean(value))
    lua_pushboolean(L, (int)value.ir->integer);
  else if (value.ir->type == IR_I64)
    lua_pushinteger(L, value.ir->integer);
  else
    lua_pushnumber(L, value.ir->number);
}

// `place` tells this guard from all others.
static front_value read_place(front *f, captures_guard guard, lua_Integer place, const char *name) {
  lua_State *L = f->L;
  struct front_captures *c = f->captures;
  lua_rawgeti(L, c->places, place);
  int known = (int)lua_tointeger(L, -1);
  lua_pop(L, 1);
  if (known) return c->readings[known - 1].value;
  lua_pushstring(L, name);
  guard.name = front_anchor(f);
  captures_read(L, c->anchors, &guard);
  compiler_object object = front_inspect_top(f);
  guard.hidden = object.kind == COMPILER_HIDDEN;
  guard.arg = object.arg;
  guard.expected = captures_identity_of(L, -1);
  if (guard.hidden) lua_pop(L, 1);
  int arg = f->kernel->arg_count;
  front_value value =
      guard.hidden ? front_argument(f, object.arg, name) : front_host_value(f, name);
  if (value.kind == FRONT_TABLE && !may_change(c, &guard))
    front_anchored_of(f, value)->is_layers = true;
  IR_PUSH(f->kernel, c->readings, c->count, c->capacity, ((front_reading){guard, value, arg}));
  lua_pushinteger(L, c->count);
  lua_rawseti(L, c->places, place);
  return value;
}

static front_value read_table(front *f, int kind, front_value table, int key, const char *name) {
  captures_guard guard = {.kind = kind, .holder = table.index, .key = key};
  return read_place(f, guard, captures_place(kind, table.index, key), name);
}
// NOLINTEND(misc-no-recursion)

// Something about a table as a whole: a guard of that `kind` reads it, or a step of that `source`.
static front_value read_whole(front *f, int kind, int source, front_value table) {
  front_value none = front_of(FRONT_NIL, 0);
  return front_argument_covers(f, table, none) ? front_argument_read(f, source, table, none)
                                               : read_table(f, kind, table, 0, table.string);
}

front_value front_host_upvalue(front *f, int function, int number, const char *name) {
  lua_rawgeti(f->L, f->captures->anchors, function);
  lua_Integer place = (lua_Integer)(uintptr_t)lua_upvalueid(f->L, -1, number);
  lua_pop(f->L, 1);
  captures_guard guard = {.kind = CAPTURES_UPVALUE, .holder = function, .key = number};
  return read_place(f, guard, place, name);
}

static front_value read_field(front *f, front_value table, front_value key) {
  bool is_float = key.kind == FRONT_SCALAR && ir_is_float(key.ir->type);
  if (is_float && key.ir->number != key.ir->number) return front_of(FRONT_NIL, 0);
  if (key.kind == FRONT_TABLE) key = front_host_key(f, key);
  if (front_argument_covers(f, table, key)) return front_argument_read(f, STEP_FIELD, table, key);
  const char *name = key.kind == FRONT_STRING ? key.string : table.string;
  if (key.kind == FRONT_SCALAR && key.ir->type == IR_I64)
    name = ir_format(f->kernel, "%s[%lld]", table.string, (long long)key.ir->integer);
  front_host_push(f, key);
  front_value value = read_table(f, CAPTURES_FIELD, table, front_anchor(f), name);
  if (value.kind == FRONT_OPAQUE && key.kind == FRONT_STRING && table.string[0] != '_')
    value.string = ir_format(f->kernel, "%s.%s", table.string, name);
  return value;
}

front_value front_host_field(front *f, front_value table, front_value key) {
  front_value value = read_field(f, table, key);
  if (value.kind == FRONT_CONFLICT) front_refuse(f, "this argument has %s", value.string);
  return value;
}

void front_host_refuse_write(front *f, front_value table, front_value key) {
  const char *path = front_argument_path(f, table);
  if (path)
    front_refuse(f,
                 "a kernel cannot assign to %s'%s%s%s', since a table that is an argument is "
                 "read-only; store the result in a buffer, or make a new table",
                 key.kind == FRONT_STRING ? "" : "an element of ", path,
                 key.kind == FRONT_STRING ? "." : "", key.kind == FRONT_STRING ? key.string : "");
  if (key.kind == FRONT_STRING && !strcmp(table.string, "_ENV"))
    front_refuse(f,
                 "a kernel cannot assign to the global '%s'; declare it with 'local', or store the "
                 "result in a buffer",
                 key.string);
  front_refuse(f,
               "a kernel cannot assign to a field of '%s', a table of the host's; store the "
               "result in a buffer",
               table.string);
}

front_value front_host_metatable(front *f, front_value table) {
  return read_whole(f, CAPTURES_METATABLE, STEP_METATABLE, table);
}

// An array has no value in the host, so an empty table that cannot be read stands for its
// metatable.
front_value front_host_type_metatable(front *f, front_value value) {
  if (value.kind == FRONT_STRING || has_anchor(value)) {
    front_host_push(f, value);
    if (luaL_getmetafield(f->L, -1, "__metatable") == LUA_TNIL && !lua_getmetatable(f->L, -1))
      lua_pushnil(f->L);
    lua_remove(f->L, -2);
    return front_host_value(f, "a metatable");
  }
  if (value.kind != FRONT_ARRAY) return front_of(FRONT_NIL, 0);
  if (f->array_metatable.kind == FRONT_DEAD) {
    lua_newtable(f->L);
    f->array_metatable =
        (front_value){FRONT_OPAQUE, .index = front_anchor(f), .string = "a metatable"};
  }
  return f->array_metatable;
}

int64_t front_host_length(front *f, front_value table) {
  return read_whole(f, CAPTURES_LENGTH, STEP_LENGTH, table).ir->integer;
}

typedef struct {
  luaL_Buffer buffer;
  bool started;
} dump;

// The buffer takes a stack slot, so it starts only once lua_dump has taken the function from there.
static int write_dump(lua_State *L, const void *bytes, size_t size, void *user) {
  dump *out = user;
  if (!out->started) luaL_buffinit(L, &out->buffer);
  out->started = true;
  luaL_addlstring(&out->buffer, bytes, size);
  return 0;
}

const bytecode_function *front_host_code(front *f, front_value function) {
  lua_State *L = f->L;
  if (front_anchored_of(f, function)->code) return front_anchored_of(f, function)->code;
  int top = lua_gettop(L);
  lua_Debug info;
  front_host_push(f, function);
  lua_pushvalue(L, -1);
  lua_getinfo(L, ">S", &info);
  dump out;
  out.started = false;
  lua_dump(L, write_dump, &out, 0);
  const bytecode_function *code =
      bytecode_read(f->kernel, luaL_buffaddr(&out.buffer), luaL_bufflen(&out.buffer),
                    ir_format(f->kernel, "%s", info.short_src));
  lua_settop(L, top);
  front_anchored_of(f, function)->is_layers = front_is_tile_code(code);
  return front_anchored_of(f, function)->code = code;
}

static ir_array *declare_table(front *f, base_dtype dtype, const captures_identity *identities,
                               int64_t count, const char *name) {
  size_t size = base_dtypes[dtype].size;
  char *elements = ir_alloc(f->kernel, (size_t)count, size);
  for (int64_t i = 0; i < count; i++, elements += size) {
    if (!base_dtypes[dtype].is_float)
      base_store_integer(dtype, elements, identities[i].bits);
    else if (identities[i].type == CAPTURES_INTEGER)
      base_store_float(dtype, elements, (double)identities[i].bits);
    else
      base_store_float(dtype, elements, base_load_float(BASE_F64, &identities[i].bits));
  }
  ir_array *array = front_declare(f, IR_TABLE, dtype, count);
  array->elements = elements - (size_t)count * size;
  array->name = name;
  return array;
}

// Counts the numeric keys of the table on top of the stack, and finds the least. Returns 0 unless
// they are consecutive integers that hold numbers.
static int64_t measure_list(lua_State *L, int64_t *first) {
  int64_t count = 0, last = INT64_MIN;
  bool plain = true;
  *first = INT64_MAX;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TNUMBER) continue;
    plain &= lua_isinteger(L, -2) && lua_type(L, -1) == LUA_TNUMBER;
    int64_t key = lua_tointeger(L, -2);
    *first = key < *first ? key : *first;
    last = key > last ? key : last;
    count++;
  }
  return plain && (uint64_t)last - (uint64_t)*first + 1 == (uint64_t)count ? count : 0;
}

static ir_array *read_numbers(front *f, front_value table, int64_t first, int64_t count) {
  lua_State *L = f->L;
  captures_list *list =
      lua_newuserdatauv(L, sizeof *list + (size_t)count * sizeof *list->identities, 0);
  *list = (captures_list){first, count};
  int key = front_anchor(f);
  base_dtype dtype = BASE_I32;
  for (int64_t i = 0; i < count; i++) {
    lua_rawgeti(L, -1, first + i);
    captures_identity identity = list->identities[i] = captures_identity_of(L, -1);
    lua_pop(L, 1);
    if (identity.type == LUA_TNUMBER) dtype = BASE_F64;
    if (dtype == BASE_I32 && identity.bits != (int32_t)identity.bits) dtype = BASE_I64;
  }
  read_table(f, CAPTURES_ELEMENTS, table, key, table.string);
  if (dtype == BASE_F64) declare_table(f, BASE_F32, list->identities, count, table.string);
  return declare_table(f, dtype, list->identities, count, table.string);
}

ir_array *front_host_numbers(front *f, front_value table, int64_t *first) {
  if (front_argument_path(f, table)) return NULL;
  if (!front_anchored_of(f, table)->tried_numbers) {
    front_host_push(f, table);
    int64_t count = measure_list(f->L, first);
    ir_array *numbers =
        count && count <= FRONT_MAX_ELEMENTS ? read_numbers(f, table, *first, count) : NULL;
    lua_pop(f->L, 1);
    front_anchored *made = front_anchored_of(f, table);
    made->tried_numbers = true;
    made->numbers = numbers;
    made->first = *first;
  }
  *first = front_anchored_of(f, table)->first;
  return front_anchored_of(f, table)->numbers;
}

// Lua's own order differs from run to run, and the generated text must not.
static int compare_keys(const void *left, const void *right) {
  const front_value *a = left, *b = right;
  if (a->kind != b->kind) return a->kind - b->kind;
  if (a->kind == FRONT_STRING) return strcmp(a->string, b->string);
  return (a->ir->integer > b->ir->integer) - (a->ir->integer < b->ir->integer);
}

const front_object *front_host_record(front *f, front_value table) {
  lua_State *L = f->L;
  if (front_anchored_of(f, table)->record) return front_anchored_of(f, table)->record;
  int64_t count = read_whole(f, CAPTURES_KEYS, STEP_KEYS, table).ir->integer;
  if (count > FRONT_MAX_FIELDS) return NULL;
  front_object *record = IR_NEW(f->kernel, front_object, 1);
  *record = (front_object){.kind = FRONT_RECORD,
                           .read_only = true,
                           .metatable = front_host_metatable(f, table),
                           .keys = IR_NEW(f->kernel, front_value, count),
                           .values = IR_NEW(f->kernel, front_value, count)};
  int top = lua_gettop(L);
  bool plain = true;
  front_host_push(f, table);
  for (lua_pushnil(L); record->count < count && lua_next(L, -2); record->count++) {
    lua_copy(L, -2, -1);
    front_value key = record->keys[record->count] = front_host_value(f, "?");
    plain &= key.kind == FRONT_STRING || key.kind == FRONT_SCALAR;
  }
  lua_settop(L, top);
  if (!plain) return NULL;
  qsort(record->keys, (size_t)record->count, sizeof(front_value), compare_keys);
  for (int i = 0; i < record->count; i++) record->values[i] = read_field(f, table, record->keys[i]);
  return front_anchored_of(f, table)->record = record;
}

void front_host_protect(front *f, int count) {
  int status = lua_pcall(f->L, count, 1, 0);
  if (status == LUA_ERRMEM) ir_fail_memory(f->kernel);
  if (status != LUA_OK)
    front_refuse(f, "%s", lua_type(f->L, -1) == LUA_TSTRING ? lua_tostring(f->L, -1) : "an error");
}

static front_value finish_call(front *f, int arg_count, const char *name) {
  front_host_protect(f, arg_count);
  return front_host_value(f, name);
}

static int index_value(lua_State *L) {
  lua_gettable(L, 1);
  return 1;
}

front_value front_host_index(front *f, front_value from, front_value key) {
  lua_State *L = f->L;
  if (front_argument_path(f, from))
    front_refuse(f, "the fields of '%s' are computed by a C function; pass a plain table",
                 front_argument_path(f, from));
  lua_pushcfunction(L, index_value);
  front_host_push(f, from);
  front_host_push(f, key);
  front_value value = finish_call(f, 2, key.kind == FRONT_STRING ? key.string : "?");
  if (from.kind != FRONT_TABLE || value.kind == FRONT_NIL) return value;
  // Only a handler that stores its answer, as a lazy loader does, leaves something to guard.
  for (int i = f->captures->count - 1; i >= 0; i--) {
    front_reading *read = &f->captures->readings[i];
    if (read->guard.kind != CAPTURES_FIELD || read->guard.holder != from.index ||
        read->value.kind != FRONT_NIL)
      continue;
    captures_read(L, f->captures->anchors, &read->guard);
    read->guard.expected = captures_identity_of(L, -1);
    read->value = front_host_value(f, key.kind == FRONT_STRING ? key.string : "?");
  }
  if (front_host_field(f, from, key).kind == FRONT_NIL)
    front_refuse(f,
                 "this field is computed by a C function; copy it to a local outside the kernel");
  return front_host_field(f, from, key);
}

static const char *advice_on(const char *function) {
  static const char *const rows[][2] = {
      {"io.write", "use print"},
      {"mw.zeros mw.empty mw.buffer", "make the buffer outside and pass it, or use mw.array"},
      {"table.sort table.move", "write a loop over an mw.array"},
      {"math.ldexp math.frexp", "use 2 ^ n, or mw.float_bits64 and mw.bits_float64"},
      {"rawequal", "use =="},
  };
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    const char *found = strstr(rows[i][0], function);
    if (found && (found == rows[i][0] || found[-1] == ' ') &&
        strcspn(found, " ") == strlen(function))
      return rows[i][1];
  }
  return "call it outside and capture or pass the result";
}

front_value front_host_call(front *f, front_value callee, front_list args) {
  lua_State *L = f->L;
  front_host_push(f, callee);
  if (!lua_isfunction(L, -1))
    front_refuse(f, "attempt to call %s ('%s')", front_describe(f, callee), callee.string);
  // A method of an immutable value has nothing to change, and always gives the same.
  if (args.count != 1 || args.values[0].kind != FRONT_FROZEN ||
      !front_identical(front_host_index(f, args.values[0], front_string(callee.string)), callee))
    front_refuse(f, "a kernel cannot call '%s', a C function; %s", callee.string,
                 advice_on(callee.string));
  front_host_push(f, args.values[0]);
  return finish_call(f, 1, callee.string);
}
