// The part of the public API with which a host stops a script's kernels and waits for them.
#include "moonwarp.h"

#include "bind/bind.h"

mw_runtime *mw_runtime_of(lua_State *L) {
  bind_state *state = bind_find_state(L);
  return state ? (mw_runtime *)state->context : NULL;
}

void mw_interrupt(mw_runtime *runtime) { rt_interrupt((rt_context *)runtime); }

void mw_resume(mw_runtime *runtime) { rt_resume((rt_context *)runtime); }

int mw_wait(lua_State *L) {
  rt_context *context = (rt_context *)mw_runtime_of(L);
  if (!context) return 0;
  base_error error;
  for (rt_device *device = NULL; (device = rt_device_next(context, device));)
    if (!rt_device_is_lost(device) && !rt_device_sync(device, &error)) return bind_raise(L, &error);
  return 0;
}
