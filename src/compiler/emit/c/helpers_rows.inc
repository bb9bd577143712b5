// Operations on a row of MW_WIDTH lanes, under a mask that has a bit for each. An element outside
// the mask is not written, and is read only if it lies between two that are in it. Each has a
// portable form, and most have one for AVX2, AVX-512 or NEON. Those are in assembly, since the
// header of intrinsics is slower to compile than a kernel is, and one line serves every size.
//@ MW_VECTOR mw_has_masks
#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define MW_VECTOR 64
#elif defined(__AVX2__)
#define MW_VECTOR 32
#else
#define MW_VECTOR 16
#endif
#define mw_has_masks (MW_VECTOR == 64)
//@ MW_FULL_ROW
#define MW_FULL_ROW (~0u >> (32 - MW_WIDTH))
//@ mw_row_of mw_each_lane mw_each_lane_in
#define mw_row_of(T, name) T name[MW_WIDTH] __attribute__((aligned(MW_VECTOR)))
#define mw_each_lane for (int mw_lane = 0; mw_lane < MW_WIDTH; mw_lane++)
#define mw_each_lane_in(mask)                                                                      \
  for (int mw_rest = mask, mw_lane; mw_rest && (mw_lane = __builtin_ctz(mw_rest), 1);              \
       mw_rest &= mw_rest - 1u)
//@ mw_vector mw_lanes_of mw_each_vector mw_get mw_put mw_memory_at
// A vector holds as many of a row's lanes as fit. `mw_at` is the first of them.
#define mw_lanes_of(size) (MW_VECTOR / (size) < MW_WIDTH ? MW_VECTOR / (int)(size) : MW_WIDTH)
#define mw_vector(T, bytes) T __attribute__((vector_size((bytes) < 16 ? 16 : (bytes))))
#define mw_each_vector(size)                                                                       \
  _Pragma("GCC unroll 16") for (int mw_at = 0; mw_at < MW_WIDTH; mw_at += mw_lanes_of(size))
#define mw_get(vector, row, lanes) __builtin_memcpy(&vector, row + mw_at, (lanes) * sizeof *(row))
#define mw_put(vector, row, lanes) __builtin_memcpy(row + mw_at, &vector, (lanes) * sizeof *(row))
#define mw_memory_at(pointer) (*(char(*)[MW_VECTOR])(pointer))
//@ mw_signs
// For AVX2: a vector in which the top bit of each lane of `size` bytes is that lane's in the mask.
#define mw_signs(mask, size)                                                                       \
  (((mw_vector(unsigned, 32)){0} + (mask))                                                         \
   << ((size) == 4 ? (mw_vector(unsigned, 32)){31, 30, 29, 28, 27, 26, 25, 24}                     \
                   : (mw_vector(unsigned, 32)){31, 31, 30, 30, 29, 29, 28, 28}))
//@ mw_load_row mw_store_row
#if MW_VECTOR == 64
#define mw_load_part(row, from, mask)                                                              \
  mw_each_vector(sizeof *row) {                                                                    \
    mw_vector(int, mw_lanes_of(sizeof *row) * sizeof *row) mw_v;                                   \
    __asm__ volatile("vmovdqu%c3 %1, %0%{%2%}%{z%}" : "=v"(mw_v)                                   \
                     : "m"(mw_memory_at(from + mw_at)), "Yk"(mask >> mw_at), "n"(8 * sizeof *row)); \
    mw_put(mw_v, row, mw_lanes_of(sizeof *row));                                                   \
  }
#define mw_store_part(row, to, mask)                                                               \
  mw_each_vector(sizeof *row) {                                                                    \
    mw_vector(int, mw_lanes_of(sizeof *row) * sizeof *row) mw_v = {0};                             \
    mw_get(mw_v, row, mw_lanes_of(sizeof *row));                                                   \
    __asm__ volatile("vmovdqu%c3 %1, %0%{%2%}" : "+m"(mw_memory_at(to + mw_at))                    \
                     : "v"(mw_v), "Yk"(mask >> mw_at), "n"(8 * sizeof *row));                      \
  }
#else
#define mw_load_singly(row, from, mask)                                                            \
  __builtin_memset(row, 0, sizeof row);                                                            \
  mw_each_lane_in(mask) row[mw_lane] = (from)[mw_lane];
#endif
#if MW_VECTOR == 32
#define mw_load_part(row, from, mask)                                                              \
  if (sizeof *row < 4) {                                                                           \
    mw_load_singly(row, from, mask)                                                                \
  } else {                                                                                         \
    mw_each_vector(sizeof *row) {                                                                  \
      mw_vector(int, 32) mw_v;                                                                     \
      __asm__ volatile("vpmaskmovd %1, %2, %0" : "=x"(mw_v)                                        \
                       : "m"(mw_memory_at(from + mw_at)), "x"(mw_signs(mask >> mw_at, sizeof *row))); \
      mw_put(mw_v, row, mw_lanes_of(sizeof *row));                                                 \
    }                                                                                              \
  }
#define mw_store_part(row, to, mask) mw_each_lane_in(mask)(to)[mw_lane] = row[mw_lane];
#elif MW_VECTOR == 16
// With no masks, it moves the vectors that lie wholly in `allowed`, and the rest of `mask` singly:
//   allowed  0111 1111 1111 1100   vectors at lanes 4 and 8; then lanes 2, 3, 12, 13 and 14
#define mw_move_part(to, from, size, mask, allowed)                                                \
  {                                                                                                \
    const unsigned mw_each = mw_lanes_of(size), mw_all = (1u << mw_each) - 1;                      \
    unsigned mw_starts = allowed;                                                                  \
    _Pragma("GCC unroll 4") for (int mw_by = 1; mw_by < mw_each; mw_by *= 2)                       \
        mw_starts &= mw_starts >> mw_by;                                                           \
    mw_starts &= ~0u / mw_all;                                                                     \
    mw_each_lane_in(mw_starts) __builtin_memcpy(to + mw_lane, from + mw_lane, mw_each * size);     \
    mw_each_lane_in(mask & ~(mw_starts * mw_all))(to)[mw_lane] = (from)[mw_lane];                  \
  }
#define mw_between_ends(mask) (mask ? ~0u >> __builtin_clz(mask) & (mask | -mask) : 0)
#define mw_load_part(row, from, mask)                                                              \
  __builtin_memset(row, 0, sizeof row);                                                            \
  mw_move_part(row, from, sizeof *row, mask, mw_between_ends(mask))
#define mw_store_part(row, to, mask) mw_move_part(to, row, sizeof *row, mask, mask)
#endif
#define mw_is_full(mask) (__builtin_constant_p(mask) && mask == MW_FULL_ROW)
#define mw_load_row(row, from, mask)                                                               \
  if (mw_is_full(mask)) {                                                                          \
    mw_each_vector(sizeof *row)                                                                    \
        __builtin_memcpy(row + mw_at, from + mw_at, mw_lanes_of(sizeof *row) * sizeof *row);       \
  } else {                                                                                         \
    mw_load_part(row, from, mask)                                                                  \
  }
#define mw_store_row(row, to, mask)                                                                \
  if (mw_is_full(mask)) {                                                                          \
    mw_each_vector(sizeof *row)                                                                    \
        __builtin_memcpy(to + mw_at, row + mw_at, mw_lanes_of(sizeof *row) * sizeof *row);         \
  } else {                                                                                         \
    mw_store_part(row, to, mask)                                                                   \
  }
//@ mw_mask_of
// The lanes of a row of integers that are negative. It reads at most `lanes` at once.
#if MW_VECTOR > 16
#if MW_VECTOR == 64
#define mw_signs_of(vector, signs) __asm__("vpmovd2m %1, %0" : "=k"(signs) : "v"(vector))
#else
#define mw_signs_of(vector, signs) __asm__("vmovmskps %1, %0" : "=r"(signs) : "x"(vector))
#endif
#define mw_mask_of(flags, lanes)                                                                   \
  ({                                                                                               \
    enum { MW_EACH = (lanes) < mw_lanes_of(4) ? (lanes) : mw_lanes_of(4) };                        \
    unsigned mw_found = 0, mw_part;                                                                \
    _Pragma("GCC unroll 4") for (int mw_at = 0; mw_at < MW_WIDTH; mw_at += MW_EACH) {              \
      mw_vector(int, MW_EACH * 4) mw_v;                                                            \
      mw_get(mw_v, flags, MW_EACH);                                                                \
      mw_signs_of(mw_v, mw_part);                                                                  \
      mw_found |= mw_part << mw_at;                                                                \
    }                                                                                              \
    mw_found;                                                                                      \
  })
#elif defined(__aarch64__)
// Each vector's signs push the earlier ones down by four places, so each lane gathers every fourth.
#define mw_mask_of(flags, lanes)                                                                   \
  ({                                                                                               \
    mw_vector(unsigned, 16) mw_v, mw_found = {0};                                                  \
    mw_each_vector(4) {                                                                            \
      mw_get(mw_v, flags, 4);                                                                      \
      mw_found = (mw_v & 0x80000000u) + (mw_found >> 4);                                           \
    }                                                                                              \
    mw_found >>= (mw_vector(unsigned, 16)){3, 2, 1, 0};                                            \
    __asm__("addv %s0, %0.4s" : "+w"(mw_found));                                                   \
    mw_found[0] >> (32 - MW_WIDTH);                                                                \
  })
#else
#define mw_mask_of(flags, lanes)                                                                   \
  ({                                                                                               \
    unsigned mw_found = 0;                                                                         \
    mw_each_lane mw_found |= flags[mw_lane] >> 31 & 1u << mw_lane;                                 \
    mw_found;                                                                                      \
  })
#endif
//@ mw_gather_row mw_gather_with
// It takes a row of indices, and elements of 4 or 8 bytes.
#if MW_VECTOR > 16
#if MW_VECTOR == 64
#define mw_gather_with(op, v, from, at, mask, size, scale)                                         \
  unsigned mw_left = mask;                                                                         \
  __asm__ volatile(op " (%2,%3,%c4), %0%{%1%}" : "+&v"(v), "+Yk"(mw_left)                          \
                   : "r"(from), "v"(at), "n"(scale) : "memory");
#else
#define mw_gather_with(op, v, from, at, mask, size, scale)                                         \
  mw_vector(unsigned, 32) mw_left = mw_signs(mask, size);                                          \
  __asm__ volatile(op " %1, (%2,%3,%c4), %0" : "+&x"(v), "+&x"(mw_left)                            \
                   : "r"(from), "x"(at), "n"(scale) : "memory");
#endif
#define mw_gather_row(row, from, indices, mask)                                                    \
  mw_each_vector(sizeof *row) {                                                                    \
    mw_vector(int, mw_lanes_of(sizeof *row) * sizeof *row) mw_v;                                   \
    mw_vector(int, mw_lanes_of(sizeof *row) * 4) mw_indices;                                       \
    mw_get(mw_indices, indices, mw_lanes_of(sizeof *row));                                         \
    mw_v = (__typeof__(mw_v)){0};                                                                  \
    if (sizeof *row == 4) {                                                                        \
      mw_gather_with("vpgatherdd", mw_v, from, mw_indices, mask >> mw_at, 4, 4)                    \
    } else {                                                                                       \
      mw_gather_with("vpgatherdq", mw_v, from, mw_indices, mask >> mw_at, 8, 8)                    \
    }                                                                                              \
    mw_put(mw_v, row, mw_lanes_of(sizeof *row));                                                   \
  }
#else
// A full row is put together in registers, since a vector that is loaded from stores of its lanes
// has to wait for them to reach the cache.
#define mw_gather_row(row, from, indices, mask)                                                    \
  if (mask == MW_FULL_ROW) {                                                                       \
    _Pragma("GCC unroll 2") for (int mw_at = 0; mw_at < MW_WIDTH; mw_at += 16 / sizeof *row) {     \
      mw_vector(__typeof__(*row), 16) mw_v = {0};                                                  \
      _Pragma("GCC unroll 4") for (int mw_n = 0; mw_n < 16 / sizeof *row; mw_n++)                  \
          mw_v[mw_n] = from[indices[mw_at + mw_n]];                                                \
      mw_put(mw_v, row, 16 / sizeof *row);                                                         \
    }                                                                                              \
  } else {                                                                                         \
    __builtin_memset(row, 0, sizeof row);                                                          \
    mw_each_lane_in(mask) row[mw_lane] = from[indices[mw_lane]];                                   \
  }
#endif
//@ mw_gather_near
// The same for elements of 4 bytes and at least 16 lanes, and several times faster if they are near
// the first lane's or the last's. Two windows of 32 elements reach from those towards each other,
// and are loaded and permuted. Nothing is read outside the span between those two elements.
#if MW_VECTOR == 64
typedef mw_vector(int, 64) mw_sixteen;
MW_INLINE mw_sixteen mw_pick(const int *window, unsigned present, mw_sixteen places) {
  mw_sixteen low, high;
  if (__builtin_constant_p(present) && present == ~0u) {
    __builtin_memcpy(&low, window, 64);
    __builtin_memcpy(&high, window + 16, 64);
  } else {
    __asm__ volatile("vmovdqu32 %2, %0%{%4%}%{z%}; vmovdqu32 %3, %1%{%5%}%{z%}"
                     : "=v"(low), "=v"(high)
                     : "m"(mw_memory_at(window)), "m"(mw_memory_at(window + 16)), "Yk"(present),
                       "Yk"(present >> 16));
  }
  __asm__("vpermt2d %2, %1, %0" : "+v"(low) : "v"(places), "v"(high));
  return low;
}
MW_INLINE unsigned short mw_beyond(mw_sixteen places, unsigned most, unsigned short lanes) {
  const mw_sixteen limit = (mw_sixteen){0} + (int)most;
  __asm__("vpcmpnleud %2, %1, %0%{%0%}" : "+Yk"(lanes) : "v"(places), "v"(limit));
  return lanes;
}
static __attribute__((noinline)) mw_sixteen mw_near_sixteen(const int *from, const int *indices,
                                                            unsigned mask) {
  mw_sixteen at = *(const mw_sixteen *)indices, found = {0};
  if (!mask) return found;
  const int first = indices[__builtin_ctz(mask)], last = indices[31 - __builtin_clz(mask)];
  const int low = first < last ? first : last, high = first < last ? last : first;
  const unsigned span = high - low;
  const mw_sixteen above = at - low, below = at - (high - 31);
  if (span < 32) {
    if (!mw_beyond(above, span, mask)) return mw_pick(from + low, (2u << span) - 1, above);
  } else {
    const unsigned short far = mw_beyond(above, 31, mask);
    if (!mw_beyond(below, 31, far)) {
      found = mw_pick(from + low, ~0u, above);
      __asm__("vmovdqa32 %1, %0%{%2%}" : "+v"(found)
              : "v"(mw_pick(from + high - 31, ~0u, below)), "Yk"(far));
      return found;
    }
  }
  mw_gather_with("vpgatherdd", found, from, at, mask, 4, 4)
  return found;
}
#define mw_gather_near(row, from, indices, mask)                                                   \
  mw_each_vector(4) {                                                                              \
    const unsigned short mw_half = mask >> mw_at;                                                  \
    mw_sixteen mw_v = mw_near_sixteen((const int *)(from), indices + mw_at, mw_half);              \
    mw_put(mw_v, row, 16);                                                                         \
  }
#else
#define mw_gather_near mw_gather_row
#endif
//@ mw_gather_small
// Leaves an element of 1 or 2 bytes in the low bits of each word. With `gather`, it reads the
// aligned word that the element is in, which cannot reach another page.
#if MW_VECTOR > 16
#define mw_gather_small(gather, row, from, indices, mask)                                          \
  {                                                                                                \
    const int mw_past = (unsigned long long)from % 4, mw_size = sizeof *from;                      \
    mw_vector(int, mw_lanes_of(4) * 4) mw_places, mw_bytes;                                        \
    mw_row_of(int, mw_words);                                                                      \
    mw_each_vector(4) {                                                                            \
      mw_get(mw_places, indices, mw_lanes_of(4));                                                  \
      mw_places = (mw_places + mw_past / mw_size) >> (3 - mw_size);                                \
      mw_put(mw_places, mw_words, mw_lanes_of(4));                                                 \
    }                                                                                              \
    gather(row, (char *)from - mw_past, mw_words, mask)                                            \
    mw_each_vector(4) {                                                                            \
      mw_get(mw_places, indices, mw_lanes_of(4));                                                  \
      mw_get(mw_bytes, row, mw_lanes_of(4));                                                       \
      mw_bytes >>= (mw_places + mw_past / mw_size & (4 / mw_size - 1)) << (2 + mw_size);           \
      mw_put(mw_bytes, row, mw_lanes_of(4));                                                       \
    }                                                                                              \
  }
#else
#define mw_gather_small(gather, ...) gather(__VA_ARGS__)
#endif
//@ mw_load_halves mw_store_halves mw_widen
// These hold a row of f16 as f32.
#if MW_VECTOR > 16 && defined(__F16C__)
#define mw_convert_row(op, to, from)                                                               \
  mw_each_vector(4) {                                                                              \
    mw_vector(int, mw_lanes_of(4) * sizeof *from) mw_from;                                         \
    mw_vector(int, mw_lanes_of(4) * sizeof *to) mw_to;                                             \
    mw_get(mw_from, from, mw_lanes_of(4));                                                         \
    __asm__(op " %1, %0" : "=x"(mw_to) : "x"(mw_from));                                            \
    mw_put(mw_to, to, mw_lanes_of(4));                                                             \
  }
#define mw_widen(row, bits) mw_convert_row("vcvtph2ps", row, bits)
#define mw_shorten(bits, row) mw_convert_row("vcvtps2ph $0,", bits, row)
#elif defined(__aarch64__)
#define mw_convert_row(instruction, to, from)                                                      \
  mw_each_vector(4) {                                                                              \
    int __attribute__((vector_size(4 * sizeof *from))) mw_from;                                    \
    int __attribute__((vector_size(4 * sizeof *to))) mw_to;                                        \
    mw_get(mw_from, from, 4);                                                                      \
    __asm__(instruction : "=w"(mw_to) : "w"(mw_from));                                             \
    mw_put(mw_to, to, 4);                                                                          \
  }
#define mw_widen(row, bits) mw_convert_row("fcvtl %0.4s, %1.4h", row, bits)
#define mw_shorten(bits, row) mw_convert_row("fcvtn %0.4h, %1.4s", bits, row)
#else
#define mw_widen(row, bits) mw_each_lane row[mw_lane] = mw_f16_to_f32(bits[mw_lane]);
#define mw_shorten(bits, row) mw_each_lane bits[mw_lane] = mw_f16_from_f32(row[mw_lane]);
#endif
#define mw_load_halves(row, from, mask)                                                            \
  {                                                                                                \
    mw_row_of(unsigned short, mw_halves);                                                          \
    mw_load_row(mw_halves, from, mask) mw_widen(row, mw_halves)                                    \
  }
#define mw_store_halves(row, to, mask)                                                             \
  {                                                                                                \
    mw_row_of(unsigned short, mw_halves);                                                          \
    mw_shorten(mw_halves, row) mw_store_row(mw_halves, to, mask)                                   \
  }
//@ mw_gather_halves
#define mw_gather_halves(gather, row, from, indices, mask)                                         \
  {                                                                                                \
    mw_row_of(int, mw_whole);                                                                      \
    mw_row_of(unsigned short, mw_halves);                                                          \
    mw_gather_small(gather, mw_whole, from, indices, mask);                                        \
    mw_each_lane mw_halves[mw_lane] = mw_whole[mw_lane];                                           \
    mw_widen(row, mw_halves)                                                                       \
  }
//@ mw_plain_nan
// Every NaN is stored as the same f16.
MW_INLINE float mw_plain_nan(float x) { return x == x ? x : mw_f32_of_bits(0x7fffffff); }
//@ mw_permute
// Gives each lane the element of a warp's array that it names, from one pair of vectors at a time.
#if MW_VECTOR > 16 && !defined(__clang__)
#define mw_permute(row, warp, lanes)                                                               \
  if (sizeof *row != 4) {                                                                          \
    mw_each_lane row[mw_lane] = (warp)[lanes[mw_lane]];                                            \
  } else {                                                                                         \
    mw_each_vector(4) {                                                                            \
      enum { MW_EACH = mw_lanes_of(4) };                                                           \
      typedef mw_vector(int, MW_EACH * 4) mw_words;                                                \
      mw_words mw_v = {0}, mw_lanes, *mw_offers = (mw_words *)(warp);                              \
      mw_get(mw_lanes, lanes, MW_EACH);                                                            \
      _Pragma("GCC unroll 2") for (int mw_n = 0; mw_n < 32 / MW_EACH; mw_n += 2) {                 \
        const mw_words mw_here = mw_n ? mw_lanes >= mw_n * MW_EACH : ~(mw_words){0};               \
        mw_v ^= mw_here & (mw_v ^ __builtin_shuffle(mw_offers[mw_n], mw_offers[mw_n + 1], mw_lanes)); \
      }                                                                                            \
      mw_put(mw_v, row, MW_EACH);                                                                  \
    }                                                                                              \
  }
#elif defined(__aarch64__)
// A table of bytes is four registers that follow each other, which no constraint can ask for.
#define mw_permute(row, warp, lanes)                                                               \
  if (sizeof *row != 4) {                                                                          \
    mw_each_lane row[mw_lane] = (warp)[lanes[mw_lane]];                                            \
  } else {                                                                                         \
    const void *mw_offers = warp, *mw_names = lanes;                                               \
    void *mw_to = row;                                                                             \
    __asm__ volatile("ld1 {v24.16b-v27.16b}, [%0], 64; ld1 {v28.16b-v31.16b}, [%0]\n"              \
                     ".rept %c3\n"                                                                 \
                     "ldr q22, [%1], 16; mul v22.4s, v22.4s, %4.4s; add v22.4s, v22.4s, %5.4s\n"   \
                     "tbl v23.16b, {v24.16b-v27.16b}, v22.16b; eor v22.16b, v22.16b, %6.16b\n"     \
                     "tbx v23.16b, {v28.16b-v31.16b}, v22.16b; str q23, [%2], 16\n"                \
                     ".endr"                                                                       \
                     : "+r"(mw_offers), "+r"(mw_names), "+r"(mw_to)                                \
                     : "n"(MW_WIDTH / 4), "w"((mw_vector(int, 16)){0} + 0x04040404),               \
                       "w"((mw_vector(int, 16)){0} + 0x03020100),                                  \
                       "w"((mw_vector(int, 16)){0} + 0x40404040)                                   \
                     : "memory", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30",    \
                       "v31");                                                                     \
  }
#else
#define mw_permute(row, warp, lanes) mw_each_lane row[mw_lane] = (warp)[lanes[mw_lane]]
#endif
//@ mw_cut
// The lanes in which a number that starts at `a`, and gains so much in each, is below `b`, or also
// equal to it.
// It keeps to the width of its numbers, so that a loop over the rows vectorises.
#define mw_cut(a, gain, b, or_equal)                                                               \
  ({                                                                                               \
    const __typeof__(_Generic(a, long long: 0ull, default: 0u)) mw_gap = (__typeof__(mw_gap))b - a; \
    const unsigned mw_near = mw_gap < 32u * gain ? mw_gap : 32u * gain;                            \
    const unsigned mw_count = (mw_near + or_equal + gain - 1) / gain;                              \
    ((1u << (mw_count & 31)) - 1 | -(mw_count > 31)) & -(a <= b);                                  \
  })
//@ mw_outside mw_first_outside
// Whether an index is out of bounds so many lanes after one in which it is `start`.
#define mw_outside(start, stride, lanes, length)                                                   \
  ((unsigned long long)(start) + (stride) * (lanes) >= (unsigned long long)(length))
static __attribute__((cold, noinline)) int mw_first_outside(long long start, int stride,
                                                            unsigned mask, long long length) {
  const int lead = __builtin_ctz(mask);
  while (!mw_outside(start, stride, __builtin_ctz(mask) - lead, length)) mask &= mask - 1;
  return __builtin_ctz(mask);
}
//@ mw_lanes_QUOTIENT_i64 mw_lanes_REMAINDER_i64 mw_lanes_FLOOR_DIV_i64 mw_lanes_FLOOR_MOD_i64
// Divisions that cannot trap in a lane outside the group. C's operators are never given -1.
#define mw_lanes_QUOTIENT_i64(a, b) ((a) / ((b) ? (b) : 1))
#define mw_lanes_REMAINDER_i64(a, b) ((a) % ((b) ? (b) : 1))
#define mw_lanes_FLOOR_DIV_i64(a, b) mw_div_i64(a, (b) ? (b) : 1)
#define mw_lanes_FLOOR_MOD_i64(a, b) mw_mod_i64(a, (b) ? (b) : 1)
