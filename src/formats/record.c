// Gives records their struct, and rearranges their bytes. Recursion follows the nesting of a
// record, which its reader holds to BASE_MAX_NESTING.
#include "formats/record.h"

#include "formats/literal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool format_blame_field(const format_field *field, base_error *error) {
  if (!field->name) return false;
  base_fail(error, error->status, "': %s", error->message);
  for (; field->name; field = field->outer)
    base_fail(error, error->status, "%s%.64s%s", field->outer->name ? "." : "the field '",
              field->name, error->message);
  return false;
}

// The vector or matrix that the last axes of a field make, if any. `*rank` loses those axes.
static base_type fold(const format_field *field, int *rank) {
  static const char *const suffixes[] = {"", "d", "i"};
  char name[BASE_MAX_TYPE_NAME];
  int64_t last = *rank ? field->shape[*rank - 1] : 0;
  for (int axes = BASE_MAX_TRAILING; axes > 0 && last >= 2 && last <= 4; axes--) {
    if (axes > *rank || field->shape[*rank - axes] != last) continue;
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
      snprintf(name, sizeof name, "%s%d%s", axes == 2 ? "mat" : "vec", (int)last, suffixes[i]);
      const base_compound *found = base_compound_find(name);
      if (!found || found->unit != field->dtype) continue;
      *rank -= axes;
      return (base_type){BASE_COMPOUND, found};
    }
  }
  return base_type_of(field->dtype);
}

static uint32_t count_items(const format_field *field, int rank) {
  uint32_t count = 1;
  for (int axis = 0; axis < rank; axis++) count *= (uint32_t)field->shape[axis];
  return count;
}

static bool describe_fields(const format_field *record, base_struct_maker maker, base_field *fields,
                            bool *keeps_places, base_error *error) {
  base_field *field = fields;
  for (const format_field *member = record->members; member; member = member->next, field++) {
    int rank = member->rank;
    *field = (base_field){member->name, fold(member, &rank), member->offset, 0};
    field->length = rank ? count_items(member, rank) : 0;
    if (member->members && !format_record_type(member, maker, &field->type, error)) return false;
    uint32_t alignment = base_type_alignment(field->type);
    *keeps_places &= member->offset % alignment == 0 && record->size % alignment == 0 &&
                     base_field_size(field) == (uint64_t)member->count * member->size;
  }
  return true;
}

bool format_record_type(const format_field *record, base_struct_maker maker, base_type *type,
                        base_error *error) {
  int count = 0;
  for (const format_field *member = record->members; member; member = member->next) count++;
  base_field *fields = calloc((size_t)count + 1, sizeof *fields);
  if (!fields) return base_fail_memory(error);
  bool keeps_places = true, ok = describe_fields(record, maker, fields, &keeps_places, error);
  for (int i = 0; !keeps_places && i < count; i++) fields[i].offset = BASE_NEXT_OFFSET;
  ok =
      ok && (maker.make(maker.owner, fields, count, keeps_places ? record->size : 0, type, error) ||
             format_blame_field(record, error));
  free(fields);
  return ok;
}

static bool refuse_pair(const format_field *member, const base_field *field, base_error *error) {
  base_text shape = {0};
  if (member->rank) {
    base_text_add(&shape, " with the shape ");
    format_add_shape(&shape, member->shape, member->rank);
  }
  char length[16] = "";
  if (field->length) snprintf(length, sizeof length, "[%u]", field->length);
  base_fail(error, BASE_INVALID, "the file has %s%s, but the type has %s%s",
            member->members ? "a struct" : base_dtypes[member->dtype].name,
            shape.data ? shape.data : "", base_type_name(field->type), length);
  base_text_free(&shape);
  return format_blame_field(member, error);
}

// An array field has one axis, which stands for any number of them.
static bool match_field(format_field *member, const base_field *field, bool *is_same,
                        base_error *error) {
  int64_t trailing[BASE_MAX_TRAILING];
  int axes = 0;
  base_type item = member->members ? field->type : base_type_unfold(field->type, trailing, &axes);
  int leading = member->rank - axes;
  bool fits = item.dtype == member->dtype && leading >= 0 &&
              memcmp(member->shape + leading, trailing, (size_t)axes * sizeof *trailing) == 0 &&
              field->length == (leading ? count_items(member, leading) : 0);
  if (!fits) return refuse_pair(member, field, error);
  member->new_offset = field->offset;
  member->new_size = base_type_size(item);
  bool is_same_inside = !member->swapped;
  if (member->members && !format_record_match(member, item.compound, &is_same_inside, error))
    return false;
  *is_same &= is_same_inside && member->offset == field->offset;
  return true;
}

static int count_named(const format_field *record, const char *name) {
  int count = 0;
  for (const format_field *member = record->members; member; member = member->next)
    count += strcmp(member->name, name) == 0;
  return count;
}

bool format_record_match(format_field *record, const base_compound *compound, bool *is_same,
                         base_error *error) {
  record->new_size = compound->size;
  *is_same = record->size == compound->size;
  for (int i = 0; i < compound->field_count; i++) {
    int count = count_named(record, compound->fields[i].name);
    if (count == 1) continue;
    base_fail(error, BASE_INVALID, "the type has a field '%s', and the file has %s",
              compound->fields[i].name, count ? "several" : "none of that name");
    return format_blame_field(record, error);
  }
  for (format_field *member = record->members; member; member = member->next) {
    const base_field *field = base_field_find(compound, member->name);
    if (!field) {
      base_fail(error, BASE_INVALID, "the file has it, and the type does not");
      return format_blame_field(member, error);
    }
    if (!match_field(member, field, is_same, error)) return false;
  }
  return true;
}

void format_swap_bytes(char *numbers, size_t bytes, size_t size) {
  for (char *number = numbers; number < numbers + bytes; number += size)
    for (size_t i = 0; i < size / 2; i++) {
      char byte = number[i];
      number[i] = number[size - 1 - i];
      number[size - 1 - i] = byte;
    }
}

// The same field of each of `count` elements, whose records are `whole`.
static void convert_field(const format_field *whole, const format_field *field, char *to,
                          const char *from, size_t count) {
  to += field->new_offset;
  from += field->offset;
  if (field->members) {
    for (size_t item = 0; item < field->count; item++)
      for (const format_field *member = field->members; member; member = member->next)
        convert_field(whole, member, to + item * field->new_size, from + item * field->size, count);
    return;
  }
  size_t bytes = (size_t)field->count * field->size;
  size_t swapped_size = field->swapped ? base_dtypes[base_dtype_part(field->dtype)].size : 0;
  for (size_t i = 0; i < count; i++, to += whole->new_size, from += whole->size) {
    memcpy(to, from, bytes);
    if (swapped_size) format_swap_bytes(to, bytes, swapped_size);
  }
}

void format_record_convert(const format_field *record, char *to, const char *from, size_t count) {
  convert_field(record, record, to, from, count);
}
