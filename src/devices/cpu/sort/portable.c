// The steps of a sort on any processor: those of vectors.h, with one word to a vector. No branch in
// their loops depends on the words.
#include "devices/cpu/sort/steps.h"

#define TARGET
#define INLINE __attribute__((always_inline)) static inline

typedef int64_t vector;

enum { HELD = 4 };

INLINE size_t lanes(int size) { return (void)size, 1; }

INLINE vector splat(int64_t word, int size) { return (void)size, word; }

INLINE vector load(const char *from, int size) { return sort_load(from, 0, size); }

INLINE void store(char *to, vector v, int size) { sort_store(to, 0, v, size); }

INLINE vector load_some(const char *from, size_t count, vector rest, int size) {
  return count ? load(from, size) : rest;
}

INLINE void store_some(char *to, size_t count, vector v, int size) {
  if (count) store(to, v, size);
}

INLINE vector subtract(vector a, vector b, int size) { return sort_subtract(a, b, size); }

INLINE vector signs(vector v, int size) { return (void)size, v >> 63; }

INLINE vector lesser(vector a, vector b, int size) { return (void)size, a < b ? a : b; }

INLINE vector greater(vector a, vector b, int size) { return (void)size, a < b ? b : a; }

INLINE unsigned above(vector a, vector b, int size) { return (void)size, a > b; }

INLINE unsigned equal(vector a, vector b, int size) { return (void)size, a == b; }

INLINE vector swap_lanes(vector v, int bits, int size) { return (void)bits, (void)size, v; }

INLINE vector blend(vector a, vector b, int bit, int size) {
  return (void)b, (void)bit, (void)size, a;
}

INLINE vector zip(vector a, vector b, int half, int size) { return (void)size, half ? b : a; }

INLINE vector set_apart(vector v, unsigned set, int size) { return (void)set, (void)size, v; }

#include "devices/cpu/sort/vectors.h"

static bool is_supported(void) { return true; }

const sort_steps sort_portable = {"portable C", 0, is_supported, VECTOR_STEPS};
