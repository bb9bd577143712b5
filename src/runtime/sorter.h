// A device's own sorts, which the kernel library uses in place of its kernels.
#ifndef RUNTIME_SORTER_H
#define RUNTIME_SORTER_H

#include "runtime/device.h"

// NaNs are the largest in the first two. The last, which argmin needs, is only for places.
typedef enum { RT_ASCENDING, RT_DESCENDING, RT_NANS_THEN_ASCENDING } rt_sort_direction;

// The arguments of a launch, which may end before the places. Buffers are dense matrices that do
// not overlap.
enum {
  RT_SORT_KEYS,  // integers or floats of 4 or 8 bytes; not empty
  RT_SORT_SPARE, // rows like theirs; one for each multiprocessor is enough
  RT_SORT_DIRECTION,
  RT_SORT_PLACES,    // i64, with a row for each of the keys', which then have up to 2^32
  RT_SORT_AMONG_ALL, // whether a place counts through all the rows, or from its own row's start
  RT_SORT_ARGUMENTS
};

typedef struct rt_sorter {
  // With no places it sorts each row in place, as K.sort does, and needs spare rows for floats.
  // Otherwise it fills them with the indices of each row's first keys in that order, and needs
  // spare rows unless that is one key or all.
  rt_external run;
  // The vector instructions that they use, such as "AVX2", or NULL.
  const char *(*vectors)(void);
} rt_sorter;

#endif
