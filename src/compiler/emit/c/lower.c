// Rewrites the IR into what the C dialect writes.
#include "compiler/emit/c/cgen.h"

ir_value *cgen_insert(cgen *c, ir_block *block, ir_value *before, ir_op op, ir_type type, int count,
                      ir_value *const *args) {
  ir_value *value = ir_new(c->kernel, op, type, count, args);
  ir_insert(block, before, value);
  return value;
}

// A vector's index is a multiple of its length, so adding to it cannot wrap.
static ir_value *element_index(cgen *c, ir_value *access, int element) {
  ir_value *first = access->args[1];
  ir_value *args[] = {first, ir_integer(c->kernel, first->type, element)};
  ir_value *index = cgen_insert(c, access->block, access, IR_ADD, first->type, 2, args);
  index->no_wrap = true;
  return index;
}

static void split_vector(cgen *c, ir_value *value) {
  if (value->op == IR_ELEMENT) {
    ir_value *load = value->args[0];
    ir_value *args[] = {load->args[0], element_index(c, load, value->element)};
    ir_replace(value, cgen_insert(c, load->block, load, IR_LOAD, value->type, 2, args));
    return;
  }
  for (int i = 2; i < value->count; i++) {
    ir_value *args[] = {value->args[0], element_index(c, value, i - 2), value->args[i]};
    cgen_insert(c, value->block, value, IR_STORE, IR_VOID, 3, args);
  }
  ir_remove(value);
}

// A block runs on one processor, launches do not overlap, and a thread that polls yields anyway.
static bool is_idle_fence(const ir_value *value) {
  if (value->op != IR_FENCE) return false;
  return value->intrinsic->scope == SCOPE_THREAD || value->intrinsic->scope == SCOPE_BLOCK;
}

void cgen_lower(cgen *c) {
  ir_kernel *kernel = c->kernel;
  for (int i = 0; i < kernel->leaf_count; i++) {
    ir_value *leaf = kernel->leaves[i];
    if (leaf->op == IR_BLOCK_DIM && c->threads)
      ir_replace(leaf, ir_integer(kernel, leaf->type, c->size[leaf->axis]));
    else if (leaf->op == IR_THREAD_IDX && c->size[leaf->axis] == 1)
      ir_replace(leaf, ir_integer(kernel, leaf->type, 0));
  }
  IR_EACH_VALUE(kernel, value) {
    if (value->op == IR_ELEMENT || value->op == IR_STORE_VECTOR)
      split_vector(c, value);
    else if (is_idle_fence(value) ||
             (value->op == IR_POLL && !cgen_may_wait(c, value->block->loop)))
      ir_remove(value);
  }
  ir_clean(kernel);
  ir_inspect(kernel, "lower");
}

static ir_value *negate(cgen *c, ir_value *user, ir_value *operand) {
  return cgen_insert(c, user->block, user, IR_NEG, user->type, 1, &operand);
}

static void fuse(cgen *c, ir_value *sum, int side) {
  ir_value *product = sum->args[side], **args = IR_NEW(c->kernel, ir_value *, 3);
  args[0] = product->args[0];
  args[1] = product->args[1];
  args[2] = sum->args[!side];
  // x * y - z is x * y + -z, and z - x * y is -x * y + z.
  int subtracted = side == 0 ? 2 : 0;
  if (sum->op == IR_SUB) args[subtracted] = negate(c, sum, args[subtracted]);
  ir_remove(product);
  sum->op = IR_MULTIPLY_ADD;
  sum->args = args;
  sum->count = 3;
}

void cgen_fuse(cgen *c) {
  if (c->kernel->request->exact) return;
  int *uses = IR_NEW(c->kernel, int, c->kernel->value_count);
  IR_EACH_VALUE(c->kernel, value) {
    for (int i = 0; i < value->count; i++) uses[value->args[i]->id]++;
  }
  IR_EACH_VALUE(c->kernel, sum) {
    bool adds = (sum->op == IR_ADD || sum->op == IR_SUB) && ir_is_float(sum->type);
    for (int side = 0; adds && side < 2; side++) {
      const ir_value *product = sum->args[side];
      if (product->op != IR_MUL || product->block != sum->block || uses[product->id] > 1) continue;
      fuse(c, sum, side);
      break;
    }
  }
  ir_inspect(c->kernel, "fuse");
}
