// Rewrites the IR into what the C dialect writes.
#include "compiler/cpu_emit.h"

enum { BRIEF_TURNS = 4096 };

ir_value *cgen_insert(cgen *c, ir_block *block, ir_value *before, ir_op op, ir_type type, int count,
                      ir_value *const *args) {
  ir_value *value = ir_new(c->kernel, op, type, count, args);
  ir_insert(block, before, value);
  return value;
}

ir_block *cgen_split_edge(cgen *c, ir_block *from, ir_block *to) {
  ir_block *edge = from->successors[from->successors[0] != to] = ir_new_block(c->kernel);
  IR_PUSH(c->kernel, ir_block *, edge->predecessors, edge->predecessor_count,
          edge->predecessor_capacity, from);
  to->predecessors[ir_edge_index(from, to)] = edge;
  edge->exit = IR_JUMP;
  edge->successors[0] = to;
  return edge;
}

// A vector's index is a multiple of its length, so adding to it cannot wrap.
static ir_value *element_index(cgen *c, ir_value *access, int element) {
  ir_value *first = access->args[1];
  ir_value *args[] = {first, ir_integer(c->kernel, first->type, element)};
  ir_value *index = cgen_insert(c, access->block, access, IR_ADD, first->type, 2, args);
  index->no_wrap = true;
  return index;
}

static void split_vector(cgen *c, ir_value *value) {
  if (value->op == IR_ELEMENT) {
    ir_value *load = value->args[0];
    ir_value *args[] = {load->args[0], element_index(c, load, value->variant)};
    ir_replace(value, cgen_insert(c, load->block, load, IR_LOAD, value->type, 2, args));
    return;
  }
  for (int i = 2; i < value->count; i++) {
    ir_value *args[] = {value->args[0], element_index(c, value, i - 2), value->args[i]};
    cgen_insert(c, value->block, value, IR_STORE, IR_VOID, 3, args);
  }
  ir_remove(value);
}

// A block runs on one processor, and launches do not overlap.
static bool is_idle_fence(const ir_value *value) {
  return value->op == IR_FENCE && value->variant != INTRINSIC_thread_fence &&
         value->variant != INTRINSIC_thread_fence_system;
}

void cgen_lower(cgen *c) {
  ir_kernel *kernel = c->kernel;
  for (int i = 0; i < kernel->leaf_count; i++) {
    ir_value *leaf = kernel->leaves[i];
    if (leaf->op == IR_BLOCK_DIM)
      ir_replace(leaf, ir_integer(kernel, leaf->type, c->size[leaf->variant]));
    else if (leaf->op == IR_THREAD_IDX && c->size[leaf->variant] == 1)
      ir_replace(leaf, ir_integer(kernel, leaf->type, 0));
  }
  CGEN_EACH_VALUE(kernel, value) {
    if (value->op == IR_ELEMENT || value->op == IR_STORE_VECTOR)
      split_vector(c, value);
    else if (is_idle_fence(value))
      ir_remove(value);
  }
  ir_clean(kernel);
}

static ir_value *negate(cgen *c, ir_value *user, ir_value *operand) {
  return cgen_insert(c, user->block, user, IR_NEG, user->type, 1, &operand);
}

static void fuse(cgen *c, ir_value *sum, int side) {
  ir_value *product = sum->args[side], **args = IR_NEW(c->kernel, ir_value *, 3);
  args[0] = product->args[0];
  args[1] = product->args[1];
  args[2] = sum->args[!side];
  if (sum->op == IR_SUB) args[side ? 0 : 2] = negate(c, sum, args[side ? 0 : 2]);
  ir_remove(product);
  sum->op = IR_MATH;
  sum->variant = CGEN_MULTIPLY_ADD;
  sum->args = args;
  sum->count = 3;
}

void cgen_fuse(cgen *c) {
  if (c->kernel->request->exact) return;
  int *uses = IR_NEW(c->kernel, int, c->kernel->value_count);
  CGEN_EACH_VALUE(c->kernel, value) {
    for (int i = 0; i < value->count; i++) uses[value->args[i]->id]++;
  }
  CGEN_EACH_VALUE(c->kernel, sum) {
    bool adds = (sum->op == IR_ADD || sum->op == IR_SUB) && ir_is_float(sum->type);
    for (int side = 0; adds && side < 2; side++) {
      const ir_value *product = sum->args[side];
      if (product->op != IR_MUL || product->block != sum->block || uses[product->id] > 1) continue;
      fuse(c, sum, side);
      break;
    }
  }
}

// The constant that a counter gains on each turn, or 0 if it is no counter. Sets where it starts.
static int64_t counter_step(const ir_value *phi, int64_t *start) {
  if (phi->op != IR_PHI || phi->count != 2 || !ir_is_integer(phi->type)) return 0;
  int entry = phi->block->predecessors[0]->id >= phi->block->id;
  const ir_value *first = phi->args[entry], *next = phi->args[!entry];
  if (!ir_is_constant(first) || next->op != IR_ADD || next->args[0] != phi) return 0;
  *start = first->integer;
  return ir_is_constant(next->args[1]) ? next->args[1]->integer : 0;
}

static bool is_small(int64_t number) { return number > -BRIEF_TURNS && number < BRIEF_TURNS; }

// Whether the branch compares a counter that starts small, and takes small steps, with a small
// constant. The loop is a numeric `for`, so the counter is heading for it.
static bool tests_counter(const ir_block *block, const ir_block *header) {
  const ir_value *test = block->condition;
  if (!test || test->op < IR_EQ || test->op > IR_BELOW) return false;
  if (ir_in_loop(block->successors[0], header) == ir_in_loop(block->successors[1], header))
    return false;
  int side = ir_is_constant(test->args[0]);
  const ir_value *counter = test->args[side], *limit = test->args[!side];
  if (!ir_is_constant(limit) || !ir_is_integer(limit->type)) return false;
  if (counter->op == IR_ADD && ir_is_constant(counter->args[1])) counter = counter->args[0];
  int64_t start = 0, step = counter->block == header ? counter_step(counter, &start) : 0;
  return step && is_small(step) && is_small(start) && is_small(limit->integer) &&
         (step > 0 ? start <= limit->integer : start >= limit->integer) &&
         (test->op == IR_LT || test->op == IR_LE || (limit->integer - start) % step == 0);
}

bool cgen_is_brief(const cgen *c, const ir_block *header) {
  if (!header->counted || header->predecessor_count != 2) return false;
  const ir_block *latch = header->predecessors[header->predecessors[1]->id >= header->id];
  for (int i = header->id + 1; i <= latch->id; i++)
    if (c->kernel->blocks[i]->outer == header) return false;
  return tests_counter(header, header) || tests_counter(latch, header);
}
