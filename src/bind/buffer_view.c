// The methods that make a view of a buffer. Each checks its arguments, and leaves the arithmetic to
// runtime/view.h. compiler/front/view.c has the same rules for kernels.
#include "bind/buffer.h"
#include "bind/struct.h"

#include <string.h>

static lua_Integer check_integer(lua_State *L, int index, const char *what) {
  return bind_check_whole(L, index, what, LUA_MININTEGER, LUA_MAXINTEGER);
}

// Pushes the whole numbers from `first` to the top, or those of one list there, and counts them.
// Too many are only counted.
static lua_Integer push_list(lua_State *L, int first, const char *what) {
  bool listed = lua_gettop(L) == first && lua_istable(L, first);
  bind_list list = listed ? bind_check_list(L, first, what) : (bind_list){0};
  lua_Integer count = listed ? list.length : lua_gettop(L) - first + 1;
  for (int i = 0; count <= BASE_MAX_RANK && i < count; i++) {
    if (listed)
      bind_list_push(L, &list, i + 1);
    else
      lua_pushvalue(L, first + i);
  }
  return count < 0 ? 0 : count;
}

static int read_shape(lua_State *L, int first, bool may_be_open, int64_t shape[BASE_MAX_RANK]) {
  lua_Integer rank = push_list(L, first, "the shape");
  if (rank < 1 || rank > BASE_MAX_RANK)
    bind_error(L, "a buffer has from 1 to %d axes, got %I", BASE_MAX_RANK, rank);
  for (int axis = 0; axis < rank; axis++) {
    int index = axis - (int)rank;
    bool is_open = may_be_open && lua_type(L, index) == LUA_TNUMBER && lua_tonumber(L, index) == -1;
    shape[axis] =
        is_open ? -1 : bind_check_whole(L, index, "the length of an axis", 0, LUA_MAXINTEGER);
  }
  lua_pop(L, (int)rank);
  return (int)rank;
}

int bind_check_shape(lua_State *L, int first, int64_t shape[BASE_MAX_RANK]) {
  return read_shape(L, first, false, shape);
}

// Narrows an axis by the start, length and step at `at` and after it, any of which may be nil.
static void narrow(lua_State *L, rt_view *view, int axis, int at) {
  lua_Integer length = view->shape[axis];
  lua_Integer step = lua_isnil(L, at + 2) ? 1 : check_integer(L, at + 2, "a slice's step");
  if (!step) bind_error(L, "a slice's step cannot be 0");
  lua_Integer first =
      lua_isnil(L, at) ? (step > 0 ? 0 : length - 1) : check_integer(L, at, "a slice's start");
  // It may start one place past the end that it moves towards, if it is empty.
  bool starts = step > 0 ? first >= 0 && first <= length : first >= -1 && first < length;
  uint64_t ahead = starts ? (uint64_t)(step > 0 ? length - first : first + 1) : 0;
  uint64_t pace = step > 0 ? (uint64_t)step : 0 - (uint64_t)step;
  lua_Integer rest = ahead ? (lua_Integer)((ahead - 1) / pace + 1) : 0;
  lua_Integer count = lua_isnil(L, at + 1) ? rest : check_integer(L, at + 1, "a slice's length");
  if (starts && count >= 0 && count <= rest) {
    rt_view_narrow(view, axis, first, count, step);
    return;
  }
  const char *stepped = step == 1 ? "" : lua_pushfstring(L, ", %I", step);
  bind_buffer_error(L,
                    lua_pushfstring(L, "slice(%I, %I%s) out of bounds for ", first, count, stepped),
                    lua_pushfstring(L, " of length %I", length));
}

// Pushes a table's values at the keys from 1 to `most`. Returns the place of the last that is not
// nil, or -1 if the table has another key.
static int push_entries(lua_State *L, int table, int most) {
  int last = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    lua_Integer key = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if (key < 1 || key > most) return -1;
    if (key > last) last = (int)key;
  }
  for (int key = 1; key <= most; key++) lua_rawgeti(L, table, key);
  return last;
}

static int slice_axes(lua_State *L, rt_view *view) {
  enum { LIST = 2, ENTRIES };
  if (!lua_isnil(L, 3) || !lua_isnil(L, 4))
    bind_error(L, "a slice by a list takes nothing after it; write b:slice{s0, s1, ...}");
  lua_settop(L, LIST);
  int count = push_entries(L, LIST, view->rank), top = lua_gettop(L);
  if (count < 0)
    bind_error(L, "a slice is a list with at most one entry for each axis, and the buffer has %d",
               view->rank);
  for (int entry = ENTRIES, axis = 0; entry < ENTRIES + count; entry++, lua_settop(L, top)) {
    if (lua_istable(L, entry)) {
      if (push_entries(L, entry, 3) < 0)
        bind_error(L, "a range in a slice is {first, count, step}, and has no other keys");
      narrow(L, view, axis++, top + 1);
      continue;
    }
    lua_Integer at = check_integer(L, entry, "an entry of a slice that is not a range");
    if (at < 0 || at >= view->shape[axis])
      bind_index_error(L, &(rt_view){.shape = {view->shape[axis]}}, at);
    if (view->rank == 1) return bind_push_element_at(L, view, at);
    rt_view_pick(view, axis, at);
  }
  return bind_push_part(L, view);
}

static int slice_buffer(lua_State *L) {
  rt_view view = *bind_check_self(L);
  bool has_step = !lua_isnoneornil(L, 4); // whose sign then says where to start
  if (!lua_istable(L, 2) && !has_step) check_integer(L, 2, "a slice's start");
  lua_settop(L, 4);
  if (lua_istable(L, 2)) return slice_axes(L, &view);
  narrow(L, &view, 0, 2);
  return bind_push_part(L, &view);
}

static int permute_buffer(lua_State *L) {
  rt_view view = *bind_check_self(L);
  int order[BASE_MAX_RANK] = {0};
  unsigned seen = 0;
  bool has_all = push_list(L, 2, "the order of the axes") == view.rank;
  for (int axis = 0; has_all && axis < view.rank; axis++) {
    order[axis] = (int)bind_check_whole(L, axis - view.rank, "an axis", 0, view.rank - 1);
    seen |= 1U << order[axis];
  }
  if (seen + 1 != 1U << view.rank)
    bind_error(L, "permute takes each axis of the buffer once, from 0 to %d", view.rank - 1);
  rt_view_permute(&view, order);
  return bind_push_part(L, &view);
}

static int transpose_buffer(lua_State *L) {
  rt_view view = *bind_check_self(L);
  int order[BASE_MAX_RANK] = {0}, last = view.rank - 1;
  if (!last) bind_error(L, "t swaps the last two axes, and the buffer has one");
  for (int axis = 0; axis < last - 1; axis++) order[axis] = axis;
  order[last - 1] = last;
  order[last] = last - 1;
  rt_view_permute(&view, order);
  return bind_push_part(L, &view);
}

static rt_view describe(lua_State *L, base_type type, int rank, const int64_t *shape) {
  rt_view described;
  base_error error;
  if (!rt_view_describe(&described, type, rank, shape, &error)) bind_raise(L, &error);
  return described;
}

static int refuse_change(lua_State *L, const char *verb, const rt_view *view, const rt_view *wanted,
                         const char *reason) {
  char from[RT_VIEW_SPELLING], to[RT_VIEW_SPELLING];
  rt_view_spell(view, from);
  rt_view_spell(wanted, to);
  return bind_error(L, "cannot %s %s to %s: %s", verb, from, to, reason);
}

static int expand_buffer(lua_State *L) {
  rt_view view = *bind_check_self(L);
  int64_t shape[BASE_MAX_RANK];
  int rank = bind_check_shape(L, 2, shape);
  rt_view wanted = describe(L, rt_view_type(&view), rank, shape);
  if (!rt_view_expand(&view, rank, shape))
    refuse_change(L, "expand", &view, &wanted,
                  "counting from the last, each of its axes must stay or have length 1");
  view.read_only = true;
  return bind_push_part(L, &view);
}

// Gives a length of -1 what the others leave of the view's elements.
static void close_shape(lua_State *L, const rt_view *view, int rank, int64_t *shape) {
  int64_t *open = NULL;
  for (int axis = 0; axis < rank; axis++) {
    if (shape[axis] != -1) continue;
    if (open) bind_error(L, "only one length of a shape may be -1");
    open = &shape[axis];
    *open = 1;
  }
  if (!open) return;
  rt_view others = describe(L, rt_view_type(view), rank, shape);
  if (others.bytes && view->bytes % others.bytes == 0) {
    *open = (int64_t)(view->bytes / others.bytes);
    return;
  }
  others.shape[open - shape] = -1;
  refuse_change(L, "reshape", view, &others,
                others.bytes ? lua_pushfstring(L, "its %I elements are not a multiple of %I",
                                               (lua_Integer)rt_view_count(view),
                                               (lua_Integer)rt_view_count(&others))
                             : "beside a length of 0, the -1 could be any length");
}

static int reshape_buffer(lua_State *L) {
  rt_view view = *bind_check_self(L);
  int64_t shape[BASE_MAX_RANK];
  int rank = read_shape(L, 2, true, shape);
  close_shape(L, &view, rank, shape);
  rt_view wanted = describe(L, rt_view_type(&view), rank, shape);
  if (wanted.bytes != view.bytes)
    refuse_change(L, "reshape", &view, &wanted,
                  lua_pushfstring(L, "it has %I elements, not %I",
                                  (lua_Integer)rt_view_count(&view),
                                  (lua_Integer)rt_view_count(&wanted)));
  if (!rt_view_reshape(&view, &wanted))
    refuse_change(L, "reshape", &view, &wanted, "that needs a copy; call :contiguous() first");
  return bind_push_part(L, &view);
}

static int reinterpret_buffer(lua_State *L) {
  rt_view view = *bind_check_self(L);
  base_error error;
  if (!rt_view_reinterpret(&view, bind_check_type(L, 2), &error)) bind_raise(L, &error);
  return bind_push_part(L, &view);
}

// The part of a complex type that the string at 2 names.
static base_field check_part(lua_State *L, base_dtype dtype) {
  static const char *const parts[] = {"re", "im", NULL};
  base_dtype part = base_dtype_part(dtype);
  if (part == dtype)
    bind_error(L, "the elements of a buffer of %s have no fields", base_dtypes[part].name);
  int place = bind_find_name(L, 2, parts);
  if (place < 0) bind_unknown_key(L, "field", lua_tostring(L, 2), parts);
  return (base_field){parts[place], base_type_of(part), (uint32_t)place * base_dtypes[part].size,
                      0};
}

static int select_field(lua_State *L) {
  rt_view view = *bind_check_self(L);
  bind_check_text(L, 2, "the name of a field");
  base_field field =
      view.compound ? *bind_check_field(L, view.compound, 2) : check_part(L, view.dtype);
  if (!rt_view_select(&view, &field))
    bind_error(L, "the array field '%s' adds an axis, and a buffer has at most %d", field.name,
               BASE_MAX_RANK);
  return bind_push_part(L, &view);
}

const luaL_Reg bind_view_methods[] = {
    {"slice", slice_buffer},     {"permute", permute_buffer},
    {"t", transpose_buffer},     {"expand", expand_buffer},
    {"reshape", reshape_buffer}, {"reinterpret", reinterpret_buffer},
    {"field", select_field},     {NULL, NULL},
};
