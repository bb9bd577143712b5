// Reads a table of launch config keys. It allocates nothing, as a launch may be given a table.
#include "bind/config.h"

#include "bind/buffer.h"

#include <string.h>

const char *const bind_config_keys[] = {"cover", "grid", "block", "over", "shared", "stream",
#define ATTRIBUTE(key, ...) #key,
#include "runtime/attributes.def"
                                        NULL};

// Sets of keys have a bit for each.
enum { EXTENTS = 1 << CONFIG_COVER | 1 << CONFIG_GRID | 1 << CONFIG_OVER };
_Static_assert(CONFIG_ATTRIBUTES + RT_ATTRIBUTE_COUNT < 32, "too many keys for a set");

// In each function here, the value to read is on top of the stack.

static lua_Unsigned count_keys(lua_State *L) {
  lua_Unsigned keys = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) keys++;
  return keys;
}

static void read_cover(lua_State *L, int type, rt_config *config) {
  config->cover[1] = config->cover[2] = 1;
  config->cover_rank = 1;
  if (type != LUA_TTABLE) {
    config->cover[0] = (uint64_t)bind_check_whole(L, -1, "cover", 0, LUA_MAXINTEGER);
    return;
  }
  lua_Unsigned rank = lua_rawlen(L, -1);
  if (rank < 1 || rank > 3 || count_keys(L) != rank)
    bind_error(L, "cover takes a number, or up to three lengths as {w, h, d}");
  config->cover_rank = (int)rank;
  for (int axis = 0; axis < config->cover_rank; axis++) {
    lua_rawgeti(L, -1, axis + 1);
    config->cover[axis] = (uint64_t)bind_check_whole(L, -1, "cover", 0, LUA_MAXINTEGER);
    lua_pop(L, 1);
  }
}

// Only a buffer's shape is taken, so the config does not hold it, nor compute a pending one.
static void read_over(lua_State *L, const bind_state *state, int type, rt_config *config) {
  const bind_buffer *buffer = bind_match(L, -1, state->buffer_metatable);
  lua_Unsigned rank = type == LUA_TTABLE ? lua_rawlen(L, -1) : 1;
  config->is_over = true;
  if (buffer) {
    if (!buffer->view.memory) bind_check_usable(L, buffer);
    config->cover_rank = buffer->view.rank;
    memcpy(config->cover, buffer->view.shape, buffer->view.rank * sizeof *config->cover);
    return;
  }
  if (type != LUA_TTABLE && type != LUA_TNUMBER)
    bind_error(L, "over takes a buffer, a shape or a count, got %s", bind_push_found(L, -1));
  if (type == LUA_TTABLE && (rank < 1 || rank > BASE_MAX_RANK || count_keys(L) != rank))
    bind_error(L, "the shape in over is a list of 1 to %d lengths", BASE_MAX_RANK);
  config->cover_rank = (int)rank;
  for (int axis = 0; axis < config->cover_rank; axis++) {
    if (type == LUA_TTABLE) lua_rawgeti(L, -1, axis + 1);
    config->cover[axis] = (uint64_t)bind_check_whole(L, -1, "over", 0, LUA_MAXINTEGER);
    if (type == LUA_TTABLE) lua_pop(L, 1);
  }
}

static int read_word(lua_State *L, const char *what, const char *words) {
  const char *word = bind_check_text(L, -1, what);
  int place = 0;
  for (const char *at = words; *at; place++) {
    size_t length = strcspn(at, " ");
    if (strlen(word) == length && strncmp(word, at, length) == 0) return place;
    at += length + (at[length] == ' ');
  }
  return bind_error(L, "%s must be one of: %s; got '%s'", what, words, word);
}

static void read_pair(lua_State *L, const rt_attribute_info *info, rt_attribute *attribute) {
  if (!lua_istable(L, -1) || lua_rawlen(L, -1) != 2 || count_keys(L) != 2)
    bind_error(L, "%s takes two numbers, as {default, remote}", info->key);
  for (int i = 0; i < 2; i++) {
    lua_rawgeti(L, -1, i + 1);
    attribute->size[i] = (uint32_t)bind_check_whole(L, -1, info->key, info->low, info->high);
    lua_pop(L, 1);
  }
}

static void read_window_field(lua_State *L, const rt_attribute_info *info, rt_attribute *attribute,
                              rt_config *config) {
  static const char *const keys[] = {"buffer", "ratio", "hit", "miss", NULL};
  enum { BUFFER, RATIO, HIT, MISS };
  switch (bind_find_name(L, -2, keys)) {
  case BUFFER: config->window = *bind_check_buffer(L, lua_gettop(L)); break;
  case RATIO:
    attribute->window.ratio = lua_type(L, -1) == LUA_TNUMBER ? (float)lua_tonumber(L, -1) : -1;
    if (!(attribute->window.ratio >= 0 && attribute->window.ratio <= 1))
      bind_error(L, "the access_window's ratio must be from 0 to 1, got %s",
                 bind_push_found(L, -1));
    break;
  case HIT: attribute->window.hit = read_word(L, "the access_window's hit", info->words); break;
  case MISS:
    attribute->window.miss = read_word(L, "the access_window's miss", "normal streaming");
    break;
  default: bind_check_keys(L, -3, "access_window key", keys);
  }
}

static void read_window(lua_State *L, const rt_attribute_info *info, rt_attribute *attribute,
                        rt_config *config) {
  attribute->window.ratio = 1;
  attribute->window.hit = RT_PERSISTING;
  attribute->window.miss = RT_STREAMING;
  config->window.memory = NULL;
  if (bind_test_buffer(L, -1))
    config->window = *bind_check_buffer(L, -1);
  else if (lua_istable(L, -1))
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
      read_window_field(L, info, attribute, config);
  if (!config->window.memory)
    bind_error(L, "access_window takes a buffer, or {buffer =, ratio =, hit =, miss =}");
}

static void read_event(lua_State *L, const rt_attribute_info *info, rt_attribute *attribute) {
  static const char *const keys[] = {"event", "at_block_start", NULL};
  int top = lua_gettop(L);
  if (lua_istable(L, top) && attribute->id == RT_ATTRIBUTE_programmatic_event) {
    bind_check_keys(L, top, "programmatic_event key", keys);
    lua_pushnil(L);
    for (lua_pushnil(L); lua_next(L, top); lua_pop(L, 1)) {
      if (bind_find_name(L, -2, keys) == 0)
        lua_copy(L, -1, top + 1);
      else
        attribute->event.at_block_start = lua_toboolean(L, -1);
    }
  }
  if (!bind_test(L, -1, &bind_event_type))
    bind_error(L, "%s must be an event, got %s", info->key, bind_push_found(L, -1));
  attribute->event.handle = bind_check_box(L, -1, &bind_event_type);
  lua_settop(L, top);
}

// Attributes stay in the order of their ids, with unused bytes zero, so configs compare as bytes.
static rt_attribute *place_attribute(rt_config *config, rt_attribute_id id, bool wanted) {
  rt_attribute *at = config->attributes, *end = at + config->attribute_count;
  while (at < end && at->id < id) at++;
  bool present = at < end && at->id == id;
  const rt_attribute *rest = at + present;
  memmove(at + wanted, rest, (size_t)(end - rest) * sizeof *at);
  config->attribute_count += wanted - present;
  if (!wanted) return NULL;
  memset(at, 0, sizeof *at);
  at->id = id;
  return at;
}

static void read_attribute(lua_State *L, rt_attribute_id id, rt_config *config) {
  const rt_attribute_info *info = &rt_attributes[id];
  rt_attribute *attribute = place_attribute(config, id, lua_toboolean(L, -1));
  if (info->takes == RT_TAKES_WINDOW) memset(&config->window, 0, sizeof config->window);
  if (!attribute) return;
  switch (info->takes) {
  case RT_TAKES_FLAG:
    if (!lua_isboolean(L, -1))
      bind_error(L, "%s must be true or false, got %s", info->key, bind_push_found(L, -1));
    attribute->number = 1;
    break;
  case RT_TAKES_NUMBER:
    attribute->number = (int)bind_check_whole(L, -1, info->key, info->low, info->high);
    break;
  case RT_TAKES_CHOICE: attribute->number = read_word(L, info->key, info->words); break;
  case RT_TAKES_SIZE: bind_check_size(L, -1, &bind_grid_type, info->key, attribute->size); break;
  case RT_TAKES_PAIR: read_pair(L, info, attribute); break;
  case RT_TAKES_WINDOW: read_window(L, info, attribute, config); break;
  case RT_TAKES_EVENT: read_event(L, info, attribute); break;
  }
}

static void clear_cover(rt_config *config) {
  memset(config->cover, 0, sizeof config->cover);
  config->cover_rank = 0;
  config->is_over = false;
}

// `false` takes a key away. A grid, a cover and `over` each replace the others.
// Returns whether the key is wanted.
static bool read_key(lua_State *L, const bind_state *state, int key, rt_config *config) {
  int type = lua_type(L, -1);
  bool wanted = type != LUA_TBOOLEAN || lua_toboolean(L, -1);
  switch (key) {
  case CONFIG_COVER:
  case CONFIG_OVER:
    if (wanted || config->is_over == (key == CONFIG_OVER)) clear_cover(config);
    if (!wanted) break;
    memset(config->grid, 0, sizeof config->grid);
    if (key == CONFIG_OVER)
      read_over(L, state, type, config);
    else
      read_cover(L, type, config);
    break;
  case CONFIG_GRID:
    memset(config->grid, 0, sizeof config->grid);
    if (!wanted) break;
    clear_cover(config);
    bind_check_size(L, -1, &bind_grid_type, "grid", config->grid);
    break;
  case CONFIG_BLOCK:
    memset(config->block, 0, sizeof config->block);
    if (wanted) bind_check_size(L, -1, &bind_block_type, "block", config->block);
    break;
  case CONFIG_SHARED:
    config->shared = wanted ? (uint32_t)bind_check_whole(L, -1, "shared", 0, UINT32_MAX) : 0;
    break;
  case CONFIG_STREAM:
    if (wanted && !bind_test(L, -1, &bind_stream_type))
      bind_error(L, "stream must come from mw.stream(), got %s", bind_push_found(L, -1));
    config->stream = wanted ? bind_check_box(L, -1, &bind_stream_type) : NULL;
    break;
  default: read_attribute(L, (rt_attribute_id)(key - CONFIG_ATTRIBUTES), config);
  }
  return wanted;
}

void bind_config_read(lua_State *L, const bind_state *state, int index, rt_config *config) {
  if (!lua_istable(L, index))
    bind_error(L, "expected a launch config, such as {cover = n}, got %s",
               bind_push_found(L, index));
  bind_refuse_inherited(L, index, "the launch config", bind_config_keys);
  int extents = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    int key = bind_find_name(L, -2, bind_config_keys);
    if (key < 0) bind_check_keys(L, index, "config key", bind_config_keys);
    if (read_key(L, state, key, config)) extents |= 1 << key & EXTENTS;
  }
  if (!(extents & (extents - 1))) return;
  if (extents & 1 << CONFIG_OVER)
    bind_error(L, "a config has 'over' or a %s, not both",
               extents & 1 << CONFIG_GRID ? "grid" : "cover");
  bind_error(L, "a config has a grid or a cover, not both");
}

bool bind_resembles_config(lua_State *L, int index) {
  int keys = 0, grid_and_block = 1 << CONFIG_GRID | 1 << CONFIG_BLOCK;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    int key = bind_find_name(L, -2, bind_config_keys);
    if (key < 0) {
      lua_pop(L, 2);
      return false;
    }
    keys |= 1 << key;
  }
  return keys & (1 << CONFIG_COVER | 1 << CONFIG_OVER) || (keys & grid_and_block) == grid_and_block;
}
