// What passes ask about a loop: its way in, its invariants and its counters.
#include "compiler/ir/ir.h"

int ir_sole_entry(const ir_block *block) {
  int entry = -1;
  for (int p = 0; p < block->predecessor_count; p++) {
    if (ir_is_back_edge(block->predecessors[p], block)) continue;
    if (entry >= 0) return -1;
    entry = p;
  }
  return entry;
}

bool ir_is_invariant(const ir_value *value, const ir_block *header) {
  return !value->block || !ir_in_loop(value->block, header);
}

static ir_value *step_of(const ir_value *next, const ir_value *phi) {
  if (next->op != IR_ADD && next->op != IR_SUB) return NULL;
  if (next->args[0] == phi) return next->args[1];
  return next->op == IR_ADD && next->args[1] == phi ? next->args[0] : NULL;
}

bool ir_find_counter(const ir_value *phi, ir_counter *counter) {
  int entry = phi->op == IR_PHI && phi->count == 2 ? ir_sole_entry(phi->block) : -1;
  if (entry < 0) return false;
  ir_value *next = phi->args[1 - entry], *step = step_of(next, phi);
  if (!step) return false;
  *counter = (ir_counter){entry, phi->args[entry], next, step, 0};
  if (ir_is_constant(step) && ir_is_integer(step->type) && step->integer != INT64_MIN)
    counter->gain = next->op == IR_ADD ? step->integer : -step->integer;
  return true;
}
