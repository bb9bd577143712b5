// Launch configs: immutable, and compared by value.
#include "bind/config.h"

#include <string.h>

// A config's user value is a table of the objects in it (stream, events, window), by key number.
static const bind_type config_type;

void bind_config_visit(const rt_config *config, void (*visit)(void *object)) {
  visit(config->stream);
  visit(config->window.memory);
  for (int i = 0; i < config->attribute_count; i++)
    if (rt_attributes[config->attributes[i].id].takes == RT_TAKES_EVENT)
      visit(config->attributes[i].event.handle);
}

static int collect_config(lua_State *L) {
  rt_config *config = bind_check(L, 1, &config_type);
  bind_find_state(L)->last_config = NULL;
  if (bind_is_open(L)) bind_config_visit(config, rt_release);
  memset(config, 0, sizeof *config);
  return 0;
}

const rt_config *bind_check_config(lua_State *L, bind_state *state, int index, rt_config *scratch) {
  const rt_config *config = lua_touserdata(L, index);
  if (config && config == state->last_config) return config;
  if (config && bind_match(L, index, state->config_metatable)) {
    bool may_be_finalized = !config->cover_rank && !config->grid[0];
    if (!may_be_finalized) state->last_config = config;
    return config;
  }
  memset(scratch, 0, offsetof(rt_config, attributes));
  scratch->window.memory = NULL;
  bind_config_read(L, state, index, scratch);
  return scratch;
}

// Copies into the table on top the object under `key` of the table at `changes`, if it is there.
static void keep_object(lua_State *L, int changes, int key, const char *inner) {
  lua_pushstring(L, bind_config_keys[key]);
  int type = lua_rawget(L, changes);
  if (type == LUA_TTABLE) {
    lua_pushstring(L, inner);
    lua_rawget(L, -2);
    lua_remove(L, -2);
  }
  if (type == LUA_TNIL)
    lua_pop(L, 1);
  else
    lua_rawseti(L, -2, key);
}

// Pushes the config at `base` (or an empty one, for 0) with the table at `changes` read over it.
static rt_config *push_changed(lua_State *L, int base, int changes) {
  rt_config *made = bind_new(L, &config_type, sizeof *made, 1), config;
  lua_newtable(L);
  if (base && lua_getiuservalue(L, base, 1) == LUA_TTABLE) {
    for (lua_pushnil(L); lua_next(L, -2);) lua_rawseti(L, -4, lua_tointeger(L, -2));
  }
  if (base) lua_pop(L, 1);
  if (lua_istable(L, changes)) {
    keep_object(L, changes, CONFIG_STREAM, "");
    for (int id = 0; id < RT_ATTRIBUTE_COUNT; id++) {
      int takes = rt_attributes[id].takes;
      if (takes == RT_TAKES_EVENT || takes == RT_TAKES_WINDOW)
        keep_object(L, changes, CONFIG_ATTRIBUTES + id,
                    takes == RT_TAKES_EVENT ? "event" : "buffer");
    }
  }
  lua_setiuservalue(L, -2, 1);
  memcpy(&config, base ? lua_touserdata(L, base) : made, sizeof config);
  bind_config_read(L, bind_find_state(L), changes, &config);
  memcpy(made, &config, sizeof config);
  bind_config_visit(made, rt_retain);
  return made;
}

static int make_config(lua_State *L) {
  bind_get_state(L);
  lua_settop(L, 1);
  if (!bind_test(L, 1, &config_type)) push_changed(L, 0, 1);
  return 1;
}

static int change_config(lua_State *L) {
  bind_get_state(L);
  lua_settop(L, 2);
  bind_check(L, 1, &config_type);
  push_changed(L, 1, 2);
  return 1;
}

void bind_push_resolved_config(lua_State *L, int index, const rt_device *device) {
  index = lua_absindex(L, index);
  bool is_config = bind_test(L, index, &config_type);
  lua_newtable(L);
  rt_config *config = push_changed(L, is_config ? index : 0, is_config ? lua_gettop(L) : index);
  lua_remove(L, -2);
  rt_launch launch;
  base_error error;
  if (!rt_config_resolve(config, device, 0, &launch, &error)) bind_raise(L, &error);
  if (!launch.grid[0] || !launch.grid[1] || !launch.grid[2])
    bind_error(L, "the config covers no threads");
  memcpy(config->grid, launch.grid, sizeof launch.grid);
  memcpy(config->block, launch.block, sizeof launch.block);
  memset(config->cover, 0, sizeof config->cover);
  config->cover_rank = 0;
  config->is_over = false;
}

void bind_push_launch_config(lua_State *L, const rt_launch *launch) {
  rt_config *config = bind_new(L, &config_type, sizeof *config, 1);
  const rt_attribute *cluster = rt_launch_attribute(launch, RT_ATTRIBUTE_cluster);
  memcpy(config->grid, launch->grid, sizeof config->grid);
  memcpy(config->block, launch->block, sizeof config->block);
  config->shared = launch->shared;
  if (cluster) config->attributes[config->attribute_count++] = *cluster;
}

static void push_object(lua_State *L, int key) {
  lua_getiuservalue(L, 1, 1);
  lua_rawgeti(L, -1, key);
  lua_remove(L, -2);
}

static void push_word(lua_State *L, const char *words, int place) {
  while (place--) words = strchr(words, ' ') + 1;
  lua_pushlstring(L, words, strcspn(words, " "));
}

static void push_list(lua_State *L, const uint64_t *numbers, int count) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_pushinteger(L, (lua_Integer)numbers[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

static void push_window(lua_State *L, const rt_attribute *attribute) {
  const char *words = rt_attributes[attribute->id].words;
  lua_createtable(L, 0, 4);
  push_object(L, CONFIG_ATTRIBUTES + attribute->id);
  lua_setfield(L, -2, "buffer");
  lua_pushnumber(L, attribute->window.ratio);
  lua_setfield(L, -2, "ratio");
  push_word(L, words, attribute->window.hit);
  lua_setfield(L, -2, "hit");
  push_word(L, words, attribute->window.miss);
  lua_setfield(L, -2, "miss");
}

static void push_event(lua_State *L, const rt_attribute *attribute) {
  if (attribute->event.at_block_start) lua_createtable(L, 0, 2);
  push_object(L, CONFIG_ATTRIBUTES + attribute->id);
  if (!attribute->event.at_block_start) return;
  lua_setfield(L, -2, "event");
  lua_pushboolean(L, true);
  lua_setfield(L, -2, "at_block_start");
}

static int push_attribute(lua_State *L, const rt_config *config, rt_attribute_id id) {
  const rt_attribute_info *info = &rt_attributes[id];
  rt_launch list = {.attributes = config->attributes, .attribute_count = config->attribute_count};
  const rt_attribute *attribute = rt_launch_attribute(&list, id);
  if (!attribute && info->takes != RT_TAKES_FLAG) return 0;
  switch (info->takes) {
  case RT_TAKES_FLAG: lua_pushboolean(L, attribute != NULL); break;
  case RT_TAKES_NUMBER: lua_pushinteger(L, attribute->number); break;
  case RT_TAKES_CHOICE: push_word(L, info->words, attribute->number); break;
  case RT_TAKES_SIZE: bind_push_size(L, &bind_grid_type, attribute->size); break;
  case RT_TAKES_PAIR: push_list(L, (uint64_t[]){attribute->size[0], attribute->size[1]}, 2); break;
  case RT_TAKES_WINDOW: push_window(L, attribute); break;
  case RT_TAKES_EVENT: push_event(L, attribute); break;
  }
  return 1;
}

// Pushes the value of a key of the config at 1, and returns 1; or returns 0 if it has none.
static int push_key(lua_State *L, const rt_config *config, int key) {
  switch (key) {
  case CONFIG_COVER:
  case CONFIG_OVER:
    if (config->is_over != (key == CONFIG_OVER)) return 0;
    if (config->cover_rank == 1) lua_pushinteger(L, (lua_Integer)config->cover[0]);
    if (config->cover_rank > 1) push_list(L, config->cover, config->cover_rank);
    return config->cover_rank > 0;
  case CONFIG_GRID:
    if (config->grid[0]) bind_push_size(L, &bind_grid_type, config->grid);
    return config->grid[0] > 0;
  case CONFIG_BLOCK:
    if (config->block[0]) bind_push_size(L, &bind_block_type, config->block);
    return config->block[0] > 0;
  case CONFIG_SHARED: lua_pushinteger(L, config->shared); return 1;
  case CONFIG_STREAM:
    if (config->stream) push_object(L, key);
    return config->stream != NULL;
  default: return push_attribute(L, config, (rt_attribute_id)(key - CONFIG_ATTRIBUTES));
  }
}

static int index_config(lua_State *L) {
  int key = bind_find_name(L, 2, bind_config_keys);
  return key >= 0 && push_key(L, bind_check(L, 1, &config_type), key);
}

static int compare_configs(lua_State *L) {
  const rt_config *a = bind_test(L, 1, &config_type), *b = bind_test(L, 2, &config_type);
  // Configs are zeroed first and copied whole, so their padding is zero too.
  size_t used = a ? offsetof(rt_config, attributes) + a->attribute_count * sizeof(rt_attribute) : 0;
  lua_pushboolean(L, a && b && memcmp(a, b, used) == 0 && a->window.memory == b->window.memory &&
                         a->window.offset == b->window.offset &&
                         a->window.bytes == b->window.bytes);
  return 1;
}

// Replaces the value on top of the stack with its text.
static void spell_value(lua_State *L) {
  int value = lua_gettop(L);
  lua_Integer length = lua_istable(L, value) ? (lua_Integer)lua_rawlen(L, value) : 0;
  if (lua_type(L, value) == LUA_TSTRING)
    lua_pushfstring(L, "\"%s\"", lua_tostring(L, value));
  else if (!lua_istable(L, value))
    luaL_tolstring(L, value, NULL);
  else if (!length)
    lua_pushliteral(L, "{...}");
  for (lua_Integer i = 1; i <= length; i++) {
    lua_rawgeti(L, value, i);
    lua_pushfstring(L, "%s%I%s", i == 1 ? "{" : ", ", lua_tointeger(L, -1), i == length ? "}" : "");
    lua_remove(L, -2);
  }
  lua_concat(L, lua_gettop(L) - value);
  lua_remove(L, value);
}

static int spell_config(lua_State *L) {
  const rt_config *config = bind_check(L, 1, &config_type);
  const char *separator = "";
  lua_settop(L, 1);
  lua_pushliteral(L, "config{");
  for (int key = 0; bind_config_keys[key]; key++) {
    if ((key == CONFIG_SHARED && !config->shared) || !push_key(L, config, key)) continue;
    if (lua_toboolean(L, -1)) {
      spell_value(L);
      lua_pushfstring(L, "%s%s%s = %s", lua_tostring(L, 2), separator, bind_config_keys[key],
                      lua_tostring(L, 3));
      lua_replace(L, 2);
      separator = ", ";
    }
    lua_settop(L, 2);
  }
  lua_pushliteral(L, "}");
  lua_concat(L, 2);
  return 1;
}

static const luaL_Reg methods[] = {{"with", change_config}, {NULL, NULL}};
static const luaL_Reg metamethods[] = {{"__eq", compare_configs},
                                       {"__tostring", spell_config},
                                       {"__gc", collect_config},
                                       {NULL, NULL}};
static const bind_type config_type = {"config",     methods,          metamethods,
                                      index_config, bind_config_keys, bind_inspect_frozen};

void bind_open_config(lua_State *L) {
  static const luaL_Reg functions[] = {{"config", make_config}, {NULL, NULL}};
  bind_find_state(L)->config_metatable = bind_define(L, &config_type);
  bind_functions(L, functions);
}
