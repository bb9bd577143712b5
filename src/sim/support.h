// The simulator's containers: a hash map, an arena and growing arrays. Each starts from {0}.
#ifndef SIM_SUPPORT_H
#define SIM_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

uint64_t sim_hash(const void *bytes, size_t count, uint64_t seed);

// A map from 64-bit keys to 32-bit values, in which every key starts with the value 0.
typedef struct {
  struct sim_map_entry {
    uint64_t key;
    uint32_t value;
    bool used;
  } * entries;
  size_t capacity, count;
} sim_map;

uint32_t sim_map_get(const sim_map *map, uint64_t key);

// Where a key's value is kept, until the next call. NULL if out of memory.
uint32_t *sim_map_slot(sim_map *map, uint64_t key);
bool sim_map_set(sim_map *map, uint64_t key, uint32_t value);
void sim_map_free(sim_map *map);

// Zeroed memory, aligned for any type, that is freed all at once.
typedef struct {
  struct sim_arena_page *pages;
  char *next;
  size_t left, total;
} sim_arena;

void *sim_arena_take(sim_arena *arena, size_t size);
char *sim_arena_string(sim_arena *arena, const char *text, size_t length);
void sim_arena_free(sim_arena *arena);

#define SIM_ARRAY(type)                                                                            \
  struct {                                                                                         \
    type *items;                                                                                   \
    uint32_t count, capacity;                                                                      \
  }

// Adds a zeroed item to a SIM_ARRAY and gives its address, or NULL if out of memory.
#define SIM_PUSH(array)                                                                            \
  sim_push(&(array).items, &(array).count, &(array).capacity, sizeof(__typeof__(*(array).items)))

void *sim_push(void *items, uint32_t *count, uint32_t *capacity, size_t size);

static inline uint64_t sim_align(uint64_t value, uint64_t to) { return (value + to - 1) / to * to; }

// A mask of the low `count` bits, from 0 to 64.
static inline uint64_t sim_low_bits(unsigned count) {
  return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

#endif
