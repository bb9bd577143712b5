// The host's tables at run-time indices. Captured numbers are loaded from a constant array;
// anything else is chosen by comparing the index with each key in turn.
#include "compiler/front/argument.h"
#include "compiler/front/flow.h"
#include "compiler/front/parts.h"

enum { MAX_KEY_DEPTH = 4 };

bool front_result_is_tested(const front *f) {
  if (front_is_iterator(f)) return true;
  const bytecode_instruction *get = &f->frame->code->code[f->frame->at], *next = get + 1;
  bool gives_one = get->op == BYTECODE_GET || (get->op == BYTECODE_CALL && get->results == 1);
  if (!gives_one || next->x.kind != BYTECODE_REGISTER || next->x.index != get->a) return false;
  return next->op == BYTECODE_TEST || next->op == BYTECODE_TEST_SET || next->op == BYTECODE_NOT ||
         (next->op == BYTECODE_COMPARE && next->y.kind == BYTECODE_NIL);
}

static void check_key(front *f, ir_value *holds, ir_value *key, front_value table, int64_t count) {
  const char *name = table.kind == FRONT_TABLE ? table.string : "?";
  const char *text = ir_format(f->kernel, "index %%i out of bounds for '%s' of length %lld",
                               front_site_text(f, name), (long long)count);
  front_check_site(f, holds, (ir_site){text, ABI_SITE_BOUNDS, name}, key, NULL);
}

static front_value get_number(front *f, front_value table, ir_value *key, ir_array *numbers,
                              int64_t first, bool optional) {
  ir_type type = ir_loaded_type(numbers->dtype);
  ir_value *index = front_op2(f, IR_SUB, IR_I64, key, front_i64(f, first));
  ir_value *inside = front_op2(f, IR_BELOW, IR_BOOL, index, front_i64(f, numbers->count));
  if (optional)
    index = front_select(f, inside, index, front_i64(f, 0));
  else
    check_key(f, inside, key, table, numbers->count);
  ir_value *loaded = front_op2(f, IR_LOAD, type, ir_address(f->kernel, numbers), index);
  front_value number = front_number(loaded, type == IR_I64 ? FRONT_INTEGER : FRONT_WEAK);
  return optional ? front_optional(f, inside, number, FRONT_OR_NIL) : number;
}

// Whether a value is made of constants and loops' counters alone. With `mark`, it marks the loops.
static bool follows_counters(const ir_value *value, int depth, bool mark) {
  if (value->op == IR_PHI && value->block->counted) {
    value->block->indexes |= mark;
    return true;
  }
  if (!ir_has(value, IR_PURE) || depth == MAX_KEY_DEPTH) return ir_is_constant(value);
  for (int i = 0; i < value->count; i++)
    if (!follows_counters(value->args[i], depth + 1, mark)) return false;
  return true;
}

void front_prefer_constant(const ir_value *key) {
  if (follows_counters(key, 0, false)) follows_counters(key, 0, true);
}

static front_value choose(front *f, front_value table, ir_value *key, front_list keys,
                          bool optional) {
  front_prefer_constant(key);
  front_paths paths = {0};
  for (int i = 0; i < keys.count; i++) {
    ir_value *found = front_op2(f, IR_EQ, IR_BOOL, key, keys.values[i].ir);
    bool last = i + 1 == keys.count && !optional;
    if (last) check_key(f, found, key, table, keys.count);
    front_state *rest = last ? NULL : front_split(f, found);
    front_end_path(f, &paths, front_one(f, front_raw_get(f, table, keys.values[i])));
    f->state = rest;
  }
  front_end_path(f, &paths, front_one(f, front_of(FRONT_NIL, 0)));
  return front_join_paths(f, &paths).values[0];
}

front_value front_get_listed(front *f, front_value table, front_value key, bool optional) {
  key = front_present(f, key, "index with");
  if (front_is_constant(key)) return front_raw_get(f, table, key);
  const char *path = front_argument_path(f, table);
  if (key.kind != FRONT_SCALAR || key.ir->type != IR_I64)
    front_refuse(f,
                 "a run-time index into %s must be an integer, not %s; use //, "
                 "math.floor or a cast such as mw.i32",
                 path ? ir_format(f->kernel, "'%s'", path) : "a captured table",
                 front_describe(f, key));
  int64_t first = 0;
  ir_array *numbers = table.kind == FRONT_TABLE ? front_host_numbers(f, table, &first) : NULL;
  if (numbers) return get_number(f, table, key.ir, numbers, first, optional);
  const front_object *record =
      table.kind == FRONT_TABLE ? front_host_record(f, table) : front_find(f->state, table.index);
  if (!record && path)
    front_refuse(f,
                 "'%s' has a run-time index, so it may have up to %d keys, all numbers or strings; "
                 "use a buffer",
                 path, FRONT_MAX_FIELDS);
  if (!record)
    front_refuse(f,
                 "a captured table with a run-time index must be a list of up to %d numbers, or "
                 "have up to %d keys; use a buffer",
                 FRONT_MAX_ELEMENTS, FRONT_MAX_FIELDS);
  front_list keys = {.values = IR_NEW(f->kernel, front_value, record->count)};
  for (int i = 0; i < record->count; i++)
    if (record->keys[i].kind == FRONT_SCALAR && record->keys[i].ir->type == IR_I64)
      keys.values[keys.count++] = record->keys[i];
  if (keys.count) return choose(f, table, key.ir, keys, optional);
  if (!optional) front_refuse(f, "this table has no integer keys for a run-time index to find");
  return front_of(FRONT_NIL, 0);
}
