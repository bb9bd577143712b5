// Writes the formats that hold several arrays by name.
#ifndef FORMATS_ARCHIVE_H
#define FORMATS_ARCHIVE_H

#include "formats/reader.h"

// The view is dense, or one that the host can reach.
typedef struct {
  const char *name;
  const rt_view *view;
} format_member;

// Each sorts the members, whose names must differ, so the bytes do not depend on their order. A
// name or type that the format cannot hold is refused before anything is written.
bool format_npz_write(format_member *members, size_t count, FILE *file, base_error *error);
bool format_safetensors_write(format_member *members, size_t count, FILE *file, base_error *error);

#endif
