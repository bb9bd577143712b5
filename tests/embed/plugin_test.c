// The shared library is loaded, used and unloaded a hundred times, and leaves nothing behind.
#include "embed/host.h"

#include <malloc.h>

enum { CYCLES = 100, WARM_UP = 5, SLACK_BYTES = 8 << 10 };

static const char script[] =
    "local mw = require 'moonwarp'\n"
    "local x = mw.zeros('i32', mw.device().kind == 'cpu' and 1 << 18 or 256)\n"
    "mw.kernel(function(b) b[mw.global_x()] = 7 end):launch({cover = #x}, x)\n"
    "assert(x[#x - 1] == 7)";

#define IMPORT(name)                                                                               \
  __typeof__(name) *(name);                                                                        \
  void *name##_address = dlsym(library, #name);                                                    \
  NEED(name##_address);                                                                            \
  memcpy(&(name), &name##_address, sizeof(name))

static void cycle(const char *path, const char *device) {
  void *library = dlopen(path, RTLD_NOW);
  NEED(library);
  IMPORT(mw_open);
  IMPORT(mw_use);
  IMPORT(mw_set_limits);
  IMPORT(mw_load);
  IMPORT(mw_close);
  mw_state *state;
  NEED(mw_open(0, &state) == MW_OK && mw_use(state, device) == MW_OK);
  NEED(mw_set_limits(state, 0, 0, 600) == MW_OK);
  NEED(mw_load(state, "plugin", script, sizeof script - 1) == MW_OK);
  mw_close(state);
  NEED(dlclose(library) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
}

// Those of files: under a sanitizer, the rest come and go.
static int count_mappings(void) {
  char line[1024];
  int count = 0;
  FILE *maps = fopen("/proc/self/maps", "r");
  NEED(maps);
  while (fgets(line, sizeof line, maps)) count += strchr(line, '/') != NULL;
  fclose(maps);
  return count;
}

// A thread stays listed for a moment after it has been joined.
static bool has_threads(int count) {
  for (int tries = 0; tries < 5000 && count_entries("/proc/self/task") > count; tries++)
    usleep(1000);
  return count_entries("/proc/self/task") == count;
}

static void cycles(const char *device) {
  char path[4096];
  const char *build = getenv("MOONWARP_TEST_BUILD");
  snprintf(path, sizeof path, "%s/libmoonwarp.so", build ? build : "build");
  // A real driver starts threads of its own when it is first used, and has its own use of the heap.
  bool real_driver = has_gpu() && strcmp(device, "cuda") == 0;
  if (real_driver) cycle(path, device);
  int threads = count_entries("/proc/self/task");
  for (int i = 0; i < WARM_UP; i++) cycle(path, device);
  int files = count_entries("/proc/self/fd"), mappings = count_mappings();
  size_t heap = mallinfo2().uordblks; // 0 under ASan, which finds leaks itself
  for (int i = 0; i < CYCLES; i++) cycle(path, device);
  CHECK(has_threads(threads));
  CHECK(count_entries("/proc/self/fd") == files && count_mappings() == mappings);
  if (!real_driver && !CHECK(mallinfo2().uordblks < heap + SLACK_BYTES))
    printf("%s: %zu bytes more\n", device, mallinfo2().uordblks - heap);
}

// As a host that uses the GPU does. Making a context for each cycle would take a minute.
static void hold_context(void) {
  int (*init)(unsigned), (*retain)(void **context, int device);
  void *context;
  import(&init, "cuInit");
  import(&retain, "cuDevicePrimaryCtxRetain");
  NEED(init(0) == 0 && retain(&context, 0) == 0);
}

int main(int argc, char **argv) {
  // Blocks in malloc's cache for each thread would count as in use.
  if (argc == 1) {
    setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1);
    NEED(execv(argv[0], (char *[]){argv[0], "again", NULL}) == 0);
  }
  setenv("MOONWARP_THREADS", "3", 1);
  cycles("cpu");
  if (failures) return 1;
  need_driver();
  if (!getenv("MOONWARP_TEST_NVRTC")) {
    puts("NVRTC is not installed");
    return SKIPPED;
  }
  if (has_gpu()) hold_context();
  cycles("cuda");
  return failures > 0;
}
