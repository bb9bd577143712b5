// Integers are computed exactly in 128 bits and then wrapped, so a broken promise not to wrap is a
// result that wrapping changes.
#include "optimiser/arithmetic.h"

#include <math.h>
#include <string.h>

typedef __int128 exact;

static int width(ir_type type) { return type == IR_BOOL ? 1 : type == IR_I64 ? 64 : 32; }

static exact power_of_two(int exponent) { return (exact)1 << exponent; }

static exact floor_quotient(exact a, exact b) {
  exact quotient = a / b;
  bool was_rounded_up = quotient * b != a && (a < 0) != (b < 0);
  return quotient - was_rounded_up;
}

static exact as_unsigned(scalar value) {
  return value.integer < 0 ? value.integer + power_of_two(width(value.type)) : value.integer;
}

scalar integer_of(ir_type type, exact integer) {
  switch (type) {
  case IR_BOOL: return (scalar){type, .integer = integer != 0};
  case IR_I32: return (scalar){type, .integer = (int32_t)integer};
  case IR_U32: return (scalar){type, .integer = (uint32_t)integer};
  default: return (scalar){type, .integer = (int64_t)integer};
  }
}

scalar number_of(ir_type type, double number) {
  return (scalar){type, .number = type == IR_F32 ? (float)number : number};
}

scalar constant_of(const ir_value *constant) {
  if (ir_is_float(constant->type)) return (scalar){constant->type, .number = constant->number};
  return (scalar){constant->type, .integer = constant->integer};
}

int64_t element_integer(base_dtype dtype, int64_t integer) {
  switch (dtype) {
  case BASE_I8: return (int8_t)integer;
  case BASE_U8: return (uint8_t)integer;
  case BASE_I16: return (int16_t)integer;
  case BASE_U16: return (uint16_t)integer;
  case BASE_I32: return (int32_t)integer;
  case BASE_U32: return (uint32_t)integer;
  default: return integer;
  }
}

// To the nearest number of so many significant bits, and no finer than `finest`; ties go to even.
static double round_to(double number, int precision, double finest, double largest) {
  if (!isfinite(number)) return number;
  int exponent;
  frexp(number, &exponent);
  double rounded = number - remainder(number, fmax(ldexp(1, exponent - precision), finest));
  return copysign(fabs(rounded) > largest ? INFINITY : rounded, number);
}

static double saturate(double number, double largest) {
  return fabs(number) > largest ? copysign(largest, number) : number;
}

double element_number(base_dtype dtype, double number) {
  switch (dtype) {
  case BASE_F16: return round_to(number, 11, 0x1p-24, 65504);
  case BASE_BF16: return round_to(number, 8, 0x1p-133, 0x1.fep127);
  case BASE_E4M3: return round_to(saturate(number, 448), 4, 0x1p-9, 448);
  case BASE_E5M2: return round_to(saturate(number, 57344), 3, 0x1p-16, 57344);
  case BASE_F32: return (float)number;
  default: return number;
  }
}

uint64_t bits_of(scalar value) {
  if (ir_is_float(value.type) && isnan(value.number)) return UINT64_MAX;
  return (uint64_t)value.integer;
}

static exact truncate_to(base_dtype dtype, double number) {
  static const struct {
    int64_t low;
    uint64_t high;
  } ranges[] = {
      [BASE_I8] = {INT8_MIN, INT8_MAX},    [BASE_U8] = {0, UINT8_MAX},
      [BASE_I16] = {INT16_MIN, INT16_MAX}, [BASE_U16] = {0, UINT16_MAX},
      [BASE_I32] = {INT32_MIN, INT32_MAX}, [BASE_U32] = {0, UINT32_MAX},
      [BASE_I64] = {INT64_MIN, INT64_MAX}, [BASE_U64] = {0, UINT64_MAX},
  };
  if (isnan(number)) return 0;
  exact low = ranges[dtype].low, high = ranges[dtype].high;
  exact whole = (exact)fmax(-0x1p65, fmin(number, 0x1p65));
  return whole < low ? low : whole > high ? high : whole;
}

static bool keeps_promise(const ir_value *truncation, double whole) {
  if (truncation->dtype == BASE_I64) return whole >= -0x1p63 && whole < 0x1p63;
  return whole >= truncation->bounds.low && whole <= truncation->bounds.high;
}

static scalar reinterpret(ir_type type, scalar value) {
  float single = value.type == IR_F32 ? (float)value.number : 0;
  uint32_t word = (uint32_t)value.integer;
  if (value.type == IR_F32) {
    memcpy(&word, &single, sizeof word);
    return integer_of(type, word);
  }
  if (type == IR_F32) {
    memcpy(&single, &word, sizeof single);
    return number_of(type, single);
  }
  value.type = type;
  return value;
}

static scalar convert(ir_type type, scalar value) {
  if (!ir_is_float(type)) return integer_of(type, value.integer);
  if (ir_is_float(value.type)) return number_of(type, value.number);
  return number_of(type, type == IR_F32 ? (float)value.integer : (double)value.integer);
}

typedef enum { LESS, EQUAL, GREATER, UNORDERED } order;

static order order_of_floats(double a, double b) {
  return a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED;
}

static order order_of(scalar a, scalar b) {
  if (!ir_is_float(a.type) && !ir_is_float(b.type))
    return a.integer < b.integer ? LESS : a.integer == b.integer ? EQUAL : GREATER;
  order rounded = order_of_floats(convert(IR_F64, a).number, convert(IR_F64, b).number);
  if (rounded != EQUAL || ir_is_float(a.type) == ir_is_float(b.type)) return rounded;
  // The float is whole, and so close that rounding the integer may have hidden the difference.
  exact difference =
      ir_is_float(a.type) ? (exact)a.number - b.integer : a.integer - (exact)b.number;
  return order_of_floats((double)difference, 0);
}

static double rsqrt(double x) { return 1 / sqrt(x); }
static double mw_exp2(double x) { return exp2(x); }

// An f32's function is the double's, rounded, but for fma: that must round only once.
static double apply_math(const ir_value *operation, double a, double b, double c) {
  if (operation->math == IR_MATH_fma && operation->type == IR_F32)
    return fmaf((float)a, (float)b, (float)c);
  static const union {
    double (*of1)(double), (*of2)(double, double), (*of3)(double, double, double);
  } functions[] = {
#define MATH(name, operands, on_cpu) {.of##operands = (name)},
#include "compiler/ir/maths.def"
  };
  if (operation->count == 1) return functions[operation->math].of1(a);
  if (operation->count == 2) return functions[operation->math].of2(a, b);
  return functions[operation->math].of3(a, b, c);
}

// Of two zeros the negative is the smaller, so that the order of the operands does not matter.
static double smaller(double a, double b) {
  return isnan(a) || b < a || (a == b && signbit(b)) ? b : a;
}

// A double has over twice an f32's digits, so its + - * or /, rounded to f32, is the f32's own.
static bool on_floats(const ir_value *operation, const scalar *args, double *result) {
  double a = args[0].number, b = args[1].number;
  switch (operation->op) {
  case IR_ADD: *result = a + b; return true;
  case IR_SUB: *result = a - b; return true;
  case IR_MUL: *result = a * b; return true;
  case IR_DIV: *result = a / b; return true;
  case IR_NEG: *result = -a; return true;
  case IR_ABS: *result = copysign(a, 1); return true;
  case IR_MIN: *result = smaller(a, b); return true;
  case IR_MAX: *result = -smaller(-a, -b); return true;
  case IR_MATH: *result = apply_math(operation, a, b, args[2].number); return true;
  case IR_NARROW: *result = element_number(operation->dtype, a); return true;
  case IR_FLOOR_MOD: {
    double rest = fmod(a, b);
    bool signs_differ = (rest < 0 && b > 0) || (rest > 0 && b < 0);
    *result = signs_differ ? rest + b : rest;
    return true;
  }
  default: return false;
  }
}

static bool fits(ir_type type, exact integer) {
  return integer_of(type, integer).integer == integer;
}

static bool divide(const ir_value *operation, exact a, exact b, exact *result) {
  if (b == 0) return false;
  ir_op op = operation->op;
  exact quotient = op == IR_FLOOR_DIV || op == IR_FLOOR_MOD ? floor_quotient(a, b) : a / b;
  *result = op == IR_FLOOR_DIV || op == IR_QUOTIENT ? quotient : a - quotient * b;
  return op == IR_FLOOR_MOD || op == IR_FLOOR_DIV || fits(operation->type, quotient);
}

static bool shift(ir_op op, scalar value, int64_t count, exact *result) {
  if (op == IR_SHIFT && (count <= -64 || count >= 64)) {
    *result = 0;
    return true;
  }
  if (op == IR_SHIFT && count < 0) return shift(IR_SHR, value, -count, result);
  if (count < 0 || count >= width(value.type)) return false;
  exact factor = power_of_two((int)count);
  *result = op == IR_SHR   ? as_unsigned(value) / factor
            : op == IR_SAR ? floor_quotient(value.integer, factor)
                           : value.integer * factor;
  return true;
}

static int count_ones(exact bits) { return bits ? (int)(bits % 2) + count_ones(bits / 2) : 0; }

static int count_digits(exact bits) { return bits ? 1 + count_digits(bits / 2) : 0; }

static bool on_integers(const ir_value *operation, const scalar *args, exact *result) {
  exact a = args[0].integer, b = args[1].integer;
  switch (operation->op) {
  case IR_ADD: *result = a + b; break;
  case IR_SUB: *result = a - b; break;
  case IR_MUL: *result = a * b; break;
  case IR_NEG: *result = -a; break;
  case IR_SHL:
    if (!shift(IR_SHL, args[0], args[1].integer, result)) return false;
    break;
  case IR_SHIFT: {
    exact size = b * operation->direction;
    return size >= 0 && size <= UINT32_MAX &&
           shift(IR_SHIFT, integer_of(IR_I64, a), args[1].integer, result);
  }
  case IR_SHR:
  case IR_SAR: return shift(operation->op, args[0], args[1].integer, result);
  case IR_FLOOR_DIV:
  case IR_FLOOR_MOD:
  case IR_QUOTIENT:
  case IR_REMAINDER: return divide(operation, a, b, result);
  case IR_ADD_OVERFLOWS: *result = !fits(IR_I64, a + b); return true;
  case IR_AND: *result = a & b; return true;
  case IR_OR: *result = a | b; return true;
  case IR_XOR: *result = a ^ b; return true;
  case IR_NOT: *result = power_of_two(width(args[0].type)) - 1 - as_unsigned(args[0]); return true;
  case IR_MIN: *result = b < a ? b : a; return true;
  case IR_MAX: *result = b > a ? b : a; return true;
  case IR_ABS: *result = a < 0 ? -a : a; return true;
  case IR_POPCOUNT: *result = count_ones(as_unsigned(args[0])); return true;
  case IR_CLZ: *result = width(args[0].type) - count_digits(as_unsigned(args[0])); return true;
  case IR_BELOW: *result = as_unsigned(args[0]) < as_unsigned(args[1]); return true;
  case IR_NARROW: *result = element_integer(operation->dtype, args[0].integer); return true;
  default: return false;
  }
  if (!operation->no_wrap) return true;
  bool is_small = *result > -COMPILER_SMALL && *result < COMPILER_SMALL;
  return fits(operation->type, *result) && (is_small || !(operation->promise & IR_SMALL)) &&
         (*result >= 0 || !(operation->promise & IR_NATURAL));
}

static bool holds(ir_op comparison, order found) {
  switch (comparison) {
  case IR_EQ: return found == EQUAL;
  case IR_NE: return found != EQUAL;
  case IR_LT: return found == LESS;
  default: return found == LESS || found == EQUAL;
  }
}

// The integer itself if a float holds it; else whichever float beside it has an odd last bit.
static float odd_neighbour(int64_t x) {
  float near = (float)x;
  if ((exact)near == x || reinterpret(IR_U32, number_of(IR_F32, near)).integer & 1) return near;
  return nextafterf(near, (exact)near < x ? INFINITY : -INFINITY);
}

static double half_value(base_dtype dtype, int64_t bits) {
  int fraction = dtype == BASE_F16 ? 10 : 7, top = 0x7fff >> fraction;
  int field = (int)(bits >> fraction & top), digits = (int)(bits & ((1 << fraction) - 1));
  double size = field == top ? (digits ? NAN : INFINITY)
                : field      ? ldexp(digits + (1 << fraction), field - top / 2 - fraction)
                             : ldexp(digits, 1 - top / 2 - fraction);
  return bits & 0x8000 ? -size : size;
}

// Magnitudes rise with their bits, so the rounded one's are found a bit at a time.
static int half_bits(base_dtype dtype, double number) {
  if (isnan(number)) return 0x7fff;
  double size = fabs(element_number(dtype, number));
  int bits = 0;
  for (int bit = 0x4000; bit; bit /= 2)
    if (half_value(dtype, bits | bit) <= size) bits |= bit;
  return signbit(number) ? bits | 0x8000 : bits;
}

// A word's bits are kept as a whole number, since a NaN's would not last.
bool evaluate(const ir_value *operation, const scalar *args, scalar *result) {
  ir_type type = operation->type;
  switch (operation->op) {
  case IR_EQ:
  case IR_NE:
  case IR_LT:
  case IR_LE: *result = integer_of(type, holds(operation->op, order_of(args[0], args[1]))); break;
  case IR_SELECT: *result = args[0].integer ? args[1] : args[2]; break;
  case IR_CONVERT:
    *result = convert(type, args[0]);
    return !operation->no_wrap || result->integer == args[0].integer;
  case IR_ROUND_TO_ODD: *result = number_of(type, odd_neighbour(args[0].integer)); break;
  case IR_TRUNCATE:
    *result = integer_of(type, truncate_to(operation->dtype, args[0].number));
    return !operation->no_wrap || keeps_promise(operation, trunc(args[0].number));
  case IR_HALF_BITS: *result = integer_of(type, half_bits(operation->dtype, args[0].number)); break;
  case IR_HALF_VALUE:
    *result = number_of(type, half_value(operation->dtype, args[0].integer));
    break;
  case IR_BITCAST: *result = reinterpret(type, args[0]); break;
  case IR_PAIR: {
    int64_t low = half_bits(operation->dtype, args[0].number);
    int64_t high = half_bits(operation->dtype, args[1].number);
    *result = number_of(type, 0);
    result->number = (double)(high << 16 | low);
    break;
  }
  case IR_PAIR_PART: {
    int64_t bits = (int64_t)args[0].number >> 16 * operation->element;
    *result = number_of(type, half_value(operation->dtype, bits));
    break;
  }
  default: {
    double number = 0;
    exact integer = 0;
    bool defined = ir_is_float(type) ? on_floats(operation, args, &number)
                                     : on_integers(operation, args, &integer);
    *result = ir_is_float(type) ? number_of(type, number) : integer_of(type, integer);
    return defined;
  }
  }
  return true;
}
