// Edits that several passes make.
#include "compiler/opt/pass.h"

ir_value *pass_insert(ir_kernel *kernel, ir_value *at, ir_op op, ir_type type, ir_value *a,
                      ir_value *b) {
  ir_value *value = ir_new(kernel, op, type, b ? 2 : 1, (ir_value *[]){a, b});
  value->location = at->location;
  ir_insert(at->block, at, value);
  return value;
}

ir_value *pass_append(ir_kernel *kernel, ir_block *block, ir_op op, ir_type type, ir_value *a,
                      ir_value *b) {
  ir_value *value = ir_new(kernel, op, type, b ? 2 : 1, (ir_value *[]){a, b});
  value->location = block->location;
  ir_insert(block, NULL, value);
  return value;
}

void pass_rewrite(ir_value *value, ir_op op, ir_value *a, ir_value *b) {
  value->op = op;
  value->no_wrap = false;
  value->count = b ? 2 : 1;
  value->args[0] = a;
  if (b) value->args[1] = b;
}

void pass_convert_operand(ir_kernel *kernel, ir_value *value, int index, ir_type type) {
  ir_value *operand = value->args[index];
  if (operand->type == type) return;
  ir_value *converted = ir_new(kernel, IR_CONVERT, type, 1, &operand);
  ir_value *folded = ir_fold(kernel, converted);
  value->args[index] = folded ? folded : converted;
  if (folded) return;
  if (value->op == IR_PHI) {
    ir_block *from = value->block->predecessors[index];
    converted->location = from->location;
    ir_insert(from, NULL, converted);
  } else {
    converted->location = value->location;
    ir_insert(value->block, value, converted);
  }
}

ir_block **pass_preorder(ir_kernel *kernel) {
  ir_block **order = IR_NEW(kernel, ir_block *, kernel->block_count);
  for (int i = 0; i < kernel->block_count; i++) order[kernel->blocks[i]->enter] = kernel->blocks[i];
  return order;
}

bool pass_has_checks(const ir_kernel *kernel) {
  IR_EACH_VALUE(kernel, value)
    if (ir_has(value, IR_CHECKS)) return true;
  return false;
}

bool pass_is_read_only(const ir_kernel *kernel, const ir_value *pointer) {
  while (pointer->op == IR_RECAST || pointer->op == IR_ADVANCE) pointer = pointer->args[0];
  if (pointer->op != IR_PARAM) return pointer->space == IR_TABLE;
  return kernel->request->facts.distinct && !(kernel->access[pointer->param.arg] & ABI_WRITES);
}

bool pass_are_apart(const ir_kernel *kernel, const ir_value *a, const ir_value *b) {
  if (a->space != b->space) return true;
  if (a == b || !ir_has(a, IR_LEAF) || !ir_has(b, IR_LEAF)) return false;
  return a->op == IR_PARAM ? kernel->request->facts.distinct : a->array->count || b->array->count;
}

static bool has_modest_operand(const ir_value *value) {
  enum { MAX_OFFSET = 1 << 20 };
  const ir_value *operand = value->args[1];
  return ir_is_constant(operand) && operand->integer > -MAX_OFFSET && operand->integer < MAX_OFFSET;
}

pass_place pass_place_of(ir_value *index) {
  enum { MAX_STEPS = 24 };
  pass_place found = {index, 0};
  for (int i = 0; i < MAX_STEPS; i++) {
    const ir_value *value = found.base;
    if ((value->op == IR_ADD || value->op == IR_SUB) && has_modest_operand(value))
      found.offset += value->op == IR_ADD ? value->args[1]->integer : -value->args[1]->integer;
    else if (value->op != IR_CONVERT || !ir_is_integer(value->args[0]->type))
      break;
    found.base = value->args[0];
  }
  return found;
}

bool pass_can_speculate(const ir_value *value) {
  switch (value->op) {
  case IR_QUOTIENT:
  case IR_REMAINDER: return ir_is_constant(value->args[1]) && value->args[1]->integer > 0;
  case IR_SHL:
  case IR_SHR:
  case IR_SAR: return ir_is_constant(value->args[1]); // a test may be what bounds the count
  case IR_SHIFT: return !value->direction;            // or what gives it its sign
  case IR_DIV:
  case IR_MATH: return false;
  default: return ir_has(value, IR_PURE) && !ir_has(value, IR_GUARDED);
  }
}

ir_block *pass_next_in_loop(ir_block *const *order, const ir_block *header, const ir_block *block) {
  for (int i = block->enter + 1; i <= header->leave; i = order[i]->leave + 1)
    if (ir_in_loop(order[i], header)) return order[i];
  return NULL;
}
