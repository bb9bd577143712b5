// Lua's `math` library in a kernel.
#include "compiler/front/method.h"

#include <math.h>

static front_list two(front *f, front_value a, front_value b) {
  front_list list = front_new_list(f, 2);
  list.values[0] = a;
  list.values[1] = b;
  return list;
}

front_list front_math_plain(front *f, int detail, const char *name, front_list args) {
  int count = ir_maths[detail].operands;
  front_value numbers[IR_MAX_MATH_OPERANDS];
  for (int i = 0; i < count; i++) numbers[i] = front_number_arg(f, args, i, name);
  return front_one(f, front_math(f, (ir_math)detail, numbers, count));
}

// A float in its own precision, whatever `float` says: rounding it to a whole number loses nothing.
static front_value as_typed(front_value number) {
  number.weak = false;
  return number;
}

front_list front_math_round(front *f, int detail, const char *name, front_list args) {
  front_value x = as_typed(front_number_arg(f, args, 0, name));
  if (x.ir->type == IR_I64) return front_one(f, x);
  ir_value *whole = front_math(f, (ir_math)detail, &x, 1).ir;
  front_check(f, front_fits_integer(f, whole), "number has no integer representation", NULL, NULL);
  ir_value *integer = front_truncate(f, whole, BASE_I64);
  integer->no_wrap = integer->op == IR_TRUNCATE && !f->kernel->request->uncorrected;
  return front_one(f, front_scalar(integer));
}

// `detail` is the least precision of the result.
front_list front_math_abs(front *f, int detail, const char *name, front_list args) {
  front_value x = front_number_arg(f, args, 0, name);
  front_precision precision = front_common_precision(f, &x, 1, (front_precision)detail);
  ir_value *number = front_convert(f, x, precision);
  return front_one(f, front_number(front_op1(f, IR_ABS, number->type, number), precision));
}

// Lua's math.min and math.max only compare, so they take tables that have __lt, and strings. Each
// comparison may join paths, so the arguments that are still to come are held meanwhile.
static front_list extreme_by_order(front *f, const char *which, front_list args) {
  front_value choose = front_fallback(f, which), best = args.values[0];
  int base = f->state->slot_count;
  for (int i = args.count - 1; i > 0; i--) front_hold(f, args.values[i]);
  for (int left = args.count - 1; left > 0 && f->state; left--) {
    front_value pair[] = {best, front_release(f, base + left - 1).values[0]};
    best = front_call_metamethod(f, choose, 2, pair);
  }
  return f->state ? front_one(f, best) : (front_list){0};
}

static bool has_own_order(front *f, front_value value) {
  value = front_if_present(value);
  return value.kind == FRONT_STRING || front_metamethod(f, value, "__lt").kind != FRONT_NIL;
}

// Lua keeps the first unless a later one is strictly beyond it, which settles NaN and -0.0.
front_list front_math_extreme(front *f, int detail, const char *name, front_list args) {
  for (int i = 0; i < args.count; i++)
    if (has_own_order(f, args.values[i]))
      return extreme_by_order(f, detail == IR_MIN ? "min" : "max", args);
  front_value best = front_number_arg(f, args, 0, name);
  for (int i = 1; i < args.count; i++) {
    front_value pair[] = {best, front_number_arg(f, args, i, name)};
    ir_value *beyond = detail == IR_MIN ? front_compare(f, LUA_OPLT, pair[1], pair[0])
                                        : front_compare(f, LUA_OPLT, pair[0], pair[1]);
    if (ir_is_constant(beyond)) {
      best = pair[beyond->integer];
      continue;
    }
    front_precision precision = front_common_precision(f, pair, 2, FRONT_INTEGER);
    ir_value *a = front_convert(f, pair[0], precision), *b = front_convert(f, pair[1], precision);
    best = front_number(precision == FRONT_INTEGER ? front_op2(f, (ir_op)detail, IR_I64, a, b)
                                                   : front_select(f, beyond, b, a),
                        precision);
  }
  return front_one(f, best);
}

front_list front_math_fmod(front *f, int detail, const char *name, front_list args) {
  ir_value *a = front_number_arg(f, args, 0, name).ir, *b = front_number_arg(f, args, 1, name).ir;
  if (a->type != IR_I64 || b->type != IR_I64) return front_math_plain(f, detail, name, args);
  ir_value *zero = front_i64(f, 0);
  front_check(f, front_op2(f, IR_NE, IR_BOOL, b, zero), "bad argument #2 to 'fmod' (zero)", NULL,
              NULL);
  if (ir_same(b, zero)) return front_one(f, front_scalar(zero));
  b = front_select(f, front_op2(f, IR_EQ, IR_BOOL, b, front_i64(f, -1)), front_i64(f, 1), b);
  return front_one(f, front_scalar(front_op2(f, IR_REMAINDER, IR_I64, a, b)));
}

front_list front_math_modf(front *f, int detail, const char *name, front_list args) {
  front_value x = front_number_arg(f, args, 0, name);
  if (x.ir->type == IR_I64) return two(f, x, front_weak(f, 0));
  front_value typed = as_typed(x), whole = front_math(f, (ir_math)detail, &typed, 1);
  front_value part = front_arithmetic(f, LUA_OPSUB, typed, whole);
  part.weak = x.weak;
  return two(f, front_item(front_math_round(f, detail, name, args), 0), part);
}

front_list front_math_log(front *f, int detail, const char *name, front_list args) {
  if (front_item(args, 1).kind == FRONT_NIL) return front_math_plain(f, detail, name, args);
  front_value pair[] = {front_number_arg(f, args, 0, name), front_number_arg(f, args, 1, name)};
  front_precision precision = front_common_precision(f, pair, 2, FRONT_WEAK);
  front_value x = front_number(front_convert(f, pair[0], precision), precision);
  front_value base = front_number(front_convert(f, pair[1], precision), precision);
  front_value natural = front_math(f, IR_MATH_log, &x, 1);
  front_value result =
      front_arithmetic(f, LUA_OPDIV, natural, front_math(f, IR_MATH_log, &base, 1));
  for (int ten = 0; ten <= 1; ten++) {
    ir_value *is_it = front_compare(f, LUA_OPEQ, base, front_weak(f, ten ? 10 : 2));
    result.ir = front_select(f, is_it, front_math(f, ten ? IR_MATH_log10 : IR_MATH_log2, &x, 1).ir,
                             result.ir);
  }
  return front_one(f, result);
}

front_list front_math_atan(front *f, int detail, const char *name, front_list args) {
  if (front_item(args, 1).kind == FRONT_NIL) args = two(f, front_item(args, 0), front_weak(f, 1));
  return front_math_plain(f, detail, name, args);
}

// `detail` is true for degrees.
front_list front_math_angle(front *f, int detail, const char *name, front_list args) {
  front_value factor = front_weak(f, detail ? 180 / M_PI : M_PI / 180);
  return front_one(f, front_arithmetic(f, LUA_OPMUL, front_number_arg(f, args, 0, name), factor));
}

front_list front_math_tointeger(front *f, int detail, const char *name, front_list args) {
  front_value given = front_item(args, 0);
  ir_value *exact = given.kind == FRONT_MAYBE ? given.maybe->present : front_bool(f, true);
  if (given.kind == FRONT_MAYBE) given = given.maybe->value;
  if (args.count && (given.kind == FRONT_NIL || given.kind == FRONT_ANY || front_is_boolean(given)))
    return front_one(f, front_of(FRONT_NIL, 0));
  front_value x = as_typed(front_number_arg(f, args.count ? front_one(f, given) : args, 0, name));
  if (x.ir->type != IR_I64) {
    ir_value *whole = front_compare(f, LUA_OPEQ, front_math(f, (ir_math)detail, &x, 1), x);
    whole = front_op2(f, IR_AND, IR_BOOL, whole, front_fits_integer(f, x.ir));
    exact = front_op2(f, IR_AND, IR_BOOL, whole, exact);
    x = front_scalar(front_truncate(f, x.ir, BASE_I64));
  }
  return front_one(f, front_optional(f, exact, x, FRONT_OR_NIL));
}

front_list front_math_ult(front *f, int detail, const char *name, front_list args) {
  ir_value *a = front_exact_integer(f, front_number_arg(f, args, 0, name));
  ir_value *b = front_exact_integer(f, front_number_arg(f, args, 1, name));
  return front_one(f, front_scalar(front_op2(f, (ir_op)detail, IR_BOOL, a, b)));
}
