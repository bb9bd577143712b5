// Arguments that are not passed as they are (tables, strings, functions and nil), and mw.index.
#ifndef COMPILER_FRONT_ARGUMENT_H
#define COMPILER_FRONT_ARGUMENT_H

#include "compiler/front/front.h"

// The next of the script's arguments, a COMPILER_VALUE. It pops that value.
front_value front_argument_value(front *f, const char *name);

// How a table was reached from an argument, such as "world.gravity"; NULL for any other value.
const char *front_argument_path(front *f, front_value value);

// The nil of a field that an argument lacks. Its `origin`, as "field 'world.gravty'", stays in
// messages when it is put in a local. A nil has no other use for `weak`.
static inline front_value front_missing(const char *origin) {
  return (front_value){FRONT_NIL, .weak = true, .string = origin};
}
static inline bool front_is_missing(front_value value) {
  return value.kind == FRONT_NIL && value.weak;
}

// Whether two of the host's tables are one. A launch checks that this still holds.
bool front_host_same(front *f, front_value a, front_value b);

// A table of the host's as a key: one value, however the table was reached.
front_value front_host_key(front *f, front_value table);

// mw.index(). The threads that are past the edge end here.
front_list front_index(front *f);

// The same for a kernel that does not call it, and so keeps the matching cover.
front_list front_trim(front *f);

// What a launch with `over` may have to warn of. The IR is clean, and has the cover's spread.
void front_find_pitfalls(front *f, abi_pitfalls *pitfalls);

#endif
