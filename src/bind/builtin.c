// Loads the modules that are built into the library, in Lua or in C. Each is made once for a state,
// so a script that clears package.loaded gets the same module again.
#include "bind/builtin.h"

#include "bind/bind.h"

#include <string.h>

typedef struct {
  const char *name, *chunk_name, *source;
  size_t size;
} builtin_module;

#include "bind/builtin_modules.h"

// Registry keys, for tables by name: the modules that have been made, and the openers of C's.
static const char made_key = 0, openers_key = 0;

static void push_table(lua_State *L, const void *key) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

static bool starts_with(const char *name, const char *start) {
  return strncmp(name, start, strlen(start)) == 0;
}

static void push_opener(lua_State *L, const char *name) {
  push_table(L, &openers_key);
  if (lua_getfield(L, -1, name) != LUA_TNIL) return;
  const builtin_module *module = modules;
  while (module->name && strcmp(module->name, name) != 0) module++;
  if (!module->name) luaL_error(L, "no built-in module '%s'", name);
  if (luaL_loadbufferx(L, module->source, module->size, module->chunk_name, "t") != LUA_OK)
    lua_error(L);
  // These work on the script's own globals.
  if (starts_with(name, "moonwarp.cli.") || starts_with(name, "moonwarp.restricted")) return;
  bind_builtin_push_globals(L);
  lua_setupvalue(L, -2, 1);
}

// A loader for `require`: its first argument is the module's name.
static int load_module(lua_State *L) {
  enum { NAME = 1, MADE };
  const char *name = luaL_checkstring(L, NAME);
  lua_settop(L, NAME);
  push_table(L, &made_key);
  if (lua_getfield(L, MADE, name) != LUA_TNIL) return 1;
  if (!bind_can_run()) return bind_call_again(L);
  push_opener(L, name);
  lua_pushvalue(L, NAME);
  lua_call(L, 1, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, MADE, name);
  return 1;
}

void bind_preload(lua_State *L, const char *name, lua_CFunction open) {
  push_table(L, &openers_key);
  lua_pushcfunction(L, open);
  lua_setfield(L, -2, name);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, load_module);
  lua_setfield(L, -2, name);
  lua_pop(L, 2);
}

static int push_moonwarp(lua_State *L) {
  bind_open(L);
  return 1;
}

void bind_builtin_open(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  for (const builtin_module *module = modules; module->name; module++) {
    lua_pushcfunction(L, load_module);
    lua_setfield(L, -2, module->name);
  }
  lua_pop(L, 1);
  bind_preload(L, "moonwarp", push_moonwarp);
}

void bind_builtin_require(lua_State *L, const char *name) {
  luaL_requiref(L, name, load_module, 0);
}

int bind_builtin_require_any(lua_State *L) {
  bind_builtin_require(L, luaL_checkstring(L, 1));
  return 1;
}
