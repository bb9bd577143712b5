// The standard headers for CUDA C++. Each starts at a line of four slashes and its name.
//
// They declare only what device code can use. What NVRTC has built in is named, and what cuda/std
// has is taken from there; the rest is constants. Names enter `std` one by one, because with a
// using-directive cuda::std::sqrt would clash with NVRTC's own after `using namespace std`.

//// moonwarp/base.h
#pragma once
#ifndef CCCL_IGNORE_DEPRECATED_CPP_DIALECT
#define CCCL_IGNORE_DEPRECATED_CPP_DIALECT // what C's headers take from it works before C++17
#endif
typedef unsigned short ushort; // with nvcc, these come with any header
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t;
namespace std {
using ::size_t; using ::ptrdiff_t;
}

//// assert.h
#ifdef NDEBUG
#undef assert
#define assert(condition) ((void)0)
#endif

//// cassert
#include <assert.h>

//// stdbool.h
#define __bool_true_false_are_defined 1

//// stdarg.h

//// cstdarg
#include <stdarg.h>
namespace std {
using ::va_list;
}

//// stddef.h
#pragma once
#include <moonwarp/base.h>
#ifndef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))
#endif
typedef decltype(nullptr) nullptr_t;

//// cstddef
#pragma once
#include <stddef.h>
#include <cuda/std/cstddef>
namespace std {
using ::cuda::std::nullptr_t; using ::cuda::std::max_align_t; using ::cuda::std::byte;
using ::cuda::std::to_integer;
}

//// stdint.h
#pragma once
#include <moonwarp/base.h>
extern "C++" {
// A recent CCCL opens its namespaces in C++17's way, which is all that this header needs of it.
#if __cplusplus < 201703L && __has_include(<cuda/std/detail/__config>)
#include <cuda/std/detail/__config>
#ifdef _CCCL_BEGIN_NAMESPACE_CUDA_STD
#undef _CCCL_BEGIN_NAMESPACE_CUDA_STD
#undef _CCCL_END_NAMESPACE_CUDA_STD
#define _CCCL_BEGIN_NAMESPACE_CUDA_STD                                                             \
  namespace cuda { namespace std { inline namespace _LIBCUDACXX_ABI_NAMESPACE {
#define _CCCL_END_NAMESPACE_CUDA_STD } } }
#endif
#endif
#include <cuda/std/cstdint>
// Here uint64_t is not size_t, as it is for nvcc on Linux, and CUDA has no overload for the two.
#define MW_MIXED(name, A, B)                                                                       \
  __device__ inline B name(A a, B b) { return name((B)a, b); }                                     \
  __device__ inline B name(B a, A b) { return name(a, (B)b); }
MW_MIXED(min, long, int64_t) MW_MIXED(min, size_t, uint64_t)
MW_MIXED(max, long, int64_t) MW_MIXED(max, size_t, uint64_t)
#undef MW_MIXED
}

//// cstdint
#include <stdint.h>
namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::uint8_t;
using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::int_least8_t; using ::int_least16_t;
using ::int_least32_t; using ::int_least64_t; using ::uint_least8_t; using ::uint_least16_t;
using ::uint_least32_t; using ::uint_least64_t; using ::int_fast8_t; using ::int_fast16_t;
using ::int_fast32_t; using ::int_fast64_t; using ::uint_fast8_t; using ::uint_fast16_t;
using ::uint_fast32_t; using ::uint_fast64_t; using ::intptr_t; using ::uintptr_t; using ::intmax_t;
using ::uintmax_t;
}

//// inttypes.h
#pragma once
#include <stdint.h>
#define PRId32 "d"
#define PRIi32 "i"
#define PRIu32 "u"
#define PRIx32 "x"
#define PRIX32 "X"
#define PRId64 "lld"
#define PRIi64 "lli"
#define PRIu64 "llu"
#define PRIx64 "llx"
#define PRIX64 "llX"

//// cinttypes
#include <cstdint>
#include <inttypes.h>

//// limits.h
#include <moonwarp/base.h>
extern "C++" {
#include <cuda/std/climits>
}

//// climits
#include <limits.h>

//// float.h
#pragma once
#define FLT_RADIX 2
#define FLT_EVAL_METHOD 0
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#define FLT_DECIMAL_DIG 9
#define FLT_MIN_EXP (-125)
#define FLT_MAX_EXP 128
#define FLT_MIN_10_EXP (-37)
#define FLT_MAX_10_EXP 38
#define FLT_EPSILON 1.1920928955078125e-7f
#define FLT_TRUE_MIN 1.40129846e-45f
#define FLT_MIN 1.17549435e-38f
#define FLT_MAX 3.4028234663852886e38f
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define DBL_DECIMAL_DIG 17
#define DBL_MIN_EXP (-1021)
#define DBL_MAX_EXP 1024
#define DBL_MIN_10_EXP (-307)
#define DBL_MAX_10_EXP 308
#define DBL_EPSILON 2.220446049250313e-16
#define DBL_TRUE_MIN 4.9406564584124654e-324
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e308

//// cfloat
#include <float.h>

//// stdio.h
#pragma once
#include <stddef.h>
#define EOF (-1)

//// cstdio
#include <stdio.h>
namespace std {
using ::printf;
}

//// stdlib.h
#pragma once
#include <stddef.h>
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 0x7fffffff
namespace std {
using ::malloc; using ::free; using ::abs; using ::labs; using ::llabs;
}

//// cstdlib
#include <stdlib.h>

//// malloc.h
#include <stdlib.h>

//// string.h
#pragma once
#include <stddef.h>
#if __CUDACC_VER_MAJOR__ >= 13 && __cplusplus >= 201703L && __has_include(<cuda/std/cstring>)
extern "C++" {
#include <cuda/std/cstring>
}
using ::cuda::std::memchr; using ::cuda::std::memcmp; using ::cuda::std::memmove;
namespace std {
using ::memchr; using ::memcmp; using ::memmove;
}
#endif

//// cstring
#include <string.h>
namespace std {
using ::memcpy; using ::memset;
}

//// memory.h
#include <string.h>

//// time.h
#pragma once
#include <stddef.h>
typedef long long time_t; // as cuda/std has it
#define CLOCKS_PER_SEC 1000000L

//// ctime
#include <time.h>
namespace std {
using ::clock; using ::clock_t; using ::time_t;
}

//// math.h
#pragma once
#include <float.h>
#include <stddef.h>
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
#define MOONWARP_FLOAT(bits, quotient) __builtin_bit_cast(float, bits)
#else
#define MOONWARP_FLOAT(bits, quotient) (quotient)
#endif
#ifndef INFINITY
#define INFINITY MOONWARP_FLOAT(0x7f800000, 1.0f / 0.0f)
#endif
#ifndef NAN
#define NAN MOONWARP_FLOAT(0x7fc00000, -(0.0f / 0.0f))
#endif
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
typedef float float_t;
typedef double double_t;

// NVRTC has each function for floats and for doubles. C++ computes integers and mixtures in double.
extern "C++" {
template <class T> struct __mw_number {};
#define __MW(T) template <> struct __mw_number<T> { typedef double wide; };
__MW(bool) __MW(char) __MW(signed char) __MW(unsigned char) __MW(short) __MW(unsigned short)
__MW(int) __MW(unsigned) __MW(long) __MW(unsigned long) __MW(long long) __MW(unsigned long long)
__MW(float) __MW(double)
#undef __MW
#define __MW_WIDE(T) class T##_wide = typename __mw_number<T>::wide
#define __MW(f) template <class A, __MW_WIDE(A)> \
  __device__ inline auto f(A a) -> decltype(f(0.0)) { return f((double)a); }
__MW(acos) __MW(acosh) __MW(asin) __MW(asinh) __MW(atan) __MW(atanh) __MW(cbrt) __MW(ceil) __MW(cos)
__MW(cosh) __MW(erf) __MW(erfc) __MW(exp) __MW(exp2) __MW(expm1) __MW(fabs) __MW(floor) __MW(ilogb)
__MW(lgamma) __MW(llrint) __MW(llround) __MW(log) __MW(log10) __MW(log1p) __MW(log2) __MW(logb)
__MW(lrint) __MW(lround) __MW(nearbyint) __MW(rint) __MW(round) __MW(sin) __MW(sinh) __MW(sqrt)
__MW(tan) __MW(tanh) __MW(tgamma) __MW(trunc) __MW(isfinite) __MW(isinf) __MW(isnan) __MW(signbit)
#undef __MW
#define __MW(f) template <class A, class B, __MW_WIDE(A), __MW_WIDE(B)> \
  __device__ inline double f(A a, B b) { return f((double)a, (double)b); }
__MW(atan2) __MW(copysign) __MW(fdim) __MW(fmax) __MW(fmin) __MW(fmod) __MW(hypot) __MW(nextafter)
__MW(pow) __MW(remainder)
#undef __MW
template <class A, class B, class C, __MW_WIDE(A), __MW_WIDE(B), __MW_WIDE(C)>
__device__ inline double fma(A a, B b, C c) { return fma((double)a, (double)b, (double)c); }
template <class A, __MW_WIDE(A)> __device__ inline double ldexp(A a, int exponent) {
  return ldexp((double)a, exponent);
}
template <class A, __MW_WIDE(A)> __device__ inline int fpclassify(A a) {
  if (!isfinite(a)) return isnan(a) ? FP_NAN : FP_INFINITE;
  if (a == 0) return FP_ZERO;
  return fabs(a) < (sizeof(A) == sizeof(float) ? FLT_MIN : DBL_MIN) ? FP_SUBNORMAL : FP_NORMAL;
}
template <class A, __MW_WIDE(A)> __device__ inline bool isnormal(A a) {
  return fpclassify(a) == FP_NORMAL;
}
#undef __MW_WIDE
}

namespace std {
using ::abs; using ::float_t; using ::double_t; using ::fpclassify; using ::isnormal;
using ::isfinite; using ::isinf; using ::isnan; using ::signbit;
#define __MW(name) using ::name; using ::name##f;
__MW(acos) __MW(acosh) __MW(asin) __MW(asinh) __MW(atan) __MW(atan2) __MW(atanh) __MW(cbrt)
__MW(ceil) __MW(copysign) __MW(cos) __MW(cosh) __MW(erf) __MW(erfc) __MW(exp) __MW(exp2) __MW(expm1)
__MW(fabs) __MW(fdim) __MW(floor) __MW(fma) __MW(fmax) __MW(fmin) __MW(fmod) __MW(frexp) __MW(hypot)
__MW(ilogb) __MW(ldexp) __MW(lgamma) __MW(llrint) __MW(llround) __MW(log) __MW(log10) __MW(log1p)
__MW(log2) __MW(logb) __MW(lrint) __MW(lround) __MW(modf) __MW(nan) __MW(nearbyint) __MW(nextafter)
__MW(pow) __MW(remainder) __MW(remquo) __MW(rint) __MW(round) __MW(scalbln) __MW(scalbn) __MW(sin)
__MW(sinh) __MW(sqrt) __MW(tan) __MW(tanh) __MW(tgamma) __MW(trunc)
#undef __MW
}

//// cmath
#include <math.h>

//// cuda.h
#include <toolkit/cuda.h>

//// initializer_list

//// new

//// limits
#pragma once
#include <cuda/std/limits>
namespace std {
using ::cuda::std::numeric_limits; using ::cuda::std::float_round_style;
using ::cuda::std::float_denorm_style;
}

//// type_traits
#pragma once
#include <cuda/std/type_traits>
namespace std {
using ::cuda::std::integral_constant; using ::cuda::std::bool_constant;
using ::cuda::std::true_type; using ::cuda::std::false_type; using ::cuda::std::void_t;
#if __cplusplus >= 201703L
#define __MW(name) using ::cuda::std::name; using ::cuda::std::name##_v;
#else
#define __MW(name) using ::cuda::std::name;
#endif
__MW(alignment_of) __MW(conjunction) __MW(disjunction) __MW(extent) __MW(negation) __MW(rank)
__MW(is_abstract) __MW(is_arithmetic) __MW(is_array) __MW(is_assignable) __MW(is_base_of)
__MW(is_class) __MW(is_compound) __MW(is_const) __MW(is_constructible) __MW(is_convertible)
__MW(is_copy_assignable) __MW(is_copy_constructible) __MW(is_default_constructible)
__MW(is_destructible) __MW(is_empty) __MW(is_enum) __MW(is_final) __MW(is_floating_point)
__MW(is_function) __MW(is_fundamental) __MW(is_integral) __MW(is_invocable) __MW(is_invocable_r)
__MW(is_lvalue_reference) __MW(is_member_pointer) __MW(is_move_assignable)
__MW(is_move_constructible) __MW(is_nothrow_constructible) __MW(is_nothrow_move_constructible)
__MW(is_null_pointer) __MW(is_object) __MW(is_pod) __MW(is_pointer) __MW(is_polymorphic)
__MW(is_reference) __MW(is_rvalue_reference) __MW(is_same) __MW(is_scalar) __MW(is_signed)
__MW(is_standard_layout) __MW(is_trivial) __MW(is_trivially_constructible)
__MW(is_trivially_copyable) __MW(is_trivially_default_constructible) __MW(is_trivially_destructible)
__MW(is_union) __MW(is_unsigned) __MW(is_void) __MW(is_volatile)
#undef __MW
#define __MW(name) using ::cuda::std::name; using ::cuda::std::name##_t;
__MW(add_const) __MW(add_cv) __MW(add_lvalue_reference) __MW(add_pointer) __MW(add_rvalue_reference)
__MW(add_volatile) __MW(aligned_storage) __MW(common_type) __MW(conditional) __MW(decay)
__MW(enable_if) __MW(invoke_result) __MW(make_signed) __MW(make_unsigned) __MW(remove_all_extents)
__MW(remove_const) __MW(remove_cv) __MW(remove_cvref) __MW(remove_extent) __MW(remove_pointer)
__MW(remove_reference) __MW(remove_volatile) __MW(type_identity) __MW(underlying_type)
#undef __MW
}

//// utility
#pragma once
#include <cuda/std/utility>
#include <type_traits>
namespace std {
using ::cuda::std::as_const; using ::cuda::std::declval; using ::cuda::std::exchange;
using ::cuda::std::get; using ::cuda::std::index_sequence; using ::cuda::std::index_sequence_for;
using ::cuda::std::integer_sequence; using ::cuda::std::make_index_sequence;
using ::cuda::std::make_integer_sequence; using ::cuda::std::make_pair; using ::cuda::std::pair;
using ::cuda::std::swap;
}

//// tuple
#pragma once
#include <cuda/std/tuple>
#include <utility>
namespace std {
using ::cuda::std::apply; using ::cuda::std::forward_as_tuple; using ::cuda::std::get;
using ::cuda::std::ignore; using ::cuda::std::make_tuple; using ::cuda::std::tie;
using ::cuda::std::tuple; using ::cuda::std::tuple_cat; using ::cuda::std::tuple_element_t;
using ::cuda::std::tuple_size_v;
}

//// array
#pragma once
#include <cuda/std/array>
#include <utility>
namespace std {
using ::cuda::std::array; using ::cuda::std::begin; using ::cuda::std::end; using ::cuda::std::get;
}

//// iterator
#pragma once
#include <cuda/std/iterator>
namespace std {
using ::cuda::std::advance; using ::cuda::std::begin; using ::cuda::std::distance;
using ::cuda::std::end; using ::cuda::std::iterator_traits; using ::cuda::std::next;
using ::cuda::std::prev; using ::cuda::std::reverse_iterator; using ::cuda::std::size;
using ::cuda::std::bidirectional_iterator_tag; using ::cuda::std::forward_iterator_tag;
using ::cuda::std::input_iterator_tag; using ::cuda::std::output_iterator_tag;
using ::cuda::std::random_access_iterator_tag;
}

//// functional
#pragma once
#include <cuda/std/functional>
#include <utility>
namespace std {
using ::cuda::std::bit_and; using ::cuda::std::bit_or; using ::cuda::std::bit_xor;
using ::cuda::std::cref; using ::cuda::std::divides; using ::cuda::std::equal_to;
using ::cuda::std::greater; using ::cuda::std::greater_equal; using ::cuda::std::invoke;
using ::cuda::std::less; using ::cuda::std::less_equal; using ::cuda::std::logical_and;
using ::cuda::std::logical_not; using ::cuda::std::logical_or; using ::cuda::std::minus;
using ::cuda::std::modulus; using ::cuda::std::multiplies; using ::cuda::std::negate;
using ::cuda::std::not_equal_to; using ::cuda::std::plus; using ::cuda::std::ref;
using ::cuda::std::reference_wrapper;
}

//// numeric
#pragma once
#include <cuda/std/numeric>
namespace std {
using ::cuda::std::accumulate; using ::cuda::std::adjacent_difference;
using ::cuda::std::exclusive_scan; using ::cuda::std::gcd; using ::cuda::std::inclusive_scan;
using ::cuda::std::inner_product; using ::cuda::std::iota; using ::cuda::std::lcm;
using ::cuda::std::partial_sum; using ::cuda::std::reduce; using ::cuda::std::transform_reduce;
}

//// optional
#pragma once
#include <cuda/std/optional>
namespace std {
using ::cuda::std::make_optional; using ::cuda::std::nullopt; using ::cuda::std::nullopt_t;
using ::cuda::std::optional;
}

//// span
#pragma once
#include <cuda/std/span>
namespace std {
using ::cuda::std::dynamic_extent; using ::cuda::std::span;
}

//// bit
#pragma once
#include <cuda/std/bit>
namespace std {
using ::cuda::std::bit_cast; using ::cuda::std::bit_ceil; using ::cuda::std::bit_floor;
using ::cuda::std::bit_width; using ::cuda::std::countl_one; using ::cuda::std::countl_zero;
using ::cuda::std::countr_one; using ::cuda::std::countr_zero; using ::cuda::std::has_single_bit;
using ::cuda::std::popcount; using ::cuda::std::rotl; using ::cuda::std::rotr;
}

//// ratio
#pragma once
#include <cuda/std/ratio>
namespace std {
using ::cuda::std::ratio; using ::cuda::std::ratio_add; using ::cuda::std::ratio_divide;
using ::cuda::std::ratio_multiply; using ::cuda::std::ratio_subtract;
}

//// atomic
#pragma once
#include <cuda/std/atomic>
namespace std {
using ::cuda::std::atomic; using ::cuda::std::atomic_flag; using ::cuda::std::atomic_ref;
using ::cuda::std::atomic_thread_fence; using ::cuda::std::memory_order;
using ::cuda::std::memory_order_acq_rel; using ::cuda::std::memory_order_acquire;
using ::cuda::std::memory_order_relaxed; using ::cuda::std::memory_order_release;
using ::cuda::std::memory_order_seq_cst;
}

//// complex
#pragma once
#include <cuda/std/complex>
#include <cmath>
namespace std {
using ::cuda::std::arg; using ::cuda::std::complex; using ::cuda::std::conj;
using ::cuda::std::imag; using ::cuda::std::polar; using ::cuda::std::real; using ::cuda::std::norm;
// The empty pack makes each lose to cuda::std's own, where a call finds both.
#define __MW(f) template <class T, class... None> \
  __device__ inline auto f(const complex<T> &z, None...) { return ::cuda::std::f(z); }
__MW(abs) __MW(cos) __MW(cosh) __MW(exp) __MW(log) __MW(sin) __MW(sinh) __MW(sqrt) __MW(tan)
#undef __MW
}

//// algorithm
#pragma once
#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#else
#include <cuda/std/__algorithm_>
#endif
#include <utility>
namespace std {
using ::cuda::std::adjacent_find; using ::cuda::std::all_of; using ::cuda::std::any_of;
using ::cuda::std::binary_search; using ::cuda::std::clamp; using ::cuda::std::copy;
using ::cuda::std::copy_backward; using ::cuda::std::copy_if; using ::cuda::std::copy_n;
using ::cuda::std::count; using ::cuda::std::count_if; using ::cuda::std::equal;
using ::cuda::std::equal_range; using ::cuda::std::fill; using ::cuda::std::fill_n;
using ::cuda::std::find; using ::cuda::std::find_if; using ::cuda::std::find_if_not;
using ::cuda::std::for_each; using ::cuda::std::generate; using ::cuda::std::is_sorted;
using ::cuda::std::iter_swap; using ::cuda::std::lexicographical_compare;
using ::cuda::std::lower_bound; using ::cuda::std::make_heap; using ::cuda::std::max;
using ::cuda::std::max_element; using ::cuda::std::merge; using ::cuda::std::min;
using ::cuda::std::min_element; using ::cuda::std::minmax; using ::cuda::std::minmax_element;
using ::cuda::std::mismatch; using ::cuda::std::next_permutation; using ::cuda::std::none_of;
using ::cuda::std::partial_sort; using ::cuda::std::partition; using ::cuda::std::pop_heap;
using ::cuda::std::push_heap; using ::cuda::std::remove; using ::cuda::std::remove_if;
using ::cuda::std::replace; using ::cuda::std::replace_if; using ::cuda::std::reverse;
using ::cuda::std::rotate; using ::cuda::std::search; using ::cuda::std::sort_heap;
using ::cuda::std::swap_ranges; using ::cuda::std::transform; using ::cuda::std::unique;
using ::cuda::std::upper_bound;
}
