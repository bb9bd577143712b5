// The headers that a CUDA C++ source depends on, for its cache key.
#ifndef TOOLCHAIN_INCLUDES_H
#define TOOLCHAIN_INCLUDES_H

#include "toolchain/cache.h"
#include "toolchain/nvrtc.h"

// Adds the contents, or the absence, of every file that the source might include. It ignores #if,
// so it errs toward too many. Headers in `toolkit` (which may be NULL) are not followed. False if
// the files cannot be told, as when a macro names one: the result must then not be cached.
bool tc_add_includes(tc_cache_key *key, const tc_cuda_source *source, const char *toolkit);

#endif
