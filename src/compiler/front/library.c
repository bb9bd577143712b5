// The functions of Lua's standard library that a kernel may call, and those it is told not to.
// They are known by their addresses, so any name for one works.
#include "compiler/front/front.h"

#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <string.h>

enum { MAX_PRINTED = 64 };

static const char *constant_text(front *f, front_value value) {
  if (value.kind == FRONT_STRING) return front_site_text(f, value.string);
  if (value.kind == FRONT_NIL) return "nil";
  return NULL;
}

// A value that may be absent splits the path, so that each way has a site of its own.
static void print_from(front *f, front_list args, int first, int splits) {
  for (int i = first; i < args.count; i++) {
    if (args.values[i].kind != FRONT_MAYBE) continue;
    const front_maybe *maybe = args.values[i].maybe;
    if (splits == 4 || maybe->otherwise == (FRONT_OR_NIL | FRONT_OR_FALSE))
      front_refuse(f, "too many of these may be nil or false to print; write 'x or 0'");
    front_paths paths = {0};
    front_state *other = front_split(f, maybe->present);
    for (int absent = 0; absent <= 1; absent++, f->state = other) {
      args.values[i] = !absent                            ? maybe->value
                       : maybe->otherwise == FRONT_OR_NIL ? front_of(FRONT_NIL, 0)
                                                          : front_string("false");
      if (f->state) print_from(f, args, i + 1, splits + 1);
      front_end_path(f, &paths, (front_list){0});
    }
    args.values[i] = (front_value){FRONT_MAYBE, .maybe = maybe};
    front_join_paths(f, &paths);
    return;
  }
  ir_value *print = ir_new(f->kernel, IR_PRINT, IR_VOID, args.count, NULL);
  print->count = 0;
  const char *line = "";
  for (int i = 0; i < args.count; i++) {
    front_value value = args.values[i];
    const char *text = constant_text(f, value);
    if (!text && value.kind != FRONT_SCALAR)
      front_refuse(f, "a kernel cannot print %s; print its elements", front_describe(f, value));
    if (!text) {
      text = front_is_boolean(value) ? "%b" : value.ir->type == IR_I64 ? "%i" : "%f";
      print->args[print->count++] = value.ir;
    }
    line = ir_format(f->kernel, "%s%s%s", line, i ? "\t" : "", text);
  }
  print->site = front_keep_site(f, (ir_site){.text = line});
  front_add(f, print);
}

static front_list call_print(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  if (args.count > MAX_PRINTED)
    front_refuse(f, "'%s' takes at most %d values in a kernel", name, MAX_PRINTED);
  print_from(f, args, 0, 0);
  return (front_list){0};
}

enum { RAISE_ERROR, RAISE_ASSERT };

static front_list call_raise(front *f, int detail, const char *name, front_list args) {
  bool asserts = detail == RAISE_ASSERT;
  front_value message = front_item(args, asserts ? 1 : 0);
  if (asserts && args.count == 0) front_refuse(f, "bad argument #1 to 'assert' (value expected)");
  if (asserts && message.kind == FRONT_NIL) message = front_string("assertion failed!");
  if (message.kind != FRONT_STRING)
    front_refuse(f, "in a kernel, the message of '%s' must be a string; print numbers before it",
                 name);
  ir_value *holds = asserts ? front_truth(f, args.values[0]) : front_bool(f, false);
  front_check(f, holds, front_site_text(f, message.string), NULL, NULL);
  bool always_fails = ir_is_constant(holds) && !holds->integer;
  bool is_ignored = asserts && !f->kernel->request->checks;
  if (always_fails && !is_ignored) {
    f->state->block->exit = IR_RETURN;
    f->state = NULL;
  } else if (args.values[0].kind == FRONT_MAYBE && args.values[0].maybe->value.kind != FRONT_ANY) {
    args.values[0] = args.values[0].maybe->value;
  }
  return args;
}

static front_value definite_arg(front *f, front_list args, const char *name) {
  if (args.count == 0) front_refuse(f, "bad argument #1 to '%s' (value expected)", name);
  if (args.values[0].kind == FRONT_MAYBE)
    front_refuse(f, "the result of '%s' depends on a run-time branch here; test the value first",
                 name);
  return args.values[0];
}

static front_list call_type(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  return front_one(f, front_string(front_type_name(f, definite_arg(f, args, name))));
}

static front_list call_tonumber(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_value value = definite_arg(f, args, name);
  if (value.kind == FRONT_STRING || args.count > 1)
    front_refuse(f, "a kernel cannot read numbers from strings; call tonumber outside it");
  return front_one(f, front_is_number(value) ? value : front_of(FRONT_NIL, 0));
}

static int64_t constant_arg(front *f, front_list args, int index, const char *name) {
  const ir_value *value = front_integer_arg(f, args, index, name);
  if (!ir_is_constant(value))
    front_refuse(f,
                 "argument #%d to '%s' must be a constant in a kernel; use mw.array for a "
                 "run-time index",
                 index + 1, name);
  return value->integer;
}

static front_list call_select(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  if (front_identical(front_item(args, 0), front_string("#")))
    return front_one(f, front_scalar(front_i64(f, args.count - 1)));
  int64_t first = constant_arg(f, args, 0, name);
  if (first > args.count) first = args.count;
  if (first < 0) first += args.count;
  if (first < 1) front_refuse(f, "bad argument #1 to 'select' (index out of range)");
  return (front_list){args.values + first, args.count - (int)first};
}

static front_value table_arg(front *f, front_list args, const char *name) {
  front_value table = front_present(f, front_item(args, 0), "index");
  if (!front_is_table(f, table))
    front_refuse(f, "bad argument #1 to '%s' (table expected, got %s)", name,
                 front_describe(f, table));
  return table;
}

static front_list call_unpack(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_value table = table_arg(f, args, name);
  int64_t first = front_item(args, 1).kind == FRONT_NIL ? 1 : constant_arg(f, args, 1, name);
  int64_t last = front_item(args, 2).kind == FRONT_NIL ? front_raw_length(f, table).ir->integer
                                                       : constant_arg(f, args, 2, name);
  if (last < first) return (front_list){0};
  if ((uint64_t)last - (uint64_t)first >= FRONT_MAX_FIELDS)
    front_refuse(f, "too many results to unpack: a kernel takes at most %d", FRONT_MAX_FIELDS);
  front_list items = front_new_list(f, (int)(last - first) + 1);
  for (int i = 0; i < items.count; i++)
    items.values[i] = front_raw_get(f, table, front_scalar(front_i64(f, first + i)));
  return items;
}

enum { RAW_GET, RAW_SET, RAW_LENGTH, SET_METATABLE };

static front_list call_raw(front *f, int detail, const char *name, front_list args) {
  front_value table = table_arg(f, args, name), second = front_item(args, 1);
  if (detail == RAW_GET) return front_one(f, front_raw_get(f, table, second));
  if (detail == RAW_LENGTH) return front_one(f, front_raw_length(f, table));
  if (detail == RAW_SET) {
    front_raw_set(f, table, second, front_item(args, 2));
  } else if (table.kind == FRONT_TABLE) {
    front_refuse(f, "a kernel cannot change a table of the host's; set its metatable outside");
  } else if (second.kind != FRONT_NIL && !front_is_table(f, second)) {
    front_refuse(f, "bad argument #2 to '%s' (nil or table expected, got %s)", name,
                 front_describe(f, second));
  } else {
    front_edit(f, table.index)->metatable = second;
  }
  return front_one(f, table);
}

static front_list call_getmetatable(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_value value = definite_arg(f, args, name), mask = front_metamethod(f, value, "__metatable");
  return front_one(f, mask.kind == FRONT_NIL ? front_metatable(f, value) : mask);
}

enum { NO_RANDOM, NO_ITERATORS, NO_COROUTINES, NO_STRINGS, NO_CATCHING, NO_GROWING };

static front_list call_refused(front *f, int detail, const char *name, front_list args) {
  static const char *const advice[] = {
      [NO_RANDOM] = "use the generator in moonwarp.kernels, or hash the thread's index",
      [NO_ITERATORS] = "there is no generic for, so write a numeric for, as in 'for i = 0, #x - 1'",
      [NO_COROUTINES] = "there are no coroutines, so use a loop, and mw.sync_threads to wait",
      [NO_STRINGS] = "it cannot build strings, so pass the pieces to print as separate arguments",
      [NO_CATCHING] = "a fault ends its thread, so test the condition first",
      [NO_GROWING] = "tables have constant keys, so use mw.array and a count",
  };
  (void)args;
  front_refuse(f, "a kernel cannot call %s; %s", name, advice[detail]);
}

static const struct {
  const char *name;
  front_builtin *call;
  int detail;
} rows[] = {
    {"print", call_print, 0},
    {"assert", call_raise, RAISE_ASSERT},
    {"error", call_raise, RAISE_ERROR},
    {"type", call_type, 0},
    {"tonumber", call_tonumber, 0},
    {"select", call_select, 0},
    {"table.unpack", call_unpack, 0},
    {"rawget", call_raw, RAW_GET},
    {"rawset", call_raw, RAW_SET},
    {"rawlen", call_raw, RAW_LENGTH},
    {"setmetatable", call_raw, SET_METATABLE},
    {"getmetatable", call_getmetatable, 0},
    {"math.abs", front_math_abs, FRONT_INTEGER},
    {"math.floor", front_math_round, IR_MATH_floor},
    {"math.ceil", front_math_round, IR_MATH_ceil},
    {"math.min", front_math_extreme, IR_MIN},
    {"math.max", front_math_extreme, IR_MAX},
    {"math.fmod", front_math_fmod, IR_MATH_fmod},
    {"math.modf", front_math_modf, IR_MATH_trunc},
    {"math.log", front_math_log, IR_MATH_log},
    {"math.atan", front_math_atan, IR_MATH_atan2},
    {"math.deg", front_math_angle, true},
    {"math.rad", front_math_angle, false},
    {"math.tointeger", front_math_tointeger, IR_MATH_floor},
    {"math.type", front_math_type, 0},
    {"math.ult", front_math_ult, IR_BELOW},
    {"math.sqrt", front_math_plain, IR_MATH_sqrt},
    {"math.exp", front_math_plain, IR_MATH_exp},
    {"math.sin", front_math_plain, IR_MATH_sin},
    {"math.cos", front_math_plain, IR_MATH_cos},
    {"math.tan", front_math_plain, IR_MATH_tan},
    {"math.asin", front_math_plain, IR_MATH_asin},
    {"math.acos", front_math_plain, IR_MATH_acos},
    {"math.sinh", front_math_plain, IR_MATH_sinh},
    {"math.cosh", front_math_plain, IR_MATH_cosh},
    {"math.tanh", front_math_plain, IR_MATH_tanh},
    {"math.pow", front_math_plain, IR_MATH_pow},
    {"math.log10", front_math_plain, IR_MATH_log10},
    {"math.random", call_refused, NO_RANDOM},
    {"math.randomseed", call_refused, NO_RANDOM},
    {"pairs", call_refused, NO_ITERATORS},
    {"ipairs", call_refused, NO_ITERATORS},
    {"next", call_refused, NO_ITERATORS},
    {"coroutine.create", call_refused, NO_COROUTINES},
    {"coroutine.wrap", call_refused, NO_COROUTINES},
    {"coroutine.resume", call_refused, NO_COROUTINES},
    {"coroutine.yield", call_refused, NO_COROUTINES},
    {"tostring", call_refused, NO_STRINGS},
    {"string.format", call_refused, NO_STRINGS},
    {"string.rep", call_refused, NO_STRINGS},
    {"table.concat", call_refused, NO_STRINGS},
    {"pcall", call_refused, NO_CATCHING},
    {"xpcall", call_refused, NO_CATCHING},
    {"table.insert", call_refused, NO_GROWING},
    {"table.remove", call_refused, NO_GROWING},
    {"buffer:dim", front_array_dim, 0},
    {"buffer:slice", front_array_slice, 0},
    {"buffer:reshape", front_array_reshape, 0},
};

enum { ROW_COUNT = sizeof rows / sizeof *rows };

// The script's own globals may have been changed, so the addresses come from a fresh state, once.
static lua_CFunction addresses[ROW_COUNT];
static bool have_addresses;
static pthread_mutex_t addresses_lock = PTHREAD_MUTEX_INITIALIZER;

static int read_addresses(lua_State *L) {
  static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},
                                       {"math", luaopen_math},
                                       {"table", luaopen_table},
                                       {"string", luaopen_string},
                                       {"coroutine", luaopen_coroutine}};
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
    luaL_requiref(L, libraries[i].name, libraries[i].func, 1);
  for (int i = 0; i < ROW_COUNT; i++) {
    const char *name = rows[i].name, *dot = strchr(name, '.');
    lua_getglobal(L, dot ? lua_pushlstring(L, name, (size_t)(dot - name)) : LUA_GNAME);
    lua_getfield(L, -1, dot ? dot + 1 : name);
    addresses[i] = lua_tocfunction(L, -1);
    lua_settop(L, 0);
  }
  return 0;
}

static bool load_addresses(void) {
  pthread_mutex_lock(&addresses_lock);
  lua_State *fresh = have_addresses ? NULL : luaL_newstate();
  if (fresh) {
    lua_pushcfunction(fresh, read_addresses);
    have_addresses = lua_pcall(fresh, 0, 0, 0) == LUA_OK;
    lua_close(fresh);
  }
  bool loaded = have_addresses;
  pthread_mutex_unlock(&addresses_lock);
  return loaded;
}

// A host may have put its own C function in the place of one of the global ones.
static bool is_global(lua_State *L, const char *name, lua_CFunction function) {
  lua_pushglobaltable(L);
  lua_pushstring(L, name);
  lua_rawget(L, -2);
  bool same = lua_tocfunction(L, -1) == function;
  lua_pop(L, 2);
  return same;
}

void front_library_find(front *f, front_value *out) {
  if (!load_addresses()) ir_fail_memory(f->kernel);
  lua_CFunction function = lua_tocfunction(f->L, -1);
  int row = 0;
  while (row < ROW_COUNT && addresses[row] != function) row++;
  for (int i = 0; row == ROW_COUNT && i < ROW_COUNT; i++)
    if (is_global(f->L, rows[i].name, function)) row = i;
  if (row < ROW_COUNT) *out = front_of(FRONT_LIBRARY, row);
}

front_value front_library_named(const char *name) {
  for (int i = 0; i < ROW_COUNT; i++)
    if (strcmp(rows[i].name, name) == 0) return front_of(FRONT_LIBRARY, i);
  return front_of(FRONT_NIL, 0);
}

front_list front_call_library(front *f, int row, front_list args) {
  return rows[row].call(f, rows[row].detail, rows[row].name, args);
}
