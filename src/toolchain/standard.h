// The standard headers that device code includes, which NVRTC does not have. standard.inc holds
// them, as thin layers over NVRTC's builtins and the Toolkit's cuda/std.
#ifndef TOOLCHAIN_STANDARD_H
#define TOOLCHAIN_STANDARD_H

#include "base/text.h"
#include "toolchain/cache.h"

typedef struct {
  char name[32];
  const char *text; // with no NUL after it
  size_t size;
} tc_standard_header;

// Moves to the next header; from {0}, to the first. False after the last.
bool tc_standard_next(tc_standard_header *header);

bool tc_is_standard_header(const char *name);

// Our cuda.h includes this one, which is the Toolkit's with a change. Its types are wanted, such as
// CUtensorMap, but NVRTC refuses its declarations of host functions, so they are given __device__.
#define TC_DRIVER_HEADER "toolkit/cuda.h"

// Appends its text, from the Toolkit's folder. False if there is none.
bool tc_read_driver_header(const char *toolkit, base_text *text);

// Adds the text of them all.
void tc_standard_add_key(tc_cache_key *key);

// Whether a header that was not found is one of the C, C++ or POSIX libraries that only a host has.
bool tc_is_host_header(const char *name, size_t length);

#endif
