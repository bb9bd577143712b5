// What the range analysis has learnt from branches and checks, and proofs from it.
//
// A relation is a sum of multiples of values, and a constant, that is not negative. Subtracting a
// relation from a goal can only make the goal harder, so a proof cancels the goal's terms against
// relations until intervals settle what is left:
//
//   known:  n - i - 1 >= 0  (i < n)  and  m - n >= 0
//   goal:   m - i - 1 >= 0;  less the first, m - n >= 0;  less the second, 0 >= 0
//
// Both the relations tried and the steps taken are bounded, so a question takes constant time. Each
// change is logged, so that range_forget can undo it.
#include "compiler/opt/range.h"

enum { MAX_EXPANSIONS = 12, MAX_BOUNDS_TRIED = 6, MAX_STEPS = 40, MAX_DEPTH = 3 };
enum { MAX_FACTOR = 1 << 30, MAX_CONDITION_DEPTH = 16, MAX_CHOICES = 2 };

typedef range_sum sum;

struct range_undo {
  int id;
  range now;
  const range_bound *bounds[2];
};

range_info *range_info_of(range_state *state, const ir_value *value) {
  if ((uint32_t)value->id >= state->capacity)
    IR_RESERVE(state->kernel, state->infos, state->capacity, state->kernel->value_count);
  range_info *info = &state->infos[value->id];
  if (!info->value) {
    info->value = value;
    info->now = range_of_leaf(state->kernel, value);
  }
  return info;
}

range range_of(range_state *state, const ir_value *value) {
  if (ir_is_constant(value)) return (range){value->integer, value->integer};
  return range_info_of(state, value)->now;
}

static range_info *remember(range_state *state, int id) {
  range_info *info = &state->infos[id];
  range_undo undo = {id, info->now, {info->bounds[0], info->bounds[1]}};
  IR_PUSH(state->kernel, state->log, state->log_count, state->log_capacity, undo);
  return info;
}

void range_forget(range_state *state, int log_count) {
  while (state->log_count > log_count) {
    const range_undo *undo = &state->log[--state->log_count];
    range_info *info = &state->infos[undo->id];
    info->now = undo->now;
    info->bounds[0] = undo->bounds[0];
    info->bounds[1] = undo->bounds[1];
  }
}

static void refine(range_state *state, int id, range bounds) {
  if (range_within(state->infos[id].now, bounds)) return;
  range_info *info = remember(state, id);
  info->now = range_snap(info, range_meet(info->now, bounds));
}

void range_refine(range_state *state, const ir_value *value, range bounds) {
  if (ir_is_constant(value)) return;
  range_info_of(state, value);
  refine(state, value->id, bounds);
}

// These return false if the sum would grow too long or its numbers too large.
static bool add_constant(sum *to, int64_t factor, int64_t constant) {
  return !__builtin_mul_overflow(factor, constant, &constant) &&
         !__builtin_add_overflow(to->constant, constant, &to->constant);
}

static bool add_term(sum *to, int64_t factor, int id) {
  int at = 0;
  while (at < to->count && to->terms[at].id > id) at++;
  bool present = at < to->count && to->terms[at].id == id;
  if (present) factor += to->terms[at].factor;
  if (factor > MAX_FACTOR || factor < -MAX_FACTOR) return false;
  if (!factor) {
    if (!present) return true;
    for (to->count--; at < to->count; at++) to->terms[at] = to->terms[at + 1];
    return true;
  }
  if (!present) {
    if (to->count == RANGE_MAX_TERMS) return false;
    for (int i = to->count++; i > at; i--) to->terms[i] = to->terms[i - 1];
  }
  to->terms[at].id = id;
  to->terms[at].factor = (int)factor;
  return true;
}

// It merges their terms, which are in order of falling id.
bool range_combine(sum *out, int64_t m, const sum *a, int64_t n, const sum *b) {
  out->count = 0;
  for (int i = 0, j = 0; i < a->count || j < b->count;) {
    int left = i < a->count ? a->terms[i].id : -1, right = j < b->count ? b->terms[j].id : -1;
    int64_t factor = left >= right ? m * a->terms[i++].factor : 0;
    if (right >= left) factor += n * b->terms[j++].factor;
    if (!factor) continue;
    if (factor > MAX_FACTOR || factor < -MAX_FACTOR || out->count == RANGE_MAX_TERMS) return false;
    out->terms[out->count].id = left > right ? left : right;
    out->terms[out->count++].factor = (int)factor;
  }
  out->constant = 0;
  return add_constant(out, m, a->constant) && add_constant(out, n, b->constant);
}

// The constant that a value multiplies its first operand by, or 0.
static int64_t multiplier(const ir_value *value) {
  if (value->op == IR_NEG) return -1;
  if ((value->op != IR_MUL && value->op != IR_SHL) || !ir_is_constant(value->args[1])) return 0;
  int64_t by = value->args[1]->integer;
  if (value->op == IR_SHL) return by >= 0 && by <= 30 ? 1 << by : 0;
  return by >= -MAX_FACTOR && by <= MAX_FACTOR ? by : 0;
}

// A test may have shown, since a sum was made, that it did not wrap.
static bool is_exact(range_state *state, const ir_value *value) {
  range all;
  if (range_info_of(state, value)->exact) return true;
  return (value->op == IR_ADD || value->op == IR_SUB) && value->type == IR_I64 &&
         !pass_as_released(state->kernel) &&
         range_arithmetic(value->op, range_of(state, value->args[0]),
                          range_of(state, value->args[1]), &all);
}

// Looks through arithmetic that did not wrap, as far as the budget goes.
static bool add_value(range_state *state, sum *to, int64_t factor, const ir_value *value,
                      int *budget) {
  if (factor > MAX_FACTOR || factor < -MAX_FACTOR) return false;
  if (ir_is_constant(value)) return add_constant(to, factor, value->integer);
  if (value->op == IR_CONVERT && value->type == IR_I64 && value->args[0]->op == IR_PARAM)
    value = value->args[0];
  if (is_exact(state, value) && --*budget >= 0) {
    if (value->op == IR_ADD || value->op == IR_SUB)
      return add_value(state, to, factor, value->args[0], budget) &&
             add_value(state, to, value->op == IR_ADD ? factor : -factor, value->args[1], budget);
    int64_t by = multiplier(value);
    if (by) return add_value(state, to, factor * by, value->args[0], budget);
  }
  return add_term(to, factor, value->id);
}

bool range_difference(range_state *state, sum *out, int64_t scale, const ir_value *a,
                      int64_t offset, int64_t b_scale, const ir_value *b) {
  int budgets[2] = {MAX_EXPANSIONS, MAX_EXPANSIONS};
  *out = (sum){0};
  return add_value(state, out, b_scale, b, &budgets[0]) &&
         (!a || add_value(state, out, -scale, a, &budgets[1])) && add_constant(out, -1, offset);
}

bool range_expand(range_state *state, sum *out, int64_t scale, const ir_value *value) {
  return range_difference(state, out, 0, NULL, 0, scale, value);
}

bool range_as_sum(range_state *state, sum *out, int sign, const ir_value *value) {
  if (range_expand(state, out, sign, value)) return true;
  *out = (sum){.count = 1, .terms = {{value->id, sign}}};
  return !ir_is_constant(value);
}

range range_of_sum(const range_state *state, const sum *of) {
  __int128 low = of->constant, high = of->constant;
  for (int i = 0; i < of->count; i++) {
    range now = state->infos[of->terms[i].id].now;
    int factor = of->terms[i].factor;
    low += (__int128)factor * (factor > 0 ? now.low : now.high);
    high += (__int128)factor * (factor > 0 ? now.high : now.low);
  }
  return (range){range_clamp(low), range_clamp(high)};
}

static bool holds_by_intervals(const range_state *state, const sum *goal) {
  __int128 least = goal->constant;
  for (int i = 0; i < goal->count; i++) {
    range now = state->infos[goal->terms[i].id].now;
    int factor = goal->terms[i].factor;
    least += (__int128)factor * (factor > 0 ? now.low : now.high);
  }
  return least >= 0;
}

// If f >= 0, then for whole numbers g >= 0 follows from m g + (m - 1) - n f >= 0.
static bool cancel(sum *rest, const sum *goal, int factor, const range_bound *bound) {
  int64_t m = __builtin_abs(bound->factor), n = __builtin_abs(factor);
  if (m > 1 && n % m == 0) {
    n /= m;
    m = 1;
  }
  return range_combine(rest, m, goal, -n, bound->relation) && add_constant(rest, 1, m - 1);
}

static bool prove(const range_state *state, const sum *goal, int depth, int *steps) {
  for (int i = 0; i < goal->count; i++) {
    int factor = goal->terms[i].factor, tried = 0;
    const range_bound *bound = state->infos[goal->terms[i].id].bounds[factor > 0];
    for (; bound && tried < MAX_BOUNDS_TRIED; bound = bound->next, tried++) {
      sum rest;
      if (--*steps < 0) return false;
      if (!cancel(&rest, goal, factor, bound)) continue;
      if (depth == 1 ? holds_by_intervals(state, &rest) : prove(state, &rest, depth - 1, steps))
        return true;
    }
  }
  return false;
}

// Short proofs are sought first, so that a dead end does not use up the steps.
bool range_holds(const range_state *state, const sum *goal) {
  if (holds_by_intervals(state, goal)) return true;
  for (int depth = 1, steps = MAX_STEPS; goal->count && depth <= MAX_DEPTH; depth++)
    if (prove(state, goal, depth, &steps)) return true;
  return false;
}

bool range_proves_scaled(range_state *state, int64_t scale, const ir_value *a, int64_t offset,
                         int64_t b_scale, const ir_value *b) {
  sum goal;
  if (!range_difference(state, &goal, scale, a, offset, b_scale, b)) return false;
  return pass_as_released(state->kernel) ? range_holds(state, &goal)
                                         : range_holds_by_cases(state, &goal);
}

static void assume(range_state *state, const ir_value *condition, bool truth, int depth);

// A comparison holds of a choice if it holds of both things that may be chosen. The first release
// looked only at a select that is a whole side.
static bool proves(range_state *state, const ir_value *a, int64_t offset, const ir_value *b,
                   int choices) {
  range x = range_of(state, a), y = range_of(state, b);
  if ((__int128)x.high + offset <= y.low) return true;
  if ((__int128)x.low + offset > y.high) return false;
  sum goal;
  bool is_short = range_difference(state, &goal, 1, a, offset, 1, b);
  if (is_short && choices && !pass_as_released(state->kernel))
    return range_holds_by_cases(state, &goal);
  if (is_short && range_holds(state, &goal)) return true;
  const ir_value *choice = a->op == IR_SELECT ? a : b;
  if (!choices || choice->op != IR_SELECT) return false;
  bool both = true;
  for (int side = 0; both && side < 2; side++) {
    const ir_value *arm = choice->args[2 - side];
    int mark = state->log_count;
    assume(state, choice->args[0], side, MAX_CONDITION_DEPTH - 1);
    both = proves(state, choice == a ? arm : a, offset, choice == a ? b : arm, choices - 1);
    range_forget(state, mark);
  }
  return both;
}

bool range_proves(range_state *state, const ir_value *a, int64_t offset, const ir_value *b) {
  return proves(state, a, offset, b, MAX_CHOICES);
}

bool range_proves_nonnegative(range_state *state, const ir_value *value) {
  range x = range_of(state, value);
  if (x.low >= 0 || x.high < 0) return x.low >= 0;
  return range_proves_scaled(state, 0, NULL, 0, 1, value);
}

range range_solve(int64_t factor, int64_t constant) {
  if (!factor || factor == INT64_MIN) return range_of_type(IR_I64);
  int64_t size = factor < 0 ? -factor : factor, floor = constant / size - (constant % size < 0);
  if (floor == INT64_MIN) return range_of_type(IR_I64);
  return factor > 0 ? (range){-floor, INT64_MAX} : (range){INT64_MIN, floor};
}

void range_learn(range_state *state, const sum *relation) {
  if (holds_by_intervals(state, relation) || !relation->count) return;
  if (relation->count == 1) {
    range allowed = range_solve(relation->terms[0].factor, relation->constant);
    refine(state, relation->terms[0].id, allowed);
    return;
  }
  sum *kept = IR_NEW(state->kernel, sum, 1);
  range_bound *bounds = IR_NEW(state->kernel, range_bound, relation->count);
  *kept = *relation;
  for (int i = 0; i < relation->count; i++) {
    int factor = relation->terms[i].factor;
    const range_bound **list = &remember(state, relation->terms[i].id)->bounds[factor > 0];
    bounds[i] = (range_bound){kept, factor, state->origin, *list};
    *list = &bounds[i];
  }
}

void range_relate(range_state *state, int64_t scale, const ir_value *a, int64_t offset,
                  int64_t b_scale, const ir_value *b) {
  sum relation;
  if (range_difference(state, &relation, scale, a, offset, b_scale, b))
    range_learn(state, &relation);
}

void range_assume_order(range_state *state, const ir_value *a, int64_t offset, const ir_value *b) {
  range x = range_of(state, a), y = range_of(state, b);
  int64_t bound = 0;
  if (!__builtin_sub_overflow(y.high, offset, &bound))
    range_refine(state, a, (range){INT64_MIN, bound});
  if (!__builtin_add_overflow(x.low, offset, &bound))
    range_refine(state, b, (range){bound, INT64_MAX});
  range_relate(state, 1, a, offset, 1, b);
}

static void assume_different(range_state *state, const ir_value *a, const ir_value *b) {
  if (proves(state, a, 0, b, 0))
    range_assume_order(state, a, 1, b);
  else if (proves(state, b, 0, a, 0))
    range_assume_order(state, b, 1, a);
}

static void assume_comparison(range_state *state, const ir_value *test, bool truth) {
  const ir_value *a = test->args[0], *b = test->args[1];
  if (!ir_is_integer(a->type) || !ir_is_integer(b->type)) return;
  if (test->op == IR_LT || test->op == IR_LE) {
    bool strict = (test->op == IR_LT) == truth; // `not a <= b` is b < a
    range_assume_order(state, truth ? a : b, strict ? 1 : 0, truth ? b : a);
  } else if (test->op == IR_BELOW) {
    if (!truth || range_of(state, b).low < 0) return;
    range_refine(state, a, (range){0, INT64_MAX});
    range_assume_order(state, a, 1, b);
  } else if ((test->op == IR_EQ) == truth) {
    range_assume_order(state, a, 0, b);
    range_assume_order(state, b, 0, a);
  } else {
    assume_different(state, a, b);
  }
}

static void assume(range_state *state, const ir_value *condition, bool truth, int depth) {
  range before = range_of(state, condition);
  if (before.low == before.high || depth > MAX_CONDITION_DEPTH) return;
  range_refine(state, condition, (range){truth, truth});
  ir_value *const *args = condition->args;
  switch (condition->op) {
  case IR_NOT: assume(state, args[0], !truth, depth + 1); break;
  case IR_AND:
  case IR_OR:
    // An operand tells nothing of a false AND or a true OR, unless the other is known not to.
    for (int i = 0; i < 2; i++) {
      range other = range_of(state, args[!i]);
      bool both_have_it = truth ? condition->op == IR_AND : condition->op == IR_OR;
      bool other_lacks_it = other.low == other.high && other.low != truth;
      if (both_have_it || other_lacks_it) assume(state, args[i], truth, depth + 1);
    }
    break;
  case IR_SELECT: {
    range test = range_of(state, args[0]);
    if (test.low == test.high) assume(state, args[test.low ? 1 : 2], truth, depth + 1);
    break;
  }
  case IR_EQ:
  case IR_NE:
  case IR_LT:
  case IR_LE:
  case IR_BELOW: assume_comparison(state, condition, truth); break;
  default: break;
  }
}

void range_assume(range_state *state, const ir_value *condition, bool truth) {
  assume(state, condition, truth, 0);
}

void range_assume_edge(range_state *state, const ir_block *from, const ir_block *to) {
  if (from->exit == IR_BRANCH) range_assume(state, from->condition, from->successors[0] == to);
}
