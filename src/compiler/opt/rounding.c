// Makes conversions of floats to integers cheap. `math.floor(x)` arrives as three things:
//
//   w = floor(x)    CHECK -2^63 <= w < 2^63    k = TRUNCATE w, which promises that w fits
//
// The float's interval may settle the check and show that k has 32 bits. The check can look at x,
// which leaves the GPU to round as it converts. And k as a float is w again.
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

// Floats near 2^63 are whole already, so x fits just when its rounding does. Any one comparison
// also keeps out a NaN.
static void cheapen_check(range_state *state, ir_value *check) {
  ir_value *x = pass_float_tested(check->args[0]);
  if (!x || !ir_is_float(x->type) || check->args[0]->op != IR_AND) return;
  if (pass_is_rounding(x)) x = x->args[0];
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
  state->changed = true;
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
  if (value->op == IR_TRUNCATE) bound_truncation(state, value);
  if (value->op == IR_CONVERT && ir_is_float(value->type)) skip_integer(state, value);
}

bool pass_rounding(ir_kernel *kernel) {
  IR_EACH_VALUE(kernel, value)
    if (value->op == IR_TRUNCATE) return range_walk(kernel, visit, NULL)->changed;
  return false;
}
