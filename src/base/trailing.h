// Vectors, matrices and quaternions for those who have only arrays of numbers: NumPy, DLPack and
// .safetensors. There a mat3[n] is an f32[n][3][3].
#ifndef BASE_TRAILING_H
#define BASE_TRAILING_H

#include "base/compound.h"

enum { BASE_MAX_TRAILING = 2, BASE_MAX_UNFOLDED_RANK = BASE_MAX_RANK + BASE_MAX_TRAILING };

static inline bool base_type_is_struct(base_type type) {
  return type.compound && !type.compound->class_name;
}

// Appends the axes of an element to the `*rank` that `shape` has, and returns the type of what is
// then at each place. A number or a struct has none.
static inline base_type base_type_unfold(base_type type, int64_t *shape, int *rank) {
  for (; type.compound && type.compound->class_name; type = type.compound->fields->type)
    shape[(*rank)++] = type.compound->field_count;
  return type;
}

#endif
