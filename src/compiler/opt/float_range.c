// A float's interval comes from its operands' and from the tests that lead to the place:
//
//   if x >= 0 and x < 1 then           x in [0, 1), and no NaN
//     t[math.floor(x * 256)]           x * 256 in [0, 256), and its floor in [0, 255]
//
// Rounding never turns an order round, so bounds are rounded as values are. But a product may be
// fused into a sum and not rounded at all, so it is widened there.
#include "compiler/opt/float_range.h"

#include <float.h>
#include <math.h>

enum { MAX_DOMINATORS = 24, MAX_TESTS = 16, MAX_PARTS = 32, MAX_DEPTH = 10, MAX_STEPS = 96 };

static const float_range ANY_FLOAT = {-INFINITY, INFINITY, true};

typedef struct {
  range_state *state;
  struct {
    const ir_value *test; // an LT or an LE
    bool truth;
    bool in_use; // its other operand is being looked at
  } known[MAX_TESTS];
  int count, steps;
} inquiry;

static void learn_parts(inquiry *q, const ir_value *test, bool truth, int *parts) {
  if (q->count == MAX_TESTS || --*parts < 0) return;
  if (test->op == IR_NOT) {
    learn_parts(q, test->args[0], !truth, parts);
  } else if (test->op == (truth ? IR_AND : IR_OR)) {
    learn_parts(q, test->args[0], truth, parts);
    learn_parts(q, test->args[1], truth, parts);
  } else if ((test->op == IR_LT || test->op == IR_LE) &&
             (ir_is_float(test->args[0]->type) || ir_is_float(test->args[1]->type))) {
    q->known[q->count].test = test;
    q->known[q->count++].truth = truth;
  }
}

static void learn(inquiry *q, const ir_value *test, bool truth) {
  int parts = MAX_PARTS;
  learn_parts(q, test, truth, &parts);
}

static double next_to(ir_type type, double x, double towards) {
  return type == IR_F32 ? nextafterf((float)x, (float)towards) : nextafter(x, towards);
}

static float_range rounded(ir_type type, float_range x) {
  return type == IR_F32 ? (float_range){(float)x.low, (float)x.high, x.nan} : x;
}

// By a few of an f32's last places.
static float_range widened(float_range x) {
  const double error = 0x1p-20;
  return (float_range){x.low * (x.low < 0 ? 1 + error : 1 - error),
                       x.high * (x.high < 0 ? 1 - error : 1 + error), x.nan};
}

static float_range joined(float_range a, float_range b) {
  return (float_range){fmin(a.low, b.low), fmax(a.high, b.high), a.nan || b.nan};
}

static bool is_finite(float_range x) { return isfinite(x.low) && isfinite(x.high); }

static float_range product(const ir_value *value, float_range a, float_range b) {
  bool may_divide_by_zero = value->op == IR_DIV && b.low <= 0 && b.high >= 0;
  if (!is_finite(a) || !is_finite(b) || may_divide_by_zero) return ANY_FLOAT;
  float_range all = {INFINITY, -INFINITY, a.nan || b.nan};
  for (int i = 0; i < 4; i++) {
    double x = i & 1 ? a.high : a.low, y = i & 2 ? b.high : b.low;
    double corner = value->op == IR_MUL ? x * y : x / y;
    all = joined(all, (float_range){corner, corner, false});
  }
  return all;
}

static float_range negated(float_range x) { return (float_range){-x.high, -x.low, x.nan}; }

static bool may_be_fused(const ir_value *term) { return term->op == IR_MUL || term->op == IR_NEG; }

static float_range sum(const ir_value *value, float_range a, float_range b) {
  if (may_be_fused(value->args[0])) a = widened(a);
  if (may_be_fused(value->args[1])) b = widened(b);
  if (!is_finite(a) || !is_finite(b)) return ANY_FLOAT;
  return (float_range){a.low + b.low, a.high + b.high, a.nan || b.nan};
}

// Where one operand is a NaN, MIN gives the other.
static float_range least(float_range a, float_range b) {
  double high = fmin(a.high, b.high);
  if (a.nan) high = fmax(high, b.high);
  if (b.nan) high = fmax(high, a.high);
  return (float_range){fmin(a.low, b.low), high, a.nan && b.nan};
}

static float_range of_function(ir_math function, float_range x) {
  switch (function) {
  case IR_MATH_floor:
  case IR_MATH_ceil:
  case IR_MATH_round:
  case IR_MATH_trunc:
    return (float_range){ir_evaluate_math(function, &x.low), ir_evaluate_math(function, &x.high),
                         x.nan};
  case IR_MATH_sqrt: return widened((float_range){0, sqrt(fmax(x.high, 0)), x.nan || x.low < 0});
  default: return ANY_FLOAT;
  }
}

static float_range find(inquiry *q, const ir_value *value, int depth);

static float_range chosen(inquiry *q, const ir_value *select, int depth) {
  float_range all = {INFINITY, -INFINITY, false};
  for (int side = 0, count = q->count; side < 2; side++) {
    learn(q, select->args[0], side);
    all = joined(all, find(q, select->args[2 - side], depth));
    q->count = count;
  }
  return all;
}

static float_range from_operands(inquiry *q, const ir_value *value, int depth) {
  if (value->op == IR_SELECT) return chosen(q, value, depth);
  if (!ir_has(value, IR_PURE) || value->count > 2) return ANY_FLOAT;
  float_range a = find(q, value->args[0], depth);
  float_range b = value->count == 2 ? find(q, value->args[1], depth) : a;
  switch (value->op) {
  case IR_CONVERT: return a;
  case IR_ADD: return sum(value, a, b);
  case IR_SUB: return sum(value, a, negated(b));
  case IR_MUL: return product(value, a, b);
  case IR_DIV: return q->state->kernel->request->fast_math ? ANY_FLOAT : product(value, a, b);
  case IR_NEG: return negated(a);
  case IR_ABS: return (float_range){0, fmax(-a.low, a.high), a.nan};
  case IR_MIN: return least(a, b);
  case IR_MAX: return negated(least(negated(a), negated(b)));
  case IR_MATH: return of_function(value->math, a);
  case IR_FLOOR_MOD: return b.low >= 0 ? (float_range){0, b.high, true} : ANY_FLOAT;
  default: return ANY_FLOAT;
  }
}

// A test that is false says nothing if the other operand may be a NaN, and leaves room for one.
static void apply_test(inquiry *q, int which, const ir_value *value, float_range *x, int depth) {
  const ir_value *test = q->known[which].test;
  bool truth = q->known[which].truth, is_left = test->args[0] == value;
  if (q->known[which].in_use || (!is_left && test->args[1] != value)) return;
  q->known[which].in_use = true;
  float_range other = find(q, test->args[is_left ? 1 : 0], depth);
  q->known[which].in_use = false;
  if (!truth && other.nan) return;
  bool is_below = is_left == truth, is_strict = (test->op == IR_LT) == truth;
  double bound = is_below ? other.high : other.low;
  if (is_strict) bound = next_to(value->type, bound, is_below ? -INFINITY : INFINITY);
  // A denormal that compared as 0 may still be read as what it is.
  if (q->state->kernel->request->fast_math) bound += is_below ? FLT_MIN : -FLT_MIN;
  if (is_below)
    x->high = fmin(x->high, bound);
  else
    x->low = fmax(x->low, bound);
  x->nan &= !truth;
}

// A double may not hold an integer's bound, and then an infinity stands in for it.
static float_range of_integer(range all) {
  const int64_t exact = (int64_t)1 << 53;
  return (float_range){all.low < -exact ? -INFINITY : (double)range_min(all.low, exact),
                       all.high > exact ? INFINITY : (double)range_max(all.high, -exact), false};
}

static float_range find(inquiry *q, const ir_value *value, int depth) {
  if (ir_is_integer(value->type)) return of_integer(range_of(q->state, value));
  if (!ir_is_float(value->type)) return ANY_FLOAT;
  float_range x = ANY_FLOAT;
  if (ir_is_constant(value)) {
    if (!isnan(value->number)) x = (float_range){value->number, value->number, false};
  } else if (depth < MAX_DEPTH && --q->steps >= 0) {
    x = rounded(value->type, from_operands(q, value, depth + 1));
    for (int i = 0; i < q->count; i++) apply_test(q, i, value, &x, depth + 1);
  }
  if (!(x.low <= x.high)) return ANY_FLOAT; // it is a NaN, or the code cannot be reached
  // A denormal may be flushed to 0.
  if (x.low > 0 && x.low < FLT_MIN) x.low = 0;
  if (x.high < 0 && x.high > -FLT_MIN) x.high = 0;
  return x;
}

static void learn_way_to(inquiry *q, const ir_block *block) {
  for (int n = 0; block && n < MAX_DOMINATORS; block = block->dominator, n++) {
    int entry = ir_sole_entry(block);
    const ir_block *from = entry >= 0 ? block->predecessors[entry] : NULL;
    if (from && from->exit == IR_BRANCH) learn(q, from->condition, from->successors[0] == block);
  }
}

float_range float_range_of(range_state *state, const ir_value *value, const ir_block *block) {
  inquiry q = {.state = state, .steps = MAX_STEPS};
  learn_way_to(&q, block);
  return find(&q, value, 0);
}

// No float lies between an integer and its rounding, so one below the rounding is below the
// integer. The floor fits an integer, so it is no NaN, and `not (n <= x)` says as much as `x < n`.
void float_range_relate_floor(range_state *state, const ir_value *truncation) {
  const ir_value *whole = truncation->args[0];
  if (!truncation->no_wrap || whole->op != IR_MATH || whole->math != IR_MATH_floor) return;
  inquiry q = {.state = state};
  learn_way_to(&q, truncation->block);
  for (int i = 0; i < q.count; i++) {
    const ir_value *test = q.known[i].test;
    bool truth = q.known[i].truth;
    const ir_value *x = test->args[!truth], *n = test->args[truth];
    if (x->op == IR_CONVERT && x->type == IR_F64 && x->args[0]->type == IR_F32) x = x->args[0];
    if (n->op == IR_CONVERT && ir_is_float(n->type)) n = n->args[0];
    if (x == whole->args[0] && (test->op == IR_LT) == truth && ir_is_integer(n->type))
      range_assume_order(state, truncation, 1, n);
  }
}
