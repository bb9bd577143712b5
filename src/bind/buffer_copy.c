// Fills and copies. The runtime makes those of dense bytes, and a kernel makes the rest.
#include "bind/buffer.h"
#include "bind/struct.h"

#include <string.h>

static void fill_compound(lua_State *L, bind_state *state);

static void fill_by_kernel(lua_State *L, bind_state *state) {
  bind_store store = {.purpose = BIND_FILL};
  fusion_draft draft;
  do {
    store.out = *bind_check_target(L, 1);
    store.stream = bind_optional_stream(L, 3);
    store.recipe = &draft.recipe;
    fusion_operand value;
    base_error error;
    fusion_start(&draft);
    if (!bind_read_operand(L, state, 2, &value)) bind_refuse_element(L, 2, store.out.dtype, "");
    if (!fusion_add_cast(&draft, &value, store.out.dtype, &error)) bind_raise(L, &error);
  } while (!bind_try_store(L, state, &store));
}

static int fill_buffer(lua_State *L) {
  bind_state *state = bind_get_state(L);
  const rt_view *view = bind_check_self(L);
  if (view->compound) {
    fill_compound(L, state);
    lua_settop(L, 1);
    return 1;
  }
  base_dtype dtype = view->dtype;
  base_element element;
  bind_check_element(L, 2, dtype, &element);
  bind_optional_stream(L, 3);
  // In a plan, only a kernel's argument can change.
  const rt_arg *param = bind_test(L, 2, &bind_param_type);
  bool varies = param && rt_plan_is_recording(state->context);
  if (varies && param->kind == RT_ARG_FLOAT && base_dtypes[dtype].is_integer)
    bind_error(L, "a plan cannot fill a buffer of %s from a param that holds a float",
               base_dtypes[dtype].name);
  if (view->read_only || state->pending_count) bind_check_target(L, 1);
  base_error error;
  if (varies || view->layout != ABI_DENSE || base_dtype_part(dtype) != dtype)
    fill_by_kernel(L, state);
  else if (!rt_view_fill(view, &element, bind_optional_stream(L, 3), &error))
    bind_raise(L, &error);
  lua_settop(L, 1);
  return 1;
}

// A buffer with one axis fits any shape with as many elements.
static void check_fit(lua_State *L, const rt_view *to, const rt_view *from) {
  bool fits = to->rank == 1 || from->rank == 1 || rt_view_same_shape(to, from);
  bool types_agree = base_type_equal(rt_view_type(to), rt_view_type(from));
  if (types_agree && to->bytes == from->bytes && fits) return;
  char target[RT_VIEW_SPELLING], source[RT_VIEW_SPELLING];
  rt_view_spell(to, target);
  rt_view_spell(from, source);
  bind_error(L, "cannot copy %s into %s: the %s", source, target,
             types_agree ? "shapes differ"
             : to->compound || from->compound
                 ? "types differ; copy one :field(name) at a time, or :reinterpret it"
                 : "types differ; convert it with astype");
}

// One copy between the buffers at two places of the stack.
typedef struct {
  bind_state *state;
  int to, from, stream; // the last may be 0
  bind_store store;
  int64_t slices_done; // by try_by_words
} copy_job;

// This and the other tries return false if they have run Lua code instead, as bind_try_store does.
static bool try_in_place(lua_State *L, copy_job *job, const bind_buffer *source) {
  bind_store *store = &job->store;
  const fusion_recipe *recipe = store->recipe = bind_recipe_of(source);
  store->purpose = BIND_EXPRESSION;
  bool can_fuse = bind_pending_device(source) == rt_device_of(store->out.memory) &&
                  rt_view_reshape(&store->out, &source->view) &&
                  !bind_store_conflicts(&store->out, recipe) && bind_reuse(source);
  if (!can_fuse) {
    bind_compute(L, source);
    return false;
  }
  if (!bind_try_store(L, job->state, store)) return false;
  bind_rebase(source, &store->out);
  return true;
}

// Elements move as unsigned integers, which keeps every NaN's bits and makes for few kernels.
static bool try_by_kernel(lua_State *L, copy_job *job, rt_view from) {
  bind_store *store = &job->store;
  if (base_dtype_part(from.dtype) == from.dtype)
    base_dtype_with(BASE_UNSIGNED, base_dtypes[from.dtype].size, &from.dtype);
  store->out.dtype = from.dtype;
  fusion_step step = {FUSION_element, from.dtype, from.dtype, {0}};
  fusion_input input = {.arg = {RT_ARG_BUFFER, .view = &from}};
  store->recipe = &(fusion_recipe){1, 1, &step, &input};
  store->purpose = BIND_COPY;
  bool is_done = bind_try_store(L, job->state, store);
  store->recipe = NULL;
  return is_done;
}

// Makes a view of compounds into one of their words, along one more axis.
static void split_into_words(rt_view *view) {
  uint32_t word = base_type_alignment(rt_view_type(view));
  base_field words = {.length = rt_view_element_size(view) / word};
  base_dtype_with(BASE_UNSIGNED, word, &words.type.dtype);
  rt_view_select(view, &words);
}

// Views that have no room for one more axis go a slice of their shortest at a time.
static bool try_by_words(lua_State *L, copy_job *job, const rt_view *from) {
  rt_view whole[] = {job->store.out, *from};
  rt_views_join_axes(whole, 2, 0);
  bool is_sliced = whole->rank == BASE_MAX_RANK;
  int shortest = 0;
  for (int axis = 1; axis < whole->rank; axis++)
    if (whole->shape[axis] < whole->shape[shortest]) shortest = axis;
  if (is_sliced) {
    int64_t count = whole->shape[shortest];
    for (int i = 0; i < 2; i++) rt_view_pick(&whole[i], shortest, job->slices_done);
    is_sliced = job->slices_done + 1 < count;
  }
  for (int i = 0; i < 2; i++) split_into_words(&whole[i]);
  job->store.out = whole[0];
  if (!try_by_kernel(L, job, whole[1])) return false;
  job->slices_done++;
  job->store.progress = (bind_progress){0};
  return !is_sliced;
}

// NOLINTBEGIN(misc-no-recursion): a copy into a new buffer on either device needs at most one more
static bool try_copy(lua_State *L, copy_job *job) {
  rt_view *to = &job->store.out;
  const bind_buffer *source = bind_check(L, job->from, &bind_buffer_type);
  *to = *bind_check_writable(L, job->to);
  rt_device *device = bind_check_usable(L, source);
  check_fit(L, to, &source->view);
  job->store.stream = job->stream ? bind_optional_stream(L, job->stream) : NULL;
  if (bind_settle_others(L, job->state, to, source)) return false;
  if (source->pending) return try_in_place(L, job, source);
  rt_view from = source->view;
  if (to->layout == ABI_DENSE && from.layout == ABI_DENSE) {
    base_error error;
    if (rt_view_copy(to, &from, job->store.stream, &error)) return true;
    bind_retry(L, &error, &job->store.progress.tries);
    return false;
  }
  rt_view_reshape(to->rank == 1 ? to : &from, to->rank == 1 ? &from : to);
  bool conflicts = rt_view_overlaps(to, &from) && !rt_view_same_places(to, &from);
  if (device == rt_device_of(to->memory) && !conflicts)
    return from.compound ? try_by_words(L, job, &from) : try_by_kernel(L, job, from);
  bind_replace_with_copy(L, job->from,
                         from.layout == ABI_DENSE ? rt_device_of(to->memory) : device);
  return false;
}

static void copy_buffer(lua_State *L, int to, int from, int stream) {
  copy_job job = {bind_find_state(L), to, from, stream, {0}, 0};
  while (!try_copy(L, &job)) continue;
}

void bind_replace_with_copy(lua_State *L, int index, rt_device *device) {
  index = lua_absindex(L, index);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  rt_view like = *(const rt_view *)bind_check(L, index, &bind_buffer_type);
  bind_new_buffer(L, bind_find_state(L), device, rt_view_type(&like), like.rank, like.shape, 0);
  lua_pushvalue(L, index);
  copy_buffer(L, lua_gettop(L) - 1, lua_gettop(L), 0);
  lua_pop(L, 1);
  lua_replace(L, index);
}
// NOLINTEND(misc-no-recursion)

const rt_view *bind_check_dense(lua_State *L, int index) {
  const rt_view *view = bind_check_buffer(L, index);
  if (view->layout == ABI_DENSE) return view;
  bind_replace_with_copy(L, index, rt_device_of(view->memory));
  return bind_check_buffer(L, index);
}

static bool repeats_word(const char *bytes, const base_compound *compound) {
  size_t word = base_dtypes[compound->unit].size;
  return memcmp(bytes, bytes + word, compound->size - word) == 0;
}

// Unless the element is one word repeated, it goes into a buffer, which is expanded and copied.
static void fill_compound(lua_State *L, bind_state *state) {
  enum { BUFFER = 1, VALUE, STREAM };
  lua_settop(L, STREAM);
  base_type type = rt_view_type(bind_check_writable(L, BUFFER));
  bind_optional_stream(L, STREAM);
  char *bytes = memset(lua_newuserdatauv(L, type.compound->size, 0), 0, type.compound->size);
  bool clears = lua_type(L, VALUE) == LUA_TNUMBER && lua_tonumber(L, VALUE) == 0;
  if (!clears) bind_pack(L, VALUE, type, bytes, &(bind_path){.name = "value"});
  rt_view view = *bind_check_target(L, BUFFER);
  base_error error;
  if (view.layout == ABI_DENSE && (!view.bytes || repeats_word(bytes, type.compound))) {
    if (!rt_view_fill(&view, bytes, bind_optional_stream(L, STREAM), &error)) bind_raise(L, &error);
    return;
  }
  bind_new_buffer(L, state, rt_device_of(view.memory), type, 1, &(int64_t){1}, 0);
  rt_view *pattern = lua_touserdata(L, -1);
  if (!rt_view_initialise(pattern, bytes, &error)) bind_raise(L, &error);
  rt_view_expand(pattern, view.rank, view.shape);
  copy_buffer(L, BUFFER, lua_gettop(L), STREAM);
}

// It is over on return, and so is in the order of any stream.
static void copy_table(lua_State *L) {
  const rt_view *view = bind_check_writable(L, 1);
  bind_optional_stream(L, 3);
  const void *bytes = bind_push_table_bytes(L, view);
  view = bind_check_target(L, 1);
  bool is_staged = view->layout != ABI_DENSE && !rt_view_host(view);
  if (is_staged)
    view = bind_new_buffer(L, bind_find_state(L), rt_device_of(view->memory), rt_view_type(view),
                           view->rank, view->shape, 0);
  base_error error;
  if (!rt_view_write(view, 0, bytes, view->bytes, &error)) bind_raise(L, &error);
  if (is_staged) copy_buffer(L, 1, lua_gettop(L), 0);
}

int bind_buffer_copy(lua_State *L) {
  lua_settop(L, 3);
  bind_check_buffer(L, 1);
  if (lua_istable(L, 2))
    copy_table(L);
  else
    copy_buffer(L, 1, 2, 3);
  lua_settop(L, 1);
  return 1;
}

static int copy_to_device(lua_State *L) {
  bind_check_usable(L, bind_check(L, 1, &bind_buffer_type));
  bind_replace_with_copy(L, 1, bind_check_device(L, bind_get_state(L), 2));
  lua_settop(L, 1);
  return 1;
}

static int make_contiguous(lua_State *L) {
  bind_check_dense(L, 1);
  lua_settop(L, 1);
  return 1;
}

const luaL_Reg bind_copy_methods[] = {
    {"fill", fill_buffer},  {"copy", bind_buffer_copy},
    {"to", copy_to_device}, {"contiguous", make_contiguous},
    {NULL, NULL},
};
