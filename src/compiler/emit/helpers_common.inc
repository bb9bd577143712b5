// Lua's operations that C has no operator for, in text that is both C and CUDA C++.
//@ mw_add_i32
MW_INLINE int mw_add_i32(int a, int b) { return (unsigned)a + b; }
//@ mw_sub_i32
MW_INLINE int mw_sub_i32(int a, int b) { return (unsigned)a - b; }
//@ mw_mul_i32
MW_INLINE int mw_mul_i32(int a, int b) { return (unsigned)a * b; }
//@ mw_neg_i32
MW_INLINE int mw_neg_i32(int a) { return -(unsigned)a; }
//@ mw_abs_i32
MW_INLINE int mw_abs_i32(int a) { return a < 0 ? -(unsigned)a : a; }
//@ mw_shl_i32
MW_INLINE int mw_shl_i32(int a, int n) { return (unsigned)a << n; }
//@ mw_shr_i32
MW_INLINE int mw_shr_i32(int a, int n) { return (unsigned)a >> n; }
//@ mw_div_i32
MW_INLINE int mw_div_i32(int a, int b) {
  return b == -1 ? mw_neg_i32(a) : a / b - ((a ^ b) < 0 && a % b != 0);
}
//@ mw_mod_i32
MW_INLINE int mw_mod_i32(int a, int b) {
  int rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}
//@ mw_add_i64
MW_INLINE long long mw_add_i64(long long a, long long b) { return (unsigned long long)a + b; }
//@ mw_sub_i64
MW_INLINE long long mw_sub_i64(long long a, long long b) { return (unsigned long long)a - b; }
//@ mw_mul_i64
MW_INLINE long long mw_mul_i64(long long a, long long b) { return (unsigned long long)a * b; }
//@ mw_neg_i64
MW_INLINE long long mw_neg_i64(long long a) { return -(unsigned long long)a; }
//@ mw_abs_i64
MW_INLINE long long mw_abs_i64(long long a) { return a < 0 ? -(unsigned long long)a : a; }
//@ mw_shl_i64
MW_INLINE long long mw_shl_i64(long long a, int n) { return (unsigned long long)a << n; }
//@ mw_shr_i64
MW_INLINE long long mw_shr_i64(long long a, int n) { return (unsigned long long)a >> n; }
//@ mw_div_i64
MW_INLINE long long mw_div_i64(long long a, long long b) {
  return b == -1 ? mw_neg_i64(a) : a / b - ((a ^ b) < 0 && a % b != 0);
}
//@ mw_mod_i64
MW_INLINE long long mw_mod_i64(long long a, long long b) {
  long long rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}
//@ mw_shift_i64
MW_INLINE long long mw_shift_i64(unsigned long long a, long long n) {
  return n <= -64 || n >= 64 ? 0 : n < 0 ? a >> -n : a << n;
}
//@ mw_left_u32 mw_left_i64 mw_right_i32 mw_right_u32 mw_right_i64
//@ mw_shift_i32 mw_shift_u32 mw_flat_shift_i64
// The same with no branch: for a count of either sign, which gives 0 for the other; then for any.
// Those of 32 bits give the low half. Most of the work is on the count, which seldom varies.
#define MW_SHIFTS(left, right, T, width)                                                           \
  MW_INLINE T left(T a, unsigned long long n) { return a << n % width & -(T)(n < width); }         \
  MW_INLINE T right(T a, unsigned long long n) { return a >> -n % width & -(T)(-n < width); }
MW_SHIFTS(mw_left_u32, mw_right_u32, unsigned, 32)
MW_SHIFTS(mw_left_u64, mw_right_u64, unsigned long long, 64)
MW_INLINE int mw_right_i32(int a, unsigned long long n) {
  return a >> (int)(-n % 32 | (-n >= 32) * 31) & (int)mw_right_u64(~0ULL, n);
}
MW_INLINE long long mw_left_i64(long long a, long long n) { return mw_left_u64(a, n); }
MW_INLINE long long mw_right_i64(long long a, long long n) { return mw_right_u64(a, n); }
MW_INLINE int mw_shift_i32(int a, long long n) { return mw_left_u32(a, n) | mw_right_i32(a, n); }
MW_INLINE unsigned mw_shift_u32(unsigned a, long long n) {
  return mw_left_u32(a, n) | mw_right_u32(a, n);
}
MW_INLINE long long mw_flat_shift_i64(long long a, long long n) {
  return mw_left_u64(a, n) | mw_right_u64(a, n);
}
//@ mw_quotient_i32 mw_quotient_u32 mw_remainder_i32 mw_remainder_u32
// C's / and %, in a form that vectorises and never traps. The reciprocal is too large: by enough to
// outweigh the rounding when b divides a, and by too little to reach the next whole number if not.
#define MW_DIVIDE(T, quotient, remainder)                                                          \
  MW_INLINE T quotient(T a, T b) { return (T)(a * ((1 + 0x1p-45) / b)); }                          \
  MW_INLINE T remainder(T a, T b) { return (unsigned)a - (unsigned)quotient(a, b) * b; }
MW_DIVIDE(int, mw_quotient_i32, mw_remainder_i32)
MW_DIVIDE(unsigned, mw_quotient_u32, mw_remainder_u32)
//@ mw_quotient_i64 mw_remainder_i64
// The same for a divisor of 32 bits. A first guess, which falls short, leaves a rest below 2^33.
#if defined(__AVX512DQ__) || defined(__aarch64__)
MW_INLINE long long mw_quotient_i64(long long a, long long b) {
  const double inverse = 1.0 / b;
  const long long guess = (long long)(a * (inverse * (1 - 0x1p-45)));
  const long long rest = mw_sub_i64(a, mw_mul_i64(guess, b));
  return mw_add_i64(guess, (long long)(rest * (inverse * (1 + 0x1p-45))));
}
#define mw_remainder_i64(a, b) mw_sub_i64(a, mw_mul_i64(mw_quotient_i64(a, b), b))
#else
#define mw_quotient_i64(a, b) ((a) / ((b) ? (b) : 1))
#define mw_remainder_i64(a, b) ((a) % ((b) ? (b) : 1))
#endif
//@ mw_floor_quotient_i32 mw_floor_remainder_i32
// Lua's. Half a step towards the divisor's sign keeps the quotient clear of every whole number.
MW_INLINE int mw_floor_quotient_i32(int a, int b) {
  const double quotient = floor((a + __builtin_copysign(0.5, b)) * (1.0 / b));
  return b == -1 ? mw_neg_i32(a) : (int)quotient;
}
#define mw_floor_remainder_i32(a, b) mw_sub_i32(a, mw_mul_i32(mw_floor_quotient_i32(a, b), b))
//@ mw_u8_clamping_f32 mw_u8_clamping_f64 mw_u16_clamping_f32 mw_u16_clamping_f64
#define MW_CLAMPING(name, T, most)                                                                 \
  MW_INLINE int name(T x) {                                                                        \
    const T above = x > 0 ? x : 0;                                                                 \
    return (int)(above < (most) ? above : (most));                                                 \
  }
MW_CLAMPING(mw_u8_clamping_f32, float, 255)
MW_CLAMPING(mw_u8_clamping_f64, double, 255)
MW_CLAMPING(mw_u16_clamping_f32, float, 65535)
MW_CLAMPING(mw_u16_clamping_f64, double, 65535)
//@ mw_overflows_i64
MW_INLINE int mw_overflows_i64(long long a, long long b) {
  return ((mw_add_i64(a, b) ^ a) & (mw_add_i64(a, b) ^ b)) < 0;
}
//@ mw_mod_f32
MW_INLINE float mw_mod_f32(float a, float b) {
  float rest = fmodf(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
//@ mw_i8_from_f32
MW_INLINE int mw_i8_from_f32(float x) { return min(max(mw_i32_from_f32(x), -128), 127); }
//@ mw_u8_from_f32
MW_INLINE int mw_u8_from_f32(float x) { return min(max(mw_i32_from_f32(x), 0), 255); }
//@ mw_i16_from_f32
MW_INLINE int mw_i16_from_f32(float x) { return min(max(mw_i32_from_f32(x), -32768), 32767); }
//@ mw_u16_from_f32
MW_INLINE int mw_u16_from_f32(float x) { return min(max(mw_i32_from_f32(x), 0), 65535); }
//@ mw_mod_f64
MW_INLINE double mw_mod_f64(double a, double b) {
  double rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
//@ mw_i8_from_f64
MW_INLINE int mw_i8_from_f64(double x) { return min(max(mw_i32_from_f64(x), -128), 127); }
//@ mw_u8_from_f64
MW_INLINE int mw_u8_from_f64(double x) { return min(max(mw_i32_from_f64(x), 0), 255); }
//@ mw_i16_from_f64
MW_INLINE int mw_i16_from_f64(double x) { return min(max(mw_i32_from_f64(x), -32768), 32767); }
//@ mw_u16_from_f64
MW_INLINE int mw_u16_from_f64(double x) { return min(max(mw_i32_from_f64(x), 0), 65535); }
//@ mw_eq_i64 mw_ne_i64 mw_lt_i64 mw_le_i64 mw_eq_f64 mw_ne_f64 mw_lt_f64 mw_le_f64
// Has the sign of i - x, exactly; NaN if x is.
MW_INLINE double mw_order(long long i, double x) {
  if ((double)i != x) return (double)i - x;
  return x >= 9223372036854775808.0 ? -1.0 : (double)(i - (long long)x);
}
#define mw_eq_i64(i, x) (mw_order(i, x) == 0)
#define mw_eq_f64(x, i) (mw_order(i, x) == 0)
#define mw_ne_i64(i, x) (mw_order(i, x) != 0)
#define mw_ne_f64(x, i) (mw_order(i, x) != 0)
#define mw_lt_i64(i, x) (mw_order(i, x) < 0)
#define mw_lt_f64(x, i) (mw_order(i, x) > 0)
#define mw_le_i64(i, x) (mw_order(i, x) <= 0)
#define mw_le_f64(x, i) (mw_order(i, x) >= 0)
//@ mw_bf16_to_f32
MW_INLINE float mw_bf16_to_f32(unsigned short bits) { return mw_f32_of_bits((unsigned)bits << 16); }
//@ mw_bf16_from_f32
MW_INLINE unsigned short mw_bf16_from_f32(float x) {
  unsigned bits = mw_bits_of_f32(x);
  return x != x ? 0x7fff : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
}
//@ mw_round_to_odd
// An inexact result gets an odd last bit, so that rounding it again gives what one rounding would.
MW_INLINE float mw_round_to_odd(double x) {
  float near = (float)x;
  if ((double)near == x || x != x) return near;
  return mw_f32_of_bits((mw_bits_of_f32(near) - (fabs((double)near) > fabs(x))) | 1);
}
//@ mw_odd_float_of_i32 mw_odd_float_of_u32 mw_odd_float_of_i64
// The same of an integer: it keeps 24 bits, the last of which notes whether any after it were set.
#define MW_ODD_FLOAT(name, T, U, dropped)                                                          \
  MW_INLINE float name(T x) {                                                                      \
    const U size = x > 0 ? (U)x : -(U)x, low = ((U)1 << (dropped)) - 1;                            \
    const float odd = (float)((size | ((size & low) + low)) & ~low);                               \
    return x > 0 || !x ? odd : -odd;                                                               \
  }
MW_ODD_FLOAT(mw_odd_float_of_i32, int, unsigned, 32 - mw_clz32(size >> 24))
MW_ODD_FLOAT(mw_odd_float_of_u32, unsigned, unsigned, 32 - mw_clz32(size >> 24))
MW_ODD_FLOAT(mw_odd_float_of_i64, long long, unsigned long long, 64 - mw_clz64(size >> 24))
//@ mw_f16_from_f64
#define mw_f16_from_f64(x) mw_f16_from_f32(mw_round_to_odd(x))
//@ mw_bf16_from_f64
#define mw_bf16_from_f64(x) mw_bf16_from_f32(mw_round_to_odd(x))
//@ mw_e4m3_to_f32
// Moved into an f32's fields, a normal magnitude is right but for the exponent's bias.
MW_INLINE float mw_e4m3_to_f32(unsigned char bits) {
  const unsigned code = bits & 0x7fu, tiny = mw_bits_of_f32((float)(int)code * (1.0f / 512));
  const unsigned size = code == 0x7f ? 0x7fc00000u : code >= 8 ? (code << 20) + (120u << 23) : tiny;
  return mw_f32_of_bits(size | (bits & 0x80u) << 24);
}
//@ mw_e5m2_to_f32
#define mw_e5m2_to_f32(bits) mw_f16_to_f32((unsigned short)((bits) << 8))
//@ mw_fp8_from_f32
// A subnormal is rounded by adding it to `anchor`, next to which an f32 steps by the smallest one.
MW_INLINE unsigned char mw_fp8_from_f32(float x, int fraction, unsigned bias, unsigned largest) {
  const unsigned size = mw_bits_of_f32(x) & 0x7fffffffu, sign = mw_bits_of_f32(x) >> 24 & 0x80u;
  const unsigned dropped = 23 - fraction, anchor = (128 - bias + dropped) << 23;
  const unsigned to_even = (1u << (dropped - 1)) - 1 + (size >> dropped & 1);
  const unsigned normal = (size - ((127 - bias) << 23) + to_even) >> dropped;
  const unsigned tiny = mw_bits_of_f32(mw_f32_of_bits(size) + mw_f32_of_bits(anchor)) - anchor;
  const unsigned code = size >= (128 - bias) << 23 ? normal : tiny;
  return size > 0x7f800000u ? 0x7fu : sign | (code < largest ? code : largest);
}
//@ mw_e4m3_from_f32
#define mw_e4m3_from_f32(x) mw_fp8_from_f32(x, 3, 7, 0x7e)
//@ mw_e5m2_from_f32
#define mw_e5m2_from_f32(x) mw_fp8_from_f32(x, 2, 15, 0x7b)
//@ mw_e4m3_from_f64
#define mw_e4m3_from_f64(x) mw_e4m3_from_f32(mw_round_to_odd(x))
//@ mw_e5m2_from_f64
#define mw_e5m2_from_f64(x) mw_e5m2_from_f32(mw_round_to_odd(x))
//@ mw_round_down
#define mw_round_down(pointer, size) ((char *)(pointer) - (unsigned long long)(pointer) % (size))
//@ mw_alignment
#define mw_alignment(pointer) ((long long)((unsigned long long)(pointer) % 16 / sizeof *(pointer)))
