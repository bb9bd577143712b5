// Which libraries are known to be absent without a process that tries to load them.
#include "toolchain/library.h"

#include "cuda/check.h"
#include "toolchain/scratch.h"

int main(void) {
  enter_scratch();
  base_error error;
  NEED(tc_write_file("libhere.so.1", "", 0, &error));
  CHECK(tc_library_may_exist("./libhere.so.1") && !tc_library_may_exist("./libgone.so.1"));
  CHECK(tc_library_may_exist("$ORIGIN/libgone.so.1") && tc_library_may_exist("libc.so.6"));
  bool has_list = access("/etc/ld.so.cache", R_OK) == 0;
  setenv("LD_LIBRARY_PATH", "/nowhere:/", 1);
  CHECK(tc_library_may_exist("libhere.so.1") == !has_list);
  static const char *const paths[] = {".", "/nowhere:.", "/nowhere;./", ":/", "/:", "/::/", "$LIB"};
  for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
    setenv("LD_LIBRARY_PATH", paths[i], 1);
    CHECK(tc_library_may_exist("libhere.so.1"));
  }
  return failures > 0;
}
