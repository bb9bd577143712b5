// Parts of vectors, matrices and quaternions by run-time indices, and the checks of their operands.
#include "compiler/front/parts.h"

#include "compiler/front/compound.h"

#include <string.h>

static const char *text_arg(front_list args, int index) {
  front_value text = front_item(args, index);
  return text.kind == FRONT_STRING ? text.string : "?";
}

front_list front_parts_refuse(front *f, int detail, const char *name, front_list args) {
  (void)detail, (void)name;
  front_refuse(f, "%s", text_arg(args, 0));
}

front_list front_parts_index(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  const char *owner = text_arg(args, 2);
  front_value key = front_present(f, front_item(args, 0), "index with");
  if (!front_is_number(key))
    front_refuse(f, "the index of a %s must be an integer, not %s", owner, front_describe(f, key));
  if (key.ir->type != IR_I64)
    front_refuse(f, "cannot index a %s with a float; use //, math.floor or a cast such as mw.i32",
                 owner);
  ir_value *size = front_integer_arg(f, args, 1, name);
  const char *text = ir_format(f->kernel, "index %%i out of bounds for a %s, which counts from 0",
                               front_site_text(f, owner));
  front_check(f, front_op2(f, IR_BELOW, IR_BOOL, key.ir, size), text, key.ir, NULL);
  return front_one(f, front_scalar(key.ir));
}

front_list front_parts_alike(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_list alike = front_new_list(f, args.count);
  for (int i = 0; i < args.count; i++) alike.values[i] = front_number_arg(f, args, i, name);
  front_precision precision = front_common_precision(f, alike.values, alike.count, FRONT_INTEGER);
  for (int i = 0; i < alike.count; i++)
    alike.values[i] = front_number(front_convert(f, alike.values[i], precision), precision);
  return alike;
}

front_list front_parts_in_kernel(front *f, int detail, const char *name, front_list args) {
  (void)detail, (void)name, (void)args;
  return front_one(f, front_scalar(front_bool(f, true)));
}

static bool is_handler(front *f, front_value table, const char *event, front_value handler) {
  return handler.kind == FRONT_FUNCTION &&
         front_identical(handler, front_metamethod(f, table, event));
}

// A script may have given the class an `__index` function of its own.
bool front_has_parts(front *f, front_value table) {
  if (front_metamethod(f, table, "__index_variable").kind != FRONT_FUNCTION) return false;
  front_value handler = front_metamethod(f, table, "__index");
  return front_is_table(f, handler) || is_handler(f, table, "__index_in_kernel", handler);
}

// `args` are the table, the key and any value.
static bool call_handler(front *f, const char *event, int count, front_value *args,
                         front_value *result) {
  front_value key = front_if_present(args[1]);
  if (!front_is_number(key) || front_is_constant(args[1])) return false;
  front_value handler = front_metamethod(f, args[0], event);
  if (handler.kind != FRONT_FUNCTION || !front_has_parts(f, args[0])) return false;
  front_prefer_constant(key.ir);
  *result = front_call_metamethod(f, handler, count, args);
  return true;
}

bool front_get_part(front *f, front_value from, front_value key, front_value *part) {
  return call_handler(f, "__index_variable", 2, (front_value[]){from, key}, part);
}

bool front_set_part(front *f, front_value into, front_value key, front_value value) {
  front_value ignored;
  return call_handler(f, "__newindex_variable", 3, (front_value[]){into, key, value}, &ignored);
}

// A row by a run-time index has even its named parts through the handlers.
static bool asks_for_part(front *f, front_value table, front_value key) {
  if (key.kind != FRONT_STRING) return front_is_number(key) && front_has_parts(f, table);
  return table.kind == FRONT_OBJECT && key.index == 1 && strchr("xyzw", key.string[0]) &&
         front_field_index(front_find(f->state, table.index), front_string("_rows")) >= 0 &&
         front_metamethod(f, table, "__index_variable").kind == FRONT_FUNCTION;
}

front_value front_index_handler(front *f, front_value table, front_value key) {
  if (asks_for_part(f, table, key)) return front_metamethod(f, table, "__index_in_kernel");
  front_value handler = front_metamethod(f, table, "__index");
  bool finds_method =
      key.kind == FRONT_STRING && is_handler(f, table, "__index_in_kernel", handler);
  return finds_method ? front_metamethod(f, table, "__methods") : handler;
}

front_value front_newindex_handler(front *f, front_value table, front_value key) {
  front_value handler = front_metamethod(f, table, "__newindex");
  if (handler.kind != FRONT_NIL && !is_handler(f, table, "__newindex_in_kernel", handler))
    return handler;
  if (asks_for_part(f, table, key)) return front_metamethod(f, table, "__newindex_in_kernel");
  return key.kind == FRONT_STRING ? front_of(FRONT_NIL, 0) : handler;
}

bool front_is_row(front *f, int id) {
  for (int n = 0; n < f->state->object_count; n++) {
    const front_object *holder = f->state->objects[n];
    if (holder->kind != FRONT_RECORD || holder->metatable.kind != FRONT_TABLE) continue;
    for (int i = 0; i < holder->count; i++)
      if (front_identical(holder->values[i], front_of(FRONT_OBJECT, id)) &&
          front_has_parts(f, front_of(FRONT_OBJECT, holder->id)))
        return true;
  }
  return false;
}

// A field that is read only on the paths where it is there.
static front_value field_if_present(front *f, front_value table, front_value key) {
  return front_if_present(front_raw_get(f, table, key));
}

front_value front_plain_row(front *f, front_value value) {
  static const char *const names[] = {"x", "y", "z", "w"};
  if (value.kind != FRONT_OBJECT || !front_is_table(f, value)) return value;
  front_value rows =
      front_if_present(front_field_of(front_find(f->state, value.index), front_string("_rows")));
  if (!front_is_table(f, rows) ||
      front_metamethod(f, value, "__index_variable").kind != FRONT_FUNCTION)
    return value;
  front_value index = field_if_present(f, value, front_string("_row"));
  int64_t size = front_raw_length(f, rows).ir->integer;
  if (!front_is_number(index) || index.ir->type != IR_I64 || size < 1 || size > 4) return value;
  front_value parts[4];
  for (int i = 0; i < size; i++) {
    front_value name = front_string(names[i]), own = front_raw_get(f, value, name);
    for (int r = 0; r < size; r++) {
      front_value row = field_if_present(f, rows, front_scalar(front_i64(f, r + 1)));
      if (!front_is_table(f, row)) return value;
      front_value part = field_if_present(f, row, name);
      ir_value *is_chosen = front_op2(f, IR_EQ, IR_BOOL, index.ir, front_i64(f, r));
      parts[i] = r == 0 ? part : front_blend(f, is_chosen, part, parts[i]);
    }
    // A variable that is such a row on one path may be an ordinary vector on another.
    if (own.kind == FRONT_MAYBE)
      parts[i] = front_blend(f, own.maybe->present, own.maybe->value, parts[i]);
  }
  front_object *plain = front_new_object(f, FRONT_RECORD, (int)size);
  plain->metatable = front_metatable(f, value);
  for (int i = 0; i < size; i++) {
    plain->keys[i] = front_string(names[i]);
    plain->values[i] = parts[i];
  }
  return front_of(FRONT_OBJECT, plain->id);
}
