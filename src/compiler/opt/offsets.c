// Moves the constants in an index to its outside, so that neighbours share the rest of it:
// (y + 1) * width + (x - 1) becomes (y * width + x) + width - 1. This holds in wrapping arithmetic.
#include "compiler/opt/pass.h"

enum { MAX_DEPTH = 5 };

// A value as base + step + constant, where the step is the same in every thread. NULL is 0.
typedef struct {
  ir_value *base, *step;
  uint64_t constant;
} parts;

typedef struct {
  ir_kernel *kernel;
  ir_value *at; // new values go before it
} splitter;

static ir_value *combine(const splitter *s, ir_op op, ir_value *a, ir_value *b) {
  if (!b) return a;
  if (a) return pass_insert(s->kernel, s->at, op, IR_I64, a, b);
  return op == IR_SUB ? pass_insert(s->kernel, s->at, IR_NEG, IR_I64, b, NULL) : b;
}

static ir_value *constant(const splitter *s, uint64_t bits) {
  return bits ? ir_integer(s->kernel, IR_I64, (int64_t)bits) : NULL;
}

static bool is_factor(const ir_value *value) {
  return value->op == IR_PARAM || ir_is_constant(value);
}

static parts split(const splitter *s, ir_value *value, int depth) {
  value = ir_resolve(value);
  parts whole = {.base = value};
  if (ir_is_constant(value)) return (parts){.constant = (uint64_t)value->integer};
  bool scales = value->op == IR_MUL && is_factor(value->args[1]);
  if (depth == 0 || !(scales || value->op == IR_ADD || value->op == IR_SUB)) return whole;
  parts a = split(s, value->args[0], depth - 1);
  parts b = scales ? (parts){0} : split(s, value->args[1], depth - 1);
  if (!a.step && !a.constant && !b.step && !b.constant) return whole;
  if (!scales)
    return (parts){combine(s, value->op, a.base, b.base), combine(s, value->op, a.step, b.step),
                   value->op == IR_ADD ? a.constant + b.constant : a.constant - b.constant};

  ir_value *factor = value->args[1];
  if (ir_is_constant(factor)) {
    a.constant *= (uint64_t)factor->integer;
  } else {
    a.step = combine(s, IR_ADD, a.step, constant(s, a.constant));
    a.constant = 0;
  }
  if (a.base) a.base = combine(s, IR_MUL, a.base, factor);
  if (a.step) a.step = combine(s, IR_MUL, a.step, factor);
  return a;
}

static ir_value *join_parts(const splitter *s, parts index) {
  ir_value *sum = combine(s, IR_ADD, index.base, index.step);
  return combine(s, IR_ADD, sum, constant(s, index.constant));
}

ir_value *pass_regroup(ir_kernel *kernel, ir_value *at, ir_value *index) {
  const splitter s = {kernel, at};
  parts found = split(&s, index, MAX_DEPTH);
  return found.base ? join_parts(&s, found) : index;
}

bool pass_offsets(ir_kernel *kernel) {
  int count = kernel->value_count;
  bool replaced = false; // perhaps by an old value, which the first release left to a later pass
  IR_EACH_VALUE(kernel, access) {
    if (!ir_has(access, IR_ACCESS) || access->args[1]->op != IR_ADD || !access->args[1]->block)
      continue;
    splitter s = {kernel, access->args[1]};
    parts index = split(&s, s.at, MAX_DEPTH);
    if (!index.base || index.base == s.at || (index.base == s.at->args[0] && !index.step)) continue;
    ir_replace(s.at, join_parts(&s, index));
    replaced = true;
  }
  return kernel->value_count > count || (replaced && !pass_as_released(kernel));
}
