// Loads the Lua modules that are built into the library.
#include "bind/builtin.h"

#include <lauxlib.h>
#include <string.h>

typedef struct {
  const char *name, *chunk_name, *source;
  size_t size;
} builtin_module;

#include "bind/builtin_modules.h"

// A registry key.
static const char globals_key = 0;

void bind_builtin_set_globals(lua_State *L) { lua_rawsetp(L, LUA_REGISTRYINDEX, &globals_key); }

// A loader for `require`: its first argument is the module's name.
static int load_module(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  const builtin_module *module = modules;
  while (module->name && strcmp(module->name, name) != 0) module++;
  if (!module->name) return luaL_error(L, "no built-in module '%s'", name);
  if (luaL_loadbufferx(L, module->source, module->size, module->chunk_name, "t") != LUA_OK)
    return lua_error(L);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &globals_key) == LUA_TNIL)
    lua_pop(L, 1);
  else
    lua_setupvalue(L, -2, 1);
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  return 1;
}

void bind_builtin_open(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  for (const builtin_module *module = modules; module->name; module++) {
    lua_pushcfunction(L, load_module);
    lua_setfield(L, -2, module->name);
  }
  lua_pop(L, 1);
}

void bind_builtin_require(lua_State *L, const char *name) {
  luaL_requiref(L, name, load_module, 0);
}
