// What the library offers to someone exploring it: help, timing, and the facts that they draw on.
#include "bind/core.h"

#include "toolchain/cache.h"

// The loader of "moonwarp.attributes": the launch attributes, as text for lua/moonwarp/manual.
static int describe_attributes(lua_State *L) {
  static const char *const types[] = {
      [RT_TAKES_FLAG] = "boolean",        [RT_TAKES_NUMBER] = "integer?",
      [RT_TAKES_CHOICE] = "string?",      [RT_TAKES_SIZE] = "Grid?",
      [RT_TAKES_PAIR] = "integer[]?",     [RT_TAKES_EVENT] = "Event|table?",
      [RT_TAKES_WINDOW] = "Buffer|table?"};
  lua_pushliteral(L, "");
  for (const rt_attribute_info *info = rt_attributes; info < rt_attributes + RT_ATTRIBUTE_COUNT;
       info++) {
    bool has_choices = info->takes == RT_TAKES_CHOICE;
    const char *choices = luaL_gsub(L, has_choices ? info->words : "", " ", "\", \"");
    lua_pushfstring(L, "Config.%s: %s\n  %s%s%s%s\n", info->key, types[info->takes], info->doc,
                    has_choices ? " One of \"" : "", choices, has_choices ? "\"." : "");
    lua_remove(L, -2);
    lua_concat(L, 2);
  }
  return 1;
}

static int cache_folder(lua_State *L) {
  char path[TC_CACHE_PATH_SIZE];
  lua_pushstring(L, !bind_get_state(L)->restricted && tc_cache_folder(path) ? path : NULL);
  return 1;
}

void bind_open_prompt(lua_State *L) {
  static const luaL_Reg functions[] = {{"cache_folder", cache_folder}, {0}};
  bind_functions(L, functions);
  bind_forward(L, "help", "moonwarp.help", "help");
  bind_push_methods(L, &bind_kernel_type);
  bind_gate_forward(L, "kernel:", "time", "moonwarp.timing", "time");
  lua_pop(L, 1);
  bind_preload(L, "moonwarp.attributes", describe_attributes);
}
