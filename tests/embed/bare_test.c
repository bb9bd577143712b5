// A host whose Lua has none of the standard libraries, or has had parts of them taken away.
#include "embed/host.h"

#include <lauxlib.h>
#include <lualib.h>

static const char script[] =
    "local mw, K = ...\n"
    "mw.use 'lua'\n"
    "local x = K.sort(mw.buffer('f32', {mw.vec3(3, 1, 2)}):reshape(3))\n"
    "K.map(function(v) return v + 1 end, x, x)\n"
    "mw.help(mw.zeros)\n"
    "local tuned = mw.tune(mw.kernel(function() end), {config = {cover = 1}, runs = 1,\n"
    "  space = {block = {1}}, remember = false})\n"
    "local lane = mw.thread(3, 0, {cover = 4}):lane_id()\n"
    "return x, lane + tuned.config.block.x, ('').dump";

static void count_output(void *count, const char *text, size_t length) {
  (void)text, (void)length;
  ++*(int *)count;
}

// `preparation` is run with the standard libraries. NULL is for a Lua that never had them.
static void use_after(const char *preparation) {
  lua_State *L = luaL_newstate();
  if (preparation) luaL_openlibs(L);
  NEED(!preparation || luaL_dostring(L, preparation) == LUA_OK);
  NEED(luaL_loadstring(L, script) == LUA_OK);
  luaL_requiref(L, "moonwarp", luaopen_moonwarp, false);
  luaL_requiref(L, "moonwarp.kernels", luaopen_moonwarp_kernels, false);
  int outputs = 0;
  mw_set_output(mw_state_of(L), count_output, NULL, &outputs);
  NEED(lua_pcall(L, 2, 3, 0) == LUA_OK || !puts(lua_tostring(L, -1)));
  CHECK(strcmp(luaL_tolstring(L, 1, NULL), "f32[3] on lua: {2.0, 3.0, 4.0}") == 0);
  CHECK(lua_tointeger(L, 2) == 4 && outputs == 1);
  CHECK(lua_isnil(L, 3)); // nothing that the host left out has come back
  CHECK(lua_getglobal(L, "load") == LUA_TNIL && lua_getglobal(L, "coroutine") == LUA_TNIL);

  lua_pushcfunction(L, luaopen_moonwarp_mpi);
  CHECK(lua_pcall(L, 0, 0, 0) != LUA_OK && strstr(lua_tostring(L, -1), "needs package.loadlib"));
  lua_close(L);
}

int main(void) {
  use_after(NULL);
  use_after("string.dump, package.loadlib, math.floor, table.sort, table.insert = nil\n"
            "print, load, require, debug, coroutine, os, io, pcall, utf8 = nil");
  return failures > 0;
}
