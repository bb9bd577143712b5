// Temporary folders, and files that hold code, on a system whose usual places may be read-only or
// may forbid execution.
#ifndef TOOLCHAIN_SCRATCH_H
#define TOOLCHAIN_SCRATCH_H

#include "base/text.h"
#include "toolchain/cache.h"

// Leaves room for a short file name after the folder's.
enum { TC_SCRATCH_PATH_SIZE = TC_CACHE_PATH_SIZE - 16 };

// Makes a private folder in TMPDIR or /tmp; or elsewhere, if that cannot be written.
bool tc_scratch_open(char folder[TC_SCRATCH_PATH_SIZE], base_error *error);

// Removes it, with the files in it.
void tc_scratch_close(const char *folder);

// Appends a file's bytes. After a failure, either `text->failed` or errno says why.
bool tc_read_file(const char *path, base_text *text);

bool tc_write_file(const char *path, const void *bytes, size_t size, base_error *error);

// Calls `use` with the path of an executable file that holds `bytes`, and is gone afterwards. The
// file is in memory. If `use` fails with that, it gets a second one in a temporary folder.
bool tc_with_code_file(const void *bytes, size_t size,
                       bool (*use)(const char *path, void *user, base_error *error), void *user,
                       base_error *error);

// Renumbers a descriptor that is 0, 1 or 2, as it can be in a host that has closed those, and may
// yet print. Like open, it gives -1 on failure, and passes -1 on.
int tc_above_stdio(int fd);

// False unless it gets all `size` bytes.
bool tc_read_all(int fd, char *bytes, size_t size);

// Writes to a file. Past the process's limit on a file's size it fails, where write would kill.
bool tc_write_all(int fd, const void *data, size_t size);

#endif
