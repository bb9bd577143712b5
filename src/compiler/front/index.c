// mw.index(): a thread's place in the shape of the launch's `over`. The lengths are hidden
// arguments, and the launch's abi_spread says how the grid lies over them.
//
//   over = {a, b, c, d}     x is the index along d, and y along c; z is split into those of a and b
#include "compiler/front/argument.h"
#include "compiler/front/host.h"

static ir_value *query(front *f, ir_op op, int axis) {
  return ir_query(f->kernel, op, IR_I64, axis);
}

static ir_value *compute(front *f, ir_op op, ir_value *a, ir_value *b) {
  return front_op2(f, op, IR_I64, a, b);
}

static ir_value *along(front *f, int axis, ir_value *block) {
  return compute(f, IR_ADD, compute(f, IR_MUL, block, query(f, IR_BLOCK_DIM, axis)),
                 query(f, IR_THREAD_IDX, axis));
}

// Takes the last digit, of base `size`, off a number. No thread runs if a size is 0, but only the
// maximum shows that to the passes.
static ir_value *take_digit(front *f, ir_value **number, ir_value *size) {
  size = compute(f, IR_MAX, size, front_i64(f, 1));
  ir_value *digit = compute(f, IR_FLOOR_MOD, *number, size);
  *number = compute(f, IR_FLOOR_DIV, *number, size);
  return digit;
}

static ir_value *blocks_for(front *f, ir_value *length, int axis) {
  ir_value *block = query(f, IR_BLOCK_DIM, axis);
  ir_value *padded = compute(f, IR_ADD, length, compute(f, IR_SUB, block, front_i64(f, 1)));
  return compute(f, IR_FLOOR_DIV, padded, block);
}

static void end_unless_below(front *f, ir_value *index, ir_value *length) {
  front_state *past = front_fork(f, front_op2(f, IR_LT, IR_BOOL, index, length));
  past->block->exit = IR_RETURN;
  past->block->location = f->location;
}

static ir_value **take_lengths(front *f, int rank) {
  ir_value **lengths = f->captures->lengths;
  for (int axis = 0, number; axis < rank && !lengths[axis]; axis++) {
    const char *name = rank == 1 ? "over" : ir_format(f->kernel, "over%d", axis);
    lengths[axis] = front_defer_scalar(f, COMPILER_LENGTH, name, true, &number).ir;
  }
  return lengths;
}

front_list front_trim(front *f) {
  const compiler_request *request = f->kernel->request;
  int rank = request->over_rank, spread = (int)request->facts.spread;
  ir_value **lengths = take_lengths(f, rank), *blocks_left = query(f, IR_BLOCK_IDX, 0);
  front_list indices = front_new_list(f, rank);
  int spread_axes = spread == ABI_SPREAD_THREADS ? 1 : rank < 3 ? rank : 3, axis = rank - 1;
  ir_value *rest = NULL;
  for (int n = 0; n < spread_axes; n++) {
    bool is_last = n == spread_axes - 1;
    ir_value *block = spread != ABI_SPREAD_BLOCKS ? query(f, IR_BLOCK_IDX, n)
                      : is_last                   ? blocks_left
                                : take_digit(f, &blocks_left, blocks_for(f, lengths[axis], n));
    rest = along(f, n, block);
    if (!is_last) indices.values[axis--] = front_scalar(rest);
  }
  for (; axis > 0; axis--) indices.values[axis] = front_scalar(take_digit(f, &rest, lengths[axis]));
  indices.values[0] = front_scalar(rest);
  // A remainder is never past the edge. Its test is for the passes, which learn from it.
  for (axis = rank - 1; axis >= 0; axis--)
    end_unless_below(f, indices.values[axis].ir, lengths[axis]);
  return indices;
}

front_list front_index(front *f) {
  if (!f->kernel->request->over_rank)
    front_refuse(f, "mw.index needs a launch config with 'over', such as {over = buffer}; with a "
                    "grid or a cover, use mw.global_x");
  f->flags |= ABI_USES_INDEX;
  const bytecode_instruction *in = &f->frame->code->code[f->frame->at];
  int kept = in->op == BYTECODE_CALL ? in->results : 0;
  if (kept > 0 && kept < f->kernel->request->over_rank && !f->captures->kept_axes) {
    f->captures->kept_axes = kept;
    f->captures->dropped_at = f->location;
  }
  return front_trim(f);
}
