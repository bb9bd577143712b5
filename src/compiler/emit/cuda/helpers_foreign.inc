// Calls of CUDA C++ functions with f16 or bf16 values. A function may take one as CUDA's own type,
// as a float, or as its bits in an integer, and C++ would convert among those by value. So each
// goes in an object that converts only to certain types, in the right way for each. Sets of types
// are tried in turn until one overload fits. A template fits none, and gets the bits.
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
//@ mw_same
template <class T, class U> constexpr bool mw_same = false;
template <class T> constexpr bool mw_same<T, T> = true;
template <class T> constexpr bool mw_same<const T, T> = true;
//@ mw_half mw_halves mw_call_with_halves
template <class Type> struct mw_half { unsigned short bits; float value; };
template <class Type> struct mw_halves { unsigned short *first; };
enum { MW_OWN = 1, MW_BITS = 2, MW_FLOAT = 4, MW_INTEGER = 8, MW_VALUE = 16, MW_ANY = 31 };
template <class T, class... U> constexpr bool mw_among = (mw_same<T, U> || ...);
template <class Type, class T>
constexpr int mw_form_of =
    mw_same<T, typename Type::own> ? MW_OWN
    : mw_same<T, unsigned short>   ? MW_BITS
    : mw_same<T, float>            ? MW_FLOAT
    : mw_among<T, double, typename Type::other> ? MW_VALUE
    : mw_among<T, short, int, unsigned, long, unsigned long, long long, unsigned long long>
        ? MW_INTEGER
        : 0;
template <int condition> struct mw_if { typedef void holds; };
template <> struct mw_if<0> {};
// These two cannot be copied, which is what keeps templates from taking them.
template <class Type, int forms> struct mw_offered_half {
  mw_half<Type> x;
  __device__ mw_offered_half(mw_half<Type> x) : x(x) {}
  mw_offered_half(const mw_offered_half &) = delete;
  template <class T, int form = mw_form_of<Type, T>, class = typename mw_if<form & forms>::holds>
  __device__ operator T() const {
    if constexpr (form == MW_OWN) return mw_recast_half<typename Type::own>(x.bits);
    else if constexpr (form == MW_BITS || form == MW_INTEGER) return x.bits;
    else return T(x.value);
  }
};
template <class Type> struct mw_offered_halves {
  unsigned short *first;
  __device__ mw_offered_halves(unsigned short *first) : first(first) {}
  mw_offered_halves(const mw_offered_halves &) = delete;
  __device__ operator typename Type::own *() const { return (typename Type::own *)first; }
  __device__ operator unsigned short *() const { return first; }
  __device__ operator void *() const { return first; }
};
// With no forms, it is as it is stored.
template <int forms, class T> MW_INLINE T mw_offer(T x) { return x; }
template <int forms, class Type> MW_INLINE auto mw_offer(mw_half<Type> x) {
  if constexpr (forms) return mw_offered_half<Type, forms>(x);
  else return x.bits;
}
template <int forms, class Type> MW_INLINE auto mw_offer(mw_halves<Type> x) {
  if constexpr (forms) return mw_offered_halves<Type>(x.first);
  else return x.first;
}
// The first of these is the better match for a 0, if it is valid at all.
template <int forms, int... rest, class F, class... A>
MW_INLINE auto mw_call_in_turn(int, F f, A... a) -> decltype(f(mw_offer<forms>(a)...)) {
  return f(mw_offer<forms>(a)...);
}
template <int forms, int... rest, class F, class... A>
MW_INLINE auto mw_call_in_turn(long, F f, A... a) {
  if constexpr (sizeof...(rest)) return mw_call_in_turn<rest...>(0, f, a...);
  else return f(mw_offer<0>(a)...);
}
template <class F, class... A> MW_INLINE auto mw_call_with_halves(F f, A... a) {
  return mw_call_in_turn<MW_OWN, MW_ANY, MW_OWN | MW_BITS, MW_OWN | MW_FLOAT>(0, f, a...);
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
//@ mw_f16_result
MW_HALF_RESULT(mw_f16_result, mw_type_f16, mw_f16_from_f32, mw_f16_from_f64)
//@ mw_bf16_result
MW_HALF_RESULT(mw_bf16_result, mw_type_bf16, mw_bf16_from_f32, mw_bf16_from_f64)
