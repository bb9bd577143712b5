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

static inline base_type front_type_of(const front_array *array) {
  return (base_type){array->dtype, array->compound};
}

// How far apart two elements with no gap between them are, in what the array's pointer counts.
static inline int64_t front_element_units(const front_array *array) {
  return base_type_size(front_type_of(array)) / base_type_alignment(front_type_of(array));
}

static inline bool front_same_span(front_span a, front_span b) {
  return a.family == b.family && a.from == b.from && a.to == b.to;
}

// The span of `size` bytes at an offset in each element, given the span and size of those.
static inline front_span front_narrow_span(front_span span, uint32_t element, uint32_t offset,
                                           uint32_t size) {
  if (span.to - span.from != element) return span;
  return (front_span){span.family, span.from + offset, span.from + offset + size};
}

// Starts a family, for elements of this size.
front_span front_new_span(front *f, uint32_t size, const ir_block *join);

// Gives an array its type of elements, and a family of its own.
void front_set_type(front *f, front_array *array, base_type type);

// The view of one field of each element, which must have it.
front_array *front_field_view(front *f, const front_array *array, const base_field *field);

// A pointer to a field's unit, from one to its element's.
ir_value *front_field_pointer(front *f, ir_value *pointer, base_dtype unit);

static inline front_value front_array_value(front_array *array) {
  return (front_value){.kind = FRONT_ARRAY, .array = array};
}

// A new array with one axis. In shared memory, a count of 0 means the dynamic part, whose length is
// left to the caller; the second gives the bytes that the config has asked for there.
front_array *front_new_storage(front *f, ir_space space, base_type type, int64_t count);
ir_value *front_dynamic_bytes(front *f);

// A copy of an array, to be changed. It always shows the memory, even if that is an array field.
front_array *front_new_view(front *f, const front_array *of);

// Arithmetic on offsets within an array, which do not overflow.
ir_value *front_offset_op(front *f, ir_op op, ir_value *a, ir_value *b);

// `count` times the elements that the axes from `axis` on have.
ir_value *front_times_axes(front *f, const front_array *array, int axis, ir_value *count);

// Refuses a method's arguments past the first `most`, which counts its array.
void front_refuse_extra(front *f, front_list args, int most, const char *name);

// The struct that a captured value is, or NULL.
const base_compound *front_struct_of(front *f, front_value value);
base_type front_type_arg(front *f, front_list args, int index, const char *name);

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

// Moves the parts of an element that is no compound. `stored` is NULL for a load, which gives them.
front_list front_move_element(front *f, const front_array *array, ir_value *index,
                              ir_value **stored);

// What a load would give, after a part that front_storable gave was stored.
front_value front_as_loaded(front *f, base_dtype dtype, ir_value *part);

// The Lua value of an element whose parts have been loaded.
front_value front_element_of(front *f, base_dtype dtype, const front_value *parts);

#endif
