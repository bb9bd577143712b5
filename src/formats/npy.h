// The header of NumPy's .npy format. It knows neither Lua nor files.
#ifndef FORMATS_NPY_H
#define FORMATS_NPY_H

#include "base/dtype.h"
#include "base/error.h"

#include <stddef.h>

enum {
  FORMAT_NPY_PREFIX = 12,         // the bytes that are enough to learn a header's size
  FORMAT_NPY_MAX_HEADER = 1 << 16 // no header for a type of ours comes near it
};

typedef struct {
  base_dtype dtype;
  bool swapped; // its byte order is not this machine's
  bool fortran; // the first axis varies fastest
  int rank;     // from 1: an array with no axes is taken as one element
  int64_t shape[BASE_MAX_RANK];
} format_npy;

// From the first `size` bytes of a file, finds the size of its whole header, which is more than
// FORMAT_NPY_PREFIX and at most FORMAT_NPY_MAX_HEADER.
bool format_npy_header_size(const char *bytes, size_t size, size_t *header_size, base_error *error);

// Parses the header at the start of `bytes`, which may hold anything.
bool format_npy_parse(const char *bytes, size_t size, format_npy *npy, base_error *error);

// Writes the header that NumPy would for a row-major array, and returns its size.
size_t format_npy_write(base_dtype dtype, int rank, const int64_t *shape, char header[static 256]);

#endif
