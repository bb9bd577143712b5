// The header of NumPy's .npy format, in a file of its own or in a .npz.
#ifndef FORMATS_NPY_H
#define FORMATS_NPY_H

#include "formats/reader.h"

// Room for any header that is written. The lengths of all axes together have at most 24 digits.
enum { FORMAT_NPY_HEADER_ROOM = 256 };

// Reads a header, and sets the array's view and order. An array with no axes becomes one element.
// `*size` is the header's.
bool format_npy_read_header(format_stream *stream, format_array *array, size_t *size,
                            base_error *error);

// Makes the header that NumPy would for a row-major array like `view`, and returns its size; or 0
// for a type that the format cannot name.
size_t format_npy_header(const rt_view *view, char header[static FORMAT_NPY_HEADER_ROOM],
                         base_error *error);

// Writes a whole file.
bool format_npy_write(const rt_view *view, FILE *file, base_error *error);

#endif
