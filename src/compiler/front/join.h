// How join.c and close.c both take values apart.
#ifndef COMPILER_FRONT_JOIN_H
#define COMPILER_FRONT_JOIN_H

#include "compiler/front/compound.h"

// A scalar as the operand of a phi, converted on the current path if it is a number.
ir_value *front_phi_operand(front *f, front_value value, front_precision precision);

// Whether one variable can hold either array.
bool front_same_layout(const front_array *a, const front_array *b);

static inline bool front_has_part(const front_array *array, int part) {
  return part < FRONT_STRIDES ? part < FRONT_DIMS + array->rank
                              : part < FRONT_STRIDES + array->spaced;
}

// Whether a value is there, and what it is if so. `false` is an absence only beside values that are
// not booleans. For FRONT_ANY, `present` is NULL.
front_maybe front_as_maybe(front *f, front_value value, bool false_is_absent);

// A part of a home, or of its absence from a table.
front_value front_home_part(front *f, const front_object *table, const front_home *like, int part);

#endif
