// Recognises counted loops, before or after narrowing, and marks those that are steady.
//
// A check can teach the range analysis about the counter on later turns. After a[j + 1] has passed,
// the next turn's a[j] needs no check, and so may not be read before that one has passed. In a
// *steady* loop all that is known of the counter follows from its start, its step and its limit.
#include "compiler/opt/trip.h"

#include "compiler/opt/range.h"

enum { MAX_STEP = 1 << 20 };

static bool is_invariant(const ir_value *value, const ir_block *header) {
  return ir_is_invariant(value->op == IR_CONVERT ? value->args[0] : value, header);
}

bool trip_find(const ir_block *header, trip *found) {
  if (header->exit != IR_BRANCH) return false;
  const ir_value *test = header->condition;
  bool truth = ir_in_loop(header->successors[0], header);
  if ((test->op != IR_LT && test->op != IR_LE) || test->block != header ||
      !ir_is_integer(test->args[0]->type) || truth == ir_in_loop(header->successors[1], header))
    return false;
  int side = is_invariant(test->args[0], header);
  found->compared = found->phi = test->args[side];
  found->limit = test->args[!side];
  found->rises = truth == (side == 0);
  found->inclusive = (test->op == IR_LE) == truth;
  if (found->phi->op == IR_CONVERT && found->phi->type == IR_I64) found->phi = found->phi->args[0];
  if (found->phi->block != header || !ir_find_counter(found->phi, &found->counter) ||
      !is_invariant(found->limit, header) || found->limit->type != found->compared->type)
    return false;
  const ir_counter *counter = &found->counter;
  if (!ir_is_constant(counter->step))
    return found->rises && counter->next->op == IR_ADD && ir_is_invariant(counter->step, header);
  int64_t gain = counter->gain;
  return found->rises ? gain > 0 && gain < MAX_STEP : gain < 0 && gain > -MAX_STEP;
}

int64_t trip_count(const trip *t) {
  if (!t->counter.gain || !ir_is_constant(t->counter.start) || !ir_is_constant(t->limit)) return -1;
  __int128 span = (__int128)t->limit->integer - t->counter.start->integer;
  if (!t->inclusive) span -= t->rises ? 1 : -1;
  __int128 turns = span / t->counter.gain + 1;
  return turns < 0 || turns > INT32_MAX ? -1 : (int64_t)turns;
}

static ir_value *with_constant(ir_kernel *kernel, ir_block *block, ir_op op, ir_value *value,
                               int64_t constant) {
  return pass_append(kernel, block, op, value->type, value,
                     ir_integer(kernel, value->type, constant));
}

// The limit is small and the counter is not negative, so half a small step already leaves no room.
static ir_value *strided_limit(ir_kernel *kernel, ir_block *block, const trip *t, ir_value *limit,
                               int turns) {
  ir_value *step = pass_append(kernel, block, IR_CONVERT, limit->type, t->counter.step, NULL);
  step = with_constant(kernel, block, IR_MIN, step, COMPILER_SMALL / 2);
  ir_value *back = with_constant(kernel, block, IR_MUL, step, turns - 1);
  if (limit->type == IR_U32) limit = pass_append(kernel, block, IR_MAX, IR_U32, limit, back);
  return pass_append(kernel, block, IR_SUB, limit->type, limit, back);
}

ir_value *trip_limit_for(ir_kernel *kernel, ir_block *block, const trip *t, int turns) {
  ir_value *limit = t->limit;
  if (limit->op == IR_CONVERT)
    limit = pass_append(kernel, block, IR_CONVERT, limit->type, limit->args[0], NULL);
  if (!t->counter.gain) return strided_limit(kernel, block, t, limit, turns);
  int64_t step = t->rises ? t->counter.gain : -t->counter.gain;
  int64_t back = (turns - 1) * step - t->inclusive;
  range all = range_of_type(limit->type), known = all;
  const ir_value *source = limit->op == IR_CONVERT ? limit->args[0] : limit;
  if (ir_has(source, IR_LEAF) && range_within(range_of_leaf(kernel, source), all))
    known = range_of_leaf(kernel, source);
  // A limit so near the end of its type leaves no turns.
  if (t->rises && known.low < all.low + back)
    limit = with_constant(kernel, block, IR_MAX, limit, all.low + back);
  if (!t->rises && known.high > all.high - back)
    limit = with_constant(kernel, block, IR_MIN, limit, all.high - back);
  ir_value *moved = with_constant(kernel, block, t->rises ? IR_SUB : IR_ADD, limit, back);
  moved->no_wrap = moved->type != IR_U32;
  return moved;
}

// Whether a counter's ceiling says no more than that it stops within a step of its limit.
static bool follows_from_limit(range_state *state, const trip *t, const range_sum *ceiling) {
  range_sum step = {.constant = t->counter.gain}, limit, reach, spare;
  return t->rises && (t->counter.gain || range_expand(state, &step, 1, t->counter.step)) &&
         range_expand(state, &limit, 1, t->limit) && range_combine(&reach, 1, &limit, 1, &step) &&
         range_combine(&spare, 1, ceiling, -1, &reach) && !spare.count &&
         spare.constant >= t->inclusive - 1;
}

static void judge(range_state *state, ir_value *test, void *context) {
  (void)context;
  ir_block *header = test->block;
  trip t;
  if (test != header->condition || !ir_is_header(header) || !trip_find(header, &t)) return;
  const range small = {0, COMPILER_SMALL - 1};
  range counter = range_of(state, t.phi), limit = range_of(state, t.limit);
  range step = range_of(state, t.counter.step);
  __int128 beyond =
      t.rises ? (__int128)counter.high - limit.high : (__int128)limit.low - counter.low;
  bool strides_safely = step.low > 0 && step.high <= small.high && counter.low >= 0 &&
                        range_within(limit, (range){-1, small.high});
  range_info info = *range_info_of(state, t.phi);
  header->steady = beyond >= t.inclusive && !info.clock && (t.counter.gain || strides_safely) &&
                   (!info.ceiling || follows_from_limit(state, &t, info.ceiling));
}

bool pass_steady(ir_kernel *kernel) {
  IR_EACH_VALUE(kernel, value)
    if (ir_has(value, IR_CHECKS) && value->block->loop && !value->block->loop->cold)
      return range_walk(kernel, judge, NULL)->changed;
  return false;
}
