// Devices: the choice of the current one, and their userdata.
#include "bind/core.h"

#include "bind/pack.h"
#include "devices/devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Opened only when it is needed, so that listing GPUs makes no context on them.
typedef struct {
  rt_device *device;
  char name[32];
} device_object;

static const bind_type device_type;

// A registry key: each device's one userdata, by name.
static const char objects_key = 0;

static device_object *push_named(lua_State *L, const char *name) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &objects_key);
  if (lua_getfield(L, -1, name) == LUA_TNIL) {
    lua_pop(L, 1);
    device_object *object = bind_new(L, &device_type, sizeof *object, 0);
    snprintf(object->name, sizeof object->name, "%s", name);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, name);
  }
  lua_remove(L, -2);
  return lua_touserdata(L, -1);
}

void bind_push_device(lua_State *L, rt_device *device) {
  push_named(L, rt_device_name(device))->device = device;
}

// The GPUs' kind with no number is the first of them, or under MPI this process's own.
static bool try_named(bind_state *state, const char *name, rt_device **device, base_error *error) {
  if (strcmp(name, devices_gpu->kind) != 0)
    return rt_device_open(state->context, name, device, error);
  char numbered[32];
  int count = devices_gpu->count(error);
  snprintf(numbered, sizeof numbered, "%s:%d", devices_gpu->kind,
           count ? state->local_rank % count : 0);
  state->took_any_gpu = true;
  return rt_device_open(state->context, numbered, device, error);
}

static rt_device *open_named(lua_State *L, bind_state *state, const char *name) {
  rt_device *device = NULL;
  base_error error;
  if (!try_named(state, name, &device, &error) || !bind_can_serve(L, state, device, &error))
    bind_raise(L, &error);
  return device;
}

rt_device *bind_check_device(lua_State *L, bind_state *state, int index) {
  if (lua_type(L, index) == LUA_TSTRING)
    return open_named(L, state, bind_check_text(L, index, "a device's name"));
  device_object *object = bind_check(L, index, &device_type);
  if (!object->device) object->device = open_named(L, state, object->name);
  return object->device;
}

// No GPU at all is normal. One that is there and cannot be used is worth a warning.
static rt_device *try_gpu(lua_State *L, bind_state *state) {
  rt_device *device;
  base_error error;
  int count = devices_gpu->count(&error);
  if (count && try_named(state, devices_gpu->kind, &device, &error)) {
    const base_error *problem = rt_device_details(device)->compiler_problem;
    if (!problem || bind_is_worth_using(L, state, device)) return device;
    error = *problem;
  }
  if (count || error.status != BASE_UNAVAILABLE) {
    base_fail(&error, error.status, "using the %s device: %s", devices_processor->kind,
              error.message);
    bind_warn(state, error.message);
  }
  return NULL;
}

static rt_device *make_current(bind_state *state, rt_device *device) {
  if (state->owns_thread && device != state->device) {
    if (state->device) rt_device_keep_current(state->device, false);
    rt_device_keep_current(device, true);
  }
  return state->device = device;
}

rt_device *bind_current_device(lua_State *L, bind_state *state) {
  if (state->device) return state->device;
  const char *name = *state->choice ? state->choice : getenv("MOONWARP_DEVICE");
  if (name && *name) return make_current(state, open_named(L, state, name));
  rt_device *gpu = try_gpu(L, state);
  return make_current(state, gpu ? gpu : open_named(L, state, devices_processor->kind));
}

static int get_device(lua_State *L) {
  bind_state *state = bind_get_state(L);
  bind_push_device(L, lua_isnoneornil(L, 1) ? bind_current_device(L, state)
                                            : bind_check_device(L, state, 1));
  return 1;
}

static int use_device(lua_State *L) {
  bind_state *state = bind_get_state(L);
  bind_push_device(L, make_current(state, bind_check_device(L, state, 1)));
  return 1;
}

static int list_devices(lua_State *L) {
  lua_newtable(L);
  lua_newtable(L);
  lua_Integer listed = 0;
  for (const rt_backend *const *each = devices_backends; *each; each++) {
    base_error error;
    int count = (*each)->count ? (*each)->count(&error) : 1;
    if (!count) {
      lua_pushstring(L, error.message);
      lua_setfield(L, -2, (*each)->kind);
    }
    for (int ordinal = 0; ordinal < count; ordinal++) {
      char name[32];
      snprintf(name, sizeof name, (*each)->numbered ? "%s:%d" : "%s", (*each)->kind, ordinal);
      push_named(L, name);
      lua_rawseti(L, -3, ++listed);
    }
  }
  return 2;
}

static int sync_device(lua_State *L) {
  bind_state *state = bind_get_state(L);
  rt_device *device =
      lua_isnoneornil(L, 1) ? bind_current_device(L, state) : bind_check_device(L, state, 1);
  bind_settle_results(L, state);
  base_error error;
  return rt_device_sync(device, &error) ? 0 : bind_raise(L, &error);
}

static int reset_device(lua_State *L) {
  base_error error;
  return rt_device_reset(bind_check_device(L, bind_get_state(L), 1), &error)
             ? 0
             : bind_raise(L, &error);
}

static int read_clock(lua_State *L) {
  lua_pushnumber(L, rt_clock());
  return 1;
}

static const char *const fields[] = {"name",      "kind",       "model",       "details",
                                     "arch",      "lost",       "max_threads", "max_block",
                                     "max_grid",  "max_shared", "max_cluster", "multiprocessors",
                                     "warp_size", "memory",     NULL};

enum {
  NAME,
  KIND,
  MODEL,
  DETAILS,
  ARCH,
  LOST,
  MAX_THREADS,
  MAX_BLOCK,
  MAX_GRID,
  MAX_SHARED,
  MAX_CLUSTER,
  MULTIPROCESSORS,
  WARP_SIZE,
  MEMORY
};

static int index_device(lua_State *L) {
  const device_object *object = bind_check(L, 1, &device_type);
  int field = bind_find_name(L, 2, fields);
  if (field < 0) return 0;
  if (field == NAME || field == KIND) {
    lua_pushlstring(L, object->name, strcspn(object->name, field == KIND ? ":" : ""));
    return 1;
  }
  const rt_device *device = bind_check_device(L, bind_get_state(L), 1);
  const rt_device_info *info = rt_device_details(device);
  switch (field) {
  case MODEL: lua_pushstring(L, info->model); break;
  case DETAILS: lua_pushstring(L, info->details); break;
  case ARCH: lua_pushstring(L, *info->arch ? info->arch : NULL); break;
  case LOST: lua_pushboolean(L, rt_device_is_lost(device)); break;
  case MAX_THREADS: lua_pushinteger(L, info->limits.max_threads); break;
  case MAX_BLOCK: bind_push_size(L, &bind_block_type, info->limits.max_block); break;
  case MAX_GRID: bind_push_size(L, &bind_grid_type, info->limits.max_grid); break;
  case MAX_SHARED: lua_pushinteger(L, info->limits.max_shared); break;
  case MAX_CLUSTER: lua_pushinteger(L, info->limits.max_cluster); break;
  case MULTIPROCESSORS: lua_pushinteger(L, info->limits.multiprocessors); break;
  case WARP_SIZE: lua_pushinteger(L, 32); break;
  default:
    if (!info->limits.memory) return 0;
    lua_pushinteger(L, (lua_Integer)info->limits.memory);
  }
  return 1;
}

static int spell_device(lua_State *L) {
  const device_object *object = bind_check(L, 1, &device_type);
  lua_pushfstring(L, "device(%s)", object->name);
  return 1;
}

static const luaL_Reg methods[] = {{"sync", sync_device}, {"reset", reset_device}, {NULL, NULL}};
static const luaL_Reg metamethods[] = {{"__tostring", spell_device}, {NULL, NULL}};
static const bind_type device_type = {"device", methods, metamethods, index_device, fields, NULL};

void bind_open_device(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"device", get_device}, {"devices", list_devices}, {"use", use_device},
      {"sync", sync_device},  {"clock", read_clock},     {NULL, NULL},
  };
  lua_newtable(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &objects_key);
  bind_functions(L, functions);
}
