// What the CUDA dialect needs for scans, and for reductions over some of a warp's lanes.
//@ mw_smallest
struct mw_smallest {
  template <class T> MW_INLINE T of(T a, T b) { return min(a, b); }
};
//@ mw_totals mw_butterfly
// Of the threads up to and with this one; of those before it; and of all.
template <class T> struct mw_totals { T inclusive, exclusive, total; };
// Groups of lanes double in size until they are `width` wide, which is at most `most`. Each lane
// holds its group's total and learns its sibling's, so all three results take one shuffle a step.
template <class Op, class T>
MW_INLINE void mw_absorb(mw_totals<T> &own, T sibling, bool sibling_is_first) {
  own.total = Op::of(own.total, sibling);
  if (sibling_is_first) {
    own.inclusive = Op::of(own.inclusive, sibling);
    own.exclusive = Op::of(own.exclusive, sibling);
  }
}
// `live` is the lanes of `mask` that exist and have not returned.
template <class Op, unsigned most, class T>
MW_INLINE mw_totals<T> mw_butterfly(T v, unsigned width, unsigned mask, unsigned live) {
  const unsigned group = ~0u >> (32 - most), firsts = ~0u / group;
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  mw_totals<T> own = {v, 0, v};
  if (most == 32 ? live == ~0u : (live & firsts) * group == live) { // no group has a gap
#pragma unroll
    for (unsigned size = 1; size < most; size *= 2) {
      const T sibling = __shfl_xor_sync(most == 32 ? ~0u : mask, own.total, size);
      if (size < width) mw_absorb<Op>(own, sibling, lane & size);
    }
    return own;
  }
#pragma unroll 1
  for (unsigned size = 1; size < most; size *= 2) {
    const unsigned others = live & ((1u << size) - 1) << ((lane ^ size) & -size);
    const T sibling = __shfl_sync(mask, own.total, others ? __ffs(others) - 1 : lane);
    if (others && size < width) mw_absorb<Op>(own, sibling, lane & size);
  }
  return own;
}
//@ mw_warp_scan
template <unsigned most, class T>
MW_INLINE mw_totals<T> mw_warp_scan(T v, unsigned width, unsigned mask) {
  return mw_butterfly<mw_sum, most>(v, width, mask, __ballot_sync(mask, true) & mask);
}
//@ mw_group_reduce
template <class Op, unsigned most, class T>
MW_INLINE T mw_group_reduce(T v, unsigned width, unsigned mask) {
  return mw_butterfly<Op, most>(v, width, mask, __ballot_sync(mask, true) & mask).total;
}
//@ mw_redux
// From sm_80 on, one instruction reduces the 32-bit integers of all the lanes in a mask.
#if __CUDA_ARCH__ >= 800
#define mw_redux(Op, instruction, v, mask) instruction(mask, v)
#else
#define mw_redux(Op, instruction, v, mask) mw_group_reduce<Op, 32>(v, 32, mask)
#endif
//@ mw_block_scan
// Each warp posts its total, as in a block's reduction, and each thread adds up the posts in order.
template <class T> MW_INLINE mw_totals<T> mw_block_scan(T v, T neutral) {
  T *partials = (T *)mw_partials;
  const unsigned live = __ballot_sync(~0u, true), warps = (mw_block_size() + 31) / 32;
  const unsigned warp = mw_thread_rank() / 32;
  const bool leads = mw_thread_rank() % 32 == __ffs(live) - 1;
  const mw_totals<T> own = mw_butterfly<mw_sum, 32>(v, 32, ~0u, live);
  if (__syncthreads_count(true) != mw_block_size()) {
#pragma unroll 1
    for (unsigned i = 0; leads && i < warps; i++) ((volatile T *)partials)[i] = neutral;
    __syncthreads();
  }
  if (leads) partials[warp] = own.total;
  __syncthreads();
  T before = neutral;
  for (unsigned i = 0; i < warp; i++) before = mw_sum::of(before, partials[i]);
  T total = before;
  for (unsigned i = warp; i < warps; i++) total = mw_sum::of(total, partials[i]);
  return {mw_sum::of(before, own.inclusive), mw_sum::of(before, own.exclusive), total};
}
