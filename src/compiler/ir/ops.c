// The tables of types, operations and maths functions.
#include "compiler/ir/ops.h"

#include <math.h>

const ir_type_info ir_types[IR_TYPE_COUNT] = {
    [IR_VOID] = {"void", .dtype = BASE_I32},
    [IR_BOOL] = {"bool", .dtype = BASE_I32},
    [IR_I32] = {"i32", BASE_I32, .is_integer = true},
    [IR_U32] = {"u32", BASE_U32, .is_integer = true},
    [IR_I64] = {"i64", BASE_I64, .is_integer = true},
    [IR_F32] = {"f32", BASE_F32, .is_float = true},
    [IR_F64] = {"f64", BASE_F64, .is_float = true},
    [IR_POINTER] = {"pointer", .dtype = BASE_I32},
    [IR_VECTOR] = {"vector", .dtype = BASE_I32},
};

const ir_op_info ir_ops[IR_OP_COUNT] = {
#define OP(name, operands, traits, symbol) {#name, symbol, operands, traits},
#include "compiler/ir/ops.def"
};

const ir_math_info ir_maths[IR_MATH_COUNT] = {
#define MATH(name, operands, on_cpu) {#name, operands, on_cpu},
#include "compiler/ir/maths.def"
};

ir_type ir_loaded_type(base_dtype dtype) {
  if (!base_dtypes[dtype].is_float) return IR_I64;
  return base_dtypes[dtype].size == sizeof(double) ? IR_F64 : IR_F32;
}

static double rsqrt(double x) { return 1 / sqrt(x); }
static double mw_exp2(double x) { return exp2(x); }

double ir_evaluate_math(ir_math function, const double *operands) {
  static const union {
    double (*of1)(double);
    double (*of2)(double, double);
    double (*of3)(double, double, double);
  } host[IR_MATH_COUNT] = {
#define MATH(name, count, on_cpu) {.of##count = (name)},
#include "compiler/ir/maths.def"
  };
  switch (ir_maths[function].operands) {
  case 1: return host[function].of1(operands[0]);
  case 2: return host[function].of2(operands[0], operands[1]);
  default: return host[function].of3(operands[0], operands[1], operands[2]);
  }
}
