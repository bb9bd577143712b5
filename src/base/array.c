// The growing array. Its capacity at least doubles, so a push takes constant time on average.
#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_CAPACITY = 4 };

bool base_array_reserve(base_arena *arena, void *items, uint32_t *capacity, size_t wanted,
                        size_t size) {
  if (wanted <= *capacity) return true;
  size_t larger = *capacity ? 2 * (size_t)*capacity : LEAST_CAPACITY;
  if (larger < wanted) larger = wanted;
  if (larger > UINT32_MAX) return false;
  void *old;
  memcpy(&old, items, sizeof old);
  void *moved = arena ? base_arena_take(arena, larger * size) : realloc(old, larger * size);
  if (!moved) return false;
  if (arena && old) memcpy(moved, old, *capacity * size);
  memcpy(items, &moved, sizeof moved);
  *capacity = (uint32_t)larger;
  return true;
}

void *base_array_push(void *items, uint32_t *count, uint32_t *capacity, size_t size) {
  if (!base_array_reserve(NULL, items, capacity, (size_t)*count + 1, size)) return NULL;
  char *first;
  memcpy(&first, items, sizeof first);
  return memset(first + (*count)++ * size, 0, size);
}
