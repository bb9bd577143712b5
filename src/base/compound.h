// Compound elements: structs, vectors, matrices and quaternions, laid out as C lays out a struct.
#ifndef BASE_COMPOUND_H
#define BASE_COMPOUND_H

#include "base/dtype.h"
#include "base/error.h"

#include <stddef.h>

enum {
  BASE_MAX_TYPE_NAME = 64,         // bytes, with the NUL
  BASE_MAX_FIELD_NAME = 255,       // bytes
  BASE_MAX_FIELDS = 1024,          // of one struct
  BASE_MAX_NESTING = 16,           // structs within structs
  BASE_MAX_NUMBERS = 1024,         // in a struct, at any depth, outside its array fields
  BASE_MAX_STRUCT_BYTES = 1 << 24, // of one struct
};

#define BASE_NEXT_OFFSET UINT32_MAX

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
  const char *name;         // "vec3d"; for a struct, its fields, cut short if need be
  const char *class_name;   // of its values in Lua, such as "vec3"; NULL for a struct
  const base_field *fields; // no two overlap
  uint32_t size;            // a multiple of the size of `unit`
  base_dtype unit;          // the type of its largest number, whose size is its alignment
  int field_count;
  int nesting;                  // 1 for a struct that has no other in it; 0 for a named compound
  int numbers;                  // outside its array fields, each of which counts as one
  bool has_arrays, has_padding; // at any depth
};

// Checks a struct, and describes it in all but its name. `out` points to `fields`, in which each
// BASE_NEXT_OFFSET becomes the place that C would give it. A `size` of 0 asks for C's too.
bool base_struct_lay_out(base_field *fields, int count, uint32_t size, base_compound *out,
                         base_error *error);
// The size that it would have with no more padding at its end than its alignment needs.
uint32_t base_struct_least_size(const base_compound *compound);
// Writes "{pos: vec3, ids: i32[4]}", cut short if need be, with "?" for a control character.
void base_struct_spell(const base_compound *compound, char name[BASE_MAX_TYPE_NAME]);

// Copies an element, but leaves the padding of `to` as it is.
void base_copy_fields(base_type type, void *to, const void *from);

// How code that knows no Lua gets a struct type, which belongs to a Lua state. `make` takes what
// base_struct_lay_out does, and copies the fields and their names.
typedef struct {
  bool (*make)(void *owner, const base_field *fields, int count, uint32_t size, base_type *out,
               base_error *error);
  void *owner;
} base_struct_maker;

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

static inline uint64_t base_field_size(const base_field *field) {
  return (uint64_t)base_type_size(field->type) * (field->length ? field->length : 1);
}

// Its share of the `numbers` of the compound that has it.
static inline int base_field_numbers(const base_field *field) {
  return field->type.compound && !field->length ? field->type.compound->numbers : 1;
}

static inline const char *base_type_name(base_type type) {
  return type.compound ? type.compound->name : base_dtypes[type.dtype].name;
}

// What a kernel's pointer to such elements points to. Addresses and strides are multiples of its
// size.
static inline base_dtype base_type_unit(base_type type) {
  return type.compound ? type.compound->unit : base_dtype_part(type.dtype);
}

static inline uint32_t base_type_alignment(base_type type) {
  return base_dtypes[base_type_unit(type)].size;
}

#endif
