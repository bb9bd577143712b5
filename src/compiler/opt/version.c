// Loop versioning. A check in a loop's body costs a branch a turn and stops the loop from being
// unrolled. If an index's least and greatest values can be worked out before the loop, one test
// there chooses between the loop without its check and a cold copy that keeps it:
//
//   for j = a, b do use(x[j]) end     if 0 <= a and b < #x then   the loop, with no check
//                                     else                        the loop as it was
//
// The invariant: the fast loop runs only if every check that it lacks would have passed. So a fault
// is still reported by the same check, on the same turn, with the same values.
//
// The test must not fail in a correct kernel, or a warp would run both copies. So a check is moved
// only if it runs on every turn, or if what may skip it looks at data and not at the counter.
//
// The first release also *deferred* the check of a loaded index in a loop that only reads: it put 0
// for a bad index, noted that, and ran the cold copy afterwards. Only the names of tuning results
// still have that, as pass_unroll does better.
#include "compiler/opt/range.h"

enum { MAX_LOOP_VALUES = 400, MAX_BOUND_STEPS = 64 };

typedef struct {
  ir_value *check, *length; // the length is computed before the loop
} deferral;

typedef struct {
  ir_block *header, *preheader;
  ir_value *test;
  ir_value **checks; // those that the test covers
  int check_count;
  uint32_t check_capacity;
  deferral *deferred;
  int deferred_count;
} version;

typedef struct {
  ir_kernel *kernel;
  range_state *ranges;
  ir_block **order;
  bool *has_side_exit; // by header: the loop has an exit that is not at its head
  ir_block *loop;      // the one before which bounds are wanted
  ir_block *preheader; // where their code goes
  const ir_value *check;
  int steps;
} versioner;

// A value that can be computed before the loop, or NULL.
typedef struct {
  ir_value *value;
  range range;
} bound;

static ir_value *append(versioner *v, ir_op op, ir_type type, ir_value *a, ir_value *b) {
  ir_value *value = ir_new(v->kernel, op, type, 2, (ir_value *[]){a, b});
  value->location = v->loop->location;
  ir_insert(v->preheader, NULL, value);
  return value;
}

static bound constant(versioner *v, int64_t integer) {
  return (bound){ir_integer(v->kernel, IR_I64, integer), {integer, integer}};
}

static bound arithmetic(versioner *v, ir_op op, bound a, bound b) {
  bound result = {0};
  if (a.value && b.value && range_arithmetic(op, a.range, b.range, &result.range))
    result.value = append(v, op, IR_I64, a.value, b.value);
  return result;
}

static ir_value *hoist(versioner *v, ir_value *value) {
  if (ir_is_invariant(value, v->loop)) return value;
  if (--v->steps < 0 || !pass_can_speculate(value) || value->count > 3) return NULL;
  ir_value *args[3] = {0};
  for (int i = 0; i < value->count; i++) {
    args[i] = hoist(v, value->args[i]);
    if (!args[i]) return NULL;
  }
  ir_value *copy = ir_copy(v->kernel, value);
  for (int i = 0; i < value->count; i++) copy->args[i] = args[i];
  copy->no_wrap = false;
  ir_insert(v->preheader, NULL, copy);
  return copy;
}

// A range that came from checks in the loop holds if they pass, and the test covers those first.
static bound invariant(versioner *v, ir_value *value) {
  return (bound){hoist(v, value), range_of(v->ranges, value)};
}

static bound extreme(versioner *v, ir_value *value, bool greatest);

// The last value that a counter takes when its steps may not land on its limit.
static bound last_turn(versioner *v, bound first, int64_t step, bound limit) {
  bound span = arithmetic(v, IR_SUB, limit, first);
  if (!span.value) return limit;
  ir_value *spare = append(v, IR_FLOOR_MOD, IR_I64, span.value, constant(v, step).value);
  return (bound){append(v, IR_SUB, IR_I64, limit.value, spare),
                 range_join(first.range, limit.range)};
}

// A comparison with `phi` on one side, that has the given truth whenever `test` has; or NULL.
static const ir_value *find_test(versioner *v, const ir_value *test, bool truth,
                                 const ir_value *phi, int side) {
  if (test->op == IR_LT || test->op == IR_LE)
    return test->args[side] == phi && test->args[!side]->type == IR_I64 ? test : NULL;
  if (test->op != (truth ? IR_AND : IR_OR) || pass_as_released(v->kernel) || --v->steps < 0)
    return NULL;
  const ir_value *found = find_test(v, test->args[0], truth, phi, side);
  return found ? found : find_test(v, test->args[1], truth, phi, side);
}

// A counter that moves one way is bounded by its start, and by the test at its loop's head.
static bound counter_extreme(versioner *v, ir_value *phi, bool greatest) {
  const ir_block *header = phi->block;
  int entry = ir_sole_entry(header);
  if (!ir_is_header(header) || entry < 0 || v->check->block == header ||
      !ir_in_loop(v->check->block, header) || header->exit != IR_BRANCH)
    return (bound){0};
  range_info info = *range_info_of(v->ranges, phi);
  bool moves_that_way = greatest ? info.rose : info.fell;
  if (!moves_that_way) return extreme(v, phi->args[entry], greatest);

  bool truth = ir_in_loop(header->successors[0], header);
  if (truth == ir_in_loop(header->successors[1], header)) return (bound){0};
  // To go on, the counter must be on the left of a true test to have a greatest value. Each of
  // "false" and "least" moves it to the other side.
  int side = truth == greatest ? 0 : 1;
  const ir_value *test = find_test(v, header->condition, truth, phi, side);
  if (!test) return (bound){0};
  bound limit = extreme(v, test->args[!side], greatest);
  bool limit_is_excluded = (test->op == IR_LT) == truth;
  if (limit_is_excluded) limit = arithmetic(v, greatest ? IR_SUB : IR_ADD, limit, constant(v, 1));
  ir_counter counter;
  int64_t step = ir_find_counter(phi, &counter) ? counter.gain : 0;
  // A loop seldom has a limit past the end of an array that its counter alone indexes.
  bool is_index = v->check->args[0] == phi && !pass_as_released(v->kernel);
  if ((step >= -1 && step <= 1) || (info.rose && info.fell) || is_index) return limit;
  return last_turn(v, invariant(v, phi->args[entry]), step, limit);
}

static bound scaled_extreme(versioner *v, ir_value *value, bool greatest) {
  for (int i = 0; i < 2; i++) {
    bound factor = invariant(v, value->args[!i]);
    if (factor.value && (factor.range.low >= 0 || factor.range.high <= 0))
      return arithmetic(v, IR_MUL, extreme(v, value->args[i], greatest == (factor.range.low >= 0)),
                        factor);
  }
  return (bound){0};
}

static bool is_scaled_down(const ir_value *value) {
  return (value->op == IR_SAR || value->op == IR_QUOTIENT) && ir_is_constant(value->args[1]) &&
         value->args[1]->integer > 0;
}

static bound scaled_down_extreme(versioner *v, const ir_value *value, bool greatest) {
  bound whole = extreme(v, value->args[0], greatest);
  if (!whole.value) return whole;
  return (bound){append(v, value->op, IR_I64, whole.value, value->args[1]),
                 range_join(whole.range, (range){0, 0})};
}

// The greatest or least that a value is on any turn. Code for it goes into the preheader.
static bound extreme(versioner *v, ir_value *value, bool greatest) {
  bound same = invariant(v, value);
  if (same.value || --v->steps < 0) return same;
  if (value->op == IR_PHI) return counter_extreme(v, value, greatest);
  if (is_scaled_down(value) && !pass_as_released(v->kernel))
    return scaled_down_extreme(v, value, greatest);
  if (!range_info_of(v->ranges, value)->exact) return same;
  switch (value->op) {
  case IR_ADD:
  case IR_SUB: {
    bound a = extreme(v, value->args[0], greatest);
    return arithmetic(v, value->op, a,
                      extreme(v, value->args[1], greatest == (value->op == IR_ADD)));
  }
  case IR_MUL: return scaled_extreme(v, value, greatest);
  default: return same;
  }
}

// Whether a value has more to do with what the loop reads than with how far it has gone.
static bool is_data(versioner *v, const ir_value *value) {
  if (ir_is_float(value->type)) return true;
  if (--v->steps < 0 || ir_is_invariant(value, v->loop)) return false;
  if (!ir_has(value, IR_PURE)) return ir_has(value, IR_READS);
  if (value->type == IR_BOOL && (value->op == IR_AND || value->op == IR_OR))
    return is_data(v, value->args[0]) && is_data(v, value->args[1]);
  for (int i = 0; i < value->count; i++)
    if (is_data(v, value->args[i])) return true;
  return false;
}

#define EACH_IN_LOOP(block, v, header)                                                             \
  for (ir_block * (block) = (header); block; (block) = pass_next_in_loop((v)->order, header, block))

// Whether a branch, other than a loop's own test, may keep a turn from reaching `block`.
static bool decides(const ir_block *branch, const ir_block *block) {
  if (branch->exit != IR_BRANCH) return false;
  for (int s = 0; s < 2; s++)
    if (!ir_in_loop(branch->successors[s], branch->loop))
      return !ir_is_header(branch) && ir_in_loop(block, branch->loop);
  for (int s = 0; s < 2; s++)
    if (branch->successors[s]->predecessor_count == 1 && ir_dominates(branch->successors[s], block))
      return true;
  return false;
}

static bool only_data_decides(versioner *v, const ir_block *block) {
  EACH_IN_LOOP(branch, v, v->loop) {
    v->steps = MAX_BOUND_STEPS;
    if (decides(branch, block) && !is_data(v, branch->condition)) return false;
  }
  return true;
}

static bool runs_every_turn(const versioner *v, const ir_block *block) {
  for (const ir_block *header = block->loop;; block = header, header = header->outer) {
    if (v->has_side_exit[header->id]) return false;
    for (int p = 0; p < header->predecessor_count; p++) {
      const ir_block *latch = header->predecessors[p];
      if (ir_in_loop(latch, header) && !ir_dominates(block, latch)) return false;
    }
    if (header == v->loop) return true;
  }
}

// n - 1 < length is n <= length, which may need fewer bits.
static ir_value *is_under(versioner *v, bound index, ir_value *length) {
  ir_value *value = index.value;
  if (value->op == IR_SUB && pass_is_integer(value->args[1], 1) && index.range.high < INT64_MAX &&
      !pass_as_released(v->kernel))
    return append(v, IR_LE, IR_BOOL, value->args[0], length);
  return append(v, IR_LT, IR_BOOL, value, length);
}

// A test, placed before `loop`, that is true only if the check passes on every turn; or NULL.
static ir_value *covering_test(versioner *v, ir_block *loop, ir_value *check) {
  v->loop = loop;
  v->check = check;
  if (!runs_every_turn(v, check->block) &&
      (pass_as_released(v->kernel) || check->op == IR_CHECK || !only_data_decides(v, check->block)))
    return NULL;
  v->steps = MAX_BOUND_STEPS;
  if (check->op == IR_CHECK) return hoist(v, check->args[0]);
  ir_value *length = hoist(v, check->args[1]);
  bound lowest = length ? extreme(v, check->args[0], false) : (bound){0};
  ir_value *least = lowest.value;
  v->steps = MAX_BOUND_STEPS;
  bound greatest = least ? extreme(v, check->args[0], true) : (bound){0};
  if (!greatest.value) return NULL;
  ir_value *above = append(v, IR_LE, IR_BOOL, constant(v, 0).value, least);
  // A loop that takes no turn may start anywhere, and its counter would then need 64 bits.
  bool is_wide = check->args[0]->op == IR_PHI && lowest.range.high > INT32_MAX &&
                 range_of(v->ranges, check->args[1]).high < COMPILER_SMALL;
  if (is_wide && !pass_as_released(v->kernel))
    above = append(v, IR_BELOW, IR_BOOL, least, constant(v, COMPILER_SMALL).value);
  return append(v, IR_AND, IR_BOOL, above, is_under(v, greatest, length));
}

static bool can_cover(const versioner *v, ir_block *loop, ir_value *check) {
  versioner trial = *v;
  trial.preheader = ir_new_block(v->kernel);
  return covering_test(&trial, loop, check) != NULL;
}

// How many checks a loop has, or 0 if it cannot be copied.
static int count_checks(const versioner *v, ir_block *header) {
  if (v->has_side_exit[header->id] && pass_as_released(v->kernel)) return 0;
  if (ir_sole_entry(header) < 0 || header->exit != IR_BRANCH ||
      ir_in_loop(header->successors[0], header) == ir_in_loop(header->successors[1], header))
    return 0;
  int size = 0, checks = 0;
  EACH_IN_LOOP(block, v, header) {
    for (const ir_value *value = block->first; value; value = value->next) {
      if (++size > MAX_LOOP_VALUES || ir_has(value, IR_COLLECTIVE) ||
          (block == header && value->type == IR_VECTOR))
        return 0;
      checks += ir_has(value, IR_CHECKS);
    }
  }
  return checks;
}

static void require(versioner *v, version *chosen, ir_value *test) {
  chosen->test = chosen->test ? append(v, IR_AND, IR_BOOL, chosen->test, test) : test;
}

// Whether a loop is innermost, only reads, and turns as often whatever it reads: under 2^32 times.
static bool can_run_twice(versioner *v, ir_block *header) {
  EACH_IN_LOOP(block, v, header) {
    if (block->loop != header) return false;
    for (const ir_value *value = block->first; value; value = value->next)
      if (ir_has(value, IR_EFFECTS) && !ir_has(value, IR_CHECKS)) return false;
  }
  const ir_value *test = header->condition;
  if (test->op != IR_LT && test->op != IR_LE) return false;
  ir_value *phi = test->args[0], *limit = test->args[1];
  ir_counter counter;
  bool counts_up = phi->block == header && phi->type == IR_I64 && ir_find_counter(phi, &counter) &&
                   counter.gain > 0;
  v->loop = header;
  v->steps = MAX_BOUND_STEPS;
  return counts_up && ir_in_loop(header->successors[0], header) && hoist(v, limit) &&
         range_within(range_of(v->ranges, phi), (range){INT32_MIN, UINT32_MAX});
}

// The length of a check that can be deferred, computed before the loop; or NULL.
static ir_value *deferrable_length(versioner *v, const ir_value *check) {
  const ir_value *index = check->args[0];
  if (check->op != IR_CHECK_INDEX || index->op != IR_LOAD || index->block == v->loop ||
      !ir_in_loop(index->block, v->loop) || !runs_every_turn(v, check->block))
    return NULL;
  v->steps = MAX_BOUND_STEPS;
  return hoist(v, check->args[1]);
}

// Defers all the checks that the test does not cover, or none.
static void choose_deferred(versioner *v, version *chosen, int count) {
  deferral *left = chosen->deferred;
  if (!count || !can_run_twice(v, chosen->header)) return;
  for (int i = 0; i < count; i++) {
    left[i].length = deferrable_length(v, left[i].check);
    if (!left[i].length) return;
  }
  for (int i = 0; i < count; i++)
    require(v, chosen, append(v, IR_LT, IR_BOOL, constant(v, 0).value, left[i].length));
  chosen->deferred_count = count;
}

// A nest is copied whole only if that moves every check that its inner loops could move.
static bool choose_checks(versioner *v, version *chosen, int check_count) {
  ir_block *header = chosen->header;
  int left = 0;
  chosen->deferred = IR_NEW(v->kernel, deferral, check_count);
  EACH_IN_LOOP(block, v, header) {
    for (ir_value *check = block->first; check; check = check->next) {
      if (!ir_has(check, IR_CHECKS)) continue;
      ir_value *test = covering_test(v, header, check);
      if (!test && block->loop != header && can_cover(v, block->loop, check)) return false;
      if (!test) {
        chosen->deferred[left++].check = check;
        continue;
      }
      require(v, chosen, test);
      IR_PUSH(v->kernel, chosen->checks, chosen->check_count, chosen->check_capacity, check);
    }
  }
  if (pass_as_released(v->kernel)) choose_deferred(v, chosen, left);
  // Doubling the code must get rid of a good share of the checks.
  if (pass_as_released(v->kernel))
    return 2 * (chosen->check_count + chosen->deferred_count) >= check_count;
  return 4 * chosen->check_count >= check_count;
}

// Makes an index 0, for all its users, unless it is in range. Returns whether it is.
static ir_value *clamp(ir_kernel *kernel, const deferral *deferred) {
  ir_value *index = deferred->check->args[0], *loaded = ir_copy(kernel, index);
  ir_insert(index->block, index, loaded);
  ir_value *inside = pass_insert(kernel, index, IR_BELOW, IR_BOOL, loaded, deferred->length);
  index->op = IR_SELECT;
  index->count = 3;
  index->args = IR_NEW(kernel, ir_value *, 3);
  index->args[0] = inside;
  index->args[1] = loaded;
  index->args[2] = ir_integer(kernel, IR_I64, 0);
  return inside;
}

static void defer_checks(ir_kernel *kernel, const version *chosen, ir_block *cold) {
  ir_block *header = chosen->header;
  ir_value *valid = ir_new(kernel, IR_PHI, IR_BOOL, header->predecessor_count, NULL), *next = valid;
  valid->name = "valid";
  valid->location = header->location;
  ir_insert(header, header->first, valid);
  for (int i = 0; i < chosen->deferred_count; i++) {
    ir_value *check = chosen->deferred[i].check;
    ir_value *inside = clamp(kernel, &chosen->deferred[i]);
    next = pass_insert(kernel, check, IR_AND, IR_BOOL, next, inside);
    ir_remove(check);
  }
  for (int p = 0; p < header->predecessor_count; p++)
    valid->args[p] =
        header->predecessors[p] == chosen->preheader ? ir_integer(kernel, IR_BOOL, 1) : next;

  ir_block *again = ir_split_edge(kernel, chosen->preheader, cold, NULL);
  ir_block *exit = header->successors[1];
  ir_branch_off(kernel, ir_split_edge(kernel, header, exit, NULL), valid, false, again);
}

static void copy_loop(versioner *v, const version *chosen, ir_copier *copier) {
  ir_block *header = chosen->header, **blocks = NULL;
  int count = 0;
  uint32_t capacity = 0;
  EACH_IN_LOOP(block, v, header) IR_PUSH(v->kernel, blocks, count, capacity, block);
  ir_copy_blocks(copier, blocks, count);
  for (int i = 0; i < count; i++)
    ir_copied_block(copier, blocks[i])->cold = ir_is_header(blocks[i]);
  ir_block *cold = ir_copied_block(copier, header);
  ir_branch_off(v->kernel, chosen->preheader, chosen->test->args[0], false, cold);
  for (int i = 0; i < chosen->check_count; i++) ir_remove(chosen->checks[i]);
  if (chosen->deferred_count) defer_checks(v->kernel, chosen, cold);
}

static void apply(versioner *v, version *versions, int count) {
  ir_kernel *kernel = v->kernel;
  ir_block **headers = IR_NEW(kernel, ir_block *, count);
  for (int i = 0; i < count; i++) {
    ir_block *header = headers[i] = versions[i].header;
    // As an operand, a test that comes from an earlier loop is given its phi like any other.
    v->preheader = versions[i].preheader;
    versions[i].test = append(v, IR_AND, IR_BOOL, versions[i].test, ir_integer(kernel, IR_BOOL, 1));
    ir_split_edge(kernel, header->predecessors[ir_sole_entry(header)], header,
                  versions[i].preheader);
  }
  pass_close_loops(kernel, headers, count);
  v->order = pass_preorder(kernel);
  ir_copier copier = ir_new_copier(kernel);
  for (int i = 0; i < count; i++) copy_loop(v, &versions[i], &copier);
}

static bool *find_side_exits(ir_kernel *kernel) {
  bool *has_side_exit = IR_NEW(kernel, bool, kernel->block_count);
  for (int i = 0; i < kernel->block_count; i++) {
    const ir_block *block = kernel->blocks[i];
    for (int s = 0; s < ir_successor_count(block); s++)
      for (const ir_block *loop = block->loop; loop && !ir_in_loop(block->successors[s], loop);
           loop = loop->outer)
        has_side_exit[loop->id] |= block != loop;
  }
  return has_side_exit;
}

bool pass_version(ir_kernel *kernel) {
  versioner v = {.kernel = kernel, .order = pass_preorder(kernel)};
  v.has_side_exit = find_side_exits(kernel);
  int block_count = kernel->block_count, count = 0;
  uint32_t capacity = 0;
  bool *taken = IR_NEW(kernel, bool, block_count); // by header: it or a loop round it is copied
  version *versions = NULL;
  for (int i = 0; i < block_count; i++) {
    ir_block *header = kernel->blocks[i];
    if (!ir_is_header(header)) continue;
    taken[i] = header->outer && taken[header->outer->id];
    int check_count = taken[i] ? 0 : count_checks(&v, header);
    if (!check_count) continue;
    if (!v.ranges) v.ranges = range_walk(kernel, NULL, NULL);
    version chosen = {.header = header, .preheader = v.preheader = ir_new_block(kernel)};
    taken[i] = choose_checks(&v, &chosen, check_count);
    if (taken[i]) IR_PUSH(kernel, versions, count, capacity, chosen);
  }
  if (count) apply(&v, versions, count);
  return v.ranges != NULL;
}
