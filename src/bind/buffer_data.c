// Makes buffers, and moves data between them and Lua's tables and strings.
// Any allocation may run a finalizer that frees a buffer, so each is checked again after the last.
#include "bind/buffer.h"
#include "bind/struct.h"

#include <string.h>

const rt_view *bind_new_buffer(lua_State *L, bind_state *state, rt_device *device, base_type type,
                               int rank, const int64_t *shape, unsigned flags) {
  rt_view described;
  base_error error;
  if (!rt_view_describe(&described, type, rank, shape, &error)) bind_raise(L, &error);
  bind_charge(L, state, described.bytes + 256);
  if (state->restricted) flags |= RT_ZEROED; // or it could hold what the host has freed
  rt_view *view = bind_blank_buffer(L);
  *view = described;
  for (int tries = 0; !rt_view_allocate(view, device, flags, &error);)
    bind_retry(L, &error, &tries);
  return view;
}

static int make_shaped(lua_State *L, unsigned flags) {
  bind_state *state = bind_get_state(L);
  base_type type = bind_check_type(L, 1);
  int64_t shape[BASE_MAX_RANK];
  int rank = bind_check_shape(L, 2, shape);
  bind_new_buffer(L, state, bind_current_device(L, state), type, rank, shape, flags);
  return 1;
}

static int make_empty(lua_State *L) { return make_shaped(L, 0); }

static int make_zeros(lua_State *L) { return make_shaped(L, RT_ZEROED); }

static int make_pinned(lua_State *L) { return make_shaped(L, RT_ZEROED | RT_PINNED); }

// A walk over nested tables, in the order of a view's elements.
typedef struct {
  const rt_view *view;
  char *at;
  lua_Integer path[BASE_MAX_RANK];
  bool has_names; // some table has fields beside its elements
} table_walk;

static const char *push_path(lua_State *L, const table_walk *walk, int depth) {
  lua_pushliteral(L, "table");
  for (int axis = 0; axis < depth; axis++) lua_pushfstring(L, "[%I]", walk->path[axis]);
  lua_concat(L, depth + 1);
  return lua_tostring(L, -1);
}

static bool is_row(lua_State *L, int index) {
  return lua_istable(L, index) && !bind_is_complex(L, index);
}

// A list may be one element, as {1, 2, 3} is of vec3.
static bool is_row_of(lua_State *L, int index, base_type type) {
  return is_row(L, index) && !(type.compound && bind_is_one_element(L, index, type.compound));
}

// Stores the value on top of the stack as the walk's element.
static void read_compound(lua_State *L, const table_walk *walk) {
  bind_path path[1 + BASE_MAX_RANK] = {{.name = "table"}};
  int rank = walk->view->rank;
  for (int axis = 0; axis < rank; axis++)
    path[axis + 1] = (bind_path){&path[axis], .index = walk->path[axis]};
  memset(walk->at, 0, rt_view_element_size(walk->view));
  bind_pack(L, -1, rt_view_type(walk->view), walk->at, &path[rank]);
}

// Starts on the table on top of the stack, which is `depth` tables in.
static bind_list check_row(lua_State *L, const table_walk *walk, int depth) {
  bind_list row;
  const char *problem = bind_list_open(L, -1, &row);
  if (problem) bind_error(L, "%s %s", depth ? push_path(L, walk, depth) : "the table", problem);
  return row;
}

// The usual last row, a plain table of just its elements, has its keys checked as it is read. False
// for any other, which is then read again with care.
static bool read_plain_row(lua_State *L, table_walk *walk, lua_Integer length) {
  int row = lua_gettop(L);
  base_dtype dtype = walk->view->dtype;
  size_t size = base_dtypes[dtype].size;
  lua_Integer count = 0;
  bool is_plain = !lua_getmetatable(L, row);
  for (lua_pushnil(L); is_plain && lua_next(L, row); lua_pop(L, 1)) {
    is_plain = count < length && lua_isinteger(L, row + 1) &&
               lua_tointeger(L, row + 1) == count + 1 &&
               bind_store_element(L, row + 2, dtype, walk->at + (size_t)count * size);
    count++;
  }
  lua_settop(L, row);
  if (!is_plain || count != length) return false;
  walk->at += (size_t)length * size;
  return true;
}

// NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than the rank
static void read_rows(lua_State *L, table_walk *walk, int axis) {
  const rt_view *view = walk->view;
  int top = lua_gettop(L);
  if (axis == view->rank) {
    if (view->compound)
      read_compound(L, walk);
    else if (!bind_store_element(L, top, view->dtype, walk->at))
      bind_refuse_element(L, top, view->dtype,
                          lua_pushfstring(L, " (%s)", push_path(L, walk, axis)));
    walk->at += rt_view_element_size(view);
    return;
  }
  lua_Integer length = view->shape[axis];
  if (!is_row(L, top))
    bind_error(L, "%s is %s, where a row of length %I is needed", push_path(L, walk, axis),
               bind_push_found(L, top), length);
  if (axis + 1 == view->rank && !view->compound && read_plain_row(L, walk, length)) return;
  bind_list row = check_row(L, walk, axis);
  walk->has_names |= row.has_names;
  if (row.length != length)
    bind_error(L, "%s has length %I, where %I is needed; the rows of a buffer are all alike",
               push_path(L, walk, axis), row.length, length);
  for (walk->path[axis] = 1; walk->path[axis] <= length; walk->path[axis]++) {
    bind_list_push(L, &row, walk->path[axis]);
    read_rows(L, walk, axis + 1);
    lua_pop(L, 1);
  }
}

const void *bind_push_table_bytes(lua_State *L, const rt_view *view) {
  luaL_checkstack(L, LUA_MINSTACK + BASE_MAX_RANK, NULL);
  char *bytes = lua_newuserdatauv(L, view->bytes, 0);
  table_walk walk = {.view = view, .at = bytes};
  lua_pushvalue(L, 2);
  read_rows(L, &walk, 0);
  lua_pop(L, 1);
  if (walk.has_names)
    bind_warn_at_line(
        L, "a table has named fields beside its elements, and a buffer takes only the elements");
  return bytes;
}

static int initialise(lua_State *L, int index, const void *bytes) {
  base_error error;
  if (!rt_view_initialise(bind_check_buffer(L, index), bytes, &error)) bind_raise(L, &error);
  lua_settop(L, index);
  return 1;
}

static int make_from_table(lua_State *L) {
  bind_state *state = bind_get_state(L);
  base_type type = bind_check_type(L, 1);
  if (!is_row(L, 2))
    bind_error(L, "mw.buffer takes a table of %s, got %s; for a size, use mw.zeros",
               type.compound ? "elements" : "numbers", bind_push_found(L, 2));
  if (!is_row_of(L, 2, type))
    bind_error(L, "mw.buffer takes a list of %s, and the table is one element; put it in a list",
               base_type_name(type));
  lua_settop(L, 2);
  int64_t shape[BASE_MAX_RANK];
  int rank = 0;
  table_walk firsts = {0};
  while (is_row_of(L, -1, type)) {
    if (rank == BASE_MAX_RANK)
      bind_error(L, "a buffer has from 1 to %d axes, but the tables nest deeper", BASE_MAX_RANK);
    // The keys of a plain table are checked when it is read, and need not be gone through twice.
    bind_list row = {.index = lua_gettop(L), .length = (lua_Integer)lua_rawlen(L, -1)};
    if (lua_getmetatable(L, -1)) {
      lua_pop(L, 1);
      row = check_row(L, &firsts, rank);
    }
    firsts.path[rank] = 1;
    shape[rank++] = row.length;
    if (!row.length) break;
    bind_list_push(L, &row, 1);
  }
  lua_settop(L, 2);
  const rt_view *view =
      bind_new_buffer(L, state, bind_current_device(L, state), type, rank, shape, 0);
  return initialise(L, 3, bind_push_table_bytes(L, view));
}

static int make_from_bytes(lua_State *L) {
  bind_state *state = bind_get_state(L);
  base_type type = bind_check_type(L, 1);
  if (lua_type(L, 2) != LUA_TSTRING)
    bind_error(L, "mw.from_bytes takes a string, got %s", bind_push_found(L, 2));
  lua_settop(L, 2);
  size_t size, each = base_type_size(type);
  const char *bytes = lua_tolstring(L, 2, &size);
  if (size % each)
    bind_error(L, "the string has %I bytes, which is not a multiple of %d, the size of %s",
               (lua_Integer)size, (int)each, base_type_name(type));
  int64_t length = (int64_t)(size / each);
  bind_new_buffer(L, state, bind_current_device(L, state), type, 1, &length, 0);
  return initialise(L, 3, bytes);
}

static void read_whole(lua_State *L, void *to) {
  const rt_view *view = bind_check_buffer(L, 1);
  base_error error;
  if (!rt_view_read(view, 0, to, view->bytes, &error)) bind_raise(L, &error);
}

// NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than the rank
static void push_rows(lua_State *L, table_walk *walk, int axis) {
  const rt_view *view = walk->view;
  if (axis == view->rank) {
    if (view->compound)
      bind_unpack(L, rt_view_type(view), walk->at);
    else
      bind_push_element(L, view->dtype, walk->at);
    walk->at += rt_view_element_size(view);
    return;
  }
  lua_createtable(L, (int)view->shape[axis], 0);
  for (lua_Integer i = 1; i <= view->shape[axis]; i++) {
    push_rows(L, walk, axis + 1);
    lua_rawseti(L, -2, i);
  }
}

const rt_view *bind_check_readable(lua_State *L, int index) {
  const rt_view *view = bind_check_buffer(L, index);
  return rt_view_host(view) ? view : bind_check_dense(L, index);
}

int bind_buffer_totable(lua_State *L) {
  const rt_view *view = bind_check_buffer(L, 1);
  int64_t count = 1;
  for (int axis = 0; axis < view->rank && view->shape[axis]; axis++) count *= view->shape[axis];
  if (count > INT_MAX) bind_error(L, "the buffer is too large for a table; take a slice of it");
  view = bind_check_readable(L, 1);
  table_walk walk = {.view = view, .at = lua_newuserdatauv(L, view->bytes, 0)};
  read_whole(L, walk.at);
  push_rows(L, &walk, 0);
  return 1;
}

int bind_buffer_bytes(lua_State *L) {
  const rt_view *view = bind_check_readable(L, 1);
  // Lua copies a string before it lets the collector run, so host memory needs no stop on the way.
  if (view->layout == ABI_DENSE && rt_view_direct(view)) {
    lua_pushlstring(L, rt_view_direct(view), view->bytes);
    return 1;
  }
  luaL_Buffer text;
  read_whole(L, luaL_buffinitsize(L, &text, view->bytes));
  luaL_pushresultsize(&text, view->bytes);
  return 1;
}

void bind_open_buffer_makers(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"buffer", make_from_table}, {"zeros", make_zeros},           {"empty", make_empty},
      {"pinned", make_pinned},     {"from_bytes", make_from_bytes}, {NULL, NULL},
  };
  bind_functions(L, functions);
}
