// Finds what a launch's sizes must satisfy for a comparison to hold in every thread.
//
// The goal is a polynomial that must not be negative. Values that only the kernel knows are put out
// of it one by one, each by a bound on it, until only measures of the launch are left. Every step
// gives a goal that implies the one before, so what is left implies the comparison:
//
//   if i < #y then x[i] ...       goal #x - i - 1 >= 0;  with #y - i - 1 >= 0, it is #x - #y >= 0
//
// A premise that is false of this launch is of no use, and the search goes on. Bounds from the
// kernel's own tests are tried first, since the premises that they give hold of more launches.
#include "compiler/opt/range.h"

enum { MAX_STEPS = 96, MAX_BOUNDS_TRIED = 4, MAX_BOUNDS_USED = 4, MAX_PRODUCT_DEPTH = 4 };

// The terms of a premise, each of which may also have a value as a factor.
typedef struct {
  abi_premise sum;
  const ir_value *values[ABI_MAX_TERMS];
} goal;

typedef struct {
  range_state *state;
  abi_premise *found;
  int steps;
  const range_sum *used[MAX_BOUNDS_USED]; // the relations that led to the goal in hand
  int used_count;
} search;

int range_measure(const ir_kernel *kernel, const ir_value *value) {
  if (value->op == IR_BLOCK_DIM) return ABI_MEASURE_BLOCK + value->axis;
  if (value->op == IR_GRID_DIM) return ABI_MEASURE_GRID + value->axis;
  if (value->op != IR_PARAM || !ir_is_integer(value->type) || range_of_leaf(kernel, value).low < 0)
    return -1;
  if (value->param.kind == ABI_PARAM_SHARED_BYTES) return ABI_MEASURE_SHARED;
  if (value->param.kind == ABI_PARAM_ORIGIN) return -1;
  return BASE_MAX_RANK * value->param.arg + value->param.axis;
}

// These return false if a polynomial would grow too long or its numbers too large.
static bool scale(abi_term *term, int64_t by) {
  return !__builtin_mul_overflow(term->factor, by, &term->factor);
}

static bool multiply(abi_term *term, int measure) {
  if (term->degree == ABI_MAX_DEGREE) return false;
  int at = term->degree++;
  for (; at > 0 && term->measures[at - 1] > measure; at--)
    term->measures[at] = term->measures[at - 1];
  term->measures[at] = (uint16_t)measure;
  return true;
}

static void drop_term(goal *from, int at) {
  from->sum.count--;
  from->sum.terms[at] = from->sum.terms[from->sum.count];
  from->values[at] = from->values[from->sum.count];
}

// Adds `term` times `by` times `value`, which may be NULL.
static bool add_term(const search *s, goal *to, abi_term term, int64_t by, const ir_value *value) {
  int measure = value ? range_measure(s->state->kernel, value) : -1;
  if (!scale(&term, by) || (measure >= 0 && !multiply(&term, measure))) return false;
  if (measure >= 0) value = NULL;
  if (!term.factor) return true;
  if (!term.degree && !value)
    return !__builtin_add_overflow(to->sum.constant, term.factor, &to->sum.constant);
  for (int i = 0; i < to->sum.count; i++) {
    abi_term *like = &to->sum.terms[i];
    if (to->values[i] != value || !range_alike(like, &term)) continue;
    if (__builtin_add_overflow(like->factor, term.factor, &like->factor)) return false;
    if (!like->factor) drop_term(to, i);
    return true;
  }
  if (to->sum.count == ABI_MAX_TERMS) return false;
  to->values[to->sum.count] = value;
  to->sum.terms[to->sum.count++] = term;
  return true;
}

static bool add_sum(const search *s, goal *to, abi_term times, const range_sum *sum) {
  for (int i = 0; i < sum->count; i++)
    if (!add_term(s, to, times, sum->terms[i].factor, s->state->infos[sum->terms[i].id].value))
      return false;
  return add_term(s, to, times, sum->constant, NULL);
}

static bool add_value(const search *s, goal *to, abi_term times, const ir_value *value) {
  range_sum sum;
  return range_difference(s->state, &sum, 0, NULL, 0, 1, value) && add_sum(s, to, times, &sum);
}

// The term with the latest value, or -1 if none has one.
static int latest_value(const goal *of) {
  int latest = -1;
  for (int i = 0; i < of->sum.count; i++)
    if (of->values[i] && (latest < 0 || of->values[i]->id > of->values[latest]->id)) latest = i;
  return latest;
}

static bool multiply_out(const search *s, goal *in, int at, int depth);

static bool in_measures(const search *s, goal *out, const ir_value *value, int depth) {
  *out = (goal){0};
  if (!add_value(s, out, (abi_term){.factor = 1}, value)) return false;
  for (int at = latest_value(out); at >= 0; at = latest_value(out))
    if (depth-- == 0 || !multiply_out(s, out, at, depth)) return false;
  return true;
}

// Expands a term whose value is a product, if one side of that is made of measures alone.
static bool multiply_out(const search *s, goal *in, int at, int depth) {
  const ir_value *product = in->values[at];
  if (product->op != IR_MUL || !range_info_of(s->state, product)->exact) return false;
  goal known;
  bool right_is_known = in_measures(s, &known, product->args[1], depth);
  if (!right_is_known && !in_measures(s, &known, product->args[0], depth)) return false;
  const ir_value *other = product->args[right_is_known ? 0 : 1];
  abi_term outer = in->sum.terms[at];
  drop_term(in, at);
  for (int i = 0; i < known.sum.count; i++) {
    const abi_term *inner = &known.sum.terms[i];
    abi_term both = outer;
    for (int m = 0; m < inner->degree; m++)
      if (!multiply(&both, inner->measures[m])) return false;
    if (!scale(&both, inner->factor) || !add_value(s, in, both, other)) return false;
  }
  return scale(&outer, known.sum.constant) && add_value(s, in, outer, other);
}

// If f >= 0, then for whole numbers g >= 0 follows from m g + (m - 1) - n f >= 0.
static bool cancel(const search *s, goal *in, int at, const range_bound *bound) {
  abi_term times = in->sum.terms[at];
  int64_t m = __builtin_abs(bound->factor);
  if (!scale(&times, bound->factor < 0 ? 1 : -1)) return false;
  if (times.factor % m == 0) {
    times.factor /= m;
  } else {
    for (int i = 0; i < in->sum.count; i++)
      if (!scale(&in->sum.terms[i], m)) return false;
    if (__builtin_mul_overflow(in->sum.constant, m, &in->sum.constant) ||
        __builtin_add_overflow(in->sum.constant, m - 1, &in->sum.constant))
      return false;
  }
  return add_sum(s, in, times, bound->relation);
}

// An index is below its size. Any other value is at the worse end of its interval.
static bool put_extreme(const search *s, goal *in, int at, bool by_size) {
  const ir_value *value = in->values[at];
  abi_term term = in->sum.terms[at];
  range now = range_of(s->state, value);
  drop_term(in, at);
  if (!by_size) return add_term(s, in, term, term.factor > 0 ? now.low : now.high, NULL);
  int size = (value->op == IR_THREAD_IDX ? ABI_MEASURE_BLOCK : ABI_MEASURE_GRID) + value->axis;
  return add_term(s, in, term, -1, NULL) && multiply(&term, size) && add_term(s, in, term, 1, NULL);
}

static bool reach(search *s, const goal *wanted);

static bool reach_by_bound(search *s, const goal *wanted, int at, const range_bound *bound) {
  if (s->used_count == MAX_BOUNDS_USED) return false;
  // A relation may be needed again for the same value times other measures, as in a padded row.
  bool again = wanted->sum.terms[at].degree > 0;
  for (int i = 0; i < s->used_count && !again; i++)
    if (s->used[i] == bound->relation) return false;
  goal rest = *wanted;
  if (!cancel(s, &rest, at, bound)) return false;
  s->used[s->used_count++] = bound->relation;
  bool reached = reach(s, &rest);
  s->used_count--;
  return reached;
}

static bool reach(search *s, const goal *wanted) {
  const compiler_request *request = s->state->kernel->request;
  if (--s->steps < 0) return false;
  ir_check_stack(s->state->kernel);
  int at = latest_value(wanted);
  if (at < 0) {
    *s->found = wanted->sum;
    return abi_premise_holds(s->found, request->measures);
  }
  const ir_value *value = wanted->values[at];
  bool greatest = wanted->sum.terms[at].factor < 0;
  const range_bound *bound = range_info_of(s->state, value)->bounds[!greatest];
  for (int tried = 0; bound && tried < MAX_BOUNDS_TRIED; bound = bound->next, tried++)
    if (reach_by_bound(s, wanted, at, bound)) return true;

  goal rest = *wanted;
  if (multiply_out(s, &rest, at, MAX_PRODUCT_DEPTH) && reach(s, &rest)) return true;
  bool has_size =
      value->op == IR_BLOCK_IDX || (value->op == IR_THREAD_IDX && !request->facts.block[0]);
  rest = *wanted;
  if (greatest && has_size && put_extreme(s, &rest, at, true) && reach(s, &rest)) return true;
  rest = *wanted;
  return put_extreme(s, &rest, at, false) && reach(s, &rest);
}

bool range_find_premise(range_state *state, const ir_value *a, int64_t offset, const ir_value *b,
                        abi_premise *premise) {
  search s = {.state = state, .found = premise, .steps = MAX_STEPS};
  range_sum difference;
  goal wanted = {0};
  return range_difference(state, &difference, 1, a, offset, 1, b) &&
         add_sum(&s, &wanted, (abi_term){.factor = 1}, &difference) && reach(&s, &wanted);
}
