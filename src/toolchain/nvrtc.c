// Finds and loads NVRTC. What it is and where it lies is cached, so that a run whose kernels are
// all in the cache never maps its hundred megabytes.
#include "toolchain/library.h"
#include "toolchain/nvrtc_api.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const tc_library library = {"libnvrtc", "MOONWARP_NVRTC", "cuda_nvrtc"};

static const tc_import imports[] = {
#define CALL(name, parameters) {#name, offsetof(tc_nvrtc, name), false},
#include "toolchain/nvrtc_calls.def"
};

static bool unavailable(base_error *error) {
  return base_fail(
      error, BASE_UNAVAILABLE,
      "NVRTC is not available (%s); install the CUDA Toolkit, conda-forge's "
      "cuda-nvrtc or pip's nvidia-cuda-nvrtc, or set MOONWARP_NVRTC to the path of libnvrtc.so",
      error->message);
}

static bool import(void *handle, const char *path, tc_nvrtc *nvrtc, base_error *error) {
  const char *missing = tc_library_import(handle, imports, sizeof imports / sizeof *imports, nvrtc);
  dlclose(handle);
  if (!missing) return true;
  base_fail(error, BASE_UNAVAILABLE, "%s has no %s", path, missing);
  return unavailable(error);
}

static bool ask_library(tc_nvrtc_info *info, base_error *error) {
  tc_nvrtc nvrtc;
  void *handle = tc_library_open(&library, info->path, error);
  if (!handle) return unavailable(error);
  if (!import(handle, info->path, &nvrtc, error)) return false;
  if (nvrtc.nvrtcVersion(&info->major, &info->minor) ||
      nvrtc.nvrtcGetNumSupportedArchs(&info->arch_count) || info->arch_count < 1 ||
      info->arch_count > (int)(sizeof info->archs / sizeof *info->archs) ||
      nvrtc.nvrtcGetSupportedArchs(info->archs)) {
    base_fail(error, BASE_UNAVAILABLE, "%s does not tell its version", info->path);
    return unavailable(error);
  }
  return true;
}

typedef struct {
  tc_nvrtc_info info;
  tc_cache_key file;
} remembered;

static tc_cache_key identify(const char *path) {
  tc_cache_key key = {0};
  tc_cache_key_add_file(&key, path);
  return key;
}

static bool recall(tc_cache_key search, tc_nvrtc_info *info) {
  size_t size;
  remembered *entry = tc_cache_get(search, &size);
  bool valid = entry && size == sizeof *entry;
  if (valid) {
    tc_cache_key file = identify(entry->info.path);
    valid = file.low == entry->file.low && file.high == entry->file.high;
  }
  if (valid) *info = entry->info;
  free(entry);
  return valid;
}

bool tc_nvrtc_describe(tc_nvrtc_info *info, base_error *error) {
  tc_cache_key search = {0};
  tc_library_add_search(&library, &search);
  if (recall(search, info)) return true;
  remembered entry;
  memset(&entry, 0, sizeof entry);
  if (!ask_library(&entry.info, error)) return false;
  entry.file = identify(entry.info.path);
  tc_cache_put(search, &entry, sizeof entry);
  *info = entry.info;
  return true;
}

// NVRTC opens its builtins by their bare name, which the linker finds in a private folder only if
// they are loaded already.
static void load_builtins(const tc_nvrtc_info *info) {
  const char *slash = strrchr(info->path, '/');
  if (!slash) return;
  char path[TC_PATH_SIZE + 64];
  snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - info->path),
           info->path, info->major, info->minor);
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle) dlclose(handle);
}

bool tc_nvrtc_load(const tc_nvrtc_info *info, tc_nvrtc *nvrtc, base_error *error) {
  void *handle = dlopen(info->path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!handle) {
    base_fail(error, BASE_UNAVAILABLE, "%s", dlerror());
    return unavailable(error);
  }
  load_builtins(info);
  return import(handle, info->path, nvrtc, error);
}
