// `moonwarp.sorter`: the sorts of a device that has its own, for the kernel library.
// runtime/sorter.h says what they take.
#include "bind/bind.h"

#include "runtime/kernel.h"
#include "runtime/sorter.h"

static bool can_sort(const rt_view *keys) {
  const base_dtype_info *type = &base_dtypes[keys->dtype];
  return keys->bytes && (type->is_integer || type->is_float) && type->size >= 4;
}

static bool can_order(const rt_view *keys, const rt_view *places) {
  return keys->shape[1] <= (int64_t)1 << 32 && places->dtype == BASE_I64 && places->bytes &&
         places->shape[0] == keys->shape[0] && places->shape[1] <= keys->shape[1];
}

// `places` may be NULL.
static bool fit(const rt_view *keys, const rt_view *spare, const rt_view *places) {
  const rt_view *views[] = {keys, spare, places};
  for (int i = 0; i < (places ? 3 : 2); i++) {
    if (views[i]->rank != 2 || views[i]->layout != ABI_DENSE) return false;
    if (rt_device_of(views[i]->memory) != rt_device_of(keys->memory)) return false;
    for (int earlier = 0; earlier < i; earlier++)
      if (rt_view_overlaps(views[i], views[earlier])) return false;
  }
  bool needs_spare = places ? places->shape[1] > 1 && places->shape[1] < keys->shape[1]
                            : base_dtypes[keys->dtype].is_float;
  return can_sort(keys) && (!places || can_order(keys, places)) && spare->dtype == keys->dtype &&
         spare->shape[1] == keys->shape[1] && (spare->bytes || !needs_spare);
}

static bool try_launch(lua_State *L, bool has_places, base_error *error) {
  int written = has_places ? RT_SORT_PLACES : RT_SORT_KEYS;
  bind_check_buffer(L, RT_SORT_KEYS + 1);
  bind_check_target(L, RT_SORT_SPARE + 1);
  bind_check_target(L, written + 1);
  const char *directions[] = {"ascending", "descending", has_places ? "NaNs first" : NULL, NULL};
  int direction = luaL_checkoption(L, RT_SORT_DIRECTION + 1, NULL, directions);
  rt_arg args[RT_SORT_ARGUMENTS] = {
      [RT_SORT_DIRECTION] = {RT_ARG_INTEGER, .integer = direction},
      [RT_SORT_AMONG_ALL] = {RT_ARG_BOOLEAN, .integer = lua_toboolean(L, RT_SORT_AMONG_ALL + 1)}};
  int count = has_places ? RT_SORT_ARGUMENTS : RT_SORT_PLACES;
  for (int i = 0; i < count; i++)
    if (i != RT_SORT_DIRECTION && i != RT_SORT_AMONG_ALL)
      args[i] = (rt_arg){RT_ARG_BUFFER, .view = bind_check_buffer(L, i + 1)};
  const rt_view *keys = args[RT_SORT_KEYS].view;
  rt_device *device = rt_device_of(keys->memory);
  const rt_sorter *sorter = rt_device_backend(device)->sorter;
  if (!sorter || !fit(keys, args[RT_SORT_SPARE].view, has_places ? args[written].view : NULL))
    bind_error(L, "the device has no sort of its own for these buffers");
  rt_launch launch = {.grid = {1, 1, 1}, .block = {1, 1, 1}, .arg_count = count, .args = args};
  rt_function *function = NULL;
  bool done =
      rt_function_external(device, has_places ? "K.sort: order" : "K.sort: keys", sorter->run,
                           1U << written | 1U << RT_SORT_SPARE, &function, error) &&
      rt_function_launch(function, &(rt_config){0}, &launch, NULL, error);
  rt_release(function);
  return done;
}

static int launch(lua_State *L, bool has_places) {
  bind_get_state(L);
  base_error error;
  for (int tries = 0; !try_launch(L, has_places, &error);) bind_retry(L, &error, &tries);
  return 0;
}

// sort(keys, spare, direction)
static int sort(lua_State *L) { return launch(L, false); }

// order(keys, spare, direction, places, among_all)
static int order(lua_State *L) { return launch(L, true); }

// exists(device) -> whether it has its own sorts, and the name of their vector instructions or nil
static int exists(lua_State *L) {
  const rt_sorter *sorter = rt_device_backend(bind_check_device(L, bind_get_state(L), 1))->sorter;
  lua_pushboolean(L, sorter != NULL);
  lua_pushstring(L, sorter ? sorter->vectors() : NULL);
  return 2;
}

static int open_sorter(lua_State *L) {
  static const luaL_Reg functions[] = {{"sort", sort}, {"order", order}, {"exists", exists}, {0}};
  lua_newtable(L);
  bind_gate_functions(L, "sorter.", functions);
  return 1;
}

void bind_open_sorter(lua_State *L) { bind_preload(L, "moonwarp.sorter", open_sorter); }
