// The disk cache. An entry is one file, FOLDER/vFORMAT/SHARD/KEY: its bytes, then a seal.
//
// There is no index and no lock. A writer fills a draft and renames it into place, and the seal is
// a hash of the key and the bytes, so a reader gets a whole, right entry or none.
//
// A file's time of change stands for its last use: a read renews it, at most once an hour. Before
// each write, the writer lists that one shard and removes its oldest files until the new one fits
// in a sixteenth of the limit. Writers that race may each add an entry past that, and the next
// write there puts it right.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "toolchain/cache.h"

#include "toolchain/scratch.h"

#include "base/array.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum {
  SHARDS = 16, // each is bounded alone, so a write looks at a sixteenth of the entries
  DEFAULT_MEGABYTES = 512,
  DISK_BLOCK = 4096,
  KEY_DIGITS = 32,
  NAME_SIZE = 48,
  STALE_SECONDS = 3600, // when an unfinished write is abandoned, and a use is worth recording
};

void tc_cache_key_add(tc_cache_key *key, const void *bytes, size_t count) {
  XXH128_hash_t part = XXH3_128bits(bytes, count);
  uint64_t both[] = {key->low, key->high, part.low64, part.high64};
  XXH128_hash_t whole = XXH3_128bits(both, sizeof both);
  *key = (tc_cache_key){whole.low64, whole.high64};
}

void tc_cache_key_add_string(tc_cache_key *key, const char *string) {
  tc_cache_key_add(key, string, string ? strlen(string) + 1 : 0);
}

void tc_cache_key_add_file(tc_cache_key *key, const char *path) {
  struct stat file;
  if (stat(path, &file) != 0) file = (struct stat){0};
  int64_t identity[] = {(int64_t)file.st_ino, file.st_size,        file.st_mtim.tv_sec,
                        file.st_mtim.tv_nsec, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
  tc_cache_key_add_string(key, path);
  tc_cache_key_add(key, identity, sizeof identity);
}

// Covers the key too, so that an entry under the wrong name is refused.
static tc_cache_key seal_of(tc_cache_key key, const void *bytes, size_t size) {
  tc_cache_key_add(&key, bytes, size);
  return key;
}

bool tc_cache_folder(char path[TC_CACHE_PATH_SIZE]) {
  const char *base = getenv("MOONWARP_CACHE"), *rest = "";
  if (!base || !*base) {
    base = getenv("XDG_CACHE_HOME");
    rest = "/moonwarp";
    if (!base || *base != '/') {
      base = getenv("HOME");
      rest = "/.cache/moonwarp";
    }
  }
  if (!base || !*base) return false;
  return snprintf(path, TC_CACHE_PATH_SIZE, "%s%s", base, rest) < TC_CACHE_PATH_SIZE - 64;
}

static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0700);
    *slash = '/';
  }
  mkdir(path, 0700);
}

// Entries are run as code, so nobody else may write to their folder or put another in its place.
static bool is_private(const char *outer, const char *inner) {
  struct stat folder;
  if (stat(outer, &folder) != 0) return false;
  bool trusted_owner = folder.st_uid == geteuid() || folder.st_uid == 0;
  bool anyone_may_rename = (folder.st_mode & S_IWOTH) && !(folder.st_mode & S_ISVTX);
  if (!trusted_owner || anyone_may_rename || lstat(inner, &folder) != 0) return false;
  return S_ISDIR(folder.st_mode) && folder.st_uid == geteuid() &&
         !(folder.st_mode & (S_IWGRP | S_IWOTH));
}

static bool entry_path(tc_cache_key key, bool create, char path[TC_CACHE_PATH_SIZE]) {
  char outer[TC_CACHE_PATH_SIZE];
  if (!tc_cache_folder(outer)) return false;
  char *end = stpcpy(path, outer);
  end += snprintf(end, 8, "/v%d", TC_CACHE_FORMAT);
  if (create && access(path, F_OK) != 0) make_folders(path);
  if (!is_private(outer, path)) return false;
  end += snprintf(end, 8, "/%x", (unsigned)(key.low % SHARDS));
  if (create) mkdir(path, 0700);
  snprintf(end, NAME_SIZE, "/%016" PRIx64 "%016" PRIx64, key.high, key.low);
  return true;
}

static size_t shard_limit(void) {
  const char *text = getenv("MOONWARP_CACHE_MB");
  char *end = NULL;
  long megabytes = text ? strtol(text, &end, 10) : 0;
  bool is_number = text && end != text && !*end;
  if (!is_number || megabytes < 0 || megabytes > INT32_MAX) megabytes = DEFAULT_MEGABYTES;
  return ((size_t)megabytes << 20) / SHARDS;
}

static char *read_sealed(int fd, tc_cache_key key, size_t *size) {
  struct stat file;
  if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) return NULL;
  size_t whole = (size_t)file.st_size;
  if (whole < sizeof key || whole > shard_limit()) return NULL;
  char *bytes = malloc(whole);
  if (bytes && tc_read_all(fd, bytes, whole)) {
    *size = whole - sizeof key;
    tc_cache_key seal = seal_of(key, bytes, *size);
    if (memcmp(bytes + *size, &seal, sizeof seal) == 0) {
      if (time(NULL) - file.st_mtime > STALE_SECONDS) futimens(fd, NULL);
      bytes[*size] = '\0';
      return bytes;
    }
  }
  free(bytes);
  return NULL;
}

static char *get_with_file(tc_cache_key key, size_t *size, char path[TC_CACHE_PATH_SIZE]) {
  if (!entry_path(key, false, path)) return NULL;
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (fd < 0) return NULL;
  char *bytes = read_sealed(fd, key, size);
  close(fd);
  return bytes;
}

void *tc_cache_get(tc_cache_key key, size_t *size) {
  char path[TC_CACHE_PATH_SIZE];
  return get_with_file(key, size, path);
}

void *tc_cache_get_code(tc_cache_key key, const tc_cache_key *stamp, size_t *size,
                        char path[TC_CACHE_PATH_SIZE]) {
  char *bytes = get_with_file(key, size, path);
  if (bytes && *size >= sizeof *stamp) {
    *size -= sizeof *stamp;
    if (!stamp || memcmp(bytes + *size, stamp, sizeof *stamp) == 0) return bytes;
  }
  free(bytes);
  return NULL;
}

bool tc_cache_locate(tc_cache_key key, char path[TC_CACHE_PATH_SIZE]) {
  size_t size;
  void *bytes = get_with_file(key, &size, path);
  bool found = bytes != NULL;
  free(bytes);
  return found;
}

typedef struct {
  char name[NAME_SIZE];
  double used;
  size_t size;
} listed_entry;

typedef struct {
  BASE_ARRAY(listed_entry) entries;
  size_t total; // bytes on the disk
} listing;

static size_t on_disk(size_t size) { return (size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK; }

// Lists a shard's entries, and removes what killed writers left. Other files are not ours.
static bool list_shard(DIR *shard, listing *list) {
  for (struct dirent *item; (item = readdir(shard));) {
    const char *name = item->d_name;
    struct stat file;
    if (strspn(name, "0123456789abcdef") != KEY_DIGITS || strlen(name) >= NAME_SIZE) continue;
    if (fstatat(dirfd(shard), name, &file, AT_SYMLINK_NOFOLLOW) != 0) continue;
    bool is_draft = name[KEY_DIGITS] == '.';
    if (is_draft && time(NULL) - file.st_mtime > STALE_SECONDS) {
      unlinkat(dirfd(shard), name, 0);
      continue;
    }
    listed_entry *entry = BASE_PUSH(list->entries);
    if (!entry) return false;
    memcpy(entry->name, name, strlen(name) + 1);
    entry->used = (double)file.st_mtim.tv_sec + (double)file.st_mtim.tv_nsec * 1e-9;
    entry->size = on_disk((size_t)file.st_size);
    list->total += entry->size;
  }
  return true;
}

static int oldest_first(const void *a, const void *b) {
  double first = ((const listed_entry *)a)->used, second = ((const listed_entry *)b)->used;
  return (first > second) - (first < second);
}

// Evicts from the shard of the entry at `path` until it holds at most `allowed` bytes.
static bool make_room(char *path, size_t allowed) {
  char *slash = strrchr(path, '/');
  *slash = '\0';
  DIR *shard = opendir(path);
  *slash = '/';
  if (!shard) return false;
  listing list = {0};
  bool ok = list_shard(shard, &list);
  if (ok && list.entries.count > 0 && list.total > allowed) {
    qsort(list.entries.items, list.entries.count, sizeof(listed_entry), oldest_first);
    for (size_t i = 0; i < list.entries.count && list.total > allowed; i++) {
      unlinkat(dirfd(shard), list.entries.items[i].name, 0);
      list.total -= list.entries.items[i].size;
    }
  }
  free(list.entries.items);
  closedir(shard);
  return ok;
}

// There is no fsync: after a power cut the seal refuses whatever did not reach the disk.
bool tc_cache_put(tc_cache_key key, const void *bytes, size_t size) {
  char path[TC_CACHE_PATH_SIZE], draft[TC_CACHE_PATH_SIZE + 8];
  size_t needed = on_disk(size + sizeof key), limit = shard_limit();
  if (needed > limit || !entry_path(key, true, path) || !make_room(path, limit - needed))
    return false;
  snprintf(draft, sizeof draft, "%s.XXXXXX", path);
  int fd = mkostemp(draft, O_CLOEXEC);
  if (fd < 0) return false;
  tc_cache_key seal = seal_of(key, bytes, size);
  bool ok = tc_write_all(fd, bytes, size) && tc_write_all(fd, &seal, sizeof seal);
  ok = close(fd) == 0 && ok && rename(draft, path) == 0;
  if (!ok) unlink(draft);
  return ok;
}

bool tc_cache_put_code(tc_cache_key key, tc_cache_key stamp, const void *bytes, size_t size) {
  char *stamped = malloc(size + sizeof stamp);
  if (!stamped) return false;
  memcpy(mempcpy(stamped, bytes, size), &stamp, sizeof stamp);
  bool stored = tc_cache_put(key, stamped, size + sizeof stamp);
  free(stamped);
  return stored;
}
