// Finds the end of the calling thread's stack, once for each thread.
#include "base/stack.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

// A sanitizer's frames are larger.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { FRAME_GROWTH = 3 };
#else
enum { FRAME_GROWTH = 1 };
#endif

enum { RESERVE_BYTES = FRAME_GROWTH * (96 << 10), AMPLE_BYTES = FRAME_GROWTH << 20 };

typedef struct {
  uintptr_t end;     // its lowest address, or 0 if that is not known
  uintptr_t reserve; // 0 until the thread first asks
} bounds;

static _Thread_local bounds own;

// For the first thread, pthread_getattr_np would parse /proc/self/maps. But that stack starts with
// the program's name, and may grow to its limit.
static size_t find_first_stack(uintptr_t *end) {
  struct rlimit limit;
  uintptr_t start = getauxval(AT_EXECFN);
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur > start) return 0;
  *end = start - limit.rlim_cur;
  return limit.rlim_cur;
}

static size_t find_thread_stack(uintptr_t *end) {
  pthread_attr_t attributes;
  void *lowest = NULL;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  *end = (uintptr_t)lowest;
  return size;
}

// A very small stack keeps half for itself, so that what fits in it still runs.
__attribute__((noinline)) static void find_bounds(void) {
  size_t size = gettid() == getpid() ? find_first_stack(&own.end) : find_thread_stack(&own.end);
  own.reserve = size && size / 2 < RESERVE_BYTES ? size / 2 : RESERVE_BYTES;
}

// From another stack the difference is huge, whichever side that lies on.
static uintptr_t bytes_left(void) {
  if (!own.reserve) find_bounds();
  return (uintptr_t)__builtin_frame_address(0) - own.end;
}

bool base_stack_is_low(void) {
  uintptr_t left = bytes_left();
  return left < own.reserve;
}

bool base_stack_is_spent(void) {
  uintptr_t left = bytes_left();
  return left < own.reserve / 4;
}

bool base_stack_is_small(void) { return bytes_left() < AMPLE_BYTES; }
