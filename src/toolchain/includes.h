// The headers of its own that a CUDA C++ source may include, as they were at one moment. They are
// part of its cache key, and let it be compiled again whatever has become of the files.
#ifndef TOOLCHAIN_INCLUDES_H
#define TOOLCHAIN_INCLUDES_H

#include "toolchain/cache.h"
#include "toolchain/nvrtc.h"

typedef struct tc_headers tc_headers;

// Reads them now, from the working folder. It ignores #if, so it errs toward too many. The
// Toolkit's headers are not among them. NULL if out of memory.
tc_headers *tc_headers_read(const tc_cuda_source *source, base_error *error);

// Accepts NULL.
void tc_headers_free(tc_headers *headers);

// That working folder, or "" if it has no name.
const char *tc_headers_folder(const tc_headers *headers);

// Whether the source includes anything at all.
bool tc_headers_any(const tc_headers *headers);

// Whether it includes a header that is not its own nor standard, or else cuda.h.
bool tc_headers_may_reach_driver(const tc_headers *headers);

// Adds the contents, or the absence, of every file. Those in `toolkit` (which may be NULL) count by
// their identity. False if the files cannot all be told, as when a macro names one: the result must
// then not be cached.
bool tc_headers_add_key(const tc_headers *headers, const char *toolkit, tc_cache_key *key);

// A hash of what is in the files that were found, wherever they are; 0 if there are none.
uint64_t tc_headers_digest(const tc_headers *headers);

// Whether reading them again would give the same. It may wrongly say no.
bool tc_headers_are_current(const tc_headers *headers, const tc_cuda_source *source);

// Whether a standard header of ours would take the place of one that the user has.
bool tc_headers_hide(const tc_headers *headers, const char *standard_name);

// Whether NVRTC would go wrong with the files themselves. It does not skip a byte-order mark, and
// it prefers our standard headers to a "math.h" that lies beside its includer.
bool tc_headers_need_memory(const tc_headers *headers);

// For NVRTC to take them from memory, where it looks a name up just as it is written. The first
// appends the source's text with each #include giving its file's path. The second appends each
// header's path and such a text to a message, and returns their number.
void tc_headers_write_source(const tc_headers *headers, const char *text, base_text *out);
int tc_headers_put(const tc_headers *headers, base_text *message);

// `text` without its UTF-8 byte-order mark, if it has one.
const char *tc_past_mark(const char *text);

// Whether a text starts as UTF-16 or UTF-32 does.
bool tc_is_wide_text(const char *text, size_t size);

// The value of the option at `*index` if it is `brief` or `full`, else NULL. If that is the next
// option, `*index` moves to it.
const char *tc_option_value(const tc_cuda_source *source, int *index, const char *brief,
                            const char *full);

#endif
