// The steps of an access to an array, shared by array.c, access.c, element.c, view.c and recast.c.
#ifndef COMPILER_FRONT_ARRAY_H
#define COMPILER_FRONT_ARRAY_H

#include "compiler/front/front.h"

static inline const char *front_name_of(const front_array *array) {
  return array->name ? array->name : "?";
}

static inline int front_part_count(base_dtype dtype) {
  return base_dtypes[dtype].encoding == BASE_COMPLEX ? 2 : 1;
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

base_dtype front_dtype_arg(front *f, front_list args, int index, const char *name);

// Gives the first `count` axes strides of their own, so that later ones may change.
void front_space_axes(front *f, front_array *view, int count);

// How many lengths of axes follow the first argument.
int front_count_axes(front *f, front_list args, const char *name);

// Each of these two refuses what is not so.
void front_require_one_axis(front *f, const front_array *array);
ir_value *front_integer_index(front *f, const front_array *array, front_value index);

// Adds a check of an index along an axis, if checks are on.
void front_check_index(front *f, const front_array *array, int axis, ir_value *index);

// The parts from the array's pointer to an index along an axis.
ir_value *front_axis_offset(front *f, const front_array *array, int axis, ir_value *index);

// Checks and takes one index of an axis, and drops the axis.
void front_pick(front *f, front_array *view, int axis, front_value index);

// These take such an offset, and do not check it.
front_value front_load(front *f, const front_array *array, ir_value *index);
void front_store(front *f, const front_array *array, ir_value *index, front_value value);

// The Lua value of an element whose parts have been loaded.
front_value front_element_of(front *f, base_dtype dtype, const front_value *parts);

#endif
