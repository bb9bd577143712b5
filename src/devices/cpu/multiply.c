// Compiles multiply.inc for each type and width of vector. ../rules.mk lets products and sums fuse.
#include "devices/cpu/multiply.h"

#include <stddef.h>

#define UNROLL _Pragma("GCC unroll 16")

enum {
  DOT_ROWS = 4, // that share the loads of a column
  AHEAD = 8,    // rows between a prefetch and its use; the processor's own stop at each row's end
  SHORT_ROW = 512, // bytes
};

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

#define BYTES 16
#ifdef __aarch64__
#define WIDTH 4
#define PLAIN_NAME "NEON"
// GCC would load all of a tile's factors first, and keep some of its sums in memory to make room.
#define KEEP_ORDER __asm__ volatile("")
#else
#define WIDTH 2
#define PLAIN_NAME "128-bit vectors"
#define KEEP_ORDER (void)0
#endif
#define TARGET

#define NUMBER float
#define NAME(name) name##_plain_f32
#include "devices/cpu/multiply.inc"

#define NUMBER double
#define NAME(name) name##_plain_f64
#include "devices/cpu/multiply.inc"

#define NUMBER uint32_t
#define NAME(name) name##_plain_u32
#include "devices/cpu/multiply.inc"

#ifdef __x86_64__
#include <immintrin.h>

#undef BYTES
#undef WIDTH
#undef TARGET
#define BYTES 32
#define WIDTH 2
#define TARGET __attribute__((target("avx2,fma")))

TARGET static inline __m256i first_words(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

#define NUMBER float
#define NAME(name) name##_avx2_f32
#define LOAD_FIRST(from, count) _mm256_maskload_ps(from, first_words(count))
#define STORE_FIRST(to, count, value) _mm256_maskstore_ps(to, first_words(count), value)
#include "devices/cpu/multiply.inc"

#define NUMBER double
#define NAME(name) name##_avx2_f64
#define LOAD_FIRST(from, count) _mm256_maskload_pd(from, first_words(2 * (count)))
#define STORE_FIRST(to, count, value) _mm256_maskstore_pd(to, first_words(2 * (count)), value)
#include "devices/cpu/multiply.inc"

#define NUMBER uint32_t
#define NAME(name) name##_avx2_u32
#define LOAD_FIRST(from, count)                                                                    \
  (VECTOR) _mm256_maskload_epi32((const int *)(from), first_words(count))
#define STORE_FIRST(to, count, value)                                                              \
  _mm256_maskstore_epi32((int *)(to), first_words(count), (__m256i)(value))
#include "devices/cpu/multiply.inc"

#undef BYTES
#undef WIDTH
#undef TARGET
#define BYTES 64
#define WIDTH 4
#define TARGET __attribute__((target("avx512f,fma")))

TARGET static inline __m512i zip_words(__m512i a, __m512i b, int half) {
  __m512i first = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  return _mm512_permutex2var_epi32(a, _mm512_add_epi32(first, _mm512_set1_epi32(8 * half)), b);
}

TARGET static inline __m512d zip_doubles(__m512d a, __m512d b, int64_t half) {
  __m512i first = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
  return _mm512_permutex2var_pd(a, _mm512_add_epi64(first, _mm512_set1_epi64(4 * half)), b);
}

#define NUMBER float
#define NAME(name) name##_avx512_f32
#define ZIP(a, b, half) zip_words((__m512i)(a), (__m512i)(b), half)
#define LOAD_FIRST(from, count) _mm512_maskz_loadu_ps((1U << (count)) - 1, from)
#define STORE_FIRST(to, count, value) _mm512_mask_storeu_ps(to, (1U << (count)) - 1, value)
#include "devices/cpu/multiply.inc"

#define NUMBER double
#define NAME(name) name##_avx512_f64
#define ZIP zip_doubles
#define LOAD_FIRST(from, count) _mm512_maskz_loadu_pd((1U << (count)) - 1, from)
#define STORE_FIRST(to, count, value) _mm512_mask_storeu_pd(to, (1U << (count)) - 1, value)
#include "devices/cpu/multiply.inc"

#define NUMBER uint32_t
#define NAME(name) name##_avx512_u32
#define ZIP(a, b, half) zip_words((__m512i)(a), (__m512i)(b), half)
#define LOAD_FIRST(from, count) (VECTOR) _mm512_maskz_loadu_epi32((1U << (count)) - 1, from)
#define STORE_FIRST(to, count, value)                                                              \
  _mm512_mask_storeu_epi32(to, (1U << (count)) - 1, (__m512i)(value))
#include "devices/cpu/multiply.inc"
#endif

const cpu_vectors *cpu_list_vectors(void) {
  static const cpu_vectors all[] = {
#ifdef __x86_64__
      {"AVX-512", 64, &multipliers_avx512_f32, &multipliers_avx512_f64, &multipliers_avx512_u32},
      {"AVX2", 32, &multipliers_avx2_f32, &multipliers_avx2_f64, &multipliers_avx2_u32},
#endif
      {PLAIN_NAME, 16, &multipliers_plain_f32, &multipliers_plain_f64, &multipliers_plain_u32},
      {0},
  };
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return all + 2;
  if (!__builtin_cpu_supports("avx512f")) return all + 1;
#endif
  return all;
}
