// The maths functions of an f32, with no branches or calls, so that a loop with them vectorises.
// src/tools/coefficients.py derives their constants, and tests/cpu/maths.lua has their errors.
// One that relies on an exact product calls the C library if the processor cannot fuse.
//
// A comment below that names a function would pull in its section.
//@ MW_POLYNOMIAL
// Of `count` coefficients, the constant term first.
#define MW_POLYNOMIAL(count, x, ...)                                                               \
  MW_TERMS_##count(_Generic(x, float: mw_fused_f32, double: mw_fused_f64), x, __VA_ARGS__)
MW_INLINE float mw_fused_f32(float x, float y, float z) { return mw_multiply_addf(x, y, z); }
MW_INLINE double mw_fused_f64(double x, double y, double z) { return mw_multiply_add(x, y, z); }
#define MW_TERMS_1(step, x, c) c
#define MW_TERMS_2(step, x, c, ...) step(MW_TERMS_1(step, x, __VA_ARGS__), x, c)
#define MW_TERMS_3(step, x, c, ...) step(MW_TERMS_2(step, x, __VA_ARGS__), x, c)
#define MW_TERMS_4(step, x, c, ...) step(MW_TERMS_3(step, x, __VA_ARGS__), x, c)
#define MW_TERMS_5(step, x, c, ...) step(MW_TERMS_4(step, x, __VA_ARGS__), x, c)
#define MW_TERMS_6(step, x, c, ...) step(MW_TERMS_5(step, x, __VA_ARGS__), x, c)
#define MW_TERMS_7(step, x, c, ...) step(MW_TERMS_6(step, x, __VA_ARGS__), x, c)
#define MW_TERMS_8(step, x, c, ...) step(MW_TERMS_7(step, x, __VA_ARGS__), x, c)
#define MW_TERMS_9(step, x, c, ...) step(MW_TERMS_8(step, x, __VA_ARGS__), x, c)
#define MW_TERMS_10(step, x, c, ...) step(MW_TERMS_9(step, x, __VA_ARGS__), x, c)
//@ mw_times_signf
MW_INLINE float mw_times_signf(float x, float of) {
  return mw_f32_of_bits(mw_bits_of_f32(x) ^ (mw_bits_of_f32(of) & 0x80000000u));
}
//@ mw_at_mostf
// Keeps a NaN. If the result could be a constant, GCC would copy the code after it for that case.
MW_INLINE float mw_at_mostf(float x, float limit) {
  return fabsf(x) > limit ? mw_times_signf(limit, x) : x;
}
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
//@ mw_exp_over
// e^x / 2^k, for an x from -104 to 104. It splits x into n ln 2 + r.
MW_INLINE float mw_exp_over(float x, int k) {
  float shifted = mw_multiply_addf(x, 1.44269504f, 0x1.8p23f - k), n = shifted - (0x1.8p23f - k);
  return mw_scaled_exp(
      shifted, mw_multiply_addf(n, 2.12194440e-4f, mw_multiply_addf(n, -0.693359375f, x)));
}
//@ expf
MW_INLINE float expf(float x) { return mw_exp_over(mw_at_mostf(x, 104), 0); }
//@ mw_exp2f
MW_INLINE float mw_exp2f(float x) {
  x = mw_at_mostf(x, 151);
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
  float nonzero = x < 0 ? __builtin_nanf("") : x, odd = x == 0 ? -__builtin_inff() : nonzero;
  return (x > 0) & (x < __builtin_inff()) ? usual : odd;
}
//@ logf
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
//@ mw_wide_log2
// To 37 bits, by the same series.
MW_INLINE double mw_wide_log2(float x) {
  const mw_logarithm a = mw_log_parts(x);
  const double f = a.f, s = f / (2 + f), z = s * s;
  const double p = MW_POLYNOMIAL(5, z, 2.885390081790098, 0.961796673325092, 0.5770835883945895,
                                 0.41167249951460877, 0.3407343985725754);
  return mw_multiply_add(s, p, (double)mw_log_or_special(x, a.n));
}
//@ log10f
MW_INLINE float log10f(float x) { return mw_wide_log2(x) * 0.3010299956639812; }
//@ MW_SIGNED_POWER
// x to the y, given the same of x's magnitude, which need not be right where the result is 1.
#define MW_SIGNED_POWER(x, y, size, f)                                                             \
  const int whole = y == __builtin_trunc##f(y), even = y / 2 == __builtin_trunc##f(y / 2);         \
  size = (y == 0) | (x == 1) | ((x == -1) & whole) ? 1 : size;                                     \
  size = (x < 0) & (x > -__builtin_inff()) & !whole ? __builtin_nanf("") : size;                   \
  return whole & !even ? __builtin_copysign##f(size, x) : size
//@ powf
// In doubles, which err so little that a result is exact if an f32 can hold it.
MW_INLINE float powf(float x, float y) {
  const double any = y * mw_wide_log2(fabsf(x));
  const double t = fabs(any) > 200 ? __builtin_copysign(200, any) : any;
  const double shifted = t + (0x1.8p52 + 1023), r = t - (shifted - (0x1.8p52 + 1023));
  const double p = MW_POLYNOMIAL(8, r, 1, 0.6931471807045455, 0.2402265106651466,
                                 0.05550410365953125, 0.009618038137292081, 0.0013333935095289579,
                                 0.00015466754911625495, 1.5196145764826043e-05);
  float size = p * mw_f64_of_bits((unsigned long long)mw_bits_of_f64(shifted) << 52);
  MW_SIGNED_POWER(x, y, size, f);
}
//@ mw_whole_powf
// For a constant y from -16 to 16, which leaves only the products that it needs.
MW_INLINE float mw_whole_powf(float x, float y) {
  const int n = (int)fabsf(y);
  const double x1 = x, x2 = x1 * x1, x4 = x2 * x2, x8 = x4 * x4;
  const double p = (n & 1 ? x1 : 1) * (n & 2 ? x2 : 1) * (n & 4 ? x4 : 1) * (n & 8 ? x8 : 1) *
                   (n & 16 ? x8 * x8 : 1);
  return y < 0 ? 1 / p : p;
}
//@ mw_half_powf
MW_INLINE float mw_half_powf(float x, float y) { return x == -mw_inf_f32 ? -x : sqrtf(x + 0.0f); }
//@ mw_anglef mw_split_anglef
// Splits |x| into quarter turns and an angle r of at most 0.87, and takes both functions of that.
// Whole turns do not matter, so a large x, being a multiple of a large power of two, does not need
// the first bits of 2 / pi. Without them the product stays below 2^50, and two doubles are enough:
//   x >= 2^50 is a multiple of 2^27, so the bits down to 2^-25 add only multiples of 4
typedef struct { float sine, cosine; unsigned quarters; } mw_anglef;
MW_INLINE mw_anglef mw_split_anglef(float x) {
  const double size = fabsf(x);
  double high = 0x1.45f306dc9c883p-1, low = -0x1.6b01ec5417056p-55;
#define MW_FACTOR_FROM(least, first, second) if (size >= least) high = first, low = second
  MW_FACTOR_FROM(0x1p50, -0x1.1b1bbead603d9p-28, 0x1.5f47d4d377037p-82);
  MW_FACTOR_FROM(0x1p76, -0x1.5ac07b1505c16p-53, 0x1.a6ee06db14acdp-107);
  MW_FACTOR_FROM(0x1p102, -0x1.505c1596447e5p-81, 0x1.b14acc9e21c82p-135);
  const double shifted = fma(size, high, 0x1.8p52);
  const float r = fma(size, low, fma(size, high, 0x1.8p52 - shifted)) * 0x1.921fb54442d18p0;
  const float z = r * r;
  const float odd = MW_POLYNOMIAL(3, z, -0.166666448f, 0.00833156612f, -0.00019441414f);
  const float even = MW_POLYNOMIAL(5, z, 1, -0.5f, 0.0416666269f, -0.0013886505f, 2.43485138e-05f);
  return (mw_anglef){fmaf(r * z, odd, r), even, mw_bits_of_f64(shifted)};
}
// The sine of that angle and some more quarter turns.
MW_INLINE float mw_sine_afterf(mw_anglef t, unsigned more) {
  const unsigned quarters = t.quarters + more;
  return mw_times_signf(quarters & 1 ? t.cosine : t.sine, mw_f32_of_bits(quarters << 30));
}
//@ sinf
MW_INLINE float mw_sinf(float x) {
  return mw_times_signf(mw_sine_afterf(mw_split_anglef(x), 0), x);
}
#define sinf MW_IF_FUSED(mw_sinf, __builtin_sinf)
//@ cosf
MW_INLINE float mw_cosf(float x) { return mw_sine_afterf(mw_split_anglef(x), 1); }
#define cosf MW_IF_FUSED(mw_cosf, __builtin_cosf)
//@ tanf
MW_INLINE float mw_tanf(float x) {
  const mw_anglef t = mw_split_anglef(x);
  return mw_times_signf(mw_sine_afterf(t, 0) / mw_sine_afterf(t, 1), x);
}
#define tanf MW_IF_FUSED(mw_tanf, __builtin_tanf)
//@ tanhf
// From 0.625 on it is 1 - 2 / (e^2x + 1), where the power needs less care the larger it is.
MW_INLINE float tanhf(float x) {
  const float size = fabsf(x), z = x * x;
  const float shifted = mw_multiply_addf(size, 2.88539004f, 0x1.8p23f + 127);
  const float r = mw_multiply_addf(size, 2.88539004f, 0x1.8p23f + 127 - shifted);
  const float q = MW_POLYNOMIAL(7, r, 1, 0.693147182f, 0.240226477f, 0.0555033237f, 0.00961843692f,
                                0.00133988739f, 0.000153533663f);
  const float p = MW_POLYNOMIAL(5, z, -0.333332807f, 0.133314416f, -0.0537397191f, 0.0206391066f,
                                -0.00570501108f);
  const float near = mw_multiply_addf(size * z, p, size);
  const float far = 1 - 2 / mw_multiply_addf(q, mw_f32_of_bits(mw_bits_of_f32(shifted) << 23), 1);
  const float capped = size > 10 ? 1 : far;
  return mw_times_signf(size < 0.625f ? near : capped, x);
}
//@ sinhf
MW_INLINE float sinhf(float x) {
  const float size = fabsf(mw_at_mostf(x, 90)), z = size * size, half = mw_exp_over(size, 1);
  const float p = MW_POLYNOMIAL(4, z, 0.166666657f, 0.00833339617f, 0.00019828818f,
                                2.85153988e-06f);
  const float near = mw_multiply_addf(size * z, p, size), far = half - 0.25f / half;
  return mw_times_signf(size < 1.25f ? near : far, x);
}
//@ coshf
MW_INLINE float coshf(float x) {
  const float half = mw_exp_over(fabsf(mw_at_mostf(x, 90)), 1);
  return half + 0.25f / half;
}
//@ erff
// From 1 on, the polynomial is the logarithm of what it lacks of 1.
MW_INLINE float erff(float x) {
  const float size = fabsf(mw_at_mostf(x, 4)), z = size * size, past = size - 1;
  const float p = MW_POLYNOMIAL(7, z, 0.128379166f, -0.37612626f, 0.112835854f, -0.0268538129f,
                                0.00518832915f, -0.000801020709f, 7.85390803e-05f);
  const float q = MW_POLYNOMIAL(7, past, -2.66841674f, -3.80722427f, -1.2163626f, -0.0598728247f,
                                0.0142695168f, -0.00263457699f, 0.00026772116f);
  const float near = mw_multiply_addf(size, p, size), far = 1 - mw_exp2f(q);
  return mw_times_signf(size < 1 ? near : far, x);
}
//@ mw_right_angles
// Adds -2 to 2 of them. Fused, the product of the two constants is pi / 2 to 40 bits.
MW_INLINE float mw_right_angles(float count, float angle) {
  return mw_multiply_addf(count * 1.00580752f, 1.56172657f, angle);
}
//@ mw_small_angle
// The angle whose sine is |x|, up to 0.5. From there on, the angle whose cosine is |x|.
MW_INLINE float mw_small_angle(float x) {
  const float size = fabsf(x), far = 0.5f - 0.5f * size, root = sqrtf(far);
  const float z = size > 0.5f ? far : x * x, s = size > 0.5f ? 2 * root : size;
  const float p = MW_POLYNOMIAL(5, z, 0.166667521f, 0.0749529824f, 0.0454703197f, 0.0241797827f,
                                0.0421658605f);
  return mw_multiply_addf(s * z, p, s);
}
//@ asinf
MW_INLINE float asinf(float x) {
  const float angle = mw_small_angle(x), far = mw_right_angles(1, -angle);
  return mw_times_signf(fabsf(x) > 0.5f ? far : angle, x);
}
//@ acosf
MW_INLINE float acosf(float x) {
  const float angle = mw_times_signf(mw_small_angle(x), x), left = x < -0.5f ? 2 : 1;
  return mw_right_angles(x > 0.5f ? 0 : left, fabsf(x) > 0.5f ? angle : -angle);
}
//@ atan2f
// The polynomial gives the angle to the nearer axis.
MW_INLINE float atan2f(float y, float x) {
  const float up = fabsf(y), across = fabsf(x);
  const float ratio = (up > across ? across : up) / (up > across ? up : across);
  const float tie = up == 0 ? 0 : 1, s = up == across ? tie : ratio, z = s * s;
  const float p = MW_POLYNOMIAL(9, z, -0.333332986f, 0.199985489f, -0.142642438f, 0.109521963f,
                                -0.0840348154f, 0.0579581521f, -0.0311784297f, 0.0109149339f,
                                -0.00179369841f);
  const float angle = mw_times_signf(mw_multiply_addf(s * z, p, s), x);
  const float axis = up > across ? 1 : 1 - mw_times_signf(1, x);
  return mw_times_signf(mw_right_angles(axis, up > across ? -angle : angle), y);
}
//@ fmodf
// Each step takes away a multiple of y, exactly, and leaves at most 2^-51 of the rest or about half
// of y. No two f32s are further apart than 2^277, so six are enough.
MW_INLINE float mw_fmodf(float x, float y) {
  const double period = fabsf(y), inverse = 1 / period;
  double rest = fabsf(x);
#define MW_SHRINK rest = fma(__builtin_rint(rest * inverse), -period, rest)
  MW_SHRINK, MW_SHRINK, MW_SHRINK, MW_SHRINK, MW_SHRINK, MW_SHRINK;
  const float near = rest, size = near < 0 ? near + fabsf(y) : near;
  return fabsf(x) < fabsf(y) ? x : __builtin_copysignf(size, x);
}
#define fmodf MW_IF_FUSED(mw_fmodf, __builtin_fmodf)
//@ mw_floor_modf
MW_INLINE float mw_floor_modf(float x, float y) {
  const float rest = fmodf(x, y);
  return (rest != 0) & ((rest < 0) != (y < 0)) ? rest + y : rest;
}
