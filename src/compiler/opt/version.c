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
// Only checks that run on every turn, in loops that end only at their head, are moved. For others
// the test could fail in a correct kernel, and a warp would run both copies.
//
// An index that is loaded, as in x[at[j]], has no bounds beforehand. But a loop that only reads can
// be run twice, so its check is *deferred*. The fast loop puts a stand-in for a bad index, and
// notes it; the cold copy then starts again, and faults. Other checks may have been dropped because
// of what the load can give or of this check's passing, so the stand-in satisfies both: the fast
// loop runs just as if memory had held it.
#include "compiler/opt/range.h"

enum { MAX_LOOP_VALUES = 400, MAX_BOUND_STEPS = 64 };

// A check of a loaded index. Its length is computed before the loop, and exceeds the stand-in.
typedef struct {
  ir_value *check, *length, *stand_in;
} deferral;

typedef struct {
  ir_block *header, *preheader, *exit;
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

  const ir_value *test = header->condition;
  bool truth = ir_in_loop(header->successors[0], header);
  // To go on, the counter must be on the left of a true test to have a greatest value. Each of
  // "false" and "least" moves it to the other side.
  int side = truth == greatest ? 0 : 1;
  if ((test->op != IR_LT && test->op != IR_LE) || test->args[side] != phi ||
      test->args[!side]->type != IR_I64)
    return (bound){0};
  bound limit = extreme(v, test->args[!side], greatest);
  bool limit_is_excluded = (test->op == IR_LT) == truth;
  if (limit_is_excluded) limit = arithmetic(v, greatest ? IR_SUB : IR_ADD, limit, constant(v, 1));
  ir_counter counter;
  int64_t step = ir_find_counter(phi, &counter) ? counter.gain : 0;
  if ((step >= -1 && step <= 1) || (info.rose && info.fell)) return limit;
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

// The greatest or least that a value is on any turn. Code for it goes into the preheader.
static bound extreme(versioner *v, ir_value *value, bool greatest) {
  bound same = invariant(v, value);
  if (same.value || --v->steps < 0) return same;
  if (value->op == IR_PHI) return counter_extreme(v, value, greatest);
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

// A test, placed before `loop`, that is true only if the check passes on every turn; or NULL.
static ir_value *covering_test(versioner *v, ir_block *loop, ir_value *check) {
  v->loop = loop;
  v->check = check;
  v->steps = MAX_BOUND_STEPS;
  if (!runs_every_turn(v, check->block)) return NULL;
  if (check->op == IR_CHECK) return hoist(v, check->args[0]);
  ir_value *length = hoist(v, check->args[1]);
  ir_value *least = length ? extreme(v, check->args[0], false).value : NULL;
  v->steps = MAX_BOUND_STEPS;
  ir_value *greatest = least ? extreme(v, check->args[0], true).value : NULL;
  if (!greatest) return NULL;
  ir_value *above = append(v, IR_LE, IR_BOOL, constant(v, 0).value, least);
  return append(v, IR_AND, IR_BOOL, above, append(v, IR_LT, IR_BOOL, greatest, length));
}

#define EACH_IN_LOOP(block, v, header)                                                             \
  for (ir_block * (block) = (header); block; (block) = pass_next_in_loop((v)->order, header, block))

// How many checks a loop has, or 0 if it cannot be copied.
static int count_checks(const versioner *v, ir_block *header) {
  if (v->has_side_exit[header->id] || ir_sole_entry(header) < 0 || header->exit != IR_BRANCH ||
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

// Defers all the checks that the test does not cover, or none: one left could fault on a stand-in.
static void choose_deferred(versioner *v, version *chosen, int count) {
  deferral *left = chosen->deferred;
  if (!count || !can_run_twice(v, chosen->header)) return;
  for (int i = 0; i < count; i++) {
    left[i].length = deferrable_length(v, left[i].check);
    if (!left[i].length) return;
    range loaded = range_of(v->ranges, left[i].check->args[0]);
    if (v->kernel->request->uncorrected) loaded = (range){0, 0};
    if (loaded.high < 0) return;
    left[i].stand_in = constant(v, range_max(loaded.low, 0)).value;
  }
  for (int i = 0; i < count; i++)
    require(v, chosen, append(v, IR_LT, IR_BOOL, left[i].stand_in, left[i].length));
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
      if (!test && block->loop != header && covering_test(v, block->loop, check)) return false;
      if (!test) {
        chosen->deferred[left++].check = check;
        continue;
      }
      require(v, chosen, test);
      IR_PUSH(v->kernel, chosen->checks, chosen->check_count, chosen->check_capacity, check);
    }
  }
  choose_deferred(v, chosen, left);
  // Doubling the code must get rid of half of the checks.
  return 2 * (chosen->check_count + chosen->deferred_count) >= check_count;
}

// Gives a loop a block at each end. Only its header's values can be used after it. Each gets a phi
// in the exit, by id in `merged`, where the copy's value will join it.
static void enclose(ir_kernel *kernel, version *chosen, ir_value **merged) {
  ir_block *header = chosen->header;
  ir_block *after = header->successors[ir_in_loop(header->successors[0], header) ? 1 : 0];
  ir_split_edge(kernel, header->predecessors[ir_sole_entry(header)], header, chosen->preheader);
  chosen->exit = ir_split_edge(kernel, header, after, NULL);
  for (ir_value *value = header->first; value; value = value->next) {
    if (value->type == IR_VOID) continue;
    ir_value *phi = ir_new(kernel, IR_PHI, value->type, 1, &value);
    phi->dtype = value->dtype;
    phi->space = value->space;
    phi->name = value->name;
    ir_insert(chosen->exit, NULL, merged[value->id] = phi);
  }
}

static void use_merged(ir_value **use, const ir_block *user, ir_value *const *merged, int count) {
  ir_value *phi = (*use)->id < count ? merged[(*use)->id] : NULL;
  if (phi && user != phi->block && !ir_in_loop(user, (*use)->block)) *use = phi;
}

// Makes an index its stand-in, for all its users, unless it is in range. Returns whether it is.
static ir_value *clamp(ir_kernel *kernel, const deferral *deferred) {
  ir_value *index = deferred->check->args[0], *loaded = ir_copy(kernel, index);
  ir_insert(index->block, index, loaded);
  ir_value *inside = pass_insert(kernel, index, IR_BELOW, IR_BOOL, loaded, deferred->length);
  index->op = IR_SELECT;
  index->count = 3;
  index->args = IR_NEW(kernel, ir_value *, 3);
  index->args[0] = inside;
  index->args[1] = loaded;
  index->args[2] = deferred->stand_in;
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
  ir_branch_off(kernel, ir_split_edge(kernel, header, chosen->exit, NULL), valid, false, again);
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
  ir_branch_off(v->kernel, chosen->preheader, chosen->test, false, cold);
  for (int i = 0; i < chosen->check_count; i++) ir_remove(chosen->checks[i]);
  if (chosen->deferred_count) defer_checks(v->kernel, chosen, cold);
}

static void apply(versioner *v, version *versions, int count) {
  ir_kernel *kernel = v->kernel;
  int value_count = kernel->value_count;
  ir_value **merged = IR_NEW(kernel, ir_value *, value_count);
  for (int i = 0; i < count; i++) enclose(kernel, &versions[i], merged);
  for (int i = 0; i < kernel->block_count; i++) {
    ir_block *block = kernel->blocks[i];
    for (ir_value *value = block->first; value; value = value->next)
      for (int a = 0; a < value->count; a++)
        use_merged(&value->args[a], block, merged, value_count);
    if (block->condition) use_merged(&block->condition, block, merged, value_count);
  }
  ir_copier copier = ir_new_copier(kernel);
  for (int i = 0; i < count; i++) {
    use_merged(&versions[i].test, versions[i].preheader, merged, value_count);
    copy_loop(v, &versions[i], &copier);
  }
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
