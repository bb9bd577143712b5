// Struct types, and compound elements as Lua values.
#ifndef BIND_STRUCT_H
#define BIND_STRUCT_H

#include "bind/core.h"

// The userdata starts with its base_compound. Each lasts until the state has closed, and so
// outlives every finalizer.
extern const bind_type bind_struct_type;

void bind_open_struct(lua_State *L);
// Pushes a type as scripts know it: a name, or a struct.
void bind_push_type(lua_State *L, base_type type);

// The state's one struct with these fields, which are as base_struct_lay_out takes them. `owner` is
// the running lua_State. It never raises, though it may run finalizers.
bool bind_make_struct(void *owner, const base_field *fields, int count, uint32_t size,
                      base_type *out, base_error *error);

static inline base_struct_maker bind_struct_maker(lua_State *L) {
  return (base_struct_maker){bind_make_struct, L};
}

// The field that the value at `index` names, or NULL; and the same, raising in place of NULL.
const base_field *bind_find_field(lua_State *L, const base_compound *compound, int index);
const base_field *bind_check_field(lua_State *L, const base_compound *compound, int index);
// Raises if a buffer's elements have fields, with advice. `what` is what cannot take them.
void bind_refuse_compound(lua_State *L, const rt_view *view, const char *what);

// struct_value.c. Any of these may run Lua code.

// Where a value was found, for errors: `name`, or else `[index]`, within `outer`.
typedef struct bind_path {
  const struct bind_path *outer;
  const char *name;
  lua_Integer index;
} bind_path;

// Stores the value at `index` in the bytes of an element of any type, and leaves its padding as it
// is. Raises if it does not fit, calling it by `path`, as in `&(bind_path){.name = "world"}`.
void bind_pack(lua_State *L, int index, base_type type, void *bytes, const bind_path *path);
// The same for a field, which may be an array. `bytes` is the field's place.
void bind_pack_field(lua_State *L, int index, const base_field *field, void *bytes,
                     const bind_path *path);
// Pushes an element of any type as a plain value. `bytes` must outlast any finalizer.
void bind_unpack(lua_State *L, base_type type, const void *bytes);
void bind_unpack_field(lua_State *L, const base_field *field, const void *bytes);
// Whether the value at `index` is meant as one element, and not as a list of them.
bool bind_is_one_element(lua_State *L, int index, const base_compound *compound);
// Pushes the metatable of a named compound's values.
void bind_push_class(lua_State *L, const base_compound *compound);

// element_table.c. Any of these may run Lua code.

void bind_open_element_tables(lua_State *L);
// Pushes the table that stands for the element at `offset` in the memory of the buffer at `index`.
void bind_push_element_table(lua_State *L, int index, uint64_t offset);
// Stores the value at `value` in that element.
void bind_replace_element(lua_State *L, int index, uint64_t offset, int value);
// The type of the value at `index` if it is such a table, or NULL. It runs no Lua code.
const base_compound *bind_element_table_type(lua_State *L, int index);
// Each takes such a table: the first pushes a plain copy, and the second is as bind_pack.
void bind_push_plain_copy(lua_State *L, int index);
void bind_pack_element_table(lua_State *L, int index, void *bytes);
// Notes that such a table is being copied, so that a write to it is refused once it is detached.
void bind_note_element_stored(lua_State *L, int index);

#endif
