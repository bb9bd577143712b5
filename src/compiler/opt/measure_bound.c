// Interval arithmetic in which the bounds are polynomials in the launch's measures:
//
//   if x < w and y < h then i = y * w + x      x <= w - 1 and y * w <= (h - 1) * w, so i < h * w
//
// The invariant: a bound holds in every thread that gets here, in any launch that gives its derived
// measures a value. A value may have several, from its interval, its operands and its relations.
// The launch in hand only chooses among them: the least wins, and of equals the first.
//
// All bounds are upper ones. A lower bound is an upper bound on the negative.
#include "compiler/opt/measure.h"

enum { MAX_STEPS = 160, MAX_DEPTH = 16, MAX_KNOWN = 32 };
enum { MAX_BOUNDS_SEEN = 16, MAX_BOUNDS_TRIED = 4, MAX_BOUNDS_USED = 3 };

typedef abi_polynomial polynomial;

// The best bound so far.
typedef struct {
  polynomial sum;
  int64_t now; // in this launch
  bool found;
} best;

typedef struct {
  const ir_value *value;
  int sign;
  best bound;
} known_bound;

typedef struct {
  range_state *state;
  measure_effort *effort;
  int steps, cycles; // the second counts the values that were met while they were being bounded
  const ir_value *open[MAX_DEPTH];
  int depth;
  known_bound known[MAX_KNOWN];
  int first_known, known_count; // those before the first were found outside the case in hand
} search;

// An operand of a product or a quotient: a sum, or 2 to that power.
typedef struct {
  range_sum sum;
  range now;
  bool is_power;
} operand;

static const polynomial ZERO = {0};

static bool bound_sum(search *s, const range_sum *sum, int bounds_used, polynomial *out);

static void offer(const search *s, best *to, const polynomial *sum) {
  int64_t now = 0;
  if (!abi_evaluate(sum, s->state->kernel->request->measures, &now)) return;
  if (!to->found || now < to->now) *to = (best){*sum, now, true};
}

static bool negate(polynomial *sum) {
  polynomial old = *sum;
  *sum = ZERO;
  return measure_add(sum, -1, &old);
}

static bool is_worth_trying(search *s) {
  s->effort->was_hasty |= !s->effort->is_thorough;
  return s->effort->is_thorough;
}

static bool bound_scaled(search *s, int64_t scale, const range_sum *sum, polynomial *out) {
  range_sum scaled;
  return range_combine(&scaled, scale, sum, 0, sum) && bound_sum(s, &scaled, 0, out);
}

// A bound on sign * value, which looks through sums.
static bool bound_expanded(search *s, const ir_value *value, int sign, polynomial *out) {
  range_sum sum;
  return range_as_sum(s->state, &sum, sign, value) && bound_sum(s, &sum, 0, out);
}

static void sharpen_sign(search *s, operand *x) {
  if (x->now.low < 0 && range_holds(s->state, &x->sum)) x->now.low = 0;
}

static bool take_operand(search *s, operand *out, int sign, const ir_value *value) {
  out->is_power = false;
  range_arithmetic(IR_MUL, range_of(s->state, value), (range){sign, sign}, &out->now);
  if (!range_as_sum(s->state, &out->sum, sign, value)) return false;
  if (sign > 0) sharpen_sign(s, out);
  return true;
}

// What a product, a quotient or a shift multiplies or divides by.
static bool take_second(search *s, operand *out, const ir_value *value) {
  if (!take_operand(s, out, 1, value->args[1])) return false;
  out->is_power = ir_has(value, IR_SHIFTS);
  return !out->is_power || range_within(out->now, (range){0, 63});
}

// Its upper bound for a side of 1, and its lower bound itself for -1.
static bool find_end(search *s, const operand *x, int side, polynomial *out) {
  return bound_scaled(s, side, &x->sum, out) && (side > 0 || negate(out)) &&
         (!x->is_power || measure_derive(s->state, ABI_POWER, out, &ZERO, out));
}

static bool take_greater(search *s, bool is_first, const polynomial *next, polynomial *out) {
  if (is_first) *out = *next;
  return is_first || measure_derive(s->state, ABI_GREATER, out, next, out);
}

// Whether a number in this range can be on one side of 0. One that is always 0 is on the upper.
static bool reaches(range now, int side) {
  return side > 0 ? now.high > 0 || now.low >= 0 : now.low < 0;
}

// The greatest of the four products of their ends, leaving out those that their signs rule out.
static bool bound_product(search *s, const operand *a, const operand *b, polynomial *out) {
  int corners = 0;
  for (int a_side = 1; a_side >= -1; a_side -= 2) {
    polynomial a_end, b_end, corner;
    if (!reaches(b->now, a_side)) continue;
    if (!find_end(s, a, a_side, &a_end)) return false;
    range signs = {-1, 1};
    if ((a_side > 0 && a->now.low >= 0) || measure_has_sign(s->state, 1, &a_end)) signs.low = 0;
    if ((a_side < 0 && a->now.high <= 0) || measure_has_sign(s->state, -1, &a_end)) signs.high = 0;
    for (int b_side = 1; b_side >= -1; b_side -= 2) {
      if (!reaches(signs, b_side)) continue;
      corner = ZERO;
      if (!measure_equal(&a_end, &ZERO) &&
          !(find_end(s, b, b_side, &b_end) && measure_multiply(&corner, &a_end, &b_end)))
        return false;
      if (!take_greater(s, !corners++, &corner, out)) return false;
    }
  }
  return true;
}

static bool bound_quotient(search *s, const ir_value *value, int sign, polynomial *out) {
  operand x, by;
  polynomial top, bottom, other_bottom;
  if (!take_operand(s, &x, 1, value->args[0]) || !take_second(s, &by, value) ||
      !find_end(s, &x, sign, &top) || !find_end(s, &by, -sign, &bottom))
    return false;
  // Otherwise it must round down, by a divisor that the host knows, and finds to be positive.
  if (x.now.low < 0 || by.now.low < 0) {
    bool floors = value->op == IR_FLOOR_DIV || value->op == IR_SAR || x.now.low >= 0;
    if (!floors || !find_end(s, &by, sign, &other_bottom) || !measure_equal(&bottom, &other_bottom))
      return false;
  }
  return measure_derive(s->state, ABI_QUOTIENT, &top, &bottom, out) && (sign > 0 || negate(out));
}

static bool bound_cases(search *s, const ir_value *value, int sign, int cases, polynomial *out) {
  int first_known = s->first_known, known_count = s->known_count;
  bool all = true;
  for (int i = 0; all && i < cases; i++) {
    int mark = s->state->log_count;
    range_sum chosen;
    polynomial bound;
    s->first_known = known_count;
    all = range_assume_case(s->state, value, i, &chosen) && bound_scaled(s, sign, &chosen, &bound);
    s->known_count = known_count;
    range_forget(s->state, mark);
    all = all && take_greater(s, i == 0, &bound, out);
  }
  s->first_known = first_known;
  return all;
}

// A phi that takes one step in each turn of a loop whose turns are counted.
static bool bound_stepping(search *s, const ir_value *phi, int sign, polynomial *out) {
  const ir_value *clock = range_info_of(s->state, phi)->clock;
  ir_counter counter;
  if (!clock || !clock->block ||
      !range_within(range_info_of(s->state, clock)->gain, (range){1, 1}) ||
      !ir_find_counter(phi, &counter) || !ir_is_invariant(ir_resolve(counter.step), phi->block))
    return false;
  operand step, turns = {.now = {0, INT64_MAX}};
  polynomial start;
  int direction = counter.next->op == IR_ADD ? sign : -sign;
  return take_operand(s, &step, direction, ir_resolve(counter.step)) &&
         range_progress(s->state, &turns.sum, clock) && bound_product(s, &step, &turns, out) &&
         bound_expanded(s, ir_resolve(counter.start), sign, &start) && measure_add(out, 1, &start);
}

// Which of two bounds is the less may differ from launch to launch, unless one is of no use.
static void offer_lesser(search *s, const ir_value *value, int sign, best *to) {
  polynomial bounds[2];
  int count = 0;
  for (int i = 0; i < 2; i++)
    count += bound_expanded(s, value->args[i], sign, &bounds[count]) &&
             bounds[count].constant < INT32_MAX;
  if (count == 2) measure_derive(s->state, ABI_LESSER, &bounds[0], &bounds[1], &bounds[0]);
  if (count) offer(s, to, &bounds[0]);
}

// Offers the bounds that follow from those of a value's operands.
static void offer_by_operands(search *s, const ir_value *value, int sign, best *to) {
  range_state *state = s->state;
  ir_value *const *args = value->args;
  bool exact = range_info_of(state, value)->exact;
  int cases = range_count_cases(state, value, sign > 0);
  polynomial a, b, both;
  operand x, y;
  if (cases && bound_cases(s, value, sign, cases, &a)) offer(s, to, &a);
  switch (value->op) {
  case IR_PHI:
    if (bound_stepping(s, value, sign, &a)) offer(s, to, &a);
    break;
  case IR_ADD:
  case IR_SUB:
    if (exact && bound_expanded(s, args[0], sign, &a) &&
        bound_expanded(s, args[1], value->op == IR_ADD ? sign : -sign, &b) &&
        measure_add(&a, 1, &b))
      offer(s, to, &a);
    break;
  case IR_MUL:
  case IR_SHL:
    if (exact && take_operand(s, &x, sign, args[0]) && take_second(s, &y, value) &&
        bound_product(s, &x, &y, &a))
      offer(s, to, &a);
    break;
  case IR_FLOOR_DIV:
  case IR_QUOTIENT:
  case IR_SHR:
  case IR_SAR:
    if (bound_quotient(s, value, sign, &a)) offer(s, to, &a);
    break;
  case IR_MIN:
  case IR_MAX:
    if (!cases) offer_lesser(s, value, sign, to);
    break;
  case IR_OR:
  case IR_XOR:
    if (sign < 0 || range_of(state, args[0]).low < 0 || range_of(state, args[1]).low < 0 ||
        !bound_expanded(s, args[0], 1, &a) || !bound_expanded(s, args[1], 1, &b))
      break;
    both = a;
    if (measure_add(&both, 1, &b)) offer(s, to, &both);
    if (measure_derive(state, ABI_GREATER, &a, &b, &a) &&
        measure_derive(state, ABI_MASK, &a, &ZERO, &a))
      offer(s, to, &a);
    break;
  default: break;
  }
}

// If f >= 0, then a sum is at most (m * sum + n * f) // m. That has no term `at`.
static void offer_by_relation(search *s, const range_sum *sum, int at, const range_bound *bound,
                              int bounds_used, best *to) {
  int64_t m = __builtin_abs(bound->factor), n = __builtin_abs(sum->terms[at].factor);
  if (n % m == 0) {
    n /= m;
    m = 1;
  }
  range_sum rest;
  polynomial found;
  if (range_combine(&rest, m, sum, n, bound->relation) &&
      bound_sum(s, &rest, bounds_used + 1, &found) &&
      measure_derive(s->state, ABI_QUOTIENT, &found, &(polynomial){.constant = m}, &found))
    offer(s, to, &found);
}

// A value that moves in strides stops at the last of them that is within its bound.
static void offer_last_stride(search *s, const ir_value *value, best *to) {
  range_info info = *range_info_of(s->state, value);
  polynomial stride = {.constant = info.stride ? info.stride : (int64_t)1 << info.zeros};
  polynomial start = {.constant = info.stride ? info.start : 0}, span = to->sum;
  if (stride.constant > 1 && to->found && is_worth_trying(s) && measure_add(&span, -1, &start) &&
      measure_derive(s->state, ABI_QUOTIENT, &span, &stride, &span) &&
      measure_add(&start, stride.constant, &span))
    offer(s, to, &start);
}

static void offer_by_launch(const search *s, const ir_value *value, best *to) {
  bool in_grid = value->op == IR_BLOCK_IDX;
  bool in_block = value->op == IR_THREAD_IDX && !s->state->kernel->request->facts.block[0];
  if (!in_block && !(in_grid && s->effort->uses_grid)) return;
  polynomial last = measure_alone((in_grid ? ABI_MEASURE_GRID : ABI_MEASURE_BLOCK) + value->axis);
  last.constant = -1;
  offer(s, to, &last);
}

static bool is_measure(const search *s, const range_sum *sum, int at) {
  return range_measure(s->state->kernel, range_term(s->state, sum, at)) >= 0;
}

static bool is_cut_off(const ir_value *value) {
  return value->op == IR_FLOOR_MOD || value->op == IR_REMAINDER || value->op == IR_AND;
}

// The relations on a term of a sum, in the direction that bounds the sum, that are worth trying.
// What `x // 4` implies is seldom of use for x, and for itself says no more than its operands do.
static int list_bounds(search *s, const range_sum *sum, int at, const range_bound **list) {
  const ir_value *value = range_term(s->state, sum, at);
  const range_bound *bound = range_info_of(s->state, value)->bounds[sum->terms[at].factor < 0];
  int count = 0;
  for (int seen = 0; bound && seen < MAX_BOUNDS_SEEN && count < MAX_BOUNDS_TRIED; seen++) {
    const ir_value *origin = bound->origin;
    bool is_plain = !origin;
    for (int i = 0; origin && i < sum->count; i++)
      is_plain |= origin->id == sum->terms[i].id && (sum->count > 1 || is_cut_off(origin));
    if (is_plain || (origin != value && is_worth_trying(s))) list[count++] = bound;
    bound = bound->next;
  }
  return count;
}

// Whether to look further than a value's interval.
static bool can_open(search *s, const ir_value *value) {
  bool is_open = s->depth == MAX_DEPTH;
  for (int i = 0; i < s->depth; i++) is_open |= s->open[i] == value;
  s->cycles += is_open;
  return !is_open && s->steps > 0;
}

static best find_bound(search *s, const ir_value *value, int sign) {
  range_state *state = s->state;
  range now = range_of(state, value);
  best bound = {0};
  if (sign > 0 || now.low > INT64_MIN)
    offer(s, &bound, &(polynomial){.constant = sign > 0 ? now.high : -now.low});
  if (sign > 0) offer_by_launch(s, value, &bound);
  if (!can_open(s, value)) return bound;
  ir_check_stack(state->kernel);
  s->steps--;
  s->open[s->depth++] = value;
  if (value->type == IR_I64 && value->block) offer_by_operands(s, value, sign, &bound);
  const range_sum alone = {.count = 1, .terms = {{value->id, sign}}};
  const range_bound *list[MAX_BOUNDS_TRIED];
  for (int i = 0, count = list_bounds(s, &alone, 0, list); i < count; i++)
    offer_by_relation(s, &alone, 0, list[i], 0, &bound);
  if (sign > 0) offer_last_stride(s, value, &bound);
  s->depth--;
  return bound;
}

// A bound on sign * value, where that is a term of a sum.
static bool bound_value(search *s, const ir_value *value, int sign, polynomial *out) {
  int measure = range_measure(s->state->kernel, value);
  if (measure >= 0) {
    *out = measure_alone(measure);
    out->terms[0].factor = sign;
    return true;
  }
  for (const known_bound *old = s->known + s->first_known; old < s->known + s->known_count; old++) {
    if (old->value != value || old->sign != sign) continue;
    *out = old->bound.sum;
    return old->bound.found;
  }
  int cycles = s->cycles;
  best bound = find_bound(s, value, sign);
  if (cycles == s->cycles && s->known_count < MAX_KNOWN)
    s->known[s->known_count++] = (known_bound){value, sign, bound};
  *out = bound.sum;
  return bound.found;
}

// Whether a relation works against another of a sum's values, among the terms from `first` to
// `end`.
static bool cancels(const search *s, const range_sum *relation, const range_sum *sum, int first,
                    int end) {
  for (int at = first; at < end; at++)
    for (int i = 0; i < relation->count; i++)
      if (relation->terms[i].id == sum->terms[at].id &&
          (relation->terms[i].factor < 0) != (sum->terms[at].factor < 0) && !is_measure(s, sum, at))
        return true;
  return false;
}

// Offers the bounds from relations that hold several of a sum's values together.
static void offer_jointly(search *s, const range_sum *sum, int bounds_used, best *to) {
  int values = 0;
  for (int at = 0; at < sum->count; at++) values += !is_measure(s, sum, at);
  for (int at = 0; at < sum->count && values > 1; at++) {
    const range_bound *list[MAX_BOUNDS_TRIED];
    int count = is_measure(s, sum, at) ? 0 : list_bounds(s, sum, at, list);
    for (int i = 0; i < count; i++) {
      if (cancels(s, list[i]->relation, sum, 0, at)) continue; // it has been tried
      // One that does not do so at once may lead to one that does.
      if (cancels(s, list[i]->relation, sum, at + 1, sum->count) || (at == 0 && is_worth_trying(s)))
        offer_by_relation(s, sum, at, list[i], bounds_used, to);
    }
  }
}

// Offers a bound on rest + a * b.
static void offer_product(search *s, const range_sum *rest, const operand *a, const operand *b,
                          best *to) {
  polynomial product, others;
  if (bound_product(s, a, b, &product) && bound_sum(s, rest, MAX_BOUNDS_USED, &others) &&
      measure_add(&product, 1, &others))
    offer(s, to, &product);
}

static bool is_product(const search *s, const ir_value *value) {
  return value->op == IR_MUL && range_info_of(s->state, value)->exact;
}

// Takes out a factor that two products share: (i + 1) * n - i * n is n.
static void offer_factored(search *s, const range_sum *sum, int i, int j, best *to) {
  const ir_value *p = range_term(s->state, sum, i), *q = range_term(s->state, sum, j);
  range_sum pair = {.count = 2, .terms = {sum->terms[i], sum->terms[j]}}, rest, left, right;
  if ((pair.terms[0].factor < 0) == (pair.terms[1].factor < 0) || !is_product(s, p) ||
      !is_product(s, q))
    return;
  for (int sides = 0; sides < 4; sides++) {
    int in_p = sides & 1, in_q = sides >> 1;
    operand shared, others = {0};
    if (p->args[in_p] != q->args[in_q] || !take_operand(s, &shared, 1, p->args[in_p]) ||
        !range_expand(s->state, &left, pair.terms[0].factor, p->args[!in_p]) ||
        !range_expand(s->state, &right, pair.terms[1].factor, q->args[!in_q]) ||
        !range_combine(&others.sum, 1, &left, 1, &right) ||
        !range_combine(&rest, 1, sum, -1, &pair))
      continue;
    others.now = range_of_sum(s->state, &others.sum);
    sharpen_sign(s, &others);
    offer_product(s, &rest, &others, &shared, to);
    return;
  }
}

// The sum is rest + times * x, and q is x // d. So x is from q * d to (q + 1) * d - 1.
static void offer_by_quotient(search *s, range_sum rest, int times, const ir_value *q, best *to) {
  operand multiple = {.sum = {.count = 1, .terms = {{q->id, times}}}}, by;
  multiple.sum.constant = range_max(times, 0);
  multiple.now = range_of_sum(s->state, &multiple.sum);
  if (take_second(s, &by, q) &&
      !__builtin_sub_overflow(rest.constant, multiple.sum.constant, &rest.constant))
    offer_product(s, &rest, &multiple, &by, to);
}

// Likewise, with r = x % d. So x is at most r past the last multiple of d within its bound.
static void offer_by_remainder(search *s, const range_sum *rest, int times, const ir_value *r,
                               best *to) {
  range_sum x;
  operand by;
  polynomial d, least_d, most, part, total;
  if (times < 0 || !take_second(s, &by, r) || !find_end(s, &by, 1, &d) ||
      !find_end(s, &by, -1, &least_d) || !measure_equal(&d, &least_d) ||
      !range_expand(s->state, &x, 1, r->args[0]) || !bound_sum(s, &x, 1, &part) ||
      !measure_derive(s->state, ABI_QUOTIENT, &part, &d, &part) ||
      !measure_multiply(&most, &part, &d))
    return;
  if (bound_value(s, r, 1, &part) && measure_add(&most, 1, &part) &&
      bound_sum(s, rest, MAX_BOUNDS_USED, &total) && measure_add(&total, times, &most))
    offer(s, to, &total);
}

// A flat index may have been tested only by its row and its column. Those are found among its lower
// bounds.
static void offer_by_divisions(search *s, const range_sum *sum, int at, best *to) {
  range_state *state = s->state;
  const range_bound *bound = range_info_of(state, range_term(state, sum, at))->bounds[1];
  for (int seen = 0; bound && seen < MAX_BOUNDS_SEEN; bound = bound->next, seen++) {
    const ir_value *part = bound->origin;
    int times = sum->terms[at].factor / bound->factor;
    range_sum x, rest;
    if (!part || (part->op != IR_QUOTIENT && part->op != IR_REMAINDER) || !times ||
        bound->relation->terms[0].id != part->id || range_of(state, part->args[0]).low < 0 ||
        range_of(state, part->args[1]).low < 0 || !range_expand(state, &x, 1, part->args[0]) ||
        !x.count || x.terms[0].id != sum->terms[at].id || !is_worth_trying(s) ||
        !range_combine(&rest, 1, sum, -times, &x))
      continue;
    if (part->op == IR_REMAINDER)
      offer_by_remainder(s, &rest, times, part, to);
    else if (!ir_is_constant(part->args[1]))
      offer_by_quotient(s, rest, times, part, to);
  }
}

static void offer_by_terms(search *s, const range_sum *sum, best *to) {
  polynomial total = {.constant = sum->constant}, each;
  for (int at = 0; at < sum->count; at++) {
    int factor = sum->terms[at].factor;
    if (!bound_value(s, range_term(s->state, sum, at), factor > 0 ? 1 : -1, &each) ||
        !measure_add(&total, __builtin_abs(factor), &each))
      return;
  }
  offer(s, to, &total);
}

static bool bound_sum(search *s, const range_sum *sum, int bounds_used, polynomial *out) {
  best bound = {0};
  if (sum->count && bounds_used < MAX_BOUNDS_USED && --s->steps > 0) {
    offer_jointly(s, sum, bounds_used, &bound);
    for (int i = 0; i < sum->count; i++) {
      for (int j = i + 1; j < sum->count; j++) offer_factored(s, sum, i, j, &bound);
      if (!bounds_used && !is_measure(s, sum, i)) offer_by_divisions(s, sum, i, &bound);
    }
  }
  if (!bound.found || is_worth_trying(s)) offer_by_terms(s, sum, &bound);
  *out = bound.sum;
  return bound.found;
}

bool measure_bound(range_state *state, const range_sum *sum, measure_effort *effort,
                   abi_polynomial *out) {
  search s; // its lists are long, and start empty
  s.state = state;
  s.effort = effort;
  s.steps = MAX_STEPS;
  s.cycles = s.depth = s.first_known = s.known_count = 0;
  return bound_sum(&s, sum, 0, out);
}
