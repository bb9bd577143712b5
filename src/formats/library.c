// Loads a library of a file format.
#include "formats/library.h"

#include <dlfcn.h>

bool format_library_load(const format_library *library, void *calls, base_error *error) {
  enum { FLAGS = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE };
  void *handle = dlopen(library->files[0], FLAGS);
  if (!handle && library->files[1]) handle = dlopen(library->files[1], FLAGS);
  if (!handle)
    return base_fail(error, BASE_UNAVAILABLE, "cannot load %s; install the package %s (%s)",
                     library->name, library->package, dlerror());
  const char *missing = tc_library_import(handle, library->imports, library->import_count, calls);
  dlclose(handle);
  return !missing || base_fail(error, BASE_UNAVAILABLE, "%s has no %s; update the package %s",
                               library->name, missing, library->package);
}
