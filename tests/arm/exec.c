// Does what binfmt_misc would, with no privilege: a process that has this preloaded starts aarch64
// programs through QEMU. It is built for both processors, since each starts programs of the other.
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char QEMU[] = "/usr/bin/qemu-aarch64";

enum { MOST_WORDS = 1024, QEMU_WORDS = 3 };

typedef struct {
  const char *path;
  char *const *words;
  int kept; // a descriptor that QEMU inherits, or -1
  char kept_path[32];
  const char *room[QEMU_WORDS + MOST_WORDS + 1];
} command;

static bool is_for_arm(const char *path) {
  Elf64_Ehdr header;
  int file = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) return false;
  bool has_header = read(file, &header, sizeof header) == sizeof header;
  close(file);
  return has_header && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
         header.e_machine == EM_AARCH64;
}

// With too many words it is left as it is, and the kernel refuses it.
static void prepare(command *c, const char *path, char *const *words) {
  *c = (command){.path = path, .words = words, .kept = -1};
  int count = 0;
  while (words[count]) count++;
  if (count == 0 || count > MOST_WORDS || !strchr(path, '/') || !is_for_arm(path)) return;
  // A program in memory would be closed before QEMU could read it.
  static const char descriptors[] = "/proc/self/fd/";
  if (strncmp(path, descriptors, strlen(descriptors)) == 0) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    c->kept = fcntl(file, F_DUPFD, STDERR_FILENO + 1);
    close(file);
    snprintf(c->kept_path, sizeof c->kept_path, "%s%d", descriptors, c->kept);
    path = c->kept_path;
  }
  const char *start[QEMU_WORDS + 1] = {QEMU, "-0", words[0], path};
  memcpy((void *)c->room, (void *)start, sizeof start);
  for (int i = 1; i < count; i++) c->room[QEMU_WORDS + i] = words[i];
  c->path = QEMU;
  c->words = (char *const *)c->room;
}

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int execve(const char *path, char *const words[], char *const environment[]) {
  command c;
  prepare(&c, path, words);
  return NEXT(execve)(c.path, c.words, environment);
}

int execv(const char *path, char *const words[]) { return execve(path, words, environ); }

int execvp(const char *name, char *const words[]) {
  command c;
  prepare(&c, name, words);
  return NEXT(execvp)(c.path, c.words);
}

int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const words[],
                char *const environment[]) {
  command c;
  prepare(&c, path, words);
  int code = NEXT(posix_spawn)(child, c.path, actions, attributes, c.words, environment);
  if (c.kept >= 0) close(c.kept);
  return code;
}

#ifdef __aarch64__
// QEMU 7 accepts this advice and ignores it. Refusing it, as an old kernel does, tells the truth.
int madvise(void *start, size_t bytes, int advice) {
  if (advice != MADV_WIPEONFORK) return NEXT(madvise)(start, bytes, advice);
  errno = EINVAL;
  return -1;
}
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
