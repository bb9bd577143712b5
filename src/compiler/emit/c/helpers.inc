//@ bool true false
typedef _Bool bool;
#define true 1
#define false 0
//@ mw_unlikely
#define mw_unlikely(truth) __builtin_expect(!!(truth), 0)
//@ mw_fail
#define mw_fail(site, first, second)                                                               \
  return mw_self->fault(mw_self, mw_faulting_thread, site, first, second)
//@ mw_warp_shfl mw_warp_shfl_up mw_warp_shfl_down mw_warp_shfl_xor
// The lane that each reads. `last` is the width of a group of lanes, less one.
static inline int mw_warp_shfl(int lane, int from, int last) {
  return (lane & ~last) | (from & last);
}
static inline int mw_warp_shfl_up(int lane, int by, int last) {
  return by <= (lane & last) ? lane - by : lane;
}
static inline int mw_warp_shfl_down(int lane, int by, int last) {
  return lane + by <= (lane | last) ? lane + by : lane;
}
static inline int mw_warp_shfl_xor(int lane, int flip, int last) {
  return (lane ^ flip) <= (lane | last) ? lane ^ flip : lane;
}
//@ mw_update mw_update_alone
// What an atomic makes of an element, given its operands.
#define mw_same_bits(a, b) (__builtin_memcmp(&(a), &(b), sizeof(a)) == 0)
#define mw_wrapping(a, op, b)                                                                      \
  _Generic(a, float: a op b, double: a op b, default: (unsigned long long)a op b)
#define mw_after_add(old, v, w) mw_wrapping(old, +, v)
#define mw_after_sub(old, v, w) mw_wrapping(old, -, v)
#define mw_below(a, b) (a < b || (a == b && __builtin_signbit((double)a))) // -0.0 is below 0.0
#define mw_after_min(old, v, w) (mw_below(v, old) || (old != old && v == v) ? v : old)
#define mw_after_max(old, v, w) (mw_below(old, v) || (old != old && v == v) ? v : old)
#define mw_after_and(old, v, w) (old & v)
#define mw_after_or(old, v, w) (old | v)
#define mw_after_xor(old, v, w) (old ^ v)
#define mw_after_exch(old, v, w) v
#define mw_after_store(old, v, w) v
#define mw_after_load(old, v, w) old
#define mw_after_cas(old, v, w) (mw_same_bits(old, v) ? w : old)
#define mw_update_alone(after, cell, v, w)                                                         \
  ({                                                                                               \
    __typeof__(*(cell)) *mw_cell = cell, mw_v = v, mw_w = w, mw_old = *mw_cell;                    \
    *mw_cell = after(mw_old, mw_v, mw_w);                                                          \
    mw_old;                                                                                        \
  })
#define mw_update(after, cell, v, w)                                                               \
  ({                                                                                               \
    __typeof__(*(cell)) *mw_cell = cell, mw_v = v, mw_w = w, mw_old, mw_new;                       \
    __atomic_load(mw_cell, &mw_old, __ATOMIC_SEQ_CST);                                             \
    do mw_new = after(mw_old, mw_v, mw_w);                                                         \
    while (!mw_same_bits(mw_old, mw_new) &&                                                        \
           !__atomic_compare_exchange(mw_cell, &mw_old, &mw_new, 1, __ATOMIC_SEQ_CST,              \
                                      __ATOMIC_SEQ_CST));                                          \
    mw_old;                                                                                        \
  })
//@ mw_call_add_f32
static __attribute__((noinline)) float mw_call_add_f32(float *cell, float v, float w) {
  return mw_update(mw_after_add, cell, v, w);
}
//@ mw_call_add_f64
static __attribute__((noinline)) double mw_call_add_f64(double *cell, double v, double w) {
  return mw_update(mw_after_add, cell, v, w);
}
//@ mw_after_add_f16 mw_after_sub_f16
// An f32 has over twice a half's digits, so its sum rounds to the right half.
#define mw_after_add_f16(old, v, w) mw_f16_from_f32(mw_f16_to_f32(old) + mw_f16_to_f32(v))
#define mw_after_sub_f16(old, v, w) mw_after_add_f16(old, v ^ 0x8000, w)
//@ mw_after_add_bf16 mw_after_sub_bf16
#define mw_after_add_bf16(old, v, w) mw_bf16_from_f32(mw_bf16_to_f32(old) + mw_bf16_to_f32(v))
#define mw_after_sub_bf16(old, v, w) mw_after_add_bf16(old, v ^ 0x8000, w)
//@ mw_atomic_add mw_atomic_sub mw_atomic_and mw_atomic_or mw_atomic_xor mw_atomic_exch
// A kernel may take any atomic read to acquire, and a fence or an atomic store to release. A block
// stays on one thread, so that covers what its other threads did before a barrier.
#define mw_atomic_add(cell, v, w) __atomic_fetch_add(cell, v, __ATOMIC_SEQ_CST)
#define mw_atomic_sub(cell, v, w) __atomic_fetch_sub(cell, v, __ATOMIC_SEQ_CST)
#define mw_atomic_and(cell, v, w) __atomic_fetch_and(cell, v, __ATOMIC_SEQ_CST)
#define mw_atomic_or(cell, v, w) __atomic_fetch_or(cell, v, __ATOMIC_SEQ_CST)
#define mw_atomic_xor(cell, v, w) __atomic_fetch_xor(cell, v, __ATOMIC_SEQ_CST)
#define mw_atomic_exch(cell, v, w) __atomic_exchange_n(cell, v, __ATOMIC_SEQ_CST)
//@ mw_atomic_load mw_atomic_store mw_atomic_cas
#define mw_atomic_load(cell, v, w)                                                                 \
  ({                                                                                               \
    __typeof__(*(cell)) mw_old;                                                                    \
    __atomic_load(cell, &mw_old, __ATOMIC_ACQUIRE);                                                \
    mw_old;                                                                                        \
  })
#define mw_atomic_store(cell, v, w)                                                                \
  __atomic_store(cell, &(__typeof__(*(cell))){v}, __ATOMIC_RELEASE)
#define mw_atomic_cas(cell, v, w)                                                                  \
  ({                                                                                               \
    __typeof__(*(cell)) mw_old = v, mw_new = w;                                                    \
    __atomic_compare_exchange(cell, &mw_old, &mw_new, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);      \
    mw_old;                                                                                        \
  })
//@ mw_independent
#ifdef __clang__
#define mw_independent _Pragma("clang loop vectorize(assume_safety)")
#else
#define mw_independent _Pragma("GCC ivdep")
#endif
//@ mw_unrolled_threads mw_unrolled_vectors
#define mw_unrolled_threads _Pragma("GCC unroll 8")
#ifdef __clang__
#define mw_unrolled_vectors
#else
#define mw_unrolled_vectors _Pragma("GCC unroll 4")
#endif
//@ mw_exact_fma mw_exact_fmaf
// GCC would fold a negation of the result into the operands, which changes the sign of a zero.
#define mw_exact_fma(x, y, z) mw_f64_of_bits(mw_bits_of_f64(fma(x, y, z)) ^ mw_nothing)
#define mw_exact_fmaf(x, y, z) mw_f32_of_bits(mw_bits_of_f32(fmaf(x, y, z)) ^ mw_nothing)
//@ mw_choose
// Both are read whatever the condition, which lets the choice be one vector instruction.
#define mw_choose(condition, yes, no)                                                              \
  ({                                                                                               \
    __typeof__(no) mw_yes = yes, mw_no = no;                                                       \
    (condition) ? mw_yes : mw_no;                                                                  \
  })
//@ mw_leader
// A group's first thread. It is needed only for a fault, and then there is one.
#define mw_leader(group)                                                                           \
  ({                                                                                               \
    int mw_w = 0;                                                                                  \
    while (!group.warps[mw_w]) mw_w++;                                                             \
    32 * mw_w + __builtin_ctz(group.warps[mw_w]);                                                  \
  })
//@ mw_peer
// The lane that a shuffle reads: the one that it names if that is present, and else its own.
static inline int mw_peer(unsigned present, int own, int named, bool all_present) {
  return all_present | (present >> (named & 31) & 1) ? named & 31 : own;
}
//@ mw_reduce
// The device settles the sign of a least or greatest value that is zero.
#define mw_reduce(how, type, member, tag, values, lanes, warps)                                    \
  ({                                                                                               \
    type mw_all;                                                                                   \
    MW_COMBINE(mw_all, how, type, values, lanes, warps);                                           \
    if (MW_##how != MW_SUM && tag >= MW_F32 && mw_unlikely(mw_all == 0))                           \
      mw_all = mw_self->reduce(MW_##how, tag, values, lanes, warps).member;                        \
    mw_all;                                                                                        \
  })
//@ mw_rest_of
#define mw_rest_of(natural, period) (natural < period ? natural : natural % period)
//@ mw_ballot
// A lane outside the group may hold anything.
static inline unsigned mw_ballot(const int *votes) {
  unsigned ballot = 0;
  for (int lane = 0; lane < 32; lane++) ballot |= (votes[lane] & 1u) << lane;
  return ballot;
}
//@ mw_span
// The least and greatest of some integers. An operation sets `*wraps` if it cannot tell them.
typedef struct {
  long long low, high;
} mw_span;
#define MW_SPAN(name)                                                                              \
  static inline __attribute__((always_inline)) mw_span name(bool *wraps, mw_span a, mw_span b)
#define mw_point(number) ((mw_span){number, number})
#define mw_span_leaves(span, type) (span.low != (type)span.low | span.high != (type)span.high)
#define mw_lesser(a, b) (a < b ? a : b)
#define mw_greater(a, b) (a > b ? a : b)
//@ mw_span_same
MW_SPAN(mw_span_same) { return a; }
//@ mw_span_add
MW_SPAN(mw_span_add) {
  *wraps |= __builtin_add_overflow(a.low, b.low, &a.low);
  *wraps |= __builtin_add_overflow(a.high, b.high, &a.high);
  return a;
}
//@ mw_span_sub
MW_SPAN(mw_span_sub) {
  *wraps |= __builtin_sub_overflow(a.low, b.high, &a.low);
  *wraps |= __builtin_sub_overflow(a.high, b.low, &a.high);
  return a;
}
//@ mw_span_mul
MW_SPAN(mw_span_mul) {
  long long p, q, r, s;
  *wraps |= __builtin_mul_overflow(a.low, b.low, &p) | __builtin_mul_overflow(a.low, b.high, &q) |
            __builtin_mul_overflow(a.high, b.low, &r) | __builtin_mul_overflow(a.high, b.high, &s);
  return (mw_span){mw_lesser(mw_lesser(p, q), mw_lesser(r, s)),
                   mw_greater(mw_greater(p, q), mw_greater(r, s))};
}
//@ mw_span_shl
MW_SPAN(mw_span_shl) { return mw_span_mul(wraps, a, mw_point(1ll << b.low)); }
//@ mw_span_sar
MW_SPAN(mw_span_sar) { return (mw_span){a.low >> b.low, a.high >> b.low}; }
//@ mw_span_min
MW_SPAN(mw_span_min) { return (mw_span){mw_lesser(a.low, b.low), mw_lesser(a.high, b.high)}; }
//@ mw_span_max
MW_SPAN(mw_span_max) { return (mw_span){mw_greater(a.low, b.low), mw_greater(a.high, b.high)}; }
//@ mw_span_masked
MW_SPAN(mw_span_masked) { return (mw_span){0, b.high}; }
//@ mw_span_not
MW_SPAN(mw_span_not) { return (mw_span){!a.high, !a.low}; }
//@ mw_span_lt
MW_SPAN(mw_span_lt) { return (mw_span){a.high < b.low, a.low < b.high}; }
//@ mw_span_le
MW_SPAN(mw_span_le) { return (mw_span){a.high <= b.low, a.low <= b.high}; }
//@ mw_span_eq
MW_SPAN(mw_span_eq) {
  return (mw_span){a.high <= b.low & b.high <= a.low, a.low <= b.high & b.low <= a.high};
}
//@ mw_span_ne
MW_SPAN(mw_span_ne) { return mw_span_not(wraps, mw_span_eq(wraps, a, b), b); }
//@ mw_span_below
MW_SPAN(mw_span_below) {
  return (mw_span){a.low >= 0 & a.high < b.low, a.low < b.high | b.low < 0};
}
