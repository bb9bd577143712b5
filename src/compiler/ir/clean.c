// Tidies the IR between passes.
#include "compiler/ir/ir.h"

#include <string.h>

static ir_value *sole_operand(const ir_value *phi) {
  ir_value *sole = NULL;
  for (int i = 0; i < phi->count; i++) {
    if (phi->args[i] == phi) continue;
    if (sole && !ir_same(sole, phi->args[i])) return NULL;
    sole = phi->args[i];
  }
  return sole;
}

static bool check_passes(const ir_value *check) {
  if (check->op == IR_CHECK) return ir_is_constant(check->args[0]) && check->args[0]->integer;
  return check->op == IR_CHECK_INDEX && ir_is_constant(check->args[0]) &&
         ir_is_constant(check->args[1]) && check->args[0]->integer >= 0 &&
         check->args[0]->integer < check->args[1]->integer;
}

static bool fold_exit(ir_block *block) {
  if (block->exit != IR_BRANCH) return false;
  block->condition = ir_resolve(block->condition);
  if (!ir_is_constant(block->condition)) return false;
  int taken = block->condition->integer ? 0 : 1;
  ir_remove_edge(block, block->successors[1 - taken]);
  block->successors[0] = block->successors[taken];
  block->exit = IR_JUMP;
  block->condition = NULL;
  return true;
}

static bool fold_block(ir_kernel *kernel, ir_block *block) {
  bool changed = false;
  for (ir_value *value = block->first; value; value = value->next) {
    for (int i = 0; i < value->count; i++) value->args[i] = ir_resolve(value->args[i]);
    ir_value *simpler = value->op == IR_PHI ? sole_operand(value) : ir_fold(kernel, value);
    if (simpler)
      ir_replace(value, simpler);
    else if (check_passes(value))
      ir_remove(value);
    changed |= simpler != NULL;
  }
  return changed;
}

// The values that are known to be needed, and those of them whose operands are yet to be marked.
typedef struct {
  ir_value **pending;
  int pending_count;
  bool *used; // by id
} marker;

static void mark_used(marker *m, ir_value *value) {
  if (!m->used[value->id]) m->pending[m->pending_count++] = value;
  m->used[value->id] = true;
}

static void remove_unused(ir_kernel *kernel) {
  size_t count = (size_t)kernel->value_count;
  marker m = {.pending = (ir_value **)ir_scratch(kernel, count, sizeof(ir_value *) + sizeof(bool))};
  m.used = (bool *)(m.pending + count);
  for (int i = 0; i < kernel->block_count; i++)
    if (kernel->blocks[i]->exit == IR_BRANCH) mark_used(&m, kernel->blocks[i]->condition);
  IR_EACH_VALUE(kernel, value) {
    if (ir_has(value, IR_EFFECTS | IR_HINT)) mark_used(&m, value);
  }
  while (m.pending_count) {
    const ir_value *value = m.pending[--m.pending_count];
    for (int i = 0; i < value->count; i++) mark_used(&m, value->args[i]);
  }
  IR_EACH_VALUE(kernel, value) {
    if (!m.used[value->id]) ir_remove(value);
  }
}

void ir_clean(ir_kernel *kernel) {
  bool edges_changed = true;
  for (bool changed = true; changed || edges_changed;) {
    if (edges_changed) ir_analyse_flow(kernel);
    changed = edges_changed = false;
    for (int i = 0; i < kernel->block_count; i++) {
      changed |= fold_block(kernel, kernel->blocks[i]);
      edges_changed |= fold_exit(kernel->blocks[i]);
    }
  }
  remove_unused(kernel);
  for (int i = 0; i < kernel->block_count; i++) {
    ir_block *block = kernel->blocks[i];
    while (block->exit == IR_JUMP && block->successors[0]->predecessor_count == 1) {
      ir_absorb_successor(block);
      edges_changed = true;
    }
  }
  if (edges_changed) ir_analyse_flow(kernel);
}

void ir_renumber(ir_kernel *kernel) {
  int count = kernel->value_count;
  ir_value **by_id = (ir_value **)ir_scratch(kernel, (size_t)count, sizeof(ir_value *));
  for (int i = 0; i < kernel->leaf_count; i++) by_id[kernel->leaves[i]->id] = kernel->leaves[i];
  IR_EACH_VALUE(kernel, value) {
    by_id[value->id] = value;
    for (int i = 0; i < value->count; i++) by_id[value->args[i]->id] = value->args[i];
  }
  kernel->value_count = 0;
  for (int id = 0; id < count; id++)
    if (by_id[id]) by_id[id]->id = kernel->value_count++;
  memset((void *)kernel->integers, 0, sizeof kernel->integers);
}
