// The steps of a sort with AVX2. vectors.h says what each operation does.
#include "devices/cpu/sort/steps.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,popcnt")))
#define INLINE TARGET __attribute__((always_inline)) static inline

typedef __m256i vector;

enum { HELD = 8 };

INLINE size_t lanes(int size) { return sizeof(vector) / size; }

INLINE vector splat(int64_t word, int size) {
  return size == 4 ? _mm256_set1_epi32((int32_t)word) : _mm256_set1_epi64x(word);
}

INLINE vector load(const char *from, int size) {
  return (void)size, _mm256_loadu_si256((const __m256i_u *)from);
}

INLINE void store(char *to, vector v, int size) {
  (void)size, _mm256_storeu_si256((__m256i_u *)to, v);
}

// Masks and shuffles go by parts of 4 bytes, whatever the words' size.
INLINE vector part_numbers(void) { return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7); }

INLINE vector first_parts(size_t count, int size) {
  return _mm256_cmpgt_epi32(splat((int64_t)count * (size / 4), 4), part_numbers());
}

INLINE vector load_some(const char *from, size_t count, vector rest, int size) {
  vector wanted = first_parts(count, size);
  return _mm256_maskload_epi32((const int *)from, wanted) | (rest & ~wanted);
}

INLINE void store_some(char *to, size_t count, vector v, int size) {
  _mm256_maskstore_epi32((int *)to, first_parts(count, size), v);
}

INLINE vector subtract(vector a, vector b, int size) {
  return size == 4 ? _mm256_sub_epi32(a, b) : _mm256_sub_epi64(a, b);
}

INLINE vector signs(vector v, int size) {
  return size == 4 ? _mm256_srai_epi32(v, 31) : _mm256_cmpgt_epi64(splat(0, size), v);
}

// What turns each lane of 8 bytes into the other's, where a's is the greater.
INLINE vector exchange(vector a, vector b) { return (a ^ b) & _mm256_cmpgt_epi64(a, b); }

INLINE vector lesser(vector a, vector b, int size) {
  if (size == 4) return _mm256_min_epi32(a, b);
  return a ^ exchange(a, b);
}

INLINE vector greater(vector a, vector b, int size) {
  if (size == 4) return _mm256_max_epi32(a, b);
  return b ^ exchange(a, b);
}

INLINE unsigned above(vector a, vector b, int size) {
  return size == 4 ? _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(a, b)))
                   : _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(a, b)));
}

INLINE unsigned equal(vector a, vector b, int size) {
  return size == 4 ? _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(a, b)))
                   : _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(a, b)));
}

INLINE vector swap_lanes(vector v, int bits, int size) {
  int parts = bits * (size / 4);
  if (parts == 1) return _mm256_shuffle_epi32(v, 0xb1);
  if (parts == 2) return _mm256_shuffle_epi32(v, 0x4e);
  if (parts == 3) return _mm256_shuffle_epi32(v, 0x1b);
  return _mm256_permutevar8x32_epi32(v, part_numbers() ^ splat(parts, 4));
}

INLINE vector blend(vector a, vector b, int bit, int size) {
  int part = bit * (size / 4);
  if (part == 1) return _mm256_blend_epi32(a, b, 0xaa);
  return part == 2 ? _mm256_blend_epi32(a, b, 0xcc) : _mm256_blend_epi32(a, b, 0xf0);
}

INLINE vector zip(vector a, vector b, int half, int size) {
  vector low = size == 4 ? _mm256_unpacklo_epi32(a, b) : _mm256_unpacklo_epi64(a, b);
  vector high = size == 4 ? _mm256_unpackhi_epi32(a, b) : _mm256_unpackhi_epi64(a, b);
  if (half) return _mm256_permute2x128_si256(low, high, 0x31);
  return _mm256_permute2x128_si256(low, high, 0x20);
}

INLINE vector set_apart(vector v, unsigned set, int size) {
  static const uint8_t doubled[16] = {0x00, 0x03, 0x0c, 0x0f, 0x30, 0x33, 0x3c, 0x3f,
                                      0xc0, 0xc3, 0xcc, 0xcf, 0xf0, 0xf3, 0xfc, 0xff};
  vector packed = splat(sort_lanes_apart[size == 4 ? set : doubled[set]], 4);
  vector sources = _mm256_srlv_epi32(packed, _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
  return _mm256_permutevar8x32_epi32(v, sources);
}

#include "devices/cpu/sort/vectors.h"

static bool is_supported(void) { return __builtin_cpu_supports("avx2"); }

const sort_steps sort_avx2 = {"AVX2", sizeof(vector), is_supported, VECTOR_STEPS};
#endif
