// Calls of CUDA C++ functions with f16 or bf16 values. A function may take one as CUDA's own type,
// as a float, or as its bits in an integer, and C++ would convert among those by value. So each
// argument is offered in three forms in turn, and the first that the function accepts is used.
//@ mw_type_f16 mw_type_bf16 mw_recast_half
struct __half;
struct __nv_bfloat16;
struct mw_type_f16 {
  typedef __half own;
  typedef __nv_bfloat16 other;
};
struct mw_type_bf16 {
  typedef __nv_bfloat16 own;
  typedef __half other;
};
template <class To, class From> MW_INLINE To mw_recast_half(From from) {
  To to;
  memcpy((void *)&to, &from, 2);
  return to;
}
//@ mw_offer mw_offer_half mw_offer_halves mw_call_with_halves
// These cannot be copied, so a function template passes them over.
template <class Own, class Raw> struct mw_typed {
  Raw raw;
  __device__ mw_typed(Raw raw) : raw(raw) {}
  mw_typed(const mw_typed &) = delete;
  __device__ operator Own() const {
    if constexpr (sizeof(Raw) == 2) return mw_recast_half<Own>(raw);
    else return (Own)raw;
  }
};
template <class Own, class Raw> struct mw_loose : mw_typed<Own, Raw> {
  __device__ mw_loose(Raw raw) : mw_typed<Own, Raw>(raw) {}
  __device__ operator Raw() const { return this->raw; }
};
template <class Type> struct mw_loose_half : mw_loose<typename Type::own, unsigned short> {
  float value;
  __device__ mw_loose_half(unsigned short bits, float value)
      : mw_loose<typename Type::own, unsigned short>(bits), value(value) {}
  __device__ operator float() const { return value; }
  __device__ operator typename Type::other() const { return typename Type::other(value); }
};
template <class Typed, class Loose, class Raw> struct mw_forms {
  Typed typed;
  Loose loose;
  Raw raw;
};
template <class T> MW_INLINE mw_forms<T, T, T> mw_offer(T x) { return {x, x, x}; }
template <class Type, class Raw = unsigned short>
MW_INLINE mw_forms<mw_typed<typename Type::own, Raw>, mw_loose_half<Type>, Raw>
mw_offer_half(unsigned short bits, float value) {
  return {{bits}, {bits, value}, bits};
}
template <class Type, class Raw, class Own = typename Type::own *>
MW_INLINE mw_forms<mw_typed<Own, Raw>, mw_loose<Own, Raw>, Raw> mw_offer_halves(Raw first) {
  return {{first}, {first}, first};
}
// The two zeros rank the overloads.
template <class F, class... A>
MW_INLINE auto mw_call_ranked(int, int, F f, A &...a) -> decltype(f(a.typed...)) {
  return f(a.typed...);
}
template <class F, class... A>
MW_INLINE auto mw_call_ranked(int, long, F f, A &...a) -> decltype(f(a.loose...)) {
  return f(a.loose...);
}
template <class F, class... A> MW_INLINE auto mw_call_ranked(long, long, F f, A &...a) {
  return f(a.raw...);
}
template <class F, class... A> MW_INLINE auto mw_call_with_halves(F f, A &&...a) {
  return mw_call_ranked(0, 0, f, a...);
}
//@ MW_HALF_RESULT
// The bits of a result, which is rounded if it is a float of another type.
#define MW_HALF_RESULT(name, type, from_f32, from_f64)                                             \
  template <class T> MW_INLINE unsigned short name(const T &x) {                                   \
    if constexpr (mw_same<T, type::own>) return mw_recast_half<unsigned short>(x);                 \
    else if constexpr (mw_same<T, double>) return from_f64(x);                                     \
    else if constexpr (mw_same<T, float> || mw_same<T, type::other>) return from_f32((float)x);    \
    else return x;                                                                                 \
  }
template <class T, class U> constexpr bool mw_same = false;
template <class T> constexpr bool mw_same<T, T> = true;
//@ mw_f16_result
MW_HALF_RESULT(mw_f16_result, mw_type_f16, mw_f16_from_f32, mw_f16_from_f64)
//@ mw_bf16_result
MW_HALF_RESULT(mw_bf16_result, mw_type_bf16, mw_bf16_from_f32, mw_bf16_from_f64)
