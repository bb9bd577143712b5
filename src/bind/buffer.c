// Buffers: indexing, views and freeing. The userdata is an rt_view with a reference to its memory.
#include "bind/builtin.h"
#include "bind/core.h"

#include <string.h>

const rt_view *bind_test_buffer(lua_State *L, int index) {
  return bind_test(L, index, &bind_buffer_type);
}

static const rt_view *check_usable(lua_State *L, const rt_view *view) {
  const char *problem = bind_buffer_problem(view);
  if (problem) bind_error(L, "the buffer %s", problem);
  return view;
}

const rt_view *bind_check_buffer(lua_State *L, int index) {
  const rt_view *view = bind_check(L, index, &bind_buffer_type);
  if (!bind_is_open(L)) bind_error(L, "the buffer has been freed");
  return check_usable(L, view);
}

// The buffer at 1 of a method or metamethod, found the quick way.
static const rt_view *check_self(lua_State *L) {
  const rt_view *view = bind_match(L, 1, bind_get_state(L)->buffer_metatable);
  return check_usable(L, view ? view : bind_check(L, 1, &bind_buffer_type));
}

rt_view *bind_blank_buffer(lua_State *L) {
  rt_view *view = bind_new(L, &bind_buffer_type, sizeof *view, 0);
  bind_find_state(L)->buffers_made++;
  view->rank = 1;
  return view;
}

void bind_push_view(lua_State *L, const rt_view *view) {
  *bind_blank_buffer(L) = *view;
  rt_retain(view->memory);
}

// Pushes a copy of the buffer at 1, to be narrowed. Making it may run that buffer's finalizer.
static rt_view *push_alias(lua_State *L) {
  rt_view *view = bind_blank_buffer(L);
  *view = *check_self(L);
  rt_retain(view->memory);
  return view;
}

void bind_push_element(lua_State *L, base_dtype dtype, const void *bytes) {
  if (base_dtypes[dtype].is_float)
    lua_pushnumber(L, base_load_float(dtype, bytes));
  else
    lua_pushinteger(L, base_load_integer(dtype, bytes));
}

bool bind_store_element(lua_State *L, int index, base_dtype dtype, void *bytes) {
  if (lua_type(L, index) != LUA_TNUMBER) return false;
  int whole = 1;
  if (base_dtypes[dtype].is_float && lua_isinteger(L, index))
    base_store_float(dtype, bytes, base_round_integer(dtype, lua_tointeger(L, index)));
  else if (base_dtypes[dtype].is_float)
    base_store_float(dtype, bytes, lua_tonumber(L, index));
  else
    base_store_integer(dtype, bytes, lua_tointegerx(L, index, &whole));
  return whole;
}

int bind_refuse_element(lua_State *L, int index, base_dtype dtype, const char *where) {
  bool is_number = lua_type(L, index) == LUA_TNUMBER;
  return bind_error(L, "cannot store %s%s in a buffer of %s%s", bind_push_found(L, index), where,
                    base_dtypes[dtype].name,
                    is_number ? ": it has no integer representation; use //, math.floor or a cast"
                              : ": it is not a number");
}

void bind_check_element(lua_State *L, int index, base_dtype dtype, void *bytes) {
  const rt_arg *param = bind_test(L, index, &bind_param_type);
  if (param) bind_push_scalar(L, param);
  int value = param ? -1 : index;
  if (!bind_store_element(L, value, dtype, bytes)) bind_refuse_element(L, value, dtype, "");
  if (param) lua_pop(L, 1);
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

// The offset of the element or row whose index is at 2.
static uint64_t check_offset(lua_State *L, const rt_view *view) {
  int whole = 0;
  lua_Integer at = lua_type(L, 2) == LUA_TNUMBER ? lua_tointegerx(L, 2, &whole) : 0;
  if (!whole) bind_error(L, "a buffer's index must be an integer, got %s", bind_push_found(L, 2));
  if (at < 0 || at >= view->shape[0]) refuse_index(L, view, at);
  return (uint64_t)at *
         (view->rank == 1 ? base_dtypes[view->dtype].size : view->bytes / (uint64_t)view->shape[0]);
}

static int push_row(lua_State *L, uint64_t offset) {
  rt_view *row = push_alias(L);
  row->offset += offset;
  row->bytes /= (uint64_t)row->shape[0];
  memmove(row->shape, row->shape + 1, (BASE_MAX_RANK - 1) * sizeof *row->shape);
  row->shape[--row->rank] = 0;
  return 1;
}

static const char *const fields[] = {"dtype", "shape", "device", "address", "pinned", NULL};
enum { DTYPE, SHAPE, DEVICE, ADDRESS, PINNED };

static int push_field(lua_State *L) {
  int field = bind_find_name(L, 2, fields);
  if (field < 0) return 0;
  const rt_view *view = check_self(L);
  switch (field) {
  case DTYPE: lua_pushstring(L, base_dtypes[view->dtype].name); break;
  case DEVICE: bind_push_device(L, rt_device_of(view->memory)); break;
  case ADDRESS: lua_pushinteger(L, (lua_Integer)rt_view_expose(view)); break;
  case PINNED: lua_pushboolean(L, rt_memory_is_pinned(view->memory)); break;
  default:
    lua_createtable(L, view->rank, 0);
    for (int axis = 0; axis < view->rank; axis++) {
      lua_pushinteger(L, view->shape[axis]);
      lua_rawseti(L, -2, axis + 1);
    }
  }
  return 1;
}

static int index_buffer(lua_State *L) {
  if (lua_type(L, 2) == LUA_TSTRING) return push_field(L);
  const rt_view *view = check_self(L);
  uint64_t offset = check_offset(L, view), element;
  if (view->rank > 1) return push_row(L, offset);
  const char *direct = rt_view_direct(view);
  base_error error;
  if (!direct && !rt_view_read(view, offset, &element, base_dtypes[view->dtype].size, &error))
    bind_raise(L, &error);
  bind_push_element(L, view->dtype, direct ? direct + offset : (const char *)&element);
  return 1;
}

static int assign_element(lua_State *L) {
  const rt_view *view = check_self(L);
  uint64_t offset = check_offset(L, view), element;
  if (view->rank > 1)
    bind_error(L, "cannot assign to a row; index its elements, or use its :fill or :copy");
  if (!bind_store_element(L, 3, view->dtype, &element))
    bind_check_element(L, 3, view->dtype, &element);
  char *direct = rt_view_direct(view);
  size_t size = base_dtypes[view->dtype].size;
  base_error error;
  if (direct)
    memcpy(direct + offset, &element, size);
  else if (!rt_view_write(view, offset, &element, size, &error))
    bind_raise(L, &error);
  return 0;
}

static int get_length(lua_State *L) {
  lua_pushinteger(L, check_self(L)->shape[0]);
  return 1;
}

static int next_element(lua_State *L) {
  lua_Integer length = check_self(L)->shape[0];
  lua_Integer at = bind_check_whole(L, 2, "the last index", -1, LUA_MAXINTEGER - 1) + 1;
  if (at >= length) return 0;
  lua_pushinteger(L, at);
  lua_geti(L, 1, at);
  return 2;
}

// `pairs` gives each index from 0, with its element or row.
static int iterate_buffer(lua_State *L) {
  check_self(L);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushcclosure(L, next_element, 1);
  lua_pushvalue(L, 1);
  lua_pushinteger(L, -1);
  return 3;
}

static int get_dim(lua_State *L) {
  const rt_view *view = check_self(L);
  lua_pushinteger(L, view->shape[bind_check_whole(L, 2, "the axis", 0, view->rank - 1)]);
  return 1;
}

static int slice_buffer(lua_State *L) {
  lua_Integer length = check_self(L)->shape[0];
  lua_Integer first = bind_check_whole(L, 2, "a slice's start", LUA_MININTEGER, LUA_MAXINTEGER);
  lua_Integer rest = first >= 0 && first <= length ? length - first : 0;
  lua_Integer count =
      lua_isnone(L, 3) ? rest
                       : bind_check_whole(L, 3, "a slice's length", LUA_MININTEGER, LUA_MAXINTEGER);
  if (first < 0 || count < 0 || first > length || count > length - first)
    bind_buffer_error(L, lua_pushfstring(L, "slice(%I, %I) out of bounds for ", first, count),
                      lua_pushfstring(L, " of length %I", length));
  rt_view *view = push_alias(L);
  uint64_t row = length ? view->bytes / (uint64_t)length : 0;
  view->offset += (uint64_t)first * row;
  view->bytes = (uint64_t)count * row;
  view->shape[0] = count;
  return 1;
}

int bind_check_shape(lua_State *L, int first, int64_t shape[BASE_MAX_RANK]) {
  bool listed = lua_gettop(L) == first && lua_istable(L, first);
  bind_list list = listed ? bind_check_list(L, first, "the shape") : (bind_list){0};
  lua_Integer rank = listed ? list.length : lua_gettop(L) - first + 1;
  if (rank < 1 || rank > BASE_MAX_RANK)
    bind_error(L, "a buffer has from 1 to %d axes, got %I", BASE_MAX_RANK, rank < 0 ? 0 : rank);
  for (int axis = 0; axis < rank; axis++) {
    if (listed)
      bind_list_push(L, &list, axis + 1);
    else
      lua_pushvalue(L, first + axis);
    shape[axis] = bind_check_whole(L, -1, "the length of an axis", 0, LUA_MAXINTEGER);
    lua_pop(L, 1);
  }
  return (int)rank;
}

static int reshape_buffer(lua_State *L) {
  const rt_view *old = check_self(L);
  int64_t shape[BASE_MAX_RANK];
  int rank = bind_check_shape(L, 2, shape);
  rt_view wanted;
  base_error error;
  if (!rt_view_describe(&wanted, old->dtype, rank, shape, &error)) bind_raise(L, &error);
  if (wanted.bytes != old->bytes) {
    char from[RT_VIEW_SPELLING], to[RT_VIEW_SPELLING];
    lua_Integer size = base_dtypes[old->dtype].size;
    rt_view_spell(old, from);
    rt_view_spell(&wanted, to);
    bind_error(L, "cannot reshape %s to %s: it has %I elements, not %I", from, to,
               (lua_Integer)old->bytes / size, (lua_Integer)wanted.bytes / size);
  }
  rt_view *view = push_alias(L);
  view->rank = rank;
  memcpy(view->shape, wanted.shape, sizeof view->shape);
  return 1;
}

static int free_buffer(lua_State *L) {
  const rt_view *view = bind_check(L, 1, &bind_buffer_type);
  if (view->memory && bind_is_open(L)) rt_memory_free(view->memory);
  return 0;
}

static int collect_buffer(lua_State *L) {
  rt_view *view = bind_check(L, 1, &bind_buffer_type);
  rt_memory *memory = view->memory;
  view->memory = NULL;
  if (bind_is_open(L)) rt_release(memory);
  return 0;
}

// Two buffers are equal when they are the same view of the same memory.
static int compare_buffers(lua_State *L) {
  const rt_view *a = bind_test_buffer(L, 1), *b = bind_test_buffer(L, 2);
  lua_pushboolean(L, a && b && a->memory == b->memory && a->offset == b->offset &&
                         a->dtype == b->dtype && a->rank == b->rank &&
                         memcmp(a->shape, b->shape, sizeof a->shape) == 0);
  return 1;
}

static int spell_buffer(lua_State *L) {
  const rt_view *view = bind_check(L, 1, &bind_buffer_type);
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
  bind_push_dtype(L, view->dtype);
  lua_call(L, 2, 1);
  lua_concat(L, 2);
  return 1;
}

static compiler_object inspect_buffer(void *object) {
  const rt_view *view = object;
  return (compiler_object){.kind = COMPILER_HIDDEN,
                           .arg = {COMPILER_BUFFER, (uint8_t)view->dtype, (uint8_t)view->rank}};
}

static const luaL_Reg methods[] = {
    {"dim", get_dim},
    {"slice", slice_buffer},
    {"reshape", reshape_buffer},
    {"free", free_buffer},
    {"totable", bind_buffer_totable},
    {"bytes", bind_buffer_bytes},
    {"fill", bind_buffer_fill},
    {"copy", bind_buffer_copy},
    {"to", bind_buffer_to},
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
  bind_find_state(L)->buffer_metatable = bind_define(L, &bind_buffer_type);
  bind_open_buffer_makers(L);
}
