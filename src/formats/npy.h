// The header of NumPy's .npy format, in a file of its own or in a .npz.
#ifndef FORMATS_NPY_H
#define FORMATS_NPY_H

#include "formats/reader.h"

// Reads a header, and sets the array's view and order. An array with no axes becomes one element.
// `*size` is the header's.
bool format_npy_read_header(format_reader *reader, format_stream *stream, format_array *array,
                            size_t *size, base_error *error);
// Steps over one that has been read before.
bool format_npy_skip_header(format_stream *stream, base_error *error);

// Makes the header that NumPy would for a row-major array like `view`. It fails for a type that the
// format cannot name. `header` is empty at first.
bool format_npy_header(const rt_view *view, base_text *header, base_error *error);

// Writes a whole file.
bool format_npy_write(const rt_view *view, FILE *file, base_error *error);

#endif
