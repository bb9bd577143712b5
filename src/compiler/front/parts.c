// Parts of vectors, matrices and quaternions by run-time indices, and the checks of their operands.
#include "compiler/front/parts.h"

static const char *text_arg(front *f, front_list args, int index, const char *name) {
  front_value text = front_item(args, index);
  if (text.kind != FRONT_STRING)
    front_refuse(f, "bad argument #%d to '%s' (string expected)", index + 1, name);
  return text.string;
}

front_list front_parts_refuse(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_refuse(f, "%s", text_arg(f, args, 0, name));
}

front_list front_parts_index(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  const char *owner = text_arg(f, args, 2, name);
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

// `args` are the table, the key and any value.
static bool call_handler(front *f, const char *event, int count, front_value *args,
                         front_value *result) {
  front_value key = front_if_present(args[1]);
  if (!front_is_number(key) || front_is_constant(args[1])) return false;
  front_value handler = front_metamethod(f, args[0], event);
  if (handler.kind != FRONT_FUNCTION) return false;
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

// A row by a run-time index is the exception: it has its parts through its handlers.
static bool needs_no_handler(front *f, front_value table, front_value key, front_value handler) {
  return handler.kind == FRONT_FUNCTION && key.kind == FRONT_STRING && table.kind == FRONT_OBJECT &&
         front_metamethod(f, table, "__index_variable").kind == FRONT_FUNCTION &&
         front_field_index(front_find(f->state, table.index), front_string("_rows")) < 0;
}

front_value front_index_handler(front *f, front_value table, front_value key) {
  front_value handler = front_metamethod(f, table, "__index");
  if (!needs_no_handler(f, table, key, handler)) return handler;
  return front_metamethod(f, table, "__methods");
}

front_value front_newindex_handler(front *f, front_value table, front_value key) {
  front_value handler = front_metamethod(f, table, "__newindex");
  return needs_no_handler(f, table, key, handler) ? front_of(FRONT_NIL, 0) : handler;
}
