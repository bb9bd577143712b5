// Arithmetic on bits and alignments.
#ifndef SIM_BITS_H
#define SIM_BITS_H

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t sim_align(uint64_t value, uint64_t to) { return (value + to - 1) / to * to; }

// A mask of the low `count` bits, from 0 to 64.
static inline uint64_t sim_low_bits(unsigned count) {
  return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static inline bool sim_has_bit(uint64_t bits, unsigned place) { return bits >> place & 1; }

// The highest bit of a mask of low bits, which is the sign of a field that wide.
static inline uint64_t sim_top_bit(uint64_t mask) { return mask ^ mask >> 1; }

// How many bits it takes to write a value: 0 for 0, and 3 for 4.
static inline unsigned sim_bit_width(uint64_t value) {
  return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

// How many bits it takes to number `count` things from 0.
static inline unsigned sim_bits_to_number(uint64_t count) {
  return count ? sim_bit_width(count - 1) : 0;
}

// The place of the lowest set bit, which for a power of two is its logarithm. `value` is not 0.
static inline unsigned sim_lowest_bit(uint64_t value) { return (unsigned)__builtin_ctzll(value); }

#endif
