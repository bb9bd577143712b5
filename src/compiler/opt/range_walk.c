// The range analysis's walk down the dominator tree. What a branch or a check shows holds in all
// the blocks that it dominates, so it is learnt on the way down and forgotten on the way back.
//
// A loop's phis need their ranges before the walk has seen the back edges. So each outermost loop
// is first walked in rounds that visit nothing. A phi starts with the range that it enters with,
// and is widened until no turn takes it outside; the range that came in is then right, by
// induction.
//
//   for i = 0, n - 1 (n < 2^30)     round 1: i in [0, 0], and [0, 1] comes in
//                                   round 2: i in [0, 2^30 - 1], and no more comes in
#include "compiler/opt/range.h"

// After the first of these many rounds a phi that grows gets its whole type; after the second,
// every phi does. That keeps the time linear.
enum { GRADUAL_ROUNDS = 5, MAX_ROUNDS = 8 };

// Before those, a phi that is not a counter has this many rounds in which it takes just what comes
// in. Phis that swap their values would otherwise widen each other, with no test to narrow them.
enum { EXACT_ROUNDS = 2 };

typedef struct {
  range_state *state;
  ir_block **order, **headers; // the second is room to list those of a nest
  bool *reached;               // by block: an edge into it may be taken
  int *marks;                  // by block: the log's length once all that it shows is in
  ir_block *loop;              // the outermost loop whose rounds are under way, or NULL
  int round;                   // from -EXACT_ROUNDS
  bool settled; // its phis have their ranges, and this last round seeks their ceilings
  range_visitor visit;
  void *context;
} walker;

static void define_phi(walker *w, ir_value *phi, int entry) {
  range_state *state = w->state;
  int zeros = range_find_zeros(state, phi);
  range_info *info = range_info_of(state, phi);
  info->zeros = (uint8_t)zeros;
  if (!ir_is_header(phi->block)) {
    info->now = info->incoming;
    info->reached = false;
    return;
  }
  info->assumed = info->looped ? range_join(info->assumed, info->incoming) : info->incoming;
  if (w->round >= MAX_ROUNDS) info->assumed = range_of_type(phi->type);
  info->now = info->assumed;
  info->looped = true;
  if (w->loop && !w->settled) {
    info->rose = info->fell = false;
  } else if (entry >= 0 && phi->type != IR_BOOL) {
    const ir_value *first = ir_resolve(phi->args[entry]);
    range_limit_drift(state, phi, first);
    info = range_info_of(state, phi);
    bool rose = info->rose, fell = info->fell;
    // A counter that never moves against its step does not wrap.
    ir_counter counter;
    int64_t step = ir_find_counter(phi, &counter) ? counter.gain : 0;
    bool strides_one_way = (step > 1 && !fell) || (step < -1 && !rose);
    if (ir_is_constant(first) && strides_one_way) {
      info->start = first->integer;
      info->stride = step < 0 ? -step : step;
    }
    if (!fell) range_assume_order(state, first, 0, phi);
    if (!rose) range_assume_order(state, phi, 0, first);
  }
}

static void follow_edge(walker *w, ir_block *from, ir_block *to) {
  range_state *state = w->state;
  bool back = ir_is_back_edge(from, to);
  // Rounds follow back edges and stay in their loop. The walk that visits follows only the others.
  bool followed = w->loop ? back || ir_in_loop(to, w->loop) : !back;
  if (!followed) return;
  if (!back) w->reached[to->id] = true;
  int mark = state->log_count, edge = -1;
  IR_EACH_PHI(to, phi) {
    if (!range_tracks(phi->type)) continue;
    if (edge < 0) {
      edge = ir_edge_index(from, to);
      range_assume_edge(state, from, to);
    }
    const ir_value *next = ir_resolve(phi->args[edge]);
    if (back && w->settled) {
      if (range_wants_ceiling(state, phi)) range_find_ceiling(state, phi, next);
      continue;
    }
    range now = range_of(state, next);
    // A loop starts from an interval, which may not show a sign that relations do.
    if (!back && ir_is_header(to) && now.low < 0 && !pass_as_released(state->kernel) &&
        range_proves_nonnegative(state, next))
      now.low = 0;
    bool rose = back && !range_proves(state, next, 0, phi);
    bool fell = back && !range_proves(state, phi, 0, next);
    range_info *info = range_info_of(state, phi);
    if (back && !pass_as_released(state->kernel))
      now = range_meet(now, (range){fell ? INT64_MIN : info->assumed.low,
                                    rose ? INT64_MAX : info->assumed.high});
    info->incoming = info->reached ? range_join(info->incoming, now) : now;
    info->reached = true;
    info->rose |= rose;
    info->fell |= fell;
  }
  range_forget(state, mark);
}

static void leave_block(walker *w, ir_block *block) {
  range test = {1, 1};
  if (block->exit == IR_BRANCH) {
    block->condition = ir_resolve(block->condition);
    test = range_of(w->state, block->condition);
    if (!w->loop && test.low == test.high) {
      block->condition = ir_integer(w->state->kernel, IR_BOOL, test.low);
      w->state->changed = true;
    }
  }
  bool may_be_taken[] = {test.high == 1, test.low == 0};
  for (int s = 0; s < ir_successor_count(block); s++)
    if (may_be_taken[s]) follow_edge(w, block, block->successors[s]);
}

static void assume_check(range_state *state, const ir_value *check) {
  if (check->op == IR_CHECK) {
    range_assume(state, check->args[0], true);
  } else {
    range_refine(state, check->args[0], (range){0, INT64_MAX});
    range_assume_order(state, check->args[0], 1, check->args[1]);
  }
}

static void walk_value(walker *w, ir_value *value) {
  range_state *state = w->state;
  for (int i = 0; i < value->count; i++) value->args[i] = ir_resolve(value->args[i]);
  if (value->op != IR_PHI) range_define(state, value);
  if (!w->loop && w->visit) w->visit(state, value, w->context);
  if (value->block && ir_has(value, IR_CHECKS)) assume_check(state, value);
}

static void walk_block(walker *w, ir_block *block) {
  int entry = ir_sole_entry(block);
  if (entry >= 0) range_assume_edge(w->state, block->predecessors[entry], block);
  IR_EACH_PHI(block, phi)
    if (range_tracks(phi->type)) define_phi(w, phi, entry);
  if (ir_is_header(block) && (!w->loop || w->settled)) range_relate_phis(w->state, block);
  for (ir_value *value = block->first; value; value = value->next) walk_value(w, value);
  w->marks[block->id] = w->state->log_count;
  leave_block(w, block);
}

// The next of a few bounds that matter to later passes, which keeps the rounds few.
static int64_t widen_bound(int64_t bound, bool upward) {
  static const int64_t steps[2][5] = {
      {0, -COMPILER_SMALL, INT32_MIN, -((int64_t)1 << 61), INT64_MIN},
      {COMPILER_SMALL - 1, INT32_MAX, UINT32_MAX, (int64_t)1 << 61, INT64_MAX},
  };
  const int64_t *step = steps[upward];
  while (upward ? *step < bound : *step > bound) step++;
  return *step;
}

// Returns whether each phi of a loop's header stayed within its range. If all loops' did, the
// ranges that came in are right too, and may be narrower.
static bool widen_phis(walker *w, const ir_block *header, bool all_stable) {
  bool stable = true;
  IR_EACH_PHI(header, phi) {
    range_info *info = range_info_of(w->state, phi);
    if (!info->reached) continue;
    range all = range_of_type(phi->type), *assumed = &info->assumed;
    bool lower = info->incoming.low < assumed->low;
    bool higher = info->incoming.high > assumed->high;
    ir_counter counter;
    if (w->round < 0 && !ir_find_counter(phi, &counter)) {
      *assumed = range_join(*assumed, info->incoming);
    } else {
      if (lower) assumed->low = range_max(all.low, widen_bound(info->incoming.low, false));
      if (higher) assumed->high = range_min(all.high, widen_bound(info->incoming.high, true));
    }
    if ((lower || higher) && w->round >= GRADUAL_ROUNDS) *assumed = all;
    if (all_stable) *assumed = info->incoming;
    stable &= !lower && !higher;
  }
  return stable;
}

static void walk_blocks(walker *w, int first, int last);

static ir_block *next_in_loop(const walker *w, const ir_block *block) {
  return pass_next_in_loop(w->order, w->loop, block);
}

static bool widen_all_phis(walker *w, bool all_stable) {
  bool stable = true;
  for (ir_block *block = w->loop; block; block = next_in_loop(w, block))
    if (ir_is_header(block)) stable &= widen_phis(w, block, all_stable);
  return stable;
}

// The outermost header keeps what has come in, since its entries are walked only once.
static void clear_inner_edges(walker *w) {
  for (ir_block *block = next_in_loop(w, w->loop); block; block = next_in_loop(w, block)) {
    w->reached[block->id] = false;
    IR_EACH_PHI(block, phi) range_info_of(w->state, phi)->reached = false;
  }
}

// An inner loop's header is after the outer one in the order. Returns whether to seek ceilings.
static bool find_drifts(const walker *w) {
  bool wanted = false;
  int count = 0;
  for (ir_block *block = w->loop; block; block = next_in_loop(w, block))
    if (ir_is_header(block)) w->headers[count++] = block;
  while (count--) {
    range_find_drifts(w->state, w->headers[count]);
    IR_EACH_PHI(w->headers[count], phi) wanted |= range_wants_ceiling(w->state, phi);
  }
  return wanted;
}

static void find_phi_ranges(walker *w, ir_block *header) {
  int mark = w->state->log_count;
  w->loop = header;
  bool stable = false, as_released = pass_as_released(w->state->kernel);
  for (w->round = as_released ? 0 : -EXACT_ROUNDS; !stable; w->round++) {
    walk_blocks(w, header->enter, header->leave);
    range_forget(w->state, mark);
    stable = widen_all_phis(w, false);
    if (stable) widen_all_phis(w, true);
    clear_inner_edges(w);
  }
  w->round = 0;
  w->settled = !as_released && find_drifts(w);
  if (w->settled) {
    walk_blocks(w, header->enter, header->leave);
    range_forget(w->state, mark);
    clear_inner_edges(w);
  }
  w->settled = false;
  w->loop = NULL;
}

static void walk_blocks(walker *w, int first, int last) {
  for (int i = first; i <= last; i++) {
    ir_block *block = w->order[i];
    if (!w->reached[block->id] || (w->loop && !ir_in_loop(block, w->loop))) {
      i = block->leave;
      continue;
    }
    if (block->dominator) range_forget(w->state, w->marks[block->dominator->id]);
    if (!w->loop && ir_is_header(block) && !block->outer) find_phi_ranges(w, block);
    walk_block(w, block);
  }
}

range_state *range_walk(ir_kernel *kernel, range_visitor visit, void *context) {
  range_state *state = IR_NEW(kernel, range_state, 1);
  state->kernel = kernel;
  walker w = {.state = state,
              .order = pass_preorder(kernel),
              .headers = IR_NEW(kernel, ir_block *, kernel->block_count),
              .reached = IR_NEW(kernel, bool, kernel->block_count),
              .marks = IR_NEW(kernel, int, kernel->block_count),
              .visit = visit,
              .context = context};
  w.reached[0] = true;
  walk_blocks(&w, 0, kernel->block_count - 1);
  range_forget(state, 0);
  return state;
}
