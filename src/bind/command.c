// `moonwarp.command`: what the command needs of the core, and the public API does not give.
#include "bind/bind.h"

// own_thread(): promises that every call will come from this thread, and that nothing else on it
// uses a GPU, so the current device's context may stay current between calls.
static int own_thread(lua_State *L) {
  bind_get_state(L)->owns_thread = true;
  return 0;
}

// interruption() -> the error with which to stop the script at its current line
static int make_interruption(lua_State *L) {
  lua_pushliteral(L, "interrupted");
  bind_make_failure(L, BASE_INTERRUPTED);
  return 1;
}

// open_devices() -> those in use; unlike mw.devices, it looks for no others
static int list_open_devices(lua_State *L) {
  rt_context *context = bind_get_state(L)->context;
  lua_Integer count = 0;
  lua_newtable(L);
  for (rt_device *device = NULL; (device = rt_device_next(context, device));) {
    bind_push_device(L, device);
    lua_rawseti(L, -2, ++count);
  }
  return 1;
}

static int open_command(lua_State *L) {
  static const luaL_Reg functions[] = {{"own_thread", own_thread},
                                       {"interruption", make_interruption},
                                       {"open_devices", list_open_devices},
                                       {NULL, NULL}};
  lua_newtable(L);
  bind_functions(L, functions);
  return 1;
}

void bind_open_command(lua_State *L) { bind_preload(L, "moonwarp.command", open_command); }
