// What expressions need of CUDA. Its conversions from floats saturate, but some give NaN a value.
//@ MW_INLINE
#define MW_INLINE static __device__ __forceinline__
//@ mw_inf_f32 mw_inf_f64 mw_nan_f32 mw_nan_f64
#define mw_inf_f32 (1.0f / 0.0f)
#define mw_inf_f64 (1.0 / 0.0)
#define mw_nan_f32 (0.0f / 0.0f)
#define mw_nan_f64 (0.0 / 0.0)
//@ mw_bits_of_f32
#define mw_bits_of_f32 __float_as_uint
//@ mw_f32_of_bits
#define mw_f32_of_bits __uint_as_float
//@ mw_bits_of_f64
#define mw_bits_of_f64 __double_as_longlong
//@ mw_f64_of_bits
#define mw_f64_of_bits __longlong_as_double
//@ mw_popcount32
#define mw_popcount32 __popc
//@ mw_popcount64
#define mw_popcount64 __popcll
//@ mw_clz32
#define mw_clz32 __clz
//@ mw_clz64
#define mw_clz64 __clzll
//@ mw_i32_from_f32
MW_INLINE int mw_i32_from_f32(float x) { return x == x ? __float2int_rz(x) : 0; }
//@ mw_u32_from_f32
MW_INLINE unsigned mw_u32_from_f32(float x) { return x == x ? __float2uint_rz(x) : 0; }
//@ mw_i64_from_f32
MW_INLINE long long mw_i64_from_f32(float x) { return x == x ? __float2ll_rz(x) : 0; }
//@ mw_u64_from_f32
MW_INLINE unsigned long long mw_u64_from_f32(float x) { return x == x ? __float2ull_rz(x) : 0; }
//@ mw_i32_from_f64
MW_INLINE int mw_i32_from_f64(double x) { return x == x ? __double2int_rz(x) : 0; }
//@ mw_u32_from_f64
MW_INLINE unsigned mw_u32_from_f64(double x) { return x == x ? __double2uint_rz(x) : 0; }
//@ mw_i64_from_f64
MW_INLINE long long mw_i64_from_f64(double x) { return x == x ? __double2ll_rz(x) : 0; }
//@ mw_u64_from_f64
MW_INLINE unsigned long long mw_u64_from_f64(double x) { return x == x ? __double2ull_rz(x) : 0; }
//@ mw_f16_to_f32
MW_INLINE float mw_f16_to_f32(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
//@ mw_f16_from_f32
MW_INLINE unsigned short mw_f16_from_f32(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
//@ mw_not
MW_INLINE bool mw_not(bool b) { return !b; }
