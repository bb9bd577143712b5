// Catches SIGINT, and runs Lua code so that it can be stopped.
#include "cli/interrupt.h"

#include "moonwarp.h"

#include <lauxlib.h>
#include <pthread.h>
#include <signal.h>

// Code that never looks up, such as a GPU kernel or a loop round pcall, is left this way.
enum { PRESSES_TO_QUIT = 3 };

// A signal handler can reach nothing but globals.
static lua_State *volatile running; // the main thread, or the coroutine that it is waiting for
static mw_state *runtime;
static pthread_t owner;
static volatile sig_atomic_t armed, presses;

// A registry key: the function that makes the error.
static const char interruption_key = 0;

static void raise_interrupt(lua_State *L, lua_Debug *unused) {
  (void)unused;
  lua_sethook(L, NULL, 0, 0);
  mw_resume(runtime);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &interruption_key);
  lua_call(L, 0, 1);
  lua_error(L);
}

// lua_sethook is the one call that Lua allows in a signal handler.
static void request_stop(lua_State *L) { lua_sethook(L, raise_interrupt, LUA_MASKCOUNT, 1); }

// Returns whether a stop was still to come.
static bool cancel_stop(lua_State *L) {
  if (lua_gethook(L) != raise_interrupt) return false;
  lua_sethook(L, NULL, 0, 0);
  return true;
}

static void on_signal(int number) {
  if (!pthread_equal(pthread_self(), owner)) {
    pthread_kill(owner, number);
    return;
  }
  if (!armed) {
    presses = 1;
    return;
  }
  if (++presses == PRESSES_TO_QUIT) {
    signal(number, SIG_DFL);
    raise(number);
  }
  mw_interrupt(runtime);
  request_stop(running);
}

// A hook belongs to one coroutine, and Lua does not say which is running. So the linker sends
// every lua_resume through here (see rules.mk).
int __real_lua_resume(lua_State *L, lua_State *from, int arg_count, int *result_count);
int __wrap_lua_resume(lua_State *L, lua_State *from, int arg_count, int *result_count) {
  if (!pthread_equal(pthread_self(), owner))
    return __real_lua_resume(L, from, arg_count, result_count);
  lua_State *resumer = running;
  running = L;
  int status = __real_lua_resume(L, from, arg_count, result_count);
  running = resumer;
  if (cancel_stop(L)) request_stop(resumer);
  return status;
}

void cli_interrupt_install(lua_State *L) {
  lua_rawsetp(L, LUA_REGISTRYINDEX, &interruption_key);
  running = L;
  runtime = mw_state_of(L);
  owner = pthread_self();
  // A shell starts a background job with SIGINT ignored, and means it to stay so.
  struct sigaction action = {.sa_handler = on_signal}, old;
  if (sigaction(SIGINT, NULL, &old) == 0 && old.sa_handler != SIG_IGN)
    sigaction(SIGINT, &action, NULL);
}

static int add_traceback(lua_State *L) {
  cancel_stop(L);
  if (!lua_isstring(L, 1)) {
    if (luaL_callmeta(L, 1, "__tostring") && lua_isstring(L, -1)) return 1;
    lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1));
    lua_replace(L, 1);
  }
  luaL_traceback(L, L, lua_tostring(L, 1), 1);
  return 1;
}

static int raise_fault(lua_State *L) {
  if (mw_sync(runtime) == MW_OK) return 0;
  lua_pushstring(L, mw_message(runtime));
  return lua_error(L);
}

// Launches are asynchronous, so a call is not over until its kernels are. If it has failed
// already, its own error is the one to keep.
static int wait_for_kernels(lua_State *L, int base, int status) {
  if (!lua_checkstack(L, 2)) return status;
  lua_pushcfunction(L, raise_fault);
  int waited = lua_pcall(L, 0, 0, 0);
  if (waited == LUA_OK) return status;
  if (status == LUA_OK) lua_copy(L, -1, base + 1);
  lua_settop(L, base + 1);
  return waited;
}

int cli_call(lua_State *L, int arg_count, int result_count) {
  int handler = lua_gettop(L) - arg_count;
  lua_pushcfunction(L, add_traceback);
  lua_insert(L, handler);
  presses = 0;
  armed = true;
  int status = wait_for_kernels(L, handler, lua_pcall(L, arg_count, result_count, handler));
  armed = false;
  cancel_stop(L);
  if (presses) mw_resume(runtime);
  lua_remove(L, handler);
  return status;
}

bool cli_interrupted(void) { return presses > 0; }
