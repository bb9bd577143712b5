// A growing array, on the heap or in an arena.
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

// Start from {0}. The owner of an array on the heap frees `items`.
#define BASE_ARRAY(type)                                                                           \
  struct {                                                                                         \
    type *items;                                                                                   \
    uint32_t count, capacity;                                                                      \
  }

#define BASE_ITEM_SIZE(array) sizeof(__typeof__(*(array).items))

// Adds a zeroed item to an array on the heap and gives its address, or NULL if out of memory.
#define BASE_PUSH(array)                                                                           \
  base_array_push(&(array).items, &(array).count, &(array).capacity, BASE_ITEM_SIZE(array))

// Makes room for `wanted` items in all, so that pushes up to there cannot fail.
#define BASE_RESERVE(array, wanted)                                                                \
  base_array_reserve(NULL, &(array).items, &(array).capacity, wanted, BASE_ITEM_SIZE(array))

// Adds `item` to an array on the heap, or is false if out of memory.
#define BASE_APPEND(array, item)                                                                   \
  (((array).count < (array).capacity || BASE_RESERVE(array, (size_t)(array).count + 1)) &&         \
   ((array).items[(array).count++] = (item), true))

// What the macros call. `items` is the address of the pointer to the first item, which moves when
// the array grows. With an arena, a pointer that was read before the move stays valid. Failure
// leaves the array as it was.
bool base_array_reserve(base_arena *arena, void *items, uint32_t *capacity, size_t wanted,
                        size_t size);
void *base_array_push(void *items, uint32_t *count, uint32_t *capacity, size_t size);

#endif
