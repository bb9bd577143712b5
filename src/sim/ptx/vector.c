// The commonest arithmetic instructions, for all 32 lanes in loops that the compiler vectorises.
// Each gives exactly what its scalar function in integer.c or float.c does.
#include "sim/ptx/opcodes.h"

#include <math.h>
#include <string.h>

typedef sim_u32 u32;
typedef sim_u64 u64;
typedef int32_t s32 __attribute__((may_alias));
typedef int64_t s64 __attribute__((may_alias));
typedef float f32 __attribute__((may_alias));
typedef double f64 __attribute__((may_alias));

// Sources a and b have the type `From`; c has the result's.
#define MAP(name, To, From, expression)                                                            \
  SIM_VECTORISED static void name(void *result, const void *x, const void *y, const void *z) {     \
    const From *a = x, *b = y;                                                                     \
    const To *c = z;                                                                               \
    (void)b, (void)c;                                                                              \
    SIM_EACH_INDEPENDENTLY(i)((To *)result)[i] = (To)(expression);                                 \
  }

// A comparison, which gives a predicate.
#define TEST(name, From, expression)                                                               \
  SIM_VECTORISED static void name(void *result, const void *x, const void *y, const void *z) {     \
    const From *a = x, *b = y;                                                                     \
    uint32_t mask = 0;                                                                             \
    (void)z;                                                                                       \
    for (int i = 0; i < SIM_LANES; i++) mask |= sim_lane_bits[i] & SIM_ONES_IF(u32, expression);   \
    *(u32 *)result = mask;                                                                         \
  }

#define TESTS(type)                                                                                \
  TEST(lt_##type, type, a[i] < b[i])                                                               \
  TEST(le_##type, type, a[i] <= b[i])                                                              \
  TEST(gt_##type, type, a[i] > b[i])                                                               \
  TEST(ge_##type, type, a[i] >= b[i])

#define FLOAT_TESTS(type)                                                                          \
  TESTS(type)                                                                                      \
  TEST(eq_##type, type, a[i] == b[i])                                                              \
  TEST(neu_##type, type, a[i] != b[i])                                                             \
  TEST(ltu_##type, type, !(a[i] >= b[i]))                                                          \
  TEST(leu_##type, type, !(a[i] > b[i]))                                                           \
  TEST(gtu_##type, type, !(a[i] <= b[i]))                                                          \
  TEST(geu_##type, type, !(a[i] < b[i]))

#define LOGIC(name, expression)                                                                    \
  static void name(void *result, const void *x, const void *y, const void *z) {                    \
    const u32 *a = x, *b = y;                                                                      \
    (void)b, (void)z;                                                                              \
    *(u32 *)result = expression;                                                                   \
  }

#define INTEGERS(bits, U, S)                                                                       \
  MAP(mov_##bits, U, U, a[i])                                                                      \
  MAP(add_##bits, U, U, a[i] + b[i])                                                               \
  MAP(sub_##bits, U, U, a[i] - b[i])                                                               \
  MAP(mul_##bits, U, U, a[i] * b[i])                                                               \
  MAP(mad_##bits, U, U, a[i] * b[i] + c[i])                                                        \
  MAP(neg_##bits, U, U, -a[i])                                                                     \
  MAP(and_##bits, U, U, a[i] & b[i])                                                               \
  MAP(or_##bits, U, U, a[i] | b[i])                                                                \
  MAP(xor_##bits, U, U, a[i] ^ b[i])                                                               \
  MAP(not_##bits, U, U, ~a[i])                                                                     \
  MAP(shl_##bits, U, U, (a[i] << AMOUNT % (bits)) & SIM_ONES_IF(U, AMOUNT < (bits)))               \
  MAP(shr_##U, U, U, (a[i] >> AMOUNT % (bits)) & SIM_ONES_IF(U, AMOUNT < (bits)))                  \
  MAP(shr_##S, S, S, a[i] >> (AMOUNT < (bits) ? AMOUNT : (bits)-1))                                \
  MAP(selp_##bits, U, U, SIM_SELECT(U, *(const u32 *)z &sim_lane_bits[i], a[i], b[i]))             \
  MAP(min_##S, S, S, a[i] < b[i] ? a[i] : b[i])                                                    \
  MAP(max_##S, S, S, a[i] < b[i] ? b[i] : a[i])                                                    \
  MAP(min_##U, U, U, a[i] < b[i] ? a[i] : b[i])                                                    \
  MAP(max_##U, U, U, a[i] < b[i] ? b[i] : a[i])                                                    \
  MAP(div_##U, U, U, b[i] ? a[i] / b[i] : ~(U)0)                                                   \
  MAP(rem_##U, U, U, b[i] ? a[i] % b[i] : ~(U)0)                                                   \
  TEST(eq_##bits, U, a[i] == b[i])                                                                 \
  TEST(ne_##bits, U, a[i] != b[i])                                                                 \
  TESTS(U)                                                                                         \
  TESTS(S)

// A shift's amount has 32 bits, whatever is shifted.
#define AMOUNT (((const u32 *)y)[i])

// A GPU has one f32 NaN.
static inline uint32_t f32_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (bits & INT32_MAX) > 0x7F800000 ? INT32_MAX : bits;
}

// clang-format off
INTEGERS(32, u32, s32)
INTEGERS(64, u64, s64)
FLOAT_TESTS(f32)
FLOAT_TESTS(f64)
LOGIC(mov_pred, *a)
LOGIC(not_pred, ~*a)
LOGIC(and_pred, *a & *b)
LOGIC(or_pred, *a | *b)
LOGIC(xor_pred, *a ^ *b)
MAP(mul_wide_u32, u64, u32, (u64)a[i] * b[i])
MAP(mul_wide_s32, u64, s32, (s64)a[i] * b[i])
MAP(mad_wide_u32, u64, u32, (u64)a[i] * b[i] + c[i])
MAP(mad_wide_s32, u64, s32, (u64)((s64)a[i] * b[i]) + c[i])
MAP(mul_hi_u32, u32, u32, (u64)a[i] * b[i] >> 32)
MAP(mul_hi_s32, u32, s32, (s64)a[i] * b[i] >> 32)
MAP(cvt_32_64, u32, u64, a[i])
MAP(cvt_64_u32, u64, u32, a[i])
MAP(cvt_64_s32, s64, s32, a[i])
MAP(cvt_f32_s32, f32, s32, a[i])
MAP(cvt_f32_u32, f32, u32, a[i])
MAP(cvt_f64_s32, f64, s32, a[i])
MAP(cvt_f64_s64, f64, s64, a[i])
MAP(cvt_f64_f32, f64, f32, a[i])
MAP(cvt_f32_f64, u32, f64, f32_bits((float)a[i]))
MAP(add_f32, u32, f32, f32_bits(a[i] + b[i]))
MAP(sub_f32, u32, f32, f32_bits(a[i] - b[i]))
MAP(mul_f32, u32, f32, f32_bits(a[i] * b[i]))
MAP(div_f32, u32, f32, f32_bits(a[i] / b[i]))
MAP(fma_f32, u32, f32, f32_bits(fmaf(a[i], b[i], ((const f32 *)z)[i])))
MAP(neg_f32, u32, f32, f32_bits(-a[i]))
MAP(abs_f32, u32, f32, f32_bits(fabsf(a[i])))
MAP(sqrt_f32, u32, f32, f32_bits(a[i] < 0 ? NAN : sqrtf(a[i])))
MAP(rsqrt_f32, u32, f32, f32_bits(a[i] < 0 ? NAN : (float)(1 / sqrt((double)a[i]))))
MAP(add_f64, f64, f64, a[i] + b[i])
MAP(sub_f64, f64, f64, a[i] - b[i])
MAP(mul_f64, f64, f64, a[i] * b[i])
MAP(div_f64, f64, f64, a[i] / b[i])
MAP(fma_f64, f64, f64, fma(a[i], b[i], c[i]))
// clang-format on

enum {
  PRED = 1 << SIM_PRED,
  U32 = 1 << SIM_U32 | 1 << SIM_B32,
  U64 = 1 << SIM_U64 | 1 << SIM_B64,
  S32 = 1 << SIM_S32,
  S64 = 1 << SIM_S64,
  F32 = 1 << SIM_F32,
  F64 = 1 << SIM_F64,
};

// `widths` spells the result and each source as narrow (n), wide (w) or a predicate (p).
#define VECTOR(name, mode, types, widths, vector)                                                  \
  { name, widths, vector, mode, types, SIM_UNTYPED }
#define CVT(to, from, widths, vector)                                                              \
  { "cvt", widths, vector, SIM_NO_MODE, to, from }

// clang-format off
#define TEST_VECTORS(type, types, x)                                                               \
  VECTOR("setp", SIM_LT, types, "p" x x, lt_##type),                                               \
  VECTOR("setp", SIM_LE, types, "p" x x, le_##type),                                               \
  VECTOR("setp", SIM_GT, types, "p" x x, gt_##type),                                               \
  VECTOR("setp", SIM_GE, types, "p" x x, ge_##type)

#define FLOAT_VECTORS(type, T, x)                                                                  \
  VECTOR("add", 0, T, x x x, add_##type), VECTOR("sub", 0, T, x x x, sub_##type),                  \
  VECTOR("mul", 0, T, x x x, mul_##type), VECTOR("div", 0, T, x x x, div_##type),                  \
  VECTOR("fma", 0, T, x x x x, fma_##type), TEST_VECTORS(type, T, x),                              \
  VECTOR("setp", SIM_EQ, T, "p" x x, eq_##type), VECTOR("setp", SIM_NEU, T, "p" x x, neu_##type),  \
  VECTOR("setp", SIM_LTU, T, "p" x x, ltu_##type),                                                 \
  VECTOR("setp", SIM_LEU, T, "p" x x, leu_##type),                                                 \
  VECTOR("setp", SIM_GTU, T, "p" x x, gtu_##type), VECTOR("setp", SIM_GEU, T, "p" x x, geu_##type)

enum { I32 = U32 | S32, I64 = U64 | S64 };

#define INTEGER_VECTORS(bits, U, S, x)                                                             \
  VECTOR("mov", 0, I##bits | F##bits, x x, mov_##bits),                                            \
  VECTOR("selp", 0, I##bits | F##bits, x x x "p", selp_##bits),                                    \
  VECTOR("add", 0, I##bits, x x x, add_##bits), VECTOR("sub", 0, I##bits, x x x, sub_##bits),      \
  VECTOR("mul", SIM_LO, I##bits, x x x, mul_##bits),                                               \
  VECTOR("mad", SIM_LO, I##bits, x x x x, mad_##bits), VECTOR("neg", 0, S, x x, neg_##bits),       \
  VECTOR("not", 0, U, x x, not_##bits), VECTOR("and", 0, U, x x x, and_##bits),                    \
  VECTOR("or", 0, U, x x x, or_##bits), VECTOR("xor", 0, U, x x x, xor_##bits),                    \
  VECTOR("shl", 0, U, x x "n", shl_##bits), VECTOR("shr", 0, U, x x "n", shr_u##bits),             \
  VECTOR("shr", 0, S, x x "n", shr_s##bits), VECTOR("min", 0, U, x x x, min_u##bits),              \
  VECTOR("min", 0, S, x x x, min_s##bits), VECTOR("max", 0, U, x x x, max_u##bits),                \
  VECTOR("max", 0, S, x x x, max_s##bits), VECTOR("div", 0, U, x x x, div_u##bits),                \
  VECTOR("rem", 0, U, x x x, rem_u##bits), VECTOR("setp", SIM_EQ, I##bits, "p" x x, eq_##bits),    \
  VECTOR("setp", SIM_NE, I##bits, "p" x x, ne_##bits), TEST_VECTORS(u##bits, U, x),                \
  TEST_VECTORS(s##bits, S, x)
// clang-format on

static const struct {
  const char *name, *widths;
  sim_vector *vector;
  sim_mode mode;
  uint32_t types, second_types;
} vectors[] = {
    INTEGER_VECTORS(32, U32, S32, "n"),
    INTEGER_VECTORS(64, U64, S64, "w"),
    FLOAT_VECTORS(f32, F32, "n"),
    FLOAT_VECTORS(f64, F64, "w"),
    VECTOR("mov", 0, PRED, "pp", mov_pred),
    VECTOR("not", 0, PRED, "pp", not_pred),
    VECTOR("and", 0, PRED, "ppp", and_pred),
    VECTOR("or", 0, PRED, "ppp", or_pred),
    VECTOR("xor", 0, PRED, "ppp", xor_pred),
    VECTOR("mul", SIM_WIDEN, U32, "wnn", mul_wide_u32),
    VECTOR("mul", SIM_WIDEN, S32, "wnn", mul_wide_s32),
    VECTOR("mad", SIM_WIDEN, U32, "wnnw", mad_wide_u32),
    VECTOR("mad", SIM_WIDEN, S32, "wnnw", mad_wide_s32),
    VECTOR("mul", SIM_HI, U32, "nnn", mul_hi_u32),
    VECTOR("mul", SIM_HI, S32, "nnn", mul_hi_s32),
    VECTOR("neg", 0, F32, "nn", neg_f32),
    VECTOR("abs", 0, F32, "nn", abs_f32),
    VECTOR("sqrt", 0, F32, "nn", sqrt_f32),
    VECTOR("rsqrt", 0, F32, "nn", rsqrt_f32),
    CVT(U32 | S32, U64 | S64, "nw", cvt_32_64),
    CVT(U64 | S64, U32, "wn", cvt_64_u32),
    CVT(U64 | S64, S32, "wn", cvt_64_s32),
    CVT(F32, S32, "nn", cvt_f32_s32),
    CVT(F32, U32, "nn", cvt_f32_u32),
    CVT(F64, S32, "wn", cvt_f64_s32),
    CVT(F64, S64, "ww", cvt_f64_s64),
    CVT(F64, F32, "wn", cvt_f64_f32),
    CVT(F32, F64, "nw", cvt_f32_f64),
};

static char width_of(sim_operand operand) {
  if (operand & SIM_NEGATED) return '!';
  return operand & SIM_PREDICATE ? 'p' : operand & SIM_WIDE ? 'w' : 'n';
}

sim_vector *sim_find_vector(const char *name, const sim_instr *instr) {
  uint32_t harmless = strcmp(name, "div") ? SIM_TO | SIM_APPROXIMATE : 0;
  bool is_plain = !(instr->flags & ~harmless) && !instr->rounding && !instr->second_mode;
  if (!is_plain || instr->result_count != 1) return NULL;
  if (!strcmp(name, "cvta") && instr->space == SIM_GLOBAL) name = "mov";
  char widths[SIM_MAX_SOURCES + 2] = {width_of(instr->results[0])};
  for (int i = 0; i < instr->source_count; i++) widths[i + 1] = width_of(instr->sources[i]);
  for (size_t i = 0; i < sizeof vectors / sizeof vectors[0]; i++)
    if (vectors[i].mode == instr->mode && sim_has_bit(vectors[i].types, instr->type) &&
        sim_has_bit(vectors[i].second_types, instr->second_type) &&
        !strcmp(vectors[i].name, name) && !strcmp(vectors[i].widths, widths))
      return vectors[i].vector;
  return NULL;
}
