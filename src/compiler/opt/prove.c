// Uses ranges to drop checks and tests, and to choose cheaper operations.
#include "compiler/opt/float_range.h"
#include "compiler/opt/measure.h"

#include <math.h>

static void replace(range_state *state, ir_value *value, ir_value *replacement) {
  ir_replace(value, replacement);
  state->changed = true;
}

static void rewrite(range_state *state, ir_value *value, ir_op op, ir_value *a, ir_value *b) {
  pass_rewrite(value, op, a, b);
  range_define(state, value);
  state->changed = true;
}

static ir_value *insert(range_state *state, ir_value *at, ir_op op, ir_type type, ir_value *a) {
  ir_value *value = pass_insert(state->kernel, at, op, type, a, NULL);
  ir_value *folded = ir_fold(state->kernel, value);
  if (folded) return folded;
  range_define(state, value);
  return value;
}

static ir_value *integer(range_state *state, ir_type type, int64_t number) {
  return ir_integer(state->kernel, type, number);
}

static bool is_index(range_state *state, const ir_value *index, const ir_value *length) {
  return range_proves_nonnegative(state, index) && range_proves(state, index, 1, length);
}

static void prove_check(range_state *state, ir_value *check) {
  bool passes = check->op == IR_CHECK ? range_of(state, check->args[0]).low == 1
                                      : is_index(state, check->args[0], check->args[1]);
  if (passes) {
    ir_remove(check);
    state->changed = true;
  }
}

// A double holds small integers exactly; and an integer is below 2.5 when it is below 3.
static void unmix_comparison(range_state *state, ir_value *test) {
  bool float_is_right = ir_is_float(test->args[1]->type);
  ir_value *number = test->args[float_is_right ? 1 : 0],
           *whole = test->args[float_is_right ? 0 : 1];
  const int64_t exact = (int64_t)1 << 53;
  bool ordered = test->op == IR_LT || test->op == IR_LE;
  if (ir_is_constant(number) && fabs(number->number) <= (double)exact &&
      (ordered || number->number == floor(number->number))) {
    bool up = (test->op == IR_LT) == float_is_right; // i < 2.5 and 2.5 <= i both take 3
    number = integer(state, whole->type, (int64_t)(up ? ceil : floor)(number->number));
  } else if (range_within(range_of(state, whole), (range){-exact, exact})) {
    whole = insert(state, test, IR_CONVERT, number->type, whole);
  } else {
    return;
  }
  if (float_is_right)
    rewrite(state, test, test->op, whole, number);
  else
    rewrite(state, test, test->op, number, whole);
}

static void prove_order(range_state *state, ir_value *test) {
  ir_value *a = test->args[0], *b = test->args[1];
  bool strict = test->op == IR_LT;
  if (range_proves(state, a, strict, b)) {
    replace(state, test, integer(state, IR_BOOL, true));
  } else if (range_proves(state, b, !strict, a)) {
    replace(state, test, integer(state, IR_BOOL, false));
  } else if (!strict && b->op == IR_SUB && pass_is_integer(b->args[1], 1) &&
             range_info_of(state, b)->exact) {
    rewrite(state, test, IR_LT, a, b->args[0]);
  }
}

// In `i == n - 1` at an edge, or `i + 1 == n` where i wraps, the left is seldom past the right. If
// it never is, `>=` says the same, and its being false shows more.
static void order_equality(range_state *state, ir_value *test) {
  ir_value *a = test->args[0], *b = test->args[1];
  bool steps = a->op == IR_ADD && pass_is_integer(a->args[1], 1);
  bool at_edge = steps || (b->op == IR_SUB && pass_is_integer(b->args[1], 1));
  if (pass_as_released(state->kernel) || !at_edge || ir_is_constant(b) ||
      !measure_ensure(state, a, 0, b))
    return;
  if (test->op == IR_EQ)
    rewrite(state, test, IR_LE, b, a);
  else
    rewrite(state, test, IR_LT, a, b);
}

static void prove_comparison(range_state *state, ir_value *test) {
  if (ir_is_float(test->args[0]->type) != ir_is_float(test->args[1]->type))
    unmix_comparison(state, test);
  const ir_value *a = test->args[0], *b = test->args[1];
  if (!ir_is_integer(a->type) || !ir_is_integer(b->type)) return;
  if (test->op == IR_LT || test->op == IR_LE)
    prove_order(state, test);
  else if (range_proves(state, a, 1, b) || range_proves(state, b, 1, a))
    replace(state, test, integer(state, IR_BOOL, test->op == IR_NE));
  else
    order_equality(state, test);
}

static void prove_below(range_state *state, ir_value *test) {
  ir_value *a = test->args[0], *b = test->args[1];
  if (a->type != IR_I64 || !range_proves_nonnegative(state, a) ||
      !range_proves_nonnegative(state, b))
    return;
  rewrite(state, test, IR_LT, a, b);
  prove_order(state, test);
}

static void cheapen_division(range_state *state, ir_value *value) {
  ir_value *x = value->args[0], *y = value->args[1];
  bool divides = value->op == IR_FLOOR_DIV;
  int power = pass_log2(y);
  if (!divides && is_index(state, x, y))
    replace(state, value, x);
  else if (power >= 0)
    rewrite(state, value, divides ? IR_SAR : IR_AND, x,
            integer(state, IR_I64, divides ? power : y->integer - 1));
  else if (range_proves_nonnegative(state, x) && range_proves_nonnegative(state, y))
    rewrite(state, value, divides ? IR_QUOTIENT : IR_REMAINDER, x, y);
}

static void cheapen_shift(range_state *state, ir_value *value) {
  ir_value *x = value->args[0], *count = value->args[1];
  range by = range_of(state, count);
  if (range_within(by, (range){0, 63}))
    rewrite(state, value, IR_SHL, x, count);
  else if (range_within(by, (range){-63, 0}))
    rewrite(state, value, IR_SHR, x,
            count->op == IR_NEG ? count->args[0] : insert(state, value, IR_NEG, IR_I64, count));
  else if (by.low > 63 || by.high < -63)
    replace(state, value, integer(state, IR_I64, 0));
}

static void prove_extreme(range_state *state, ir_value *value) {
  for (int i = 0; i < 2; i++) {
    if (!range_proves(state, value->args[i], 0, value->args[!i])) continue;
    replace(state, value, value->args[value->op == IR_MIN ? i : !i]);
    return;
  }
}

static bool is_one_less(range_state *state, const ir_value *a, const ir_value *b) {
  return range_proves(state, a, 1, b) && range_proves(state, b, -1, a);
}

// `i < n and i or n - 1` and `i >= n and n - 1 or i` clamp i, and a MIN shows that.
static void prove_select(range_state *state, ir_value *value) {
  const ir_value *test = value->args[0];
  range truth = range_of(state, test);
  if (truth.low == truth.high) {
    replace(state, value, value->args[truth.low ? 1 : 2]);
  } else if (value->type == IR_I64 && (test->op == IR_LT || test->op == IR_LE)) {
    bool tests_inside = test->op == IR_LT; // i < n, and otherwise n <= i
    const ir_value *i = test->args[tests_inside ? 0 : 1], *n = test->args[tests_inside ? 1 : 0];
    ir_value *kept = value->args[tests_inside ? 1 : 2], *bound = value->args[tests_inside ? 2 : 1];
    if (kept == i && n->type == IR_I64 && is_one_less(state, bound, n))
      rewrite(state, value, IR_MIN, kept, bound);
  }
}

// x - x % 8 is a multiple of 8, as a mask shows.
static void clear_low_bits(range_state *state, ir_value *value) {
  ir_value *x = value->args[0], *low = value->args[1];
  if (!pass_as_released(state->kernel) && low->op == IR_AND && low->args[0] == x &&
      ir_is_constant(low->args[1]))
    rewrite(state, value, IR_AND, x, integer(state, IR_I64, ~low->args[1]->integer));
}

// Whether an operation gives back its first operand.
static bool changes_nothing(range_state *state, const ir_value *value) {
  range x = range_of(state, value->args[0]);
  if (value->op == IR_ABS) return x.low >= 0;
  if (value->op == IR_NARROW) return range_within(x, range_of(state, value));
  const ir_value *mask = value->args[1];
  uint64_t bits = (uint64_t)mask->integer;
  bool is_low_ones = ir_is_constant(mask) && (bits & (bits + 1)) == 0;
  return is_low_ones && range_within(x, (range){0, mask->integer});
}

static void prove_integer(range_state *state, ir_value *value) {
  switch (value->op) {
  case IR_FLOOR_DIV:
  case IR_FLOOR_MOD: cheapen_division(state, value); break;
  case IR_SUB: clear_low_bits(state, value); break;
  case IR_SHIFT: cheapen_shift(state, value); break;
  case IR_MIN:
  case IR_MAX: prove_extreme(state, value); break;
  case IR_ABS:
  case IR_NARROW:
  case IR_AND:
    if (changes_nothing(state, value)) replace(state, value, value->args[0]);
    break;
  default: break;
  }
}

// The block's sizes, and a thread's index along an axis of length 1, may be known.
static void fix_leaves(range_state *state, ir_value *value) {
  for (int i = 0; i < value->count; i++) {
    const ir_value *arg = value->args[i];
    if (arg->op != IR_BLOCK_DIM && arg->op != IR_THREAD_IDX) continue;
    range all = range_of_leaf(state->kernel, arg);
    if (all.low != all.high) continue;
    value->args[i] = integer(state, arg->type, all.low);
    state->changed = true;
  }
}

static void prove_value(range_state *state, ir_value *value) {
  if (range_tracks(value->type) && (ir_has(value, IR_PURE) || value->op == IR_PHI)) {
    range now = range_of(state, value);
    if (now.low == now.high) {
      replace(state, value, integer(state, value->type, now.low));
      return;
    }
  }
  switch (value->op) {
  case IR_CHECK:
  case IR_CHECK_INDEX: prove_check(state, value); break;
  case IR_EQ:
  case IR_NE:
  case IR_LT:
  case IR_LE: prove_comparison(state, value); break;
  case IR_BELOW: prove_below(state, value); break;
  case IR_SELECT: prove_select(state, value); break;
  case IR_TRUNCATE:
    if (!pass_as_released(state->kernel)) float_range_relate_floor(state, value);
    break;
  case IR_ROUND_TO_ODD:
    if (range_within(range_of(state, value->args[0]), (range){-(1 << 24), 1 << 24}))
      rewrite(state, value, IR_CONVERT, value->args[0], NULL);
    break;
  default:
    if (value->type == IR_I64) prove_integer(state, value);
  }
}

static void visit(range_state *state, ir_value *value, void *sizer) {
  fix_leaves(state, value);
  measure_limit_count(state, value);
  prove_value(state, value);
  measure_limit_size(state, sizer, value);
}

bool pass_prove(ir_kernel *kernel) {
  measure_sizer sizer = measure_begin_sizes(kernel);
  return range_walk(kernel, visit, &sizer)->changed;
}
