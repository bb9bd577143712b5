// Rewrites the IR for the lockstep form.
#include "compiler/emit/c/lockstep.h"

static ir_value *first_statement(const ir_block *block) {
  ir_value *value = block->first;
  while (value && value->op == IR_PHI) value = value->next;
  return value;
}

static ir_value *binary(cgen *c, ir_block *block, ir_value *before, ir_op op, ir_value *a,
                        ir_value *b) {
  return cgen_insert(c, block, before, op, a->type, 2, (ir_value *[]){a, b});
}

// Whether it is made of indices and sizes in a way that cannot give a negative number.
static bool is_natural(const ir_value *value, int depth) {
  if (ir_is_constant(value)) return value->integer >= 0;
  if (value->op == IR_PARAM) return value->param.kind == ABI_PARAM_DIM;
  if (ir_has(value, IR_LEAF)) return true;
  bool grows = value->op == IR_ADD || value->op == IR_MUL || value->op == IR_SHL;
  return grows && value->no_wrap && depth > 0 && is_natural(value->args[0], depth - 1) &&
         is_natural(value->args[1], depth - 1);
}

// A counter that starts at each thread's own number and takes the same steps in all, as in a
// grid-stride loop, is that start plus one scalar counter.
static bool split_counter(lockstep *l, ir_value *phi) {
  ir_block *header = phi->block;
  int entry = header->predecessors[0]->id >= header->id;
  ir_value *start = phi->args[entry], *next = phi->args[!entry];
  if (!ir_is_integer(phi->type) || cgen_is_uniform(l, phi)) return false;
  if (next->op != IR_ADD && next->op != IR_SUB) return false;
  int side = next->op == IR_ADD && next->args[1] == phi;
  ir_value *step = next->args[!side];
  if (next->args[side] != phi || cgen_spread_at(l, step, next->block).level != CGEN_UNIFORM ||
      cgen_outlives_loop(l, next, header))
    return false;
  ir_value *gone = cgen_insert(l->c, header, phi, IR_PHI, phi->type, 2, NULL);
  gone->args[entry] = ir_integer(l->c->kernel, phi->type, 0);
  gone->args[!entry] = binary(l->c, next->block, next, next->op, gone, step);
  ir_value *sum = binary(l->c, header, first_statement(header), IR_ADD, start, gone);
  // The scalar then lies between 0 and the counter.
  sum->no_wrap = next->no_wrap && next->op == IR_ADD && is_natural(start, 4) && is_natural(step, 4);
  ir_replace(phi, sum);
  return true;
}

void cgen_split_counters(lockstep *l) {
  ir_kernel *kernel = l->c->kernel;
  bool changed = false;
  for (int i = 0; i < kernel->block_count; i++) {
    ir_block *block = kernel->blocks[i];
    if (block->loop != block || block->predecessor_count != 2) continue;
    CGEN_EACH_PHI(block, phi) changed |= split_counter(l, phi);
  }
  if (!changed) return;
  ir_clean(kernel);
  cgen_analyse(l);
}

static bool needs_moves(const lockstep *l, const ir_block *block) {
  CGEN_EACH_PHI(block, phi) {
    if (!cgen_is_uniform(l, phi)) return true;
  }
  return false;
}

// Threads set a phi's array in a block that has no other way out.
static void split_edges(lockstep *l) {
  ir_kernel *kernel = l->c->kernel;
  for (int i = 0, count = kernel->block_count; i < count; i++) {
    ir_block *from = kernel->blocks[i];
    for (int s = 0; from->exit == IR_BRANCH && s < 2; s++) {
      ir_block *to = from->successors[s];
      if (!cgen_block_of(l, to)->quiet && needs_moves(l, to)) cgen_split_edge(l->c, from, to);
    }
  }
  ir_analyse_flow(kernel);
}

static ir_value *hold(cgen *c, ir_block *block, ir_value *before, ir_value *value) {
  ir_value *copy = cgen_insert(c, block, before, IR_CONVERT, value->type, 1, &value);
  copy->variant = CGEN_HELD;
  copy->dtype = value->dtype;
  copy->space = value->space;
  copy->name = value->name;
  return copy;
}

// A phi that has an array needs no copy, as only the threads that arrive write to it.
static void hold_if_left_behind(lockstep *l, ir_value **copies, ir_value **use,
                                const ir_block *block) {
  ir_value *value = *use;
  if (cgen_is_held(value) || !cgen_outlives_loop(l, value, block)) return;
  bool is_phi = value->op == IR_PHI;
  if (is_phi && !cgen_is_uniform(l, value)) return;
  if (!copies[value->id])
    copies[value->id] =
        hold(l->c, value->block, is_phi ? first_statement(value->block) : value->next, value);
  *use = copies[value->id];
}

static void hold_loop_results(lockstep *l) {
  ir_kernel *kernel = l->c->kernel;
  ir_value **copies = IR_NEW(kernel, ir_value *, kernel->value_count);
  for (int i = 0; i < kernel->block_count; i++) {
    ir_block *block = kernel->blocks[i];
    for (ir_value *user = block->first; user; user = user->next)
      for (int a = 0; a < user->count; a++)
        hold_if_left_behind(l, copies, &user->args[a],
                            user->op == IR_PHI ? block->predecessors[a] : block);
    if (block->condition) hold_if_left_behind(l, copies, &block->condition, block);
  }
}

// The threads' arrays are interleaved, so that one element of each makes a vector.
static void interleave(lockstep *l, ir_value *access) {
  cgen *c = l->c;
  ir_value *index = cgen_insert(c, access->block, access, IR_CONVERT, IR_I32, 1, &access->args[1]);
  ir_value *start =
      binary(c, access->block, access, IR_MUL, index, ir_integer(c->kernel, IR_I32, l->pitch));
  access->args[1] = binary(c, access->block, access, IR_ADD, start,
                           ir_query(c->kernel, IR_THREAD_IDX, IR_I32, CGEN_RANK));
}

void cgen_prepare(lockstep *l) {
  split_edges(l);
  cgen_analyse(l);
  cgen_add_prefetches(l);
  cgen_analyse(l);
  hold_loop_results(l);
  CGEN_EACH_VALUE(l->c->kernel, value) {
    if (cgen_is_access(value) && value->args[0]->space == IR_LOCAL) interleave(l, value);
    // Threads read each other's operands.
    if (ir_has(value, IR_COLLECTIVE) && value->op != IR_BARRIER && value->count > 0 &&
        !(value->op == IR_VOTE && value->variant == INTRINSIC_warp_active_mask))
      value->args[0] = hold(l->c, value->block, value, value->args[0]);
  }
  l->interleaved = true;
  cgen_analyse(l);
}
