// The steps of an access to an array, which array.c and vector.c share.
#ifndef COMPILER_FRONT_ARRAY_H
#define COMPILER_FRONT_ARRAY_H

#include "compiler/front/front.h"

static inline const char *front_name_of(const front_array *array) {
  return array->name ? array->name : "?";
}

static inline base_dtype front_dtype_of(const front_array *array) {
  return array->parts[FRONT_BASE]->dtype;
}

// Each of these two refuses what is not so.
void front_require_one_axis(front *f, const front_array *array);
ir_value *front_integer_index(front *f, const front_array *array, front_value index);

// Adds a check of an index along the first axis, if checks are on.
void front_check_index(front *f, const front_array *array, ir_value *index);

// The elements from the array's pointer to an index along its first axis.
ir_value *front_row_offset(front *f, const front_array *array, ir_value *row);

// These take such an offset, and check nothing.
front_value front_load(front *f, const front_array *array, ir_value *index);
void front_store(front *f, const front_array *array, ir_value *index, ir_value *value);

#endif
