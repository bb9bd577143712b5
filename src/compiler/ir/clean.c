// Tidies the IR between passes.
#include "compiler/ir/ir.h"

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
  int taken = !block->condition->integer;
  ir_remove_edge(block, block->successors[!taken]);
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

static void remove_unused(ir_kernel *kernel) {
  ir_value **stack = (ir_value **)ir_scratch(kernel, (size_t)kernel->value_count,
                                             sizeof(ir_value *) + sizeof(bool));
  bool *used = (bool *)(stack + kernel->value_count);
  int depth = 0;
#define USE(value) (used[(value)->id] || (used[(value)->id] = true, stack[depth++] = (value)))
  for (int i = 0; i < kernel->block_count; i++) {
    ir_block *block = kernel->blocks[i];
    if (block->exit == IR_BRANCH) (void)USE(block->condition);
    for (ir_value *value = block->first; value; value = value->next)
      if (ir_has(value, IR_EFFECTS)) (void)USE(value);
  }
  while (depth) {
    ir_value *value = stack[--depth];
    for (int i = 0; i < value->count; i++) (void)USE(value->args[i]);
  }
#undef USE
  for (int i = 0; i < kernel->block_count; i++)
    for (ir_value *value = kernel->blocks[i]->first; value; value = value->next)
      if (!used[value->id]) ir_remove(value);
}

void ir_absorb_successor(ir_block *block) {
  ir_block *next = block->successors[0];
  while (next->first && next->first->op == IR_PHI) ir_replace(next->first, next->first->args[0]);
  while (next->first) {
    ir_value *value = next->first;
    ir_remove(value);
    ir_insert(block, NULL, value);
  }
  block->exit = next->exit;
  block->condition = next->condition;
  block->location = next->location;
  for (int s = 0; s < ir_successor_count(next); s++) {
    ir_block *to = block->successors[s] = next->successors[s];
    to->predecessors[ir_edge_index(next, to)] = block;
  }
  next->exit = IR_OPEN;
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
