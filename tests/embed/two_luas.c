// A host that scripts itself with LuaJIT or Lua 5.1, and uses Moonwarp too. It declares what it
// needs of that Lua, whose headers may not be installed.
#include <moonwarp.h>
#include <stdio.h>
#include <string.h>

struct lua_State *luaL_newstate(void);
void luaL_openlibs(struct lua_State *L);
int luaL_loadstring(struct lua_State *L, const char *text);
void lua_call(struct lua_State *L, int arguments, int results);
void lua_close(struct lua_State *L);

static const char script[] =
    "local mw = require 'moonwarp'\n"
    "local x = mw.buffer('f32', {2.5})\n"
    "mw.kernel(function(b) b[0] = math.floor(b[0]) end):launch({grid = 1, block = 1}, x)\n"
    "io.write(_VERSION, ' ', x[0], '\\n')\n"
    "io.stderr:write(tostring(select(2, pcall(require, 'lfs'))))";

int main(void) {
  struct lua_State *theirs = luaL_newstate();
  luaL_openlibs(theirs);
  mw_state *state;
  bool failed = mw_open(0, &state) || mw_load(state, "script", script, strlen(script));
  if (failed) puts(mw_message(state));
  mw_close(state);
  luaL_loadstring(theirs, "print(_VERSION)");
  lua_call(theirs, 0, 0);
  lua_close(theirs);
  return failed;
}
