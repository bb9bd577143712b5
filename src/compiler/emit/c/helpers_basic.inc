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
//@ sin sinf
#define sin __builtin_sin
#define sinf __builtin_sinf
//@ cos cosf
#define cos __builtin_cos
#define cosf __builtin_cosf
//@ tan tanf
#define tan __builtin_tan
#define tanf __builtin_tanf
//@ asin asinf
#define asin __builtin_asin
#define asinf __builtin_asinf
//@ acos acosf
#define acos __builtin_acos
#define acosf __builtin_acosf
//@ sinh sinhf
#define sinh __builtin_sinh
#define sinhf __builtin_sinhf
//@ cosh coshf
#define cosh __builtin_cosh
#define coshf __builtin_coshf
//@ tanh tanhf
#define tanh __builtin_tanh
#define tanhf __builtin_tanhf
//@ exp
#define exp __builtin_exp
//@ log
#define log __builtin_log
//@ mw_exp2
#define mw_exp2 __builtin_exp2
//@ log2
#define log2 __builtin_log2
//@ log10 log10f
#define log10 __builtin_log10
#define log10f __builtin_log10f
//@ erf erff
#define erf __builtin_erf
#define erff __builtin_erff
//@ atan2 atan2f
#define atan2 __builtin_atan2
#define atan2f __builtin_atan2f
//@ pow powf
#define pow __builtin_pow
#define powf __builtin_powf
//@ fmod fmodf
#define fmod __builtin_fmod
#define fmodf __builtin_fmodf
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
//@ mw_multiply_add mw_multiply_addf
#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define mw_multiply_add __builtin_fma
#define mw_multiply_addf __builtin_fmaf
#else
#define mw_multiply_add(x, y, z) ((x) * (y) + (z))
#define mw_multiply_addf mw_multiply_add
#endif
//@ mw_scaled_exp
// 2^n times a Taylor series for e^r. `shifted` is 0x1.8p23 + n, so its low bits are n.
MW_INLINE float mw_scaled_exp(float shifted, float r) {
  float p = mw_multiply_addf(r, 1.0f / 5040, 1.0f / 720);
  p = mw_multiply_addf(r, mw_multiply_addf(r, p, 1.0f / 120), 1.0f / 24);
  p = mw_multiply_addf(r, mw_multiply_addf(r, p, 1.0f / 6), 0.5f);
  p = mw_multiply_addf(r * r, p, r) + 1;
  // Two factors, since 2^n alone may be out of range.
  unsigned both = mw_bits_of_f32(shifted) - mw_bits_of_f32(0x1.8p23f) + 2 * 127, half = both / 2;
  return p * mw_f32_of_bits(half << 23) * mw_f32_of_bits((both - half) << 23);
}
//@ expf
// It splits x into n ln 2 + r. The error is about an ulp at most.
MW_INLINE float expf(float x) {
  x = x > 89 ? 89 : x;
  x = x < -104 ? -104 : x;
  float shifted = mw_multiply_addf(x, 1.44269504f, 0x1.8p23f), n = shifted - 0x1.8p23f;
  return mw_scaled_exp(
      shifted, mw_multiply_addf(n, 2.12194440e-4f, mw_multiply_addf(n, -0.693359375f, x)));
}
//@ mw_exp2f
MW_INLINE float mw_exp2f(float x) {
  x = x > 129 ? 129 : x;
  x = x < -151 ? -151 : x;
  float shifted = x + 0x1.8p23f;
  return mw_scaled_exp(shifted, (x - (shifted - 0x1.8p23f)) * 0.693147181f);
}
//@ mw_log_parts mw_log_or_special
// With x = 2^n (1 + f) and s = f / (2 + f), ln(1 + f) is 2 artanh s, which is f + s p.
typedef struct { float n, f, s, p; } mw_logarithm;
MW_INLINE mw_logarithm mw_log_parts(float x) {
  const unsigned root_half = 0x3f3504f3;
  unsigned bits = mw_bits_of_f32(x < 0x1p-126f ? x * 0x1p23f : x) - root_half;
  float n = (float)((int)bits >> 23) - (x < 0x1p-126f ? 23.0f : 0.0f);
  float f = mw_f32_of_bits((bits & 0x7fffff) + root_half) - 1, s = f / (2 + f), z = s * s;
  float p = mw_multiply_addf(z, mw_multiply_addf(z, 2.0f / 9, 2.0f / 7), 2.0f / 5);
  return (mw_logarithm){n, f, s, mw_multiply_addf(z, mw_multiply_addf(z, p, 2.0f / 3), -f)};
}
MW_INLINE float mw_log_or_special(float x, float usual) {
  float odd = x == 0 ? -__builtin_inff() : x < 0 ? __builtin_nanf("") : x;
  return (x > 0) & (x < __builtin_inff()) ? usual : odd;
}
//@ logf
// The error is about an ulp.
MW_INLINE float logf(float x) {
  mw_logarithm a = mw_log_parts(x);
  float rest = mw_multiply_addf(a.s, a.p, a.n * -2.12194440e-4f) + a.f;
  return mw_log_or_special(x, mw_multiply_addf(a.n, 0.693359375f, rest));
}
//@ log2f
// The factor 1 / ln 2 is taken as 1 + 0.44..., so that the largest term is exact.
MW_INLINE float log2f(float x) {
  mw_logarithm a = mw_log_parts(x);
  float rest = mw_multiply_addf(a.f, 0.442695041f, a.s * a.p * 1.44269504f) + a.f;
  return mw_log_or_special(x, a.n + rest);
}
//@ fminf
// Equal operands differ at most in the sign of zero.
MW_INLINE float mw_fminf(float a, float b) {
  float tie = mw_f32_of_bits(mw_bits_of_f32(a) | mw_bits_of_f32(b));
  return a == b ? tie : (a < b) | (b != b) ? a : b;
}
#define fminf mw_fminf
//@ fmaxf
// Equal operands differ at most in the sign of zero.
MW_INLINE float mw_fmaxf(float a, float b) {
  float tie = mw_f32_of_bits(mw_bits_of_f32(a) & mw_bits_of_f32(b));
  return a == b ? tie : (a > b) | (b != b) ? a : b;
}
#define fmaxf mw_fmaxf
//@ mw_no_minus_zero
// GCC 12 turns a round trip through an integer into trunc, which makes -0.0 of -0.5.
#define mw_no_minus_zero(x)                                                                        \
  (x > -1 ? _Generic(x, float: __builtin_fabsf(x), double: __builtin_fabs(x)) : x)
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
  return a == b ? tie : (a < b) | (b != b) ? a : b;
}
#define fmin mw_fmin
//@ fmax
// Equal operands differ at most in the sign of zero.
MW_INLINE double mw_fmax(double a, double b) {
  double tie = mw_f64_of_bits(mw_bits_of_f64(a) & mw_bits_of_f64(b));
  return a == b ? tie : (a > b) | (b != b) ? a : b;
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
// Moved into an f32's fields, the magnitude is right but for the exponent's bias.
MW_INLINE float mw_f16_to_f32(unsigned short bits) {
  unsigned moved = (bits & 0x7fffu) << 13;
  unsigned size = moved >= 0x0f800000u  ? moved | 0x7f800000u
                  : moved >= 0x00800000u ? moved + (112u << 23)
                                         : mw_bits_of_f32((float)(bits & 0x3ff) * 0x1p-24f);
  return mw_f32_of_bits(size | (bits & 0x8000u) << 16);
}
//@ mw_f16_from_f32
MW_INLINE unsigned short mw_f16_from_f32(float x) {
  unsigned size = mw_bits_of_f32(x) & 0x7fffffffu, sign = mw_bits_of_f32(x) >> 16 & 0x8000u;
  unsigned normal = (size - (112u << 23) + 0xfffu + (size >> 13 & 1)) >> 13;
  // Next to 0.5, an f32 steps by the smallest f16, so the addition does the rounding.
  unsigned tiny = mw_bits_of_f32(mw_f32_of_bits(size) + 0.5f) - mw_bits_of_f32(0.5f);
  if (size > 0x7f800000u) return 0x7fff;
  return sign | (size >= 0x47800000u ? 0x7c00u : size >= 113u << 23 ? normal : tiny);
}
