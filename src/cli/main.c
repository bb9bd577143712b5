// The moonwarp command: a Lua interpreter with the library built in.
#include "moonwarp.h"

#include "cli/interrupt.h"
#include "cli/options.h"
#include "cli/terminal.h"

#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BANNER "Moonwarp " MW_VERSION " (" LUA_RELEASE ")"

enum { STATUS_INTERRUPTED = 130 };

// The MPI rank that mpirun or srun has given this process, or NULL.
static const char *launcher_mpi_rank(void) {
  return getenv(getenv("PMIX_RANK") ? "PMIX_RANK" : "PMI_RANK");
}

// Prints and pops the error, if `status` says that there is one.
static bool succeeded(lua_State *L, int status) {
  if (status == LUA_OK) return true;
  const char *message = lua_tostring(L, -1), *mpi_rank = launcher_mpi_rank();
  fflush(stdout);
  fprintf(stderr, "moonwarp: %s%s%s%s\n", mpi_rank ? "rank " : "", mpi_rank ? mpi_rank : "",
          mpi_rank ? ": " : "", message ? message : "(error object is not a string)");
  lua_pop(L, 1);
  return false;
}

static void push_library(lua_State *L) { luaL_requiref(L, "moonwarp", luaopen_moonwarp, 0); }

// Pushes a module that comes with the library, whatever a script has done to `require`.
static void push_module(lua_State *L, const char *module) {
  push_library(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_getfield(L, -1, module);
  luaL_requiref(L, module, lua_tocfunction(L, -1), 0);
  lua_replace(L, -4);
  lua_pop(L, 2);
}

// Pushes a function of one of the command's own modules.
static void push_helper(lua_State *L, const char *module, const char *name) {
  push_module(L, module);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

// Pops a value into a global, unless the user has one of that name.
static void offer_global(lua_State *L, const char *name) {
  lua_pushglobaltable(L);
  lua_pushstring(L, name);
  if (lua_rawget(L, -2) == LUA_TNIL) {
    lua_pushstring(L, name);
    lua_pushvalue(L, -4);
    lua_rawset(L, -4);
  }
  lua_pop(L, 3);
}

static void expose_library(lua_State *L) {
  push_library(L);
  lua_getfield(L, -1, "help");
  offer_global(L, "help");
  offer_global(L, "mw");
}

// The kernel library takes longer to load than all the rest of the start. So -e gets it only if its
// text could name it, and the prompt only once something has been typed.
static int expose_kernels(lua_State *L) {
  push_module(L, "moonwarp.kernels");
  offer_global(L, "K");
  return 0;
}

static void open_libraries(lua_State *L, const cli_options *options) {
  lua_pushboolean(L, options->ignore_environment);
  lua_setfield(L, LUA_REGISTRYINDEX, "LUA_NOENV");
  luaL_openlibs(L);
  // Opening the library loads no driver and no compiler. It must come before Ctrl-C is caught.
  push_library(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_getfield(L, -1, "moonwarp.command");
  lua_pushliteral(L, "moonwarp.command");
  lua_call(L, 1, 1); // as `require` would, but leaving package.loaded to the script
  lua_getfield(L, -1, "own_thread");
  lua_call(L, 0, 0);
  lua_getfield(L, -1, "interruption");
  cli_interrupt_install(L);
  lua_pop(L, 3);

  int zero = options->script < options->argc ? options->script : 0;
  lua_newtable(L);
  for (int i = 0; i < options->argc; i++) {
    lua_pushstring(L, options->argv[i]);
    lua_rawseti(L, -2, i - zero);
  }
  lua_setglobal(L, "arg");
}

static bool run_loaded(lua_State *L, int status) {
  return succeeded(L, status == LUA_OK ? cli_call(L, 0, 0) : status);
}

static bool run_text(lua_State *L, const char *text, const char *chunk_name) {
  return run_loaded(L, luaL_loadbuffer(L, text, strlen(text), chunk_name));
}

static bool run_init(lua_State *L) {
  const char *chunk_name = getenv("LUA_INIT_5_4") ? "=LUA_INIT_5_4" : "=LUA_INIT";
  const char *text = getenv(chunk_name + 1);
  if (!text) return true;
  return text[0] == '@' ? run_loaded(L, luaL_loadfile(L, text + 1)) : run_text(L, text, chunk_name);
}

// `request` is MODULE or NAME=MODULE.
static bool require_global(lua_State *L, const char *request) {
  size_t length = strcspn(request, "=");
  const char *name = lua_pushlstring(L, request, length);
  lua_getglobal(L, "require");
  lua_pushstring(L, request[length] ? request + length + 1 : request);
  bool ok = succeeded(L, cli_call(L, 1, 1));
  if (ok) lua_setglobal(L, name);
  lua_pop(L, 1);
  return ok;
}

static bool run_options(lua_State *L, const cli_options *options) {
  cli_option option;
  for (int at = 1; cli_options_next(options, &at, &option);) {
    if (option.letter == 'W') lua_warning(L, "@on", 0);
    if (option.letter == 'l' && !require_global(L, option.value)) return false;
    if (option.letter == 'e') {
      expose_library(L);
      if (strchr(option.value, 'K')) expose_kernels(L);
      if (!run_text(L, option.value, "=(command line)")) return false;
    }
  }
  return true;
}

static bool run_script(lua_State *L, const cli_options *options) {
  if (!succeeded(L, luaL_loadfile(L, options->from_stdin ? NULL : options->argv[options->script])))
    return false;
  // The arguments come from `arg`, which the options before the script may have changed.
  int table = lua_gettop(L) + 1;
  if (lua_getglobal(L, "arg") != LUA_TTABLE) luaL_error(L, "'arg' is not a table");
  int count = (int)luaL_len(L, table);
  luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments to the script");
  for (int i = 1; i <= count; i++) lua_rawgeti(L, table, i);
  lua_remove(L, table);
  return succeeded(L, cli_call(L, count, 0));
}

static bool run_prompt(lua_State *L, const cli_options *options) {
  bool prompts = options->interactive || isatty(STDIN_FILENO);
  if (prompts) puts(BANNER ". Type help() for help and Ctrl-D to leave.");
  expose_library(L);
  push_helper(L, "moonwarp.cli.repl", "run");
  cli_terminal_push(L);
  lua_pushboolean(L, prompts);
  lua_pushcfunction(L, expose_kernels);
  lua_call(L, 3, 1);
  return lua_toboolean(L, -1);
}

static bool run_program(lua_State *L, const cli_options *options) {
  bool has_script = options->script < options->argc;
  if (!options->ignore_environment && !run_init(L)) return false;
  if (!run_options(L, options) || (has_script && !run_script(L, options))) return false;
  bool has_task = has_script || options->has_statement || options->version || options->info ||
                  options->pack_info;
  return (has_task && !options->interactive) || run_prompt(L, options);
}

static bool run_selftest(lua_State *L, const cli_options *options) {
  push_helper(L, "moonwarp.cli.selftest", "run");
  lua_pushliteral(L, BANNER);
  lua_pushstring(L, options->device);
  return succeeded(L, cli_call(L, 2, 1)) && lua_toboolean(L, -1);
}

// Pushes the function that ends --check, --profile, --trace and --pack, and says if all was well.
static void begin_reports(lua_State *L, const cli_options *options) {
  push_helper(L, "moonwarp.cli.reports", "begin");
  lua_pushboolean(L, options->check);
  lua_pushboolean(L, options->profile);
  lua_pushstring(L, options->trace);
  lua_pushstring(L, launcher_mpi_rank());
  lua_pushstring(L, options->pack);
  lua_pushstring(L, options->archs);
  lua_call(L, 6, 1);
}

// Which GPU a plain "cuda" means is not known until the script has had a chance to join MPI.
static void choose_device(lua_State *L, const char *name) {
  if (strcmp(name, "cuda") == 0 && launcher_mpi_rank()) {
    push_helper(L, "moonwarp.node", "prefer_gpu");
  } else {
    push_library(L);
    lua_getfield(L, -1, "use");
  }
  lua_pushstring(L, name);
  lua_call(L, 1, 0);
}

static int run(lua_State *L) {
  const cli_options *options = lua_touserdata(L, 1);
  open_libraries(L, options);
  lua_gc(L, LUA_GCGEN, 0, 0);
  if (options->version) puts(BANNER);
  // The self-test opens its device itself, to put a failure in its report.
  if (options->device && !options->selftest) choose_device(L, options->device);
  if (options->info) {
    push_helper(L, "moonwarp.cli.info", "print");
    lua_pushliteral(L, BANNER);
    lua_call(L, 1, 0);
  }
  if (options->pack_info) {
    push_helper(L, "moonwarp.cli.pack", "print");
    lua_pushstring(L, options->pack_info);
    lua_call(L, 1, 0);
  }
  bool has_reports = options->check || options->profile || options->trace || options->pack;
  if (has_reports) begin_reports(L, options);
  int top = lua_gettop(L);
  bool ok = options->selftest ? run_selftest(L, options) : run_program(L, options);
  lua_settop(L, top);
  if (has_reports) {
    lua_pushboolean(L, ok);
    lua_call(L, 1, 1);
    ok &= lua_toboolean(L, -1);
  }
  lua_pushboolean(L, ok);
  return 1;
}

int main(int argc, char **argv) {
  cli_options options;
  if (!cli_options_parse(&options, argc, argv)) return EXIT_FAILURE;
  if (options.help) return fputs(cli_usage, stdout) < 0;
  lua_State *L = luaL_newstate();
  if (!L) {
    fputs("moonwarp: not enough memory\n", stderr);
    return EXIT_FAILURE;
  }
  lua_pushcfunction(L, run);
  lua_pushlightuserdata(L, &options);
  bool ok = succeeded(L, lua_pcall(L, 1, 1, 0)) && lua_toboolean(L, -1);
  signal(SIGINT, SIG_DFL);
  lua_close(L);
  if (ok) return EXIT_SUCCESS;
  return cli_interrupted() ? STATUS_INTERRUPTED : EXIT_FAILURE;
}
