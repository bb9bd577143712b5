// The steps of steps.h, written once over vectors of any length. A file defines the following for
// its instructions, includes this, and fills a sort_steps with VECTOR_STEPS.
//
//   TARGET, INLINE            the attributes of a function, and of one that must be inlined
//   vector, lanes(size)       a type that has ^ and &, and the words in it
//   HELD                      the vectors that a partition reads at a time, up to 8
//   splat, load, store        load_some and store_some touch only the first `count` words
//   subtract, signs           by lanes; the second fills each with its top bit
//   lesser, greater           signed
//   above, equal              a set of lanes, with a bit for each
//   swap_lanes(v, bits)       lane n gets lane n ^ bits
//   blend(a, b, bit)          the lanes whose numbers have that bit come from b
//   zip(a, b, half)           alternate lanes of the two, from their lower or upper halves
//   set_apart(v, set)         the lanes outside the set, in order, and then those in it
//
// `size` is a constant wherever these are inlined, so every loop over registers unrolls.
#include "devices/cpu/sort/steps.h"

#define UNROLLED _Pragma("GCC unroll 16") for

typedef struct {
  vector magnitude, bias, flip;
} coding;

INLINE coding coding_of(const sort_order *order, int size) {
  return (coding){splat(order->magnitude, size), splat(order->bias, size),
                  splat(order->flip, size)};
}

INLINE vector ordinals_of(vector words, coding by, int size) {
  return subtract(words ^ (signs(words, size) & by.magnitude), by.bias, size) ^ by.flip;
}

INLINE vector words_of(vector ordinals, coding by, int size) {
  vector turned = subtract(ordinals ^ by.flip, subtract(splat(0, size), by.bias, size), size);
  return turned ^ (signs(turned, size) & by.magnitude);
}

INLINE unsigned first_lanes(size_t count) { return (1U << count) - 1; }

INLINE size_t count_lanes(unsigned set, int size) {
  return lanes(size) == 1 ? set : (size_t)__builtin_popcount(set);
}

INLINE int64_t lane_of(vector v, size_t lane, int size) {
  vector memory;
  store((char *)&memory, v, size);
  return sort_load((const char *)&memory, lane, size);
}

INLINE void order_pair(vector *low, vector *high, int size) {
  vector least = lesser(*low, *high, size);
  *high = greater(*low, *high, size);
  *low = least;
}

// Orders each lane with lane n ^ bits. `top` is the highest of those bits.
INLINE vector order_lanes(vector v, int bits, int top, int size) {
  vector other = swap_lanes(v, bits, size);
  return blend(lesser(v, other, size), greater(v, other, size), top, size);
}

// Orders registers that are 2^(levels - 1) apart, then half as far, and so on down to neighbours.
INLINE void order_registers(vector *v, int count, int levels, int size) {
  UNROLLED(int level = levels - 1; level >= 0; level--) {
    UNROLLED(int r = 0; r < count; r++) {
      if (!(r >> level & 1)) order_pair(&v[r], &v[r + (1 << level)], size);
    }
  }
}

// Orders each element with its mirror image, in runs of 2 * `half` lanes of all the registers.
INLINE void order_mirrored(vector *v, int count, int half, int size) {
  int bits = 2 * half - 1;
  if (count == 1) v[0] = order_lanes(v[0], bits, half, size);
  UNROLLED(int r = 0; r < count / 2; r++) {
    vector low = v[r], high = swap_lanes(v[count - 1 - r], bits, size);
    order_pair(&low, &high, size);
    v[r] = blend(low, high, half, size);
    v[count - 1 - r] = swap_lanes(blend(high, low, half, size), bits, size);
  }
}

// Batcher's bitonic sort of 2^levels registers. Two sorted runs are merged by ordering each element
// with its mirror image, and then with those at half the distance, a quarter, and so on. Elements
// are numbered down the registers first, since most comparisons are of near neighbours, and those
// then need no shuffle. Zipping, once for each level, brings them into the order of memory:
//
//   v[0]  0 2 4 6      0 1 2 3
//   v[1]  1 3 5 7  ->  4 5 6 7
INLINE void sort_registers(vector *v, int levels, int size) {
  int count = 1 << levels, lane_levels = __builtin_ctz(lanes(size));
  UNROLLED(int level = 0; level < levels; level++) {
    UNROLLED(int r = 0; r < count; r++) {
      if (!(r >> level & 1)) order_pair(&v[r], &v[r ^ ((2 << level) - 1)], size);
    }
    order_registers(v, count, level, size);
  }
  if (lane_levels == 0) return;
  UNROLLED(int level = 0; level < lane_levels; level++) {
    order_mirrored(v, count, 1 << level, size);
    UNROLLED(int lower = level - 1; lower >= 0; lower--) {
      UNROLLED(int r = 0; r < count; r++) v[r] = order_lanes(v[r], 1 << lower, 1 << lower, size);
    }
    order_registers(v, count, levels, size);
  }
  UNROLLED(int level = 0; level < levels; level++) {
    vector zipped[SORT_NETWORK_VECTORS];
    UNROLLED(int r = 0; r < count; r++) {
      zipped[r] = zip(v[r / 2], v[(r + count) / 2], r % 2, size);
    }
    UNROLLED(int r = 0; r < count; r++) v[r] = zipped[r];
  }
}

// The words fill more than half of the registers, and the rest is padded with the highest.
INLINE void sort_by_network(coding by, char *words, size_t count, int levels, int size) {
  vector v[SORT_NETWORK_VECTORS], padding = words_of(splat(sort_highest(size), size), by, size);
  size_t each = lanes(size), firsts[SORT_NETWORK_VECTORS], counts[SORT_NETWORK_VECTORS];
  int registers = 1 << levels;
  UNROLLED(int r = 0; r < registers; r++) {
    bool is_whole = r < registers / 2;
    firsts[r] = is_whole || r * each < count ? r * each : count;
    counts[r] = count - firsts[r] < each ? count - firsts[r] : each;
    const char *at = words + firsts[r] * size;
    v[r] = is_whole ? load(at, size) : load_some(at, counts[r], padding, size);
    v[r] = ordinals_of(v[r], by, size);
  }
  sort_registers(v, levels, size);
  UNROLLED(int r = 0; r < registers; r++) {
    char *at = words + firsts[r] * size;
    if (r < registers / 2)
      store(at, words_of(v[r], by, size), size);
    else
      store_some(at, counts[r], words_of(v[r], by, size), size);
  }
}

INLINE void sort_short_of(const sort_order *order, char *words, size_t count, int size) {
  coding by = coding_of(order, size);
  size_t each = lanes(size);
  if (count > 8 * each)
    sort_by_network(by, words, count, 4, size);
  else if (count > 4 * each)
    sort_by_network(by, words, count, 3, size);
  else if (count > 2 * each)
    sort_by_network(by, words, count, 2, size);
  else if (count > each)
    sort_by_network(by, words, count, 1, size);
  else
    sort_by_network(by, words, count, 0, size);
}

INLINE vector middle_of(const vector *v, int size) {
  return greater(lesser(v[0], v[1], size), lesser(greater(v[0], v[1], size), v[2], size), size);
}

// Reads 3 or 9 vectors, each from its own part of the run, at places that no period keeps up with.
INLINE sort_sample sample_parts(coding by, const char *words, size_t count, int parts, int size) {
  vector v[9], middles[3];
  size_t part = count / parts, room = part - lanes(size);
  uint32_t random = (uint32_t)count;
  UNROLLED(int n = 0; n < parts; n++) {
    random = random * 0x9e3779b1U + 1;
    size_t at = n * part + (size_t)((uint64_t)random * (uint32_t)room >> 32);
    v[n] = ordinals_of(load(words + at * size, size), by, size);
  }
  UNROLLED(int n = 0; n < parts / 3; n++) middles[n] = middle_of(&v[3 * n], size);
  vector middle = parts == 9 ? middle_of(middles, size) : middles[0];
  sort_registers(&middle, 0, size);
  int64_t median = lane_of(middle, lanes(size) / 2, size);
  unsigned lower = 0, higher = 0;
  UNROLLED(int n = 0; n < parts; n++) {
    lower |= above(splat(median, size), v[n], size);
    higher |= above(v[n], splat(median, size), size);
  }
  return (sort_sample){median, lower != 0, higher != 0};
}

INLINE sort_sample sample_of(const sort_order *order, const char *words, size_t count, int size) {
  coding by = coding_of(order, size);
  if (count < 128 * lanes(size)) return sample_parts(by, words, count, 3, size);
  return sample_parts(by, words, count, 9, size);
}

typedef struct {
  coding by;
  vector pivot;
  char *left, *right; // where the lower words end, and the higher ones begin
} sides;

// Stores each vector whole at both sides, and keeps of it what belongs there. Only its first
// `count` lanes are taken. The stores come last, since a load may have to wait for their addresses.
INLINE void send(sides *to, const vector *v, int vectors, size_t count, int size) {
  vector apart[HELD];
  size_t higher[HELD];
  UNROLLED(int n = 0; n < vectors; n++) {
    unsigned set = above(ordinals_of(v[n], to->by, size), to->pivot, size) & first_lanes(count);
    higher[n] = count_lanes(set, size);
    apart[n] = set_apart(v[n], set, size);
  }
  UNROLLED(int n = 0; n < vectors; n++) {
    store(to->left, apart[n], size);
    store(to->right - lanes(size) * size, apart[n], size);
    to->left += (count - higher[n]) * size;
    to->right -= higher[n] * size;
  }
}

// A batch from each end is held in registers, which leaves two batches of room in all. Reading the
// next from the end that has less leaves a batch of room at both, which is all that it can need.
//
//   lower words | room | unread | room | higher words
INLINE size_t partition_of(const sort_order *order, char *words, size_t count, int64_t pivot,
                           int size) {
  enum { AHEAD = 4096 }; // bytes; reading from both ends by turns defeats the processor's prefetch
  size_t each = lanes(size), step = each * size, batch = HELD * step;
  sides to = {coding_of(order, size), splat(pivot, size), words, words + count * size};
  const char *unread = to.left + batch, *end = to.right - batch;
  vector held[HELD], last[HELD], next[HELD];
  UNROLLED(int n = 0; n < HELD; n++) {
    held[n] = load(words + n * step, size);
    last[n] = load(end + n * step, size);
  }
  next[0] = load(unread, size);
  send(&to, next, 1, count % each, size);
  for (unread += count % each * size; (size_t)(end - unread) % batch; unread += step) {
    next[0] = load(unread, size);
    send(&to, next, 1, each, size);
  }
  while (unread < end) {
    // Sums in place of choices, which the compiler would make into a branch that cannot be guessed.
    ptrdiff_t from_left = -(ptrdiff_t)(unread - to.left <= to.right - end);
    end -= (ptrdiff_t)batch & ~from_left;
    const char *from = end + ((unread - end) & from_left);
    unread += (ptrdiff_t)batch & from_left;
    ptrdiff_t ahead = end - unread < AHEAD ? 0 : (2 * AHEAD & from_left) - AHEAD;
    UNROLLED(int n = 0; n < HELD; n++) {
      next[n] = load(from + n * step, size);
      if (lanes(size) > 1 && n * step % 64 == 0) __builtin_prefetch(from + ahead + n * step);
    }
    send(&to, held, HELD, each, size);
    UNROLLED(int n = 0; n < HELD; n++) held[n] = next[n];
  }
  send(&to, held, HELD, each, size);
  send(&to, last, HELD, each, size);
  return (size_t)(to.left - words) / size;
}

INLINE unsigned trend_of(const sort_order *order, const char *words, size_t count, unsigned enough,
                         int size) {
  coding by = coding_of(order, size);
  size_t each = lanes(size), i = 0;
  unsigned seen = 0;
  for (; i + HELD * each < count; i += HELD * each) {
    unsigned rises = 0, falls = 0;
    UNROLLED(int n = 0; n < HELD; n++) {
      const char *at = words + (i + n * each) * size;
      vector these = ordinals_of(load(at, size), by, size);
      vector next = ordinals_of(load(at + size, size), by, size);
      rises |= above(next, these, size);
      falls |= above(these, next, size);
    }
    seen |= (rises ? SORT_RISES : 0) | (falls ? SORT_FALLS : 0);
    if ((seen & enough) == enough) return seen;
  }
  for (; i + 1 < count; i++) {
    int64_t one = sort_ordinal(order, sort_load(words, i, size));
    int64_t next = sort_ordinal(order, sort_load(words, i + 1, size));
    seen |= (next > one ? SORT_RISES : 0) | (one > next ? SORT_FALLS : 0);
  }
  return seen;
}

INLINE size_t count_equal_of(const char *words, size_t count, int64_t word, int size) {
  size_t each = lanes(size), i = 0, found = 0;
  for (; i + HELD * each <= count; i += HELD * each) {
    UNROLLED(int n = 0; n < HELD; n++) {
      vector v = load(words + (i + n * each) * size, size);
      found += count_lanes(equal(v, splat(word, size), size), size);
    }
  }
  for (; i < count; i++) found += sort_load(words, i, size) == word;
  return found;
}

// The vector from word `i` on, with `rest` in any lanes past the end.
INLINE vector load_from(const char *words, size_t i, size_t count, vector rest, int size) {
  if (count - i >= lanes(size)) return load(words + i * size, size);
  return load_some(words + i * size, count - i, rest, size);
}

INLINE int64_t lowest_of(const sort_order *order, const char *words, size_t count, int size) {
  coding by = coding_of(order, size);
  vector lowest = splat(sort_highest(size), size), first = splat(sort_load(words, 0, size), size);
  size_t each = lanes(size), i = 0;
  for (; i + 4 * each <= count; i += 4 * each) {
    vector v[4];
    UNROLLED(int n = 0; n < 4; n++) {
      v[n] = ordinals_of(load(words + (i + n * each) * size, size), by, size);
    }
    lowest = lesser(lowest, lesser(lesser(v[0], v[1], size), lesser(v[2], v[3], size), size), size);
  }
  for (; i < count; i += each)
    lowest = lesser(lowest, ordinals_of(load_from(words, i, count, first, size), by, size), size);
  UNROLLED(int level = 0; level < __builtin_ctz(each); level++) {
    lowest = lesser(lowest, swap_lanes(lowest, 1 << level, size), size);
  }
  return lane_of(words_of(lowest, by, size), 0, size);
}

INLINE size_t find_up_to_of(const sort_order *order, const char *words, size_t count, int64_t bound,
                            int size) {
  coding by = coding_of(order, size);
  vector first = splat(sort_load(words, 0, size), size);
  for (size_t i = 0; i < count; i += lanes(size)) {
    vector v = ordinals_of(load_from(words, i, count, first, size), by, size);
    unsigned found = above(v, splat(bound, size), size) ^ first_lanes(lanes(size));
    if (found && i + __builtin_ctz(found) < count) return i + __builtin_ctz(found);
  }
  return count - 1;
}

INLINE size_t list_up_to_of(const sort_order *order, const char *words, size_t count, int64_t bound,
                            uint32_t *indices, int size) {
  coding by = coding_of(order, size);
  size_t each = lanes(size), group = each < 8 ? 8 : 64, i = 0, listed = 0;
  for (; i + group <= count; i += group) {
    uint64_t wanted = 0;
    UNROLLED(size_t n = 0; n < group; n += each) {
      vector v = ordinals_of(load(words + (i + n) * size, size), by, size);
      wanted |= (uint64_t)(above(v, splat(bound, size), size) ^ first_lanes(each)) << n;
    }
    for (; wanted; wanted &= wanted - 1) indices[listed++] = (uint32_t)i + __builtin_ctzll(wanted);
  }
  for (; i < count; i++)
    if (sort_ordinal(order, sort_load(words, i, size)) <= bound) indices[listed++] = (uint32_t)i;
  return listed;
}

INLINE void mirror_of(char *low, char *high_end, size_t count, int size) {
  size_t each = lanes(size), i = 0;
  for (; i + each <= count; i += each) {
    char *one = low + i * size, *other = high_end - (i + each) * size;
    vector kept = load(one, size);
    store(one, swap_lanes(load(other, size), (int)each - 1, size), size);
    store(other, swap_lanes(kept, (int)each - 1, size), size);
  }
  for (; i < count; i++) {
    char *other = high_end - (i + 1) * size;
    int64_t kept = sort_load(low, i, size);
    sort_store(low, i, sort_load(other, 0, size), size);
    sort_store(other, 0, kept, size);
  }
}

// As a signed integer, -0.0 is the lowest word. The word 1, which is no tie, pads the end.
INLINE bool has_ties_of(const sort_order *order, const char *words, size_t count, int size) {
  vector magnitude = splat(sort_highest(size), size), lowest = splat(0, size), largest = lowest;
  for (size_t i = 0; i < count; i += lanes(size)) {
    vector v = load_from(words, i, count, splat(1, size), size);
    lowest = lesser(lowest, v, size);
    largest = greater(largest, v & magnitude, size);
  }
  return above(largest, splat(order->infinity, size), size) ||
         above(splat(-sort_highest(size), size), lowest, size);
}

INLINE size_t copy_ties_of(const sort_order *order, const char *words, size_t count, char *to,
                           int size) {
  vector magnitude = splat(sort_highest(size), size), infinity = splat(order->infinity, size);
  size_t copied = 0;
  for (size_t i = 0; i < count; i += lanes(size)) {
    vector v = load_from(words, i, count, splat(1, size), size) & magnitude;
    unsigned ties = above(v, infinity, size) | above(splat(1, size), v, size);
    for (; ties; ties &= ties - 1)
      sort_store(to, copied++, sort_load(words, i + (size_t)__builtin_ctz(ties), size), size);
  }
  return copied;
}

#define BY_SIZE(step, ...) (order->size == 4 ? step(__VA_ARGS__, 4) : step(__VA_ARGS__, 8))

TARGET static void sort_short(const sort_order *order, char *words, size_t count) {
  BY_SIZE(sort_short_of, order, words, count);
}

TARGET static sort_sample sample(const sort_order *order, const char *words, size_t count) {
  return BY_SIZE(sample_of, order, words, count);
}

TARGET static size_t partition(const sort_order *order, char *words, size_t count, int64_t pivot) {
  return BY_SIZE(partition_of, order, words, count, pivot);
}

TARGET static unsigned trend(const sort_order *order, const char *words, size_t count,
                             unsigned enough) {
  return BY_SIZE(trend_of, order, words, count, enough);
}

TARGET static size_t count_equal(const sort_order *order, const char *words, size_t count,
                                 int64_t word) {
  return BY_SIZE(count_equal_of, words, count, word);
}

TARGET static int64_t lowest(const sort_order *order, const char *words, size_t count) {
  return BY_SIZE(lowest_of, order, words, count);
}

TARGET static size_t find_up_to(const sort_order *order, const char *words, size_t count,
                                int64_t bound) {
  return BY_SIZE(find_up_to_of, order, words, count, bound);
}

TARGET static size_t list_up_to(const sort_order *order, const char *words, size_t count,
                                int64_t bound, uint32_t *indices) {
  return BY_SIZE(list_up_to_of, order, words, count, bound, indices);
}

TARGET static void mirror(const sort_order *order, char *low, char *high_end, size_t count) {
  BY_SIZE(mirror_of, low, high_end, count);
}

TARGET static bool has_ties(const sort_order *order, const char *words, size_t count) {
  return BY_SIZE(has_ties_of, order, words, count);
}

TARGET static size_t copy_ties(const sort_order *order, const char *words, size_t count, char *to) {
  return BY_SIZE(copy_ties_of, order, words, count, to);
}

#define VECTOR_STEPS                                                                               \
  sort_short, sample, partition, trend, count_equal, lowest, find_up_to, list_up_to, mirror,       \
      has_ties, copy_ties
