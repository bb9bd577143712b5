// What the files of the buffer type share.
#ifndef BIND_BUFFER_H
#define BIND_BUFFER_H

#include "bind/core.h"

// The buffer at 1 of a method or metamethod, found the quick way.
const rt_view *bind_check_self(lua_State *L);
// Pushes a buffer for a view of the memory of the buffer at 1. Returns 1.
int bind_push_part(lua_State *L, const rt_view *part);
// Pushes an element of a view with one axis. Returns 1.
int bind_push_element_at(lua_State *L, const rt_view *view, lua_Integer at);
// Pushes the bytes of the table at 2, which must have the shape of `view`.
const void *bind_push_table_bytes(lua_State *L, const rt_view *view);

// Adds the constructors to the module's table.
void bind_open_buffer_makers(lua_State *L);
int bind_buffer_totable(lua_State *L);
int bind_buffer_bytes(lua_State *L);
extern const luaL_Reg bind_view_methods[], bind_copy_methods[];

#endif
