// A pack's file: what is written is read back, any damage is refused, and any allocation may fail.
#include "embed/host.h"
#include "harden/heap.h"
#include "toolchain/packed.h"

#include <fcntl.h>

enum { ITEMS = 6, MOST = 400000 };

static char content[MOST], bytes[2 * MOST];
static base_error error;

// Item n is of kind n. With a `scale` of thousands, the index and the code each pass 64 KiB.
static tc_item item_of(int n, size_t scale) {
  return (tc_item){{(uint64_t)n, 1},       2, 3, n, "arch", "name", "symbol", content + n,
                   .size = scale * (n + 5)};
}

static bool write_pack(const char *path, const char *release, size_t scale) {
  tc_pack pack = {0};
  bool done = tc_pack_add_machine(&pack, &(tc_machine){tc_target_native(), .is_listed = true});
  for (int n = 0; done && n < ITEMS; n++) done = tc_pack_add(&pack, (tc_item[]){item_of(n, scale)});
  done = (done || base_fail_memory(&error)) && tc_pack_write(&pack, path, release, &error);
  tc_pack_free(&pack);
  return done;
}

static size_t slurp(const char *path) {
  int fd = open(path, O_RDONLY);
  ssize_t size = read(fd, bytes, sizeof bytes);
  NEED(size > 0 && close(fd) == 0);
  return (size_t)size;
}

// From the file, or with no `path` from the first `size` of `bytes`.
static bool reads_back(const char *path, size_t size, size_t scale) {
  tc_pack pack = {0};
  bool done = path ? tc_pack_read(&pack, path, MW_VERSION, &error)
                   : tc_pack_read_memory(&pack, bytes, size, MW_VERSION, &error);
  CHECK(pack.items.count == (done ? ITEMS : 0) && pack.machines.count == done);
  for (int n = 0; done && n < ITEMS; n++) {
    tc_item wanted = item_of(n, scale);
    const tc_item *item = tc_pack_find(&pack, wanted.key, wanted.detail);
    NEED(item && item->size == wanted.size && strcmp(item->symbol, "symbol") == 0);
    char *got = tc_pack_fetch(item, &error);
    if ((done = got != NULL)) CHECK(memcmp(got, wanted.bytes, wanted.size) == 0);
    free(got);
  }
  tc_pack_free(&pack);
  return done;
}

static void check_refused(int fd, size_t size, size_t scale) {
  NEED(pwrite(fd, bytes, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
  for (int is_file = 0; is_file < 2; is_file++)
    CHECK(!reads_back(is_file ? "bad" : NULL, size, scale) && error.status == BASE_INVALID &&
          strstr(error.message, "damaged"));
}

static void test_damage(size_t scale, size_t stride) {
  NEED(write_pack("good", MW_VERSION, scale));
  size_t size = slurp("good");
  CHECK(reads_back("good", size, scale) && reads_back(NULL, size, scale));
  int fd = open("bad", O_WRONLY | O_CREAT, 0600);
  for (size_t at = (size - 1) % stride; at < size; at += stride) {
    check_refused(fd, at, scale);
    bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
    check_refused(fd, size, scale);
    bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
  }
  close(fd);
}

static void test_allocations(void) {
  long blocks = heap_live_blocks(), n = 0;
  int files = count_entries("/proc/self/fd"), entries = count_entries(".");
  for (bool done = false; !done;) {
    heap_fail_at(++n);
    done = write_pack("good", MW_VERSION, 3) && reads_back("good", 0, 3) &&
           reads_back(NULL, slurp("good"), 3);
    CHECK(heap_fail_at(0) < n ? done : !done && error.status == BASE_NO_MEMORY);
    CHECK(heap_live_blocks() == blocks && count_entries("/proc/self/fd") == files);
    CHECK(count_entries(".") == entries);
  }
  CHECK(n > 2L * ITEMS);
}

static void test_native(void) {
  tc_target own = tc_target_native();
  tc_machine other = {.target = own};
  other.target.processor.low++;
  tc_pack pack = {0};
  NEED(tc_pack_add_machine(&pack, &other));
  CHECK(!tc_packed_machine(&pack, &own, 0, false, NULL));
  NEED(tc_pack_add_machine(&pack, &(tc_machine){.target = own}));
  CHECK(tc_packed_machine(&pack, &own, 0, false, NULL) == &pack.machines.items[1]);
  tc_pack_free(&pack);
}

static void count_warning(void *count, const char *text, size_t length) {
  *(int *)count += memmem(text, length, "made by Moonwarp 0.0.1", 22) != NULL;
}

static void test_host(void) {
  int warnings = 0, files = count_entries("/proc/self/fd");
  mw_state *state = open_on(NULL, MW_RESTRICTED);
  mw_set_output(state, NULL, count_warning, &warnings);
  NEED(write_pack("old", "0.0.1", 9000));
  OK(state, mw_use_pack(state, "old"));
  OK(state, mw_use_pack_memory(state, bytes, slurp("old")));
  CHECK(warnings == 2);
  OK(state, mw_use_pack(state, "good"));
  CHECK(mw_use_pack_memory(state, bytes, slurp("good") - 1) != MW_OK);
  CHECK(strstr(mw_message(state), "the pack in memory is damaged"));
  FAILS(state, mw_use_pack(state, NULL), MW_INVALID, "the pack is NULL");
  FAILS(state, mw_use_pack_memory(state, NULL, 64), MW_INVALID, "the pack is NULL");
  mw_close(state);
  CHECK(count_entries("/proc/self/fd") == files);
}

int main(void) {
  enter_scratch();
  for (size_t i = 0; i < MOST; i++) content[i] = (char)(i * i >> 5);
  test_damage(1, 1);
  test_damage(9000, 4999);
  test_allocations();
  test_native();
  test_host();
  return failures > 0;
}
