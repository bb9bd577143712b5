// mw.parse_json and mw.regex_matches, for the text that comes with a model's weights.
#include "bind/files.h"

#include "formats/json.h"
#include "formats/regex.h"

// The time and memory that their libraries take could not be held to a host's limits.
static const char *check_text(lua_State *L, const char *name, int index, size_t *length) {
  if (bind_get_state(L)->restricted) bind_error(L, "%s is not available in restricted mode", name);
  luaL_checktype(L, index, LUA_TSTRING);
  return lua_tolstring(L, index, length);
}

static void push_value(void *L, const format_json_value *value) {
  switch (value->kind) {
  case FORMAT_JSON_NULL: lua_pushnil(L); break;
  case FORMAT_JSON_BOOLEAN: lua_pushboolean(L, (int)value->integer); break;
  case FORMAT_JSON_INTEGER: lua_pushinteger(L, value->integer); break;
  case FORMAT_JSON_REAL: lua_pushnumber(L, value->real); break;
  case FORMAT_JSON_STRING: lua_pushlstring(L, value->string, value->length); break;
  case FORMAT_JSON_CONTAINER: lua_newtable(L); break;
  }
}

static void set_member(void *L, const char *key, size_t place) {
  if (key)
    lua_setfield(L, -2, key);
  else
    lua_rawseti(L, -2, (lua_Integer)place + 1);
}

static void free_json(void *json) { format_json_free(json); }

int bind_parse_json(lua_State *L) {
  size_t length = 0;
  const char *text = check_text(L, "mw.parse_json", 1, &length);
  luaL_checkstack(L, FORMAT_JSON_MAX_DEPTH + LUA_MINSTACK, NULL);
  void **guard = bind_guard(L, free_json);
  base_error error;
  const format_json *json = *guard = format_json_parse(text, length, &error);
  if (!json) return bind_raise(L, &error);
  format_json_visit(json, &(format_json_visitor){push_value, set_member, L});
  bind_unguard(guard);
  return 1;
}

static void append_match(void *L, const char *match, size_t length) {
  lua_pushlstring(L, match, length);
  lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}

static void free_regex(void *regex) { format_regex_free(regex); }

int bind_regex_matches(lua_State *L) {
  size_t length = 0, pattern_length = 0;
  const char *text = check_text(L, "mw.regex_matches", 1, &length);
  const char *pattern = check_text(L, "mw.regex_matches", 2, &pattern_length);
  void **guard = bind_guard(L, free_regex);
  lua_newtable(L);
  base_error error;
  format_regex *regex = *guard = format_regex_compile(pattern, pattern_length, &error);
  bool ok = regex && format_regex_each(regex, text, length, append_match, L, &error);
  bind_unguard(guard);
  return ok ? 1 : bind_raise(L, &error);
}
