// Checks that the IR keeps its rules, so that a faulty pass is named before an emitter meets it.
#include "compiler/ir/ir.h"

#include <string.h>

static bool operands_have(const ir_value *value, int first, ir_type type) {
  for (int i = first; i < value->count; i++)
    if (value->args[i]->type != type) return false;
  return true;
}

static bool compares_soundly(const ir_value *value) {
  ir_type a = value->args[0]->type, b = value->args[1]->type;
  return a == b || (a == IR_I64 && b == IR_F64) || (a == IR_F64 && b == IR_I64);
}

static bool is_well_typed(const ir_value *value) {
  ir_value *const *args = value->args;
  switch (value->op) {
  case IR_EQ:
  case IR_NE:
  case IR_LT:
  case IR_LE: return value->type == IR_BOOL && compares_soundly(value);
  case IR_BELOW:
  case IR_CHECK_INDEX:
    return ir_is_integer(args[0]->type) && operands_have(value, 1, args[0]->type);
  case IR_ADD_OVERFLOWS: return operands_have(value, 0, IR_I64);
  case IR_SHIFT:
  case IR_SHL:
  case IR_SHR:
  case IR_SAR: return args[0]->type == value->type && ir_is_integer(args[1]->type);
  case IR_SELECT: return args[0]->type == IR_BOOL && operands_have(value, 1, value->type);
  case IR_CONVERT: return ir_is_float(value->type) || !ir_is_float(args[0]->type);
  case IR_LOAD:
  case IR_STORE:
  case IR_LOAD_VECTOR:
  case IR_STORE_VECTOR:
  case IR_PREFETCH:
  case IR_ATOMIC: return args[0]->type == IR_POINTER && ir_is_integer(args[1]->type);
  case IR_SHUFFLE:
  case IR_REDUCE: return args[0]->type == value->type;
  case IR_CHECK: return args[0]->type == IR_BOOL;
  case IR_POPCOUNT:
  case IR_CLZ:
  case IR_TRUNCATE:
  case IR_NARROW:
  case IR_BITCAST: return true;
  case IR_HALF_BITS: return value->type == IR_U32 && ir_is_float(args[0]->type);
  case IR_HALF_VALUE: return value->type == IR_F32 && args[0]->type == IR_U32;
  case IR_PACKED:
  case IR_PAIR:
  case IR_PAIR_PART:
    return value->type == IR_F32 && operands_have(value, 0, IR_F32) &&
           (value->dtype == BASE_F16 || value->dtype == BASE_BF16);
  case IR_SCANNED: return args[0]->op == IR_REDUCE && args[0]->type == value->type;
  case IR_ROUND_TO_ODD: return value->type == IR_F32 && ir_is_integer(args[0]->type);
  case IR_RECAST:
  case IR_ALIGNMENT: return args[0]->type == IR_POINTER;
  case IR_ADVANCE: return args[0]->type == IR_POINTER && ir_is_integer(args[1]->type);
  case IR_BYTES: return value->type == IR_I64 && operands_have(value, 0, IR_I32);
  case IR_DISTANCE: return value->type == IR_I64 && operands_have(value, 0, IR_POINTER);
  case IR_ELEMENT: return args[0]->type == IR_VECTOR;
  default:
    return (value->op != IR_PHI && !ir_has(value, IR_PURE)) || operands_have(value, 0, value->type);
  }
}

// `seen` marks the values that come before this point in the order of the blocks.
static bool is_available(const ir_value *value, const ir_block *block, const bool *seen) {
  if (value->replacement) return false;
  return ir_has(value, IR_LEAF) ||
         (value->block && (!seen || seen[value->id]) && ir_dominates(value->block, block));
}

static bool has_its_operands(const ir_value *value) {
  int wanted = ir_ops[value->op].operands;
  if (value->op == IR_PHI) wanted = value->block->predecessor_count;
  if (value->op == IR_MATH) wanted = ir_maths[value->math].operands;
  if (value->op == IR_PACKED) wanted = ir_ops[value->each].operands;
  return wanted == IR_VARIADIC || value->count == wanted;
}

static const char *check_value(const ir_value *value, const ir_block *block, const bool *seen) {
  bool is_phi = value->op == IR_PHI;
  if (value->block != block || ir_has(value, IR_LEAF)) return "is in the wrong block";
  if (is_phi && value->previous && value->previous->op != IR_PHI) return "follows other values";
  if (!has_its_operands(value)) return "has too many or few operands";
  if (ir_has(value, IR_INTRINSIC) && (!value->intrinsic || value->intrinsic->op != value->op))
    return "names an intrinsic of another family";
  for (int i = 0; i < value->count; i++)
    if (!is_available(value->args[i], is_phi ? block->predecessors[i] : block,
                      is_phi ? NULL : seen))
      return "has an operand that does not dominate it";
  return is_well_typed(value) ? NULL : "has an operand of the wrong type";
}

static int count_edges(const ir_block *from, const ir_block *to) {
  int count = 0;
  for (int p = 0; p < to->predecessor_count; p++) count += to->predecessors[p] == from;
  return count;
}

static const char *check_edges(const ir_block *block, const bool *seen) {
  if (block->exit == IR_OPEN) return "has no exit";
  if (block->exit == IR_BRANCH &&
      (block->condition->type != IR_BOOL || !is_available(block->condition, block, seen) ||
       block->successors[0] == block->successors[1]))
    return "has a malformed branch";
  for (int s = 0; s < ir_successor_count(block); s++) {
    const ir_block *to = block->successors[s];
    if (count_edges(block, to) != 1) return "is not listed once by a successor";
    if (ir_is_back_edge(block, to) && !ir_dominates(to, block))
      return "jumps into the middle of a loop";
  }
  for (int p = 0; p < block->predecessor_count; p++) {
    const ir_block *from = block->predecessors[p];
    int count = ir_successor_count(from);
    if (!count || (from->successors[0] != block && from->successors[count - 1] != block))
      return "lists a predecessor that does not lead to it";
  }
  return NULL;
}

static _Noreturn void fail(ir_kernel *kernel, const char *stage, const char *what, int id,
                           const char *problem) {
  ir_fail(kernel, BASE_INVALID,
          ir_format(kernel, "internal error in the compiler: after %s, %s %d %s", stage, what, id,
                    problem));
}

void ir_verify(ir_kernel *kernel, const char *stage) {
  bool *seen = IR_NEW(kernel, bool, kernel->value_count);
  for (int i = 0; i < kernel->block_count; i++) {
    const ir_block *block = kernel->blocks[i];
    for (const ir_value *value = block->first; value; value = value->next) {
      const char *problem = check_value(value, block, seen);
      if (problem) fail(kernel, stage, ir_ops[value->op].name, value->id, problem);
      seen[value->id] = true;
    }
    const char *problem = check_edges(block, seen);
    if (problem) fail(kernel, stage, "block", block->id, problem);
  }
}

void ir_inspect(ir_kernel *kernel, const char *stage) {
  const char *wanted = kernel->inspection;
  if (!wanted) return;
  if (strcmp(wanted, "dump") == 0 || strcmp(wanted, stage) == 0) ir_dump(kernel, stage);
  ir_verify(kernel, stage);
}
