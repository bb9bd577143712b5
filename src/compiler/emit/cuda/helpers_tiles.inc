// What the CUDA dialect needs for tiles.
//@ mw_results
template <class T, int count> struct mw_results { T at[count]; };
//@ mw_since_12_4
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
#define mw_since_12_4(text, older) text
#else
#define mw_since_12_4(text, older) older
#endif
//@ mw_tensor_map
struct __align__(64) mw_tensor_map { unsigned long long words[16]; };
//@ mw_tile_memory
// Swizzles repeat every 1,024 bytes.
extern __shared__ __align__(1024) unsigned char mw_dynamic_shared[];
MW_INLINE unsigned mw_tile_memory() { return __cvta_generic_to_shared(mw_dynamic_shared); }
//@ mw_count_threads
// A barrier that warps may reach in different code. It gives the threads that have not ended.
MW_INLINE unsigned mw_count_threads() {
  unsigned count;
  asm volatile("{ .reg .pred p; setp.eq.u32 p, 0, 0; barrier.red.popc.u32 %0, 0, p; }"
               : "=r"(count) :: "memory");
  return count;
}
