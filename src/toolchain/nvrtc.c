// Finds NVRTC. What it is and where it lies is cached, so that a run whose kernels are all in the
// cache starts no process for it. Nor does a machine that has none.
#include "toolchain/nvrtc.h"

#include "toolchain/library.h"
#include "toolchain/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const tc_library library = {"libnvrtc", "MOONWARP_NVRTC", "cuda_nvrtc"};

bool tc_nvrtc_unavailable(base_error *error, const char *reason) {
  return base_fail(
      error, BASE_UNAVAILABLE,
      "NVRTC is not available (%s); install the CUDA Toolkit, conda-forge's "
      "cuda-nvrtc or pip's nvidia-cuda-nvrtc, or set MOONWARP_NVRTC to the path of libnvrtc.so",
      reason);
}

static bool read_description(tc_reader reply, tc_nvrtc_info *info, base_error *error) {
  const char *problem = tc_get_string(&reply);
  if (*problem) return base_fail(error, BASE_UNAVAILABLE, "%s", problem);
  snprintf(info->path, sizeof info->path, "%s", tc_get_string(&reply));
  info->major = (int)tc_get_number(&reply);
  info->minor = (int)tc_get_number(&reply);
  uint64_t count = tc_get_number(&reply), room = sizeof info->archs / sizeof *info->archs;
  info->arch_count = (int)(count < room ? count : room);
  for (int i = 0; i < info->arch_count; i++) info->archs[i] = (int)tc_get_number(&reply);
  return true;
}

static bool ask_library(const char *name, void *info, base_error *error) {
  char path[TC_PATH_SIZE];
  if (!strchr(name, '/') && tc_library_in_host(name, path)) name = path;
  if (!tc_library_may_exist(name))
    return base_fail(error, BASE_UNAVAILABLE,
                     "%s: cannot open shared object file: No such file or directory", name);
  base_text request = {0}, reply = {0};
  tc_put_number(&request, TC_DESCRIBE);
  tc_put_string(&request, name);
  bool ok = tc_ask_server(&request, ".", NULL, (tc_waiter){0}, &reply, error) &&
            read_description(tc_read(&reply), info, error);
  if (!ok && error->status == BASE_COMPILE)
    base_fail(error, BASE_UNAVAILABLE, "while %s was loaded, %s", name, error->message);
  base_text_free(&request);
  base_text_free(&reply);
  return ok;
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
  valid = valid && tc_cache_key_equal(identify(entry->info.path), entry->file);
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
  if (!tc_library_search(&library, ask_library, &entry.info, error))
    return error->status == BASE_UNAVAILABLE && tc_nvrtc_unavailable(error, error->message);
  entry.file = identify(entry.info.path);
  tc_cache_put(search, &entry, sizeof entry);
  *info = entry.info;
  return true;
}
