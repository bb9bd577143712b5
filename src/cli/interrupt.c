// Catches SIGINT, and runs Lua code so that it can be stopped.
#include "cli/interrupt.h"

#include "moonwarp.h"

#include <lauxlib.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

// Code that never looks up, such as a GPU kernel or a loop round pcall, is left this way.
enum { PRESSES_TO_QUIT = 3 };

// A signal handler can reach nothing but globals.
static lua_State *state;
static pthread_t owner;
static volatile sig_atomic_t armed, presses;

static void raise_interrupt(lua_State *L, lua_Debug *unused) {
  (void)unused;
  lua_sethook(L, NULL, 0, 0);
  luaL_error(L, "interrupted");
}

static void on_signal(int number) {
  if (!pthread_equal(pthread_self(), owner)) {
    pthread_kill(owner, number);
    return;
  }
  if (!armed) return;
  if (++presses == PRESSES_TO_QUIT) {
    signal(number, SIG_DFL);
    raise(number);
  }
  // Lua allows this one call from a signal handler.
  lua_sethook(state, raise_interrupt, LUA_MASKCOUNT | LUA_MASKRET, 1);
}

void cli_interrupt_install(lua_State *L) {
  state = L;
  owner = pthread_self();
  struct sigaction action = {.sa_handler = on_signal};
  sigaction(SIGINT, &action, NULL);
}

void cli_interrupt_remove(void) { signal(SIGINT, SIG_DFL); }

static int add_traceback(lua_State *L) {
  if (lua_gethook(L) == raise_interrupt) lua_sethook(L, NULL, 0, 0);
  if (!lua_isstring(L, 1)) {
    if (luaL_callmeta(L, 1, "__tostring") && lua_isstring(L, -1)) return 1;
    lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1));
    lua_replace(L, 1);
  }
  luaL_traceback(L, L, lua_tostring(L, 1), 1);
  return 1;
}

int cli_call(lua_State *L, int arg_count, int result_count) {
  int handler = lua_gettop(L) - arg_count;
  lua_pushcfunction(L, add_traceback);
  lua_insert(L, handler);
  presses = 0;
  armed = true;
  int status = lua_pcall(L, arg_count, result_count, handler);
  armed = false;
  if (lua_gethook(L) == raise_interrupt) lua_sethook(L, NULL, 0, 0);
  lua_remove(L, handler);
  return status;
}

bool cli_interrupted(void) { return presses > 0; }
