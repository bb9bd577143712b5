// Checks that memory stays flat through many launches and many kernels.
//   soak DEVICE LAUNCHES KERNELS DISTINCT
// Each kernel is compiled and loaded anew, but only DISTINCT of them differ, so the disk cache
// spares the rest NVRTC or the C compiler. With 0 all differ, and the whole process is measured
// too.
#include "embed/host.h"
#include "harden/heap.h"

enum { PARTS = 10, SLACK_BYTES = 64 << 10, SLACK_MAPPINGS = 8, SLACK_RESIDENT = 16 << 20 };

static const char script[] =
    "local x, one, made = mw.zeros('i64', 1), {grid = 1, block = 1}, 0\n"
    "local add, stream = mw.kernel(function(b, n) b[0] = b[0] + n end), mw.stream()\n"
    "function launches(count)\n"
    "  x:fill(0)\n"
    "  for i = 1, count do\n"
    "    add:launch(i % 8 == 0 and {grid = 1, block = 1, stream = stream} or one, x, 1)\n"
    "    if i % 100 == 0 then add:launch(one, mw.zeros('i64', 100), 1) mw.sync() end\n"
    "  end\n"
    "  assert(x[0] == count)\n"
    "end\n"
    "function kernels(count, distinct)\n"
    "  for _ = 1, count do\n"
    "    made = made + 1\n"
    "    local n = distinct > 0 and made % distinct or made\n"
    "    mw.kernel(function(b) b[0] = n end):launch(one, x)\n"
    "    assert(x[0] == n)\n"
    "  end\n"
    "end\n"
    "function settle() mw.sync() for _ = 1, 3 do collectgarbage() end end";

typedef struct {
  long heap, uncollected, mappings, resident;
  int files;
} usage;

static long count_lines(const char *path) {
  FILE *file = fopen(path, "r");
  NEED(file);
  long lines = 0;
  for (int c; (c = getc(file)) != EOF;) lines += c == '\n';
  fclose(file);
  return lines;
}

static long resident_bytes(void) {
  char line[128];
  FILE *file = fopen("/proc/self/statm", "r");
  NEED(file && fgets(line, sizeof line, file) && fclose(file) == 0);
  return strtol(line + strcspn(line, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static usage measure(mw_state *state) {
  long uncollected = heap_live_bytes();
  OK(state, mw_call(state, "settle", NULL, 0, NULL, 0));
  return (usage){heap_live_bytes(), uncollected, count_lines("/proc/self/maps"), resident_bytes(),
                 count_entries("/proc/self/fd")};
}

// The first part is the warm-up, and the rest run with no collection but Lua's own.
static void soak(mw_state *state, const char *function, long count, long distinct) {
  enum { MOST_GARBAGE = 4 << 20 };
  usage first = {0};
  for (int part = 0; part < PARTS; part++) {
    mw_value args[] = {integer(count / PARTS), integer(distinct)};
    NEED(OK(state, mw_call(state, function, args, 2, NULL, 0)));
    if (part == 0) first = measure(state);
  }
  usage last = measure(state);
  printf("%ld %s: heap %ld -> %ld bytes (%ld with garbage), resident %ld -> %ld KiB, "
         "mappings %ld -> %ld\n",
         count, function, first.heap, last.heap, last.uncollected, first.resident >> 10,
         last.resident >> 10, first.mappings, last.mappings);
  fflush(stdout);
  CHECK(last.heap - first.heap < SLACK_BYTES && last.uncollected - first.heap < MOST_GARBAGE);
  CHECK(last.files == first.files);
  if (distinct) return;
  CHECK(last.mappings - first.mappings < SLACK_MAPPINGS);
  CHECK(last.resident - first.resident < SLACK_RESIDENT);
}

int main(int argc, char **argv) {
  NEED(argc == 5);
  mw_state *state = open_on(argv[1], 0);
  NEED(OK(state, run(state, script)));
  long distinct = strtol(argv[4], NULL, 10);
  soak(state, "launches", strtol(argv[2], NULL, 10), distinct);
  soak(state, "kernels", strtol(argv[3], NULL, 10), distinct);
  mw_close(state);
  CHECK(heap_live_blocks() == 0);
  return failures > 0;
}
