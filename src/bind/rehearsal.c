// What moonwarp.rehearse needs and cannot say in Lua: a device that poses as a pack's machine, and
// twins of buffers there, which lie as the originals do but have other lengths.
#include "bind/pack.h"

#include "bind/builtin.h"
#include "bind/pending.h"

#include <stdlib.h>

// A twin starts in the middle of its memory, since its strides may be negative.
static const int64_t TWIN_BYTES = INT64_C(1) << 42;

void bind_before_library(lua_State *L, int count) {
  const bind_state *state = bind_find_state(L);
  int first = lua_gettop(L) - count;
  bind_unfuse_arguments(L, first + 1);
  if (!state->packing || state->packing->posed) return;
  luaL_checkstack(L, count + 4, NULL);
  bind_builtin_require(L, "moonwarp.rehearse");
  for (int i = 0; i <= count; i++) lua_pushvalue(L, first + i);
  lua_call(L, count + 1, 0);
}

// Gives the outline at 1 the buffers from `first` on, and reads them as operands too.
static int fill_outline(lua_State *L, bind_outline *filled, int first, fusion_operand *operands) {
  int count = 0;
  for (int i = 0; i < filled->draft.recipe.input_count; i++) {
    rt_arg *arg = &filled->draft.inputs[i].arg;
    filled->draft.inputs[i].param = NULL;
    if (arg->kind != RT_ARG_BUFFER) continue;
    arg->view = bind_check_buffer(L, first + count);
    operands[count++] = (fusion_operand){.view = arg->view, .type = arg->view->dtype};
  }
  return count;
}

static const bind_pose *check_posed(lua_State *L, const bind_state *state) {
  if (!bind_is_rehearsing(state)) bind_error(L, "nothing is being rehearsed");
  return state->packing->posed;
}

// store(outline, out, ...)
static int store_again(lua_State *L) {
  bind_state *state = bind_find_state(L);
  check_posed(L, state);
  bind_outline *filled = bind_check(L, 1, &bind_outline_type);
  fusion_operand operands[FUSION_MAX_INPUTS];
  int count = fill_outline(L, filled, 3, operands);
  bind_store store = {.purpose = filled->purpose,
                      .out = *bind_check_buffer(L, 2),
                      .recipe = &filled->draft.recipe,
                      .argument_count = filled->argument_count,
                      .arguments = filled->arguments};
  for (int i = 0; i < count; i++) {
    rt_view spread = *operands[i].view;
    if (!rt_view_expand(&spread, store.out.rank, store.out.shape)) bind_error(L, "shapes differ");
  }
  if (lua_getiuservalue(L, 1, 1) != LUA_TNIL) store.function = lua_gettop(L);
  while (!bind_try_store(L, state, &store)) continue;
  return 0;
}

void bind_rehearse_store(lua_State *L, const bind_store *store) {
  int top = lua_gettop(L);
  luaL_checkstack(L, 2, NULL);
  lua_pushcfunction(L, store_again);
  bind_outline *made = bind_push_outline(L, store->recipe, &store->out);
  made->purpose = store->purpose;
  made->argument_count = store->argument_count;
  if (store->arguments) memcpy(made->arguments, store->arguments, (size_t)store->argument_count);
  if (store->function) {
    lua_pushvalue(L, store->function);
    lua_setiuservalue(L, top + 2, 1);
  }
  bind_before_library(L, lua_gettop(L) - top - 1);
  lua_settop(L, top);
}

// open(b) -> an outline and the buffers that it reads, if `b` is pending
static int open_pending(lua_State *L) {
  const fusion_recipe *recipe = bind_recipe_of(bind_check(L, 1, &bind_buffer_type));
  lua_settop(L, 1);
  if (recipe) bind_push_outline(L, recipe, NULL);
  return lua_gettop(L) - 1;
}

// spell(outline) -> a string for all but its numbers, and the function that it maps
static int spell_outline(lua_State *L) {
  const bind_outline *spelled = bind_check(L, 1, &bind_outline_type);
  lua_pushfstring(L, "%d ", spelled->purpose);
  lua_pushlstring(L, (const char *)spelled->arguments, (size_t)spelled->argument_count);
  bind_push_steps(L, &spelled->draft.recipe);
  lua_concat(L, 3);
  lua_getiuservalue(L, 1, 1);
  return 2;
}

// defer(outline, is_computed, ...) -> its result for those buffers
static int defer(lua_State *L) {
  bind_state *state = bind_get_state(L);
  rt_device *device = check_posed(L, state)->device;
  bind_outline *filled = bind_check(L, 1, &bind_outline_type);
  const fusion_recipe *recipe = &filled->draft.recipe;
  fusion_operand operands[FUSION_MAX_INPUTS];
  int count = fill_outline(L, filled, 3, operands);
  bind_buffer *result = bind_push_blank(L, state);
  base_error error;
  if (!fusion_broadcast(operands, count, recipe->steps[recipe->step_count - 1].type, &result->view,
                        &error))
    bind_raise(L, &error);
  bind_defer(L, state, result, recipe, device, NULL, 0);
  if (lua_toboolean(L, 2)) bind_compute(L, result);
  return 1;
}

// Takes the axes from the shortest stride to the longest, and leaves after each the gap that the
// original has there. Rows of f32[4][3] that start 32 bytes apart have a gap of 20, and so those of
// a twin f32[9][100] start 420 apart.
static void copy_strides(rt_view *twin, const rt_view *view) {
  int64_t old_reach = rt_view_element_size(view), reach = old_reach;
  bool is_done[BASE_MAX_RANK] = {0};
  for (int turn = 0; turn < view->rank; turn++) {
    int axis = -1;
    for (int i = view->rank - 1; i >= 0; i--)
      if (!is_done[i] && (axis < 0 || llabs(view->strides[i]) < llabs(view->strides[axis])))
        axis = i;
    is_done[axis] = true;
    int64_t old = llabs(view->strides[axis]);
    int64_t stride = old < old_reach ? old : reach + (old - old_reach);
    twin->strides[axis] = view->strides[axis] < 0 ? -stride : stride;
    if (old < old_reach) continue; // it repeats elements
    old_reach = old * view->shape[axis];
    if (__builtin_mul_overflow(stride, twin->shape[axis], &reach) || reach > TWIN_BYTES)
      reach = TWIN_BYTES;
  }
  rt_view_classify(twin);
}

// twin(b, shape [, other]) -> a buffer on the posing device, in the memory of `other` if given
static int make_twin(lua_State *L) {
  rt_device *device = check_posed(L, bind_get_state(L))->device;
  const rt_view *view = bind_check(L, 1, &bind_buffer_type), *other = bind_test_buffer(L, 3);
  int64_t shape[BASE_MAX_RANK];
  for (int axis = 0; axis < view->rank; axis++) {
    lua_geti(L, 2, axis + 1);
    shape[axis] = bind_check_whole(L, -1, "a length", 0, TWIN_BYTES);
    lua_pop(L, 1);
  }
  rt_view *twin = bind_blank_buffer(L), whole = {0};
  base_error error;
  if (!rt_view_describe(twin, rt_view_type(view), view->rank, shape, &error)) bind_raise(L, &error);
  if (view->layout != ABI_DENSE && twin->bytes) copy_strides(twin, view);
  twin->offset = TWIN_BYTES / 2 + (view->memory ? rt_view_address(view) % 16 : 0);
  rt_extent extent = rt_view_extent(twin);
  if (extent.high - extent.low >= (uint64_t)TWIN_BYTES / 4) bind_error(L, "the twin is too large");
  if (other && other->memory)
    rt_retain(whole.memory = other->memory);
  else if (!rt_view_describe(&whole, base_type_of(BASE_U8), 1, &TWIN_BYTES, &error) ||
           !rt_view_allocate(&whole, device, 0, &error))
    bind_raise(L, &error);
  twin->memory = whole.memory;
  return 1;
}

static void abandon_results_of(lua_State *L, bind_state *state, const rt_device *device) {
  for (int list = 0; list < 2; list++) {
    for (entry *at = list ? state->consumed : state->unconsumed, *next; at; at = next) {
      next = at->next;
      if (at->of->device == device) bind_abandon(L, at->of->owner);
    }
  }
}

// pose(n, fn): calls `fn` with the nth posing device as the current one. False if there is none.
// Expressions count what they do, to know when to stop fusing, and a rehearsal must not show there.
static int pose(lua_State *L) {
  bind_state *state = bind_get_state(L), before = *state;
  bind_packing *packing = state->packing;
  lua_Integer n = luaL_checkinteger(L, 1);
  bool exists = packing && !packing->posed && n >= 1 && n <= packing->poses.count;
  lua_settop(L, 2);
  if (exists) {
    packing->posed = &packing->poses.items[n - 1];
    packing->has_other_sizes = false;
    packing->was_recording = rt_plan_is_recording(state->context);
    state->context = packing->posed->context;
    state->device = packing->posed->device;
    int status = lua_pcall(L, 0, 0, 0);
    abandon_results_of(L, state, packing->posed->device);
    packing->posed = NULL;
    state->context = before.context;
    state->device = before.device;
    state->cuts = before.cuts;
    state->last_cut = before.last_cut;
    state->fused_launches = before.fused_launches;
    state->fused_unchecked = before.fused_unchecked;
    if (status != LUA_OK) lua_error(L);
  }
  lua_pushboolean(L, exists);
  return 1;
}

// vary(): says that the rest of this pose's calls are not at the script's own sizes
static int vary(lua_State *L) {
  bind_state *state = bind_get_state(L);
  check_posed(L, state);
  state->packing->has_other_sizes = true;
  return 0;
}

// count() -> the programs that have been packed
static int count_programs(lua_State *L) {
  const bind_packing *packing = bind_get_state(L)->packing;
  lua_pushinteger(L, packing ? (lua_Integer)packing->programs : 0);
  return 1;
}

void bind_open_rehearsal(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"open", open_pending}, {"spell", spell_outline},  {"defer", defer}, {"twin", make_twin},
      {"pose", pose},         {"count", count_programs}, {"vary", vary},   {NULL, NULL}};
  bind_gate_functions(L, "packing.", functions);
}
