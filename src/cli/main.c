// The moonwarp command.
#include "moonwarp.h"

#include <lauxlib.h>
#include <lualib.h>

#pragma weak luaopen_moonwarp

int main(int argc, char **argv) {
  lua_State *L = luaL_newstate();
  if (!L || argc < 2) return 1;
  luaL_openlibs(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, luaopen_moonwarp);
  if (luaopen_moonwarp) lua_setfield(L, -2, "moonwarp");
  lua_newtable(L);
  for (int i = 0; i < argc; i++) {
    lua_pushstring(L, argv[i]);
    lua_seti(L, -2, i - 1);
  }
  lua_setglobal(L, "arg");
  int status = luaL_dofile(L, argv[1]);
  if (status) fprintf(stderr, "moonwarp: %s\n", lua_tostring(L, -1));
  lua_close(L);
  return status;
}
