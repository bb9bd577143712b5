// NVIDIA's libraries and headers are found where pip puts them. The library here has a name of its
// own, so that no installed Toolkit can answer in its place.
#include "cuda/check.h"
#include "toolchain/library.h"

#include <dlfcn.h>
#include <sys/stat.h>

static const tc_library library = {"libwheel", "MOONWARP_TEST_WHEEL", "own_wheel"};
static char here[TC_PATH_SIZE / 2];

static const char *absolute(const char *path) {
  static char whole[TC_PATH_SIZE];
  snprintf(whole, sizeof whole, "%s/%s", here, path);
  return whole;
}

// Makes a file, which is a library whatever its name, and the folders above it.
static void install(const char *path) {
  char folder[TC_PATH_SIZE];
  for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
    snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
    mkdir(folder, 0700);
  }
  Dl_info any;
  NEED(dladdr(dlsym(dlopen("libm.so.6", RTLD_NOW), "j0"), &any));
  FILE *from = fopen(any.dli_fname, "rb"), *to = fopen(path, "wb");
  NEED(from && to);
  for (int byte; (byte = getc(from)) != EOF;) putc(byte, to);
  NEED(fclose(from) == 0 && fclose(to) == 0 && chmod(path, 0700) == 0);
}

static tc_cache_key search_key(void) {
  tc_cache_key key = {0};
  tc_library_add_search(&library, &key);
  return key;
}

// Sets the variable, and installs the library. That must be the one chosen, and the cache must
// know.
static void prefers(const char *variable, const char *value, const char *path) {
  char found[TC_PATH_SIZE] = "";
  base_error error;
  setenv(variable, value, 1);
  tc_cache_key before = search_key();
  install(path);
  CHECK(search_key().low != before.low);
  CHECK(tc_library_open(&library, found, &error));
  if (!CHECK(strcmp(found, absolute(path)) == 0)) printf("%s gave '%s'\n", variable, found);
}

#define PACKAGES "/lib/python3.12/site-packages/nvidia/"
#define IN_13 "cu13/lib/libwheel.so.13"
#define IN_12 "own_wheel/lib/libwheel.so.12"

// Each place in turn goes before those that came earlier.
static void libraries(void) {
  char found[TC_PATH_SIZE], list[2 * TC_PATH_SIZE];
  base_error error;
  install("relative/nvidia/" IN_13);
  setenv("PYTHONPATH", "relative", 1);
  CHECK(!tc_library_open(&library, found, &error) && strstr(error.message, "were not found"));

  prefers("HOME", absolute("home"), "home/.local" PACKAGES IN_12);
  prefers("HOME", absolute("home"), "home/.local" PACKAGES IN_13);
  install("debian/bin/python3");
  snprintf(list, sizeof list, "/nowhere::%s:/usr/bin", absolute("debian/bin"));
  prefers("PATH", list, "debian/lib/python3/dist-packages/nvidia/" IN_12);
  prefers("CONDA_PREFIX", absolute("conda"), "conda" PACKAGES IN_13);
  prefers("VIRTUAL_ENV", absolute("my env[1]{a,b}"), "my env[1]{a,b}" PACKAGES IN_13);
  snprintf(list, sizeof list, "/nowhere:%s", absolute("target"));
  prefers("PYTHONPATH", list, "target/nvidia/" IN_13);
  prefers("CUDA_HOME", absolute("toolkit"), "toolkit/lib64/libwheel.so.12");
}

static void headers(void) {
  char folders[TC_HEADER_FOLDERS][TC_PATH_SIZE];
  install("target/nvidia/cu13/include/cuda_fp16.h");
  install("target/nvidia/cu13/include/cccl/cub/cub.cuh");
  CHECK(tc_library_headers(absolute("target/nvidia/" IN_13), folders) == 2);
  CHECK(strstr(folders[0], "/target/") && strstr(folders[1], "/include/cccl"));

  install("old/" IN_12);
  install("old/cuda_runtime/include/cuda_fp16.h");
  install("old/cuda_cccl/include/nv/target");
  install("old/cuda_nvcc/include/crt/mma.h");
  CHECK(tc_library_headers(absolute("old/" IN_12), folders) == 3);
  CHECK(strstr(folders[1], "cuda_cccl") && strstr(folders[2], "cuda_nvcc"));
}

int main(void) {
  enter_scratch();
  NEED(getcwd(here, sizeof here));
  libraries();
  headers();
  return failures > 0;
}
