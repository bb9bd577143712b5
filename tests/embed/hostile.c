// hostile DEVICE api|lua SCRIPT...: runs the sections of scripts in a host that has changed all it
// can. That is a thread with a 256 KiB stack, a float mode that flushes, rounds up and traps, a
// decimal comma, and its own signal handlers and mask. After each call, and in each callback, all
// must be as the host left it. With `api` the host uses moonwarp.h alone. With `lua` it has its own
// Lua, whose globals are strict and empty, and calls the script itself.
#include "embed/host.h"

#include <fenv.h>
#include <fpu_control.h>
#include <lauxlib.h>
#include <locale.h>
#include <lualib.h>
#include <pthread.h>
#include <signal.h>

enum { STACK_BYTES = 256 << 10, TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { FRAME_GROWTH = 3 };
#else
enum { FRAME_GROWTH = 1 };
#endif

typedef struct {
  unsigned controls; // those of the vector unit
  int rounding, traps;
  char point;
  locale_t locale;
  struct {
    void (*handler)(int);
    int flags;
    bool blocked;
  } signals[NSIG];
} surroundings;

static surroundings wanted;
static const char *device;
static char **scripts;
static bool has_own_lua, saw_point;
static int callbacks;

static void observe(surroundings *now) {
  memset(now, 0, sizeof *now);
#ifdef __x86_64__
  now->controls = __builtin_ia32_stmxcsr() & ~0x3fU;
#elif defined(__aarch64__)
  unsigned long control;
  _FPU_GETCW(control);
  now->controls = (unsigned)control;
#endif
  now->rounding = fegetround();
  now->traps = fegetexcept();
  now->point = *localeconv()->decimal_point;
  now->locale = uselocale(0);
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    now->signals[number].handler = action.sa_handler;
    now->signals[number].flags = action.sa_flags;
    now->signals[number].blocked = sigismember(&mask, number) == 1;
  }
}

static void check_unchanged(const char *when) {
  surroundings now;
  observe(&now);
  if (!CHECK(memcmp(&now, &wanted, offsetof(surroundings, signals)) == 0))
    printf("%s: the float mode or the locale has changed\n", when);
  for (int number = 1; number < NSIG; number++)
    if (!CHECK(now.signals[number].handler == wanted.signals[number].handler &&
               now.signals[number].flags == wanted.signals[number].flags &&
               now.signals[number].blocked == wanted.signals[number].blocked))
      printf("%s: signal %d has changed\n", when, number);
  wanted = now;
}

static void on_signal(int number) { _exit(128 + number); }

static void turn_hostile(void) {
  static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGABRT, SIGPIPE, SIGUSR1};
  for (size_t i = 0; i < sizeof caught / sizeof *caught; i++)
    sigaction(caught[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, 0);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &blocked, NULL);
  NEED(setlocale(LC_NUMERIC, "de_DE") && *localeconv()->decimal_point == ',');
  fesetround(FE_UPWARD);
  feenableexcept(TRAPS);
#ifdef __x86_64__
  enum { FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x40 };
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
#elif defined(__aarch64__)
  enum { FLUSH_TO_ZERO = 1 << 24, DEFAULT_NAN = 1 << 25, HALVES_WITHOUT_INFINITY = 1 << 26 };
  unsigned long control;
  _FPU_GETCW(control);
  _FPU_SETCW(control | FLUSH_TO_ZERO | DEFAULT_NAN | HALVES_WITHOUT_INFINITY);
#endif
  observe(&wanted);
}

static void on_output(void *user, const char *text, size_t length) {
  (void)user;
  saw_point |= length == 4 && memcmp(text, "2.5\n", 4) == 0;
  check_unchanged("in the output callback");
}

static void on_release(void *user) {
  (void)user;
  callbacks++;
  check_unchanged("in the release callback");
}

// The script keeps the libraries as its environment, and the library is left with none.
static const char strip_globals[] =
    "local path, kept, G = ..., {}, _G\n"
    "for name, value in pairs(G) do kept[name] = value end\n"
    "local script = assert(loadfile(path, 't', kept))\n"
    "_ENV = kept\n"
    "for name in pairs(kept) do G[name], package.loaded[name] = nil end\n"
    "setmetatable(G, {__index = function(_, name) error('no global ' .. name, 2) end,\n"
    "                 __newindex = function(_, name) error('a new global ' .. name, 2) end})\n"
    "return script()";

static mw_state *open_script(const char *path) {
  mw_state *state;
  if (has_own_lua) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luaL_requiref(L, "moonwarp", luaopen_moonwarp, false);
    NEED(luaL_loadstring(L, strip_globals) == LUA_OK);
    lua_pushstring(L, path);
    NEED(lua_pcall(L, 1, 1, 0) == LUA_OK || !puts(lua_tostring(L, -1)));
    state = mw_state_of(L);
  } else {
    NEED(mw_open(0, &state) == MW_OK && OK(state, mw_load_file(state, path)));
  }
  mw_set_output(state, on_output, on_output, NULL);
  check_unchanged("opening");
  return state;
}

// Calls a function of the script, which takes a section and a place.
static bool call(mw_state *state, const char *function, int section, const char *place,
                 mw_value results[2]) {
  if (!has_own_lua)
    return OK(state, mw_call(state, function, (mw_value[]){integer(section), string(place)}, 2,
                             results, 2));
  lua_State *L = mw_lua(state);
  lua_settop(L, 2); // the module, and the script's table
  lua_getfield(L, 2, function);
  lua_pushinteger(L, section);
  lua_pushstring(L, place);
  if (!CHECK(lua_pcall(L, 2, 2, 0) == LUA_OK)) return !puts(lua_tostring(L, -1));
  return OK(state, mw_get(L, -2, &results[0])) && OK(state, mw_get(L, -1, &results[1]));
}

static void run_sections(mw_state *state, const char *place) {
  const char *only = getenv("HARDEN_ONLY");
  mw_value facts[2] = {{0}};
  for (int n = 1; call(state, "describe", n, place, facts) && facts[0].kind != MW_NIL; n++) {
    char name[80];
    snprintf(name, sizeof name, "%s", facts[0].string);
    if (!facts[1].boolean || (only && !strstr(name, only))) continue;
    printf("%s\n", name);
    fflush(stdout);
    call(state, "run", n, place, facts);
    check_unchanged(name);
  }
}

static void lend_and_fail(mw_state *state) {
  static float data[1];
  mw_array array = {.data = data, .device = "cpu", .type = "f32", .rank = 1, .shape = {1}};
  mw_buffer *lent = NULL;
  int before = callbacks;
  OK(state, mw_buffer_lend(state, &array, on_release, NULL, &lent));
  mw_buffer_free(lent);
  CHECK(callbacks == before + 1);
  FAILS(state, mw_set_limits(state, 0, 0, __builtin_nan("")), MW_INVALID, "time limit");
  FAILS(state, run(state, "local zero = 0.0 return (zero / zero).x"), MW_ERROR, "index");
  check_unchanged("lending and failing");
}

// There, not even a message handler can get round the check. Lua's own limit may come first.
static void nest_in_restricted_mode(void) {
  mw_state *state = open_on(NULL, MW_RESTRICTED);
  FAILS(state,
        run(state, "local function nest() return (('x'):gsub('x', nest)) end\n"
                   "error(select(2, xpcall(nest, nest)))"),
        MW_ERROR, "script:2: ");
  mw_close(state);
}

static void *host(void *unused) {
  turn_hostile();
  for (char **path = scripts; *path; path++) {
    mw_state *state = open_script(*path);
    run_sections(state, device);
    if (!has_own_lua) run_sections(state, "own state");
    lend_and_fail(state);
    if (has_own_lua)
      lua_close(mw_lua(state));
    else
      mw_close(state);
    check_unchanged("closing");
  }
  if (!has_own_lua) nest_in_restricted_mode();
  // There a kernel calls the script's own `print`, which this host does not hear.
  bool prints_itself = has_own_lua && strcmp(device, "lua") == 0;
  CHECK(saw_point || prints_itself || getenv("HARDEN_ONLY"));
  return unused;
}

int main(int argc, char **argv) {
  NEED(argc > 3);
  device = argv[1];
  has_own_lua = strcmp(argv[2], "lua") == 0;
  scripts = argv + 3;
  pthread_attr_t small;
  pthread_t thread;
  NEED(pthread_attr_init(&small) == 0);
  NEED(pthread_attr_setstacksize(&small, (size_t)FRAME_GROWTH * STACK_BYTES) == 0);
  NEED(pthread_create(&thread, &small, host, NULL) == 0 && pthread_join(thread, NULL) == 0);
  pthread_attr_destroy(&small);
  return failures > 0;
}
