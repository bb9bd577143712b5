// Keeps GCC from seeing that part of an index is a truth value. When it vectorises `x[b ? 0 : 1]`,
// GCC 12 takes the bytes of the comparison's mask for the offsets, and reads outside the array.
#include "compiler/emit/c/cgen.h"

// Whether a C compiler could turn it into a comparison that is converted to an integer.
static bool may_be_truth_value(const ir_value *value) {
  switch (value->op) {
  case IR_PHI: return !ir_is_header(value->block);
  case IR_CONVERT: return value->args[0]->type == IR_BOOL;
  case IR_LOAD: return value->args[0]->space == IR_LOCAL; // the array may become variables
  case IR_QUOTIENT:                                       // by over half of the range
    return value->type == IR_U32 && ir_is_constant(value->args[1]) &&
           (uint32_t)value->args[1]->integer > INT32_MAX;
  case IR_SELECT:
  case IR_SHIFT:
  case IR_MIN:
  case IR_MAX: return true;
  default: return false;
  }
}

void cgen_find_opaque(cgen *c) {
  int values = c->kernel->value_count, count = 0;
  bool *seen = IR_NEW(c->kernel, bool, values);
  const ir_value **pending = IR_NEW(c->kernel, const ir_value *, 2 * values);
  c->opaque = IR_NEW(c->kernel, bool, values);
  IR_EACH_VALUE(c->kernel, load) {
    if (load->op == IR_LOAD || load->op == IR_PREFETCH) pending[count++] = load;
  }
  while (count) {
    const ir_value *user = pending[--count];
    for (int i = 0; i < user->count; i++) {
      const ir_value *part = user->args[i];
      if (!part->block || !ir_is_integer(part->type) || seen[part->id]) continue;
      seen[part->id] = true;
      c->opaque[part->id] = may_be_truth_value(part);
      if (!c->opaque[part->id]) pending[count++] = part;
    }
  }
}

const char *cgen_opaque_suffix(const cgen *c, const ir_value *value) {
  return c->opaque[value->id] ? " ^ mw_nothing" : "";
}
