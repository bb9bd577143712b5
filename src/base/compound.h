// Compound elements: structs, vectors, matrices and quaternions, laid out as C lays out a struct.
#ifndef BASE_COMPOUND_H
#define BASE_COMPOUND_H

#include "base/dtype.h"

#include <stddef.h>

enum { BASE_MAX_TYPE_NAME = 64 }; // bytes

typedef struct base_compound base_compound;

// The type of any element. Equal compounds are one object, so types compare by their members.
typedef struct {
  base_dtype dtype;
  const base_compound *compound; // NULL unless `dtype` is BASE_COMPOUND
} base_type;

typedef struct {
  const char *name;
  base_type type;
  uint32_t offset; // a multiple of the type's alignment
  uint32_t length; // of an array; 0 for a single value
} base_field;

// A vector's fields are its parts, from `x` to `w`, and a matrix's are its rows, by the same names.
struct base_compound {
  const char *name;       // "vec3d"; for a struct, its fields, cut short if need be
  const char *class_name; // of its values in Lua, such as "vec3"; NULL for a struct
  uint32_t size;          // a multiple of the size of `unit`
  base_dtype unit;        // the type of its largest number, whose size is its alignment
  int field_count;
  const base_field *fields; // no two overlap
};

// "vec2", "mat3d", "quat" and the like; or NULL.
const base_compound *base_compound_find(const char *name);
// The name of a dtype, or of such a compound.
bool base_type_find(const char *name, base_type *out);
// NULL if it has none of that name.
const base_field *base_field_find(const base_compound *compound, const char *name);

static inline base_type base_type_of(base_dtype dtype) { return (base_type){dtype, NULL}; }

static inline bool base_type_equal(base_type a, base_type b) {
  return a.dtype == b.dtype && a.compound == b.compound;
}

static inline uint32_t base_type_size(base_type type) {
  return type.compound ? type.compound->size : base_dtypes[type.dtype].size;
}

static inline const char *base_type_name(base_type type) {
  return type.compound ? type.compound->name : base_dtypes[type.dtype].name;
}

// What a kernel's pointer to such elements points to. Addresses and strides are multiples of its
// size.
static inline base_dtype base_type_unit(base_type type) {
  return type.compound ? type.compound->unit : base_dtype_part(type.dtype);
}

#endif
