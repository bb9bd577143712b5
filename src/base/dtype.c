// Element types and their conversions. The host is little-endian, as every CUDA host is.
#include "base/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define IS_INTEGER(encoding) ((encoding) == BASE_SIGNED || (encoding) == BASE_UNSIGNED)
#define IS_FLOAT(encoding) ((encoding) == BASE_IEEE_FLOAT || (encoding) == BASE_BRAIN_FLOAT)

const base_dtype_info base_dtypes[BASE_DTYPE_COUNT] = {
#define DTYPE(id, name, c_name, size, encoding, fraction_bits, digits)                             \
  [id] = {name,          c_name, size,    IS_FLOAT(encoding), (encoding) != BASE_UNSIGNED,         \
          fraction_bits, digits, encoding},
#include "base/dtypes.def"
};

#define DTYPE(id, name, c_name, size, encoding, ...)                                               \
  _Static_assert((size) <= BASE_MAX_ELEMENT_BYTES, name " is larger than an element may be");      \
  _Static_assert(IS_INTEGER(encoding) || (IS_FLOAT(encoding) && (size) >= 2),                      \
                 "the conversions in this file cannot load or store " name);
#include "base/dtypes.def"

static const char spaced_names[] =
#define DTYPE(id, name, ...) " " name
#include "base/dtypes.def"
    ;

const char *const base_dtype_names = spaced_names + 1;

bool base_dtype_find(const char *name, base_dtype *out) {
  for (int type = 0; type < BASE_DTYPE_COUNT; type++) {
    if (strcmp(name, base_dtypes[type].name) != 0) continue;
    *out = (base_dtype)type;
    return true;
  }
  return false;
}

bool base_dtype_with(base_encoding encoding, unsigned size, base_dtype *out) {
  for (int type = 0; type < BASE_DTYPE_COUNT; type++) {
    if (base_dtypes[type].encoding != encoding || base_dtypes[type].size != size) continue;
    *out = (base_dtype)type;
    return true;
  }
  return false;
}

// The 16-bit floats differ only in how they split 15 bits between exponent and fraction.
static double widen_half(uint16_t bits, int fraction) {
  int top = (1 << (15 - fraction)) - 1, bias = top / 2;
  int exponent = (bits >> fraction) & top, low = bits & ((1 << fraction) - 1);
  double size = exponent == top ? (low ? NAN : INFINITY)
                : exponent      ? ldexp(low + (1 << fraction), exponent - bias - fraction)
                                : ldexp(low, 1 - bias - fraction);
  return bits >> 15 ? -size : size;
}

static uint16_t narrow_half(double value, int fraction) {
  if (isnan(value)) return 0x7fff;
  int top = (1 << (15 - fraction)) - 1, bias = top / 2;
  int sign = signbit(value) ? 0x8000 : 0;
  double size = fabs(value);
  if (size >= ldexp(1, bias + 1)) return (uint16_t)(sign | top << fraction);
  int exponent = size < ldexp(1, 1 - bias) ? 1 - bias : ilogb(size);
  // The leading bit, and any carry out of the rounding, add themselves to the exponent.
  int steps = (int)nearbyint(ldexp(size, fraction - exponent));
  return (uint16_t)(sign | (((exponent + bias - 1) << fraction) + steps));
}

int64_t base_wrap(base_dtype type, int64_t value) {
  int spare = 64 - 8 * base_dtypes[type].size;
  uint64_t raised = (uint64_t)value << spare;
  return base_dtypes[type].is_signed ? (int64_t)raised >> spare : (int64_t)(raised >> spare);
}

int64_t base_truncate(base_dtype type, double value) {
  bool is_signed = base_dtypes[type].is_signed;
  int bits = 8 * base_dtypes[type].size - is_signed;
  int64_t most = (int64_t)(UINT64_MAX >> (64 - bits));
  if (isnan(value)) return 0;
  if (value >= ldexp(1, bits)) return most;
  if (!is_signed) return value <= 0 ? 0 : (int64_t)(uint64_t)value;
  return value <= -ldexp(1, bits) ? -most - 1 : (int64_t)value;
}

double base_round(base_dtype type, double value) {
  char element[8];
  base_store_float(type, element, value);
  return base_load_float(type, element);
}

float base_round_to_odd(int64_t value) {
  uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
  int dropped = size >> FLT_MANT_DIG ? 64 - __builtin_clzll(size) - FLT_MANT_DIG : 0;
  uint64_t kept = size >> dropped;
  float odd = ldexpf((float)(kept | (kept << dropped != size)), dropped);
  return value < 0 ? -odd : odd;
}

double base_round_integer(base_dtype type, int64_t value) {
  if (type == BASE_F64) return (double)value;
  return type == BASE_F32 ? (float)value : base_round(type, base_round_to_odd(value));
}

int64_t base_load_integer(base_dtype type, const void *element) {
  int64_t value = 0;
  memcpy(&value, element, base_dtypes[type].size);
  return base_wrap(type, value);
}

void base_store_integer(base_dtype type, void *element, int64_t value) {
  memcpy(element, &value, base_dtypes[type].size);
}

typedef union {
  uint16_t half;
  float f32;
  double f64;
} float_element;

double base_load_float(base_dtype type, const void *element) {
  float_element cell = {.f64 = 0};
  memcpy(&cell, element, base_dtypes[type].size);
  if (type == BASE_F64) return cell.f64;
  return type == BASE_F32 ? cell.f32 : widen_half(cell.half, base_dtypes[type].fraction_bits);
}

void base_store_float(base_dtype type, void *element, double value) {
  float_element cell = {.f64 = value};
  if (type == BASE_F32)
    cell.f32 = (float)value;
  else if (type != BASE_F64)
    cell.half = narrow_half(value, base_dtypes[type].fraction_bits);
  memcpy(element, &cell, base_dtypes[type].size);
}
