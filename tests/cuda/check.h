// What the C tests of the cache and of CUDA share: checks that go on past a failure, and files.
#ifndef CUDA_CHECK_H
#define CUDA_CHECK_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77 };

static int failures;

static inline bool check(bool ok, const char *text, const char *file, int line) {
  if (!ok) printf("%s:%d: failed: %s\n", file, line, text);
  failures += !ok;
  return ok;
}

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)

// Ends the test when what follows depends on the condition.
#define NEED(condition)                                                                            \
  do {                                                                                             \
    if (!(condition)) exit(!check(false, #condition, __FILE__, __LINE__));                         \
  } while (0)

// Runs `body` in a new process, which exits with 0 unless a check fails there.
static inline pid_t spawn(void (*body)(int), int argument) {
  fflush(NULL);
  pid_t child = fork();
  NEED(child >= 0);
  if (child > 0) return child;
  failures = 0;
  body(argument);
  exit(failures > 0);
}

// A child sets this when it holds memory that only its parent may free. LeakSanitizer asks at exit.
__attribute__((weak)) int holds_parents_memory;
__attribute__((weak, visibility("default"))) int __lsan_is_turned_off(void) {
  return holds_parents_memory;
}

// Its exit status, or 128 and its signal.
static inline int await(pid_t child) {
  int status = 0;
  NEED(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// Moves to a new, empty folder.
static inline void enter_scratch(void) {
  char folder[4096];
  const char *parent = getenv("TMPDIR");
  snprintf(folder, sizeof folder, "%s/moonwarp.XXXXXX", parent ? parent : "/tmp");
  NEED(mkdtemp(folder) && chdir(folder) == 0);
}

// Has the `cuda` device use the stand-in driver, or skips the test.
static inline void need_standin(void) {
  char path[4096];
  const char *build = getenv("MOONWARP_TEST_BUILD");
  snprintf(path, sizeof path, "%s/tests/standin/libcuda.so", build ? build : "build");
  if (access(path, R_OK) != 0) {
    puts("the stand-in driver needs cuda.h");
    exit(SKIPPED);
  }
  unsetenv("MOONWARP_TEST_GPU");
  setenv("MOONWARP_DRIVER", path, 1);
  setenv("MOONWARP_CUBLAS", path, 1);
}

// Whether `cuda` is a real GPU: tests/run.lua found one, and need_standin has not been called.
static inline bool has_gpu(void) { return getenv("MOONWARP_TEST_GPU") != NULL; }

// Whether QEMU is running this, as in `make test-arm`.
static inline bool is_emulated(void) { return getenv("MOONWARP_TEST_EMULATED") != NULL; }

// Leaves the `cuda` device on the real driver where there is one, and else is need_standin.
static inline void need_driver(void) {
  if (!has_gpu()) need_standin();
}

// Sets a function pointer to `symbol`, in the driver that the `cuda` device will load.
static inline void import(void *function, const char *symbol) {
  const char *path = getenv("MOONWARP_DRIVER");
  void *driver = dlopen(path && *path ? path : "libcuda.so.1", RTLD_NOW);
  void *found = driver ? dlsym(driver, symbol) : NULL;
  NEED(found);
  memcpy(function, &found, sizeof found);
}

#endif
