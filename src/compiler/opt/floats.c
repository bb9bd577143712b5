// Rounding commutes with choosing and with signs. So a double that is only chosen, negated and
// then rounded to f32 may be rounded first, which keeps f64 out of kernels whose data is f32.
#include "compiler/opt/pass.h"

static bool passes_through(const ir_value *value) {
  return value->type == IR_F64 && (value->op == IR_PHI || value->op == IR_SELECT ||
                                   value->op == IR_NEG || value->op == IR_ABS);
}

static bool rounds_to_f32(const ir_value *user) {
  return (user->op == IR_CONVERT && user->type == IR_F32) ||
         (user->op == IR_STORE && user->args[0]->dtype == BASE_F32);
}

// Which values are needed as doubles, by id.
static bool *find_doubles(ir_kernel *kernel) {
  bool *needed = IR_NEW(kernel, bool, kernel->value_count);
  const ir_value **stack = IR_NEW(kernel, const ir_value *, kernel->value_count);
  int depth = 0;
  IR_EACH_VALUE(kernel, value)
    if (!passes_through(value) && !rounds_to_f32(value)) stack[depth++] = value;
  while (depth) {
    const ir_value *user = stack[--depth];
    for (int a = 0; a < user->count; a++) {
      const ir_value *arg = user->args[a];
      if (!passes_through(arg) || needed[arg->id]) continue;
      needed[arg->id] = true;
      stack[depth++] = arg;
    }
  }
  return needed;
}

bool pass_floats(ir_kernel *kernel) {
  const bool *needed = find_doubles(kernel);
  ir_value **rounded = NULL;
  int count = 0;
  uint32_t capacity = 0;
  IR_EACH_VALUE(kernel, value) {
    if (!passes_through(value) || needed[value->id]) continue;
    value->type = IR_F32;
    IR_PUSH(kernel, rounded, count, capacity, value);
  }
  for (int i = 0; i < count; i++) {
    int first = rounded[i]->op == IR_SELECT ? 1 : 0; // after the condition
    for (int a = first; a < rounded[i]->count; a++)
      pass_convert_operand(kernel, rounded[i], a, IR_F32);
  }
  return count > 0;
}
