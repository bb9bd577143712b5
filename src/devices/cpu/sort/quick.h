// A quicksort of words in place, by one thread or by a pool.
#ifndef DEVICES_CPU_SORT_QUICK_H
#define DEVICES_CPU_SORT_QUICK_H

#include "base/dtype.h"
#include "devices/cpu/pool.h"
#include "devices/cpu/sort/steps.h"
#include "runtime/sorter.h"

// Who sorts. Once `*stop` is not 0, each call here returns soon, with the words in some order.
typedef struct {
  const sort_steps *steps;
  cpu_pool *pool; // NULL for the calling thread alone
  const uint32_t *stop;
} sort_team;

// Words that are worth handing to another thread. As many of 8 bytes fit a core's own cache.
enum { SORT_PIECE = 1 << 14 };

static inline bool sort_is_stopped(const sort_team *team) {
  return __atomic_load_n(team->stop, __ATOMIC_RELAXED) != 0;
}

// Calls `visit` on pieces that together cover 0 to `count` - 1, in any order.
typedef void (*sort_visit)(void *data, size_t first, size_t count);
void sort_each_piece(const sort_team *team, size_t count, sort_visit visit, void *data);

// For an integer or float type of 4 or 8 bytes.
sort_order sort_order_of(base_dtype type, rt_sort_direction direction);

// The most words that are sorted with no partition.
static inline size_t sort_longest_short(const sort_steps *steps, int size) {
  size_t bytes = SORT_NETWORK_VECTORS * (size_t)steps->vector_bytes;
  return !bytes ? SORT_NETWORK_VECTORS : size == 4 ? bytes / 4 : bytes / 8;
}

// Which ways the ordinals go between neighbours. Of a short run it says both, without looking.
unsigned sort_trend(const sort_team *team, const sort_order *order, const char *words,
                    size_t count);

// Sorts by ordinal, in O(n log n) steps whatever the words. `count` is not 0, and `trend` is
// theirs.
void sort_words(const sort_team *team, const sort_order *order, char *words, size_t count,
                unsigned trend);

// Sorts a long run if it has only a few different words. If not, it changes nothing and is false.
bool sort_by_counting(const sort_team *team, const sort_order *order, char *words, size_t count);

// Brings to `place` the word that belongs there, with no higher one before it and no lower after.
void sort_select(const sort_team *team, const sort_order *order, char *words, size_t count,
                 size_t place);

#endif
