// Makes and describes the front end's values, and adds operations to the current block.
#include "compiler/front/array.h"
#include "compiler/front/tiles.h"

#include <string.h>

ir_value *front_i64(front *f, int64_t value) { return ir_integer(f->kernel, IR_I64, value); }

ir_value *front_bool(front *f, bool value) { return ir_integer(f->kernel, IR_BOOL, value); }

front_value front_weak(front *f, double value) {
  return front_number(ir_number(f->kernel, IR_F64, value), FRONT_WEAK);
}

front_value front_string(const char *string) {
  return (front_value){.kind = FRONT_STRING, .index = (int)strlen(string), .string = string};
}

front_value front_optional(front *f, ir_value *present, front_value value, unsigned otherwise) {
  if (ir_is_constant(present) && present->integer) return value;
  if (ir_is_constant(present) && otherwise == FRONT_OR_NIL && value.kind != FRONT_ANY)
    return front_of(FRONT_NIL, 0);
  front_maybe *maybe = IR_NEW(f->kernel, front_maybe, 1);
  *maybe = (front_maybe){present, value, otherwise};
  return (front_value){.kind = FRONT_MAYBE, .maybe = maybe};
}

front_list front_new_list(front *f, int count) {
  return (front_list){.values = IR_NEW(f->kernel, front_value, count), .count = count};
}

front_list front_one(front *f, front_value value) {
  front_list list = front_new_list(f, 1);
  list.values[0] = value;
  return list;
}

front_value front_item(front_list list, int index) {
  return index < list.count ? list.values[index] : front_of(FRONT_NIL, 0);
}

front_list front_list_of(front *f, int count, const front_value *values) {
  front_list list = front_new_list(f, count);
  for (int i = 0; i < count; i++) list.values[i] = values[i];
  return list;
}

ir_value *front_list_length(front *f, front_list list) {
  return list.length ? list.length : front_i64(f, list.count);
}

front_list front_concatenate(front *f, front_list fixed, front_list rest) {
  front_list list = front_new_list(f, fixed.count + rest.count);
  for (int i = 0; i < list.count; i++)
    list.values[i] = i < fixed.count ? fixed.values[i] : rest.values[i - fixed.count];
  list.least = fixed.count + rest.least;
  if (rest.length)
    list.length = front_op2(f, IR_ADD, IR_I64, rest.length, front_i64(f, fixed.count));
  return list;
}

front_list front_tail(front *f, front_list list, int skipped) {
  if (skipped >= list.count) return (front_list){0};
  front_list tail = {.values = list.values + skipped, .count = list.count - skipped};
  if (!list.length) return tail;
  tail.least = list.least > skipped ? list.least - skipped : 0;
  ir_value *left = front_op2(f, IR_SUB, IR_I64, list.length, front_i64(f, skipped));
  tail.length = front_op2(f, IR_MAX, IR_I64, left, front_i64(f, 0));
  return tail;
}

bool front_identical(front_value a, front_value b) {
  if (a.kind != b.kind) return false;
  switch (a.kind) {
  case FRONT_SCALAR: return a.weak == b.weak && ir_same(a.ir, b.ir);
  case FRONT_STRING: return a.index == b.index && memcmp(a.string, b.string, (size_t)a.index) == 0;
  case FRONT_ARRAY: return a.array == b.array;
  case FRONT_MAYBE: return a.maybe == b.maybe;
  case FRONT_CHOICE: return a.choice == b.choice;
  case FRONT_INTRINSIC: return a.intrinsic == b.intrinsic;
  case FRONT_UPVALUE: return a.index == b.index && a.number == b.number;
  default: return a.index == b.index;
  }
}

const char *front_type_name(front *f, front_value value) {
  switch (value.kind) {
  case FRONT_NIL: return "nil";
  case FRONT_SCALAR: return front_is_boolean(value) ? "boolean" : "number";
  case FRONT_MAYBE: return front_type_name(f, value.maybe->value);
  case FRONT_CHOICE: return front_is_function(f->state, value) ? "function" : "string";
  case FRONT_STRING: return "string";
  case FRONT_OBJECT: return front_is_table(f, value) ? "table" : "function";
  case FRONT_TABLE: return "table";
  case FRONT_FUNCTION:
  case FRONT_LIBRARY: return "function";
  case FRONT_OPAQUE: {
    front_host_push(f, value);
    int type = lua_type(f->L, -1);
    lua_pop(f->L, 1);
    return lua_typename(f->L, type);
  }
  default: return "userdata";
  }
}

const char *front_describe(front *f, front_value value) {
  static const char *const precisions[] = {"an integer", "a float", "an f32", "an f64"};
  if (front_is_number(value)) return precisions[front_precision_of(value)];
  if (front_is_complex(f, value)) return "a complex value";
  const char *tile = front_tile_name(f, front_metatable(f, value));
  if (tile) return tile;
  switch (value.kind) {
  case FRONT_NIL:
    return value.string ? ir_format(f->kernel, "a nil value (%s)", value.string) : "a nil value";
  case FRONT_ARRAY: {
    static const char *const spaces[] = {"buffer", "shared array", "thread's array"};
    const ir_value *base = value.array->parts[FRONT_BASE];
    return ir_format(f->kernel, "a %d-D %s %s", value.array->rank,
                     base_type_name(front_type_of(value.array)), spaces[base->space]);
  }
  case FRONT_INTRINSIC:
    return ir_format(f->kernel, "the intrinsic mw.%s (call it: mw.%s(...))", value.intrinsic->name,
                     value.intrinsic->name);
  case FRONT_MAYBE: return front_describe(f, value.maybe->value);
  case FRONT_CHOICE:
    return ir_format(f->kernel, "a %s chosen at run time", front_type_name(f, value));
  default: return ir_format(f->kernel, "a %s value", front_type_name(f, value));
  }
}

ir_value *front_add(front *f, ir_value *value) {
  ir_value *folded = ir_fold(f->kernel, value);
  if (folded) return folded;
  value->location = f->location;
  ir_insert(f->state->block, NULL, value);
  return value;
}

ir_value *front_op1(front *f, ir_op op, ir_type type, ir_value *a) {
  return front_add(f, ir_new(f->kernel, op, type, 1, &a));
}

ir_value *front_op2(front *f, ir_op op, ir_type type, ir_value *a, ir_value *b) {
  return front_add(f, ir_new(f->kernel, op, type, 2, (ir_value *[]){a, b}));
}

ir_value *front_select(front *f, ir_value *condition, ir_value *yes, ir_value *no) {
  return front_add(f,
                   ir_new(f->kernel, IR_SELECT, yes->type, 3, (ir_value *[]){condition, yes, no}));
}

ir_value *front_not(front *f, ir_value *condition) {
  ir_op op = condition->op;
  ir_value **args = condition->args;
  if (op == IR_EQ || op == IR_NE)
    return front_op2(f, op == IR_EQ ? IR_NE : IR_EQ, IR_BOOL, args[0], args[1]);
  if ((op == IR_LT || op == IR_LE) && args[0]->type == IR_I64 && args[1]->type == IR_I64)
    return front_op2(f, op == IR_LT ? IR_LE : IR_LT, IR_BOOL, args[1], args[0]);
  return front_op1(f, IR_NOT, IR_BOOL, condition);
}

ir_value *front_truth(front *f, front_value value) {
  if (front_is_boolean(value)) return value.ir;
  if (value.kind != FRONT_MAYBE) return front_bool(f, value.kind != FRONT_NIL);
  return front_op2(f, IR_AND, IR_BOOL, value.maybe->present, front_truth(f, value.maybe->value));
}

const ir_site *front_keep_site(front *f, ir_site site) {
  ir_site *kept = IR_NEW(f->kernel, ir_site, 1);
  *kept = site;
  return kept;
}

bool front_has_checks(const front *f) {
  return f->kernel->request->checks && !front_in_tile_backend(f);
}

void front_check(front *f, ir_value *condition, const char *text, ir_value *a, ir_value *b) {
  front_check_site(f, condition, (ir_site){.text = text}, a, b);
}

void front_check_site(front *f, ir_value *condition, ir_site site, ir_value *a, ir_value *b) {
  if (!front_has_checks(f) || (ir_is_constant(condition) && condition->integer)) return;
  int count = 1 + (a != NULL) + (b != NULL);
  ir_value *check = ir_new(f->kernel, IR_CHECK, IR_VOID, count, (ir_value *[]){condition, a, b});
  check->site = front_keep_site(f, site);
  front_add(f, check);
}

const char *front_site_text(front *f, const char *text) {
  char *copy = IR_NEW(f->kernel, char, 2 * strlen(text) + 1), *out = copy;
  for (; *text; text++) {
    if (*text == '%') *out++ = '%';
    *out++ = *text;
  }
  return copy;
}

front_value front_present(front *f, front_value value, const char *action) {
  if (value.kind != FRONT_MAYBE) return value;
  static const char *const kinds[] = {"", "nil", "boolean", "nil or boolean"};
  front_check(
      f, value.maybe->present,
      ir_format(f->kernel, "attempt to %s a %s value", action, kinds[value.maybe->otherwise]), NULL,
      NULL);
  if (value.maybe->value.kind == FRONT_ANY) front_refuse(f, "attempt to %s a nil value", action);
  return value.maybe->value;
}
