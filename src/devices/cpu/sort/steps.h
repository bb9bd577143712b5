// The steps of a quicksort of 4-byte or 8-byte words, for each set of vector instructions.
#ifndef DEVICES_CPU_SORT_STEPS_H
#define DEVICES_CPU_SORT_STEPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// An order of words. Each has an *ordinal*, a signed integer of its size that no other word has:
//
//   (word ^ (word < 0 ? magnitude : 0)) - bias ^ flip
//
// For floats, `magnitude` turns the negative ones round, and `bias` wraps all NaNs to one
// end. Ordinals are worked out in registers, so memory only ever holds the words themselves.
typedef struct {
  int size;
  int64_t magnitude, bias, flip;
  int64_t infinity; // its bits, or 0 for integers
} sort_order;

enum { SORT_RISES = 1, SORT_FALLS = 2 };

typedef struct {
  int64_t median;
  bool has_lower, has_higher; // among the words that were looked at
} sort_sample;

enum { SORT_NETWORK_VECTORS = 16 };

// Counts are of words, and are not 0. A *short* run has up to SORT_NETWORK_VECTORS of vectors.
typedef struct {
  const char *name;
  int vector_bytes; // 0 if a vector is one word
  bool (*is_supported)(void);
  void (*sort_short)(const sort_order *order, char *words, size_t count);
  // These two take a run that is not short. The second puts the words whose ordinals are up to
  // `pivot` first, and returns how many they are.
  sort_sample (*sample)(const sort_order *order, const char *words, size_t count);
  size_t (*partition)(const sort_order *order, char *words, size_t count, int64_t pivot);
  // Which ways the ordinals go between neighbours. It may stop once it has seen all of `enough`.
  unsigned (*trend)(const sort_order *order, const char *words, size_t count, unsigned enough);
  size_t (*count_equal)(const sort_order *order, const char *words, size_t count, int64_t word);
  // A word with the lowest ordinal; and the index of the first whose ordinal is up to `bound`, or
  // else the last index.
  int64_t (*lowest)(const sort_order *order, const char *words, size_t count);
  size_t (*find_up_to)(const sort_order *order, const char *words, size_t count, int64_t bound);
  // Lists, rising, the indices of the words whose ordinals are up to `bound`. Returns their number.
  size_t (*list_up_to)(const sort_order *order, const char *words, size_t count, int64_t bound,
                       uint32_t *indices);
  // Exchanges the first word at `low` with the last before `high_end`, and so on inwards.
  void (*mirror)(const sort_order *order, char *low, char *high_end, size_t count);
  // *Ties* are the floats that equal others with different bits: zeros and NaNs. The first says if
  // any is a NaN or -0.0. The second copies them all in order, and returns their number.
  bool (*has_ties)(const sort_order *order, const char *words, size_t count);
  size_t (*copy_ties)(const sort_order *order, const char *words, size_t count, char *to);
} sort_steps;

extern const sort_steps sort_avx512, sort_avx2, sort_neon, sort_portable;

// The fastest first. The last is always supported, and NULL follows it.
extern const sort_steps *const sort_all_steps[];

// For each set of 8 lanes, the lanes that are outside it and then those in it, four bits to each.
extern const uint32_t sort_lanes_apart[256];

typedef int32_t __attribute__((may_alias)) sort_word_4;
typedef int64_t __attribute__((may_alias)) sort_word_8;

// A word of 4 bytes is extended by its sign.
static inline int64_t sort_load(const char *words, size_t i, int size) {
  return size == 4 ? ((const sort_word_4 *)words)[i] : ((const sort_word_8 *)words)[i];
}

static inline void sort_store(char *words, size_t i, int64_t word, int size) {
  if (size == 4)
    ((sort_word_4 *)words)[i] = (int32_t)word;
  else
    ((sort_word_8 *)words)[i] = word;
}

static inline int64_t sort_subtract(int64_t a, int64_t b, int size) {
  uint64_t difference = (uint64_t)a - (uint64_t)b;
  return size == 4 ? (int32_t)difference : (int64_t)difference;
}

static inline int64_t sort_ordinal(const sort_order *order, int64_t word) {
  int64_t turned = word < 0 ? word ^ order->magnitude : word;
  return sort_subtract(turned, order->bias, order->size) ^ order->flip;
}

static inline int64_t sort_highest(int size) { return size == 4 ? INT32_MAX : INT64_MAX; }

#endif
