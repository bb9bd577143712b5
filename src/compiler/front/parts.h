// What vectors, matrices and quaternions need of the compiler. The rest of them is Lua, in
// moonwarp/parts.lua and the modules built on it.
#ifndef COMPILER_FRONT_PARTS_H
#define COMPILER_FRONT_PARTS_H

#include "compiler/front/front.h"

// The functions of `moonwarp.operands`, which bind/vector.c describes.
front_builtin front_parts_refuse, front_parts_index, front_parts_alike, front_parts_in_kernel;

// A table in a kernel has constant keys, but one of those classes also takes a number that is known
// only at run time. If this is such an access, these call the class's `__index_variable` or
// `__newindex_variable` and return true.
bool front_get_part(front *f, front_value from, front_value key, front_value *part);
bool front_set_part(front *f, front_value into, front_value key, front_value value);

// Whether a number is the index of a part, and so counts from 0.
bool front_has_parts(front *f, front_value table);

// A table's `__index` and `__newindex` for this key. Those classes have `__index_in_kernel` and
// `__newindex_in_kernel` for a number: see moonwarp/brackets.lua. For a name, these only find a
// method or set a field, so they are passed over, and split no path.
front_value front_index_handler(front *f, front_value table, front_value key);
front_value front_newindex_handler(front *f, front_value table, front_value key);

// A row by a run-time index has no parts of its own. This gives a vector with those that it has
// now, for code that reads a table's fields directly; and any other value as it is.
front_value front_plain_row(front *f, front_value value);

// Whether the object is a row of a matrix that the kernel has made.
bool front_is_row(front *f, int id);

// list.c

// Asks that the loops whose counters make up this key be unrolled.
void front_prefer_constant(const ir_value *key);

#endif
