// The tree of bits.
#include "runtime/points.h"

#include <stdlib.h>

static uint64_t bit(size_t place) { return UINT64_C(1) << place % 64; }

bool rt_points_open(rt_points *points, size_t last) {
  size_t starts[RT_POINT_LEVELS], words = 0;
  points->height = 0;
  do {
    starts[points->height++] = words;
    last /= 64;
    words += last + 1;
  } while (last);
  uint64_t *block = calloc(words, sizeof *block);
  for (int level = 0; level < points->height; level++)
    points->levels[level] = block ? block + starts[level] : NULL;
  return block;
}

void rt_points_close(rt_points *points) { free(points->levels[0]); }

void rt_points_add(rt_points *points, size_t point) {
  for (int level = 0; level < points->height; level++, point /= 64)
    points->levels[level][point / 64] |= bit(point);
}

void rt_points_remove(rt_points *points, size_t point) {
  for (int level = 0; level < points->height; level++, point /= 64)
    if (points->levels[level][point / 64] &= ~bit(point)) return;
}

size_t rt_points_floor(const rt_points *points, size_t point) {
  int level = 0;
  uint64_t bits = points->levels[0][point / 64] & (bit(point) | (bit(point) - 1));
  while (!bits) {
    point /= 64;
    bits = points->levels[++level][point / 64] & (bit(point) - 1);
  }
  point = point / 64 * 64 + 63 - (size_t)__builtin_clzll(bits);
  while (level--) point = point * 64 + 63 - (size_t)__builtin_clzll(points->levels[level][point]);
  return point;
}

size_t rt_points_after(const rt_points *points, size_t point) {
  int level = 0;
  uint64_t bits;
  while (!(bits = points->levels[level][point / 64] & -bit(point) << 1)) {
    point /= 64;
    level++;
  }
  point = point / 64 * 64 + (size_t)__builtin_ctzll(bits);
  while (level--) point = point * 64 + (size_t)__builtin_ctzll(points->levels[level][point]);
  return point;
}
