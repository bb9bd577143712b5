// `moonwarp.node`: what moonwarp.mpi needs of the core and the public API does not give, above all
// an MPI rank's share of its node's GPUs and cores.
#include "bind/core.h"

#include "base/trailing.h"
#include "devices/devices.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static const char anchor = 0; // lies in whichever file holds the library

// home() -> the folder of that file. Its public functions become visible to modules loaded later,
// which they are not when Lua's `require` or Python's ctypes has loaded it.
static int home(lua_State *L) {
  Dl_info info;
  char path[PATH_MAX];
  bool found = dladdr(&anchor, &info);
  void *library = found ? dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL) : NULL;
  if (realpath(library ? info.dli_fname : "/proc/self/exe", path))
    *strrchr(path, '/') = '\0';
  else
    strcpy(path, "/proc/self");
  if (library) dlclose(library);
  lua_pushstring(L, path);
  return 1;
}

// prefer_gpu(): starts on a GPU or fails, but leaves which GPU that is to the first use.
static int prefer_gpu(lua_State *L) {
  bind_state *state = bind_get_state(L);
  base_error error;
  if (!devices_gpu->count(&error)) return bind_raise(L, &error);
  snprintf(state->choice, sizeof state->choice, "%s", devices_gpu->kind);
  return 0;
}

// share(local_rank, cores)
static int share(lua_State *L) {
  bind_state *state = bind_get_state(L);
  lua_Integer local_rank = luaL_checkinteger(L, 1), cores = luaL_checkinteger(L, 2);
  luaL_argcheck(L, local_rank >= 0 && local_rank <= INT_MAX, 1, "out of range");
  luaL_argcheck(L, cores >= 1 && cores <= INT_MAX, 2, "out of range");
  base_error error;
  state->local_rank = (int)local_rank;
  int gpus = state->took_any_gpu ? devices_gpu->count(&error) : 0;
  if (gpus && local_rank % gpus != 0)
    bind_warn(state, "this rank took cuda:0 before it knew which GPU is its own; require "
                     "\"moonwarp.mpi\" before the first use of a device");
  rt_device *processor = NULL;
  if (!rt_device_open(state->context, devices_processor->kind, &processor, &error))
    return bind_raise(L, &error);
  rt_device_limit_threads(processor, (int)cores);
  return 0;
}

// in_context(fn, ...): pcall, with the current device's CUDA context current if it has one.
static int in_context(lua_State *L) {
  luaL_checkany(L, 1);
  rt_device *device = bind_current_device(L, bind_get_state(L));
  const rt_backend *backend = rt_device_backend(device);
  base_error error;
  if (backend->context_push && !backend->context_push(rt_device_self(device), &error))
    return bind_raise(L, &error);
  int status = lua_pcall(L, lua_gettop(L) - 1, 1, 0);
  if (backend->context_pop) backend->context_pop(rt_device_self(device));
  lua_pushboolean(L, status == LUA_OK);
  lua_insert(L, -2);
  return 2;
}

// shareable(type, count) -> a buffer on the current device, which another process can map.
static int new_shareable(lua_State *L) {
  bind_state *state = bind_get_state(L);
  base_type type = bind_check_type(L, 1);
  int64_t count = luaL_checkinteger(L, 2);
  bind_new_buffer(L, state, bind_current_device(L, state), type, 1, &count, RT_SHAREABLE);
  return 1;
}

// It is the same in every process.
static uint64_t hash_layout(base_type type) {
  const char *name = base_type_name(type);
  uint64_t hash = XXH3_64bits_withSeed(name, strlen(name), base_type_size(type));
  for (int i = 0; type.compound && i < type.compound->field_count; i++) {
    const base_field *field = &type.compound->fields[i];
    uint64_t facts[] = {hash, field->offset, field->length, hash_layout(field->type)};
    hash = XXH3_64bits_withSeed(field->name, strlen(field->name), XXH3_64bits(facts, sizeof facts));
  }
  return hash;
}

// A struct's name may be cut short, and leaves out its offsets.
static void push_label(lua_State *L, base_type type) {
  char hash[16] = "";
  if (base_type_is_struct(type)) snprintf(hash, sizeof hash, "#%08x", (unsigned)hash_layout(type));
  lua_pushfstring(L, "%s%s", base_type_name(type), hash);
}

// locate(b) -> a label that tells its type from others, its size, its first element's address,
// whether that is the host's, and its count. Unlike mw_buffer_describe it leaves the memory
// private, so the caller must be done with the address before the script goes on.
static int locate(lua_State *L) {
  push_label(L, rt_view_type(bind_check_buffer(L, 1)));
  const rt_view *view = bind_check_buffer(L, 1);
  void *host = rt_view_host(view);
  lua_pushinteger(L, (lua_Integer)view->bytes);
  lua_pushinteger(L, (lua_Integer)(host ? (uintptr_t)host : rt_view_address(view)));
  lua_pushboolean(L, host != NULL);
  lua_pushinteger(L, rt_view_count(view));
  return 5;
}

static int open_node(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"home", home},   {"prefer_gpu", prefer_gpu},   {"in_context", in_context},
      {"share", share}, {"shareable", new_shareable}, {"locate", locate},
      {NULL, NULL},
  };
  if (bind_find_state(L)->restricted)
    return bind_error(L, "MPI is not available in restricted mode");
  lua_newtable(L);
  bind_functions(L, functions);
  return 1;
}

void bind_open_node(lua_State *L) { bind_preload(L, "moonwarp.node", open_node); }
