// Finds and opens the CUDA Toolkit's libraries, and fills tables of their functions.
#ifndef CUDA_LIBRARY_H
#define CUDA_LIBRARY_H

#include "base/error.h"
#include "runtime/cache.h"

enum { CUDA_PATH_SIZE = 1024, CUDA_HEADER_FOLDERS = 4 };

typedef struct {
  const char *stem;     // "libnvrtc"
  const char *variable; // "MOONWARP_NVRTC": if set, the only place that is tried
  const char *wheel;    // "cuda_nvrtc": its folder among CUDA 12's wheels
} cuda_library;

// Opens the newest version in the first place that has one. It stays loaded for good, as CUDA's
// libraries cannot be unloaded safely. Failure is BASE_UNAVAILABLE.
void *cuda_library_open(const cuda_library *library, char path[CUDA_PATH_SIZE], base_error *error);

// Adds everything that decides which file cuda_library_open would choose.
void cuda_library_add_search(const cuda_library *library, rt_cache_key *key);

// The folders of the headers that go with the library at `path`, the main one first; and how many.
int cuda_library_headers(const char *path, char folders[CUDA_HEADER_FOLDERS][CUDA_PATH_SIZE]);

// One pointer in a table of functions. A missing function leaves it NULL.
typedef struct {
  const char *symbol;
  size_t offset;
  bool optional;
} cuda_import;

// Fills `table`, and returns the first symbol that is missing and not optional, or NULL.
const char *cuda_library_import(void *handle, const cuda_import *imports, size_t count,
                                void *table);

#endif
