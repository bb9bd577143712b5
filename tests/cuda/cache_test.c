// The disk cache: keys, damage, privacy, its bound, many writers at once, and killed writers.
#include "cuda/check.h"
#include "toolchain/cache.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>

enum { WRITERS = 16, SHARED_ENTRIES = 40, LARGE = 1 << 20 };

static tc_cache_key key_of(int n) {
  tc_cache_key key = {0};
  tc_cache_key_add(&key, &n, sizeof n);
  return key;
}

static bool same(tc_cache_key a, tc_cache_key b) { return a.low == b.low && a.high == b.high; }

// Entry n is `size` bytes of the value n.
static bool put(int n, size_t size) {
  static char bytes[LARGE];
  return tc_cache_put(key_of(n), memset(bytes, n, size), size);
}

// 1 if it is there and right, 0 if it is absent, -1 if it is wrong.
static int get(int n, size_t size) {
  size_t found = 0;
  char *bytes = tc_cache_get(key_of(n), &found);
  if (!bytes) return 0;
  bool right = found == size && bytes[size] == '\0';
  for (size_t i = 0; right && i < size; i++) right = bytes[i] == (char)n;
  free(bytes);
  return right ? 1 : -1;
}

static void use(const char *folder) { setenv("MOONWARP_CACHE", folder, 1); }

static void keys(void) {
  tc_cache_key a = {0}, b = {0}, empty = {0}, null = {0}, before = {0}, after = {0};
  tc_cache_key_add(&a, "ab", 2);
  tc_cache_key_add(&a, "c", 1);
  tc_cache_key_add(&b, "a", 1);
  tc_cache_key_add(&b, "bc", 2);
  CHECK(!same(a, b));
  tc_cache_key_add_string(&empty, "");
  tc_cache_key_add_string(&null, NULL);
  CHECK(!same(empty, null));
  tc_cache_key_add_file(&before, "tool");
  close(creat("tool", 0600));
  tc_cache_key_add_file(&after, "tool");
  CHECK(!same(before, after));
}

static void folders(void) {
  char path[TC_CACHE_PATH_SIZE];
  use("");
  setenv("HOME", "/home/a", 1);
  setenv("XDG_CACHE_HOME", "/x", 1);
  CHECK(tc_cache_folder(path) && strcmp(path, "/x/moonwarp") == 0);
  setenv("XDG_CACHE_HOME", "relative", 1);
  CHECK(tc_cache_folder(path) && strcmp(path, "/home/a/.cache/moonwarp") == 0);
  unsetenv("HOME");
  CHECK(!tc_cache_folder(path) && !put(1, 10));
}

static void damage(void) {
  char path[TC_CACHE_PATH_SIZE], other[TC_CACHE_PATH_SIZE];
  use("damage/in/a/new/folder");
  CHECK(get(1, 100) == 0 && !tc_cache_locate(key_of(1), path));
  CHECK(put(0, 0) && get(0, 0) == 1);
  const off_t cuts[] = {0, 15, 16, 100, 115, 117};
  for (size_t i = 0; i < sizeof cuts / sizeof *cuts; i++) {
    NEED(put(1, 100) && get(1, 100) == 1 && tc_cache_locate(key_of(1), path));
    CHECK(truncate(path, cuts[i]) == 0 && get(1, 100) == 0);
  }
  NEED(put(1, 100));
  int fd = open(path, O_WRONLY);
  CHECK(pwrite(fd, "x", 1, 50) == 1 && get(1, 100) == 0 && !tc_cache_locate(key_of(1), path));
  close(fd);
  NEED(put(2, 100) && tc_cache_locate(key_of(2), other));
  CHECK(rename(other, path) == 0 && get(1, 100) == 0);
  CHECK(unlink(path) == 0 && mkfifo(path, 0600) == 0 && get(1, 100) == 0);
  CHECK(put(1, 100) && get(1, 100) == 1);
}

static long total_bytes, open_to_others;

static int add_up(const char *path, const struct stat *file, int type, struct FTW *place) {
  (void)path;
  (void)place;
  if (type == FTW_F) total_bytes += file->st_size;
  open_to_others += (file->st_mode & 077) != 0;
  return 0;
}

static void survey(const char *folder) {
  total_bytes = open_to_others = 0;
  NEED(nftw(folder, add_up, 8, FTW_PHYS) == 0);
}

static void privacy(void) {
  mode_t mask = umask(0);
  use("private");
  NEED(put(1, 10));
  umask(mask);
  survey("private");
  CHECK(open_to_others == 0);
  CHECK(chmod("private/v1", 0777) == 0 && get(1, 10) == 0 && !put(2, 10));
  CHECK(chmod("private/v1", 0700) == 0 && get(1, 10) == 1);
  CHECK(chmod("private", 0777) == 0 && get(1, 10) == 0);
  use("tool/under/a/file");
  CHECK(!put(1, 10) && get(1, 10) == 0);
}

static void age(const char *path) {
  struct timespec then = {time(NULL) - 100000, 0};
  NEED(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0) == 0);
}

static void bound(void) {
  char path[TC_CACHE_PATH_SIZE], draft[TC_CACHE_PATH_SIZE + 8];
  use("bound");
  setenv("MOONWARP_CACHE_MB", "1", 1);
  NEED(put(0, 8000) && tc_cache_locate(key_of(0), path));
  snprintf(draft, sizeof draft, "%s.killed", path);
  close(creat(draft, 0600));
  age(draft);
  // Entry 0 is made to look the oldest, but each read counts as a use.
  for (int n = 1; n < 600; n++) {
    age(path);
    CHECK(get(0, 8000) == 1);
    CHECK(put(n, 8000) && get(n, 8000) == 1);
    if (failures) break;
  }
  survey("bound");
  CHECK(total_bytes > 1 << 19 && total_bytes <= 1 << 20);
  CHECK(get(1, 8000) == 0 && access(draft, F_OK) != 0);
  CHECK(!put(1, LARGE));
  setenv("MOONWARP_CACHE_MB", "0", 1);
  CHECK(!put(1, 10) && get(599, 8000) == 0);
  unsetenv("MOONWARP_CACHE_MB");
}

static void fill_shared(int writer) {
  for (int i = 0; i < SHARED_ENTRIES; i++) {
    int n = (i + writer) % SHARED_ENTRIES;
    CHECK(get(n, 20000) >= 0 && put(n, 20000) && get(n, 20000) == 1);
  }
}

static void crowd(void) {
  pid_t writers[WRITERS];
  use("crowd/new");
  for (int i = 0; i < WRITERS; i++) writers[i] = spawn(fill_shared, i);
  for (int i = 0; i < WRITERS; i++) CHECK(await(writers[i]) == 0);
  survey("crowd");
  CHECK(total_bytes == SHARED_ENTRIES * (20000 + sizeof(tc_cache_key)));
}

static void write_for_ever(int n) {
  for (;;) put(n, LARGE);
}

static void kills(void) {
  use("kills");
  NEED(put(7, LARGE));
  for (int round = 0; round < 20; round++) {
    pid_t writer = spawn(write_for_ever, 7);
    usleep(500 + 300 * (unsigned)round);
    kill(writer, SIGKILL);
    CHECK(await(writer) == 128 + SIGKILL && get(7, LARGE) == 1);
  }
}

int main(void) {
  enter_scratch();
  keys();
  folders();
  damage();
  privacy();
  bound();
  crowd();
  kills();
  return failures > 0;
}
