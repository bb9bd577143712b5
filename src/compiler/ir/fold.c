// Evaluates operations on constants, and the identities that need no analysis.
#include "compiler/ir/ir.h"

#include <math.h>

static ir_value *fold_floats(ir_kernel *kernel, const ir_value *value) {
  double x[IR_MAX_MATH_OPERANDS] = {0}, result = 0;
  for (int i = 0; i < value->count; i++) x[i] = value->args[i]->number;
  switch (value->op) {
  case IR_ADD: result = x[0] + x[1]; break;
  case IR_SUB: result = x[0] - x[1]; break;
  case IR_MUL: result = x[0] * x[1]; break;
  case IR_DIV: result = x[0] / x[1]; break;
  case IR_NEG: result = -x[0]; break;
  case IR_ABS: result = fabs(x[0]); break;
  case IR_MIN: result = x[0] == x[1] ? x[signbit(x[0]) ? 0 : 1] : fmin(x[0], x[1]); break;
  case IR_MAX: result = x[0] == x[1] ? x[signbit(x[0]) ? 1 : 0] : fmax(x[0], x[1]); break;
  case IR_CONVERT: result = x[0]; break;
  case IR_NARROW: result = base_round(value->dtype, x[0]); break;
  case IR_PAIR:
  case IR_PAIR_PART:
    // A double would not keep every word's bits.
    if (x[0] != 0 || x[1] != 0 || signbit(x[0]) || signbit(x[1])) return NULL;
    break;
  case IR_FLOOR_MOD:
    result = fmod(x[0], x[1]);
    if (result != 0 && (result < 0) != (x[1] < 0)) result += x[1];
    break;
  case IR_MATH:
    // Rounding a double's fused result to f32 would round twice.
    result = value->math == IR_MATH_fma && value->type == IR_F32
                 ? fmaf((float)x[0], (float)x[1], (float)x[2])
                 : ir_evaluate_math(value->math, x);
    break;
  case IR_TRUNCATE: return ir_integer(kernel, value->type, base_truncate(value->dtype, x[0]));
  case IR_HALF_BITS:
  case IR_BITCAST: {
    int64_t bits = 0;
    bool is_half = value->op == IR_HALF_BITS;
    base_store_float(is_half ? value->dtype : ir_type_dtype(value->args[0]->type), &bits, x[0]);
    return ir_integer(kernel, value->type, bits);
  }
  default: return NULL;
  }
  return ir_number(kernel, value->type, result);
}

static uint64_t shift(uint64_t x, int64_t count) {
  if (count <= -64 || count >= 64) return 0;
  return count < 0 ? x >> -count : x << count;
}

static uint64_t divide(ir_op op, int64_t x, int64_t y) {
  bool wants_quotient = op == IR_FLOOR_DIV || op == IR_QUOTIENT;
  if (y == -1) return wants_quotient ? -(uint64_t)x : 0;
  int64_t quotient = x / y, remainder = x % y;
  if ((op == IR_FLOOR_DIV || op == IR_FLOOR_MOD) && remainder && (remainder < 0) != (y < 0)) {
    quotient--;
    remainder += y;
  }
  return (uint64_t)(wants_quotient ? quotient : remainder);
}

static ir_value *integer_to_float(ir_kernel *kernel, const ir_value *value) {
  int64_t x = value->args[0]->integer;
  if (value->op == IR_ROUND_TO_ODD) return ir_number(kernel, IR_F32, base_round_to_odd(x));
  if (value->op == IR_CONVERT)
    return ir_number(kernel, value->type, value->type == IR_F32 ? (float)x : (double)x);
  // A NaN's payload would not survive as a constant.
  bool is_half = value->op == IR_HALF_VALUE;
  double number = base_load_float(is_half ? value->dtype : ir_type_dtype(value->type), &x);
  return isnan(number) ? NULL : ir_number(kernel, value->type, number);
}

bool ir_evaluate_integers(const ir_value *value, int64_t x, int64_t y, int64_t *integer) {
  int64_t sum = 0;
  uint64_t a = (uint64_t)x, b = (uint64_t)y, result = 0;
  bool wide = value->args[0]->type == IR_I64;
  uint64_t bits = wide ? a : (uint32_t)a;
  switch (value->op) {
  case IR_ADD: result = a + b; break;
  case IR_SUB: result = a - b; break;
  case IR_MUL: result = a * b; break;
  case IR_NEG: result = -a; break;
  case IR_ABS: result = x < 0 ? -a : a; break;
  case IR_ADD_OVERFLOWS: result = __builtin_add_overflow(x, y, &sum); break;
  case IR_FLOOR_DIV:
  case IR_FLOOR_MOD:
  case IR_QUOTIENT:
  case IR_REMAINDER:
    if (!y) return false;
    result = divide(value->op, x, y);
    break;
  case IR_AND: result = a & b; break;
  case IR_OR: result = a | b; break;
  case IR_XOR: result = a ^ b; break;
  case IR_NOT: result = value->type == IR_BOOL ? !a : ~a; break;
  case IR_SHIFT: result = shift(a, y); break;
  case IR_SHL: result = a << (b & 63); break;
  case IR_SHR: result = bits >> (b & 63); break;
  case IR_SAR: result = (uint64_t)(x >> (b & 63)); break;
  case IR_MIN: result = x < y ? a : b; break;
  case IR_MAX: result = x > y ? a : b; break;
  case IR_POPCOUNT: result = (uint64_t)__builtin_popcountll(bits); break;
  case IR_CLZ: result = (uint64_t)((bits ? __builtin_clzll(bits) : 64) - (wide ? 0 : 32)); break;
  case IR_EQ: result = x == y; break;
  case IR_NE: result = x != y; break;
  case IR_LT: result = x < y; break;
  case IR_LE: result = x <= y; break;
  case IR_BELOW: result = a < b; break;
  case IR_CONVERT: result = a; break;
  case IR_NARROW: result = (uint64_t)base_wrap(value->dtype, x); break;
  default: return false;
  }
  *integer =
      value->type == IR_BOOL ? result != 0 : base_wrap(ir_type_dtype(value->type), (int64_t)result);
  return true;
}

static ir_value *fold_integers(ir_kernel *kernel, const ir_value *value) {
  if (ir_is_float(value->type)) return integer_to_float(kernel, value);
  int64_t x = value->args[0]->integer, y = ir_last_operand(value)->integer, result = 0;
  if (!ir_evaluate_integers(value, x, y, &result)) return NULL;
  return ir_integer(kernel, value->type, result);
}

// A long double holds every i64 and every double exactly.
static long double exactly(const ir_value *constant) {
  return ir_is_float(constant->type) ? (long double)constant->number
                                     : (long double)constant->integer;
}

static ir_value *fold_constants(ir_kernel *kernel, const ir_value *value) {
  const ir_value *a = value->args[0], *b = ir_last_operand(value);
  switch (value->op) {
  case IR_EQ: return ir_integer(kernel, IR_BOOL, exactly(a) == exactly(b));
  case IR_NE: return ir_integer(kernel, IR_BOOL, exactly(a) != exactly(b));
  case IR_LT: return ir_integer(kernel, IR_BOOL, exactly(a) < exactly(b));
  case IR_LE: return ir_integer(kernel, IR_BOOL, exactly(a) <= exactly(b));
  default: return ir_is_float(a->type) ? fold_floats(kernel, value) : fold_integers(kernel, value);
  }
}

// `x op constant`, for integers and booleans.
static ir_value *fold_identity(const ir_value *value, ir_value *x, ir_value *constant) {
  int64_t y = constant->integer, ones = value->type == IR_BOOL  ? 1
                                        : value->type == IR_U32 ? (int64_t)UINT32_MAX
                                                                : -1;
  switch (value->op) {
  case IR_ADD:
  case IR_SUB:
  case IR_XOR:
  case IR_SHIFT:
  case IR_SHL:
  case IR_SHR:
  case IR_SAR: return y == 0 ? x : NULL;
  case IR_MUL: return y == 1 ? x : y == 0 ? constant : NULL;
  case IR_FLOOR_DIV:
  case IR_QUOTIENT: return y == 1 ? x : NULL;
  case IR_AND: return y == ones ? x : y == 0 ? constant : NULL;
  case IR_OR: return y == 0 ? x : y == ones ? constant : NULL;
  default: return NULL;
  }
}

// The host converts a scalar argument, so that an f32 kernel never sees the double.
static ir_value *fold_conversion(ir_kernel *kernel, const ir_value *value) {
  ir_value *x = value->args[0];
  if (x->type == value->type) return x;
  if (x->op != IR_PARAM || x->type != IR_F64 || value->type != IR_F32) return NULL;
  abi_param param = x->param;
  param.type = BASE_F32;
  return ir_param(kernel, IR_F32, param);
}

ir_value *ir_fold(ir_kernel *kernel, const ir_value *value) {
  if (!ir_has(value, IR_PURE)) return NULL;
  ir_value *const *args = value->args;
  if (value->op == IR_SELECT) {
    if (ir_is_constant(args[0])) return args[args[0]->integer ? 1 : 2];
    return ir_same(args[1], args[2]) ? args[1] : NULL;
  }
  bool constant = true;
  for (int i = 0; i < value->count; i++) constant &= ir_is_constant(args[i]);
  if (constant) return fold_constants(kernel, value);
  if (value->op == IR_CONVERT) return fold_conversion(kernel, value);
  if (value->op == IR_NOT && args[0]->op == IR_NOT) return ir_resolve(args[0]->args[0]);
  if (value->count != 2 || ir_is_float(value->type)) return NULL;
  if (ir_is_constant(args[1])) return fold_identity(value, args[0], args[1]);
  if (ir_is_constant(args[0]) && ir_has(value, IR_COMMUTES))
    return fold_identity(value, args[1], args[0]);
  return NULL;
}
