// Last changes to the IR, for the sake of the CUDA dialect's readers: people, and NVRTC.
#include "compiler/emit/cuda/cuda.h"

#include <float.h>
#include <math.h>

enum { FEW_WAYS_IN = 8 };

static bool is_zero(const ir_value *value) {
  return ir_is_constant(value) && ir_is_float(value->type) && value->number == 0;
}

// NVRTC looks through what changes only a float's width or sign.
static const ir_value *root_of(const ir_value *value) {
  while ((value->op == IR_CONVERT || value->op == IR_NEG) && ir_is_float(value->args[0]->type))
    value = value->args[0];
  return value;
}

// By id, the roots of the floats that a phi or a select may exchange for a zero, and the tests that
// decide it, since NVRTC may find two values to be one.
static bool *find_beside_zero(ir_kernel *kernel) {
  bool *marks = IR_NEW(kernel, bool, kernel->value_count);
  IR_EACH_VALUE(kernel, value) {
    if (value->op != IR_PHI && value->op != IR_SELECT) continue;
    bool any = false;
    for (int i = 0; i < value->count; i++) any |= is_zero(value->args[i]);
    if (!any) continue;
    for (int i = 0; i < value->count; i++) marks[root_of(value->args[i])->id] = true;
    const ir_block *block = value->block;
    if (value->op == IR_PHI && !ir_is_header(block) && block->dominator->exit == IR_BRANCH)
      marks[block->dominator->condition->id] = true;
  }
  return marks;
}

// NVRTC takes `x < 0 ? x : 0` for a minimum, which differs when x is -0.0. It leaves alone the same
// test against the float next to zero. For `0 < x ? x : 0` its maximum is right.
static void keep_signs_of_zero(ir_kernel *kernel) {
  const bool *beside_zero = find_beside_zero(kernel);
  IR_EACH_VALUE(kernel, test) {
    if (test->op != IR_LT && test->op != IR_LE) continue;
    bool strict = test->op == IR_LT, zero_is_left = !is_zero(test->args[1]);
    ir_value **zero = &test->args[zero_is_left ? 0 : 1], *x = test->args[zero_is_left ? 1 : 0];
    if (!is_zero(*zero) || x->type != (*zero)->type || ir_is_constant(x)) continue;
    bool may_choose_zero = beside_zero[root_of(x)->id] || beside_zero[test->id];
    bool is_right_as_maximum = strict && zero_is_left && !signbit((*zero)->number);
    if (!may_choose_zero || is_right_as_maximum) continue;
    // 0 < x is least <= x, and x <= 0 is x < least. The other two have -least.
    double least = x->type == IR_F32 ? FLT_TRUE_MIN : DBL_TRUE_MIN;
    *zero = ir_number(kernel, x->type, strict == zero_is_left ? least : -least);
    test->op = strict ? IR_LE : IR_LT;
  }
}

static bool has_phis(const ir_block *block) { return block->first && block->first->op == IR_PHI; }

// An empty block that other paths jump over, as the `or 0` of `a and x[i] > 0 and x[i] or 0` is,
// would need a goto. A copy for each way in does not.
static bool is_jumped_over(const ir_block *block) {
  if (block->first || block->exit != IR_JUMP || block->predecessor_count < 2 ||
      block->predecessor_count > FEW_WAYS_IN || ir_is_header(block) ||
      block->successors[0]->predecessor_count > FEW_WAYS_IN)
    return false;
  const ir_block *next = block->successors[0];
  for (int p = 0; p < next->predecessor_count; p++)
    if (next->predecessors[p] != block && ir_dominates(block->dominator, next->predecessors[p]))
      return block->dominator->loop == block->loop;
  return false;
}

static void copy_for_each_way_in(ir_kernel *kernel, ir_block *block) {
  ir_block *next = block->successors[0];
  int edge = ir_edge_index(block, next);
  while (block->predecessor_count > 1) {
    ir_block *last = block->predecessors[block->predecessor_count - 1];
    ir_block *copy = ir_split_edge(kernel, last, block, NULL);
    ir_remove_edge(copy, block);
    ir_jump(kernel, copy, next);
    IR_EACH_PHI(next, phi) ir_add_phi_operand(kernel, phi, phi->args[edge]);
  }
}

// What a loop's one way out assigns goes after the loop, so that the test can be a `while`'s.
static void assign_after_loop(ir_kernel *kernel, ir_block *header) {
  for (int s = 0; s < 2; s++) {
    ir_block *exit = header->successors[s];
    if (!has_phis(exit) || exit->predecessor_count > FEW_WAYS_IN || ir_in_loop(exit, header))
      continue;
    int ways_out = 0;
    for (int p = 0; p < exit->predecessor_count; p++)
      ways_out += exit->predecessors[p]->dominator && ir_dominates(header, exit->predecessors[p]);
    if (ways_out == 1) ir_split_edge(kernel, header, exit, NULL);
  }
}

void emit_prepare(ir_kernel *kernel) {
  IR_EACH_VALUE(kernel, value)
    for (ir_block *loop = value->block->loop; loop && value->op == IR_ASSEMBLY; loop = loop->outer)
      loop->rolled = true;
  if (!kernel->request->fast_math) keep_signs_of_zero(kernel);
  int count = kernel->block_count;
  for (int b = 0; b < count; b++) {
    ir_block *block = kernel->blocks[b];
    if (ir_is_header(block) && block->exit == IR_BRANCH) assign_after_loop(kernel, block);
    if (is_jumped_over(block)) copy_for_each_way_in(kernel, block);
  }
  if (kernel->block_count > count) ir_analyse_flow(kernel);
}
