// The places where Python's environments keep their packages.
#include "toolchain/wheels.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define UNDER_PREFIX "/lib{,64}/python3*/{site,dist}-packages/nvidia"

// Only an absolute folder counts, so that no library is loaded from wherever a script is run.
static void search(glob_t *found, const char *folder, size_t length, const char *pattern) {
  if (length == 0 || *folder != '/') return;
  base_text whole = {0};
  for (size_t i = 0; i < length; i++)
    base_text_printf(&whole, "%s%c", strchr("\\*?[]{},", folder[i]) ? "\\" : "", folder[i]);
  base_text_printf(&whole, "%s", pattern);
  if (!whole.failed) glob(whole.data, GLOB_BRACE | GLOB_APPEND, NULL, found);
  base_text_free(&whole);
}

static const char *setting(const char *variable) {
  const char *value = getenv(variable);
  return value ? value : "";
}

static void search_variable(glob_t *found, const char *variable, const char *pattern) {
  search(found, setting(variable), strlen(setting(variable)), pattern);
}

static const char *next_in_list(const char *list) {
  list += strcspn(list, ":");
  return *list ? list + 1 : list;
}

static bool has_python(const char *folder, size_t length) {
  base_text path = {0};
  base_text_printf(&path, "%.*s/python3", (int)length, folder);
  bool has = !path.failed && access(path.data, X_OK) == 0;
  base_text_free(&path);
  return has;
}

// The environments of this program, which may be a Python, and of the first Python on the PATH.
static void search_programs(glob_t *found) {
  const char *program = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
  const char *slash = program ? strrchr(program, '/') : NULL, *path = setting("PATH");
  if (slash) search(found, program, (size_t)(slash - program), "/.." UNDER_PREFIX);
  while (*path && !has_python(path, strcspn(path, ":"))) path = next_in_list(path);
  search(found, path, strcspn(path, ":"), "/.." UNDER_PREFIX);
}

void tc_wheel_folders(glob_t *found) {
  *found = (glob_t){0};
  for (const char *list = setting("PYTHONPATH"); *list; list = next_in_list(list))
    search(found, list, strcspn(list, ":"), "/nvidia");
  search_variable(found, "VIRTUAL_ENV", UNDER_PREFIX);
  search_variable(found, "CONDA_PREFIX", UNDER_PREFIX);
  search_programs(found);
  search_variable(found, "HOME", "/.local" UNDER_PREFIX);
  search(found, "/usr", strlen("/usr"), "{/local,}" UNDER_PREFIX);
}
