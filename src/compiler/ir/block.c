// Makes blocks, and edits the edges between them.
#include "compiler/ir/ir.h"

#include <string.h>

ir_block *ir_new_block(ir_kernel *kernel) {
  ir_block *block = IR_NEW(kernel, ir_block, 1);
  block->id = kernel->block_count;
  IR_PUSH(kernel, kernel->blocks, kernel->block_count, kernel->block_capacity, block);
  return block;
}

ir_value *ir_first_statement(const ir_block *block) {
  ir_value *value = block->first;
  while (value && value->op == IR_PHI) value = value->next;
  return value;
}

void ir_add_predecessor(ir_kernel *kernel, ir_block *block, ir_block *predecessor) {
  IR_PUSH(kernel, block->predecessors, block->predecessor_count, block->predecessor_capacity,
          predecessor);
}

void ir_add_phi_operand(ir_kernel *kernel, ir_value *phi, ir_value *operand) {
  ir_value **args = IR_NEW(kernel, ir_value *, phi->count + 1);
  for (int i = 0; i < phi->count; i++) args[i] = phi->args[i];
  args[phi->count++] = operand;
  phi->args = args;
}

static void add_edge(ir_kernel *kernel, ir_block *from, int which, ir_block *to) {
  from->successors[which] = to;
  ir_add_predecessor(kernel, to, from);
}

void ir_jump(ir_kernel *kernel, ir_block *from, ir_block *to) {
  from->exit = IR_JUMP;
  from->condition = NULL;
  add_edge(kernel, from, 0, to);
}

void ir_branch(ir_kernel *kernel, ir_block *from, ir_value *condition, ir_block *yes,
               ir_block *no) {
  from->exit = IR_BRANCH;
  from->condition = condition;
  add_edge(kernel, from, 0, yes);
  add_edge(kernel, from, 1, no);
}

void ir_branch_off(ir_kernel *kernel, ir_block *from, ir_value *condition, bool truth,
                   ir_block *other) {
  ir_block *onward = from->successors[0];
  from->exit = IR_BRANCH;
  from->condition = condition;
  from->successors[0] = truth ? other : onward;
  from->successors[1] = truth ? onward : other;
  for (int p = 0; p < other->predecessor_count; p++)
    if (other->predecessors[p] == from) return;
  ir_add_predecessor(kernel, other, from);
}

int ir_edge_index(const ir_block *from, const ir_block *to) {
  int index = 0;
  while (to->predecessors[index] != from) index++;
  return index;
}

void ir_remove_edge(ir_block *from, ir_block *to) {
  int index = ir_edge_index(from, to);
  size_t after = (size_t)(--to->predecessor_count - index);
  memmove(to->predecessors + index, to->predecessors + index + 1, after * sizeof(ir_block *));
  IR_EACH_PHI(to, phi) {
    memmove(phi->args + index, phi->args + index + 1, after * sizeof(ir_value *));
    phi->count--;
  }
}

ir_block *ir_split_edge(ir_kernel *kernel, ir_block *from, ir_block *to, ir_block *middle) {
  if (!middle) middle = ir_new_block(kernel);
  to->predecessors[ir_edge_index(from, to)] = middle;
  add_edge(kernel, from, from->successors[0] == to ? 0 : 1, middle);
  middle->id = from->id;
  middle->exit = IR_JUMP;
  middle->successors[0] = to;
  middle->location = to->location;
  return middle;
}

void ir_move_exit(ir_block *from, ir_block *to) {
  to->exit = from->exit;
  to->condition = from->condition;
  to->location = from->location;
  for (int s = 0; s < ir_successor_count(from); s++) {
    ir_block *next = to->successors[s] = from->successors[s];
    next->predecessors[ir_edge_index(from, next)] = to;
  }
  from->exit = IR_OPEN;
}

ir_block *ir_split_before(ir_kernel *kernel, ir_value *first) {
  ir_block *head = first->block, *rest = ir_new_block(kernel);
  for (ir_value *value = first, *next; value; value = next) {
    next = value->next;
    ir_remove(value);
    ir_insert(rest, NULL, value);
  }
  ir_move_exit(head, rest);
  return rest;
}

void ir_absorb_successor(ir_block *block) {
  ir_block *next = block->successors[0];
  while (next->first && next->first->op == IR_PHI) ir_replace(next->first, next->first->args[0]);
  while (next->first) {
    ir_value *value = next->first;
    ir_remove(value);
    ir_insert(block, NULL, value);
  }
  ir_move_exit(next, block);
}
