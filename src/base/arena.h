// An arena: zeroed memory that is taken piece by piece and freed all at once.
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <stddef.h>

// Start from {0}.
typedef struct {
  struct base_arena_page *pages;
  char *next;
  size_t left;
  size_t total; // bytes got from the system so far
} base_arena;

// Aligned for any type. NULL if out of memory.
void *base_arena_take(base_arena *arena, size_t size);

// A copy of `length` bytes, with a NUL after them. NULL if out of memory.
char *base_arena_string(base_arena *arena, const char *text, size_t length);

// Frees all that was taken, and leaves the arena ready for use.
void base_arena_free(base_arena *arena);

#endif
