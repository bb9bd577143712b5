// Indexing, and operators on values other than numbers: tables, metamethods and absent values.
#include "compiler/front/front.h"

#include <string.h>

enum { MAX_CHAIN = 100 }; // of __index tables

bool front_is_table(front *f, front_value value) {
  return value.kind == FRONT_TABLE ||
         (value.kind == FRONT_OBJECT && front_find(f->state, value.index)->kind == FRONT_RECORD);
}

front_value front_metatable(front *f, front_value value) {
  if (value.kind == FRONT_TABLE) return front_host_metatable(f, value);
  if (value.kind == FRONT_OBJECT) return front_find(f->state, value.index)->metatable;
  return front_of(FRONT_NIL, 0);
}

front_value front_metamethod(front *f, front_value value, const char *event) {
  front_value metatable = front_metatable(f, value);
  if (metatable.kind == FRONT_CONFLICT) front_refuse(f, "the metatable is %s", metatable.string);
  return metatable.kind == FRONT_NIL ? metatable : front_raw_get(f, metatable, front_string(event));
}

static bool is_variable(front_value key) {
  return key.kind == FRONT_MAYBE || key.kind == FRONT_CHOICE ||
         (key.kind == FRONT_SCALAR && !front_is_constant(key));
}

static front_value constant_key(front *f, front_value key) {
  if (!f->refusal) f->wants_constant = is_variable(key);
  if (is_variable(key))
    front_refuse(f, "a table in a kernel needs constant keys; use mw.array for a run-time index, "
                    "or the counter of a loop with constant bounds");
  if (key.kind == FRONT_TABLE || key.kind == FRONT_FUNCTION) return key;
  if (key.kind != FRONT_SCALAR && key.kind != FRONT_STRING && key.kind != FRONT_NIL)
    front_refuse(f, "a kernel cannot use %s as a table's key; use a string or a number",
                 front_describe(f, key));
  if (key.kind != FRONT_SCALAR || !ir_is_float(key.ir->type)) return key;
  int64_t whole = base_truncate(BASE_I64, key.ir->number);
  return (double)whole == key.ir->number ? front_scalar(front_i64(f, whole))
                                         : front_weak(f, key.ir->number);
}

front_value front_raw_get(front *f, front_value table, front_value key) {
  const front_object *object =
      table.kind == FRONT_OBJECT ? front_find(f->state, table.index) : NULL;
  if (is_variable(key) && (!object || object->read_only)) return front_get_listed(f, table, key);
  key = constant_key(f, key);
  if (key.kind == FRONT_NIL) return key;
  if (!object) return front_host_field(f, table, key);
  int index = front_field_index(object, key);
  if (index < 0) return front_of(FRONT_NIL, 0);
  if (object->values[index].kind == FRONT_CONFLICT)
    front_refuse(f, "this field holds %s; give it one kind of value", object->values[index].string);
  return object->values[index];
}

static front_value get_from_context(front *f, front_value key) {
  const compiler_intrinsic *method =
      key.kind == FRONT_STRING ? compiler_find_intrinsic(key.string) : NULL;
  if (method) return (front_value){FRONT_INTRINSIC, .intrinsic = method};
  front_refuse(f, "in a kernel, a thread context has only the intrinsics as methods");
}

static front_value for_each_case(front *f, front_action *action, front_value a, front_value b) {
  return front_item(front_for_each_case(f, action, 0, (front_list){(front_value[]){a, b}, 2}), 0);
}

static front_list get_one_case(front *f, int detail, front_list args) {
  (void)detail;
  return front_one(f, front_get(f, args.values[0], args.values[1]));
}

front_value front_get(front *f, front_value from, front_value key) {
  if (key.kind == FRONT_CHOICE) return for_each_case(f, get_one_case, from, key);
  for (int links = 0; links < MAX_CHAIN; links++) {
    from = front_present(f, from, "index");
    if (from.kind == FRONT_ARRAY) return front_array_get(f, from.array, key);
    if (from.kind == FRONT_CONTEXT) return get_from_context(f, key);
    if (from.kind == FRONT_FROZEN) return front_host_index(f, from, constant_key(f, key));
    if (from.kind == FRONT_STRING)
      front_refuse(f, "a kernel cannot use string methods; work on the text outside the kernel");
    if (!front_is_table(f, from)) front_refuse(f, "attempt to index %s", front_describe(f, from));
    front_value value = front_raw_get(f, from, key);
    if (value.kind != FRONT_NIL) return value;
    front_value handler = front_metamethod(f, from, "__index");
    if (handler.kind == FRONT_NIL) return value;
    if (handler.kind == FRONT_OPAQUE && from.kind == FRONT_TABLE)
      return front_host_index(f, from, constant_key(f, key));
    if (!front_is_table(f, handler))
      return front_call_for_one(f, handler, 2, (front_value[]){from, key});
    from = handler;
  }
  front_refuse(f, "'__index' chain too long; possible loop");
}

void front_raw_set(front *f, front_value table, front_value key, front_value value) {
  if (table.kind == FRONT_TABLE && key.kind == FRONT_STRING && !strcmp(table.string, "_ENV"))
    front_refuse(f,
                 "a kernel cannot assign to the global '%s'; declare it with 'local', or store the "
                 "result in a buffer",
                 key.string);
  if (table.kind == FRONT_TABLE)
    front_refuse(f,
                 "a kernel cannot assign to a field of '%s', a table of the host's; store the "
                 "result in a buffer",
                 table.string);
  if (!front_is_table(f, table)) front_refuse(f, "attempt to index %s", front_describe(f, table));
  key = constant_key(f, key);
  if (key.kind == FRONT_NIL) front_refuse(f, "table index is nil");
  front_object *object = front_edit(f, table.index);
  int index = front_field_index(object, key);
  if (index < 0) {
    if (object->count == FRONT_MAX_FIELDS)
      front_refuse(f, "a table in a kernel has at most %d fields; use mw.array", FRONT_MAX_FIELDS);
    index = object->count++;
    object->keys[index] = key;
  }
  object->values[index] = value;
}

void front_set(front *f, front_value into, front_value key, front_value value) {
  into = front_present(f, into, "index");
  if (into.kind == FRONT_ARRAY) {
    front_array_set(f, into.array, key, value);
    return;
  }
  front_value handler = front_metamethod(f, into, "__newindex");
  if (into.kind != FRONT_OBJECT || handler.kind == FRONT_NIL ||
      front_raw_get(f, into, key).kind != FRONT_NIL)
    front_raw_set(f, into, key, value);
  else if (front_is_table(f, handler))
    front_raw_set(f, handler, key, value);
  else
    front_call_for_one(f, handler, 3, (front_value[]){into, key, value});
}

front_value front_raw_length(front *f, front_value table) {
  if (table.kind == FRONT_TABLE) return front_scalar(front_i64(f, front_host_length(f, table)));
  for (int64_t length = 0;; length++) {
    front_kind next = front_raw_get(f, table, front_scalar(front_i64(f, length + 1))).kind;
    if (next == FRONT_NIL) return front_scalar(front_i64(f, length));
    if (!f->refusal) f->wants_constant = next == FRONT_MAYBE;
    if (next == FRONT_MAYBE)
      front_refuse(f, "this table's length depends on a run-time branch; use mw.array and a count");
  }
}

front_value front_length(front *f, front_value value) {
  value = front_present(f, value, "get length of");
  if (value.kind == FRONT_ARRAY) return front_scalar(value.array->parts[FRONT_DIMS]);
  if (value.kind == FRONT_STRING) return front_scalar(front_i64(f, value.index));
  if (!front_is_table(f, value))
    front_refuse(f, "attempt to get length of %s", front_describe(f, value));
  front_value handler = front_metamethod(f, value, "__len");
  if (handler.kind == FRONT_NIL) return front_raw_length(f, value);
  return front_call_for_one(f, handler, 1, &value);
}

static front_value either_metamethod(front *f, front_value a, front_value b, const char *event) {
  front_value handler = front_metamethod(f, a, event);
  return handler.kind == FRONT_NIL ? front_metamethod(f, b, event) : handler;
}

front_value front_operate(front *f, int op, front_value a, front_value b) {
  static const char *const events[] = {"__add", "__sub",  "__mul",  "__mod", "__pow",
                                       "__div", "__idiv", "__band", "__bor", "__bxor",
                                       "__shl", "__shr",  "__unm",  "__bnot"};
  const char *action = op >= LUA_OPBAND && op != LUA_OPUNM ? "perform bitwise operation on"
                                                           : "perform arithmetic on";
  a = front_present(f, a, action);
  b = front_present(f, b, action);
  if (front_is_number(a) && front_is_number(b)) return front_arithmetic(f, op, a, b);
  front_value handler = either_metamethod(f, a, b, events[op]),
              culprit = front_is_number(a) ? b : a;
  if (handler.kind == FRONT_NIL)
    front_refuse(f, "attempt to %s %s%s", action, front_describe(f, culprit),
                 culprit.kind == FRONT_ARRAY    ? "; index it to get an element"
                 : culprit.kind == FRONT_STRING ? "; convert it with tonumber outside the kernel"
                 : front_is_boolean(culprit)    ? "; write 'b and 1 or 0'"
                                                : "");
  return front_call_for_one(f, handler, 2, (front_value[]){a, b});
}

static ir_value *call_for_truth(front *f, front_value handler, front_value a, front_value b) {
  front_value result = front_call_for_one(f, handler, 2, (front_value[]){a, b});
  return front_truth(f, result);
}

static ir_value *equal(front *f, front_value a, front_value b);

static ir_value *maybe_equal(front *f, const front_maybe *a, front_value b) {
  bool tells_them_apart = b.kind == FRONT_NIL || b.kind == FRONT_MAYBE || front_is_boolean(b);
  if (a->otherwise == (FRONT_OR_NIL | FRONT_OR_FALSE) && tells_them_apart)
    front_refuse(f, "this is nil on one path and false on another; test it with 'not'");
  front_value absent =
      a->otherwise == FRONT_OR_NIL ? front_of(FRONT_NIL, 0) : front_scalar(front_bool(f, false));
  front_paths paths = {0};
  front_state *other = front_split(f, a->present);
  if (f->state) front_end_path(f, &paths, front_one(f, front_scalar(equal(f, a->value, b))));
  f->state = other;
  if (f->state) front_end_path(f, &paths, front_one(f, front_scalar(equal(f, absent, b))));
  return front_truth(f, front_item(front_join_paths(f, &paths), 0));
}

static bool is_read_only(front *f, front_value value) {
  return value.kind == FRONT_OBJECT && front_find(f->state, value.index)->read_only;
}

static front_list equal_one_case(front *f, int detail, front_list args) {
  (void)detail;
  return front_one(f, front_scalar(equal(f, args.values[0], args.values[1])));
}

static ir_value *equal(front *f, front_value a, front_value b) {
  if (a.kind == FRONT_CHOICE || b.kind == FRONT_CHOICE)
    return front_truth(f, for_each_case(f, equal_one_case, a, b));
  if (a.kind == FRONT_NIL && b.kind == FRONT_MAYBE) return equal(f, b, a);
  if (a.kind == FRONT_MAYBE && b.kind == FRONT_NIL && a.maybe->otherwise == FRONT_OR_NIL)
    return front_not(f, a.maybe->present);
  if (a.kind == FRONT_MAYBE) return maybe_equal(f, a.maybe, b);
  if (b.kind == FRONT_MAYBE) return maybe_equal(f, b.maybe, a);
  if (front_is_number(a) && front_is_number(b)) return front_compare(f, LUA_OPEQ, a, b);
  if (front_is_boolean(a) && front_is_boolean(b)) return front_op2(f, IR_EQ, IR_BOOL, a.ir, b.ir);
  if ((a.kind == FRONT_ARRAY && b.kind == FRONT_ARRAY) ||
      (a.kind == FRONT_FROZEN && b.kind == FRONT_FROZEN))
    front_refuse(f, "a kernel cannot compare two buffers or configs; compare what they hold");
  if (front_identical(a, b)) return front_bool(f, true);
  if (front_is_table(f, a) && front_is_table(f, b)) {
    front_value handler = either_metamethod(f, a, b, "__eq");
    if (handler.kind != FRONT_NIL) return call_for_truth(f, handler, a, b);
  }
  if ((is_read_only(f, a) || is_read_only(f, b)) &&
      !strcmp(front_type_name(f, a), front_type_name(f, b)))
    front_refuse(f,
                 "whether these are the same %s depends on a run-time branch; compare an index "
                 "or a field instead",
                 front_type_name(f, a));
  return front_bool(f, false);
}

ir_value *front_relate(front *f, int op, front_value a, front_value b) {
  if (op == LUA_OPEQ) return equal(f, a, b);
  a = front_present(f, a, "compare");
  b = front_present(f, b, "compare");
  if (front_is_number(a) && front_is_number(b)) return front_compare(f, op, a, b);
  if (a.kind == FRONT_STRING && b.kind == FRONT_STRING) {
    int order = strcoll(a.string, b.string);
    return front_bool(f, op == LUA_OPLT ? order < 0 : order <= 0);
  }
  front_value handler = either_metamethod(f, a, b, op == LUA_OPLT ? "__lt" : "__le");
  if (handler.kind == FRONT_NIL)
    front_refuse(f, "attempt to compare %s with %s", front_describe(f, a), front_describe(f, b));
  return call_for_truth(f, handler, a, b);
}
