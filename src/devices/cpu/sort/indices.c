// A stable order from a quicksort that is not stable. Each key has a *code*, an unsigned integer in
// the wanted order that is the same for equal keys. A word has a key's index in its low bits, and
// above them as many of its code's top bits as fit, so no two are equal. Words that agree in those
// are sorted again, with the code's other bits in their place. In decimal, with three digits:
//
//   codes 572 314 571    words 570 311 572    sorted 311 570 572    the last two again: 12 20
#include "devices/cpu/sort/indices.h"

#include <string.h>

enum {
  CHUNK = 512,          // keys that are sifted against one bound
  SHORTEST_SIFTED = 64, // the first few of a shorter row are found soonest by ordering it all
};

static uint64_t low_bits(int count) { return ((uint64_t)1 << count) - 1; }

// The word with the highest ordinal among those that equal this one.
static inline int64_t last_equal(const sort_order *order, int64_t word) {
  if (!order->infinity) return word;
  int64_t magnitude = word & order->magnitude;
  int64_t last_zero = order->flip & ~order->magnitude;
  int64_t last_nan = (order->infinity + 1) | (~order->flip & ~order->magnitude);
  word = magnitude ? word : last_zero;
  return magnitude > order->infinity ? last_nan : word;
}

static inline uint64_t code_of(const sort_order *order, const char *keys, size_t i) {
  int64_t word = last_equal(order, sort_load(keys, i, order->size));
  return (uint64_t)sort_ordinal(order, word) + (uint64_t)sort_highest(order->size) + 1;
}

typedef struct {
  const sort_keys *row;
  uint64_t *words;
  bool has_indices; // else word i is to get the index i
  int index_bits;
  int shift; // a word gets (code - lowest) >> shift & mask
  uint64_t mask, start;
  _Atomic uint64_t lowest, highest;
} packing;

static size_t index_in(const packing *job, size_t i) {
  return job->has_indices ? job->words[i] & low_bits(job->index_bits) : i;
}

static void measure_piece(void *data, size_t first, size_t count) {
  packing *job = data;
  sort_order order = *job->row->order;
  uint64_t lowest = UINT64_MAX, highest = 0;
  for (size_t i = first; i < first + count; i++) {
    uint64_t code = code_of(&order, job->row->keys, index_in(job, i));
    lowest = code < lowest ? code : lowest;
    highest = code > highest ? code : highest;
  }
  for (uint64_t seen = job->lowest; lowest < seen;)
    if (atomic_compare_exchange_weak(&job->lowest, &seen, lowest)) break;
  for (uint64_t seen = job->highest; highest > seen;)
    if (atomic_compare_exchange_weak(&job->highest, &seen, highest)) break;
}

static void pack_piece(void *data, size_t first, size_t count) {
  const packing *job = data;
  sort_order order = *job->row->order;
  const char *keys = job->row->keys;
  uint64_t *words = job->words, lowest = job->lowest, mask = job->mask;
  if (order.size == 4 && !job->has_indices) {
    for (size_t i = first; i < first + count; i++) words[i] = code_of(&order, keys, i) << 32 | i;
    return;
  }
  for (size_t i = first; i < first + count; i++) {
    size_t index = index_in(job, i);
    uint64_t part = (code_of(&order, keys, index) - lowest) >> job->shift & mask;
    words[i] = part << job->index_bits | index;
  }
}

static void unpack_piece(void *data, size_t first, size_t count) {
  const packing *job = data;
  uint64_t *words = job->words, mask = low_bits(job->index_bits), start = job->start;
  for (size_t i = first; i < first + count; i++) words[i] = (words[i] & mask) + start;
}

static void pack_and_sort(const sort_team *team, packing *job, size_t count) {
  static const sort_order unsigned_order = {.size = 8, .bias = INT64_MIN};
  char *words = (char *)job->words;
  sort_each_piece(team, count, pack_piece, job);
  sort_words(team, &unsigned_order, words, count, sort_trend(team, &unsigned_order, words, count));
}

static void sort_by_low_bits(const sort_team *team, const packing *job, size_t count) {
  const uint64_t *words = job->words;
  int bits = job->index_bits;
  for (size_t first = 0, end = 1; first < count && !sort_is_stopped(team); first = end++) {
    while (end < count && words[end] >> bits == words[first] >> bits) end++;
    if (end - first == 1) continue;
    packing again = {job->row, job->words + first,           true,
                     bits,     .mask = low_bits(job->shift), .lowest = job->lowest};
    pack_and_sort(team, &again, end - first);
  }
}

static size_t chunk_length(const sort_keys *row, size_t first) {
  return row->length - first < CHUNK ? row->length - first : CHUNK;
}

// Lists the keys of a chunk whose ordinals are up to a bound, by their indices in the chunk.
static size_t sift(const sort_team *team, const sort_keys *row, size_t first, int64_t bound,
                   uint32_t found[CHUNK]) {
  size_t count = chunk_length(row, first);
  return team->steps->list_up_to(row->order, row->keys + first * row->order->size, count, bound,
                                 found);
}

// Brings the `count` lowest keys to the start of the spare row, with the highest of them last.
// Whenever enough have gathered there, it keeps that many, and takes only lower ones from then on.
// Chunks come from both ends by turns, so that a sorted row gives a good bound at once.
static void gather_lowest(const sort_team *team, const sort_keys *row, size_t count) {
  const sort_order *order = row->order;
  int size = order->size;
  size_t chunks = (row->length + CHUNK - 1) / CHUNK, kept = 0;
  int64_t bound = sort_highest(size);
  uint32_t found[CHUNK];
  for (size_t n = 0; n < chunks && !sort_is_stopped(team); n++) {
    size_t first = (n % 2 ? chunks - 1 - n / 2 : n / 2) * CHUNK;
    const char *keys = row->keys + first * size;
    if (bound == sort_highest(size)) {
      size_t all = chunk_length(row, first);
      memcpy(row->spare + kept * size, keys, all * size);
      kept += all;
    } else {
      for (size_t i = 0, lower = sift(team, row, first, bound, found); i < lower; i++)
        sort_store(row->spare, kept++, sort_load(keys, found[i], size), size);
    }
    if (kept < 2 * count + CHUNK / 2 && n + 1 < chunks) continue;
    sort_select(team, order, row->spare, kept, count - 1);
    kept = count;
    bound = sort_ordinal(order, sort_load(row->spare, count - 1, size));
    if (bound == ~sort_highest(size)) return;
    bound--;
  }
}

// Lists, rising, the indices of the `count` lowest keys. Of equal ones it takes the first.
static void list_lowest(const sort_team *team, const sort_keys *row, uint64_t *indices,
                        size_t count) {
  const sort_order *order = row->order;
  gather_lowest(team, row, count);
  if (sort_is_stopped(team)) return;
  int64_t last = last_equal(order, sort_load(row->spare, count - 1, order->size));
  size_t equal = 0, listed = 0;
  for (size_t i = 0; i < count; i++)
    equal += last_equal(order, sort_load(row->spare, i, order->size)) == last;
  uint32_t found[CHUNK];
  for (size_t first = 0; first < row->length && listed < count; first += CHUNK) {
    size_t candidates = sift(team, row, first, sort_ordinal(order, last), found);
    for (size_t i = 0; i < candidates && listed < count; i++) {
      size_t index = first + found[i];
      bool is_equal = last_equal(order, sort_load(row->keys, index, order->size)) == last;
      if (is_equal && !equal) continue;
      equal -= is_equal;
      indices[listed++] = index;
    }
  }
  while (listed < count) indices[listed++] = 0; // only if a host has written the keys meanwhile
}

// Only the earliest chunk that holds the lowest key is read twice.
static size_t find_first(const sort_team *team, const sort_keys *row) {
  const sort_order *order = row->order;
  size_t best = 0, best_count = 0;
  int64_t bound = 0;
  for (size_t first = 0; first < row->length && (!first || !sort_is_stopped(team));
       first += CHUNK) {
    size_t count = chunk_length(row, first);
    int64_t word = team->steps->lowest(order, row->keys + first * order->size, count);
    int64_t ordinal = sort_ordinal(order, last_equal(order, word));
    if (!first || ordinal < bound) best = first, best_count = count, bound = ordinal;
  }
  return best + team->steps->find_up_to(order, row->keys + best * order->size, best_count, bound);
}

void sort_indices(const sort_team *team, const sort_keys *row, uint64_t *places, size_t count,
                  uint64_t start) {
  if (count == 1) {
    places[0] = start + find_first(team, row);
    return;
  }
  uint64_t all[SHORTEST_SIFTED];
  bool is_cut_afterwards = count < row->length && row->length < SHORTEST_SIFTED;
  size_t sorted = is_cut_afterwards ? row->length : count;
  packing job = {row,
                 is_cut_afterwards ? all : places,
                 .has_indices = sorted < row->length,
                 .index_bits = 32,
                 .mask = UINT64_MAX,
                 .start = start};
  if (job.has_indices) list_lowest(team, row, job.words, count);
  if (sort_is_stopped(team)) return;
  if (row->order->size == 8) {
    job.index_bits = 64 - __builtin_clzll((row->length - 1) | 1);
    job.lowest = UINT64_MAX;
    sort_each_piece(team, sorted, measure_piece, &job);
    int unused_bits = __builtin_clzll((job.highest - job.lowest) | 1);
    if (unused_bits < job.index_bits) job.shift = job.index_bits - unused_bits;
  }
  pack_and_sort(team, &job, sorted);
  if (job.shift) sort_by_low_bits(team, &job, sorted);
  sort_each_piece(team, count, unpack_piece, &job);
  if (is_cut_afterwards) memcpy(places, all, count * sizeof *all);
}
