// The held array fields of element_array.h.
#include "bind/element_array.h"

#include "bind/buffer.h"

#include <xxhash.h>

// In the registry, and keeping neither alive: the attached arrays by the hash of their places; and
// for each replaced one, a view of where it was. A finalizer may replace an array while a function
// of ours is using its old memory, which must therefore last.
static const char attached_key = 0, origins_key = 0;

// Likewise: for a replaced array, or the link of a detached cell, the list that push_entries gave.
static const char entries_key = 0;

static lua_Integer hash_array(bind_place outer, const base_field *field, bool read_only) {
  uint64_t words[] = {(uintptr_t)outer.memory,
                      outer.offset + field->offset,
                      (uintptr_t)field->type.compound,
                      field->type.dtype,
                      field->length,
                      outer.is_in_kernel,
                      read_only};
  return (lua_Integer)XXH3_64bits(words, sizeof words);
}

// Pushes the attached array of a field, and returns it; or pushes some value, and returns NULL.
static bind_buffer *push_attached(lua_State *L, bind_place outer, const base_field *field,
                                  bool read_only) {
  bind_push_weak_table(L, &attached_key, "v");
  lua_rawgeti(L, -1, hash_array(outer, field, read_only));
  lua_remove(L, -2);
  bind_buffer *array = lua_touserdata(L, -1);
  return array && array->is_held && array->view.memory == outer.memory ? array : NULL;
}

// The buffer may have been freed, and then so has the view.
void bind_push_array_view(lua_State *L, int buffer, bind_place outer, const base_field *field) {
  rt_view *view = bind_blank_buffer(L);
  const rt_view *whole = lua_touserdata(L, buffer);
  base_error unused;
  rt_view_describe(view, field->type, 1, &(int64_t){field->length}, &unused);
  if (!bind_is_open(L)) return;
  view->memory = whole->memory;
  view->offset = outer.offset + field->offset;
  view->read_only = whole->read_only;
  if (view->memory) rt_retain(view->memory);
}

void bind_push_held_array(lua_State *L, int buffer, bind_place outer, const base_field *field) {
  const bind_buffer *whole = lua_touserdata(L, buffer);
  bool read_only = whole->view.read_only;
  if (push_attached(L, outer, field, read_only)) return;
  lua_pop(L, 1);
  bind_push_array_view(L, buffer, outer, field);
  if (push_attached(L, outer, field, read_only)) return; // a finalizer has read it meanwhile
  lua_pop(L, 1);
  bind_buffer *array = lua_touserdata(L, -1);
  array->is_replaced = whole->is_replaced;
  array->is_held = !whole->is_replaced;
  array->is_in_kernel = outer.is_in_kernel;
  bind_push_weak_table(L, &attached_key, "v");
  lua_pushvalue(L, -2);
  lua_rawseti(L, -2, hash_array(outer, field, read_only));
  lua_pop(L, 1);
}

// NOLINTNEXTLINE(misc-no-recursion): it follows a type, whose nesting is limited
static void add_entries(lua_State *L, bind_place outer, const base_field *field, bool in_array) {
  const base_compound *type = field->type.compound;
  in_array |= field->length != 0;
  if (!type || (!in_array && !type->has_arrays)) return;
  int list = lua_gettop(L);
  bind_place each = bind_place_of(outer, field);
  for (uint64_t at = 0; at < base_field_size(field); at += type->size, each.offset += type->size) {
    if (in_array && bind_push_cell_if_any(L, each)) {
      if (lua_isnil(L, list)) {
        lua_newtable(L);
        lua_replace(L, list);
      }
      bind_push_link(L, -1);
      lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
    }
    lua_settop(L, list);
    for (int n = 0; n < type->field_count; n++) add_entries(L, each, &type->fields[n], in_array);
  }
}

// Pushes a list of the links of all cells that are in arrays within a field; nil if there are none.
static void push_entries(lua_State *L, bind_place outer, const base_field *field) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_pushnil(L);
  add_entries(L, outer, field, false);
}

// Pops such a list, and keeps it for the value at `owner`.
static void keep_entries(lua_State *L, int owner) {
  bind_push_weak_table(L, &entries_key, "k");
  lua_pushvalue(L, owner);
  lua_pushvalue(L, -3);
  lua_rawset(L, -3);
  lua_pop(L, 2);
}

// Replaces the value on top of the stack with the list that is kept for it, or nil.
static void find_entries(lua_State *L) {
  bind_push_weak_table(L, &entries_key, "k");
  lua_insert(L, -2);
  lua_rawget(L, -2);
  lua_remove(L, -2);
}

// Pushes link `n` of the list at `list`, and returns its cell. Past the end it pushes nothing.
static bind_cell *push_entry(lua_State *L, int list, lua_Integer n) {
  if (lua_isnil(L, list) || (lua_Unsigned)n > lua_rawlen(L, list)) return NULL;
  lua_rawgeti(L, list, n);
  lua_getiuservalue(L, -1, 1);
  bind_cell *cell = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return cell;
}

// Pops such a list. An entry that has gone back to its place is no longer part of a detached array.
static void note_stored(lua_State *L, bool is_detached) {
  int list = lua_gettop(L);
  uint64_t time = ++bind_find_state(L)->element_writes;
  bind_cell *cell;
  for (lua_Integer n = 1; (cell = push_entry(L, list, n)); n++, lua_pop(L, 1))
    if (cell->is_detached == is_detached) cell->stored_at = time;
  lua_pop(L, 1);
}

void bind_note_entries_stored(lua_State *L, int cell) {
  const bind_cell *own = lua_touserdata(L, cell);
  if (!own->place.type->has_arrays) return;
  if (own->is_detached) {
    bind_push_link(L, cell);
    find_entries(L);
  } else {
    push_entries(L, own->place, &(base_field){.type = {BASE_COMPOUND, own->place.type}});
  }
  note_stored(L, own->is_detached);
}

void bind_note_array_stored(lua_State *L, int index) {
  const bind_buffer *array = lua_touserdata(L, index);
  const rt_view *view = &array->view;
  if (array->is_held) {
    push_entries(L, (bind_place){view->memory, view->offset, NULL, array->is_in_kernel},
                 &(base_field){.type = rt_view_type(view), .length = (uint32_t)view->shape[0]});
  } else {
    lua_pushvalue(L, index);
    find_entries(L);
  }
  note_stored(L, array->is_replaced);
}

// Pushes a read-only buffer of a field's bytes, on the device of the buffer at `beside`.
static bind_buffer *push_copy(lua_State *L, int beside, const base_field *field,
                              const void *bytes) {
  rt_device *device = rt_device_of(bind_check_buffer(L, beside)->memory);
  bind_new_buffer(L, bind_find_state(L), device, field->type, 1, &(int64_t){field->length}, 0);
  bind_buffer *copy = lua_touserdata(L, -1);
  base_error error;
  if (!rt_view_write(&copy->view, 0, bytes, base_field_size(field), &error)) bind_raise(L, &error);
  copy->view.read_only = true;
  return copy;
}

void bind_push_replaced_array(lua_State *L, int buffer, int cell, const base_field *field) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  bind_place outer = ((const bind_cell *)lua_touserdata(L, cell))->place;
  lua_getiuservalue(L, cell, (int)(field - outer.type->fields) + 1);
  bind_buffer *copy = push_copy(L, buffer, field, lua_tostring(L, -1));
  copy->is_replaced = true;
  copy->is_in_kernel = outer.is_in_kernel;
  if (!field->type.compound) return;
  // Of the element's entries, it has those that lie within it.
  int own = lua_gettop(L), all = own + 1, some = own + 2;
  bind_push_link(L, cell);
  find_entries(L);
  lua_newtable(L);
  const bind_cell *entry;
  for (lua_Integer n = 1; (entry = push_entry(L, all, n)); n++, lua_settop(L, some))
    if (entry->place.offset - outer.offset - field->offset < base_field_size(field))
      lua_rawseti(L, some, (lua_Integer)lua_rawlen(L, some) + 1);
  keep_entries(L, own);
  lua_settop(L, own);
}

bool bind_is_held_array(lua_State *L, int index, bind_place outer, const base_field *field) {
  const bind_buffer *array = bind_test(L, index, &bind_buffer_type);
  if (!array) return false;
  bool is_same = push_attached(L, outer, field, array->view.read_only) == array;
  lua_pop(L, 1);
  return is_same;
}

// Detaches the array on top of the stack. All that can fail comes before it is changed.
static void detach(lua_State *L, bind_buffer *array, bind_place outer, const base_field *field) {
  int own = lua_gettop(L);
  void *bytes = lua_newuserdatauv(L, base_field_size(field), 0);
  base_error error;
  if (!rt_view_read(bind_check_buffer(L, own), 0, bytes, base_field_size(field), &error))
    bind_raise(L, &error);
  push_entries(L, outer, field);
  keep_entries(L, own);
  bind_buffer *copy = push_copy(L, own, field, bytes);
  bind_push_weak_table(L, &origins_key, "k");
  if (!array->is_held) return; // a finalizer got there first
  lua_pushvalue(L, own);
  lua_pushvalue(L, -3);
  lua_rawset(L, -3);
  rt_view origin = array->view;
  array->view = copy->view;
  copy->view = origin;
  array->is_held = false;
  array->is_replaced = true;
}

// NOLINTNEXTLINE(misc-no-recursion): it follows a type, whose nesting is limited
void bind_detach_arrays(lua_State *L, bind_place outer, const base_field *field) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  int top = lua_gettop(L);
  for (int read_only = 0; field->length && read_only < 2; read_only++, lua_settop(L, top)) {
    bind_buffer *array = push_attached(L, outer, field, read_only);
    if (array) detach(L, array, outer, field);
  }
  const base_compound *type = field->type.compound;
  if (!type || !type->has_arrays) return;
  bind_place each = bind_place_of(outer, field);
  for (uint64_t at = 0; at < base_field_size(field); at += type->size, each.offset += type->size) {
    if (bind_push_cell_if_any(L, each)) {
      bind_push_link(L, -1);
      push_entries(L, each, &(base_field){.type = field->type});
      keep_entries(L, top + 2);
    }
    lua_settop(L, top);
    for (int n = 0; n < type->field_count; n++) bind_detach_arrays(L, each, &type->fields[n]);
  }
}

int bind_steady_buffer(lua_State *L, int index) {
  const bind_buffer *array = lua_touserdata(L, index);
  if (!array->is_held) return index;
  rt_view own = array->view, *made = bind_blank_buffer(L);
  bind_check_buffer(L, index);
  *made = own;
  rt_retain(made->memory);
  return lua_gettop(L);
}
