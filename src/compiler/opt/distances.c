// Uses the fact that no two buffers overlap. The front end may not, since what it refuses must be
// the same for every launch.
#include "compiler/opt/pass.h"

static const ir_value *root_of(const ir_value *pointer) {
  while (pointer->op == IR_RECAST) pointer = pointer->args[0];
  return pointer;
}

bool pass_distances(ir_kernel *kernel) {
  bool changed = false;
  IR_EACH_VALUE(kernel, value) {
    if (value->op != IR_DISTANCE || !kernel->request->facts.distinct) continue;
    const ir_value *a = root_of(value->args[0]), *b = root_of(value->args[1]);
    if (a->op != IR_PARAM || b->op != IR_PARAM || a == b) continue;
    ir_replace(value, ir_integer(kernel, IR_I64, IR_FAR_APART));
    changed = true;
  }
  return changed;
}
