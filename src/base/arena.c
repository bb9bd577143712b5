// The arena. Each page is as large as all before it, up to a limit, so small users stay small.
#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SMALLEST_PAGE = 16 << 10, HUGE_PAGE = 2 << 20, ALIGNMENT = _Alignof(max_align_t) };

struct base_arena_page {
  struct base_arena_page *next;
  max_align_t bytes[];
};

enum { LARGEST_ROOM = HUGE_PAGE - sizeof(struct base_arena_page) };

// malloc hands so much memory back to the system, and the next large user would take a fault for
// every 4 KiB of it.
static void *allocate_huge(void) {
  void *page = aligned_alloc(HUGE_PAGE, HUGE_PAGE);
  if (!page) return NULL;
  madvise(page, HUGE_PAGE, MADV_HUGEPAGE);
  return memset(page, 0, HUGE_PAGE);
}

static char *add_page(base_arena *arena, size_t size) {
  struct base_arena_page *page =
      size == LARGEST_ROOM ? allocate_huge() : calloc(1, sizeof *page + size);
  if (!page) return NULL;
  page->next = arena->pages;
  arena->pages = page;
  arena->total += size;
  return (char *)page->bytes;
}

void *base_arena_take(base_arena *arena, size_t size) {
  if (size > SIZE_MAX / 2) return NULL;
  size = size ? (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : ALIGNMENT;
  if (size > arena->left) {
    size_t room = arena->total < HUGE_PAGE * 3 / 4 ? arena->total + SMALLEST_PAGE : LARGEST_ROOM;
    bool needs_own_page = size > room / 4; // and so leaves the current one open
    if (needs_own_page) return add_page(arena, size);
    char *page = add_page(arena, room);
    if (!page) return NULL;
    arena->next = page;
    arena->left = room;
  }
  arena->next += size;
  arena->left -= size;
  return arena->next - size;
}

char *base_arena_string(base_arena *arena, const char *text, size_t length) {
  char *copy = base_arena_take(arena, length + 1);
  return copy ? memcpy(copy, text, length) : NULL;
}

void base_arena_free(base_arena *arena) {
  while (arena->pages) {
    struct base_arena_page *page = arena->pages;
    arena->pages = page->next;
    free(page);
  }
  *arena = (base_arena){0};
}
