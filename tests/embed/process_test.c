// What hosts do to their process: fork, ignore SIGCHLD, set a locale, and run on a small stack.
#include "embed/host.h"

#include <locale.h>
#include <pthread.h>
#include <signal.h>

static const char script[] =
    "local add = mw.kernel(function(x) x[mw.global_x()] = x[mw.global_x()] + 1 end)\n"
    "function bump() x = x or mw.zeros('i32', size) add:launch({cover = size}, x) return x[9] end";

static mw_state *state;
static mw_buffer *lent;
static int releases;

static void count_release(void *unused) {
  (void)unused;
  releases++;
}

static void prepare(const char *device) {
  state = open_on(NULL, 0);
  OK(state, mw_set_limits(state, 0, 0, 600));
  OK(state, run(state, strcmp(device, "cpu") ? "size = 256" : "size = 1 << 18"));
  OK(state, run(state, script));
}

static void first_use_in_child(int unused) {
  (void)unused;
  CHECK(OK(state, mw_use(state, "cpu")) && ask(state, "bump") == 1);
  mw_close(state);
}

// The parent's threads and driver objects are not here, so _exit keeps LeakSanitizer away.
static void refused_in_child(int unused) {
  (void)unused;
  int32_t value;
  FAILS(state, mw_call(state, "bump", NULL, 0, NULL, 0), MW_ERROR, "was forked");
  FAILS(state, mw_buffer_read(lent, 0, &value, sizeof value), MW_ERROR, "was forked");
  mw_buffer_drop(lent);
  mw_close(state);
  CHECK(releases == 0);
  prepare("cpu");
  first_use_in_child(0);
  fflush(stdout);
  _exit(failures > 0);
}

static void forks(const char *device) {
  static int32_t data;
  releases = 0;
  prepare(device);
  CHECK(await(spawn(first_use_in_child, 0)) == 0);
  mw_array array = {.data = &data, .device = "cpu", .type = "i32", .rank = 1, .shape = {1}};
  NEED(OK(state, mw_buffer_lend(state, &array, count_release, NULL, &lent)));
  CHECK(OK(state, mw_use(state, device)) && ask(state, "bump") == 1);
  CHECK(await(spawn(refused_in_child, 0)) == 0 && ask(state, "bump") == 2);
  mw_buffer_drop(lent);
  mw_close(state);
  CHECK(releases == 1);
}

static void *compute(void *device) {
  mw_state *own = open_on(device, 0);
  OK(own, run(own, "local x = mw.zeros('f64', 1) "
                   "mw.kernel(function(b) b[0] = b[0] * 0.5 + 1234.25 end)"
                   ":launch({grid = 1, block = 1}, x) assert(x[0] * 4 == 4937)"));
  mw_close(own);
  return NULL;
}

// A locale whose decimal point is a comma, built here since a system need not have one.
static bool use_comma(void) {
  FILE *file = fopen("comma", "w");
  NEED(file);
  fputs("LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n", file);
  fclose(file);
  // NOLINTNEXTLINE(cert-env33-c): a fixed command; its status only warns of the missing categories
  if (system("localedef -c -i ./comma ./xx_XX 2>/dev/null") == -1) return false;
  char here[4096];
  NEED(getcwd(here, sizeof here) && setenv("LOCPATH", here, 1) == 0);
  return setlocale(LC_NUMERIC, "xx_XX") && *localeconv()->decimal_point == ',';
}

// With no cache, so that the compilers run.
static void odd_host(int with_cuda) {
  enum { STACK_BYTES = 512 << 10 };
  enter_scratch();
  CHECK(use_comma());
  setenv("MOONWARP_CACHE_MB", "0", 1);
  signal(SIGCHLD, SIG_IGN);
  pthread_attr_t small;
  pthread_t thread;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, STACK_BYTES);
  NEED(pthread_create(&thread, &small, compute, with_cuda ? "sim" : "cpu") == 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&small);
  fflush(stdout);
  _exit(failures > 0); // setlocale leaks
}

int main(void) {
  // QEMU 7 dies when the fork of a process with threads starts one.
  setenv("MOONWARP_THREADS", is_emulated() ? "1" : "3", 1);
  CHECK(await(spawn(odd_host, false)) == 0);
  forks("cpu");
  if (failures) return 1;
  need_cuda();
  CHECK(await(spawn(odd_host, true)) == 0);
  forks("cuda");
  return failures > 0;
}
