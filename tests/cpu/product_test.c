// Products on `cpu` in a host's process: beside the host's own OpenBLAS, and under its limits.
#include "embed/host.h"

#include <fenv.h>

static const char script[] = "local bytes = string.pack('f', 1):rep(512 * 512)\n"
                             "local m = mw.from_bytes('f32', bytes):reshape(512, 512)\n"
                             "function corner() return math.tointeger(m:matmul(m)[511][511]) end";

static char standin[4096];

static void shares_the_hosts_library(int unused) {
  (void)unused;
  void *library = dlopen(standin, RTLD_NOW);
  NEED(library);
  int (*threads)(void) = (int (*)(void))dlsym(library, "openblas_get_num_threads");
  ((void (*)(int))dlsym(library, "openblas_set_num_threads"))(5);
  mw_state *state = open_with("cpu", script);
  mw_value corner;
  CHECK(OK(state, mw_call(state, "corner", NULL, 0, &corner, 1)) && corner.integer == -1);
  CHECK(threads() == 5);
  dlclose(library);
  mw_close(state);
  CHECK(!dlopen(standin, RTLD_NOW | RTLD_NOLOAD));
}

static void loads_none_under_a_limit_on_memory(int unused) {
  (void)unused;
  mw_state *state = open_on("cpu", MW_RESTRICTED);
  OK(state, mw_set_limits(state, 0, 4 << 20, 0));
  CHECK(OK(state, run(state, script)) && ask(state, "corner") == 512);
  CHECK(!dlopen(standin, RTLD_NOW | RTLD_NOLOAD));
  mw_close(state);
}

// Each would take many minutes.
static void stops_at_the_time_limit(int unused) {
  (void)unused;
  mw_state *state = open_with("cpu", "one = mw.buffer('f32', {1}) long = 1 << 42");
  OK(state, mw_set_limits(state, 0, 0, 0.02));
  FAILS(state, run(state, "one:expand(64, long):matmul(one:expand(long, 64))"), MW_TIMED_OUT, NULL);
  FAILS(state, run(state, "one:expand(long):matmul(one:expand(long))"), MW_TIMED_OUT, NULL);
  OK(state, mw_set_limits(state, 0, 0, 0));
  OK(state, run(state, "assert(one:expand(9):matmul(one:expand(9)) == 9)"));
  mw_close(state);
}

static void rounds_to_nearest(int unused) {
  (void)unused;
  mw_state *state = open_with("cpu", "x = mw.buffer('f32', {1, 0x1p-15})");
  fesetround(FE_UPWARD);
  OK(state, run(state, "assert(x:matmul(x) == 1)"));
  mw_close(state);
}

static void multiplies(int unused) {
  (void)unused;
  mw_state *state = open_with("cpu", script);
  CHECK(ask(state, "corner") == 512);
  mw_close(state);
}

static void multiplies_after_fork(int unused) {
  multiplies(unused);
  fflush(stdout);
  _exit(failures > 0); // the parent's memory is no leak
}

// With the real library, if there is one.
static void forks_and_leaves_no_thread(int unused) {
  if (is_emulated()) return; // QEMU 7 dies when the fork of a process with threads starts one
  setenv("MOONWARP_BLAS", "libopenblas.so.0", 1);
  mw_state *state = open_with("cpu", script);
  CHECK(ask(state, "corner") == 512);
  CHECK(await(spawn(multiplies_after_fork, unused)) == 0 && ask(state, "corner") == 512);
  mw_close(state);
  for (int i = 0; i < 1000 && count_entries("/proc/self/task") > 1; i++) usleep(1000);
  CHECK(count_entries("/proc/self/task") == 1);
}

int main(void) {
  NEED(getenv("MOONWARP_TEST_BUILD"));
  snprintf(standin, sizeof standin, "%s/tests/cpu/lib/libopenblas.so.0",
           getenv("MOONWARP_TEST_BUILD"));
  setenv("MOONWARP_BLAS", standin, 1);
  void (*const tests[])(int) = {shares_the_hosts_library, loads_none_under_a_limit_on_memory,
                                stops_at_the_time_limit, rounds_to_nearest,
                                forks_and_leaves_no_thread};
  for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) CHECK(await(spawn(tests[i], 0)) == 0);
  return failures > 0;
}
