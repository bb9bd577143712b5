// The packs that a state uses.
#include "bind/pack.h"

#include "moonwarp.h"
#include "toolchain/cc.h"

#include <stdlib.h>

static bool make_pack(bind_state *state, base_error *error) {
  if (!state->pack) state->pack = calloc(1, sizeof *state->pack);
  return state->pack || base_fail_memory(error);
}

bool bind_use_pack(bind_state *state, const char *path, const void *bytes, size_t size,
                   base_error *error) {
  if (!make_pack(state, error)) return false;
  if (path ? tc_pack_read(state->pack, path, MW_VERSION, error)
           : tc_pack_read_memory(state->pack, bytes, size, MW_VERSION, error))
    return true;
  if (error->status == BASE_UNAVAILABLE) bind_warn(state, error->message);
  return false;
}

const tc_pack *bind_packs(lua_State *L, bind_state *state) {
  if (state->has_read_pack_variable) return state->pack;
  const char *path = state->packing ? NULL : getenv("MOONWARP_PACK");
  base_error error;
  if (!make_pack(state, &error)) bind_raise(L, &error);
  if (path && *path && !bind_use_pack(state, path, NULL, 0, &error) &&
      error.status != BASE_UNAVAILABLE) {
    base_fail(&error, error.status, "MOONWARP_PACK: %s", error.message);
    bind_raise(L, &error);
  }
  state->has_read_pack_variable = true;
  return state->pack;
}

void bind_close_packs(bind_state *state) {
  if (state->pack) tc_pack_free(state->pack);
  free(state->pack);
  bind_packing *packing = state->packing;
  state->pack = NULL;
  state->packing = NULL;
  if (!packing) return;
  for (uint32_t i = 0; i < packing->poses.count; i++)
    if (packing->poses.items[i].context) rt_context_release(packing->poses.items[i].context);
  free(packing->poses.items);
  tc_packer_free(packing->packer);
  free(packing);
}

const tc_machine *bind_packed_machine(const tc_pack *pack, const rt_device *device,
                                      const tc_machine *after) {
  const rt_device_info *info = rt_device_details(device);
  if (!info->target) return NULL;
  return tc_packed_machine(pack, info->target, info->limits.max_shared, !info->compiler_problem,
                           after);
}

bool bind_can_serve(lua_State *L, bind_state *state, const rt_device *device, base_error *error) {
  const base_error *refusal = bind_compiler_refusal(device);
  return !refusal || bind_packed_machine(bind_packs(L, state), device, NULL) ||
         base_fail(error, refusal->status, "cannot use %s: %s", rt_device_name(device),
                   refusal->message);
}

// With no compiler of either kind only a warm cache can serve, and that was most likely the GPU's.
bool bind_is_worth_using(lua_State *L, bind_state *state, const rt_device *gpu) {
  const tc_pack *pack = bind_packs(L, state);
  if (bind_packed_machine(pack, gpu, NULL)) return true;
  tc_target processor = tc_target_native();
  char compiler[TC_CACHE_PATH_SIZE];
  base_error absent;
  return !bind_compiler_refusal(gpu) && !tc_packed_machine(pack, &processor, 0, false, NULL) &&
         !tc_cc_find(&processor, compiler, &absent);
}

tc_supply bind_supply(lua_State *L, const rt_device *device) {
  bind_state *state = bind_find_state(L);
  return (tc_supply){bind_packs(L, state), state->packing ? state->packing->packer : NULL,
                     bind_compiler_refusal(device)};
}

// While a pack is made the script may well name that very one, which is yet to be written.
static int use_pack(lua_State *L) {
  bind_state *state = bind_get_state(L);
  if (state->restricted)
    bind_error(L, "mw.use_pack is not allowed in restricted mode, since a pack is native code");
  const char *path = bind_check_text(L, 1, "a pack's path");
  base_error error;
  bool is_used = !state->packing && bind_use_pack(state, path, NULL, 0, &error);
  if (!is_used && !state->packing && error.status != BASE_UNAVAILABLE) bind_raise(L, &error);
  lua_pushboolean(L, is_used || state->packing);
  if (is_used || state->packing) return 1;
  lua_pushstring(L, error.message);
  return 2;
}

void bind_open_pack(lua_State *L) {
  static const luaL_Reg functions[] = {{"use_pack", use_pack}, {NULL, NULL}};
  bind_functions(L, functions);
}
