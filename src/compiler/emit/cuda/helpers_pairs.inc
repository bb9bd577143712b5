// The GPU's instructions for 16-bit floats. A word is two of those in the bits of a float, the
// first in the low half.
//@ mw_ptx_bf16_from_f32
MW_INLINE unsigned short mw_ptx_bf16_from_f32(float x) {
#if __CUDA_ARCH__ >= 800
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
#else
  return mw_bf16_from_f32(x);
#endif
}
//@ mw_short mw_load_short mw_store_short
template <class T> struct __align__(4) mw_short { T at[4 / sizeof(T)]; };
template <class T> MW_INLINE mw_short<T> mw_load_short(const T *first) {
  return *(const mw_short<T> *)first;
}
template <class T> MW_INLINE void mw_store_short(T *first, mw_short<T> vector) {
  *(mw_short<T> *)first = vector;
}
//@ mw_word_of_halves
MW_INLINE float mw_word_of_halves(unsigned short low, unsigned short high) {
  float word;
  asm("mov.b32 %0, {%1, %2};" : "=f"(word) : "h"(low), "h"(high));
  return word;
}
//@ mw_half_of_word
template <int part> MW_INLINE unsigned short mw_half_of_word(float word) {
  unsigned short low, high;
  asm("mov.b32 {%0, %1}, %2;" : "=h"(low), "=h"(high) : "f"(word));
  return part ? high : low;
}
//@ mw_constant_word
// As a constant of C++ it might be a NaN, whose bits a compiler need not keep.
template <unsigned bits> MW_INLINE float mw_constant_word() {
  float word;
  asm("mov.b32 %0, %1;" : "=f"(word) : "n"(bits));
  return word;
}
//@ mw_f16_pair
MW_INLINE float mw_f16_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  unsigned bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return __uint_as_float(bits);
#else
  return mw_word_of_halves(mw_f16_from_f32(low), mw_f16_from_f32(high));
#endif
}
//@ mw_bf16_pair
MW_INLINE float mw_bf16_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  unsigned bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return __uint_as_float(bits);
#else
  return mw_word_of_halves(mw_bf16_from_f32(low), mw_bf16_from_f32(high));
#endif
}
//@ mw_f16_part
template <int part> MW_INLINE float mw_f16_part(float word) {
  return mw_f16_to_f32(mw_half_of_word<part>(word));
}
//@ mw_bf16_part
template <int part> MW_INLINE float mw_bf16_part(float word) {
  const unsigned bits = __float_as_uint(word);
  return __uint_as_float(part ? bits & 0xffff0000u : bits << 16);
}
//@ MW_PACKED
// An instruction on words. With .rn, the assembler does not fuse a product with a sum.
#define MW_PACKED(name, code)                                                                      \
  MW_INLINE float name(float a, float b = 0) {                                                     \
    unsigned bits;                                                                                 \
    asm(code : "=r"(bits) : "r"(__float_as_uint(a)), "r"(__float_as_uint(b)));                     \
    return __uint_as_float(bits);                                                                  \
  }
//@ MW_BY_HALVES
// The same for a GPU that lacks the instruction. `result` is a formula of the floats x and y.
#define MW_BY_HALVES(name, part, pair, result)                                                     \
  MW_INLINE float name(float a, float b = 0) {                                                     \
    const auto of = [](float x, float y) { return result; };                                       \
    return pair(of(part<0>(a), part<0>(b)), of(part<1>(a), part<1>(b)));                           \
  }
//@ mw_f16x2_add mw_f16x2_sub mw_f16x2_mul mw_f16x2_neg mw_f16x2_abs
MW_PACKED(mw_f16x2_add, "add.rn.f16x2 %0, %1, %2;")
MW_PACKED(mw_f16x2_sub, "sub.rn.f16x2 %0, %1, %2;")
MW_PACKED(mw_f16x2_mul, "mul.rn.f16x2 %0, %1, %2;")
MW_PACKED(mw_f16x2_neg, "neg.f16x2 %0, %1;")
MW_PACKED(mw_f16x2_abs, "abs.f16x2 %0, %1;")
//@ mw_f16x2_min mw_f16x2_max
#if __CUDA_ARCH__ >= 800
MW_PACKED(mw_f16x2_min, "min.f16x2 %0, %1, %2;")
MW_PACKED(mw_f16x2_max, "max.f16x2 %0, %1, %2;")
#else
MW_BY_HALVES(mw_f16x2_min, mw_f16_part, mw_f16_pair, fminf(x, y))
MW_BY_HALVES(mw_f16x2_max, mw_f16_part, mw_f16_pair, fmaxf(x, y))
#endif
//@ mw_bf16x2_add mw_bf16x2_sub mw_bf16x2_mul
// sm_80 has only the multiply-add, for which these are 1, -1 and -0.
#if __CUDA_ARCH__ >= 900
MW_PACKED(mw_bf16x2_add, "add.rn.bf16x2 %0, %1, %2;")
MW_PACKED(mw_bf16x2_sub, "sub.rn.bf16x2 %0, %1, %2;")
MW_PACKED(mw_bf16x2_mul, "mul.rn.bf16x2 %0, %1, %2;")
#elif __CUDA_ARCH__ >= 800
MW_PACKED(mw_bf16x2_add, "{.reg .b32 c; mov.b32 c, 0x3f803f80; fma.rn.bf16x2 %0, %2, c, %1;}")
MW_PACKED(mw_bf16x2_sub, "{.reg .b32 c; mov.b32 c, 0xbf80bf80; fma.rn.bf16x2 %0, %2, c, %1;}")
MW_PACKED(mw_bf16x2_mul, "{.reg .b32 c; mov.b32 c, 0x80008000; fma.rn.bf16x2 %0, %1, %2, c;}")
#else
MW_BY_HALVES(mw_bf16x2_add, mw_bf16_part, mw_bf16_pair, x + y)
MW_BY_HALVES(mw_bf16x2_sub, mw_bf16_part, mw_bf16_pair, x - y)
MW_BY_HALVES(mw_bf16x2_mul, mw_bf16_part, mw_bf16_pair, x * y)
#endif
//@ mw_bf16x2_neg mw_bf16x2_abs mw_bf16x2_min mw_bf16x2_max
#if __CUDA_ARCH__ >= 800
MW_PACKED(mw_bf16x2_neg, "neg.bf16x2 %0, %1;")
MW_PACKED(mw_bf16x2_abs, "abs.bf16x2 %0, %1;")
MW_PACKED(mw_bf16x2_min, "min.bf16x2 %0, %1, %2;")
MW_PACKED(mw_bf16x2_max, "max.bf16x2 %0, %1, %2;")
#else
MW_BY_HALVES(mw_bf16x2_neg, mw_bf16_part, mw_bf16_pair, -x)
MW_BY_HALVES(mw_bf16x2_abs, mw_bf16_part, mw_bf16_pair, fabsf(x))
MW_BY_HALVES(mw_bf16x2_min, mw_bf16_part, mw_bf16_pair, fminf(x, y))
MW_BY_HALVES(mw_bf16x2_max, mw_bf16_part, mw_bf16_pair, fmaxf(x, y))
#endif
