// Finds and opens the CUDA Toolkit's libraries, and fills tables of their functions.
#ifndef TOOLCHAIN_LIBRARY_H
#define TOOLCHAIN_LIBRARY_H

#include "base/error.h"
#include "toolchain/cache.h"

enum { TC_PATH_SIZE = 1024, TC_HEADER_FOLDERS = 4 };

typedef struct {
  const char *stem;     // "libnvrtc"
  const char *variable; // "MOONWARP_NVRTC": if set, the only place that is tried
  const char *wheel;    // "cuda_nvrtc": its folder among CUDA 12's wheels
} tc_library;

// Opens the newest version in the first place that has one. It stays loaded for good, as CUDA's
// libraries cannot be unloaded safely. Failure is BASE_UNAVAILABLE.
void *tc_library_open(const tc_library *library, char path[TC_PATH_SIZE], base_error *error);

// The same search, for a library that another process loads. `accept` is given each path or bare
// name in turn, until it returns true.
bool tc_library_search(const tc_library *library,
                       bool (*accept)(const char *name, void *user, base_error *error), void *user,
                       base_error *error);

// The file behind a handle from dlopen, or failing that the `name` that it was opened by.
void tc_library_path(void *handle, const char *name, char path[TC_PATH_SIZE]);

// The file that a bare name means in this process, if that is so because of what it has loaded or
// of its own search path. False if only the system's folders are left, which any process searches.
bool tc_library_in_host(const char *name, char path[TC_PATH_SIZE]);

// Whether the linker might find a path or a bare name, other than in a subfolder for some kind of
// processor that its cache does not list. It is far cheaper than starting a process to try.
bool tc_library_may_exist(const char *name);

// Adds everything that decides which file tc_library_open would choose.
void tc_library_add_search(const tc_library *library, tc_cache_key *key);

// The folders of the headers that go with the library at `path`, the main one first; and how many.
int tc_library_headers(const char *path, char folders[TC_HEADER_FOLDERS][TC_PATH_SIZE]);

// One pointer in a table of functions. A missing function leaves it NULL.
typedef struct {
  const char *symbol;
  size_t offset;
  bool optional;
} tc_import;

// Fills `table`, and returns the first symbol that is missing and not optional, or NULL.
const char *tc_library_import(void *handle, const tc_import *imports, size_t count, void *table);

#endif
