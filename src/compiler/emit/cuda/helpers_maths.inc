// Maths functions in place of CUDA's, where an error in the last bit would make a wrong integer of
// math.floor(2 ^ k), and where fast_math would lose a part of the domain.
//@ mw_pair mw_times mw_plus
// A number as the sum of a double and a far smaller one, which holds about 100 bits. __dmul_rn is
// never fused with a sum.
struct mw_pair { double high, low; };
MW_INLINE mw_pair mw_times(mw_pair a, mw_pair b) {
  const double high = __dmul_rn(a.high, b.high);
  return {high, fma(a.high, b.low, fma(a.low, b.high, fma(a.high, b.high, -high)))};
}
// `a` is the larger, or is 0.
MW_INLINE mw_pair mw_plus(mw_pair a, mw_pair b) {
  const double high = a.high + b.high;
  return {high, a.high - high + b.high + (a.low + b.low)};
}
#define MW_LN2 mw_pair{0.6931471805599453, 2.3190468138462996e-17}
//@ mw_log2_pair
// For a finite x > 0, to about 64 bits. With x = 2^n (1 + f) and s = f / (2 + f), ln(1 + f) is
// 2 artanh s, or 2 (s + s^3 / 3 + s^5 / 5 + ...), of which the first two terms need pairs.
MW_INLINE mw_pair mw_log2_pair(double x) {
  const int root_half = 0x3fe6a09e;
  const bool tiny = x < 0x1p-1022;
  if (tiny) x *= 0x1p54;
  const int top = __double2hiint(x) - root_half, n = (top >> 20) - (tiny ? 54 : 0);
  const double f = __hiloint2double((top & 0xfffff) + root_half, __double2loint(x)) - 1;
  const double sum = 2 + f, over = __drcp_rn(sum), ratio = __dmul_rn(f, over);
  const mw_pair s = {ratio, __dmul_rn(fma(ratio, sum - 2 - f, fma(-ratio, sum, f)), over)};
  const mw_pair square = mw_times(s, s);
  double rest = 1.0 / 25;
#pragma unroll
  for (int k = 23; k > 3; k -= 2) rest = fma(rest, square.high, 1.0 / k);
  const mw_pair third = {1.0 / 3, 1.850371707708594e-17};
  const mw_pair factor = mw_plus(third, {__dmul_rn(rest, square.high), 0});
  const mw_pair artanh = mw_plus(s, mw_times(mw_times(square, s), factor));
  const mw_pair two_over_ln2 = {2 * 1.4426950408889634, 2 * 2.0355273740931033e-17};
  return mw_plus({(double)n, 0}, mw_times(artanh, two_over_ln2));
}
//@ mw_careful_log
// log2 x times a pair.
static __device__ __noinline__ double mw_careful_log(double x, double high, double low) {
  const mw_pair result = mw_times(mw_log2_pair(x), {high, low});
  return result.high + result.low;
}
//@ mw_is_nearly_whole
// False of 0, infinities and NaN.
template <class T> MW_INLINE bool mw_is_nearly_whole(T x, T tolerance) {
  return fabs(x - rint(x)) < fabs(x) * tolerance;
}
//@ mw_log
// A whole number's is correctly rounded, as in Lua, since it is often divided by another's.
MW_INLINE double mw_log(double x) {
  return x > 1 && x - rint(x) == 0 ? mw_careful_log(x, MW_LN2.high, MW_LN2.low) : log(x);
}
//@ mw_log2
MW_INLINE double mw_log2(double x) {
  const double near = log2(x);
  return mw_is_nearly_whole(near, 0x1p-48) ? mw_careful_log(x, 1, 0) : near;
}
//@ mw_log10
MW_INLINE double mw_log10(double x) {
  const double near = log10(x);
  if (!mw_is_nearly_whole(near, 0x1p-48)) return near;
  return mw_careful_log(x, 0.3010299956639812, -2.8037281277851704e-18);
}
//@ mw_log10f
static __device__ __noinline__ float mw_careful_log10f(float x) { return (float)log10((double)x); }
MW_INLINE float mw_log10f(float x) {
  const float near = log10f(x);
  return mw_is_nearly_whole(near, 0x1p-20f) ? mw_careful_log10f(x) : near;
}
//@ mw_fast_log2f
// lg2.approx may be 2^-22 out even at a power of two. There the sum rounds it to a whole number.
MW_INLINE float mw_fast_log2f(float x) {
  const float near = __log2f(x);
  return __float_as_uint(x) & 0x7fffff ? near : __fadd_rn(__fadd_rn(near, 0x1.8p23f), -0x1.8p23f);
}
//@ mw_exp2
#define mw_exp2 ::exp2
//@ mw_fast_exp2f
MW_INLINE float mw_fast_exp2f(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}
//@ mw_exp2f
// CUDA's squares the root of a denormal result, which is not exact for an odd power.
MW_INLINE float mw_exp2f(float x) {
  const bool tiny = x < -126;
  const float power = mw_fast_exp2f(tiny ? x + 24 : x);
  return tiny ? power * 0x1p-24f : power;
}
//@ mw_signed_power
// x to the y, given the same of x's magnitude, which need not be right where the result is 1.
template <class T> MW_INLINE T mw_signed_power(T x, T y, T size) {
  const bool whole = y == rint(y), odd = whole && y * T(0.5) != rint(y * T(0.5));
  if (y == 0 || x == 1 || (x == -1 && whole)) size = 1;
  if (x < 0 && !whole && !isinf(x)) return T(mw_nan_f32);
  return odd && signbit(x) ? -size : size;
}
//@ mw_pow
// 2^(y log2 x) in pairs, which errs by little over half of the last bit. So it is exact wherever a
// double can hold the result. With y log2 x = k + z / ln 2, it is 2^k times a Taylor series in z.
static __device__ __noinline__ double mw_power_of_size(double x, double y) {
  if (x != x || y != y) return x + y;
  const mw_pair t = mw_times(mw_log2_pair(x), {y, 0});
  if (x == 0 || isinf(x) || !(fabs(t.high) < 1100)) return (x > 1) == (y > 0) ? mw_inf_f64 : 0;
  const double k = rint(t.high);
  const mw_pair exponent = mw_times({t.high - k, t.low}, MW_LN2), z = {exponent.high, 0};
  double rest = 0, factorial = 87178291200;
#pragma unroll
  for (int n = 14; n > 2; factorial /= n--) rest = fma(rest, z.high, 1 / factorial);
  const mw_pair factor = mw_plus({0.5, 0}, {__dmul_rn(rest, z.high), 0});
  const mw_pair sum = mw_plus({1, 0}, mw_plus(z, mw_times(mw_times(z, z), factor)));
  return ldexp(sum.high + fma(sum.high, exponent.low, sum.low), (int)k);
}
MW_INLINE double mw_pow(double x, double y) {
  return mw_signed_power(x, y, mw_power_of_size(fabs(x), y));
}
//@ mw_powf
// The powf of an early CUDA 12 is out in its last bits where a float can hold the power.
MW_INLINE float mw_powf(float x, float y) {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1201
  return (float)pow((double)x, (double)y);
#else
  return powf(x, y);
#endif
}
//@ mw_fast_powf
MW_INLINE float mw_fast_powf(float x, float y) {
  const float size = __powf(fabsf(x), y);
  return __builtin_expect(x > 0 && size == size, 1) ? size : mw_signed_power(x, y, size);
}
//@ mw_whole_powf
// For an exponent that is the constant `n`.
template <int n> MW_INLINE float mw_whole_powf(float x, float y) {
  const float root = mw_whole_powf<n / 2>(x, y);
  return n % 2 ? root * root * x : root * root;
}
template <> __device__ __forceinline__ float mw_whole_powf<1>(float x, float) { return x; }
template <> __device__ __forceinline__ float mw_whole_powf<0>(float, float) { return 1; }
//@ mw_paired_pow
// The same with each product's error kept in `low`, so that only the last sum rounds.
MW_INLINE float mw_unfused(float x, float y) { return __fmul_rn(x, y); }
MW_INLINE double mw_unfused(double x, double y) { return __dmul_rn(x, y); }
template <int n, class T> MW_INLINE T mw_paired_pow(T x, T) {
  T high = x, low = 0;
#pragma unroll
  for (int bit = 3; bit >= 0; bit--) {
    if (n >> bit <= 1) continue;
    const T square = mw_unfused(high, high), lost = fma(2 * high, low, fma(high, high, -square));
    high = n >> bit & 1 ? mw_unfused(square, x) : square;
    low = n >> bit & 1 ? fma(lost, x, fma(square, x, -high)) : lost;
  }
  return high == 0 || isinf(high) ? high : high + low;
}
//@ mw_root_pow
template <class T> MW_INLINE T mw_root_pow(T x, T) { return isinf(x) ? fabs(x) : fabs(sqrt(x)); }
//@ mw_inverse_pow
template <class T> MW_INLINE T mw_inverse_pow(T x, T) { return 1 / x; }
//@ mw_short_powf
// For a constant y of -2, -1.5, -0.5 or 1.5, in steps that overflow only if the result does.
MW_INLINE float mw_short_powf(float x, float y) {
  if (y == -2) return 1 / x * (1 / x);
  const float root = mw_root_pow(x, y);
  return y == 1.5f ? root * fabsf(x) : y == -0.5f ? 1 / root : 1 / root / fabsf(x);
}
//@ mw_fast_divide
// The fastest division gives 0 for any divisor over 2^126.
MW_INLINE float mw_fast_divide(float x, float y) {
  float quotient;
  asm("div.full.ftz.f32 %0, %1, %2;" : "=f"(quotient) : "f"(x), "f"(y));
  return quotient;
}
