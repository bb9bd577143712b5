// Loads NVRTC into this process.
#include "toolchain/worker/worker.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
  const char *symbol;
  size_t offset;
} imports[] = {
#define CALL(name, parameters) {#name, offsetof(tc_nvrtc, name)},
#include "toolchain/nvrtc_calls.def"
};

// NVRTC opens its builtins by their bare name, which the linker finds in a private folder only if
// they are loaded already.
static void load_builtins(const worker_nvrtc *nvrtc) {
  const char *slash = strrchr(nvrtc->path, '/');
  if (!slash) return;
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - nvrtc->path),
           nvrtc->path, nvrtc->major, nvrtc->minor);
  dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static bool ask_version(worker_nvrtc *nvrtc) {
  const tc_nvrtc *calls = &nvrtc->calls;
  return calls->nvrtcVersion(&nvrtc->major, &nvrtc->minor) == 0 &&
         calls->nvrtcGetNumSupportedArchs(&nvrtc->arch_count) == 0 && nvrtc->arch_count >= 1 &&
         nvrtc->arch_count <= WORKER_MOST_ARCHS && calls->nvrtcGetSupportedArchs(nvrtc->archs) == 0;
}

bool worker_load(const char *name, worker_nvrtc *nvrtc, base_text *reason) {
  void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    base_text_add(reason, dlerror());
    return false;
  }
  struct link_map *map = NULL;
  if (dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0) name = map->l_name;
  if (!realpath(name, nvrtc->path)) snprintf(nvrtc->path, sizeof nvrtc->path, "%s", name);
  for (size_t i = 0; i < sizeof imports / sizeof *imports; i++) {
    void *function = dlsym(handle, imports[i].symbol);
    memcpy((char *)&nvrtc->calls + imports[i].offset, &function, sizeof function);
    if (function) continue;
    base_text_printf(reason, "%s has no %s", nvrtc->path, imports[i].symbol);
    return false;
  }
  if (!ask_version(nvrtc)) {
    base_text_printf(reason, "%s does not tell its version", nvrtc->path);
    return false;
  }
  load_builtins(nvrtc);
  return true;
}
