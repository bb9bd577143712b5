// The held array fields of element_array.h.
#include "bind/element_array.h"

#include "bind/buffer.h"

#include <xxhash.h>

// In the registry, and keeping neither alive: the attached arrays by the hash of their places; and
// for each replaced one, a view of where it was. A finalizer may replace an array while a function
// of ours is using its old memory, which must therefore last.
static const char attached_key = 0, origins_key = 0;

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

void bind_push_replaced_array(lua_State *L, int buffer, bind_place outer, const base_field *field,
                              const void *bytes) {
  bind_buffer *copy = push_copy(L, buffer, field, bytes);
  copy->is_replaced = true;
  copy->is_in_kernel = outer.is_in_kernel;
}

bool bind_is_held_array(lua_State *L, int index, bind_place outer, const base_field *field) {
  const bind_buffer *array = bind_test(L, index, &bind_buffer_type);
  if (!array) return false;
  bool is_same = push_attached(L, outer, field, array->view.read_only) == array;
  lua_pop(L, 1);
  return is_same;
}

// Detaches the array on top of the stack. All that can fail comes before it is changed.
static void detach(lua_State *L, bind_buffer *array, const base_field *field) {
  int own = lua_gettop(L);
  void *bytes = lua_newuserdatauv(L, base_field_size(field), 0);
  base_error error;
  if (!rt_view_read(bind_check_buffer(L, own), 0, bytes, base_field_size(field), &error))
    bind_raise(L, &error);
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
    if (array) detach(L, array, field);
  }
  const base_compound *type = field->type.compound;
  if (!type || !type->has_arrays) return;
  bind_place each = bind_place_of(outer, field);
  for (uint64_t at = 0; at < base_field_size(field); at += type->size, each.offset += type->size)
    for (int n = 0; n < type->field_count; n++) bind_detach_arrays(L, each, &type->fields[n]);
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
