// The steps of an access to an array, which array.c, view.c and vector.c share.
#ifndef COMPILER_FRONT_ARRAY_H
#define COMPILER_FRONT_ARRAY_H

#include "compiler/front/front.h"

static inline const char *front_name_of(const front_array *array) {
  return array->name ? array->name : "?";
}

static inline base_dtype front_dtype_of(const front_array *array) {
  return array->parts[FRONT_BASE]->dtype;
}

static inline front_value front_array_value(front_array *array) {
  return (front_value){.kind = FRONT_ARRAY, .array = array};
}

// A copy of an array, to be changed.
front_array *front_new_view(front *f, const front_array *of);

// Arithmetic on offsets within an array, which do not overflow.
ir_value *front_offset_op(front *f, ir_op op, ir_value *a, ir_value *b);

// `count` times the elements that the axes from `axis` on have.
ir_value *front_times_axes(front *f, const front_array *array, int axis, ir_value *count);

// Refuses a method's arguments past the first `most`, which counts its array.
void front_refuse_extra(front *f, front_list args, int most, const char *name);

// How many lengths of axes follow the first argument.
int front_count_axes(front *f, front_list args, const char *name);

// Each of these two refuses what is not so.
void front_require_one_axis(front *f, const front_array *array);
ir_value *front_integer_index(front *f, const front_array *array, front_value index);

// Adds a check of an index along an axis, if checks are on.
void front_check_index(front *f, const front_array *array, int axis, ir_value *index);

// The elements from the array's pointer to an index along an axis.
ir_value *front_axis_offset(front *f, const front_array *array, int axis, ir_value *index);

// Checks and takes one index of an axis, and drops the axis.
void front_pick(front *f, front_array *view, int axis, front_value index);

// These take such an offset, and check nothing.
front_value front_load(front *f, const front_array *array, ir_value *index);
void front_store(front *f, const front_array *array, ir_value *index, ir_value *value);

#endif
