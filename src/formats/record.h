// Records: a file's elements, where they have fields. Unlike a struct's, those need not be aligned,
// nor in this machine's byte order.
#ifndef FORMATS_RECORD_H
#define FORMATS_RECORD_H

#include "base/trailing.h"

// A field; or, with no name, a whole element.
typedef struct format_field {
  struct format_field *members; // if `dtype` is BASE_COMPOUND
  struct format_field *next;
  const struct format_field *outer;
  const char *name;
  base_dtype dtype;
  bool swapped;
  int rank; // 0 unless it is an array
  int64_t shape[BASE_MAX_UNFOLDED_RANK];
  uint32_t offset, count, size;  // it has `count` items of `size` bytes
  uint32_t new_offset, new_size; // the same in the buffer's element
} format_field;

// Puts "the field 'a.b': " before the failure. Returns false.
bool format_blame_field(const format_field *field, base_error *error);

// The struct for a record. It has the record's offsets and size if a struct can, and else C's.
bool format_record_type(const format_field *record, base_struct_maker maker, base_type *type,
                        base_error *error);

// Pairs the fields of a record and of a compound by name, and fails unless they have the same types
// and shapes. `*is_same` tells whether the record's bytes are such an element as they are.
bool format_record_match(format_field *record, const base_compound *compound, bool *is_same,
                         base_error *error);

// Makes `count` elements from as many matched records. It leaves their padding as it was.
void format_record_convert(const format_field *record, char *to, const char *from, size_t count);

// Reverses each number of `size` bytes in `bytes` bytes.
void format_swap_bytes(char *numbers, size_t bytes, size_t size);

#endif
