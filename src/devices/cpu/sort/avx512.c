// The steps of a sort with AVX-512. vectors.h says what each operation does.
#include "devices/cpu/sort/steps.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,popcnt,bmi2")))
#define INLINE TARGET __attribute__((always_inline)) static inline

typedef __m512i vector;

enum { HELD = 8 };

INLINE size_t lanes(int size) { return sizeof(vector) / size; }

INLINE vector splat(int64_t word, int size) {
  return size == 4 ? _mm512_set1_epi32((int32_t)word) : _mm512_set1_epi64(word);
}

INLINE vector load(const char *from, int size) { return (void)size, _mm512_loadu_si512(from); }

INLINE void store(char *to, vector v, int size) { (void)size, _mm512_storeu_si512(to, v); }

// Masks and shuffles go by parts of 4 bytes, whatever the words' size.
INLINE __mmask16 first_parts(size_t count, int size) { return (1U << count * (size / 4)) - 1; }

INLINE vector part_numbers(void) {
  return _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

INLINE vector load_some(const char *from, size_t count, vector rest, int size) {
  return _mm512_mask_loadu_epi32(rest, first_parts(count, size), from);
}

INLINE void store_some(char *to, size_t count, vector v, int size) {
  _mm512_mask_storeu_epi32(to, first_parts(count, size), v);
}

INLINE vector subtract(vector a, vector b, int size) {
  return size == 4 ? _mm512_sub_epi32(a, b) : _mm512_sub_epi64(a, b);
}

INLINE vector signs(vector v, int size) {
  return size == 4 ? _mm512_srai_epi32(v, 31) : _mm512_srai_epi64(v, 63);
}

INLINE vector lesser(vector a, vector b, int size) {
  return size == 4 ? _mm512_min_epi32(a, b) : _mm512_min_epi64(a, b);
}

INLINE vector greater(vector a, vector b, int size) {
  return size == 4 ? _mm512_max_epi32(a, b) : _mm512_max_epi64(a, b);
}

INLINE unsigned above(vector a, vector b, int size) {
  return size == 4 ? _mm512_cmpgt_epi32_mask(a, b) : _mm512_cmpgt_epi64_mask(a, b);
}

INLINE unsigned equal(vector a, vector b, int size) {
  return size == 4 ? _mm512_cmpeq_epi32_mask(a, b) : _mm512_cmpeq_epi64_mask(a, b);
}

INLINE vector swap_lanes(vector v, int bits, int size) {
  int parts = bits * (size / 4);
  if (parts == 1) return _mm512_shuffle_epi32(v, _MM_PERM_CDAB);
  if (parts == 2) return _mm512_shuffle_epi32(v, _MM_PERM_BADC);
  if (parts == 3) return _mm512_shuffle_epi32(v, _MM_PERM_ABCD);
  return _mm512_permutexvar_epi32(part_numbers() ^ splat(parts, 4), v);
}

INLINE vector blend(vector a, vector b, int bit, int size) {
  unsigned from_b = bit == 1 ? 0xaaaa : bit == 2 ? 0xcccc : bit == 4 ? 0xf0f0 : 0xff00;
  return size == 4 ? _mm512_mask_mov_epi32(a, from_b, b) : _mm512_mask_mov_epi64(a, from_b, b);
}

INLINE vector zip(vector a, vector b, int half, int size) {
  vector sources = size == 4
                       ? _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23)
                       : _mm512_setr_epi32(0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23);
  return _mm512_permutex2var_epi32(a, sources | splat(8 * half, 4), b);
}

INLINE vector set_apart(vector v, unsigned set, int size) {
  if (size == 8) {
    vector shifts = _mm512_setr_epi64(0, 4, 8, 12, 16, 20, 24, 28);
    vector sources = _mm512_srlv_epi64(_mm512_set1_epi32((int)sort_lanes_apart[set]), shifts);
    return _mm512_permutexvar_epi64(sources, v);
  }
  vector at_end = swap_lanes(_mm512_mask_compress_epi32(v, set, v), 15, size);
  return _mm512_mask_compress_epi32(at_end, ~set, v);
}

#include "devices/cpu/sort/vectors.h"

static bool is_supported(void) {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("bmi2");
}

const sort_steps sort_avx512 = {"AVX-512", sizeof(vector), is_supported, VECTOR_STEPS};
#endif
