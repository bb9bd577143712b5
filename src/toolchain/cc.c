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

// The generated code fuses products and sums itself, so a result never depends on which loop a
// thread happened to run in.
static const char *const FLAGS[] = {"-O2",
                                    "-std=gnu11",
                                    "-ftree-vectorize",
                                    "-march=native",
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
  char compiler[PATH_SIZE], extra[2048];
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

static bool start_command(command *line, base_error *error) {
  if (!tc_cc_find(line->compiler, error)) return false;
  line->count = 0;
  line->words[line->count++] = line->compiler;
  for (size_t i = 0; i < sizeof FLAGS / sizeof *FLAGS; i++) line->words[line->count++] = FLAGS[i];
  const char *extra = getenv("MOONWARP_CFLAGS");
  bool fits =
      !extra || snprintf(line->extra, sizeof line->extra, "%s", extra) < (int)sizeof line->extra;
  char *rest = extra ? line->extra : "", *word = NULL;
  for (int room = MAX_EXTRA_WORDS; fits && (word = strtok_r(rest, " \t", &rest)); fits = room-- > 0)
    line->words[line->count++] = word;
  return fits || base_fail(error, BASE_INVALID, "MOONWARP_CFLAGS is too long");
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

static bool write_source(const char *path, const char *text, base_error *error) {
  FILE *file = fopen(path, "wxe");
  bool written = file && fputs(text, file) >= 0;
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

static void *load_cached(tc_cache_key key) {
  char path[PATH_SIZE];
  return tc_cache_locate(key, path) ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
}

// Either place may be on a file system that forbids execution, so both are tried.
static void *store_and_load(tc_cache_key key, const char *path, base_error *error) {
  base_text bytes = {0};
  bool stored = read_file(path, &bytes) && tc_cache_put(key, bytes.data, bytes.length);
  base_text_free(&bytes);
  void *library = stored ? load_cached(key) : NULL;
  if (!library) library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) base_fail(error, BASE_DEVICE, "cannot load the compiled kernel: %s", dlerror());
  return library;
}

void *tc_cc_build(const abi_program *program, tc_cache_key processor, base_error *error) {
  command line;
  if (!start_command(&line, error)) return NULL;
  tc_cache_key key = {0};
  tc_cache_key_add_string(&key, "cpu");
  tc_cache_key_add(&key, &processor, sizeof processor);
  tc_cache_key_add_file(&key, line.compiler);
  for (int i = 0; i < line.count; i++) tc_cache_key_add_string(&key, line.words[i]);
  tc_cache_key_add_string(&key, program->source);
  void *library = load_cached(key);
  workspace space;
  if (library || !open_workspace(&space, error)) return library;
  if (write_source(space.source, program->source, error) && compile(&line, &space, error))
    library = store_and_load(key, space.library, error);
  close_workspace(&space);
  return library;
}
