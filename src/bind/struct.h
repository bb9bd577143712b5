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

#endif
