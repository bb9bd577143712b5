// The array fields that scripts hold, which keep their values when they are replaced.
//
// All who read one field get the same buffer, a view of it. Before the field or an element around
// it is replaced, that buffer is pointed at a read-only copy, and later reads get a new one.
// Any of these functions may run Lua code.
#ifndef BIND_ELEMENT_ARRAY_H
#define BIND_ELEMENT_ARRAY_H

#include "bind/element_cell.h"

// Each pushes an array field of what is at `outer`, in the buffer at `buffer`: a view that always
// shows the memory; the one that scripts hold; and that of the detached cell at `cell`.
void bind_push_array_view(lua_State *L, int buffer, bind_place outer, const base_field *field);
void bind_push_held_array(lua_State *L, int buffer, bind_place outer, const base_field *field);
void bind_push_replaced_array(lua_State *L, int buffer, int cell, const base_field *field);

// Whether the value at `index` is the array that scripts hold for a field, and is still attached.
bool bind_is_held_array(lua_State *L, int index, bind_place outer, const base_field *field);

// Detaches the held arrays in a field of any kind, which is about to be replaced.
void bind_detach_arrays(lua_State *L, bind_place outer, const base_field *field);

// The tables of an array's entries move with it, as bind_note_stored has it for other fields. These
// note that a cell's element is being copied, and that a buffer is, if it is an array field.
void bind_note_entries_stored(lua_State *L, int cell);
void bind_note_array_stored(lua_State *L, int index);

// Returns the stack index of a buffer like that at `index`, which no replacement will point
// elsewhere. It may push one.
int bind_steady_buffer(lua_State *L, int index);

#endif
