// Fills and copies.
#include "bind/buffer.h"

#include "bind/builtin.h"

#include <string.h>

static void record_param_fill(lua_State *L, base_dtype dtype, const rt_arg *param) {
  if (param->kind == RT_ARG_FLOAT && !base_dtypes[dtype].is_float)
    bind_error(L, "a plan cannot fill a buffer of %s from a param that holds a float",
               base_dtypes[dtype].name);
  bind_builtin_require(L, "moonwarp.fill");
  lua_pushvalue(L, 1);
  lua_pushvalue(L, 2);
  lua_call(L, 2, 0);
}

static int fill_buffer(lua_State *L) {
  bind_check_dense(L, 1);
  const rt_view *view = bind_check_target(L, 1);
  const rt_arg *param = bind_test(L, 2, &bind_param_type);
  base_element element;
  bind_check_element(L, 2, view->dtype, &element);
  rt_stream *stream = bind_optional_stream(L, 3);
  base_error error;
  if (param && rt_plan_is_recording(bind_get_state(L)->context))
    record_param_fill(L, view->dtype, param);
  else if (!rt_view_fill(view, &element, stream, &error))
    bind_raise(L, &error);
  lua_settop(L, 1);
  return 1;
}

// A buffer with one axis fits any shape with as many elements.
static void check_fit(lua_State *L, const rt_view *to, const rt_view *from) {
  bool either_flat = to->rank == 1 || from->rank == 1;
  bool same_shape = to->rank == from->rank && memcmp(to->shape, from->shape, sizeof to->shape) == 0;
  if (to->dtype == from->dtype && to->bytes == from->bytes && (either_flat || same_shape)) return;
  char target[RT_VIEW_SPELLING], source[RT_VIEW_SPELLING];
  rt_view_spell(to, target);
  rt_view_spell(from, source);
  bind_error(L, "cannot copy %s into %s: the %s differ", source, target,
             to->dtype == from->dtype ? "shapes" : "types");
}

static void copy_buffer(lua_State *L, int to, int from, int stream) {
  base_error error;
  for (int tries = 0; !rt_view_copy(bind_check_dense(L, to), bind_check_dense(L, from),
                                    stream ? bind_optional_stream(L, stream) : NULL, &error);)
    bind_retry(L, &error, &tries);
}

static int copy_into(lua_State *L) {
  const rt_view *view = bind_check_buffer(L, 1);
  if (lua_istable(L, 2)) {
    bind_optional_stream(L, 3); // the copy is over on return, and so is in the order of any stream
    const void *bytes = bind_push_table_bytes(L, view);
    base_error error;
    if (!rt_view_write(bind_check_buffer(L, 1), 0, bytes, view->bytes, &error))
      bind_raise(L, &error);
  } else {
    check_fit(L, view, bind_check_buffer(L, 2));
    copy_buffer(L, 1, 2, 3);
  }
  lua_settop(L, 1);
  return 1;
}

static int copy_to_device(lua_State *L) {
  bind_state *state = bind_get_state(L);
  const rt_view *view = bind_check_buffer(L, 1);
  rt_device *device = bind_check_device(L, state, 2);
  bind_new_buffer(L, state, device, view->dtype, view->rank, view->shape, 0);
  copy_buffer(L, lua_gettop(L), 1, 0);
  return 1;
}

const rt_view *bind_check_dense(lua_State *L, int index) {
  const rt_view *view = bind_check_buffer(L, index);
  if (view->layout != ABI_DENSE) bind_error(L, "a view with gaps cannot be copied");
  return view;
}

const luaL_Reg bind_copy_methods[] = {
    {"fill", fill_buffer}, {"copy", copy_into}, {"to", copy_to_device}, {NULL, NULL}};
