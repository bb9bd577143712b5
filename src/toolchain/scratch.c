// Temporary folders, and files of code in memory.
#include "toolchain/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_in(const char *parent, char folder[TC_SCRATCH_PATH_SIZE]) {
  snprintf(folder, TC_SCRATCH_PATH_SIZE, "%s/moonwarp-XXXXXX", parent);
  return mkdtemp(folder) != NULL;
}

bool tc_scratch_open(char folder[TC_SCRATCH_PATH_SIZE], base_error *error) {
  const char *parent = getenv("TMPDIR");
  if (!parent || *parent != '/') parent = "/tmp";
  if (make_in(parent, folder)) return true;
  int cause = errno;
  // A TMPDIR that names no folder is a mistake, and is worth hearing of.
  bool is_unwritable = cause == EROFS || cause == EACCES || cause == EPERM || cause == ENOSPC;
  if (is_unwritable &&
      (make_in("/tmp", folder) || make_in("/var/tmp", folder) || make_in("/dev/shm", folder)))
    return true;
  return base_fail(error, BASE_DEVICE,
                   "cannot make a folder in %s: %s; set TMPDIR to a folder that can be written",
                   parent, strerror(cause));
}

void tc_scratch_close(const char *folder) {
  DIR *listing = opendir(folder);
  for (struct dirent *item; listing && (item = readdir(listing));)
    unlinkat(dirfd(listing), item->d_name, 0);
  if (listing) closedir(listing);
  rmdir(folder);
}

int tc_above_stdio(int fd) {
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  int higher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), cause = errno;
  close(fd);
  errno = cause;
  return higher;
}

bool tc_read_file(const char *path, base_text *text) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char bytes[4096];
  ssize_t count = 0;
  while ((count = read(file, bytes, sizeof bytes)) > 0)
    base_text_add_bytes(text, bytes, (size_t)count);
  close(file);
  return count == 0 && !text->failed;
}

bool tc_read_all(int fd, char *bytes, size_t size) {
  while (size > 0) {
    ssize_t count = read(fd, bytes, size);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes += count;
    size -= (size_t)count;
  }
  return true;
}

bool tc_write_all(int fd, const void *data, size_t size) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
      (rlim_t)lseek(fd, 0, SEEK_CUR) + size > limit.rlim_cur) {
    errno = EFBIG;
    return false;
  }
  for (size_t done = 0; done < size;) {
    ssize_t count = write(fd, (const char *)data + done, size - done);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) done += (size_t)count;
  }
  return true;
}

bool tc_write_file(const char *path, const void *bytes, size_t size, base_error *error) {
  int fd = tc_above_stdio(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700));
  bool written = fd >= 0 && tc_write_all(fd, bytes, size);
  if (fd >= 0 && close(fd) != 0) written = false;
  return written || base_fail(error, errno == ENOMEM ? BASE_NO_MEMORY : BASE_DEVICE,
                              "cannot write %s: %s; %s", path, strerror(errno),
                              errno == EFBIG ? "raise ulimit -f" : "set TMPDIR to another folder");
}

// dlopen takes a path that it has seen before for the same library, and descriptors are reused. So
// the path also spells the inode's number, in binary, with steps that lead nowhere: 5 is ".//./".
static bool name_descriptor(int fd, char *path) {
  struct stat file;
  if (fstat(fd, &file) != 0) return false;
  path = stpcpy(path, "/proc/self/fd/");
  for (ino_t bits = file.st_ino; bits; bits >>= 1) path = stpcpy(path, bits & 1 ? "./" : "/");
  snprintf(path, 16, "%d", fd);
  return true;
}

bool tc_with_code_file(const void *bytes, size_t size,
                       bool (*use)(const char *path, void *user, base_error *error), void *user,
                       base_error *error) {
  char path[TC_CACHE_PATH_SIZE], folder[TC_SCRATCH_PATH_SIZE];
  int fd = tc_above_stdio(memfd_create("moonwarp", MFD_CLOEXEC));
  bool used = fd >= 0 && tc_write_all(fd, bytes, size) && name_descriptor(fd, path) &&
              use(path, user, error);
  if (fd >= 0) close(fd);
  if (used || !tc_scratch_open(folder, error)) return used;
  snprintf(path, sizeof path, "%s/code", folder);
  bool written = tc_write_file(path, bytes, size, error);
  used = written && use(path, user, error);
  if (written && !used && access(path, X_OK) != 0)
    base_fail(error, error->status, "%s; set TMPDIR to a folder that allows execution",
              error->message);
  tc_scratch_close(folder);
  return used;
}
