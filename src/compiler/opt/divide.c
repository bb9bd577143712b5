// Lua's // and % round down, and hardware rounds towards zero. This bridges the gap cheaply when
// the divisor is positive. Ranges are read before integers are narrowed, and the code is rewritten
// after, since the range analysis would make less of the new code.
#include "compiler/opt/range.h"

// What `division_facts` notes of x // y or x % y.
enum {
  POSITIVE = 1 << 0,    // 0 < y
  NONNEGATIVE = 1 << 1, // 0 <= x
  BELOW = 1 << 2,       // x < y
  NEAR = 1 << 3,        // -y <= x < 2 * y, as at a periodic edge
};

static bool is_division(const ir_value *value) {
  return ir_is_integer(value->type) &&
         (value->op == IR_FLOOR_DIV || value->op == IR_FLOOR_MOD || value->op == IR_REMAINDER);
}

void range_note_division(range_state *state, ir_value *value) {
  if (!is_division(value) || !range_proves_nonnegative(state, value->args[1])) return;
  const ir_value *x = value->args[0], *y = value->args[1];
  int mark = state->log_count;
  range_refine(state, y, (range){1, INT64_MAX}); // or a check would have ended the thread
  value->division_facts = POSITIVE;
  if (range_proves_nonnegative(state, x)) value->division_facts |= NONNEGATIVE;
  if (range_proves(state, x, 1, y)) value->division_facts |= BELOW;
  if (range_proves_scaled(state, -1, x, 0, 1, y) && range_proves_scaled(state, 1, x, 1, 2, y))
    value->division_facts |= NEAR;
  // C's % is one instruction already, and is rewritten only if comparisons alone will do.
  bool compares_alone = (value->division_facts & NONNEGATIVE) && (value->division_facts & NEAR);
  if (value->op == IR_REMAINDER && !compares_alone) value->division_facts = 0;
  range_forget(state, mark);
}

static ir_value *make(ir_kernel *kernel, ir_value *at, ir_op op, ir_value *a, ir_value *b) {
  return pass_insert(kernel, at, op, op == IR_LT ? IR_BOOL : at->type, a, b);
}

// `a < b and yes or no`
static ir_value *choose(ir_kernel *kernel, ir_value *at, ir_value *a, ir_value *b, ir_value *yes,
                        ir_value *no) {
  ir_value *args[] = {make(kernel, at, IR_LT, a, b), yes, no};
  ir_value *choice = ir_new(kernel, IR_SELECT, at->type, 3, args);
  choice->location = at->location;
  ir_insert(at->block, at, choice);
  return choice;
}

// Of x and x + y, one is in [0, y) and the other is larger when read as unsigned. So a GPU needs no
// test to tell them apart. Likewise x and x - y.
static ir_value *wrap_once(ir_kernel *kernel, ir_value *at, ir_op op, ir_value *x, ir_value *y) {
  ir_value *a = pass_insert(kernel, at, IR_CONVERT, IR_U32, x, NULL);
  ir_value *b = pass_insert(kernel, at, IR_CONVERT, IR_U32, y, NULL);
  ir_value *least =
      pass_insert(kernel, at, IR_MIN, IR_U32, a, pass_insert(kernel, at, op, IR_U32, a, b));
  return pass_insert(kernel, at, IR_CONVERT, at->type, least, NULL);
}

static ir_value *modulus_by_minima(ir_kernel *kernel, ir_value *value) {
  ir_value *x = value->args[0], *y = value->args[1];
  if (!(value->division_facts & NEAR)) x = make(kernel, value, IR_REMAINDER, x, y);
  if (!(value->division_facts & NONNEGATIVE)) x = wrap_once(kernel, value, IR_ADD, x, y);
  bool may_be_above = (value->division_facts & NEAR) && !(value->division_facts & BELOW);
  return may_be_above ? wrap_once(kernel, value, IR_SUB, x, y) : x;
}

static ir_value *modulus(ir_kernel *kernel, ir_value *value) {
  bool on_gpu = kernel->request->target == COMPILER_CUDA;
  if (on_gpu && value->type != IR_I64 && !pass_as_released(kernel))
    return modulus_by_minima(kernel, value);
  ir_value *x = value->args[0], *y = value->args[1], *rest = x;
  if (!(value->division_facts & NEAR))
    rest = make(kernel, value, IR_REMAINDER, x, y);
  else if (!(value->division_facts & BELOW))
    rest = choose(kernel, value, x, y, x, make(kernel, value, IR_SUB, x, y));
  if (value->division_facts & NONNEGATIVE) return rest;
  return choose(kernel, value, rest, ir_integer(kernel, value->type, 0),
                make(kernel, value, IR_ADD, rest, y), rest);
}

// For a negative x, ~x is not negative, and x // y is ~(~x / y).
static ir_value *quotient(ir_kernel *kernel, ir_value *value) {
  if ((value->division_facts & NONNEGATIVE) && !pass_as_released(kernel))
    return make(kernel, value, IR_QUOTIENT, value->args[0], value->args[1]);
  ir_value *x = value->args[0], *top = ir_integer(kernel, IR_I32, value->type == IR_I64 ? 63 : 31);
  ir_value *sign = make(kernel, value, IR_SAR, x, top);
  ir_value *size = make(kernel, value, IR_XOR, x, sign);
  return make(kernel, value, IR_XOR, make(kernel, value, IR_QUOTIENT, size, value->args[1]), sign);
}

bool pass_divide(ir_kernel *kernel) {
  bool changed = false;
  IR_EACH_VALUE(kernel, value) {
    if (!is_division(value) || !value->division_facts) continue;
    ir_replace(value, (value->op == IR_FLOOR_DIV ? quotient : modulus)(kernel, value));
    changed = true;
  }
  return changed;
}
