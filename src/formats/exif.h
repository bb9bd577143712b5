// The orientation that a camera notes in a picture's EXIF data.
#ifndef FORMATS_EXIF_H
#define FORMATS_EXIF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What makes the upright picture into the stored one: first the flips, and then the swap.
typedef struct {
  bool flips_rows;    // top with bottom
  bool flips_columns; // left with right
  bool swaps_axes;
} format_orientation;

// Looks in the contents of a JPEG's APP1 segment, which may hold anything. False if it finds none.
bool format_exif_orientation(const uint8_t *bytes, size_t size, format_orientation *orientation);

#endif
