// Copies code: a run of statements, as unrolling does, or a set of blocks, as loop versioning does.
#include "compiler/ir/ir.h"

// A block that was put on an edge shares its id with another, so the original is kept too.
struct ir_block_copy {
  const ir_block *original;
  ir_block *copy;
};

ir_copier ir_new_copier(ir_kernel *kernel) {
  return (ir_copier){.kernel = kernel,
                     .value_count = kernel->value_count,
                     .block_count = kernel->block_count,
                     .values = IR_NEW(kernel, ir_value *, kernel->value_count),
                     .blocks = IR_NEW(kernel, struct ir_block_copy, kernel->block_count)};
}

ir_value *ir_copied_value(const ir_copier *copier, ir_value *value) {
  ir_value *copy = value->id < copier->value_count ? copier->values[value->id] : NULL;
  return copy ? copy : value;
}

ir_block *ir_copied_block(const ir_copier *copier, ir_block *block) {
  bool has_copy = block->id < copier->block_count && copier->blocks[block->id].original == block;
  return has_copy ? copier->blocks[block->id].copy : block;
}

static ir_value *append_copy(ir_copier *copier, const ir_value *value, ir_block *into) {
  ir_value *copy = copier->values[value->id] = ir_copy(copier->kernel, value);
  ir_insert(into, NULL, copy);
  return copy;
}

static void use_copies(const ir_copier *copier, ir_value *user) {
  for (int i = 0; i < user->count; i++) user->args[i] = ir_copied_value(copier, user->args[i]);
}

void ir_copy_statement(ir_copier *copier, const ir_value *value, ir_block *into) {
  use_copies(copier, append_copy(copier, value, into));
}

void ir_copy_statements(ir_copier *copier, const ir_block *block, ir_block *into) {
  for (const ir_value *value = ir_first_statement(block); value; value = value->next)
    ir_copy_statement(copier, value, into);
}

static void copy_contents(ir_copier *copier, const ir_block *block) {
  ir_block *copy = ir_new_block(copier->kernel);
  copier->blocks[block->id] = (struct ir_block_copy){block, copy};
  copy->exit = block->exit;
  copy->location = block->location;
  copy->counted = block->counted;
  copy->iterates = block->iterates;
  copy->cold = block->cold;
  for (const ir_value *value = block->first; value; value = value->next)
    append_copy(copier, value, copy);
}

static void copy_way_out(const ir_copier *copier, ir_block *from, ir_block *to) {
  int edge = ir_edge_index(from, to);
  ir_add_predecessor(copier->kernel, to, ir_copied_block(copier, from));
  IR_EACH_PHI(to, phi) {
    ir_add_phi_operand(copier->kernel, phi, ir_copied_value(copier, phi->args[edge]));
  }
}

static void link_copy(const ir_copier *copier, ir_block *block) {
  ir_block *copy = ir_copied_block(copier, block);
  for (ir_value *value = copy->first; value; value = value->next) use_copies(copier, value);
  if (block->exit == IR_BRANCH) copy->condition = ir_copied_value(copier, block->condition);
  for (int p = 0; p < block->predecessor_count; p++)
    ir_add_predecessor(copier->kernel, copy, ir_copied_block(copier, block->predecessors[p]));
  for (int s = 0; s < ir_successor_count(block); s++) {
    ir_block *to = block->successors[s];
    copy->successors[s] = ir_copied_block(copier, to);
    if (copy->successors[s] == to) copy_way_out(copier, block, to);
  }
}

// A phi may use a value that comes after it, so all are copied before any is linked.
void ir_copy_blocks(ir_copier *copier, ir_block *const *blocks, int count) {
  for (int i = 0; i < count; i++) copy_contents(copier, blocks[i]);
  for (int i = 0; i < count; i++) link_copy(copier, blocks[i]);
}
