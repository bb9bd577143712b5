// Files and pictures: their exports, and the checks and messages that those share.
#include "bind/files.h"

#include "bind/core.h"

#include <string.h>

const char *bind_check_path(lua_State *L, const bind_state *state, int index) {
  if (state->restricted) bind_error(L, "files are not available in restricted mode");
  size_t length = 0;
  luaL_checktype(L, index, LUA_TSTRING);
  const char *path = lua_tolstring(L, index, &length);
  luaL_argcheck(L, strlen(path) == length, index, "a path cannot hold a NUL");
  return path;
}

int bind_raise_for_file(lua_State *L, const char *verb, const char *path, base_error *error) {
  if (error->status != BASE_FAULT)
    base_fail(error, error->status, "cannot %s '%.1024s': %s", verb, path, error->message);
  return bind_raise(L, error);
}

void bind_open_files(lua_State *L) {
  static const luaL_Reg functions[] = {{"load", bind_load},
                                       {"save", bind_save},
                                       {"parse_json", bind_parse_json},
                                       {"regex_matches", bind_regex_matches},
                                       {0}};
  static const luaL_Reg methods[] = {
      {"save", bind_buffer_save}, {"show", bind_buffer_show}, {"plot", bind_buffer_plot}, {0}};
  bind_functions(L, functions);
  bind_add_methods(L, &bind_buffer_type, methods);
}
