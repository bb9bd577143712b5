// Element types and their conversions. The host is little-endian, as every CUDA host is.
#include "base/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define IS_INTEGER(encoding) ((encoding) == BASE_SIGNED || (encoding) == BASE_UNSIGNED)
#define IS_FLOAT(encoding)                                                                         \
  ((encoding) == BASE_IEEE_FLOAT || (encoding) == BASE_BRAIN_FLOAT ||                              \
   (encoding) == BASE_FINITE_FLOAT)
#define IS_SIGNED(encoding) ((encoding) != BASE_UNSIGNED && (encoding) != BASE_BOOLEAN)

const base_dtype_info base_dtypes[BASE_COMPOUND + 1] = {
    [BASE_COMPOUND] = {.name = "compound", .encoding = BASE_FIELDS},
#define DTYPE(id, name, c_name, size, encoding, fraction_bits, digits)                             \
  [id] = {name,                                                                                    \
          c_name,                                                                                  \
          size,                                                                                    \
          IS_INTEGER(encoding),                                                                    \
          IS_FLOAT(encoding),                                                                      \
          IS_SIGNED(encoding),                                                                     \
          fraction_bits,                                                                           \
          digits,                                                                                  \
          encoding},
#include "base/dtypes.def"
};

#define DTYPE(id, name, c_name, size, ...)                                                         \
  _Static_assert((size) <= BASE_MAX_ELEMENT_BYTES, name " is larger than an element may be");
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

base_dtype base_dtype_part(base_dtype type) {
  if (base_dtypes[type].encoding == BASE_COMPLEX)
    base_dtype_with(BASE_IEEE_FLOAT, base_dtypes[type].size / 2, &type);
  return type;
}

// The floats of one and two bytes differ in how they split their bits between exponent and
// fraction, and in what the largest codes mean. Codes here are without the sign.
typedef struct {
  int fraction, bias;
  int sign;    // its bit
  int largest; // the code of the largest finite value
  bool has_infinity, saturates;
} small_float;

static small_float describe_small(base_dtype type) {
  const base_dtype_info *info = &base_dtypes[type];
  int bits = 8 * info->size - 1, fraction = info->fraction_bits, sign = 1 << bits;
  bool has_infinity = info->encoding != BASE_FINITE_FLOAT;
  return (small_float){.fraction = fraction,
                       .bias = (1 << (bits - fraction - 1)) - 1,
                       .sign = sign,
                       .largest = sign - 1 - (has_infinity ? 1 << fraction : 1),
                       .has_infinity = has_infinity,
                       .saturates = info->size == 1};
}

// For the exponent of a normal double. A product with this is several times quicker than ldexp.
static double power_of_two(int exponent) {
  uint64_t bits = (uint64_t)(exponent + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1);
  double power;
  memcpy(&power, &bits, sizeof power);
  return power;
}

static double widen_small(int bits, small_float form) {
  int code = bits & (form.sign - 1), fraction = form.fraction;
  int exponent = code >> fraction, low = code & ((1 << fraction) - 1);
  double size = exponent ? (low + (1 << fraction)) * power_of_two(exponent - form.bias - fraction)
                         : low * power_of_two(1 - form.bias - fraction);
  if (code > form.largest) size = form.has_infinity && code == form.largest + 1 ? INFINITY : NAN;
  return bits & form.sign ? -size : size;
}

static uint16_t narrow_small(double value, small_float form) {
  if (isnan(value)) return (uint16_t)(form.sign - 1);
  double size = fmin(fabs(value), power_of_two(form.bias + 2));
  int exponent = size < power_of_two(1 - form.bias) ? 1 - form.bias : ilogb(size);
  // The leading bit, and any carry out of the rounding, add themselves to the exponent.
  int steps = (int)nearbyint(size * power_of_two(form.fraction - exponent));
  int code = ((exponent + form.bias - 1) << form.fraction) + steps;
  if (code > form.largest) code = form.saturates ? form.largest : form.largest + 1;
  return (uint16_t)((signbit(value) ? form.sign : 0) | code);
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
  if (value >= power_of_two(bits)) return most;
  if (!is_signed) return value <= 0 ? 0 : (int64_t)(uint64_t)value;
  return value <= -power_of_two(bits) ? -most - 1 : (int64_t)value;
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

// Of an integer or a real float. With a constant size, each copy is one move.
static inline void copy_element(void *to, const void *from, base_dtype type) {
  switch (base_dtypes[type].size) {
  case 1: memcpy(to, from, 1); break;
  case 2: memcpy(to, from, 2); break;
  case 4: memcpy(to, from, 4); break;
  default: memcpy(to, from, 8);
  }
}

int64_t base_load_integer(base_dtype type, const void *element) {
  int64_t value = 0;
  copy_element(&value, element, type);
  return base_wrap(type, value);
}

void base_store_integer(base_dtype type, void *element, int64_t value) {
  copy_element(element, &value, type);
}

typedef union {
  uint16_t small;
  float f32;
  double f64;
} float_element;

double base_load_float(base_dtype type, const void *element) {
  float_element cell = {.f64 = 0};
  copy_element(&cell, element, type);
  if (type == BASE_F64) return cell.f64;
  return type == BASE_F32 ? cell.f32 : widen_small(cell.small, describe_small(type));
}

void base_store_float(base_dtype type, void *element, double value) {
  float_element cell = {.f64 = value};
  if (type == BASE_F32)
    cell.f32 = (float)value;
  else if (type != BASE_F64)
    cell.small = narrow_small(value, describe_small(type));
  copy_element(element, &cell, type);
}
