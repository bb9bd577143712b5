// The `descr` of a .npy header: a NumPy type, which may be structured.
#ifndef FORMATS_NPY_TYPE_H
#define FORMATS_NPY_TYPE_H

#include "base/arena.h"
#include "formats/literal.h"
#include "formats/record.h"

enum { FORMAT_NPY_MAX_HEADER = 1 << 20 }; // bytes

// Describes an element, whose fields go in the arena. `element` starts as {0} with a `count` of 1.
bool format_npy_take_type(format_cursor *c, base_arena *arena, format_field *element);

// Appends that of a number or a struct, as NumPy spells it. It stops soon after the most that a
// header may have.
bool format_npy_add_type(base_text *out, base_type type, base_error *error);

#endif
