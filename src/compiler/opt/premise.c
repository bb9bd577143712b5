// Moves checks to the host. `x[i]` under `i < #y` cannot fail if #y <= #x, which one comparison at
// each launch shows. A launch that breaks a premise gets other code, so no fault is lost.
#include "compiler/opt/range.h"

enum { MAX_PREMISES = 32, MAX_PER_CHECK = 8, MAX_CONDITION_DEPTH = 4 };
enum { RECENT_ACCESSES = 64, MAX_INDEX_DEPTH = 6 };

// Premises that are of use only if all of them can be had.
typedef struct {
  abi_premise premises[MAX_PER_CHECK];
  int count;
} proposal;

static bool has_term(const abi_premise *premise, const abi_term *term) {
  for (int i = 0; i < premise->count; i++)
    if (premise->terms[i].factor == term->factor && range_alike(&premise->terms[i], term))
      return true;
  return false;
}

// The kernel's premise that differs from this one in its constant at most, or NULL.
static abi_premise *find_like(const ir_kernel *kernel, const abi_premise *premise) {
  for (int p = 0; p < kernel->premise_count; p++) {
    bool same = kernel->premises[p].count == premise->count;
    for (int i = 0; same && i < premise->count; i++)
      same = has_term(&kernel->premises[p], &premise->terms[i]);
    if (same) return &kernel->premises[p];
  }
  return NULL;
}

static bool is_evident(const abi_premise *premise) {
  for (int i = 0; i < premise->count; i++)
    if (premise->terms[i].factor < 0) return false;
  return premise->constant >= 0;
}

static bool adopt(ir_kernel *kernel, const proposal *proposed) {
  int room = MAX_PREMISES - kernel->premise_count;
  for (int i = 0; i < proposed->count; i++) room -= !find_like(kernel, &proposed->premises[i]);
  if (room < 0) return false;
  if (!kernel->premises) kernel->premises = IR_NEW(kernel, abi_premise, MAX_PREMISES);
  for (int i = 0; i < proposed->count; i++) {
    const abi_premise *premise = &proposed->premises[i];
    abi_premise *like = find_like(kernel, premise);
    if (like)
      like->constant = range_min(like->constant, premise->constant);
    else if (!is_evident(premise))
      kernel->premises[kernel->premise_count++] = *premise;
  }
  return true;
}

// a + offset <= b, where a missing `a` is 0.
static bool propose_order(range_state *state, proposal *proposed, const ir_value *a, int64_t offset,
                          const ir_value *b) {
  if (a ? range_proves(state, a, offset, b) : range_proves_nonnegative(state, b)) return true;
  if (proposed->count == MAX_PER_CHECK ||
      !range_find_premise(state, a, offset, b, &proposed->premises[proposed->count]))
    return false;
  proposed->count++;
  return true;
}

static bool propose_index(range_state *state, proposal *proposed, ir_value *const *args) {
  return propose_order(state, proposed, NULL, 0, args[0]) &&
         propose_order(state, proposed, args[0], 1, args[1]);
}

static bool propose(range_state *state, proposal *proposed, const ir_value *test, int depth) {
  if (range_of(state, test).low) return true;
  if (test->op == IR_NOT && test->args[0]->op == IR_BELOW) {
    ir_value *const *args = test->args[0]->args;
    return propose_order(state, proposed, NULL, 0, args[1]) &&
           propose_order(state, proposed, args[1], 0, args[0]);
  }
  if (test->count != 2 || test->op == IR_PHI || depth == MAX_CONDITION_DEPTH) return false;
  const ir_value *a = test->args[0], *b = test->args[1];
  if (test->op == IR_AND)
    return propose(state, proposed, a, depth + 1) && propose(state, proposed, b, depth + 1);
  if (a->type != IR_I64 || b->type != IR_I64) return false;
  switch (test->op) {
  case IR_LT:
  case IR_LE: return propose_order(state, proposed, a, test->op == IR_LT, b);
  case IR_EQ:
    return propose_order(state, proposed, a, 0, b) && propose_order(state, proposed, b, 0, a);
  case IR_NE:
    return propose_order(state, proposed, b, 1, a) || propose_order(state, proposed, a, 1, b);
  case IR_BELOW: return propose_index(state, proposed, test->args);
  default: return false;
  }
}

static void visit(range_state *state, ir_value *check, void *context) {
  (void)context;
  if (!ir_has(check, IR_CHECKS)) return;
  proposal proposed;
  proposed.count = 0;
  bool follows = check->op == IR_CHECK ? propose(state, &proposed, check->args[0], 0)
                                       : propose_index(state, &proposed, check->args);
  if (!follows || !adopt(state->kernel, &proposed)) return;
  ir_remove(check);
  state->changed = true;
}

bool pass_premise(ir_kernel *kernel) {
  if (!kernel->request->measures) return false;
  IR_EACH_VALUE(kernel, value)
    if (ir_has(value, IR_CHECKS)) return range_walk(kernel, visit, NULL)->changed;
  return false;
}

// Axes of two buffers that would have to be equal for two indices to be.
typedef struct {
  ir_value *axes[MAX_PER_CHECK / 2][2];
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
    if (pairs->count == MAX_PER_CHECK / 2 || a->param.axis != b->param.axis) return false;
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
  proposal proposed = {0};
  for (int i = 0; i < pairs.count; i++) {
    proposed.premises[proposed.count++] = difference(kernel, pairs.axes[i], 1);
    proposed.premises[proposed.count++] = difference(kernel, pairs.axes[i], -1);
  }
  for (int i = 0; i < proposed.count; i++)
    if (!abi_premise_holds(&proposed.premises[i], kernel->request->measures)) return false;
  if (!adopt(kernel, &proposed)) return false;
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

// A block's index times a constant, as a tile's start is, is small if the grid is small enough.
static void bound_grid(ir_kernel *kernel, const ir_value *product) {
  const ir_value *index = product->args[0], *by = product->args[1];
  if (index->op != IR_BLOCK_IDX || !ir_is_constant(by) || by->integer <= 0) return;
  int64_t most = (COMPILER_SMALL - 1) / by->integer;
  if (range_of_leaf(kernel, index).high < most) return;
  abi_term minus_grid = {.factor = -1, .degree = 1, .measures = {ABI_MEASURE_GRID + index->axis}};
  proposal proposed = {.premises = {{.constant = most, .count = 1, .terms = {minus_grid}}},
                       .count = 1};
  if (most && abi_premise_holds(proposed.premises, kernel->request->measures) &&
      adopt(kernel, &proposed))
    kernel->grid_limits[index->axis] = most;
}

bool pass_shapes(ir_kernel *kernel) {
  if (!kernel->request->measures) return false;
  ir_value *recent[RECENT_ACCESSES];
  int count = 0;
  bool changed = false;
  IR_EACH_VALUE(kernel, value) {
    if (value->op == IR_MUL) bound_grid(kernel, value);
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
