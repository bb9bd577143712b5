// Checks the arguments that many functions take, and words what is wrong with them.
#include "bind/struct.h"

#include <string.h>
#include <strings.h>

enum { LONGEST_KEY = 48, LOWER_CASE_BIT = 'a' - 'A' };

void bind_warn(bind_state *state, const char *message) {
  const rt_output *output = &rt_context_settings(state->context)->output;
  output->warn(output->user, message);
}

void bind_warn_at_line(lua_State *L, const char *message) {
  lua_Debug frame;
  bind_push_place(L, bind_find_script_line(L, 1, &frame) ? &frame : NULL);
  bind_warn(bind_get_state(L), lua_pushfstring(L, "%s%s", lua_tostring(L, -1), message));
  lua_pop(L, 2);
}

// No name here that starts with a "u" takes "an".
static const char *article(const char *noun) { return strchr("aeio", *noun) ? "an" : "a"; }

const char *bind_push_found(lua_State *L, int index) {
  switch (lua_type(L, index)) {
  case LUA_TNONE: return lua_pushstring(L, "no value");
  case LUA_TNIL:
  case LUA_TBOOLEAN:
  case LUA_TNUMBER: return luaL_tolstring(L, lua_absindex(L, index), NULL);
  default: {
    const char *name = bind_type_name(L, index);
    return lua_pushfstring(L, "%s %s", article(name), name);
  }
  }
}

static bool same_letter(char a, char b) { return (a | LOWER_CASE_BIT) == (b | LOWER_CASE_BIT); }

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

// Levenshtein's distance, ignoring case, where swapping two neighbours is one edit too. It keeps
// three rows of the table. Only the start of a long key counts.
static size_t distance(const char *key, const char *known) {
  size_t length = strnlen(key, LONGEST_KEY), rows[3][LONGEST_KEY + 1] = {0}, j = 0;
  for (size_t i = 0; i <= length; i++) rows[0][i] = i;
  for (; known[j]; j++) {
    size_t *row = rows[(j + 1) % 3], *above = rows[j % 3], *two_above = rows[(j + 2) % 3];
    row[0] = j + 1;
    for (size_t i = 1; i <= length; i++) {
      size_t replaced = above[i - 1] + !same_letter(key[i - 1], known[j]);
      row[i] = smaller(replaced, smaller(above[i], row[i - 1]) + 1);
      bool swapped = i > 1 && j > 0 && same_letter(key[i - 1], known[j - 1]) &&
                     same_letter(key[i - 2], known[j]);
      if (swapped) row[i] = smaller(row[i], two_above[i - 2] + 1);
    }
  }
  return rows[j % 3][length];
}

// Whether one of the words of a name, as in "shared_bytes" or "threadsPerBlock", starts so.
static bool has_word(const char *name, const char *start) {
  for (const char *at = name; *at; at++) {
    bool starts_word = at == name || at[-1] == '_' || (*at >= 'A' && *at <= 'Z' && at[-1] >= 'a');
    if (starts_word && strncasecmp(at, start, strlen(start)) == 0) return true;
  }
  return false;
}

// The nearest of the keys that `key` may be a slip for, or shares a word with. NULL if none.
static const char *nearest_key(const char *key, const char *const *keys) {
  const char *nearest = NULL;
  size_t least = SIZE_MAX, length = strlen(key);
  for (; *keys; keys++) {
    size_t edits = distance(key, *keys);
    bool is_slip = edits <= (length + 2) / 4;
    bool is_related = has_word(key, *keys) || (length > 2 && has_word(*keys, key));
    if (edits >= least || !(is_slip || is_related)) continue;
    least = edits;
    nearest = *keys;
  }
  return nearest;
}

int bind_unknown_key(lua_State *L, const char *what, const char *key, const char *const *keys) {
  const char *nearest = nearest_key(key, keys);
  if (nearest) return bind_error(L, "unknown %s '%s' (did you mean '%s'?)", what, key, nearest);
  if (!keys[0]) return bind_error(L, "unknown %s '%s' (there are none)", what, key);
  lua_pushfstring(L, "%s '%s'", keys[1] ? "are" : "is only", keys[0]);
  for (keys++; *keys; keys++) {
    lua_pushfstring(L, "%s '%s'", keys[1] ? "," : " and", *keys);
    lua_concat(L, 2);
  }
  return bind_error(L, "unknown %s '%s' (there %s)", what, key, lua_tostring(L, -1));
}

int bind_find_name(lua_State *L, int index, const char *const *names) {
  if (lua_type(L, index) != LUA_TSTRING) return -1;
  size_t length;
  const char *name = lua_tolstring(L, index, &length);
  for (int i = 0; names[i]; i++) {
    size_t same = 0;
    while (names[i][same] && names[i][same] == name[same]) same++;
    if (same == length && !names[i][same]) return i;
  }
  return -1;
}

void bind_check_keys(lua_State *L, int index, const char *what, const char *const *keys) {
  index = lua_absindex(L, index);
  if (!lua_istable(L, index))
    bind_error(L, "expected a table of %ss, got %s", what, bind_push_found(L, index));
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING)
      bind_error(L, "%s %s needs a name, such as '%s', not %s", article(what), what, keys[0],
                 bind_push_found(L, -2));
    if (bind_find_name(L, -2, keys) < 0) bind_unknown_key(L, what, lua_tostring(L, -2), keys);
  }
}

lua_Integer bind_check_whole(lua_State *L, int index, const char *what, lua_Integer low,
                             lua_Integer high) {
  int whole = 0;
  lua_Integer value = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &whole) : 0;
  if (whole && value >= low && value <= high) return value;
  const char *found = bind_push_found(L, index);
  if (high < LUA_MAXINTEGER)
    bind_error(L, "%s must be a whole number from %I to %I, got %s", what, low, high, found);
  if (low > LUA_MININTEGER)
    bind_error(L, "%s must be a whole number from %I up, got %s", what, low, found);
  return bind_error(L, "%s must be a whole number, got %s", what, found);
}

bool bind_flag_field(lua_State *L, int index, const char *key, bool absent) {
  int type = lua_getfield(L, index, key);
  if (type != LUA_TNIL && type != LUA_TBOOLEAN)
    bind_error(L, "'%s' must be true or false, got %s", key, bind_push_found(L, -1));
  bool value = type == LUA_TNIL ? absent : lua_toboolean(L, -1);
  lua_pop(L, 1);
  return value;
}

const char *bind_check_text(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) != LUA_TSTRING)
    bind_error(L, "%s must be a string, got %s", what, bind_push_found(L, index));
  size_t length;
  const char *text = lua_tolstring(L, index, &length);
  if (strlen(text) != length) bind_error(L, "%s must not hold a zero byte", what);
  return text;
}

base_dtype bind_check_dtype(lua_State *L, int index) {
  base_type type = bind_check_type(L, index);
  if (type.compound)
    bind_error(L, "the element type must be one with no fields, such as \"f32\", got %s",
               type.compound->name);
  return type.dtype;
}

base_type bind_check_type(lua_State *L, int index) {
  base_type type = {BASE_COMPOUND, NULL};
  if (lua_type(L, index) != LUA_TSTRING) type.compound = bind_test(L, index, &bind_struct_type);
  if (type.compound) return type;
  const char *name = bind_check_text(L, index, "the element type (such as \"f32\")");
  if (!base_type_find(name, &type))
    bind_error(L,
               "unknown element type '%s' (there are %s); with fields, there are vec2 to vec4, "
               "mat2 to mat4, quat, and what mw.struct makes",
               name, base_dtype_names);
  return type;
}
