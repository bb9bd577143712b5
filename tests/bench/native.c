// The Lua module bench.native: what the host's benchmarks compare with, and what Lua cannot see.
#include "runtime/device.h"
#include "toolchain/nvrtc.h"
#include "toolchain/worker/worker.h"

#include <fcntl.h>
#include <lauxlib.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static atomic_long allocations;

// These take effect when the module is also named in LD_PRELOAD. A sanitizer has its own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// NOLINTBEGIN(bugprone-reserved-identifier): the C library's names for its allocator
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static void *counted(void *block) {
  allocations++;
  return block;
}

EXPORT void *malloc(size_t size) { return counted(__libc_malloc(size)); }
EXPORT void *calloc(size_t nmemb, size_t size) { return counted(__libc_calloc(nmemb, size)); }
EXPORT void *realloc(void *ptr, size_t size) { return counted(__libc_realloc(ptr, size)); }
#endif

static int count_allocations(lua_State *L) {
  lua_pushinteger(L, allocations);
  return 1;
}

static int check_four_buffers(lua_State *L) {
  for (int i = 1; i <= 4; i++) luaL_checkudata(L, i, "moonwarp.buffer");
  return 0;
}

// Into this process, where the library never has it.
static void load_nvrtc(lua_State *L, worker_nvrtc *nvrtc) {
  tc_nvrtc_info info;
  base_error error;
  base_text reason = {0};
  if (!tc_nvrtc_describe(&info, &error)) luaL_error(L, "%s", error.message);
  bool loaded = worker_load(info.path, nvrtc, &reason);
  base_text_free(&reason);
  if (!loaded) luaL_error(L, "cannot load %s", info.path);
}

// nvrtc(source, option...) compiles with nothing of ours round it, and returns the cubin's size.
static int compile(lua_State *L) {
  const char *source = luaL_checkstring(L, 1), *options[8];
  int count = lua_gettop(L) - 1;
  luaL_argcheck(L, count <= 8, 10, "too many options");
  for (int i = 0; i < count; i++) options[i] = luaL_checkstring(L, i + 2);
  static worker_nvrtc loaded;
  if (!loaded.arch_count) load_nvrtc(L, &loaded);
  const tc_nvrtc nvrtc = loaded.calls;
  nvrtcProgram program = NULL;
  size_t size = 0;
  bool failed = nvrtc.nvrtcCreateProgram(&program, source, "twin.cu", 0, NULL, NULL) ||
                nvrtc.nvrtcCompileProgram(program, count, options) ||
                nvrtc.nvrtcGetCUBINSize(program, &size);
  nvrtc.nvrtcDestroyProgram(&program);
  if (failed) return luaL_error(L, "NVRTC refused the source");
  lua_pushinteger(L, (lua_Integer)size);
  return 1;
}

static int spawn_with(lua_State *L, const char *input) {
  char *argv[9] = {0};
  luaL_argcheck(L, lua_gettop(L) <= 8, 9, "too many arguments");
  for (int i = 0; i == 0 || i < lua_gettop(L); i++) argv[i] = (char *)luaL_checkstring(L, i + 1);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (input) {
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, input, O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  }
  pid_t child = 0;
  int status = posix_spawnp(&child, argv[0], &files, NULL, argv, environ);
  posix_spawn_file_actions_destroy(&files);
  if (status || waitpid(child, &status, 0) < 0 || status)
    return luaL_error(L, "%s failed", argv[0]);
  return 0;
}

// spawn(program, argument...) runs it with no shell in between, and raises unless it succeeds.
static int spawn(lua_State *L) { return spawn_with(L, NULL); }

// feed(path, program, argument...) is the same, with that file as input and the output thrown away.
static int feed(lua_State *L) {
  char input[4096];
  snprintf(input, sizeof input, "%s", luaL_checkstring(L, 1));
  lua_remove(L, 1);
  return spawn_with(L, input);
}

// setenv(name, value) changes this process's environment. A value of false removes the variable.
static int set_variable(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  if (lua_toboolean(L, 2) ? setenv(name, luaL_checkstring(L, 2), 1) : unsetenv(name))
    return luaL_error(L, "cannot set %s", name);
  return 0;
}

// read(path) -> the seconds for one read() of the whole file into new memory, in huge pages
static int read_file(lua_State *L) {
  int file = open(luaL_checkstring(L, 1), O_RDONLY);
  if (file < 0) return luaL_error(L, "cannot open the file");
  size_t size = (size_t)lseek(file, 0, SEEK_END);
  double start = rt_clock();
  void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(copy, size, MADV_HUGEPAGE);
  bool is_whole = pread(file, copy, size, 0) == (ssize_t)size;
  double seconds = rt_clock() - start;
  munmap(copy, size);
  close(file);
  if (!is_whole) return luaL_error(L, "cannot read the file");
  lua_pushnumber(L, seconds);
  return 1;
}

EXPORT int luaopen_bench_native(lua_State *L) {
  static const luaL_Reg functions[] = {{"allocations", count_allocations},
                                       {"check_four_buffers", check_four_buffers},
                                       {"feed", feed},
                                       {"nvrtc", compile},
                                       {"read", read_file},
                                       {"setenv", set_variable},
                                       {"spawn", spawn},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
