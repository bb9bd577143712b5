// Buffers: indexing, fields and freeing. The userdata is an rt_view with a reference to its memory.
#include "bind/buffer.h"

#include "bind/builtin.h"
#include "bind/struct.h"

#include <string.h>

const rt_view *bind_test_buffer(lua_State *L, int index) {
  return bind_test(L, index, &bind_buffer_type);
}

static void check_memory(lua_State *L, const rt_view *view) {
  const char *problem = bind_buffer_problem(view);
  if (problem) bind_error(L, "the buffer %s", problem);
}

rt_device *bind_check_usable(lua_State *L, const bind_buffer *buffer) {
  const fusion_recipe *recipe = bind_recipe_of(buffer);
  if (!recipe) {
    check_memory(L, &buffer->view);
    return rt_device_of(buffer->view.memory);
  }
  for (int i = 0; i < recipe->input_count; i++)
    if (recipe->inputs[i].arg.kind == RT_ARG_BUFFER) check_memory(L, recipe->inputs[i].arg.view);
  return bind_pending_device(buffer);
}

static const rt_view *check_computed(lua_State *L, const bind_buffer *buffer) {
  if (buffer->pending) bind_compute(L, buffer);
  check_memory(L, &buffer->view);
  return &buffer->view;
}

const rt_view *bind_check_buffer(lua_State *L, int index) {
  const bind_buffer *buffer = bind_check(L, index, &bind_buffer_type);
  if (!bind_is_open(L)) bind_error(L, "the buffer has been freed");
  return check_computed(L, buffer);
}

void bind_check_attached(lua_State *L, int index) {
  const bind_buffer *buffer = lua_touserdata(L, index);
  if (buffer->is_replaced && buffer->is_in_kernel) bind_error(L, COMPILER_REPLACED_ARRAY);
}

const rt_view *bind_check_writable(lua_State *L, int index) {
  const rt_view *view = bind_check_buffer(L, index);
  if (((const bind_buffer *)view)->is_replaced) bind_error(L, COMPILER_REPLACED_ARRAY);
  if (view->read_only) bind_error(L, "the buffer is read-only");
  return view;
}

const rt_view *bind_check_target(lua_State *L, int index) {
  const rt_view *view;
  do view = bind_check_writable(L, index);
  while (bind_settle_readers(L, bind_find_state(L), view));
  return view;
}

static const bind_buffer *find_self(lua_State *L) {
  const bind_buffer *buffer = bind_match(L, 1, bind_get_state(L)->buffer_metatable);
  return buffer ? buffer : bind_check(L, 1, &bind_buffer_type);
}

const rt_view *bind_check_self(lua_State *L) { return check_computed(L, find_self(L)); }

// The buffer at 1, for its type and shape alone.
static const rt_view *peek_self(lua_State *L) {
  const bind_buffer *buffer = find_self(L);
  bind_check_usable(L, buffer);
  return &buffer->view;
}

bind_buffer *bind_push_blank(lua_State *L, bind_state *state) {
  bind_buffer *buffer = lua_newuserdatauv(L, sizeof *buffer, 0);
  *buffer = (bind_buffer){.view.rank = 1};
  lua_rawgeti(L, LUA_REGISTRYINDEX, state->buffer_metatable_ref);
  lua_setmetatable(L, -2);
  state->buffers_made++;
  return buffer;
}

rt_view *bind_blank_buffer(lua_State *L) { return &bind_push_blank(L, bind_find_state(L))->view; }

void bind_push_view(lua_State *L, const rt_view *view) {
  *bind_blank_buffer(L) = *view;
  rt_retain(view->memory);
}

// The userdata is made first, since that may run the finalizer of the buffer at 1.
int bind_push_part(lua_State *L, const rt_view *part) {
  rt_view *view = bind_blank_buffer(L);
  bind_check_self(L);
  bind_check_attached(L, 1);
  *view = *part;
  rt_retain(view->memory);
  return 1;
}

int bind_index_error(lua_State *L, const rt_view *view, lua_Integer at) {
  return bind_buffer_error(L, lua_pushfstring(L, "index %I out of bounds for ", at),
                           lua_pushfstring(L, " of length %I", (lua_Integer)view->shape[0]));
}

// Whether the running metamethod was called by the iterator of `ipairs`. That is the only C
// function which a `for` calls and which reads past the end.
static bool is_under_ipairs(lua_State *L) {
  lua_Debug caller;
  int level = 1;
  while (lua_getstack(L, level++, &caller) && lua_getinfo(L, "Sn", &caller) && *caller.what == 'C')
    if (strcmp(caller.namewhat, "for iterator") == 0) return true;
  return false;
}

static void refuse_index(lua_State *L, const rt_view *view, lua_Integer at) {
  bool is_past_end = at == (view->shape[0] ? view->shape[0] : 1);
  if (!is_past_end || !is_under_ipairs(L)) bind_index_error(L, view, at);
  bind_error(L,
             "index %I out of bounds for buffer of length %I: ipairs counts from 1, and a buffer "
             "from 0; use pairs",
             at, (lua_Integer)view->shape[0]);
}

// The index at 2, of an element or a row.
static lua_Integer check_index(lua_State *L, const rt_view *view) {
  int whole = 0;
  lua_Integer at = lua_type(L, 2) == LUA_TNUMBER ? lua_tointegerx(L, 2, &whole) : 0;
  if (!whole)
    bind_error(L, "a buffer's index must be an integer, got %s%s", bind_push_found(L, 2),
               bind_test_buffer(L, 2) ? "; use :take(indices) or :compress(mask)"
               : lua_istable(L, 2)    ? "; use :slice{s0, s1, ...}"
                                      : "");
  if (at < 0 || at >= view->shape[0]) refuse_index(L, view, at);
  return at;
}

static const char *const fields[] = {"dtype",   "shape",  "strides", "device",
                                     "address", "pinned", NULL};
enum { DTYPE, SHAPE, STRIDES, DEVICE, ADDRESS, PINNED };

void bind_push_axes(lua_State *L, int rank, const int64_t *numbers) {
  lua_createtable(L, rank, 0);
  for (int axis = 0; axis < rank; axis++) {
    lua_pushinteger(L, numbers[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
}

// Kernels may write through the address, with no sign of it.
static rt_address expose(lua_State *L) {
  while (bind_settle_memory(L, bind_check_self(L)->memory)) continue;
  return rt_view_expose(bind_check_self(L));
}

static int push_field(lua_State *L) {
  int field = bind_find_name(L, 2, fields);
  if (field < 0) return 0;
  const bind_buffer *buffer = find_self(L);
  rt_device *device = bind_check_usable(L, buffer);
  const rt_view *view = &buffer->view;
  switch (field) {
  case DTYPE: bind_push_type(L, rt_view_type(view)); break;
  case DEVICE: bind_push_device(L, device); break;
  case ADDRESS: lua_pushinteger(L, (lua_Integer)expose(L)); break;
  case PINNED: lua_pushboolean(L, view->memory && rt_memory_is_pinned(view->memory)); break;
  default: bind_push_axes(L, view->rank, field == SHAPE ? view->shape : view->strides);
  }
  return 1;
}

// Of a view with one axis.
static rt_view element_at(const rt_view *view, lua_Integer at) {
  rt_view one = *view;
  rt_view_narrow(&one, 0, at, 1, 1);
  return one;
}

int bind_push_element_at(lua_State *L, const rt_view *view, lua_Integer at) {
  if (view->compound) {
    bind_push_element_table(L, 1, view->offset + (uint64_t)(at * view->strides[0]));
    return 1;
  }
  const char *direct = rt_view_direct(view);
  if (direct) {
    bind_push_element(L, view->dtype, direct + at * view->strides[0]);
    return 1;
  }
  rt_view one = element_at(view, at);
  base_element element;
  base_error error;
  if (!rt_view_read(&one, 0, &element, one.bytes, &error)) bind_raise(L, &error);
  bind_push_element(L, one.dtype, &element);
  return 1;
}

static int index_buffer(lua_State *L) {
  if (lua_type(L, 2) == LUA_TSTRING) return push_field(L);
  const rt_view *view = bind_check_self(L);
  lua_Integer at = check_index(L, view);
  if (view->rank == 1) return bind_push_element_at(L, view, at);
  rt_view row = *view;
  rt_view_pick(&row, 0, at);
  return bind_push_part(L, &row);
}

static int assign_element(lua_State *L) {
  const rt_view *view = bind_check_self(L);
  lua_Integer at = check_index(L, view);
  if (view->rank > 1)
    bind_error(L, "cannot assign to a row; index its elements, or use its :fill or :copy");
  if (view->compound) {
    bind_replace_element(L, 1, view->offset + (uint64_t)(at * view->strides[0]), 3);
    return 0;
  }
  base_element element;
  if (!bind_store_element(L, 3, view->dtype, &element))
    bind_check_element(L, 3, view->dtype, &element);
  if (view->read_only || bind_get_state(L)->pending_count) bind_check_target(L, 1);
  char *direct = rt_view_direct(view);
  if (direct) {
    memcpy(direct + at * view->strides[0], &element, base_dtypes[view->dtype].size);
    return 0;
  }
  rt_view one = element_at(view, at);
  base_error error;
  return rt_view_write(&one, 0, &element, one.bytes, &error) ? 0 : bind_raise(L, &error);
}

static int get_length(lua_State *L) {
  lua_pushinteger(L, peek_self(L)->shape[0]);
  return 1;
}

static int next_element(lua_State *L) {
  lua_Integer length = bind_check_self(L)->shape[0];
  lua_Integer at = bind_check_whole(L, 2, "the last index", -1, LUA_MAXINTEGER - 1) + 1;
  if (at >= length) return 0;
  lua_pushinteger(L, at);
  lua_geti(L, 1, at);
  return 2;
}

// `pairs` gives each index from 0, with its element or row.
static int iterate_buffer(lua_State *L) {
  bind_check_self(L);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushcclosure(L, next_element, 1);
  lua_pushvalue(L, 1);
  lua_pushinteger(L, -1);
  return 3;
}

static int get_dim(lua_State *L) {
  const rt_view *view = peek_self(L);
  lua_pushinteger(L, view->shape[bind_check_whole(L, 2, "the axis", 0, view->rank - 1)]);
  return 1;
}

static int free_buffer(lua_State *L) {
  bind_buffer *buffer = bind_check(L, 1, &bind_buffer_type);
  bind_abandon(L, buffer);
  if (!bind_is_open(L)) return 0;
  while (buffer->view.memory && bind_settle_memory(L, buffer->view.memory)) continue;
  if (buffer->view.memory) rt_memory_free(buffer->view.memory);
  return 0;
}

static int collect_buffer(lua_State *L) {
  const bind_state *state = lua_touserdata(L, lua_upvalueindex(1));
  bind_buffer *buffer = bind_match(L, 1, state->buffer_metatable);
  if (!buffer) buffer = bind_check(L, 1, &bind_buffer_type);
  bind_abandon(L, buffer);
  rt_memory *memory = buffer->view.memory;
  buffer->view.memory = NULL;
  if (state->context) rt_release(memory);
  return 0;
}

// Two buffers are equal when they are the same view of the same memory.
static int compare_buffers(lua_State *L) {
  const rt_view *a = bind_test_buffer(L, 1), *b = bind_test_buffer(L, 2);
  lua_pushboolean(L, a && b && a->memory && a->memory == b->memory &&
                         base_type_equal(rt_view_type(a), rt_view_type(b)) &&
                         rt_view_same_places(a, b));
  return 1;
}

static int spell_buffer(lua_State *L) {
  const bind_buffer *buffer = bind_check(L, 1, &bind_buffer_type);
  const rt_view *view = &buffer->view;
  if (buffer->pending) bind_settle_one(L, buffer);
  char spelling[RT_VIEW_SPELLING];
  rt_view_spell(view, spelling);
  if (!bind_is_open(L) || bind_buffer_problem(view)) {
    lua_pushfstring(L, "%s (freed)", spelling);
    return 1;
  }
  const rt_device *device = rt_device_of(view->memory);
  lua_pushfstring(L, "%s on %s", spelling, rt_device_name(device));
  if (rt_device_is_lost(device) || rt_plan_is_recording(bind_get_state(L)->context)) return 1;
  bind_builtin_require(L, "moonwarp.display");
  lua_getfield(L, -1, "elements");
  lua_remove(L, -2);
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  lua_concat(L, 2);
  return 1;
}

static compiler_object inspect_buffer(void *object) {
  return (compiler_object){.kind = COMPILER_HIDDEN, .arg = bind_buffer_arg(object)};
}

static const luaL_Reg methods[] = {
    {"dim", get_dim},
    {"free", free_buffer},
    {"totable", bind_buffer_totable},
    {"bytes", bind_buffer_bytes},
    {NULL, NULL},
};
static const luaL_Reg metamethods[] = {
    {"__newindex", assign_element}, {"__len", get_length},
    {"__pairs", iterate_buffer},    {"__eq", compare_buffers},
    {"__tostring", spell_buffer},   {"__close", free_buffer},
    {"__gc", collect_buffer},       {NULL, NULL},
};
const bind_type bind_buffer_type = {"buffer",     methods, metamethods,
                                    index_buffer, fields,  inspect_buffer};

void bind_open_buffer(lua_State *L) {
  bind_state *state = bind_find_state(L);
  state->buffer_metatable = bind_define(L, &bind_buffer_type);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &bind_buffer_type);
  state->buffer_metatable_ref = luaL_ref(L, LUA_REGISTRYINDEX);
  bind_open_buffer_makers(L);
  bind_add_methods(L, &bind_buffer_type, bind_view_methods);
  bind_add_methods(L, &bind_buffer_type, bind_copy_methods);
}
