// A Lua module that runs a shell command on a pseudo-terminal.
#include "moonwarp.h"

#include <lauxlib.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static int check_int(lua_State *L, int index) { return (int)luaL_checkinteger(L, index); }

// spawn(command, columns, rows) gives the terminal's descriptor and the process id.
static int spawn(lua_State *L) {
  const char *command = luaL_checkstring(L, 1);
  struct winsize size = {.ws_col = check_int(L, 2), .ws_row = check_int(L, 3)};
  int terminal = -1;
  pid_t child = forkpty(&terminal, NULL, NULL, &size);
  if (child < 0) return luaL_fileresult(L, 0, "forkpty");
  if (child == 0) {
    signal(SIGINT, SIG_DFL);
    execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    _exit(127);
  }
  lua_pushinteger(L, terminal);
  lua_pushinteger(L, child);
  return 2;
}

// read(terminal, milliseconds) gives text, "" if none came in time, or nil once the other side
// has closed.
static int read_some(lua_State *L) {
  struct pollfd waiting = {.fd = check_int(L, 1), .events = POLLIN};
  char bytes[4096];
  ssize_t count = 0;
  if (poll(&waiting, 1, check_int(L, 2)) > 0) {
    count = read(waiting.fd, bytes, sizeof bytes);
    if (count <= 0) return 0;
  }
  lua_pushlstring(L, bytes, (size_t)count);
  return 1;
}

static int write_all(lua_State *L) {
  size_t size = 0;
  const char *bytes = luaL_checklstring(L, 2, &size);
  return luaL_fileresult(L, write(check_int(L, 1), bytes, size) == (ssize_t)size, "write");
}

// finish(terminal, process, force) gives the exit status, or 128 + a signal.
static int finish(lua_State *L) {
  int status = 0;
  if (lua_toboolean(L, 3)) kill(check_int(L, 2), SIGKILL);
  waitpid(check_int(L, 2), &status, 0);
  close(check_int(L, 1));
  lua_pushinteger(L, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
  return 1;
}

MW_API int luaopen_pty(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"spawn", spawn}, {"read", read_some}, {"write", write_all}, {"finish", finish}, {0}};
  luaL_newlib(L, functions);
  return 1;
}
