// What the metamethods of an element's table need of it. Any of these may run Lua code.
#ifndef BIND_ELEMENT_TABLE_H
#define BIND_ELEMENT_TABLE_H

#include "bind/element_cell.h"

// An element's table, or a compound within one, with the stack indices of its cell and its buffer.
typedef struct {
  bind_cell *cell;
  const base_compound *type;
  int cell_index, buffer;
  uint64_t time;
  const base_element *numbers;
} bind_element;

// Each pushes several values, which keep alive all that the element points to. For a value that is
// no element's table, the first is false and the second raises.
bool bind_open_element(lua_State *L, int index, bind_element *out);
bind_element bind_check_element_table(lua_State *L, int index);

// Leaves the field's value on top of the stack.
void bind_push_element_field(lua_State *L, const bind_element *of, const base_field *field);
// Stores the value at 3 in a field of the element, whose table is at 1.
void bind_assign_field(lua_State *L, const bind_element *of, const base_field *field);
// Pushes a plain copy, in which an array field is a view. That of a detached element is a list
// `with_lists`; and otherwise a copy, which is left out if the buffer has been freed.
void bind_push_element_copy(lua_State *L, int index, bool with_lists);

void bind_push_element_metatable(lua_State *L, const base_compound *type);

#endif
