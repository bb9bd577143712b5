// A set of small numbers, in which the member before or after any number is found in a few steps.
//
// Level 0 has a bit for each number, and each level above it a bit for each word below that is not
// 0. A search climbs until a word has a bit on the wanted side, and follows the nearest bits down.
//
//   {0, 5000}        level 0 has bits in words 0 and 78, and level 1 in words 0 and 1
//   after 3          none in word 0 of either level; level 2 leads to word 1, 78, and 5000
#ifndef RUNTIME_POINTS_H
#define RUNTIME_POINTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RT_POINT_LEVELS = 11 }; // enough for any size_t

typedef struct {
  uint64_t *levels[RT_POINT_LEVELS]; // in one block; the top one is a single word
  int height;
} rt_points;

// Makes an empty set for the numbers up to `last`. False if there is no memory.
bool rt_points_open(rt_points *points, size_t last);

// Accepts a set that is {0}.
void rt_points_close(rt_points *points);

void rt_points_add(rt_points *points, size_t point);
void rt_points_remove(rt_points *points, size_t point);

// The greatest member that is at most `point`; and the least that is above it. There must be one.
size_t rt_points_floor(const rt_points *points, size_t point);
size_t rt_points_after(const rt_points *points, size_t point);

#endif
