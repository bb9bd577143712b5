// EXIF data is a small TIFF file: a byte order, the number 42, and the offset of a directory. That
// is a count and then entries, each a tag, a type, a count and a value.
#include "formats/exif.h"

#include <string.h>

enum { ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12, TYPE_LONG = 4 };

// By the tag's value, from 1.
static const format_orientation orientations[] = {
    {0},
    {.flips_columns = true},
    {.flips_rows = true, .flips_columns = true},
    {.flips_rows = true},
    {.swaps_axes = true},
    {.flips_columns = true, .swaps_axes = true},
    {.flips_rows = true, .flips_columns = true, .swaps_axes = true},
    {.flips_rows = true, .swaps_axes = true},
};

typedef struct {
  const uint8_t *bytes;
  size_t size;
} tiff;

// 0 for a number that lies past the end.
static uint64_t number_at(tiff data, uint64_t at, unsigned size) {
  if (at + size > data.size) return 0;
  bool is_big_endian = data.bytes[0] == 'M';
  uint64_t number = 0;
  for (unsigned i = 0; i < size; i++)
    number = number << 8 | data.bytes[at + (is_big_endian ? i : size - 1 - i)];
  return number;
}

bool format_exif_orientation(const uint8_t *bytes, size_t size, format_orientation *orientation) {
  static const char mark[] = "Exif\0"; // and a second NUL
  if (size < sizeof mark || memcmp(bytes, mark, sizeof mark) != 0) return false;
  tiff data = {bytes + sizeof mark, size - sizeof mark};
  if (number_at(data, 2, 2) != 42) return false;
  uint64_t directory = number_at(data, 4, 4), count = number_at(data, directory, 2);
  for (uint64_t at = directory + 2; count > 0 && at < data.size; count--, at += ENTRY_BYTES) {
    if (number_at(data, at, 2) != ORIENTATION_TAG) continue;
    uint64_t value = number_at(data, at + 8, number_at(data, at + 2, 2) == TYPE_LONG ? 4 : 2);
    if (value < 1 || value > sizeof orientations / sizeof *orientations) return false;
    *orientation = orientations[value - 1];
    return true;
  }
  return false;
}
