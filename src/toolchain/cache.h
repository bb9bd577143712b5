// The disk cache: bytes stored under a hash of everything that shaped them.
//
// Nothing here fails loudly. A cache that is missing, unwritable, damaged or open to other users
// behaves as an empty one. Any number of threads and processes may use it at once.
#ifndef TOOLCHAIN_CACHE_H
#define TOOLCHAIN_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Entries live in a folder named after the format, so that versions never read each other's.
enum { TC_CACHE_FORMAT = 1, TC_CACHE_PATH_SIZE = 4096 };

// Start from {0} and add each input, beginning with a word for the kind of entry. Inputs stay
// apart: "ab" then "c" differs from "a" then "bc".
typedef struct {
  uint64_t low, high;
} tc_cache_key;

static inline bool tc_cache_key_equal(tc_cache_key a, tc_cache_key b) {
  return a.low == b.low && a.high == b.high;
}

void tc_cache_key_add(tc_cache_key *key, const void *bytes, size_t count);

// NULL differs from every string.
void tc_cache_key_add_string(tc_cache_key *key, const char *string);

// Adds the identity of the file at `path` (place, size and times of change), or its absence,
// without reading it. For tools and libraries, which are replaced rather than edited.
void tc_cache_key_add_file(tc_cache_key *key, const char *path);

// The entry's bytes, from malloc and followed by a NUL that `*size` does not count, or NULL.
void *tc_cache_get(tc_cache_key key, size_t *size);

// Stores an entry, whole or not at all, and evicts the least recently used ones to make room.
bool tc_cache_put(tc_cache_key key, const void *bytes, size_t size);

// Verifies the entry and gives the name of its file, which starts with the entry's bytes, so a
// shared library can be handed to dlopen. Another process may evict it at any moment.
bool tc_cache_locate(tc_cache_key key, char path[TC_CACHE_PATH_SIZE]);

// Compiled code is stored with a *stamp* after it, which stands for the compiler and is no part of
// the key. So a machine that has lost its compiler can still find it, with a NULL stamp. `path` is
// as for tc_cache_locate. In place of the NUL, the stamp follows the bytes.
void *tc_cache_get_code(tc_cache_key key, const tc_cache_key *stamp, size_t *size,
                        char path[TC_CACHE_PATH_SIZE]);
bool tc_cache_put_code(tc_cache_key key, tc_cache_key stamp, const void *bytes, size_t size);

// The folder that the environment selects, whether or not it is usable; false if there is none.
bool tc_cache_folder(char path[TC_CACHE_PATH_SIZE]);

#endif
