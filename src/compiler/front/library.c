// The functions of Lua's standard library that a kernel may call, and those it is told not to.
// They are known by their addresses, so any name for one works.
#include "compiler/front/argument.h"
#include "compiler/front/compound.h"
#include "compiler/front/flow.h"
#include "compiler/front/parts.h"
#include "compiler/front/tiles.h"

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
  ir_value *print = ir_new(f->kernel, IR_PRINT, IR_VOID, FRONT_MAX_SPELLED * args.count, NULL);
  print->count = 0;
  const char *line = "";
  for (int i = 0; i < args.count; i++) {
    front_value value = args.values[i];
    const char *text = constant_text(f, value);
    front_value parts[2];
    if (!text && front_parts_of(f, value, parts) == 2) {
      text = "complex(%f, %f)";
      for (int part = 0; part < 2; part++) print->args[print->count++] = parts[part].ir;
    }
    front_list numbers;
    if (!text && (text = front_spell_compound(f, value, &numbers)))
      for (int n = 0; n < numbers.count; n++) print->args[print->count++] = numbers.values[n].ir;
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
  int count = args.count;
  f->sees_threads = true;
  for (int i = 0; i < args.count; i++) {
    front_value value = front_if_present(args.values[i]);
    front_list numbers;
    count +=
        front_spell_compound(f, value, &numbers) ? numbers.count - 1 : front_is_complex(f, value);
  }
  if (count > MAX_PRINTED)
    front_refuse(f, "'%s' takes at most %d values in a kernel", name, MAX_PRINTED);
  print_from(f, args, 0, 0);
  return (front_list){0};
}

enum { RAISE_ERROR, RAISE_ASSERT };

void front_require_values(front *f, front_list args, int count, const char *name) {
  if (args.count < count)
    front_refuse(f, "bad argument #%d to '%s' (value expected)", args.count + 1, name);
  if (front_least_length(args) >= count) return;
  front_check(f, front_op2(f, IR_LE, IR_BOOL, front_i64(f, count), args.length),
              ir_format(f->kernel, "bad argument #%d to '%s' (value expected)", count, name), NULL,
              NULL);
}

// Vectors and complex values blame their caller only for operands of the wrong kind, which is a
// refusal.
static bool blames_operands(const front *f, front_list args) {
  const char *source = f->frame->code->source;
  return args.count > 1 && (strcmp(source, "@moonwarp/vector.lua") == 0 ||
                            strcmp(source, "@moonwarp/complex.lua") == 0);
}

static front_list call_raise(front *f, int detail, const char *name, front_list args) {
  bool asserts = detail == RAISE_ASSERT;
  front_value message = front_item(args, asserts ? 1 : 0);
  if (asserts && args.count == 0) front_require_values(f, args, 1, name);
  if (asserts && message.kind == FRONT_NIL) message = front_string("assertion failed!");
  if (message.kind != FRONT_STRING)
    front_refuse(f, "in a kernel, the message of '%s' must be a string; print numbers before it",
                 name);
  if (!asserts && blames_operands(f, args)) front_refuse(f, "%s", message.string);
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
  if (front_item(args, 0).kind == FRONT_MAYBE)
    front_refuse(f, "the result of '%s' depends on a run-time branch here; test the value first",
                 name);
  front_require_values(f, args, 1, name);
  return args.values[0];
}

static front_list call_type(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  return front_one(f, front_string(front_type_name(f, definite_arg(f, args, name))));
}

static front_list call_number_type(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_value x = definite_arg(f, args, name);
  if (!front_is_number(x)) return front_one(f, front_of(FRONT_NIL, 0));
  return front_one(f, front_string(x.ir->type == IR_I64 ? "integer" : "float"));
}

static front_list call_tonumber(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_value value = definite_arg(f, args, name);
  if (value.kind == FRONT_STRING || args.count > 1)
    front_refuse(f, "a kernel cannot read numbers from strings; call tonumber outside it");
  return front_one(f, front_is_number(value) ? value : front_of(FRONT_NIL, 0));
}

front_value front_table_arg(front *f, front_list args, const char *name) {
  front_value table = front_present(f, front_item(args, 0), "index");
  if (!front_is_table(f, table))
    front_refuse(f, "bad argument #1 to '%s' (table expected, got %s)", name,
                 front_describe(f, table));
  return table;
}

enum { RAW_GET, RAW_SET, RAW_LENGTH, SET_METATABLE };

static front_list call_raw(front *f, int detail, const char *name, front_list args) {
  front_value table = front_table_arg(f, args, name), second = front_item(args, 1);
  front_require_values(f, args, detail == RAW_LENGTH ? 1 : detail == RAW_SET ? 3 : 2, name);
  front_refuse_raw_element(f, table, name);
  if (detail == RAW_GET) return front_one(f, front_raw_get(f, table, second));
  if (detail == RAW_LENGTH) return front_one(f, front_raw_length(f, table));
  if (detail == RAW_SET) {
    front_raw_set(f, table, second, front_item(args, 2));
  } else if (front_argument_path(f, table)) {
    front_refuse(f, "a kernel cannot set the metatable of '%s', since an argument is read-only",
                 front_argument_path(f, table));
  } else if (table.kind == FRONT_TABLE) {
    front_refuse(f, "a kernel cannot change a table of the host's; set its metatable outside");
  } else if (second.kind != FRONT_NIL && !front_is_table(f, second)) {
    front_refuse(f, "bad argument #2 to '%s' (nil or table expected, got %s)", name,
                 front_describe(f, second));
  } else if (front_metamethod(f, table, "__metatable").kind != FRONT_NIL) {
    front_refuse(f, "cannot change a protected metatable");
  } else {
    front_edit(f, table.index)->metatable = second;
  }
  return front_one(f, table);
}

static front_list call_getmetatable(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_value value = definite_arg(f, args, name);
  if (!front_is_table(f, value)) return front_one(f, front_host_type_metatable(f, value));
  front_value metatable = front_metatable(f, value);
  // A struct element's is protected, as it is on the host.
  bool is_element = value.kind == FRONT_OBJECT && front_find(f->state, value.index)->is_element;
  if (is_element && metatable.kind == FRONT_NIL)
    return front_one(f, front_scalar(front_bool(f, false)));
  return front_one(f, front_unless_nil(f, front_metamethod(f, value, "__metatable"), metatable));
}

enum { NO_RANDOM, NO_COROUTINES, NO_STRINGS, NO_CATCHING, NO_GROWING };

static front_list call_refused(front *f, int detail, const char *name, front_list args) {
  static const char *const advice[] = {
      [NO_RANDOM] = "use the generator in moonwarp.kernels, or hash the thread's index",
      [NO_COROUTINES] = "there are no coroutines, so use a loop, and mw.sync_threads to wait",
      [NO_STRINGS] = "it cannot build strings, so pass the pieces to print as separate arguments",
      [NO_CATCHING] = "a fault ends its thread, so test the condition first",
      [NO_GROWING] = "tables have constant keys, so use mw.array and a count",
  };
  (void)args;
  front_refuse(f, "a kernel cannot call %s; %s", name, advice[detail]);
}

// What a function asks of its arguments, which may have to be settled by splitting the path.
// Bit n is for argument n + 1.
enum {
  ASKS_NOTHING = 0,
  ASKS_IF_2_IS_NIL = 1 << 1,
  ASKS_IF_3_IS_NIL = 1 << 2,
  ASKS_IF_4_IS_NIL = 1 << 3,
  ASKS_HOW_MANY = 1 << 8
};

static const struct {
  const char *name;
  front_builtin *call;
  int detail;
  unsigned asks;
} rows[] = {
    {"print", call_print, 0, ASKS_HOW_MANY},
    {"assert", call_raise, RAISE_ASSERT, ASKS_NOTHING},
    {"error", call_raise, RAISE_ERROR, ASKS_NOTHING},
    {"type", call_type, 0, ASKS_NOTHING},
    {"tonumber", call_tonumber, 0, ASKS_NOTHING},
    {"select", front_call_select, 0, ASKS_NOTHING},
    {"table.pack", front_call_pack, 0, ASKS_NOTHING},
    {"table.unpack", front_call_unpack, 0, ASKS_IF_2_IS_NIL | ASKS_IF_3_IS_NIL},
    {"pairs", front_call_pairs, 0, ASKS_NOTHING},
    {"ipairs", front_call_ipairs, 0, ASKS_NOTHING},
    {"next", front_call_next, false, ASKS_IF_2_IS_NIL},
    {FRONT_ELEMENT_ITERATOR, front_call_next, true, ASKS_IF_2_IS_NIL},
    {FRONT_LIST_ITERATOR, front_next_in_list, 0, ASKS_NOTHING},
    {FRONT_ARRAY_ITERATOR, front_next_in_array, 0, ASKS_NOTHING},
    {"rawget", call_raw, RAW_GET, ASKS_NOTHING},
    {"rawset", call_raw, RAW_SET, ASKS_NOTHING},
    {"rawlen", call_raw, RAW_LENGTH, ASKS_NOTHING},
    {"setmetatable", call_raw, SET_METATABLE, ASKS_NOTHING},
    {"getmetatable", call_getmetatable, 0, ASKS_NOTHING},
    {"math.abs", front_math_abs, FRONT_INTEGER, ASKS_NOTHING},
    {"math.floor", front_math_round, IR_MATH_floor, ASKS_NOTHING},
    {"math.ceil", front_math_round, IR_MATH_ceil, ASKS_NOTHING},
    {"math.min", front_math_extreme, IR_MIN, ASKS_HOW_MANY},
    {"math.max", front_math_extreme, IR_MAX, ASKS_HOW_MANY},
    {"math.fmod", front_math_fmod, IR_MATH_fmod, ASKS_NOTHING},
    {"math.modf", front_math_modf, IR_MATH_trunc, ASKS_NOTHING},
    {"math.log", front_math_log, IR_MATH_log, ASKS_IF_2_IS_NIL},
    {"math.atan", front_math_atan, IR_MATH_atan2, ASKS_IF_2_IS_NIL},
    {"math.deg", front_math_angle, true, ASKS_NOTHING},
    {"math.rad", front_math_angle, false, ASKS_NOTHING},
    {"math.tointeger", front_math_tointeger, IR_MATH_floor, ASKS_NOTHING},
    {"math.type", call_number_type, 0, ASKS_NOTHING},
    {"math.ult", front_math_ult, IR_BELOW, ASKS_NOTHING},
    {"math.sqrt", front_math_plain, IR_MATH_sqrt, ASKS_NOTHING},
    {"math.exp", front_math_plain, IR_MATH_exp, ASKS_NOTHING},
    {"math.sin", front_math_plain, IR_MATH_sin, ASKS_NOTHING},
    {"math.cos", front_math_plain, IR_MATH_cos, ASKS_NOTHING},
    {"math.tan", front_math_plain, IR_MATH_tan, ASKS_NOTHING},
    {"math.asin", front_math_plain, IR_MATH_asin, ASKS_NOTHING},
    {"math.acos", front_math_plain, IR_MATH_acos, ASKS_NOTHING},
    {"math.sinh", front_math_plain, IR_MATH_sinh, ASKS_NOTHING},
    {"math.cosh", front_math_plain, IR_MATH_cosh, ASKS_NOTHING},
    {"math.tanh", front_math_plain, IR_MATH_tanh, ASKS_NOTHING},
    {"math.pow", front_math_plain, IR_MATH_pow, ASKS_NOTHING},
    {"math.log10", front_math_plain, IR_MATH_log10, ASKS_NOTHING},
    {"math.random", call_refused, NO_RANDOM, ASKS_NOTHING},
    {"math.randomseed", call_refused, NO_RANDOM, ASKS_NOTHING},
    {"coroutine.create", call_refused, NO_COROUTINES, ASKS_NOTHING},
    {"coroutine.wrap", call_refused, NO_COROUTINES, ASKS_NOTHING},
    {"coroutine.resume", call_refused, NO_COROUTINES, ASKS_NOTHING},
    {"coroutine.yield", call_refused, NO_COROUTINES, ASKS_NOTHING},
    {"tostring", call_refused, NO_STRINGS, ASKS_NOTHING},
    {"string.format", call_refused, NO_STRINGS, ASKS_NOTHING},
    {"string.rep", call_refused, NO_STRINGS, ASKS_NOTHING},
    {"table.concat", call_refused, NO_STRINGS, ASKS_NOTHING},
    {"pcall", call_refused, NO_CATCHING, ASKS_NOTHING},
    {"xpcall", call_refused, NO_CATCHING, ASKS_NOTHING},
    {"table.insert", call_refused, NO_GROWING, ASKS_NOTHING},
    {"table.remove", call_refused, NO_GROWING, ASKS_NOTHING},
    {"operands:refuse", front_parts_refuse, 0, ASKS_NOTHING},
    {"operands:index", front_parts_index, 0, ASKS_NOTHING},
    {"operands:alike", front_parts_alike, 0, ASKS_NOTHING},
    {"operands:in_kernel", front_parts_in_kernel, 0, ASKS_NOTHING},
    {"buffer:dim", front_array_dim, 0, ASKS_NOTHING},
    {"buffer:slice", front_view_slice, 0, ASKS_IF_2_IS_NIL | ASKS_IF_3_IS_NIL | ASKS_IF_4_IS_NIL},
    {"buffer:reshape", front_view_reshape, 0, ASKS_HOW_MANY},
    {"buffer:permute", front_view_permute, 0, ASKS_HOW_MANY},
    {"buffer:t", front_view_transpose, 0, ASKS_NOTHING},
    {"buffer:expand", front_view_expand, 0, ASKS_HOW_MANY},
    {"buffer:reinterpret", front_view_reinterpret, 0, ASKS_NOTHING},
    {"buffer:field", front_view_field, 0, ASKS_NOTHING},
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
  lua_getglobal(L, "ipairs");
  lua_newtable(L);
  lua_call(L, 1, 1);
  addresses[front_library_named(FRONT_LIST_ITERATOR).index] = lua_tocfunction(L, -1);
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

// The binding's own are in the registry, under their rows' names.
static bool is_registered(lua_State *L, const char *name, lua_CFunction function) {
  lua_getfield(L, LUA_REGISTRYINDEX, name);
  bool same = lua_tocfunction(L, -1) == function;
  lua_pop(L, 1);
  return same;
}

void front_library_find(front *f, front_value *out) {
  if (front_find_primitive(f, out)) return;
  if (!load_addresses()) ir_fail_memory(f->kernel);
  lua_CFunction function = lua_tocfunction(f->L, -1);
  int row = 0;
  while (row < ROW_COUNT && addresses[row] != function) row++;
  for (int i = 0; row == ROW_COUNT && i < ROW_COUNT; i++)
    if (is_global(f->L, rows[i].name, function) || is_registered(f->L, rows[i].name, function))
      row = i;
  if (row < ROW_COUNT) *out = front_of(FRONT_LIBRARY, row);
}

front_value front_library_named(const char *name) {
  for (int i = 0; i < ROW_COUNT; i++)
    if (strcmp(rows[i].name, name) == 0) return front_of(FRONT_LIBRARY, i);
  return front_of(FRONT_NIL, 0);
}

front_list front_call_library(front *f, int row, front_list args) {
  if (row < 0) return front_call_primitive(f, row, args);
  if (rows[row].asks & ASKS_HOW_MANY && args.length)
    return front_for_each_length(f, front_call_library, row, args);
  for (int place = 1; place <= 3; place++) {
    front_value arg = front_item(args, place);
    if (rows[row].asks >> place & 1 && arg.kind == FRONT_MAYBE && front_may_be_nil(arg))
      return front_for_nil_and_not(f, place, front_call_library, row, args);
  }
  return rows[row].call(f, rows[row].detail, rows[row].name, args);
}
