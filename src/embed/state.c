// A state's life: opening it, in a Lua of its own or the host's, choosing its device, and closing.
#include "embed/embed.h"

#include "bind/pack.h"
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

// A registry key: a userdata that holds the mw_state.
static const char anchor_key = 0;

bool embed_uses_own_lua, embed_lacks_lua;
void (*embed_choose_lua)(void);

const char *mw_version(void) { return MW_VERSION; }

static mw_state *new_state(void) {
  mw_state *state = calloc(1, sizeof *state);
  if (state) pthread_mutex_init(&state->lock, NULL);
  return state;
}

void embed_destroy(mw_state *state) {
  BASE_STANDARD_FLOATS;
  if (state->context) rt_context_release(state->context);
  base_text_free(&state->warning);
  base_arena_free(&state->arena);
  pthread_mutex_destroy(&state->lock);
  free(state);
}

// The devices will close long after the host has stopped listening, so it hears of faults now.
static void sync_and_mute(mw_state *state) {
  const rt_output *output = &rt_context_settings(state->context)->output;
  base_error error;
  for (rt_device *device = NULL; (device = rt_device_next(state->context, device));)
    if (!rt_device_sync(device, &error) && error.status == BASE_FAULT)
      output->warn(output->user, error.message);
  embed_output_mute(state);
}

static void end_state(mw_state *state) {
  BASE_STANDARD_FLOATS;
  state->L = NULL;
  state->bind = NULL;
  if (embed_handles_remain(state)) sync_and_mute(state);
  embed_handles_close(state);
}

// The anchor is older than the binding's objects, so it is finalized after them all. A Lua of our
// own allocates through the state to the very end, so there mw_close does this instead.
static int collect_anchor(lua_State *L) {
  mw_state **anchor = lua_touserdata(L, 1), *state = *anchor;
  *anchor = NULL;
  if (state && !state->owns_lua) end_state(state);
  return 0;
}

static mw_state **find_anchor(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &anchor_key);
  mw_state **anchor = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return anchor;
}

static mw_state **make_anchor(lua_State *L) {
  mw_state **anchor = lua_newuserdatauv(L, sizeof(mw_state *), 0);
  *anchor = NULL;
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, collect_anchor);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &anchor_key);
  return anchor;
}

int luaopen_moonwarp(lua_State *L) {
  luaL_checkversion(L);
  mw_state **anchor = find_anchor(L);
  if (!anchor) anchor = make_anchor(L);
  if (!*anchor) *anchor = new_state();
  mw_state *state = *anchor;
  if (!state) return luaL_error(L, "not enough memory");
  bind_open(L);
  if (state->context) return 1;
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  state->L = lua_tothread(L, -1);
  lua_pop(L, 1);
  state->bind = bind_find_state(L);
  state->context = state->bind->context;
  rt_context_retain(state->context);
  embed_output_connect(state);
  return 1;
}

mw_state *mw_state_of(lua_State *L) {
  mw_state **anchor = L && lua_checkstack(L, 1) ? find_anchor(L) : NULL;
  return anchor && *anchor && (*anchor)->context ? *anchor : NULL;
}

lua_State *mw_lua(mw_state *state) { return state ? state->L : NULL; }

static int refuse_exit(lua_State *L) {
  return luaL_error(L, "os.exit is not available inside a host application");
}

#define NO_C_MODULES "C modules cannot be loaded, as the process's Lua is not 5.4"

static int refuse_loadlib(lua_State *L) {
  luaL_pushfail(L);
  lua_pushliteral(L, NO_C_MODULES);
  lua_pushliteral(L, "absent");
  return 3;
}

static int refuse_search(lua_State *L) {
  lua_pushliteral(L, NO_C_MODULES);
  return 1;
}

// They would call the other Lua's functions with our state.
static void refuse_c_modules(lua_State *L) {
  enum { C_SEARCHER = 3, ALL_IN_ONE_SEARCHER };
  lua_getglobal(L, LUA_LOADLIBNAME);
  lua_pushcfunction(L, refuse_loadlib);
  lua_setfield(L, -2, "loadlib");
  lua_getfield(L, -1, "searchers");
  lua_pushcfunction(L, refuse_search);
  lua_rawseti(L, -2, C_SEARCHER);
  lua_pushnil(L);
  lua_rawseti(L, -2, ALL_IN_ONE_SEARCHER);
}

static void open_libraries(lua_State *L) {
  luaL_openlibs(L);
  lua_getglobal(L, LUA_OSLIBNAME);
  lua_pushcfunction(L, refuse_exit);
  lua_setfield(L, -2, "exit");
  if (embed_uses_own_lua) refuse_c_modules(L);
}

static void set_up(lua_State *L, mw_state *state, void *job) {
  bool restricted = *(const unsigned *)job & MW_RESTRICTED;
  *make_anchor(L) = state;
  if (restricted)
    embed_restricted_libraries(L);
  else
    open_libraries(L);
  luaL_requiref(L, "moonwarp", luaopen_moonwarp, false);
  embed_output_open(L, state);
  if (restricted) embed_restrict(L, state);
}

mw_status mw_open(unsigned flags, mw_state **result) {
  if (!result) return MW_INVALID;
  *result = NULL;
  if (flags & ~(unsigned)MW_RESTRICTED) return MW_INVALID;
  static pthread_once_t chosen = PTHREAD_ONCE_INIT;
  if (embed_choose_lua) pthread_once(&chosen, embed_choose_lua);
  if (embed_lacks_lua) return MW_ERROR;
  mw_state *state = new_state();
  if (!state) return MW_NO_MEMORY;
  state->owns_lua = true;
  lua_State *L = lua_newstate(embed_allocate, state);
  mw_status status = L ? embed_protect(state, L, set_up, &flags, 0, 0) : MW_NO_MEMORY;
  if (status == MW_OK) {
    *result = state;
    return MW_OK;
  }
  if (L) lua_close(L);
  end_state(state);
  return status;
}

void mw_close(mw_state *state) {
  if (!state || !state->owns_lua || !state->L || state->depth || state->in_callback) return;
  BASE_STANDARD_FLOATS;
  state->depth++;
  lua_close(state->L);
  end_state(state);
}

static void use_device(lua_State *L, mw_state *state, void *name) {
  rt_device *device;
  base_error error;
  if (!name) embed_refuse(L, state, "mw_use needs the name of a device");
  if (!rt_device_open(state->context, name, &device, &error) ||
      !bind_can_serve(L, state->bind, device, &error))
    embed_raise(L, state, &error);
  state->bind->device = device;
}

mw_status mw_use(mw_state *state, const char *device) {
  return embed_run(state, use_device, (void *)device);
}

typedef struct {
  const char *path;
  const void *bytes;
  size_t size;
} pack_source;

static void use_pack(lua_State *L, mw_state *state, void *data) {
  const pack_source *from = data;
  base_error error;
  if (!from->path && !from->bytes) embed_refuse(L, state, "the pack is NULL");
  if (!bind_use_pack(state->bind, from->path, from->bytes, from->size, &error) &&
      error.status != BASE_UNAVAILABLE)
    embed_raise(L, state, &error);
}

mw_status mw_use_pack(mw_state *state, const char *path) {
  return embed_run(state, use_pack, &(pack_source){.path = path});
}

mw_status mw_use_pack_memory(mw_state *state, const void *bytes, size_t size) {
  return embed_run(state, use_pack, &(pack_source){.bytes = bytes, .size = size});
}

mw_status mw_lend_context(mw_state *state, int ordinal, void *context, void *stream) {
  BASE_STANDARD_FLOATS;
  mw_status status = embed_ready(state);
  if (status != MW_OK) return status;
  char name[32];
  snprintf(name, sizeof name, "cuda:%d", ordinal);
  rt_device *device;
  base_error error;
  if (!rt_device_adopt(state->context, name, context, stream, &device, &error))
    return embed_report(state, &error);
  state->bind->device = device;
  return MW_OK;
}

void embed_sync(lua_State *L, mw_state *state, void *unused) {
  (void)unused;
  base_error error;
  for (rt_device *device = NULL; (device = rt_device_next(state->context, device));)
    if (!rt_device_is_lost(device) && !rt_device_sync(device, &error))
      embed_raise(L, state, &error);
}

// The first wait is for the work so far, which a result that cannot be computed must not hide.
static void finish_all(lua_State *L, mw_state *state, void *unused) {
  embed_sync(L, state, unused);
  if (!state->bind->unconsumed) return;
  bind_settle_results(L, state->bind);
  embed_sync(L, state, unused);
}

mw_status mw_sync(mw_state *state) { return embed_work(state, finish_all, NULL); }
