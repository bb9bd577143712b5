// Values that threads exchange part by part: complex values, vectors, quaternions and matrices.
#ifndef COMPILER_FRONT_PARTWISE_H
#define COMPILER_FRONT_PARTWISE_H

#include "compiler/front/front.h"

// How such a value is put together.
typedef struct {
  bool is_complex;
  int size;                     // its fields
  front_value class, row_class; // the second is nil unless it is a matrix
} front_layout;

// The numbers of the first argument of `name`, row by row. There are none if it is no such value.
front_list front_take_apart(front *f, front_value value, const char *name, front_layout *layout);

// A new value, from as many numbers.
front_value front_put_together(front *f, const front_layout *layout, const front_value *numbers);

#endif
