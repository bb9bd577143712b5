// Runs the C compiler and loads what it makes.
#include "toolchain/cc.h"

#include "toolchain/process.h"
#include "toolchain/scratch.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_SIZE = TC_CACHE_PATH_SIZE, MAX_EXTRA_WORDS = 64 };

static const char MARCH[] = "-march="; // which the target's arch completes

// The generated code fuses products and sums itself, so a result never depends on which loop a
// thread happened to run in.
static const char *const FLAGS[] = {"-O2",
                                    "-std=gnu11",
                                    "-ftree-vectorize",
                                    MARCH,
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

// These save GCC over a quarter of its time, and cost the kernels nothing that can be measured.
// Most turn off a search for repeated work, which our own passes have done. A compiler that refuses
// one gets none. Kernels do need SLP, value ranges, dominators, and register allocation by regions.
static const char *const SHORTCUTS[] = {"-fno-tree-pre",
                                        "-fno-code-hoisting",
                                        "-fno-gcse",
                                        "-fno-rerun-cse-after-loop",
                                        "-fno-cse-follow-jumps",
                                        "-fno-predictive-commoning",
                                        "-fno-thread-jumps",
                                        "-fno-tree-tail-merge",
                                        "-fno-crossjumping",
                                        "-fno-store-merging",
                                        "-fno-expensive-optimizations",
                                        "-fno-schedule-insns2",
                                        "--param=sccvn-max-alias-queries-per-access=100",
                                        "--param=dse-max-alias-queries-per-store=32",
                                        "-ftrack-macro-expansion=0",
                                        "-fno-use-linker-plugin"};
enum { SHORTCUT_COUNT = sizeof SHORTCUTS / sizeof *SHORTCUTS };

typedef struct {
  char compiler[PATH_SIZE], march[64], extra[2048];
  const char *words[TC_MAX_WORDS];
  int count;
} command;

typedef struct {
  char folder[TC_SCRATCH_PATH_SIZE], source[PATH_SIZE], library[PATH_SIZE];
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

bool tc_cc_find(const tc_target *target, char path[PATH_SIZE], base_error *error) {
  const char *family = tc_processor_family(target);
  if (strcmp(family, tc_processor_family(&(tc_target){.arch = "native"})) != 0) {
    char cross[64];
    snprintf(cross, sizeof cross, "%s-linux-gnu-gcc", family);
    return search_path(cross, path) ||
           base_fail(error, BASE_UNAVAILABLE, "code for %s needs %s, which is not on the PATH",
                     target->arch, cross);
  }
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
  // For Arm, Clang before 15 has no -march=native.
  bool is_x86 = strcmp(tc_processor_family(target), "x86_64") == 0;
  snprintf(line->march, sizeof line->march, "%s%s",
           is_x86 || strcmp(target->arch, "native") != 0 ? MARCH : "-mcpu=", target->arch);
  line->count = 0;
  line->words[line->count++] = line->compiler;
  for (size_t i = 0; i < SHORTCUT_COUNT; i++) line->words[line->count++] = SHORTCUTS[i];
  for (size_t i = 0; i < sizeof FLAGS / sizeof *FLAGS; i++)
    line->words[line->count++] = FLAGS[i] == MARCH ? line->march : FLAGS[i];
  if (is_x86) line->words[line->count++] = "-mprefer-vector-width=512";
  return add_extra_flags(line) || base_fail(error, BASE_INVALID, "MOONWARP_CFLAGS is too long");
}

static bool open_workspace(workspace *space, base_error *error) {
  if (!tc_scratch_open(space->folder, error)) return false;
  snprintf(space->source, PATH_SIZE, "%s/kernel.c", space->folder);
  snprintf(space->library, PATH_SIZE, "%s/kernel.so", space->folder);
  return true;
}

static bool is_clang(const char *compiler) {
  char real[PATH_SIZE];
  return realpath(compiler, real) && strstr(strrchr(real, '/'), "clang");
}

// Whether a compiler's complaint quotes one of SHORTCUTS.
static bool refuses_shortcut(const tc_ending *ending) {
  for (size_t i = 0; i < SHORTCUT_COUNT; i++)
    if (strstr(ending->output, SHORTCUTS[i])) return true;
  return false;
}

static void drop_shortcuts(command *line) {
  line->count -= SHORTCUT_COUNT;
  memmove((void *)(line->words + 1), (void *)(line->words + 1 + SHORTCUT_COUNT),
          (size_t)(line->count - 1) * sizeof *line->words);
}

static bool run(command *line, const workspace *space, const char *name, tc_waiter waiter,
                tc_ending *ending, base_error *error) {
  const char *tail[] = {space->source, "-o", space->library, "-lm", "-lgcc", NULL};
  memcpy(line->words + line->count, tail, sizeof tail);
  return tc_run_program(line->words, space->folder, name, waiter, ending, error);
}

static bool compile(command *line, const workspace *space, const char *name, tc_waiter waiter,
                    base_error *error) {
  tc_ending ending;
  bool tries_shortcuts = !is_clang(line->compiler);
  if (tries_shortcuts && !run(line, space, name, waiter, &ending, error)) return false;
  if (!tries_shortcuts || (ending.status != 0 && refuses_shortcut(&ending))) {
    drop_shortcuts(line);
    if (!run(line, space, name, waiter, &ending, error)) return false;
  }
  if (!ending.start_error && ending.status == 0 && access(space->library, R_OK) == 0) return true;
  char who[PATH_SIZE + 16];
  snprintf(who, sizeof who, "the C compiler %s", line->compiler);
  return tc_fail_ending(error, BASE_DEVICE, who, &ending);
}

static bool take_library(const char *path, tc_binary *binary, base_error *error) {
  base_text bytes = {0};
  if (tc_read_file(path, &bytes)) {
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

bool tc_cc_build(const abi_program *program, const tc_target *target, tc_waiter waiter,
                 tc_binary *binary, base_error *error) {
  const char *source = program->source;
  command line;
  if (!start_command(&line, target, error)) return false;
  tc_cache_key key = {0}, stamp = {0};
  tc_cache_key_add_string(&key, "cpu code");
  tc_cache_key_add(&key, &target->processor, sizeof target->processor);
  for (int i = 1; i < line.count; i++) tc_cache_key_add_string(&key, line.words[i]);
  tc_cache_key_add_string(&key, source);
  bool has_compiler = tc_cc_find(target, line.compiler, error);
  if (has_compiler) tc_cache_key_add_file(&stamp, line.compiler);
  binary->bytes = binary->block =
      tc_cache_get_code(key, has_compiler ? &stamp : NULL, &binary->size, binary->file);
  if (binary->bytes || !has_compiler) return binary->bytes != NULL;

  workspace space;
  if (!open_workspace(&space, error)) return false;
  bool built = tc_write_file(space.source, source, strlen(source), error) &&
               compile(&line, &space, program->name, waiter, error) &&
               take_library(space.library, binary, error);
  tc_scratch_close(space.folder);
  bool stored = built && tc_cache_put_code(key, stamp, binary->bytes, binary->size) &&
                tc_cache_locate(key, binary->file);
  if (!stored) binary->file[0] = '\0';
  return built;
}

static bool load_file(const char *path, void *user, base_error *error) {
  void **library = (void **)user;
  *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  return *library ||
         base_fail(error, BASE_DEVICE, "cannot load the compiled kernel: %s", dlerror());
}

// dlopen takes only files. The cache's may have been evicted, or be on a file system that forbids
// execution, and then the bytes get a file of their own.
void *tc_cc_load(const tc_binary *binary, base_error *error) {
  void *library = *binary->file ? dlopen(binary->file, RTLD_NOW | RTLD_LOCAL) : NULL;
  if (!library) tc_with_code_file(binary->bytes, binary->size, load_file, (void *)&library, error);
  return library;
}
