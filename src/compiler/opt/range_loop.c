// What the tests in a loop do not say of its phis: how far they can drift, and what they stay
// under.
//
// A phi that gains a bounded amount in each turn, of which there are a bounded number, is bounded:
//
//   for j = 0, 8 do if x[j] > 0 then n = n + 1 end end     n gains 0 or 1, at most 9 times; n <= j
//
// A phi that is only ever given values under some invariant, its *ceiling*, stays under that, or
// else under the value that it entered with:
//
//   for k = 0, n - 1 do if near then best = k end end      best <= max(its first value, n - 1)
#include "compiler/opt/range.h"

enum { MAX_GAIN_STEPS = 128, MAX_PACED_GAIN = 64 };
enum { MAX_CANDIDATES = 3, MAX_CEILING_STEPS = 24, MAX_BOUNDS_TRIED = 2, MAX_BOUNDS_USED = 3 };

static const range ANY = {INT64_MIN, INT64_MAX};

static range apply(ir_op op, range a, range b) {
  range result;
  return !range_within(ANY, a) && range_arithmetic(op, a, b, &result) ? result : ANY;
}

static range gain_since(range_state *state, ir_value *value, const ir_value *phi, int *steps);

static range find_gain(range_state *state, const ir_value *value, const ir_value *phi, int *steps) {
  ir_value *const *args = value->args;
  if (value->op == IR_ADD || value->op == IR_SUB) {
    range gain = apply(value->op, gain_since(state, args[0], phi, steps), range_of(state, args[1]));
    if (value->op == IR_SUB || !range_within(ANY, gain)) return gain;
    return apply(IR_ADD, gain_since(state, args[1], phi, steps), range_of(state, args[0]));
  }
  if (value->op == IR_PHI && ir_is_header(value->block)) {
    range_info inner = *range_info_of(state, value);
    if (value->block == phi->block || !inner.drifts) return ANY;
    ir_value *first = args[ir_sole_entry(value->block)];
    return apply(IR_ADD, gain_since(state, first, phi, steps), inner.drift);
  }
  if (value->op != IR_PHI && value->op != IR_SELECT) return ANY;
  range all = {INT64_MAX, INT64_MIN};
  for (int i = value->op == IR_SELECT; i < value->count && !range_within(ANY, all); i++)
    all = range_join(all, gain_since(state, args[i], phi, steps));
  return all;
}

// What has been added to a phi, in wrapping arithmetic, to give a value of the same turn; or ANY.
static range gain_since(range_state *state, ir_value *value, const ir_value *phi, int *steps) {
  value = ir_resolve(value);
  if (value == phi) return (range){0, 0};
  if (ir_is_invariant(value, phi->block)) return ANY;
  if (range_info_of(state, value)->gained_since == phi) return range_info_of(state, value)->gained;
  if (--*steps < 0) return ANY;
  range gain = find_gain(state, value, phi, steps);
  range_info *info = range_info_of(state, value);
  info->gained_since = phi;
  return info->gained = gain;
}

// 1 for a phi that rises in every turn, -1 for one that falls, and otherwise 0. Neither wraps.
static int direction_of(range_state *state, const ir_value *phi) {
  const range_info *info = range_info_of(state, phi);
  if (info->gain.low > 0 && !info->fell) return 1;
  return info->gain.high < 0 && info->gain.low > INT64_MIN && !info->rose ? -1 : 0;
}

bool range_find_course(range_state *state, const ir_value *phi, range_course *course) {
  const ir_block *header = phi->block;
  const ir_value *test = header->exit == IR_BRANCH ? header->condition : NULL;
  int direction = direction_of(state, phi);
  if (!direction || !test || (test->op != IR_LT && test->op != IR_LE)) return false;
  bool truth = ir_in_loop(header->successors[0], header), rises = direction > 0;
  const ir_value *less = test->args[!truth], *greater = test->args[truth];
  const ir_value *limit = rises ? greater : less;
  const ir_value *first = ir_resolve(phi->args[ir_sole_entry(header)]);
  *course =
      (range_course){rises ? first : limit, rises ? limit : first, (test->op == IR_LT) == truth};
  return truth != ir_in_loop(header->successors[1], header) && (rises ? less : greater) == phi &&
         limit->type == IR_I64 && ir_is_invariant(limit, header);
}

// The most times that a loop can go back to its head, going by one of its phis.
static int64_t count_turns(range_state *state, const ir_value *phi) {
  range_info info = *range_info_of(state, phi);
  int direction = direction_of(state, phi);
  int64_t span = 0;
  if (!direction) return INT64_MAX;
  if (__builtin_sub_overflow(info.assumed.high, info.assumed.low, &span)) span = INT64_MAX;
  if (phi->most_span) span = range_min(span, phi->most_span);
  range_course course;
  range_sum length;
  if (range_find_course(state, phi, &course) &&
      range_difference(state, &length, 1, course.low, course.is_open, 1, course.high))
    span = range_min(span, range_max(range_of_sum(state, &length).high, 0));
  return span == INT64_MAX ? span : span / (direction > 0 ? info.gain.low : -info.gain.high) + 1;
}

static bool is_carried(range_state *state, const ir_value *phi) {
  return phi->type == IR_I64 && range_info_of(state, phi)->looped;
}

void range_find_drifts(range_state *state, const ir_block *header) {
  int entry = ir_sole_entry(header);
  int64_t turns = INT64_MAX;
  const ir_value *clock = NULL;
  if (entry < 0) return;
  IR_EACH_PHI(header, phi) {
    if (!is_carried(state, phi)) continue;
    range gain = {INT64_MAX, INT64_MIN};
    for (int i = 0, steps = MAX_GAIN_STEPS; i < phi->count; i++)
      if (i != entry) gain = range_join(gain, gain_since(state, phi->args[i], phi, &steps));
    range_info_of(state, phi)->gain = gain;
    int64_t most = count_turns(state, phi);
    if (most < turns && gain.low > 0) clock = phi;
    turns = range_min(turns, most);
  }
  IR_EACH_PHI(header, phi) {
    if (turns == INT64_MAX || !is_carried(state, phi)) continue;
    range_info *info = range_info_of(state, phi);
    info->drift = apply(IR_MUL, info->gain, (range){0, turns});
    info->drifts = !range_within(ANY, info->drift);
    if (phi != clock) info->clock = clock;
  }
}

void range_limit_drift(range_state *state, const ir_value *phi, const ir_value *first) {
  range start = range_of(state, first), reach;
  range_info *info = range_info_of(state, phi);
  if (!info->drifts || !range_arithmetic(IR_ADD, start, info->drift, &reach)) {
    info->clock = NULL;
    return;
  }
  info->now = range_meet(info->now, reach);
  info->rose &= info->gain.high > 0;
  info->fell &= info->gain.low < 0;
}

bool range_progress(range_state *state, range_sum *out, const ir_value *phi) {
  const ir_value *first = ir_resolve(phi->args[ir_sole_entry(phi->block)]);
  return range_difference(state, out, 1, first, 0, 1, phi);
}

// There have been no more turns than the clock's progress over its least gain.
static void keep_pace(range_state *state, const ir_value *phi, const ir_value *clock) {
  range gain = range_info_of(state, phi)->gain;
  int64_t tick = range_info_of(state, clock)->gain.low;
  range_sum moved, ticked, relation;
  if (!range_within(gain, (range){-MAX_PACED_GAIN, MAX_PACED_GAIN}) || tick >= COMPILER_SMALL ||
      !range_progress(state, &moved, phi) || !range_progress(state, &ticked, clock))
    return;
  if (gain.high > 0 && range_combine(&relation, gain.high, &ticked, -tick, &moved))
    range_learn(state, &relation);
  if (gain.low < 0 && range_combine(&relation, -gain.low, &ticked, tick, &moved))
    range_learn(state, &relation);
}

// The ceiling is a relation only if the phi started under it.
static void assume_ceiling(range_state *state, const ir_value *phi, const range_sum *ceiling) {
  const ir_value *first = ir_resolve(phi->args[ir_sole_entry(phi->block)]);
  range_sum start, own, room;
  int64_t most = range_max(range_of(state, first).high, range_of_sum(state, ceiling).high);
  range_refine(state, phi, (range){INT64_MIN, most});
  if (range_expand(state, &start, 1, first) && range_combine(&room, 1, ceiling, -1, &start) &&
      range_holds_by_cases(state, &room) && range_expand(state, &own, 1, phi) &&
      range_combine(&room, 1, ceiling, -1, &own))
    range_learn(state, &room);
}

void range_relate_phis(range_state *state, const ir_block *header) {
  IR_EACH_PHI(header, phi) {
    if (!is_carried(state, phi)) continue;
    range_info info = *range_info_of(state, phi);
    if (info.clock) keep_pace(state, phi, info.clock);
    if (info.ceiling) assume_ceiling(state, phi, info.ceiling);
  }
}

bool range_wants_ceiling(range_state *state, const ir_value *phi) {
  if (!is_carried(state, phi) || phi->count != 2 || ir_sole_entry(phi->block) < 0) return false;
  const range_info *info = range_info_of(state, phi);
  ir_counter counter;
  bool is_tested = phi->block->counted && ir_find_counter(phi, &counter);
  bool is_reset = range_within(ANY, info->gain) &&
                  ir_resolve(phi->args[!ir_sole_entry(phi->block)])->op == IR_SELECT;
  return info->rose && !is_tested && (is_reset || info->assumed.high <= UINT32_MAX);
}

typedef struct {
  range_state *state;
  const ir_value *phi;
  range_sum candidates[MAX_CANDIDATES];
  int count, steps;
} search;

// The first term that differs from turn to turn, or -1.
static int find_varying(const search *s, const range_sum *sum) {
  for (int at = 0; at < sum->count; at++)
    if (!ir_is_invariant(range_term(s->state, sum, at), s->phi->block)) return at;
  return -1;
}

// `i == n and 0 or i` is below n, if i came there in steps of 1.
static void suggest_from_test(search *s, const ir_value *test) {
  if ((test->op != IR_EQ && test->op != IR_NE) || test->args[1]->type != IR_I64) return;
  for (int64_t short_by = 1; short_by >= 0 && s->count < MAX_CANDIDATES; short_by--) {
    range_sum *limit = &s->candidates[s->count];
    s->count += range_difference(s->state, limit, 0, NULL, short_by, 1, test->args[1]) &&
                limit->count && find_varying(s, limit) < 0;
  }
}

// Guesses at ceilings, by following some of the upper bounds on a sum until none of it varies.
static void suggest(search *s, const range_sum *sum, int bounds_used) {
  range_state *state = s->state;
  if (s->count == MAX_CANDIDATES || --s->steps < 0) return;
  int at = find_varying(s, sum);
  if (at < 0) {
    if (sum->count) s->candidates[s->count++] = *sum;
    return;
  }
  const ir_value *value = range_term(state, sum, at);
  int factor = sum->terms[at].factor;
  int cases = value == s->phi ? 0 : range_count_cases(state, value, factor > 0);
  range_sum chosen, next;
  if (value->op == IR_SELECT) suggest_from_test(s, value->args[0]);
  for (int i = 0; i < cases; i++) {
    int mark = state->log_count;
    if (range_assume_case(state, value, i, &chosen) && range_substitute(&next, sum, at, &chosen))
      suggest(s, &next, bounds_used);
    range_forget(state, mark);
  }
  if (cases || bounds_used == MAX_BOUNDS_USED) return;
  const range_bound *bound = range_info_of(state, value)->bounds[factor < 0];
  for (int tried = 0; bound && tried < MAX_BOUNDS_TRIED; bound = bound->next, tried++)
    if (factor % bound->factor == 0 &&
        range_combine(&next, 1, sum, -factor / bound->factor, bound->relation))
      suggest(s, &next, bounds_used + 1);
}

static bool is_under(range_state *state, const range_sum *a, const range_sum *b) {
  range_sum room;
  return range_combine(&room, 1, b, -1, a) && range_holds(state, &room);
}

// Whether a sum is in each case under the ceiling, or under what the phi is already.
static bool stays_under(search *s, const range_sum *sum, const range_sum *ceiling) {
  range_sum own = {.count = 1, .terms = {{s->phi->id, 1}}}, chosen, next;
  if (--s->steps < 0) return false;
  if (is_under(s->state, sum, &own) || is_under(s->state, sum, ceiling)) return true;
  int at = find_varying(s, sum);
  const ir_value *value = at < 0 ? s->phi : range_term(s->state, sum, at);
  int cases = value == s->phi ? 0 : range_count_cases(s->state, value, sum->terms[at].factor > 0);
  bool all = cases > 0;
  for (int i = 0; all && i < cases; i++) {
    int mark = s->state->log_count;
    all = range_assume_case(s->state, value, i, &chosen) &&
          range_substitute(&next, sum, at, &chosen) && stays_under(s, &next, ceiling);
    range_forget(s->state, mark);
  }
  return all;
}

// By induction, the phi may be taken to have kept to a candidate so far.
void range_find_ceiling(range_state *state, const ir_value *phi, const ir_value *next) {
  search s = {.state = state, .phi = phi, .steps = MAX_CEILING_STEPS};
  range_sum sum;
  if (!range_expand(state, &sum, 1, next)) return;
  // In a search by halves, the low end stays under where the high one began.
  IR_EACH_PHI(phi->block, other) {
    if (s.count || !is_carried(state, other) || range_info_of(state, other)->rose) continue;
    const ir_value *first = ir_resolve(other->args[ir_sole_entry(phi->block)]);
    s.count += range_expand(state, &s.candidates[s.count], 1, first) && s.candidates[s.count].count;
  }
  suggest(&s, &sum, 0);
  for (int i = 0; i < s.count; i++) {
    int mark = state->log_count;
    assume_ceiling(state, phi, &s.candidates[i]);
    s.steps = MAX_CEILING_STEPS;
    bool holds = stays_under(&s, &sum, &s.candidates[i]);
    range_forget(state, mark);
    if (!holds) continue;
    range_sum *kept = IR_NEW(state->kernel, range_sum, 1);
    *kept = s.candidates[i];
    range_info_of(state, phi)->ceiling = kept;
    return;
  }
}
