// Checks ir_fold against arithmetic.c: every pure operation, on every pair of edge values of each
// type that it takes. An operand may also be unknown to the fold, which tries the identities.
#include "optimiser/arithmetic.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define COUNT(list) ((int)(sizeof(list) / sizeof *(list)))

// clang-format off
static const int64_t integers[] = {
    0, 1, -1, 2, -2, 3, 7, -9, 31, 32, -32, 63, 64, -63, -64, 127, 128, 255, 32768, 65535, 0x1000001,
    INT32_MAX, INT32_MIN, UINT32_MAX, 0x100000000, 0x20000000000001, -0x20000000000001,
    0x1000001000000001, INT64_MAX, INT64_MIN};
static const double numbers[] = {
    0.0, -0.0, 1, -1, 0.5, -2.5, 3, 0.1, 127.9, -128.9, 256, 2049, 2051, 65519, 65520, 0x1.01p0,
    0x1.001p0, 0x1p-25, 0x1.8p-24, 0x1p31, -0x1p31, 0x1p32, 0x1p53, 0x1p63, -0x1p63, 0x1p64,
    0x1.ffp127, INFINITY, -INFINITY, NAN};
// clang-format on
_Static_assert(COUNT(integers) == COUNT(numbers), "one index picks from either");

static long folds[IR_OP_COUNT], failures;

static ir_value edge(ir_type type, int index) {
  ir_value constant = {.op = IR_CONSTANT, .type = type};
  if (ir_is_float(type))
    constant.number = number_of(type, numbers[index]).number;
  else
    constant.integer = integer_of(type, integers[index]).integer;
  return constant;
}

static void print(const char *label, scalar value) {
  if (ir_is_float(value.type))
    printf(" %s %a", label, value.number);
  else
    printf(" %s %" PRId64, label, value.integer);
}

// ops.def does not say which zero is the smaller, nor what a NaN's bits are.
static bool is_open(ir_op op, const scalar *args) {
  if (!ir_is_float(args[0].type)) return false;
  if (op == IR_BITCAST) return isnan(args[0].number);
  return (op == IR_MIN || op == IR_MAX) && args[0].number == 0 && args[1].number == 0;
}

// Operand number `unknown`, if there is one, is a phi to the fold and a constant to the oracle.
static void check(ir_kernel *kernel, ir_value operation, const ir_value *constants, int unknown) {
  ir_value operands[3], *args[3];
  scalar values[3], wanted;
  for (int i = 0; i < 3; i++) {
    operands[i] = constants[i];
    args[i] = &operands[i];
    values[i] = constant_of(&constants[i]);
    if (i == unknown) operands[i].op = IR_PHI;
  }
  operation.args = args;
  const ir_value *folded = ir_fold(kernel, &operation);
  if (!folded || is_open(operation.op, values) || !evaluate(&operation, values, &wanted)) return;
  folds[operation.op]++;
  scalar got = constant_of(folded);
  if ((got.type == wanted.type && bits_of(got) == bits_of(wanted)) || ++failures > 20) return;
  printf("%s of type %d:", ir_ops[operation.op].name, values[0].type);
  for (int i = 0; i < operation.count; i++) print(i == unknown ? "unknown" : "operand", values[i]);
  print("folds to", got);
  print("and is", wanted);
  puts("");
}

static void check_edges(ir_value operation, ir_type first, ir_type others) {
  ir_kernel kernel = {0};
  for (int a = 0; a < COUNT(integers); a++)
    for (int b = 0; b < (operation.count > 1 ? COUNT(integers) : 1); b++) {
      ir_value constants[] = {edge(first, a), edge(others, b),
                              edge(others, (a + 7 * b) % COUNT(integers))};
      for (int unknown = -1; unknown < operation.count; unknown++)
        check(&kernel, operation, constants, unknown);
    }
  ir_free(&kernel);
}

static void check_op(ir_op op, int count, ir_type result, ir_type first, ir_type others) {
  check_edges((ir_value){.op = op, .type = result, .count = count}, first, others);
}

// Operations whose operands and result have one type. The list ends with IR_CONSTANT.
static void check_plain(int count, ir_type type, const ir_op *ops) {
  for (; *ops != IR_CONSTANT; ops++) check_op(*ops, count, type, type, type);
}
#define PLAIN(count, type, ...) check_plain(count, type, (const ir_op[]){__VA_ARGS__, IR_CONSTANT})

static void check_comparisons(ir_type a, ir_type b) {
  static const ir_op ops[] = {IR_EQ, IR_NE, IR_LT, IR_LE};
  for (int i = 0; i < COUNT(ops); i++) check_op(ops[i], 2, IR_BOOL, a, b);
}

static const ir_type integer_types[] = {IR_I32, IR_U32, IR_I64}, float_types[] = {IR_F32, IR_F64};
static const base_dtype integer_elements[] = {BASE_I8,  BASE_U8,  BASE_I16, BASE_U16,
                                              BASE_I32, BASE_U32, BASE_I64, BASE_U64};

static void check_to_element(ir_op op, ir_type result, base_dtype dtype, ir_type from) {
  check_edges((ir_value){.op = op, .type = result, .dtype = dtype, .count = 1}, from, from);
}

static void check_integers(ir_type type) {
  PLAIN(1, type, IR_NEG, IR_NOT, IR_ABS, IR_POPCOUNT, IR_CLZ);
  PLAIN(2, type, IR_ADD, IR_SUB, IR_MUL, IR_QUOTIENT, IR_REMAINDER, IR_AND, IR_OR, IR_XOR, IR_SHL,
        IR_SHR, IR_MIN, IR_MAX);
  if (type != IR_U32) PLAIN(2, type, IR_FLOOR_DIV, IR_FLOOR_MOD, IR_SAR);
  check_comparisons(type, type);
  check_op(IR_BELOW, 2, IR_BOOL, type, type);
  check_op(IR_SELECT, 3, type, IR_BOOL, type);
  check_op(IR_CONVERT, 1, type, IR_BOOL, IR_BOOL);
  for (ir_type to = IR_I32; to <= IR_F64; to++) check_op(IR_CONVERT, 1, to, type, type);
  check_op(IR_ROUND_TO_ODD, 1, IR_F32, type, type);
  ir_type same_width = type == IR_I64 ? IR_F64 : IR_F32;
  check_op(IR_BITCAST, 1, same_width, type, type);
  check_op(IR_BITCAST, 1, type, same_width, same_width);
  for (int i = 0; i < COUNT(integer_elements); i++)
    check_to_element(IR_NARROW, type, integer_elements[i], type);
}

static void check_floats(ir_type type) {
  PLAIN(1, type, IR_NEG, IR_ABS);
  PLAIN(2, type, IR_ADD, IR_SUB, IR_MUL, IR_DIV, IR_FLOOR_MOD, IR_MIN, IR_MAX);
  check_comparisons(type, type);
  check_op(IR_SELECT, 3, type, IR_BOOL, type);
  for (int i = 0; i < COUNT(float_types); i++) check_op(IR_CONVERT, 1, float_types[i], type, type);
  check_to_element(IR_NARROW, IR_F32, BASE_F16, type);
  check_to_element(IR_NARROW, IR_F32, BASE_BF16, type);
  check_to_element(IR_HALF_BITS, IR_U32, BASE_F16, type);
  check_to_element(IR_HALF_BITS, IR_U32, BASE_BF16, type);
  check_to_element(IR_NARROW, IR_F32, BASE_E4M3, type);
  check_to_element(IR_NARROW, IR_F32, BASE_E5M2, type);
  for (int i = 0; i < COUNT(integer_elements); i++)
    check_to_element(IR_TRUNCATE, IR_I64, integer_elements[i], type);
  for (ir_math math = 0; math < IR_MATH_COUNT; math++)
    check_edges(
        (ir_value){.op = IR_MATH, .type = type, .math = math, .count = ir_maths[math].operands},
        type, type);
}

int main(void) {
  for (int i = 0; i < COUNT(integer_types); i++) check_integers(integer_types[i]);
  for (int i = 0; i < COUNT(float_types); i++) check_floats(float_types[i]);
  PLAIN(1, IR_BOOL, IR_NOT);
  PLAIN(2, IR_BOOL, IR_AND, IR_OR, IR_XOR, IR_EQ, IR_NE);
  PLAIN(2, IR_I64, IR_SHIFT);
  check_op(IR_ADD_OVERFLOWS, 2, IR_BOOL, IR_I64, IR_I64);
  check_to_element(IR_HALF_VALUE, IR_F32, BASE_F16, IR_U32);
  check_to_element(IR_HALF_VALUE, IR_F32, BASE_BF16, IR_U32);
  check_edges((ir_value){.op = IR_PAIR, .type = IR_F32, .dtype = BASE_F16, .count = 2}, IR_F32,
              IR_F32);
  check_to_element(IR_PAIR_PART, IR_F32, BASE_BF16, IR_F32);
  check_comparisons(IR_I64, IR_F64);
  check_comparisons(IR_F64, IR_I64);
  for (int op = 0; op < IR_OP_COUNT; op++) {
    // No vector or pointer is a constant, and nothing folds the dialects' own operations.
    bool never_folds = op == IR_ELEMENT || op == IR_RECAST || op == IR_ALIGNMENT ||
                       op == IR_DISTANCE || op == IR_ADVANCE || op == IR_MULTIPLY_ADD ||
                       op == IR_COPY || op == IR_PACKED || op == IR_BYTES;
    if (folds[op] || !(ir_ops[op].traits & IR_PURE) || never_folds) continue;
    printf("no fold of %s was checked\n", ir_ops[op].name);
    failures++;
  }
  return failures > 0;
}
