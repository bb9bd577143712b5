// Floating-point instructions and conversions, one lane at a time. For f32 and f64 arithmetic the
// caller has set the host's rounding mode. Approximate instructions give the nearest result.
#include "sim/ptx/opcodes.h"

#include <math.h>
#include <string.h>

typedef struct {
  int fraction, exponent; // bits
} real_format;

static real_format format_of(sim_type type) {
  if (type == SIM_F64) return (real_format){52, 11};
  if (type == SIM_F32) return (real_format){23, 8};
  return type == SIM_F16 || type == SIM_F16X2 ? (real_format){10, 5} : (real_format){7, 8};
}

static uint64_t sign_of(real_format format) {
  return UINT64_C(1) << (format.fraction + format.exponent);
}

static uint64_t infinity_of(real_format format) {
  return sim_low_bits((unsigned)format.exponent) << format.fraction;
}

double sim_real_value(sim_type type, uint64_t bits) {
  static const base_dtype stored_as[SIM_TYPE_COUNT] = {
      [SIM_F16] = BASE_F16,     [SIM_F16X2] = BASE_F16, [SIM_BF16] = BASE_BF16,
      [SIM_BF16X2] = BASE_BF16, [SIM_F32] = BASE_F32,   [SIM_F64] = BASE_F64};
  return base_load_float(stored_as[type], &bits);
}

static double round_whole(double value, sim_rounding rounding) {
  switch (rounding) {
  case SIM_TO_ZERO: return trunc(value);
  case SIM_DOWNWARD: return floor(value);
  case SIM_UPWARD: return ceil(value);
  default: return rint(value);
  }
}

static uint64_t host_bits(sim_type type, double value) {
  uint64_t bits = 0;
  float single = (float)value;
  if (type == SIM_F64)
    memcpy(&bits, &value, sizeof value);
  else
    memcpy(&bits, &single, sizeof single);
  return bits;
}

uint64_t sim_real_bits(sim_type type, double value, sim_rounding rounding) {
  real_format format = format_of(type);
  if (type == SIM_F64) return host_bits(type, value);
  if (isnan(value)) return sign_of(format) - 1;
  if (type == SIM_F32 && rounding == SIM_NEAREST) return host_bits(type, value);
  uint64_t sign = signbit(value) ? sign_of(format) : 0, infinity = infinity_of(format);
  if (isinf(value)) return sign | infinity;
  int lowest = 2 - (1 << (format.exponent - 1)), exponent = value != 0 ? ilogb(value) : lowest;
  if (exponent < lowest) exponent = lowest;
  // A carry out of the fraction raises the exponent, as it should.
  double units = fabs(round_whole(scalbn(value, format.fraction - exponent), rounding));
  uint64_t bits = ((uint64_t)(exponent - lowest) << format.fraction) + (uint64_t)units;
  bool overflows = rounding == SIM_NEAREST || rounding == (sign ? SIM_DOWNWARD : SIM_UPWARD);
  return sign | (bits < infinity ? bits : infinity - !overflows);
}

static uint64_t flush(const sim_instr *in, sim_type type, uint64_t bits) {
  real_format format = format_of(type);
  return in->flags & SIM_FTZ && !(bits & infinity_of(format)) ? bits & sign_of(format) : bits;
}

// Applies .sat and .relu, which may come before rounding because their limits are exact.
static double limit(const sim_instr *in, double value) {
  if (in->flags & SIM_SAT) return value > 1 ? 1 : value > 0 ? value : 0;
  return in->flags & SIM_RELU && value <= 0 ? 0 : value;
}

// The double next to `sum + error` whose last bit is odd, unless that is exact. Rounding it again
// to a narrower type gives what rounding once would.
static double round_to_odd(double sum, double error) {
  if (error == 0 || !isfinite(sum) || host_bits(SIM_F64, sum) & 1) return sum;
  return nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}

static double fused(const sim_instr *in, double a, double b, double c) {
  if (in->type == SIM_F64) return fma(a, b, c);
  if (in->type == SIM_F32) return fmaf((float)a, (float)b, (float)c);
  double product = a * b, sum = product + c, part = sum - product;
  return round_to_odd(sum, (product - (sum - part)) + (c - part));
}

static double extreme(const sim_instr *in, double a, double b, bool largest) {
  if (isnan(a) || isnan(b)) return in->flags & SIM_KEEP_NAN ? NAN : isnan(a) ? b : a;
  return (a < b || (a == b && signbit(a))) == largest ? b : a;
}

typedef double real_operation(const sim_instr *in, double a, double b, double c);

// Doubles have more than twice the digits of the narrower types, so that computing in them and
// rounding again is exact for the basic operations.
static uint64_t apply(const sim_instr *in, const uint64_t *s, real_operation *operation) {
  unsigned halves = in->type == SIM_F16X2 || in->type == SIM_BF16X2 ? 2 : 1;
  uint64_t result = 0;
  for (unsigned half = 0; half < halves; half++) {
    double x[3] = {0};
    for (unsigned i = 0; i < 3 && i < in->sources; i++)
      x[i] = sim_real_value(in->type, flush(in, in->type, s[i] >> 16 * half));
    double value = limit(in, operation(in, x[0], x[1], x[2]));
    result |= flush(in, in->type, sim_real_bits(in->type, value, SIM_NEAREST)) << 16 * half;
  }
  return result;
}

#define REAL(name, expression)                                                                     \
  static double name##_of(const sim_instr *in, double a, double b, double c) {                     \
    (void)in, (void)b, (void)c;                                                                    \
    return expression;                                                                             \
  }                                                                                                \
  static void name(const sim_instr *in, const uint64_t *s, uint64_t *d) {                          \
    d[0] = apply(in, s, name##_of);                                                                \
  }

REAL(add, a + b)
REAL(subtract, a - b)
REAL(multiply, (a) * (b))
REAL(multiply_add, fused(in, a, b, c))
REAL(divide, a / b)
REAL(reciprocal, 1 / a)
REAL(root, sqrt(a))
REAL(reciprocal_root, 1 / sqrt(a))
REAL(sine, sin(a))
REAL(cosine, cos(a))
REAL(logarithm, log2(a))
REAL(exponential, exp2(a))
REAL(hyperbolic_tangent, tanh(a))
REAL(minimum, extreme(in, a, b, false))
REAL(maximum, extreme(in, a, b, true))
REAL(magnitude, fabs(a))
REAL(negate, -a)

static void copy_sign(const sim_instr *in, const uint64_t *s, uint64_t *d) {
  uint64_t sign = sign_of(format_of(in->type));
  d[0] = (s[0] & sign) | (s[1] & (sign - 1));
}

static void classify(const sim_instr *in, const uint64_t *s, uint64_t *d) {
  real_format format = format_of(in->type);
  uint64_t size = s[0] & (sign_of(format) - 1), infinity = infinity_of(format);
  bool subnormal = size && !(size & infinity);
  switch (in->mode) {
  case SIM_FINITE: d[0] = size < infinity; break;
  case SIM_INFINITE: d[0] = size == infinity; break;
  case SIM_NUMBER: d[0] = size <= infinity; break;
  case SIM_NOT_A_NUMBER: d[0] = size > infinity; break;
  case SIM_NORMAL: d[0] = size < infinity && !subnormal; break; // PTX counts zero as normal
  default: d[0] = subnormal; break;
  }
}

uint64_t sim_combine_reals(const sim_instr *in, uint64_t a, uint64_t b) {
  // An f32 atomic add flushes subnormal numbers in global memory, and keeps them in shared.
  bool flushes = in->type == SIM_F32 && in->space != SIM_SHARED;
  sim_instr step = {.type = in->type, .sources = 2, .flags = flushes ? SIM_FTZ : 0};
  real_operation *extremum = in->mode == SIM_MIN ? minimum_of : maximum_of;
  return apply(&step, (uint64_t[3]){a, b}, in->mode == SIM_ADD ? add_of : extremum);
}

static uint64_t real_to_integer(const sim_instr *in, double value) {
  unsigned bits = sim_type_bits(in->type);
  bool is_signed = sim_is_signed(in->type);
  if (isnan(value))
    return in->from == SIM_F64 || bits == 64 ? sim_extend(in->type, UINT64_C(1) << (bits - 1)) : 0;
  uint64_t high = sim_low_bits(bits - is_signed);
  if (value >= (double)high) return high;
  if (!is_signed) return value > 0 ? (uint64_t)value : 0;
  return value <= -(double)high - 1 ? ~high : (uint64_t)(int64_t)value;
}

static double integer_to_real(const sim_instr *in, uint64_t bits) {
  bits = sim_extend(in->from, bits);
  bool negative = sim_is_signed(in->from) && (int64_t)bits < 0;
  uint64_t size = negative ? -bits : bits;
  double high = (double)(size & ~UINT64_C(0xFFFFFFFF)), low = (double)(uint32_t)size;
  if (negative) high = -high, low = -low;
  double sum = high + low, error = low - (sum - high);
  if (in->type != SIM_F64) return round_to_odd(sum, error);
  bool up = in->rounding == SIM_UPWARD || (in->rounding == SIM_TO_ZERO && negative);
  if (in->rounding == SIM_NEAREST || error == 0 || (error > 0) != up) return sum;
  return nextafter(sum, up ? INFINITY : -INFINITY);
}

static uint64_t convert_one(const sim_instr *in, uint64_t bits) {
  if (in->from == SIM_F32) bits = flush(in, SIM_F32, bits);
  double value =
      sim_is_float(in->from) ? sim_real_value(in->from, bits) : integer_to_real(in, bits);
  if (in->flags & SIM_INTEGRAL) value = round_whole(value, in->rounding);
  if (!sim_is_float(in->type)) return real_to_integer(in, value);
  bits = sim_real_bits(in->type, limit(in, value), in->rounding);
  real_format format = format_of(in->type);
  if (in->flags & SIM_SATFINITE && (bits & ~sign_of(format)) == infinity_of(format)) bits--;
  return in->type == SIM_F32 ? flush(in, SIM_F32, bits) : bits;
}

static void convert(const sim_instr *in, const uint64_t *s, uint64_t *d) {
  d[0] = convert_one(in, s[0]);
  if (in->sources == 2) d[0] = d[0] << 16 | convert_one(in, s[1]);
}

#define ROUNDED "rn rz rm rp ftz "
#define ROW(name, operands, words, scalar)                                                         \
  { name, operands, SIM_FLOATS, words, scalar, SIM_SMEARS, SIM_OP_SCALAR }

const sim_opcode sim_real_opcodes[] = {
    ROW("add", "t=tt", ROUNDED "sat ", add),
    ROW("sub", "t=tt", ROUNDED "sat ", subtract),
    ROW("mul", "t=tt", ROUNDED "sat ", multiply),
    ROW("fma", "t=ttt", ROUNDED "sat relu ", multiply_add),
    ROW("mad", "t=ttt", ROUNDED "sat ", multiply_add),
    ROW("div", "t=tt", ROUNDED "approx full ", divide),
    ROW("rcp", "t=t", ROUNDED "approx ", reciprocal),
    ROW("sqrt", "t=t", ROUNDED "approx ", root),
    ROW("rsqrt", "t=t", "approx ftz ", reciprocal_root),
    ROW("sin", "t=t", "approx ftz ", sine),
    ROW("cos", "t=t", "approx ftz ", cosine),
    ROW("lg2", "t=t", "approx ftz ", logarithm),
    ROW("ex2", "t=t", "approx ftz ", exponential),
    ROW("tanh", "t=t", "approx ", hyperbolic_tangent),
    ROW("min", "t=tt", "ftz NaN ", minimum),
    ROW("max", "t=tt", "ftz NaN ", maximum),
    ROW("abs", "t=t", "ftz ", magnitude),
    ROW("neg", "t=t", "ftz ", negate),
    ROW("copysign", "t=tt", "", copy_sign),
    ROW("testp", "p=t", "finite infinite number notanumber normal subnormal ", classify),
    {"cvt", "t=f?f", SIM_VALUES, ROUNDED "rni rzi rmi rpi sat satfinite relu ", convert, SIM_SMEARS,
     SIM_OP_SCALAR},
    {0},
};
