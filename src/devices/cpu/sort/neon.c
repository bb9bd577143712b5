// The steps of a sort with NEON. vectors.h says what each operation does.
#include "devices/cpu/sort/steps.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define TARGET
#define INLINE __attribute__((always_inline)) static inline

typedef int32x4_t vector;

enum { HELD = 8 };

INLINE int64x2_t as_wide(vector v) { return vreinterpretq_s64_s32(v); }

INLINE vector of_wide(int64x2_t v) { return vreinterpretq_s32_s64(v); }

INLINE size_t lanes(int size) { return sizeof(vector) / size; }

INLINE vector splat(int64_t word, int size) {
  return size == 4 ? vdupq_n_s32((int32_t)word) : of_wide(vdupq_n_s64(word));
}

INLINE vector load(const char *from, int size) {
  return (void)size, vreinterpretq_s32_u8(vld1q_u8((const uint8_t *)from));
}

INLINE void store(char *to, vector v, int size) {
  (void)size, vst1q_u8((uint8_t *)to, vreinterpretq_u8_s32(v));
}

// There are no masks, so a part of a vector goes a word at a time.
INLINE vector load_some(const char *from, size_t count, vector rest, int size) {
  if (count == lanes(size)) return load(from, size);
  if (count == 0) return rest;
  if (size == 8) return of_wide(vsetq_lane_s64(sort_load(from, 0, size), as_wide(rest), 0));
  rest[0] = (int32_t)sort_load(from, 0, size);
  if (count > 1) rest[1] = (int32_t)sort_load(from, 1, size);
  if (count > 2) rest[2] = (int32_t)sort_load(from, 2, size);
  return rest;
}

INLINE void store_some(char *to, size_t count, vector v, int size) {
  if (count == lanes(size)) {
    store(to, v, size);
    return;
  }
  if (count > 0) sort_store(to, 0, size == 4 ? v[0] : as_wide(v)[0], size);
  if (size == 4 && count > 1) sort_store(to, 1, v[1], size);
  if (size == 4 && count > 2) sort_store(to, 2, v[2], size);
}

INLINE vector subtract(vector a, vector b, int size) {
  if (size == 4) return (vector)vsubq_u32((uint32x4_t)a, (uint32x4_t)b);
  return (vector)vsubq_u64((uint64x2_t)a, (uint64x2_t)b);
}

INLINE vector signs(vector v, int size) {
  return size == 4 ? vshrq_n_s32(v, 31) : of_wide(vshrq_n_s64(as_wide(v), 63));
}

// All ones in the lanes where a's is the greater.
INLINE uint32x4_t exceeds(vector a, vector b, int size) {
  return size == 4 ? vcgtq_s32(a, b) : vreinterpretq_u32_u64(vcgtq_s64(as_wide(a), as_wide(b)));
}

INLINE vector lesser(vector a, vector b, int size) {
  return size == 4 ? vminq_s32(a, b) : vbslq_s32(exceeds(a, b, size), b, a);
}

INLINE vector greater(vector a, vector b, int size) {
  return size == 4 ? vmaxq_s32(a, b) : vbslq_s32(exceeds(a, b, size), a, b);
}

INLINE unsigned set_of(uint32x4_t truths, int size) {
  return vaddvq_u32(truths & (size == 4 ? (uint32x4_t){1, 2, 4, 8} : (uint32x4_t){1, 0, 2, 0}));
}

INLINE unsigned above(vector a, vector b, int size) { return set_of(exceeds(a, b, size), size); }

INLINE unsigned equal(vector a, vector b, int size) {
  if (size == 4) return set_of(vceqq_s32(a, b), size);
  return set_of(vreinterpretq_u32_u64(vceqq_s64(as_wide(a), as_wide(b))), size);
}

// These two go by parts of 4 bytes, whatever the words' size.
INLINE vector swap_lanes(vector v, int bits, int size) {
  int parts = bits * (size / 4);
  if (parts & 1) v = vrev64q_s32(v);
  return parts & 2 ? vextq_s32(v, v, 2) : v;
}

INLINE vector blend(vector a, vector b, int bit, int size) {
  if (bit * (size / 4) == 2) return vcombine_s32(vget_low_s32(a), vget_high_s32(b));
  return vbslq_s32((uint32x4_t){0, UINT32_MAX, 0, UINT32_MAX}, b, a);
}

INLINE vector zip(vector a, vector b, int half, int size) {
  if (size == 4) return half ? vzip2q_s32(a, b) : vzip1q_s32(a, b);
  return of_wide(half ? vzip2q_s64(as_wide(a), as_wide(b)) : vzip1q_s64(as_wide(a), as_wide(b)));
}

// The numbers of the bytes of four parts.
#define PART(n) (0x03020100U + 0x04040404U * (n))
#define PARTS(a, b, c, d)                                                                          \
  { PART(a), PART(b), PART(c), PART(d) }

INLINE vector set_apart(vector v, unsigned set, int size) {
  static const uint32x4_t narrow[16] = {
      PARTS(0, 1, 2, 3), PARTS(1, 2, 3, 0), PARTS(0, 2, 3, 1), PARTS(2, 3, 0, 1),
      PARTS(0, 1, 3, 2), PARTS(1, 3, 0, 2), PARTS(0, 3, 1, 2), PARTS(3, 0, 1, 2),
      PARTS(0, 1, 2, 3), PARTS(1, 2, 0, 3), PARTS(0, 2, 1, 3), PARTS(2, 0, 1, 3),
      PARTS(0, 1, 2, 3), PARTS(1, 0, 2, 3), PARTS(0, 1, 2, 3), PARTS(0, 1, 2, 3)};
  static const uint32x4_t wide[4] = {PARTS(0, 1, 2, 3), PARTS(2, 3, 0, 1), PARTS(0, 1, 2, 3),
                                     PARTS(0, 1, 2, 3)};
  uint8x16_t sources = vreinterpretq_u8_u32(size == 4 ? narrow[set] : wide[set]);
  return vreinterpretq_s32_u8(vqtbl1q_u8(vreinterpretq_u8_s32(v), sources));
}

#include "devices/cpu/sort/vectors.h"

static bool is_supported(void) { return true; } // every aarch64 processor that runs Linux has it

const sort_steps sort_neon = {"NEON", sizeof(vector), is_supported, VECTOR_STEPS};
#endif
