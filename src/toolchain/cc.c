// Runs the C compiler and loads what it makes.
#include "toolchain/cc.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATH_SIZE = TC_CACHE_PATH_SIZE, MAX_WORDS = 96, MAX_EXTRA_WORDS = 64 };

static const char MARCH[] = "-march="; // which the target's arch completes

// The generated code fuses products and sums itself, so a result never depends on which loop a
// thread happened to run in.
static const char *const FLAGS[] = {"-O2",
                                    "-std=gnu11",
                                    "-ftree-vectorize",
                                    MARCH,
#if defined(__x86_64__)
                                    "-mprefer-vector-width=512",
#endif
                                    "-ffp-contract=off",
                                    "-fno-builtin",
                                    "-fno-math-errno",
                                    "-fno-trapping-math",
                                    "-fno-strict-aliasing",
                                    "-fno-stack-protector",
                                    "-fno-asynchronous-unwind-tables",
                                    "-fsigned-char",
                                    "-fPIC",
                                    "-w",
                                    "-pipe",
                                    "-shared",
                                    "-nostdlib"};

typedef struct {
  char compiler[PATH_SIZE], march[64], extra[2048];
  const char *words[MAX_WORDS];
  int count;
} command;

typedef struct {
  char folder[PATH_SIZE - 16], source[PATH_SIZE], library[PATH_SIZE], log[PATH_SIZE];
} workspace;

static bool is_program(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool search_path(const char *name, char path[PATH_SIZE]) {
  if (strchr(name, '/'))
    return snprintf(path, PATH_SIZE, "%s", name) < PATH_SIZE && is_program(path);
  const char *folders = getenv("PATH");
  if (!folders) folders = "/usr/bin:/bin";
  while (*folders) {
    int length = (int)strcspn(folders, ":");
    if (length && snprintf(path, PATH_SIZE, "%.*s/%s", length, folders, name) < PATH_SIZE &&
        is_program(path))
      return true;
    folders += length + (folders[length] == ':');
  }
  return false;
}

bool tc_cc_find(char path[PATH_SIZE], base_error *error) {
  const char *chosen = getenv("MOONWARP_CC");
  if (chosen && *chosen)
    return search_path(chosen, path) ||
           base_fail(error, BASE_UNAVAILABLE,
                     "the cpu device needs a C compiler, and MOONWARP_CC ('%s') is not a program",
                     chosen);
  return search_path("cc", path) || search_path("gcc", path) || search_path("clang", path) ||
         base_fail(error, BASE_UNAVAILABLE,
                   "the cpu device needs a C compiler, and there is no cc, gcc or clang on the "
                   "PATH: install one, or name one in MOONWARP_CC");
}

// Adds the words of MOONWARP_CFLAGS. False if there is no room for them.
static bool add_extra_flags(command *line) {
  const char *extra = getenv("MOONWARP_CFLAGS");
  if (!extra) return true;
  if (snprintf(line->extra, sizeof line->extra, "%s", extra) >= (int)sizeof line->extra)
    return false;
  int most = line->count + MAX_EXTRA_WORDS;
  for (char *rest = line->extra, *word; (word = strtok_r(rest, " \t", &rest));) {
    if (line->count == most) return false;
    line->words[line->count++] = word;
  }
  return true;
}

static bool start_command(command *line, const tc_target *target, base_error *error) {
  if (!tc_cc_find(line->compiler, error)) return false;
  snprintf(line->march, sizeof line->march, "%s%s", MARCH, target->arch);
  line->count = 0;
  line->words[line->count++] = line->compiler;
  for (size_t i = 0; i < sizeof FLAGS / sizeof *FLAGS; i++)
    line->words[line->count++] = FLAGS[i] == MARCH ? line->march : FLAGS[i];
  return add_extra_flags(line) || base_fail(error, BASE_INVALID, "MOONWARP_CFLAGS is too long");
}

static bool open_workspace(workspace *space, base_error *error) {
  const char *parent = getenv("TMPDIR");
  if (!parent || *parent != '/') parent = "/tmp";
  snprintf(space->folder, sizeof space->folder, "%s/moonwarp-XXXXXX", parent);
  if (!mkdtemp(space->folder))
    return base_fail(error, BASE_DEVICE, "cannot make a folder for the C compiler in %s: %s",
                     parent, strerror(errno));
  snprintf(space->source, PATH_SIZE, "%s/kernel.c", space->folder);
  snprintf(space->library, PATH_SIZE, "%s/kernel.so", space->folder);
  snprintf(space->log, PATH_SIZE, "%s/log", space->folder);
  return true;
}

static void close_workspace(const workspace *space) {
  unlink(space->source);
  unlink(space->library);
  unlink(space->log);
  rmdir(space->folder);
}

static bool write_file(const char *path, const void *bytes, size_t size, base_error *error) {
  FILE *file = fopen(path, "wxe");
  bool written = file && fwrite(bytes, 1, size, file) == size;
  if (file && fclose(file) != 0) written = false;
  return written || base_fail(error, errno == ENOMEM ? BASE_NO_MEMORY : BASE_DEVICE,
                              "cannot write %s: %s", path, strerror(errno));
}

static bool read_file(const char *path, base_text *text) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char bytes[4096];
  ssize_t count = 0;
  while ((count = read(file, bytes, sizeof bytes)) > 0)
    base_text_add_bytes(text, bytes, (size_t)count);
  close(file);
  return count == 0 && !text->failed;
}

// Returns 0 or an errno. The child reads nothing of ours, and writes only to the log.
static int spawn(const command *line, const char *log, pid_t *child) {
  posix_spawn_file_actions_t actions;
  int code = posix_spawn_file_actions_init(&actions);
  if (code) return code;
  code = posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
  if (!code) code = posix_spawn_file_actions_addopen(&actions, 1, log, O_WRONLY | O_CREAT, 0600);
  if (!code) code = posix_spawn_file_actions_adddup2(&actions, 1, 2);
  if (!code)
    code = posix_spawn(child, line->compiler, &actions, NULL, (char *const *)line->words, environ);
  posix_spawn_file_actions_destroy(&actions);
  return code;
}

static bool compile(command *line, const workspace *space, base_error *error) {
  const char *tail[] = {space->source, "-o", space->library, "-lm", "-lgcc", NULL};
  memcpy(line->words + line->count, tail, sizeof tail);
  pid_t child = 0;
  int status = 0, code = spawn(line, space->log, &child);
  if (code)
    return base_fail(error, code == ENOMEM ? BASE_NO_MEMORY : BASE_UNAVAILABLE,
                     "cannot start the C compiler %s: %s", line->compiler, strerror(code));
  // In a host that ignores SIGCHLD this ends with ECHILD, and only the library shows success.
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status == 0 && access(space->library, R_OK) == 0) return true;
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
    return base_fail(error, BASE_INTERRUPTED, "interrupted");
  base_text log = {0};
  read_file(space->log, &log);
  while (log.length && log.data[log.length - 1] == '\n') log.length--;
  base_fail(error, BASE_DEVICE, "the C compiler %s failed%s%.*s", line->compiler,
            log.length ? ":\n" : "", (int)log.length, log.length ? log.data : "");
  base_text_free(&log);
  return false;
}

static bool take_library(const char *path, tc_binary *binary, base_error *error) {
  base_text bytes = {0};
  if (read_file(path, &bytes)) {
    binary->bytes = binary->block = bytes.data;
    binary->size = bytes.length;
    return true;
  }
  if (bytes.failed)
    base_fail_memory(error);
  else
    base_fail(error, BASE_DEVICE, "cannot read %s: %s", path, strerror(errno));
  base_text_free(&bytes);
  return false;
}

bool tc_cc_build(const char *source, const tc_target *target, tc_binary *binary,
                 base_error *error) {
  command line;
  if (!start_command(&line, target, error)) return false;
  tc_cache_key key = {0};
  tc_cache_key_add_string(&key, "cpu");
  tc_cache_key_add(&key, &target->processor, sizeof target->processor);
  tc_cache_key_add_file(&key, line.compiler);
  for (int i = 0; i < line.count; i++) tc_cache_key_add_string(&key, line.words[i]);
  tc_cache_key_add_string(&key, source);
  binary->bytes = binary->block = tc_cache_get_with_file(key, &binary->size, binary->file);
  if (binary->bytes) return true;

  workspace space;
  if (!open_workspace(&space, error)) return false;
  bool built = write_file(space.source, source, strlen(source), error) &&
               compile(&line, &space, error) && take_library(space.library, binary, error);
  close_workspace(&space);
  bool stored =
      built && tc_cache_put(key, binary->bytes, binary->size) && tc_cache_locate(key, binary->file);
  if (!stored) binary->file[0] = '\0';
  return built;
}

// dlopen takes only files. The cache's may have been evicted, or be on a file system that forbids
// execution, and then the bytes are written to a file of their own.
void *tc_cc_load(const tc_binary *binary, base_error *error) {
  void *library = *binary->file ? dlopen(binary->file, RTLD_NOW | RTLD_LOCAL) : NULL;
  workspace space;
  if (library || !open_workspace(&space, error)) return library;
  if (write_file(space.library, binary->bytes, binary->size, error)) {
    library = dlopen(space.library, RTLD_NOW | RTLD_LOCAL);
    if (!library) base_fail(error, BASE_DEVICE, "cannot load the compiled kernel: %s", dlerror());
  }
  close_workspace(&space);
  return library;
}
