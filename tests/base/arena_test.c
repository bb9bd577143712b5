// The arena: pieces are zeroed, aligned and apart, whatever their sizes, and all go at once.
#include "base/arena.h"
#include "cuda/check.h"

#include <stdint.h>

static bool is_all(const unsigned char *bytes, size_t size, unsigned char value) {
  for (size_t i = 0; i < size; i++)
    if (bytes[i] != value) return false;
  return true;
}

static void pieces(base_arena *arena) {
  enum { COUNT = 600 };
  static const size_t sizes[] = {0, 1, 15, 16, 17, 100, 4095, 4097, 16 << 10, 300 << 10};
  enum { SIZES = sizeof sizes / sizeof *sizes };
  unsigned char *taken[COUNT];
  for (int i = 0; i < COUNT; i++) {
    taken[i] = base_arena_take(arena, sizes[i % SIZES]);
    NEED(taken[i]);
    CHECK((uintptr_t)taken[i] % _Alignof(max_align_t) == 0);
    CHECK(i == 0 || taken[i] != taken[i - 1]);
    CHECK(is_all(taken[i], sizes[i % SIZES], 0));
    memset(taken[i], i % 255 + 1, sizes[i % SIZES]);
  }
  for (int i = 0; i < COUNT; i++) CHECK(is_all(taken[i], sizes[i % SIZES], i % 255 + 1));
}

static void sizes_of_pages(void) {
  base_arena arena = {0};
  char *first = base_arena_take(&arena, 16);
  CHECK(arena.total <= 16 << 10);
  NEED(first && base_arena_take(&arena, 4 << 20));
  CHECK(base_arena_take(&arena, 16) == first + 16); // a large piece leaves the small page open
  size_t total = arena.total;
  CHECK(!base_arena_take(&arena, SIZE_MAX) && !base_arena_take(&arena, SIZE_MAX / 2 + 1));
  CHECK(arena.total == total && base_arena_take(&arena, 16) == first + 32);
  base_arena_free(&arena);
}

static void strings(base_arena *arena) {
  const char *cut = base_arena_string(arena, "moonwarp", 4);
  const char *empty = base_arena_string(arena, "", 0);
  const char *full = base_arena_string(arena, "sixteen\0letters!", 16);
  NEED(cut && empty && full && base_arena_string(arena, "next", 4));
  CHECK(strcmp(cut, "moon") == 0 && !*empty && memcmp(full, "sixteen\0letters!", 17) == 0);
}

int main(void) {
  base_arena arena = {0};
  base_arena_free(&arena);
  for (int use = 0; use < 2; use++) {
    pieces(&arena);
    strings(&arena);
    base_arena_free(&arena);
    CHECK(arena.total == 0 && !arena.pages);
  }
  sizes_of_pages();
  return failures > 0;
}
