// Moves to the host the arithmetic on doubles that is the same for a whole launch. Arguments are
// untyped floats, so `v + gravity * dt` would have every thread multiply two doubles:
//
//   %1 = MUL $gravity, $dt       becomes the parameter $formula, whose steps the host works out
//   %2 = ADD v, CONVERT %1       ADD v, $formula, which the host has also rounded to f32
//
// The host gives what Lua does. That is what the device would have, but for the last bits of a
// function such as exp.
#include "compiler/opt/pass.h"

static bool is_wide(ir_type type) { return type == IR_F64 || type == IR_I64; }

static bool is_known_leaf(const ir_value *value) {
  if (!is_wide(value->type)) return false;
  return ir_is_constant(value) ||
         (value->op == IR_PARAM &&
          (value->param.kind == ABI_PARAM_DIM || value->param.kind == ABI_PARAM_SCALAR));
}

static double evaluate(int function, const double *operands) {
  return ir_evaluate_math((ir_math)function, operands);
}

// math.min(a, b) of floats is SELECT(b < a, b, a), and math.max(a, b) is SELECT(a < b, b, a).
static bool find_extreme(const ir_value *select, abi_step_op *op) {
  const ir_value *test = select->args[0], *b = select->args[1], *a = select->args[2];
  if (test->op != IR_LT) return false;
  bool is_lesser = ir_same(test->args[0], b) && ir_same(test->args[1], a);
  *op = is_lesser ? ABI_STEP_LESSER : ABI_STEP_GREATER;
  return is_lesser || (ir_same(test->args[0], a) && ir_same(test->args[1], b));
}

// A step's operands are those of its value, but for such a SELECT they are `a` and `b`.
static int count_operands(const ir_value *value) {
  return value->op == IR_SELECT ? 2 : value->count;
}

static const ir_value *operand_of(const ir_value *value, int i) {
  return value->args[value->op == IR_SELECT ? 2 - i : i];
}

// The step that does the value's operation, if there is one.
static bool find_operation(const ir_value *value, abi_step_op *op) {
  bool is_float = value->type == IR_F64;
  switch (value->op) {
  case IR_ADD: *op = ABI_STEP_ADD; break;
  case IR_SUB: *op = ABI_STEP_SUBTRACT; break;
  case IR_MUL: *op = ABI_STEP_MULTIPLY; break;
  case IR_NEG: *op = ABI_STEP_NEGATE; break;
  case IR_DIV: *op = ABI_STEP_DIVIDE; break;
  case IR_ABS: *op = ABI_STEP_MAGNITUDE; return is_float;
  case IR_CONVERT: *op = ABI_STEP_FLOAT; return is_float;
  case IR_TRUNCATE: *op = ABI_STEP_INTEGER; return value->dtype == BASE_I64 || value->no_wrap;
  case IR_MIN: *op = ABI_STEP_MIN; break;
  case IR_MAX: *op = ABI_STEP_MAX; break;
  case IR_MATH: *op = ABI_STEP_FUNCTION; return is_float && value->count <= 2;
  case IR_FLOOR_DIV: *op = ABI_STEP_QUOTIENT; break;
  case IR_SHL:
  case IR_SHIFT: *op = ABI_STEP_SHIFT; break;
  case IR_SELECT: return is_float && find_extreme(value, op);
  default: return false;
  }
  return is_wide(value->type);
}

bool *pass_find_formulas(ir_kernel *kernel) {
  bool *known = IR_NEW(kernel, bool, kernel->value_count);
  IR_EACH_VALUE(kernel, value) {
    abi_step_op op;
    known[value->id] = find_operation(value, &op);
    for (int i = 0; i < count_operands(value); i++)
      known[value->id] &= is_known_leaf(operand_of(value, i)) || known[operand_of(value, i)->id];
  }
  return known;
}

// By id: whether a value is a known double that saves some arithmetic, or goes into one.
static bool *find_wanted(ir_kernel *kernel) {
  const bool *known = pass_find_formulas(kernel);
  bool *wanted = IR_NEW(kernel, bool, kernel->value_count);
  for (int b = kernel->block_count - 1; b >= 0; b--) {
    for (const ir_value *value = kernel->blocks[b]->last; value; value = value->previous) {
      bool is_trivial = value->op == IR_CONVERT || value->op == IR_NEG || value->op == IR_ABS;
      wanted[value->id] |= known[value->id] && value->type == IR_F64 && !is_trivial;
      for (int i = 0; wanted[value->id] && i < count_operands(value); i++)
        wanted[operand_of(value, i)->id] = true;
    }
  }
  return wanted;
}

static bool is_same_step(const abi_step *a, const abi_step *b) {
  if (a->op != b->op || a->is_float != b->is_float) return false;
  if (a->op == ABI_STEP_CONSTANT) return a->bits == b->bits;
  if (a->op != ABI_STEP_PARAM)
    return a->operands[0] == b->operands[0] && a->operands[1] == b->operands[1];
  return a->param.kind == b->param.kind && a->param.arg == b->param.arg &&
         a->param.axis == b->param.axis;
}

// Returns its number, or -1 if there is no room.
static int append_step(ir_kernel *kernel, abi_step step) {
  if (kernel->step_count == ABI_MAX_STEPS) return -1;
  if (!kernel->steps) kernel->steps = IR_NEW(kernel, abi_step, ABI_MAX_STEPS);
  kernel->steps[kernel->step_count] = step;
  return kernel->step_count++;
}

static abi_step step_of_leaf(const ir_value *leaf) {
  return ir_is_constant(leaf) ? (abi_step){ABI_STEP_CONSTANT, .bits = leaf->integer}
                              : (abi_step){ABI_STEP_PARAM, .param = leaf->param};
}

static int add_integer(ir_kernel *kernel, const ir_value *value, int depth) {
  abi_step step = {0};
  if (value->type != IR_I64) return -1;
  if (is_known_leaf(value) || (value->op == IR_PARAM && value->param.kind == ABI_PARAM_STRIDE))
    step = step_of_leaf(value);
  else if (!depth || !find_operation(value, &step.op))
    return -1;
  for (int i = 0; i < value->count; i++) {
    int operand = add_integer(kernel, value->args[i], depth - 1);
    if (operand < 0) return -1;
    step.operands[i] = (uint8_t)operand;
  }
  for (int i = 0; i < kernel->step_count; i++)
    if (is_same_step(&kernel->steps[i], &step)) return i;
  return append_step(kernel, step);
}

int pass_add_formula(ir_kernel *kernel, const ir_value *integer) {
  enum { MAX_DEPTH = 8 };
  return add_integer(kernel, integer, MAX_DEPTH);
}

typedef struct {
  ir_kernel *kernel;
  int *places; // by id: one more than the number of the value's step, or 0
} builder;

static bool add_step(builder *b, const ir_value *value, abi_step step) {
  step.is_float = value->type == IR_F64;
  b->places[value->id] = append_step(b->kernel, step) + 1;
  return b->places[value->id] > 0;
}

static bool add_leaf(builder *b, const ir_value *leaf) {
  return is_known_leaf(leaf) && add_step(b, leaf, step_of_leaf(leaf));
}

// False once the steps have run out, which leaves the rest to the device.
static bool add_operation(builder *b, const ir_value *value) {
  abi_step step = {0};
  find_operation(value, &step.op);
  if (step.op == ABI_STEP_FUNCTION) {
    step.function.evaluate = evaluate;
    step.function.which = (int)value->math;
  }
  for (int i = 0; i < count_operands(value); i++) {
    const ir_value *operand = operand_of(value, i);
    if (!b->places[operand->id] && !add_leaf(b, operand)) return false;
    step.operands[i] = (uint8_t)(b->places[operand->id] - 1);
  }
  return add_step(b, value, step);
}

bool pass_formulas(ir_kernel *kernel) {
  if (kernel->request->uncorrected) return false;
  const bool *wanted = find_wanted(kernel);
  builder b = {kernel, IR_NEW(kernel, int, kernel->value_count)};
  ir_value *moved[ABI_MAX_STEPS];
  int count = 0;
  IR_EACH_VALUE(kernel, value)
    if (wanted[value->id] && add_operation(&b, value) && value->type == IR_F64)
      moved[count++] = value;
  for (int i = 0; i < count; i++) {
    uint8_t step = (uint8_t)(b.places[moved[i]->id] - 1);
    ir_replace(moved[i],
               ir_param(kernel, IR_F64, (abi_param){ABI_PARAM_FORMULA, BASE_F64, 0, step}));
  }
  return count > 0;
}
