// The commoner maths functions of an f64, under the rules of helpers_f32.inc. All need a processor
// that fuses. Adding 0x1.8p52 to a small number rounds it, and leaves the integer in the low bits.
//@ mw_times_sign
MW_INLINE double mw_times_sign(double x, double of) {
  return mw_f64_of_bits(mw_bits_of_f64(x) ^ (mw_bits_of_f64(of) & 1ULL << 63));
}
//@ mw_at_most
MW_INLINE double mw_at_most(double x, double limit) {
  return fabs(x) > limit ? mw_times_sign(limit, x) : x;
}
//@ mw_pair mw_split_sum mw_split_product mw_times
// A number as the sum of a double and a far smaller one.
typedef struct { double high, low; } mw_pair;
// Exact if `a` is the larger, or is a multiple of the last bit of `b`.
MW_INLINE mw_pair mw_split_sum(double a, double b) { return (mw_pair){a + b, a - (a + b) + b}; }
MW_INLINE mw_pair mw_split_product(double a, double b) {
  return (mw_pair){a * b, fma(a, b, -(a * b))};
}
MW_INLINE mw_pair mw_times(mw_pair a, mw_pair b) {
  const mw_pair p = mw_split_product(a.high, b.high);
  return (mw_pair){p.high, fma(a.high, b.low, fma(a.low, b.high, p.low))};
}
//@ mw_exponent mw_split_exponent mw_scale_by mw_exp_tail mw_expm1_near
// An x from -1400 to 1400 as n ln 2 + r + low. `shifted` is 0x1.8p52 + n.
typedef struct { double shifted, r, low; } mw_exponent;
MW_INLINE mw_exponent mw_split_exponent(double x) {
  const double shifted = fma(x, 0x1.71547652b82fep0, 0x1.8p52), n = shifted - 0x1.8p52;
  return (mw_exponent){shifted, fma(n, -0x1.62e42fefa39efp-1, x), n * -0x1.abc9e3b39803fp-56};
}
// x 2^n, by two factors, since 2^n alone may be out of range.
MW_INLINE double mw_scale_by(double x, double shifted) {
  const unsigned long long both = mw_bits_of_f64(shifted) + 2 * 1023ULL, half = both / 2;
  return x * mw_f64_of_bits(half << 52) * mw_f64_of_bits((both - half) << 52);
}
// e^r is 1 + r + r^2 / 2 + r^3 times this.
MW_INLINE double mw_exp_tail(double r) {
  return MW_POLYNOMIAL(10, r, 0.1666666666666668, 0.04166666666666641, 0.008333333333318534,
                       0.0013888888889033158, 0.00019841269893326223, 2.4801587025813195e-05,
                       2.755723746817262e-06, 2.7557525929487477e-07, 2.5111242039257102e-08,
                       2.0838557835085834e-09);
}
MW_INLINE double mw_expm1_near(double r) { return fma(r * r, fma(r, mw_exp_tail(r), 0.5), r); }
//@ exp
MW_INLINE double mw_exp(double x) {
  const mw_exponent e = mw_split_exponent(mw_at_most(x, 746));
  return mw_scale_by(1 + mw_expm1_near(e.r + e.low), e.shifted);
}
#define exp MW_IF_FUSED(mw_exp, __builtin_exp)
//@ mw_exp2
MW_INLINE double mw_power_of_two(double x) {
  x = mw_at_most(x, 1076);
  const double shifted = x + 0x1.8p52, rest = x - (shifted - 0x1.8p52);
  const double r = fma(rest, 0x1.62e42fefa39efp-1, rest * 0x1.abc9e3b39803fp-56);
  return mw_scale_by(1 + mw_expm1_near(r), shifted);
}
#define mw_exp2 MW_IF_FUSED(mw_power_of_two, __builtin_exp2)
//@ tanh
// With t = e^2x - 1, it is t / (t + 2).
MW_INLINE double mw_tanh(double x) {
  const mw_exponent e = mw_split_exponent(2 * fabs(mw_at_most(x, 20)));
  const double power = mw_f64_of_bits((mw_bits_of_f64(e.shifted) + 1023ULL) << 52);
  const double t = fma(power, mw_expm1_near(e.r + e.low), power - 1);
  return mw_times_sign(t / (t + 2), x);
}
#define tanh MW_IF_FUSED(mw_tanh, __builtin_tanh)
//@ mw_log_pair mw_rounded_log
// For a finite x > 0, to 58 bits, or to 64 if `careful`. With x = 2^n (1 + f) and
// u = f / (1 + f / 2), ln(1 + f) is u + u^3 / 12 + u^5 / 80 + ...
MW_INLINE mw_pair mw_log_pair(double x, int careful) {
  const unsigned long long root_half = 0x3fe6a09e667f3bcd, fraction = (1ULL << 52) - 1;
  const unsigned long long bits = mw_bits_of_f64(x < 0x1p-1022 ? x * 0x1p54 : x) - root_half;
  const double n = mw_f64_of_bits(bits >> 52 ^ mw_bits_of_f64(0x1p52 + 2048)) -
                   (x < 0x1p-1022 ? 0x1p52 + 2048 + 54 : 0x1p52 + 2048);
  const double f = mw_f64_of_bits((bits & fraction) + root_half) - 1, over = 1 / fma(f, 0.5, 1);
  const double u = f * over, u_low = fma(-u, f / 2, f - u) * over, z = u * u;
  const double p = MW_POLYNOMIAL(7, z, 0.012500000000000703, 0.002232142857039122,
                                 0.00043402778358881826, 8.877824404102802e-05,
                                 1.8782662205611026e-05, 4.045662117144734e-06,
                                 1.0067961577548355e-06);
  // This much of ln 2 is short enough for its product to be exact.
  const mw_pair head = mw_split_sum(n * 0x1.62e42fefa38p-1, u);
  const double low = fma(n, 0x1.ef35793c7673p-45, head.low);
  const double rest = fma(u * z, fma(z, p, 1.0 / 12), fma(u_low, fma(z, 0.25, 1), low));
  if (!careful) return (mw_pair){head.high, rest};
  const mw_pair whole = {u, u_low}, cube = mw_times(mw_times(whole, whole), whole);
  const mw_pair factor = mw_split_sum(1.0 / 12, fma(z, p, 0x1.5555555555555p-58));
  const mw_pair tail = mw_times(cube, factor), sum = mw_split_sum(head.high, tail.high);
  return mw_split_sum(sum.high, sum.low + (tail.low + (u_low + low)));
}
MW_INLINE double mw_rounded_log(double x, mw_pair usual) {
  const double nonzero = x < 0 ? mw_nan_f64 : x, odd = x == 0 ? -mw_inf_f64 : nonzero;
  return (x > 0) & (x < mw_inf_f64) ? usual.high + usual.low : odd;
}
//@ log
// A whole number's is often divided by another's, so it must nearly always be Lua's.
MW_INLINE double mw_log(double x) { return mw_rounded_log(x, mw_log_pair(x, 0)); }
#define log MW_IF_FUSED(mw_log, __builtin_log)
//@ log2
MW_INLINE double mw_log2(double x) {
  const mw_pair over_ln2 = {0x1.71547652b82fep0, 0x1.777d0ffda0d24p-56};
  return mw_rounded_log(x, mw_times(mw_log_pair(x, 0), over_ln2));
}
#define log2 MW_IF_FUSED(mw_log2, __builtin_log2)
//@ log10
MW_INLINE double mw_log10(double x) {
  const mw_pair over_ln10 = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
  return mw_rounded_log(x, mw_times(mw_log_pair(x, 0), over_ln10));
}
#define log10 MW_IF_FUSED(mw_log10, __builtin_log10)
//@ pow
// e^(y ln |x|) in pairs, which errs by little over half of the last bit. So a result is exact if a
// double can hold it.
MW_INLINE double mw_pow(double x, double y) {
  mw_pair ln = mw_log_pair(fabs(x), 1);
  ln.high = fabs(x) < mw_inf_f64 ? ln.high : fabs(x);
  ln.high = x == 0 ? -mw_inf_f64 : ln.high;
  const mw_pair t = mw_times(ln, (mw_pair){y, 0});
  const double t_low = fabs(t.high) > 800 ? 0 : t.low;
  const mw_exponent e = mw_split_exponent(mw_at_most(t.high, 800));
  const mw_pair line = mw_split_sum(1, e.r);
  const double half = e.r / 2, head = fma(e.r, half, line.high);
  const double tail =
      fma(e.r * e.r * e.r, mw_exp_tail(e.r), fma(e.r, half, line.high - head) + line.low);
  double size = mw_scale_by(head + fma(head + tail, e.low + t_low, tail), e.shifted);
  MW_SIGNED_POWER(x, y, size, );
}
#define pow MW_IF_FUSED(mw_pow, __builtin_pow)
//@ mw_whole_pow
// For a constant y from 1 to 16, which leaves only the products that it needs.
MW_INLINE double mw_repeated_product(double x, double y) {
  const mw_pair base = {x, 0};
  const int n = (int)y;
  mw_pair p = base;
#define MW_SQUARE(bit)                                                                             \
  if (n >> bit > 1) p = n >> bit & 1 ? mw_times(mw_times(p, p), base) : mw_times(p, p);
  MW_SQUARE(3) MW_SQUARE(2) MW_SQUARE(1) MW_SQUARE(0)
  return (p.high != 0) & (fabs(p.high) < mw_inf_f64) ? p.high + p.low : p.high;
}
#define mw_whole_pow MW_IF_FUSED(mw_repeated_product, __builtin_pow)
//@ mw_half_pow
MW_INLINE double mw_half_pow(double x, double y) { return x == -mw_inf_f64 ? -x : sqrt(x + 0.0); }
//@ mw_angle mw_split_angle
// Row k is 2^(32 k) times 2 / pi, less whole turns, as the sum of four doubles.
static const double mw_turn_rows[31 * 4] = {
    0x1.45f306dc9c883p-1, -0x1.6b01ec5417056p-55, -0x1.6447e493ad4cep-109, 0x1.e21c820ff28b2p-163,
    -0x1.b1bbead603d8bp+0, 0x1.f47d4d377036ep-54, -0x1.d6a66c3bc6fbep-108, -0x1.ae9c5421443aap-168,
    0x1.fc2757d1f534ep+0, -0x1.1f924eb53361ep-55, 0x1.c820ff28b1d5fp-111, -0x1.443a9e48db91cp-168,
    0x1.f534ddc0db629p+0, 0x1.664f10e4107f9p-54, 0x1.163abdebbc562p-108, -0x1.236e4716f6c8bp-162,
    0x1.b6c52b3278872p-1, 0x1.07f9458eaf7afp-58, -0x1.d4f246dc8e2dfp-115, 0x1.374b801924bbbp-170,
    0x1.3c439041fe516p+0, 0x1.d5ef5de2b0db9p-55, 0x1.1b8e909374b80p-110, 0x1.924bba8274648p-166,
    0x1.fe5163abdebbcp+0, 0x1.586dc91b8e909p-54, 0x1.ba5c00c925dd4p-109, 0x1.3a32439fc3bd6p-165,
    -0x1.0a21d4f246dc9p-3, 0x1.d2126e9700325p-59, -0x1.a22bec5cdbc60p-113, -0x1.e214e34ed658cp-168,
    0x1.b7246e3a424ddp+0, 0x1.700324977504fp-55, -0x1.cdbc603c429c7p-109, 0x1.894d39f74411bp-163,
    -0x1.bdb22d1ff9b6dp+0, -0x1.15f62e6de301ep-56, -0x1.0a71a76b2c609p-111, 0x1.1046bea5d7689p-165,
    0x1.924bba8274648p-6, 0x1.cfe1deb1cb12ap-60, -0x1.63045df7282b4p-114, -0x1.44bb7b16638fep-168,
    -0x1.f62e6de301e21p+0, -0x1.38d3b5963045ep-54, 0x1.1afa975da2427p-111, 0x1.338e04d68befdp-165,
    0x1.fc3bd63962535p-1, -0x1.822efb9415a29p-57, 0x1.a24274ce38136p-111, -0x1.741037d8cdc54p-165,
    0x1.62534e7dd1047p-1, -0x1.0568a25dbd8b3p-55, -0x1.c7eca5d040df6p-111, -0x1.9b8a719f2b318p-166,
    -0x1.177dca0ad144cp+0, 0x1.213a671c09ad1p-54, 0x1.f7e413991d63ap-108, -0x1.f2b3182d8dee8p-162,
    0x1.2ebb4484e99c7p+0, 0x1.35a2fbf209cc9p-59, -0x1.4e33e566305b2p-115, 0x1.08bf177bf2507p-169,
    0x1.d338e04d68bf0p-1, -0x1.bec66e29c67cbp-56, 0x1.9cfa4e422fc5ep-111, -0x1.036be27003b40p-167,
    -0x1.4ba081bec66e3p+0, 0x1.8e60d4ce7d272p-54, 0x1.17e2ef7e4a0ecp-110, 0x1.ff897ffde0598p-164,
    0x1.3991d63983534p+0, -0x1.82d8dee81d108p-54, -0x1.b5f13801da001p-110, 0x1.e05980fef2f12p-164,
    0x1.835339f49c846p+0, -0x1.d1081b5f13802p-58, 0x1.2fffbc0b301fep-113, -0x1.a1dce94beb25cp-169,
    0x1.3908bf177bf25p-1, 0x1.d8ffc4bffef03p-59, -0x1.9fc04343b9d29p-114, -0x1.f592e092c9813p-168,
    -0x1.081b5f13801dap-2, -0x1.0fd33f8086877p-67, -0x1.d297d64b824b2p-122, -0x1.8130d834f648bp-176,
    -0x1.c00ed00043f4dp-1, 0x1.fde5e2316b415p-61, -0x1.2e092c98130d8p-116, -0x1.a7b24585ce04dp-171,
    -0x1.0fd33f8086877p-3, -0x1.d297d64b824b2p-58, -0x1.8130d834f648bp-112, -0x1.738132c3402bap-169,
    -0x1.0d0ee74a5f593p-4, 0x1.f6d367ecf27cbp-60, 0x1.36e9e8c7ecd3dp-117, -0x1.00ae9456c229cp-171,
    -0x1.4beb25c125930p-1, -0x1.30d834f648b0cp-56, 0x1.8fd9a797fa8b6p-110, -0x1.5b08a7028341dp-165,
    -0x1.25930261b069fp-1, 0x1.b74f463f669e6p-56, -0x1.5d28ad8453814p-116, -0x1.a0e84c2f8c608p-172,
    -0x1.b069ec9161738p-1, -0x1.32c3402ba515bp-57, -0x1.14e050683a131p-114, 0x1.0739f78a5292fp-168,
    -0x1.61738132c3403p-1, 0x1.16ba93dd63f5fp-55, 0x1.7c5ecf41ce7dep-110, 0x1.4a525d4d7f6bfp-165,
    -0x1.61a015d28ad84p+0, -0x1.4e050683a130cp-54, 0x1.ce7de294a4baap-110, -0x1.404a04ee072a3p-164,
    0x1.7527bac7ebe5fp+0, 0x1.7b3d0739f78a5p-56, 0x1.497535fdafd89p-111, -0x1.ca8bdea7f33eep-170,
};
// Splits |x| into quarter turns and an angle, and takes both functions of that. A large x is an
// integer times 2^(32 k), so row k serves for it. The product may come within 2^-62 of an integer,
// so its parts are added exactly, from the largest down. Each is then fit for mw_split_sum:
//   a.high, less an integer | a.low, b.high, less an integer | b.low, c.high | what is left
typedef struct { double sine, cosine; unsigned long long quarters; } mw_angle;
MW_INLINE mw_angle mw_split_angle(double x) {
  const double whole = fabs(x);
  const long long past = mw_bits_of_f64(whole) - mw_bits_of_f64(0x1p52);
  const unsigned long long k = (unsigned long long)(past > 0 ? past : 0) >> 57;
  const double size = whole * mw_f64_of_bits((1023 - 32 * k) << 52);
  const mw_pair a = mw_split_product(size, mw_turn_rows[4 * k]);
  const mw_pair b = mw_split_product(size, mw_turn_rows[4 * k + 1]);
  const mw_pair c = mw_split_product(size, mw_turn_rows[4 * k + 2]);
  const double turn = fma(__builtin_rint(a.high / 4), -4, a.high), first = __builtin_rint(turn);
  const mw_pair p = mw_split_sum(turn - first, a.low), q = mw_split_sum(p.high, b.high);
  const double second = __builtin_rint(q.high);
  const mw_pair s = mw_split_sum(q.high - second, q.low), t = mw_split_sum(s.high, b.low);
  const mw_pair u = mw_split_sum(t.high, c.high);
  const double low = fma(size, mw_turn_rows[4 * k + 3], c.low) + p.low + s.low + (t.low + u.low);
  const mw_pair angle = mw_times((mw_pair){u.high, low},
                                 (mw_pair){0x1.921fb54442d18p0, 0x1.1a62633145c07p-54});
  // The products of a tiny x have underflowed.
  const double r = whole < 0.75 ? whole : angle.high, r_low = whole < 0.75 ? 0 : angle.low;
  const double z = r * r, half = r / 2, head = fma(-r, half, 1);
  const double odd = MW_POLYNOMIAL(6, z, -0.1666666666666663, 0.008333333333322104,
                                   -0.00019841269829578057, 2.755731361721106e-06,
                                   -2.5050747082182233e-08, 1.5896189277120687e-10);
  const double even = MW_POLYNOMIAL(6, z, 0.041666666666666595, -0.0013888888888873036,
                                    2.4801587288839127e-05, -2.7557314175542955e-07,
                                    2.087570031649992e-09, -1.1358508570663927e-11);
  return (mw_angle){r + fma(r * z, odd, r_low * head),
                   head + fma(z * z, even, fma(-r, r_low, fma(-r, half, 1 - head))),
                   mw_bits_of_f64(first + second + 0x1.8p52)};
}
// The sine of that angle and some more quarter turns.
MW_INLINE double mw_sine_after(mw_angle t, unsigned more) {
  const unsigned long long quarters = t.quarters + more;
  return mw_times_sign(quarters & 1 ? t.cosine : t.sine, mw_f64_of_bits(quarters << 62));
}
//@ sin
MW_INLINE double mw_sin(double x) { return mw_times_sign(mw_sine_after(mw_split_angle(x), 0), x); }
#define sin MW_IF_FUSED(mw_sin, __builtin_sin)
//@ cos
MW_INLINE double mw_cos(double x) { return mw_sine_after(mw_split_angle(x), 1); }
#define cos MW_IF_FUSED(mw_cos, __builtin_cos)
//@ tan
MW_INLINE double mw_tan(double x) {
  const mw_angle t = mw_split_angle(x);
  return mw_times_sign(mw_sine_after(t, 0) / mw_sine_after(t, 1), x);
}
#define tan MW_IF_FUSED(mw_tan, __builtin_tan)
//@ mw_binary_fmod
// For a y that is a power of two, and at least 1, so that every step is exact.
MW_INLINE double mw_binary_fmod(double x, double y) {
  return __builtin_copysign(x - trunc(x / y) * y, x);
}
//@ mw_binary_mod
MW_INLINE double mw_binary_mod(double x, double y) {
  const double rest = mw_binary_fmod(x, y);
  return rest < 0 ? rest + y : rest;
}
