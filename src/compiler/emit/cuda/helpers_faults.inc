// How a failed check ends its thread, at no cost to the path on which it passes.
//@ mw_fault_exit
// The values are widened here, since the caller's conversions would be shared with its hot path.
template <class A, class B>
static __device__ __noinline__ void mw_note(mw_report *report, unsigned site, A a, B b) {
  mw_fault(report, site, a, b);
}
// Code that does not return is placed after all that does.
template <class A, class B>
MW_INLINE void mw_fault_exit(mw_report *report, unsigned site, A a, B b) {
  mw_note(report, site, a, b);
  asm volatile("exit;");
  __builtin_unreachable();
}
//@ mw_bytes
template <int size> MW_INLINE long long mw_bytes(int index) {
  long long bytes;
  asm("mul.wide.s32 %0, %1, %2;" : "=l"(bytes) : "r"(index), "n"(size));
  return bytes;
}
//@ mw_advance
template <class T> MW_INLINE T *mw_advance(T *pointer, long long bytes) {
  return (T *)((const char *)pointer + bytes);
}
