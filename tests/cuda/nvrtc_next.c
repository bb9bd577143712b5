// A library that is the installed NVRTC in all but its version, which is one minor version later.
// Every other function is found in the real one, which it is linked against.
#include <dlfcn.h>
#include <string.h>

__attribute__((visibility("default"))) int nvrtcVersion(int *major, int *minor) {
  void *found = dlsym(RTLD_NEXT, "nvrtcVersion");
  int (*real)(int *, int *);
  memcpy(&real, &found, sizeof real);
  int result = real(major, minor);
  ++*minor;
  return result;
}
