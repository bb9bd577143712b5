// Words: two 16-bit floats in the bits of a float, the first in the low half.
//@ mw_word_of_halves
MW_INLINE float mw_word_of_halves(unsigned short low, unsigned short high) {
  float word;
  asm("mov.b32 %0, {%1, %2};" : "=f"(word) : "h"(low), "h"(high));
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
  unsigned short low, high;
  asm("mov.b32 {%0, %1}, %2;" : "=h"(low), "=h"(high) : "f"(word));
  return mw_f16_to_f32(part ? high : low);
}
//@ mw_bf16_part
template <int part> MW_INLINE float mw_bf16_part(float word) {
  const unsigned bits = __float_as_uint(word);
  return __uint_as_float(part ? bits & 0xffff0000u : bits << 16);
}
