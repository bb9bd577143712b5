// What expressions need of C, with no headers and in forms that vectorise.
//@ MW_INLINE
#define MW_INLINE static inline __attribute__((always_inline))
//@ mw_inf_f32 mw_inf_f64 mw_nan_f32 mw_nan_f64
#define mw_inf_f32 __builtin_inff()
#define mw_inf_f64 __builtin_inf()
#define mw_nan_f32 __builtin_nanf("")
#define mw_nan_f64 __builtin_nan("")
//@ sqrt sqrtf
#define sqrt __builtin_sqrt
#define sqrtf __builtin_sqrtf
//@ floor floorf
#define floor __builtin_floor
#define floorf __builtin_floorf
//@ ceil ceilf
#define ceil __builtin_ceil
#define ceilf __builtin_ceilf
//@ round roundf
#define round __builtin_round
#define roundf __builtin_roundf
//@ trunc truncf
#define trunc __builtin_trunc
#define truncf __builtin_truncf
//@ asin
#define asin __builtin_asin
//@ acos
#define acos __builtin_acos
//@ sinh
#define sinh __builtin_sinh
//@ cosh
#define cosh __builtin_cosh
//@ erf
#define erf __builtin_erf
//@ atan2
#define atan2 __builtin_atan2
//@ fmod
#define fmod __builtin_fmod
//@ fma fmaf
#define fma __builtin_fma
#define fmaf __builtin_fmaf
//@ fabs fabsf
#define fabs __builtin_fabs
#define fabsf __builtin_fabsf
//@ rsqrt rsqrtf
#define rsqrt(x) (1.0 / sqrt(x))
#define rsqrtf(x) (1.0f / sqrtf(x))
//@ min max
#define MW_PICK(T, name, op) MW_INLINE T name(T a, T b) { return a op b ? a : b; }
MW_PICK(int, mw_min_i32, <) MW_PICK(unsigned, mw_min_u32, <) MW_PICK(long long, mw_min_i64, <)
MW_PICK(int, mw_max_i32, >) MW_PICK(unsigned, mw_max_u32, >) MW_PICK(long long, mw_max_i64, >)
#define MW_TYPED(name, a, b)                                                                       \
  ({                                                                                               \
    __auto_type mw_first = (a);                                                                    \
    _Generic(mw_first, int: name##_i32, unsigned: name##_u32, default: name##_i64)(mw_first, b);   \
  })
#define min(a, b) MW_TYPED(mw_min, a, b)
#define max(a, b) MW_TYPED(mw_max, a, b)
//@ mw_bits_of_f32 mw_f32_of_bits
typedef union { float x; unsigned bits; } mw_f32_cell;
MW_INLINE unsigned mw_bits_of_f32(float x) { return (mw_f32_cell){.x = x}.bits; }
MW_INLINE float mw_f32_of_bits(unsigned bits) { return (mw_f32_cell){.bits = bits}.x; }
//@ mw_multiply_add mw_multiply_addf MW_IF_FUSED
#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define mw_multiply_add __builtin_fma
#define mw_multiply_addf __builtin_fmaf
#define MW_IF_FUSED(yes, no) yes
#else
#define mw_multiply_add(x, y, z) ((x) * (y) + (z))
#define mw_multiply_addf mw_multiply_add
#define MW_IF_FUSED(yes, no) no
#endif
//@ fminf
// Equal operands differ at most in the sign of zero. The two choices are not nested, since GCC
// takes half a minute over a few hundred that are, as in a sorting network, and leaves them scalar.
MW_INLINE float mw_fminf(float a, float b) {
  float tie = mw_f32_of_bits(mw_bits_of_f32(a) | mw_bits_of_f32(b));
  float unequal = (a < b) | (b != b) ? a : b;
  return a == b ? tie : unequal;
}
#define fminf mw_fminf
//@ fmaxf
// Equal operands differ at most in the sign of zero.
MW_INLINE float mw_fmaxf(float a, float b) {
  float tie = mw_f32_of_bits(mw_bits_of_f32(a) & mw_bits_of_f32(b));
  float unequal = (a > b) | (b != b) ? a : b;
  return a == b ? tie : unequal;
}
#define fmaxf mw_fmaxf
//@ mw_no_minus_zero
// GCC 12 turns a round trip through an integer into trunc, which makes -0.0 of -0.5.
#define mw_no_minus_zero(x)                                                                        \
  (x > -1 ? _Generic(x, float: __builtin_fabsf(x), double: __builtin_fabs(x)) : x)
//@ mw_whole_i32 mw_whole_u32 mw_whole_i64 mw_whole_u64
// For a float that is known to fit. The zero hides a round trip, which GCC 12 gets wrong.
#define mw_whole_i32(x) ((int)(x) ^ mw_nothing)
#define mw_whole_u32(x) ((unsigned)(x) ^ mw_nothing)
#define mw_whole_i64(x) ((long long)(x) ^ mw_nothing)
#define mw_whole_u64(x) ((unsigned long long)(x) ^ mw_nothing)
//@ mw_i32_from_f32
MW_INLINE int mw_i32_from_f32(float x) {
  return x >= 0x1p31f ? 0x7fffffff
         : x > -0x1p31f ? (int)mw_no_minus_zero(x)
         : x == x ? -0x7fffffff - 1 : 0;
}
//@ mw_u32_from_f32
MW_INLINE unsigned mw_u32_from_f32(float x) { return x >= 0x1p32f ? ~0u : x > 0 ? (unsigned)x : 0; }
//@ mw_i64_from_f32
MW_INLINE long long mw_i64_from_f32(float x) {
  return x >= 0x1p63f ? ~0ULL >> 1
         : x > -0x1p63f ? (long long)mw_no_minus_zero(x)
         : x == x ? 1ULL << 63 : 0;
}
//@ mw_u64_from_f32
MW_INLINE unsigned long long mw_u64_from_f32(float x) {
  return x >= 0x1p64f ? ~0ULL : x > 0 ? (unsigned long long)x : 0;
}
//@ mw_bits_of_f64 mw_f64_of_bits
typedef union { double x; long long bits; } mw_f64_cell;
MW_INLINE long long mw_bits_of_f64(double x) { return (mw_f64_cell){.x = x}.bits; }
MW_INLINE double mw_f64_of_bits(long long bits) { return (mw_f64_cell){.bits = bits}.x; }
//@ fmin
// Equal operands differ at most in the sign of zero.
MW_INLINE double mw_fmin(double a, double b) {
  double tie = mw_f64_of_bits(mw_bits_of_f64(a) | mw_bits_of_f64(b));
  double unequal = (a < b) | (b != b) ? a : b;
  return a == b ? tie : unequal;
}
#define fmin mw_fmin
//@ fmax
// Equal operands differ at most in the sign of zero.
MW_INLINE double mw_fmax(double a, double b) {
  double tie = mw_f64_of_bits(mw_bits_of_f64(a) & mw_bits_of_f64(b));
  double unequal = (a > b) | (b != b) ? a : b;
  return a == b ? tie : unequal;
}
#define fmax mw_fmax
//@ mw_i32_from_f64
MW_INLINE int mw_i32_from_f64(double x) {
  return x >= 0x1p31 ? 0x7fffffff
         : x > -0x1p31 ? (int)mw_no_minus_zero(x)
         : x == x ? -0x7fffffff - 1 : 0;
}
//@ mw_u32_from_f64
MW_INLINE unsigned mw_u32_from_f64(double x) { return x >= 0x1p32 ? ~0u : x > 0 ? (unsigned)x : 0; }
//@ mw_i64_from_f64
MW_INLINE long long mw_i64_from_f64(double x) {
  return x >= 0x1p63 ? ~0ULL >> 1
         : x > -0x1p63 ? (long long)mw_no_minus_zero(x)
         : x == x ? 1ULL << 63 : 0;
}
//@ mw_u64_from_f64
MW_INLINE unsigned long long mw_u64_from_f64(double x) {
  return x >= 0x1p64 ? ~0ULL : x > 0 ? (unsigned long long)x : 0;
}
//@ mw_popcount32
#define mw_popcount32 __builtin_popcount
//@ mw_popcount64
#define mw_popcount64 __builtin_popcountll
//@ mw_clz32
MW_INLINE int mw_clz32(unsigned n) { return n ? __builtin_clz(n) : 32; }
//@ mw_clz64
MW_INLINE int mw_clz64(unsigned long long n) { return n ? __builtin_clzll(n) : 64; }
//@ mw_f16_to_f32
// With the top of the exponent filled, infinities and NaN are right and the rest 2^112 too large.
// A subnormal has gained a leading 1, which the second form removes. It is the less just for those.
MW_INLINE float mw_f16_to_f32(unsigned short bits) {
  const unsigned moved = (unsigned)(short)bits << 13;
  const float normal = mw_f32_of_bits((moved & 0x0fffe000u) | 0x70000000u) * 0x1p-112f;
  const float tiny = mw_multiply_addf(normal, 2.0f, -0x1p-14f);
  return mw_f32_of_bits(mw_bits_of_f32(tiny < normal ? tiny : normal) | (moved & 0x80000000u));
}
//@ mw_f16_anchor
// The bits of the f32 that steps as an f16 of this size does, so that adding it does the rounding.
MW_INLINE unsigned mw_f16_anchor(unsigned size) {
  const unsigned exponent = size & 0x7f800000u;
  return (exponent > 113u << 23 ? exponent : 113u << 23) + (13u << 23);
}
//@ mw_f16_from_f32
// The sum's low bits count the steps. The anchor's exponent, less 126, counts the rest.
MW_INLINE unsigned short mw_f16_from_f32(float x) {
  const unsigned bits = mw_bits_of_f32(x), whole = bits & 0x7fffffffu;
  const unsigned size = whole < 143u << 23 ? whole : 143u << 23, anchor = mw_f16_anchor(size);
  const unsigned sum = mw_bits_of_f32(mw_f32_of_bits(size) + mw_f32_of_bits(anchor));
  const unsigned high = ((sum << 16) + (anchor << 3) - (126u << 26)) | (bits & 0x80000000u);
  return (x != x ? 0x7fff0000u : high) >> 16;
}
//@ mw_round_f16
// Scaling up and down makes an infinity of what is too large.
MW_INLINE float mw_round_f16(float x) {
  const unsigned bits = mw_bits_of_f32(x), whole = bits & 0x7fffffffu;
  const float anchor = mw_f32_of_bits(mw_f16_anchor(whole < 143u << 23 ? whole : 143u << 23));
  const float size = (mw_f32_of_bits(whole) + anchor - anchor) * 0x1p112f * 0x1p-112f;
  return mw_f32_of_bits(x != x ? 0x7fffe000u : mw_bits_of_f32(size) | (bits & 0x80000000u));
}
//@ mw_round_bf16
MW_INLINE float mw_round_bf16(float x) {
  const unsigned bits = mw_bits_of_f32(x), rounded = bits + 0x7fffu + (bits >> 16 & 1);
  return mw_f32_of_bits(x != x ? 0x7fff0000u : rounded & 0xffff0000u);
}
