// Finds the stable order of one row of keys.
#ifndef DEVICES_CPU_SORT_INDICES_H
#define DEVICES_CPU_SORT_INDICES_H

#include "devices/cpu/sort/quick.h"

typedef struct {
  const sort_order *order;
  const char *keys;
  size_t length; // from 1 to 2^32
  char *spare;   // room for as many keys, unless one place or all of them are wanted
} sort_keys;

// Writes the indices of the first `count` keys in their stable order, each raised by `start`.
// After a stop they may be any numbers.
void sort_indices(const sort_team *team, const sort_keys *row, uint64_t *places, size_t count,
                  uint64_t start);

#endif
