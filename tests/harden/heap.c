// The allocator's functions, as the linker's --wrap names them.
#include "harden/heap.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_long count, fail_at, live_blocks, live_bytes;
static long lua_count, lua_fail_at;
static _Thread_local bool in_lua;

long heap_fail_at(long n) {
  fail_at = n;
  return atomic_exchange(&count, 0);
}

long heap_fail_lua_at(long n) {
  long before = lua_count;
  lua_fail_at = n;
  lua_count = 0;
  return before;
}

long heap_live_blocks(void) { return live_blocks; }

long heap_live_bytes(void) { return live_bytes; }

static bool fails(void) {
  if (in_lua || ++count != fail_at) return false;
  errno = ENOMEM;
  return true;
}

static int compare(const void *a, const void *b) {
  return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

// The library also frees blocks that other libraries allocated, so ours are kept in sets. There are
// many, by address, so that each is small.
static void *note(void *block, int sign) {
  enum { SETS = 1 << 14, GRAIN = 32 };
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static void *sets[SETS];
  if (!block) return NULL;
  void **set = &sets[(uintptr_t)block / GRAIN % SETS];
  pthread_mutex_lock(&lock);
  bool ours = sign > 0 ? tsearch(block, set, compare) : tdelete(block, set, compare);
  pthread_mutex_unlock(&lock);
  if (!ours) return block;
  live_blocks += sign;
  live_bytes += sign * (long)malloc_usable_size(block);
  return block;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
void *__real_malloc(size_t size);
void *__real_calloc(size_t number, size_t size);
void *__real_realloc(void *block, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
int __real_posix_memalign(void **block, size_t alignment, size_t size);
char *__real_strdup(const char *text);
char *__real_strndup(const char *text, size_t most);
char *__real_realpath(const char *path, char *resolved);
void __real_free(void *block);
void *__real_mmap(void *address, size_t size, int access, int flags, int file, off_t offset);
int __real_munmap(void *address, size_t size);

void *__wrap_malloc(size_t size) { return fails() ? NULL : note(__real_malloc(size), 1); }

void *__wrap_calloc(size_t number, size_t size) {
  return fails() ? NULL : note(__real_calloc(number, size), 1);
}

void *__wrap_realloc(void *block, size_t size) {
  if (fails()) return NULL;
  void *moved = __real_realloc(note(block, -1), size);
  note(moved ? moved : block, 1);
  return moved;
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
  return fails() ? NULL : note(__real_aligned_alloc(alignment, size), 1);
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size) {
  int code = fails() ? ENOMEM : __real_posix_memalign(block, alignment, size);
  if (code == 0) note(*block, 1);
  return code;
}

char *__wrap_strdup(const char *text) { return fails() ? NULL : note(__real_strdup(text), 1); }

char *__wrap_strndup(const char *text, size_t most) {
  return fails() ? NULL : note(__real_strndup(text, most), 1);
}

char *__wrap_realpath(const char *path, char *resolved) {
  if (resolved) return __real_realpath(path, resolved);
  return fails() ? NULL : note(__real_realpath(path, NULL), 1);
}

void __wrap_free(void *block) { __real_free(note(block, -1)); }

// A mapping may be given back in parts, so each of its pages counts.
static long pages_in(size_t size) { return ((long)size - 1) / sysconf(_SC_PAGESIZE) + 1; }

void *__wrap_mmap(void *address, size_t size, int access, int flags, int file, off_t offset) {
  void *mapping = fails() ? MAP_FAILED : __real_mmap(address, size, access, flags, file, offset);
  if (mapping != MAP_FAILED) live_blocks += pages_in(size);
  return mapping;
}

int __wrap_munmap(void *address, size_t size) {
  live_blocks -= pages_in(size);
  return __real_munmap(address, size);
}
// NOLINTEND(bugprone-reserved-identifier)

static lua_Alloc lua_allocator;

static void *allocate_for_lua(void *user, void *block, size_t old_size, size_t size) {
  bool grows = size > (block ? old_size : 0);
  lua_count += grows;
  if (grows && lua_fail_at && (lua_count == lua_fail_at || lua_count == lua_fail_at + 1))
    return NULL;
  in_lua = true;
  block = lua_allocator(user, block, old_size, size);
  in_lua = false;
  return block;
}

void heap_watch_lua(lua_State *L) {
  void *user;
  lua_allocator = lua_getallocf(L, &user);
  lua_setallocf(L, allocate_for_lua, user);
}
