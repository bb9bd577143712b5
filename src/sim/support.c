// The simulator's containers.
#include "sim/support.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

uint64_t sim_hash(const void *bytes, size_t count, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, count, seed);
}

static struct sim_map_entry *probe(const sim_map *map, uint64_t key) {
  size_t i = (size_t)(((key ^ key >> 29) * UINT64_C(0x9E3779B97F4A7C15)) >> 32);
  for (;; i++) {
    struct sim_map_entry *entry = &map->entries[i & (map->capacity - 1)];
    if (!entry->used || entry->key == key) return entry;
  }
}

uint32_t sim_map_get(const sim_map *map, uint64_t key) {
  return map->count ? probe(map, key)->value : 0;
}

uint32_t *sim_map_slot(sim_map *map, uint64_t key) {
  if (map->count * 2 >= map->capacity) {
    sim_map larger = {.capacity = map->capacity ? map->capacity * 2 : 16, .count = map->count};
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries) return NULL;
    for (size_t i = 0; i < map->capacity; i++)
      if (map->entries[i].used) *probe(&larger, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = larger;
  }
  struct sim_map_entry *entry = probe(map, key);
  map->count += !entry->used;
  entry->key = key;
  entry->used = true;
  return &entry->value;
}

bool sim_map_set(sim_map *map, uint64_t key, uint32_t value) {
  uint32_t *slot = sim_map_slot(map, key);
  if (slot) *slot = value;
  return slot != NULL;
}

void sim_map_free(sim_map *map) {
  free(map->entries);
  *map = (sim_map){0};
}

struct sim_arena_page {
  struct sim_arena_page *next;
  max_align_t bytes[];
};

void *sim_arena_take(sim_arena *arena, size_t size) {
  enum { SMALLEST_PAGE = 1 << 13, LARGEST_PAGE = 1 << 20 };
  size = sim_align(size ? size : 1, _Alignof(max_align_t));
  if (size > arena->left) {
    size_t room = arena->total < LARGEST_PAGE ? arena->total + SMALLEST_PAGE : LARGEST_PAGE;
    bool alone = size > room / 4; // a large request leaves the current page open
    if (alone) room = size;
    struct sim_arena_page *page = calloc(1, sizeof *page + room);
    if (!page) return NULL;
    page->next = arena->pages;
    arena->pages = page;
    arena->total += room;
    if (alone) return page->bytes;
    arena->next = (char *)page->bytes;
    arena->left = room;
  }
  arena->next += size;
  arena->left -= size;
  return arena->next - size;
}

char *sim_arena_string(sim_arena *arena, const char *text, size_t length) {
  char *copy = sim_arena_take(arena, length + 1);
  return copy ? memcpy(copy, text, length) : NULL;
}

void sim_arena_free(sim_arena *arena) {
  while (arena->pages) {
    struct sim_arena_page *page = arena->pages;
    arena->pages = page->next;
    free(page);
  }
  *arena = (sim_arena){0};
}

void *sim_push(void *items, uint32_t *count, uint32_t *capacity, size_t size) {
  char *first;
  memcpy(&first, items, sizeof first);
  if (*count == *capacity) {
    if (*capacity > UINT32_MAX / 2) return NULL;
    uint32_t larger = *capacity ? *capacity * 2 : 8;
    first = realloc(first, larger * size);
    if (!first) return NULL;
    memcpy(items, &first, sizeof first);
    *capacity = larger;
  }
  return memset(first + (*count)++ * size, 0, size);
}
