// Makes conversions of floats to integers cheap. `math.floor(x)` arrives as three things:
//
//   w = floor(x)    CHECK -2^63 <= w < 2^63    k = TRUNCATE w, which promises that w fits
//
// The float's interval may settle the check and show that k has 32 bits. The check can look at x,
// which leaves the GPU to round as it converts. And k as a float is w again.
// If x is a quotient of integers, as in `math.floor(i / n)`, k is `i // n` and no float is needed.
#include "compiler/opt/float_range.h"

#include <math.h>

static bool is_number(const ir_value *value, double number) {
  return ir_is_constant(value) && ir_is_float(value->type) && value->number == number;
}

bool pass_is_rounding(const ir_value *value) {
  return value->op == IR_MATH && (value->math == IR_MATH_floor || value->math == IR_MATH_ceil ||
                                  value->math == IR_MATH_trunc || value->math == IR_MATH_round);
}

static ir_value *bounded_below(const ir_value *test) {
  return test->op == IR_LE && is_number(test->args[0], -0x1p63) ? test->args[1] : NULL;
}

static ir_value *bounded_above(const ir_value *test) {
  return test->op == IR_LT && is_number(test->args[1], 0x1p63) ? test->args[0] : NULL;
}

ir_value *pass_float_tested(const ir_value *test) {
  if (test->op != IR_AND) return test->op == IR_LE ? bounded_below(test) : bounded_above(test);
  ir_value *x = bounded_below(test->args[0]);
  return x == bounded_above(test->args[1]) ? x : NULL;
}

static ir_value *insert_test(range_state *state, ir_value *at, ir_op op, ir_value *a, ir_value *b) {
  ir_value *test = pass_insert(state->kernel, at, op, IR_BOOL, a, b);
  range_define(state, test);
  return test;
}

// The integer that a double stands for, if it is so small that no quotient of it can round to a
// whole number; or NULL.
static ir_value *small_integer(range_state *state, ir_value *x) {
  const int64_t most = (int64_t)1 << 52;
  if (ir_is_constant(x) && fabs(x->number) <= (double)most && x->number == floor(x->number))
    return ir_integer(state->kernel, IR_I64, (int64_t)x->number);
  if (x->op != IR_CONVERT || x->args[0]->type != IR_I64) return NULL;
  return range_within(range_of(state, x->args[0]), (range){-most, most}) ? x->args[0] : NULL;
}

// Whether a float is the quotient of two such integers.
static bool find_quotient(range_state *state, const ir_value *x, ir_value **parts) {
  if (x->op != IR_DIV || x->type != IR_F64) return false;
  for (int i = 0; i < 2; i++) parts[i] = small_integer(state, x->args[i]);
  return parts[0] && parts[1] && !pass_is_integer(parts[1], 0);
}

static ir_value *insert_integer(range_state *state, ir_value *at, ir_op op, ir_value *a,
                                ir_value *b) {
  ir_value *value = pass_insert(state->kernel, at, op, IR_I64, a, b);
  range_define(state, value);
  return value;
}

static const ir_value *rounded_up_or_down(const ir_value *value) {
  const ir_value *whole = value->op == IR_TRUNCATE && value->no_wrap ? value->args[0] : NULL;
  if (!whole || whole->op != IR_MATH) return NULL;
  return whole->math == IR_MATH_floor || whole->math == IR_MATH_ceil ? whole : NULL;
}

static bool was_integer(const ir_value *x) {
  if (ir_is_constant(x)) return x->number == floor(x->number);
  return x->op == IR_CONVERT && x->args[0]->type == IR_I64;
}

void pass_mark_quotients(const ir_kernel *kernel, bool *marks) {
  IR_EACH_VALUE(kernel, value) {
    const ir_value *whole = rounded_up_or_down(value), *x = whole ? whole->args[0] : NULL;
    if (x && x->op == IR_DIV && was_integer(x->args[0]) && was_integer(x->args[1]))
      marks[whole->id] = marks[x->id] = true;
  }
}

// The promise that it fits shows that the divisor is not 0.
static bool divide_integers(range_state *state, ir_value *value) {
  const ir_value *whole = rounded_up_or_down(value);
  ir_value *parts[2];
  if (!whole || !find_quotient(state, whole->args[0], parts)) return false;
  bool is_up = whole->math == IR_MATH_ceil;
  ir_value *x = is_up ? insert_integer(state, value, IR_NEG, parts[0], NULL) : parts[0];
  x = insert_integer(state, value, IR_FLOOR_DIV, x, parts[1]);
  if (is_up) x = insert_integer(state, value, IR_NEG, x, NULL);
  x->name = value->name;
  ir_replace(value, x);
  return state->changed = true;
}

// Floats near 2^63 are whole already, so x fits just when its rounding does. Any one comparison
// also keeps out a NaN.
static void cheapen_check(range_state *state, ir_value *check) {
  ir_value *x = pass_float_tested(check->args[0]);
  if (!x || !ir_is_float(x->type) || check->args[0]->op != IR_AND) return;
  if (pass_is_rounding(x)) x = x->args[0];
  state->changed = true;
  ir_value *parts[2];
  if (find_quotient(state, x, parts)) {
    check->args[0] =
        insert_test(state, check, IR_NE, parts[1], ir_integer(state->kernel, IR_I64, 0));
    return;
  }
  float_range all = float_range_of(state, x, check->block);
  bool may_be_low = all.low < -0x1p63, may_be_high = all.high >= 0x1p63;
  ir_kernel *kernel = state->kernel;
  ir_value *test = ir_integer(kernel, IR_BOOL, true);
  if (may_be_low || (all.nan && !may_be_high))
    test = insert_test(state, check, IR_LE, ir_number(kernel, x->type, -0x1p63), x);
  if (may_be_high)
    test = insert_test(state, check, IR_AND, test,
                       insert_test(state, check, IR_LT, x, ir_number(kernel, x->type, 0x1p63)));
  check->args[0] = test;
}

void pass_bound_truncation(ir_value *truncation, double low, double high) {
  truncation->no_wrap = true;
  truncation->dtype = BASE_I32;
  truncation->bounds.low = (int32_t)low;
  truncation->bounds.high = (int32_t)high;
}

static void bound_truncation(range_state *state, ir_value *value) {
  float_range all = float_range_of(state, value->args[0], value->block);
  range kept = range_meet(range_of(state, value), range_of_type(IR_I32));
  bool is_signed = base_dtypes[value->dtype].is_signed;
  double low = trunc(all.low), high = trunc(all.high);
  bool fits = low >= (double)(is_signed ? kept.low : 0) && high <= (double)kept.high;
  if (!fits || (all.nan && !value->no_wrap)) return;
  pass_bound_truncation(value, low, high);
  range_define(state, value);
  state->changed = true;
}

// Adding 0 makes 0.0 of -0.0, as the way through an integer does.
static void skip_integer(range_state *state, ir_value *back) {
  const ir_value *integer = back->args[0];
  if (integer->op != IR_TRUNCATE || !integer->no_wrap || integer->dtype != BASE_I64 ||
      !pass_is_rounding(integer->args[0]))
    return;
  ir_kernel *kernel = state->kernel;
  ir_value *whole = pass_insert(kernel, back, IR_CONVERT, back->type, integer->args[0], NULL);
  ir_replace(
      back, pass_insert(kernel, back, IR_ADD, back->type, whole, ir_number(kernel, back->type, 0)));
  state->changed = true;
}

static void visit(range_state *state, ir_value *value, void *context) {
  (void)context;
  if (value->op == IR_CHECK) cheapen_check(state, value);
  if (value->op == IR_TRUNCATE && !divide_integers(state, value)) bound_truncation(state, value);
  if (value->op == IR_CONVERT && ir_is_float(value->type)) skip_integer(state, value);
}

bool pass_rounding(ir_kernel *kernel) {
  IR_EACH_VALUE(kernel, value)
    if (value->op == IR_TRUNCATE) return range_walk(kernel, visit, NULL)->changed;
  return false;
}
