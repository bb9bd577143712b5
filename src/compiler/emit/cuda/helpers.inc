// What the CUDA dialect's statements need: reports, atomics, vectors, reductions and barriers.
//@ mw_report
struct mw_report {
  unsigned stop, site;
  unsigned long long program;
  unsigned block[3], thread[3];
  long long values[2];
  unsigned long long log_used;
  long long log[MW_LOG_WORDS];
};
//@ mw_fault
// The first thread to fault says where and why.
static __device__ __noinline__ void mw_fault(mw_report *report, unsigned site, long long a,
                                             long long b) {
  if (*(volatile unsigned *)&report->stop || atomicCAS(&report->stop, 0u, 1u)) return;
  report->site = site, report->program = MW_PROGRAM;
  report->block[0] = blockIdx.x, report->block[1] = blockIdx.y, report->block[2] = blockIdx.z;
  report->thread[0] = threadIdx.x, report->thread[1] = threadIdx.y, report->thread[2] = threadIdx.z;
  report->values[0] = a, report->values[1] = b;
}
//@ mw_print
template <class... T> MW_INLINE void mw_print(mw_report *report, int site, T... values) {
  const long long words[] = {(long long)MW_PROGRAM, site, (long long)values...};
  const unsigned long long count = 2 + sizeof...(T), at = atomicAdd(&report->log_used, count);
  if (at + count <= MW_LOG_WORDS)
    for (int i = 0; i < count; i++) report->log[at + i] = words[i];
  else if (at < MW_LOG_WORDS)
    report->log[at] = 0;
}
//@ mw_stopped
// Whether to give up waiting for a thread that may have faulted. The report is slow to read.
MW_INLINE bool mw_stopped(mw_report *report, unsigned &turns) {
  return ++turns % 256 == 0 && *(volatile unsigned *)&report->stop;
}
//@ MW_PTX_FROM_F32
// PTX promises what CUDA's functions do not: these saturate, and give 0 for a NaN.
#define MW_PTX_FROM_F32(name, T, how)                                                              \
  MW_INLINE T name(float x) {                                                                      \
    T whole;                                                                                       \
    asm("cvt." how ".f32 %0, %1;" : "=r"(whole) : "f"(x));                                         \
    return whole;                                                                                  \
  }
//@ mw_ptx_i8_rz mw_ptx_u8_rz mw_ptx_i16_rz mw_ptx_u16_rz
MW_PTX_FROM_F32(mw_ptx_i8_rz, int, "rzi.s8")
MW_PTX_FROM_F32(mw_ptx_u8_rz, int, "rzi.u8")
MW_PTX_FROM_F32(mw_ptx_i16_rz, int, "rzi.s16")
MW_PTX_FROM_F32(mw_ptx_u16_rz, int, "rzi.u16")
//@ mw_ptx_u32_rz mw_ptx_i32_rz mw_ptx_i32_rd mw_ptx_i32_ru
MW_PTX_FROM_F32(mw_ptx_u32_rz, unsigned, "rzi.u32")
MW_PTX_FROM_F32(mw_ptx_i32_rz, int, "rzi.s32")
MW_PTX_FROM_F32(mw_ptx_i32_rd, int, "rmi.s32")
MW_PTX_FROM_F32(mw_ptx_i32_ru, int, "rpi.s32")
//@ mw_fraction
// x % 1. The subtraction must not be fused with what made x, and a zero has the sign of x.
MW_INLINE float mw_fraction(float x, float) {
  const float rest = __fsub_rn(x, floorf(x));
  return rest == 0 ? x * 0 : rest;
}
//@ mw_signed_mod
// Lua's %. A product is negative just when neither factor is 0 and their signs differ.
MW_INLINE int mw_signed_mod(int a, int b) {
  const int rest = a % mw_abs_i32(b);
  return rest + (__mulhi(rest, b) >> 31 & b);
}
//@ mw_ptx_min
MW_INLINE unsigned mw_ptx_min(unsigned a, unsigned b) {
  asm("min.u32 %0, %1, %2;" : "=r"(a) : "r"(a), "r"(b));
  return a;
}
//@ mw_ptx_left_u32 mw_ptx_right_u32 mw_ptx_left_i64 mw_ptx_right_i64 mw_ptx_right_i32
// Lua's shifts by a count of known sign. PTX's give 0 past the width, where C++'s are undefined.
#define MW_PTX_SHIFT(name, T, code, kind, count)                                                   \
  MW_INLINE T name(T a, unsigned n) {                                                              \
    asm(code " %0, %1, %2;" : "=" kind(a) : kind(a), "r"(count));                                  \
    return a;                                                                                      \
  }
MW_PTX_SHIFT(mw_ptx_left_u32, unsigned, "shl.b32", "r", n)
MW_PTX_SHIFT(mw_ptx_right_u32, unsigned, "shr.u32", "r", -n)
MW_PTX_SHIFT(mw_ptx_left_i64, long long, "shl.b64", "l", n)
MW_PTX_SHIFT(mw_ptx_right_i64, long long, "shr.u64", "l", -n)
#define mw_ptx_right_i32(a, n) ((int)mw_ptx_right_i64(a, n))
//@ mw_word
// An element's bits, as the unsigned type that CUDA's atomics take.
template <int size> struct mw_sized { typedef unsigned type; };
template <> struct mw_sized<8> { typedef unsigned long long type; };
template <class T> using mw_word = typename mw_sized<sizeof(T)>::type;
template <class To, class From> MW_INLINE To mw_recast(From from) {
  union { From from; To to; } both = {from};
  return both.to;
}
#define MW_ON_WORDS(name, atomic)                                                                  \
  template <class T> MW_INLINE T name(T *cell, T v) {                                              \
    return mw_recast<T>(atomic((mw_word<T> *)cell, mw_recast<mw_word<T>>(v)));                     \
  }
//@ mw_atomic_add
template <class T> MW_INLINE T mw_atomic_add(T *cell, T v) { return atomicAdd(cell, v); }
MW_INLINE long long mw_atomic_add(long long *cell, long long v) {
  return atomicAdd((unsigned long long *)cell, (unsigned long long)v);
}
//@ mw_atomic_sub
template <class T> MW_INLINE T mw_atomic_sub(T *cell, T v) { return mw_atomic_add(cell, -v); }
MW_INLINE int mw_atomic_sub(int *cell, int v) { return atomicSub(cell, v); }
MW_INLINE long long mw_atomic_sub(long long *cell, long long v) {
  return mw_atomic_add(cell, (long long)-(unsigned long long)v);
}
//@ mw_atomic_exch mw_atomic_and mw_atomic_or mw_atomic_xor
// Each works on the element's mw_word.
MW_ON_WORDS(mw_atomic_exch, atomicExch)
MW_ON_WORDS(mw_atomic_and, atomicAnd)
MW_ON_WORDS(mw_atomic_or, atomicOr)
MW_ON_WORDS(mw_atomic_xor, atomicXor)
//@ mw_atomic_cas
template <class T> MW_INLINE T mw_atomic_cas(T *cell, T expected, T v) {
  return mw_recast<T>(
      atomicCAS((mw_word<T> *)cell, mw_recast<mw_word<T>>(expected), mw_recast<mw_word<T>>(v)));
}
//@ mw_atomic_min mw_atomic_max
// CUDA has these for integers alone. The loop compares bits, so that a NaN cannot keep it going.
template <bool lower, class T> MW_INLINE T mw_atomic_bound(T *cell, T v) {
  for (T old = *(volatile T *)cell;;) {
    const T bound = lower ? fmin(old, v) : fmax(old, v);
    if (v != v || mw_recast<mw_word<T>>(bound) == mw_recast<mw_word<T>>(old)) return old;
    const T seen = mw_atomic_cas(cell, old, bound);
    if (mw_recast<mw_word<T>>(seen) == mw_recast<mw_word<T>>(old)) return old;
    old = seen;
  }
}
template <class T> MW_INLINE T mw_atomic_min(T *cell, T v) { return atomicMin(cell, v); }
template <class T> MW_INLINE T mw_atomic_max(T *cell, T v) { return atomicMax(cell, v); }
MW_INLINE float mw_atomic_min(float *cell, float v) { return mw_atomic_bound<true>(cell, v); }
MW_INLINE float mw_atomic_max(float *cell, float v) { return mw_atomic_bound<false>(cell, v); }
MW_INLINE double mw_atomic_min(double *cell, double v) { return mw_atomic_bound<true>(cell, v); }
MW_INLINE double mw_atomic_max(double *cell, double v) { return mw_atomic_bound<false>(cell, v); }
//@ mw_atomic_add_f16
MW_INLINE unsigned short mw_atomic_add_f16(unsigned short *cell, unsigned short v) {
  unsigned short old;
  asm volatile("atom.add.noftz.f16 %0, [%1], %2;" : "=h"(old) : "l"(cell), "h"(v) : "memory");
  return old;
}
//@ mw_atomic_add_bf16
// Before sm_90 it is a loop. An f32 has over twice the digits, so its sum rounds to the right bf16.
// That sum is in PTX, since fast_math would flush its denormals.
MW_INLINE unsigned short mw_atomic_add_bf16(unsigned short *cell, unsigned short v) {
  unsigned short old;
#if __CUDA_ARCH__ >= 900
  asm volatile("atom.add.noftz.bf16 %0, [%1], %2;" : "=h"(old) : "l"(cell), "h"(v) : "memory");
#else
  old = *(volatile unsigned short *)cell;
  unsigned short expected;
  do {
    float sum;
    expected = old;
    asm("add.rn.f32 %0, %1, %2;" : "=f"(sum) : "f"(mw_bf16_to_f32(old)), "f"(mw_bf16_to_f32(v)));
    asm volatile("atom.cas.b16 %0, [%1], %2, %3;"
                 : "=h"(old) : "l"(cell), "h"(expected), "h"(mw_bf16_from_f32(sum)) : "memory");
  } while (old != expected);
#endif
  return old;
}
//@ mw_atomic_sub_f16
#define mw_atomic_sub_f16(cell, v) mw_atomic_add_f16(cell, (v) ^ 0x8000)
//@ mw_atomic_sub_bf16
#define mw_atomic_sub_bf16(cell, v) mw_atomic_add_bf16(cell, (v) ^ 0x8000)
//@ mw_atomic_load
MW_INLINE void mw_acquire(const void *cell, unsigned &bits) {
  asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(bits) : "l"(cell) : "memory");
}
MW_INLINE void mw_acquire(const void *cell, unsigned long long &bits) {
  asm volatile("ld.acquire.gpu.b64 %0, [%1];" : "=l"(bits) : "l"(cell) : "memory");
}
template <class T> MW_INLINE T mw_atomic_load(T *cell) {
  mw_word<T> bits;
  mw_acquire(cell, bits);
  return mw_recast<T>(bits);
}
//@ mw_atomic_load_relaxed
MW_INLINE void mw_peek(const void *cell, unsigned &bits) {
  asm volatile("ld.relaxed.gpu.b32 %0, [%1];" : "=r"(bits) : "l"(cell) : "memory");
}
MW_INLINE void mw_peek(const void *cell, unsigned long long &bits) {
  asm volatile("ld.relaxed.gpu.b64 %0, [%1];" : "=l"(bits) : "l"(cell) : "memory");
}
template <class T> MW_INLINE T mw_atomic_load_relaxed(T *cell) {
  mw_word<T> bits;
  mw_peek(cell, bits);
  return mw_recast<T>(bits);
}
//@ mw_nanosleep
// GPUs before sm_70 cannot sleep.
MW_INLINE void mw_nanosleep(long long ns) {
#if __CUDA_ARCH__ >= 700
  __nanosleep(max(0ll, min(ns, 1000000ll)));
#endif
}
//@ mw_atomic_store
MW_INLINE void mw_release(void *cell, unsigned bits) {
  asm volatile("st.release.gpu.b32 [%0], %1;" : : "l"(cell), "r"(bits) : "memory");
}
MW_INLINE void mw_release(void *cell, unsigned long long bits) {
  asm volatile("st.release.gpu.b64 [%0], %1;" : : "l"(cell), "l"(bits) : "memory");
}
template <class T> MW_INLINE void mw_atomic_store(T *cell, T v) {
  mw_release(cell, mw_recast<mw_word<T>>(v));
}
//@ mw_vector mw_load_vector mw_store_vector
template <class T> struct __align__(16) mw_vector { T at[16 / sizeof(T)]; };
template <class T> MW_INLINE mw_vector<T> mw_load_vector(const T *first) {
  return *(const mw_vector<T> *)first;
}
template <class T> MW_INLINE void mw_store_vector(T *first, mw_vector<T> vector) {
  *(mw_vector<T> *)first = vector;
}
//@ mw_c64 mw_load_c64 mw_store_c64
struct __align__(8) mw_c64 { float at[2]; };
MW_INLINE mw_c64 mw_load_c64(const float *first) { return *(const mw_c64 *)first; }
MW_INLINE void mw_store_c64(float *first, mw_c64 pair) { *(mw_c64 *)first = pair; }
//@ mw_thread_rank mw_block_size
MW_INLINE unsigned mw_thread_rank() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
MW_INLINE unsigned mw_block_size() { return blockDim.x * blockDim.y * blockDim.z; }
//@ mw_sum mw_largest
struct mw_sum {
  template <class T> MW_INLINE T of(T a, T b) { return a + b; }
  MW_INLINE int of(int a, int b) { return (unsigned)a + b; }
  MW_INLINE long long of(long long a, long long b) { return (unsigned long long)a + b; }
};
struct mw_largest {
  template <class T> MW_INLINE T of(T a, T b) { return max(a, b); }
};
//@ mw_lanes_reduce mw_warp_reduce
// `live` is the lanes that exist and have not returned.
template <class Op, class T> MW_INLINE T mw_lanes_reduce(T v, unsigned live) {
  if (live == ~0u) {
#pragma unroll
    for (int flip = 16; flip; flip /= 2) v = Op::of(v, __shfl_xor_sync(~0u, v, flip));
    return v;
  }
  T total = __shfl_sync(live, v, __ffs(live) - 1);
#pragma unroll 1
  for (unsigned rest = live & (live - 1); rest; rest &= rest - 1)
    total = Op::of(total, __shfl_sync(live, v, __ffs(rest) - 1));
  return total;
}
template <class Op, class T> MW_INLINE T mw_warp_reduce(T v) {
  return mw_lanes_reduce<Op>(v, __ballot_sync(~0u, true));
}
//@ mw_block_reduce mw_partials
static __shared__ long long mw_partials[32];
// Each warp posts its result. A warp that has returned posts nothing, so in a block that has lost
// threads the others first fill every place with a value that changes nothing.
template <class Op, class T> MW_INLINE T mw_block_reduce(T v, T neutral) {
  T *partials = (T *)mw_partials;
  const unsigned live = __ballot_sync(~0u, true), warps = (mw_block_size() + 31) / 32;
  const unsigned lane = mw_thread_rank() % 32;
  const bool leads = lane == __ffs(live) - 1;
  v = mw_lanes_reduce<Op>(v, live);
  if (__syncthreads_count(true) != mw_block_size()) {
#pragma unroll 1
    for (unsigned i = 0; leads && i < warps; i++) ((volatile T *)partials)[i] = neutral;
    __syncthreads();
  }
  if (leads) partials[mw_thread_rank() / 32] = v;
  __syncthreads();
  if (live == ~0u) return mw_lanes_reduce<Op>(lane < warps ? partials[lane] : neutral, live);
#pragma unroll 1
  for (unsigned i = 0; i < warps; i++) neutral = Op::of(neutral, partials[i]);
  return neutral;
}
//@ mw_grid mw_sync_grid mw_leave_grid
// A barrier is complete when every thread has arrived or returned. Three counters take turns, so
// that one can be cleared while stragglers still read another.
struct mw_grid {
  unsigned arrived[3], returned;
};
MW_INLINE void mw_leave_grid(mw_grid *grid) {
  __threadfence();
  atomicAdd(&grid->returned, 1u);
}
// False if the launch has faulted. A whole block sends its first thread; else each goes alone.
MW_INLINE bool mw_sync_grid(mw_grid *grid, unsigned &phase, mw_report *report) {
  const bool whole = __syncthreads_count(true) == mw_block_size();
  const unsigned threads = mw_block_size() * gridDim.x * gridDim.y * gridDim.z;
  bool stopped = false;
  if (!whole || mw_thread_rank() == 0) {
    __threadfence();
    atomicAdd(&grid->arrived[phase], whole ? mw_block_size() : 1u);
    for (unsigned turns = 0; !stopped; stopped = mw_stopped(report, turns))
      if (mw_atomic_load(&grid->arrived[phase]) + mw_atomic_load(&grid->returned) >= threads) break;
    atomicExch(&grid->arrived[(phase + 2) % 3], 0u);
  }
  phase = (phase + 1) % 3;
  return !__syncthreads_or(stopped);
}
//@ mw_sync_cluster mw_cluster_rank mw_dependency_wait mw_dependency_trigger
// Before sm_90 a block is a cluster of one, and launches do not overlap.
#if __CUDA_ARCH__ >= 900
MW_INLINE void mw_sync_cluster() {
  asm volatile("barrier.cluster.arrive;\n\tbarrier.cluster.wait;" : : : "memory");
}
MW_INLINE unsigned mw_cluster_rank() {
  unsigned rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}
MW_INLINE void mw_dependency_wait() { asm volatile("griddepcontrol.wait;" : : : "memory"); }
MW_INLINE void mw_dependency_trigger() { asm volatile("griddepcontrol.launch_dependents;"); }
#else
MW_INLINE void mw_sync_cluster() { __syncthreads(); }
MW_INLINE unsigned mw_cluster_rank() { return 0; }
MW_INLINE void mw_dependency_wait() {}
MW_INLINE void mw_dependency_trigger() {}
#endif
//@ mw_dynamic_shared
extern __shared__ __align__(16) unsigned char mw_dynamic_shared[];
