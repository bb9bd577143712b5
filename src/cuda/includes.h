// The headers that a CUDA C++ source depends on, for its cache key.
#ifndef CUDA_INCLUDES_H
#define CUDA_INCLUDES_H

#include "cuda/nvrtc.h"
#include "runtime/cache.h"

// Adds the contents, or the absence, of every file that the source might include. It ignores #if,
// so it errs toward too many. Headers in `toolkit` (which may be NULL) are not followed. False if
// the files cannot be told, as when a macro names one: the result must then not be cached.
bool cuda_add_includes(rt_cache_key *key, const cuda_source *source, const char *toolkit);

#endif
