// `moonwarp.tuning`: what mw.tune needs and cannot say in Lua.
#include "bind/pack.h"

#include "base/progress.h"
#include "bind/waiter.h"
#include "toolchain/cache.h"

#include <stdlib.h>

// Reads a kernel and its arguments, before which there may be a config from mw.config.
static void read_call(lua_State *L, bind_call *call) {
  const rt_config *config = bind_match(L, 2, bind_get_state(L)->config_metatable);
  bind_call_begin(L, call, config ? 3 : 2);
  call->config = config;
  bind_call_read(L, call);
}

// written(kernel, [config,] ...) -> the buffers that a launch may write, hidden ones included
static int list_written(lua_State *L) {
  bind_call call;
  read_call(L, &call);
  uint64_t written = call.kernel->from_module ? UINT64_MAX : call.form->written;
  lua_newtable(L);
  for (int n = 0, listed = 0; n < call.count; n++) {
    if (call.args[n].kind != RT_ARG_BUFFER || !(written >> n & 1) || call.args[n].view->read_only)
      continue;
    lua_pushvalue(L, bind_call_place(&call, n));
    lua_rawseti(L, -2, ++listed);
  }
  return 1;
}

// found(kernel, [config,] ...) -> the values that a launch takes from the tables among its
// arguments
static int list_found(lua_State *L) {
  bind_call call;
  read_call(L, &call);
  compiler_sources sources = call.form->sources;
  int first = call.form->arg_count, end = call.count - sources.over_rank;
  lua_newtable(L);
  for (int n = first, listed = 0; sources.found && n < end; n++) {
    if (sources.places[n] > sources.found) continue;
    lua_pushvalue(L, bind_call_captures(&call) + sources.places[n]);
    lua_rawseti(L, -2, ++listed);
  }
  return 1;
}

// code(kernel, [config,] ...) -> a string that changes whenever the kernel's code does
static int push_code(lua_State *L) {
  const bind_kernel *kernel = bind_check(L, 1, &bind_kernel_type);
  const rt_device *device = bind_current_device(L, bind_get_state(L));
  tc_nvrtc_info nvrtc;
  base_error absent;
  bool compiles = kernel->from_module && tc_nvrtc_describe(&nvrtc, &absent);
  const tc_cuda_code *code =
      compiles ? bind_module_compile(L, 1, rt_device_details(device)->arch) : NULL;
  if (code)
    lua_pushlstring(L, code->ptx, code->ptx_size);
  else if (kernel->from_module)
    bind_module_push_text(L, 1);
  else
    bind_kernel_push_tuning_name(L);
  lua_pushfstring(L, "%s %d %d", kernel->from_module ? kernel->name : "", kernel->fast_math,
                  kernel->exact);
  if (kernel->specific_arch) lua_pushfstring(L, " sm_%da", kernel->specific_arch);
  lua_concat(L, kernel->specific_arch ? 3 : 2);
  return 1;
}

// digest(kernel, [config,] ...) -> the same, for a pack: it does not depend on this machine
static int push_digest(lua_State *L) {
  const bind_kernel *kernel = bind_check(L, 1, &bind_kernel_type);
  if (kernel->from_module)
    bind_module_push_text(L, 1);
  else
    bind_kernel_push_digest(L);
  lua_pushstring(L, kernel->from_module ? kernel->name : "");
  lua_concat(L, 2);
  return 1;
}

static tc_cache_key check_key(lua_State *L) {
  tc_cache_key key = {0};
  size_t size;
  const char *text = luaL_checklstring(L, 1, &size);
  tc_cache_key_add_string(&key, "tuning");
  tc_cache_key_add(&key, text, size);
  return key;
}

// recall(key) -> the string that was remembered, or nil
static int recall(lua_State *L) {
  tc_cache_key key = check_key(L);
  void **guard = bind_guard(L, free);
  size_t size;
  *guard = tc_cache_get(key, &size);
  lua_pushstring(L, *guard);
  bind_unguard(guard);
  return 1;
}

// remember(key, text)
static int remember(lua_State *L) {
  size_t size;
  const char *text = luaL_checklstring(L, 2, &size);
  tc_cache_put(check_key(L), text, size);
  return 0;
}

// packs() -> "making" or "using", if a pack is being made or has tuning results
static int describe_packs(lua_State *L) {
  bind_state *state = bind_get_state(L);
  const tc_pack *pack = bind_packs(L, state);
  bool has_results = false;
  for (uint32_t i = 0; i < pack->items.count; i++)
    has_results |= pack->items.items[i].kind == TC_ITEM_TUNING;
  lua_pushstring(L, state->packing ? "making" : has_results ? "using" : NULL);
  return 1;
}

// recall_packed(key) -> as recall
static int recall_packed(lua_State *L) {
  tc_cache_key key = check_key(L);
  const tc_item *item = tc_pack_find(bind_packs(L, bind_get_state(L)), key, 0);
  lua_pushstring(L, item ? item->bytes : NULL);
  return 1;
}

// pack(key, text, arch, name)
static int pack_result(lua_State *L) {
  const bind_packing *packing = bind_get_state(L)->packing;
  tc_item item = {check_key(L), .kind = TC_ITEM_TUNING, .arch = luaL_checkstring(L, 3),
                  .name = luaL_checkstring(L, 4), .symbol = ""};
  item.bytes = luaL_checklstring(L, 2, &item.size);
  if (packing) tc_packer_add(packing->packer, &item);
  return 0;
}

// progress(text): replaces the line that a terminal shows. Anywhere else it says nothing.
static int show_progress(lua_State *L) {
  const char *text = luaL_checkstring(L, 1);
  if (bind_shows_progress(bind_get_state(L))) base_progress_line(text);
  return 0;
}

// check(search)
static int check_search(lua_State *L) {
  static const char *const keys[] = {"config", "space", "runs", "restore", "remember", NULL};
  bind_check_keys(L, 1, "tuning option", keys);
  bind_flag_field(L, 1, "remember", true);
  if (lua_getfield(L, 1, "runs") != LUA_TNIL) bind_check_whole(L, -1, "runs", 1, 10000);
  return 0;
}

static int open_tuning(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"written", list_written}, {"found", list_found},
      {"code", push_code},       {"recall", recall},
      {"remember", remember},    {"progress", show_progress},
      {"check", check_search},   {"digest", push_digest},
      {"packs", describe_packs}, {"recall_packed", recall_packed},
      {"pack", pack_result},     {NULL, NULL},
  };
  lua_newtable(L);
  bind_functions(L, functions);
  return 1;
}

void bind_open_tune(lua_State *L) {
  bind_preload(L, "moonwarp.tuning", open_tuning);
  bind_forward(L, "tune", "moonwarp.tune", "tune");
}
