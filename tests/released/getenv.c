// A library to preload. It prints "getenv NAME" on standard error for each variable that is read.
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// The programs that this one starts are not watched.
__attribute__((constructor)) static void leave_children_alone(void) { unsetenv("LD_PRELOAD"); }

// A sanitizer asks for its options before its own wrappers work, so this calls none of libc's
// functions that it wraps.
__attribute__((visibility("default"))) char *getenv(const char *name) {
  char line[256] = "getenv ";
  size_t start = sizeof "getenv " - 1, length = 0;
  for (; name[length] && start + length + 1 < sizeof line; length++)
    line[start + length] = name[length];
  line[start + length] = '\n';
  syscall(SYS_write, STDERR_FILENO, line, start + length + 1);

  for (char **entry = environ; entry && *entry; entry++) {
    size_t same = 0;
    while (name[same] && name[same] == (*entry)[same]) same++;
    if (!name[same] && (*entry)[same] == '=') return *entry + same + 1;
  }
  return NULL;
}
