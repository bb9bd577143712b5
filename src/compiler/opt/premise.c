// Moves checks to the host. `x[i]` under `i < #y` cannot fail if #y <= #x, which one comparison at
// each launch shows. A launch that breaks a premise gets other code, so no fault is lost.
#include "compiler/opt/measure.h"

enum { MAX_CONDITION_DEPTH = 4, RECENT_ACCESSES = 64, MAX_INDEX_DEPTH = 6 };
enum { MAX_PAIRS = MEASURE_MAX_PROPOSED / 2 };

typedef measure_proposal proposal;

static bool propose_index(range_state *state, proposal *proposed, ir_value *const *args) {
  return measure_propose(state, proposed, NULL, 0, args[0]) &&
         measure_propose(state, proposed, args[0], 1, args[1]);
}

static bool propose(range_state *state, proposal *proposed, const ir_value *test, int depth) {
  if (range_of(state, test).low) return true;
  if (test->op == IR_NOT && test->args[0]->op == IR_BELOW) {
    ir_value *const *args = test->args[0]->args;
    return measure_propose(state, proposed, NULL, 0, args[1]) &&
           measure_propose(state, proposed, args[1], 0, args[0]);
  }
  if (test->count != 2 || test->op == IR_PHI || depth == MAX_CONDITION_DEPTH) return false;
  const ir_value *a = test->args[0], *b = test->args[1];
  if (test->op == IR_AND)
    return propose(state, proposed, a, depth + 1) && propose(state, proposed, b, depth + 1);
  if (a->type != IR_I64 || b->type != IR_I64) return false;
  switch (test->op) {
  case IR_LT:
  case IR_LE: return measure_propose(state, proposed, a, test->op == IR_LT, b);
  case IR_EQ:
    return measure_propose(state, proposed, a, 0, b) && measure_propose(state, proposed, b, 0, a);
  case IR_NE:
    return measure_propose(state, proposed, b, 1, a) || measure_propose(state, proposed, a, 1, b);
  case IR_BELOW: return propose_index(state, proposed, test->args);
  default: return false;
  }
}

static void move_to_host(range_state *state, ir_value *check) {
  proposal proposed;
  measure_begin_proposal(state->kernel, &proposed);
  bool follows = check->op == IR_CHECK ? propose(state, &proposed, check->args[0], 0)
                                       : propose_index(state, &proposed, check->args);
  if (!follows || !measure_adopt(state->kernel, &proposed)) return;
  ir_remove(check);
  state->changed = true;
}

// Some values can be kept small only now that the phis which they come from are.
static void visit(range_state *state, ir_value *value, void *sizer) {
  measure_limit_size(state, sizer, value);
  if (ir_has(value, IR_CHECKS)) move_to_host(state, value);
}

bool pass_premise(ir_kernel *kernel) {
  if (!kernel->request->measures) return false;
  IR_EACH_VALUE(kernel, value) {
    if (!ir_has(value, IR_CHECKS)) continue;
    measure_sizer sizer = measure_begin_sizes(kernel);
    return range_walk(kernel, visit, &sizer)->changed;
  }
  return false;
}

// Axes of two buffers that would have to be equal for two indices to be.
typedef struct {
  ir_value *axes[MAX_PAIRS][2];
  int count;
} pairing;

static bool is_axis(const ir_value *value) {
  return value->op == IR_PARAM && value->param.kind == ABI_PARAM_DIM && value->param.axis > 0;
}

static bool pair_up(pairing *pairs, ir_value *a, ir_value *b, int depth) {
  a = ir_resolve(a);
  b = ir_resolve(b);
  if (ir_same(a, b)) return true;
  if (is_axis(a) && is_axis(b)) {
    if (pairs->count == MAX_PAIRS || a->param.axis != b->param.axis) return false;
    pairs->axes[pairs->count][0] = a;
    pairs->axes[pairs->count++][1] = b;
    return true;
  }
  return depth < MAX_INDEX_DEPTH && a->op == b->op && (a->op == IR_ADD || a->op == IR_MUL) &&
         pair_up(pairs, a->args[0], b->args[0], depth + 1) &&
         pair_up(pairs, a->args[1], b->args[1], depth + 1);
}

// sign * (first - second) >= 0
static abi_premise difference(const ir_kernel *kernel, ir_value *const *axes, int sign) {
  uint16_t first = range_measure(kernel, axes[0]), second = range_measure(kernel, axes[1]);
  return (abi_premise){.count = 2, .terms = {{sign, 1, {first}}, {-sign, 1, {second}}}};
}

// If each pair is equal in this launch, takes it that they are, and keeps only the first.
static bool merge_pairs(ir_kernel *kernel, pairing pairs) {
  proposal proposed;
  measure_begin_proposal(kernel, &proposed);
  for (int i = 0; i < pairs.count; i++) {
    proposed.premises[proposed.count++] = difference(kernel, pairs.axes[i], 1);
    proposed.premises[proposed.count++] = difference(kernel, pairs.axes[i], -1);
  }
  for (int i = 0; i < proposed.count; i++)
    if (!abi_premise_holds(&proposed.premises[i], kernel->request->measures)) return false;
  if (!measure_adopt(kernel, &proposed)) return false;
  for (int i = 0; i < pairs.count; i++) {
    ir_value *kept = ir_resolve(pairs.axes[i][0]), *other = ir_resolve(pairs.axes[i][1]);
    if (kept != other) other->replacement = kept;
  }
  return true;
}

// If a[y][x] and b[y][x] would be one index were the rows equally long, takes it that they are.
static bool merge_axes(ir_kernel *kernel, ir_value *earlier, ir_value *index) {
  pairing pairs = {0};
  return pair_up(&pairs, earlier, index, 0) && pairs.count && merge_pairs(kernel, pairs);
}

// The length of a row is needed to find an element. If that is also the length of the same axis of
// `over`, one parameter serves for both, and for every buffer with such rows.
static bool merge_with_over(ir_kernel *kernel, ir_value *axis) {
  if (!is_axis(axis) || kernel->args[kernel->arg_count - 1].kind != COMPILER_LENGTH) return false;
  int rank = kernel->request->over_rank;
  if (kernel->args[axis->param.arg].rank != rank) return false;
  for (int i = 0; i < kernel->leaf_count; i++) {
    ir_value *length = kernel->leaves[i];
    if (length->op != IR_PARAM || length->param.kind != ABI_PARAM_SCALAR ||
        length->param.arg != kernel->arg_count - rank + axis->param.axis)
      continue;
    ir_value *kept = length->replacement ? ir_resolve(length) : axis;
    ir_value *dropped = length->replacement ? axis : length;
    return kept != dropped && merge_pairs(kernel, (pairing){{{kept, dropped}}, 1});
  }
  return false;
}

bool pass_shapes(ir_kernel *kernel) {
  if (!kernel->request->measures) return false;
  ir_value *recent[RECENT_ACCESSES];
  int count = 0;
  bool changed = false;
  IR_EACH_VALUE(kernel, value) {
    if (!ir_has(value, IR_ACCESS) || value->args[0]->op != IR_PARAM ||
        kernel->args[value->args[0]->param.arg].rank < 2)
      continue;
    for (int i = 0; i < count && i < RECENT_ACCESSES; i++)
      changed |= merge_axes(kernel, recent[i], value->args[1]);
    recent[count++ % RECENT_ACCESSES] = value->args[1];
  }
  IR_EACH_VALUE(kernel, value)
    if (value->op == IR_MUL) changed |= merge_with_over(kernel, ir_resolve(value->args[1]));
  return changed;
}
