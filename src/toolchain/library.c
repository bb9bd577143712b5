// The search for the CUDA Toolkit's libraries and headers.
#include "toolchain/library.h"

#include "toolchain/scratch.h"
#include "toolchain/wheels.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

// In order of preference, and before pip's wheels. The place with neither field is the dynamic
// linker's own search.
static const struct {
  const char *variable, *folder;
} places[] = {
    {"CUDA_HOME", NULL}, {"CUDA_PATH", NULL},       {"CONDA_PREFIX", NULL},
    {NULL, NULL},        {NULL, "/usr/local/cuda"}, {NULL, "/opt/cuda"},
};
static const char *const subfolders[] = {"lib64", "lib"};
static const int majors[] = {13, 12};

enum { PER_PLACE = COUNT(subfolders) * COUNT(majors), CANDIDATES = COUNT(places) * PER_PLACE };

static const char *setting(const char *variable) {
  const char *value = getenv(variable);
  return value && *value ? value : NULL;
}

// CUDA 13's wheels share one folder, and each of CUDA 12's has its own.
static bool wheel_candidate(const tc_library *library, const glob_t *wheels, int n,
                            char path[TC_PATH_SIZE]) {
  int major = majors[n % COUNT(majors)];
  return snprintf(path, TC_PATH_SIZE, "%s/%s/lib/%s.so.%d", wheels->gl_pathv[n / COUNT(majors)],
                  major == 13 ? "cu13" : library->wheel, library->stem, major) < TC_PATH_SIZE;
}

static int count_candidates(const glob_t *wheels) {
  return CANDIDATES + (int)wheels->gl_pathc * COUNT(majors);
}

// The nth path to try, or false if that one does not apply. They are numbered by place, then by
// version, then by subfolder, and the wheels come after all the places.
static bool candidate(const tc_library *library, const glob_t *wheels, int n,
                      char path[TC_PATH_SIZE]) {
  if (n >= CANDIDATES) return wheel_candidate(library, wheels, n - CANDIDATES, path);
  const char *variable = places[n / PER_PLACE].variable, *root = places[n / PER_PLACE].folder;
  int major = majors[n % PER_PLACE / COUNT(subfolders)], subfolder = n % COUNT(subfolders);
  if (!variable && !root)
    return subfolder == 0 && snprintf(path, TC_PATH_SIZE, "%s.so.%d", library->stem, major) > 0;
  if (variable) root = setting(variable);
  return root && snprintf(path, TC_PATH_SIZE, "%s/%s/%s.so.%d", root, subfolders[subfolder],
                          library->stem, major) < TC_PATH_SIZE;
}

// A bare name is the dynamic linker's to find.
static bool is_file(const char *name) { return strchr(name, '/') && access(name, F_OK) == 0; }

// A bare name that is not found is no news, but a file that is refused is.
bool tc_library_search(const tc_library *library,
                       bool (*accept)(const char *name, void *user, base_error *error), void *user,
                       base_error *error) {
  const char *chosen = setting(library->variable);
  if (chosen)
    return accept(chosen, user, error) ||
           base_fail(error, error->status, "%s: %s", library->variable, error->message);
  base_fail(error, BASE_UNAVAILABLE, "%s.so.13 and %s.so.12 were not found", library->stem,
            library->stem);
  bool found = false;
  glob_t wheels;
  tc_wheel_folders(&wheels);
  for (int n = 0; !found && n < count_candidates(&wheels); n++) {
    char name[TC_PATH_SIZE];
    base_error refusal;
    if (!candidate(library, &wheels, n, name) || (strchr(name, '/') && !is_file(name))) continue;
    found = accept(name, user, &refusal);
    if (!found && (is_file(name) || refusal.status != BASE_UNAVAILABLE)) *error = refusal;
  }
  globfree(&wheels);
  return found;
}

void tc_library_path(void *handle, const char *name, char path[TC_PATH_SIZE]) {
  struct link_map *map = NULL;
  char real[TC_CACHE_PATH_SIZE];
  if (dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0) name = map->l_name;
  if (realpath(name, real)) name = real;
  snprintf(path, TC_PATH_SIZE, "%.*s", TC_PATH_SIZE - 1, name);
}

typedef struct {
  void *handle;
  char *path;
} opened;

static bool open_file(const char *name, void *user, base_error *error) {
  opened *library = user;
  library->handle = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library->handle) return base_fail(error, BASE_UNAVAILABLE, "%s", dlerror());
  tc_library_path(library->handle, name, library->path);
  return true;
}

void *tc_library_open(const tc_library *library, char path[TC_PATH_SIZE], base_error *error) {
  opened result = {NULL, path};
  tc_library_search(library, open_file, &result, error);
  return result.handle;
}

// The linker lists our RPATH, LD_LIBRARY_PATH, our RUNPATH and then the system's folders, which
// start with /lib or a subfolder of it, and which its cache goes before. The caller frees the list,
// which is NULL if it cannot be had.
static Dl_serinfo *list_own_path(void) {
  Dl_info symbol;
  Dl_serinfo measured;
  void *self = NULL;
  if (!dladdr1(places, &symbol, &self, RTLD_DL_LINKMAP) ||
      dlinfo(self, RTLD_DI_SERINFOSIZE, &measured) != 0)
    return NULL;
  Dl_serinfo *list = malloc(sizeof measured + measured.dls_size);
  if (!list) return NULL;
  *list = measured;
  if (dlinfo(self, RTLD_DI_SERINFO, list) == 0) return list;
  free(list);
  return NULL;
}

static bool is_in(const char *folder, size_t length, const char *name, char path[TC_PATH_SIZE]) {
  return snprintf(path, TC_PATH_SIZE, "%.*s/%s", (int)length, folder, name) < TC_PATH_SIZE &&
         is_file(path);
}

static bool is_listed(const Dl_serinfo *list, bool with_system, const char *name,
                      char path[TC_PATH_SIZE]) {
  const Dl_serpath *folders = list->dls_serpath;
  for (unsigned i = 0; i < list->dls_cnt; i++) {
    const char *folder = folders[i].dls_name;
    if (!with_system && strncmp(folder, "/lib", 4) == 0) break;
    if (is_in(folder, strlen(folder), name, path)) return true;
  }
  return false;
}

static bool on_own_path(const char *name, char path[TC_PATH_SIZE]) {
  Dl_serinfo *list = list_own_path();
  bool found = list && is_listed(list, false, name, path);
  free(list);
  return found;
}

// The variable may have changed since this process started, and another would see it as it is now.
static bool may_be_in_variable(const char *name) {
  char path[TC_PATH_SIZE];
  for (const char *at = setting("LD_LIBRARY_PATH"); at;) {
    size_t length = strcspn(at, ":;");
    if (memchr(at, '$', length) || is_in(length ? at : ".", length ? length : 1, name, path))
      return true;
    at = at[length] ? at + length + 1 : NULL;
  }
  return false;
}

bool tc_library_may_exist(const char *name) {
  if (strchr(name, '/')) return strchr(name, '$') || is_file(name) || errno != ENOENT;
  char path[TC_PATH_SIZE];
  base_text cache = {0};
  Dl_serinfo *list = list_own_path();
  bool may = !list || is_listed(list, true, name, path) || may_be_in_variable(name) ||
             !tc_read_file("/etc/ld.so.cache", &cache) || !cache.length ||
             memmem(cache.data, cache.length, name, strlen(name));
  base_text_free(&cache);
  free(list);
  return may;
}

bool tc_library_in_host(const char *name, char path[TC_PATH_SIZE]) {
  void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (!handle) return on_own_path(name, path);
  tc_library_path(handle, name, path);
  dlclose(handle);
  return true;
}

// Adds the candidates from `first` on, and says whether any is a file that exists.
static bool add_candidates(const tc_library *library, const glob_t *wheels, int first,
                           tc_cache_key *key) {
  bool installed = false;
  for (int n = first; n < count_candidates(wheels); n++) {
    char name[TC_PATH_SIZE];
    if (!candidate(library, wheels, n, name)) continue;
    tc_cache_key_add_file(key, name);
    installed = installed || is_file(name);
  }
  return installed;
}

void tc_library_add_search(const tc_library *library, tc_cache_key *key) {
  const char *chosen = setting(library->variable);
  tc_cache_key_add_string(key, library->stem);
  tc_cache_key_add_string(key, getenv("LD_LIBRARY_PATH"));
  tc_cache_key_add_file(key, "/etc/ld.so.cache");
  if (chosen) {
    tc_cache_key_add_file(key, chosen);
    return;
  }
  // Every compilation asks this, so wheels are listed only where nothing goes before them.
  glob_t wheels = {0};
  if (add_candidates(library, &wheels, 0, key)) return;
  tc_wheel_folders(&wheels);
  add_candidates(library, &wheels, CANDIDATES, key);
  globfree(&wheels);
}

static bool has_headers(const char *root, int length, const char *rest, char folder[TC_PATH_SIZE]) {
  char probe[TC_PATH_SIZE + 16];
  if (snprintf(folder, TC_PATH_SIZE, "%.*s/%s", length, root, rest) >= TC_PATH_SIZE) return false;
  snprintf(probe, sizeof probe, "%s/cuda_fp16.h", folder);
  return access(probe, R_OK) == 0;
}

static bool find_headers(const char *path, char folder[TC_PATH_SIZE]) {
  // The layouts of the Toolkit and CUDA 13's wheels, of conda, of Debian and of CUDA 12's Python
  // wheels.
  static const char *const beside[] = {"../include",
#ifdef __aarch64__
                                       "../targets/sbsa-linux/include",    // servers, as Grace
                                       "../targets/aarch64-linux/include", // Jetson
#else
                                       "../targets/x86_64-linux/include",
#endif
                                       "../../include", "../../cuda_runtime/include"};
  const char *slash = strrchr(path, '/');
  for (int i = 0; slash && i < COUNT(beside); i++)
    if (has_headers(path, (int)(slash - path), beside[i], folder)) return true;
  for (int i = 0; i < COUNT(places); i++) {
    const char *root = places[i].variable ? setting(places[i].variable) : places[i].folder;
    if (root && has_headers(root, (int)strlen(root), "include", folder)) return true;
  }
  return false;
}

int tc_library_headers(const char *path, char folders[TC_HEADER_FOLDERS][TC_PATH_SIZE]) {
  // CUDA 13 has CUB and libcu++ in a subfolder. In CUDA 12's wheels they and crt/ lie apart.
  static const char *const others[TC_HEADER_FOLDERS - 1] = {"cccl", "../../cuda_cccl/include",
                                                            "../../cuda_nvcc/include"};
  char first[TC_PATH_SIZE];
  if (!find_headers(path, first)) return 0;
  memcpy(folders[0], first, sizeof first);
  int count = 1;
  for (int i = 0; i < COUNT(others); i++)
    count += snprintf(folders[count], TC_PATH_SIZE, "%s/%s", first, others[i]) < TC_PATH_SIZE &&
             access(folders[count], R_OK) == 0;
  return count;
}

const char *tc_library_import(void *handle, const tc_import *imports, size_t count, void *table) {
  const char *missing = NULL;
  for (size_t i = 0; i < count; i++) {
    void *function = dlsym(handle, imports[i].symbol);
    memcpy((char *)table + imports[i].offset, &function, sizeof function);
    if (!function && !imports[i].optional && !missing) missing = imports[i].symbol;
  }
  return missing;
}
