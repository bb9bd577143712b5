// Structs: their layout, their limits and their names.
#include "base/compound.h"

#include <stdio.h>
#include <string.h>

static uint64_t round_up(uint64_t bytes, uint32_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

static uint64_t end_of(const base_field *field) { return field->offset + base_field_size(field); }

static bool refuse_size(base_error *error) {
  return base_fail(error, BASE_INVALID, "a struct has at most %d bytes", BASE_MAX_STRUCT_BYTES);
}

// Checks a field against those before it.
static bool place_field(base_field *fields, int place, base_error *error) {
  base_field *field = &fields[place];
  const char *name = field->name;
  if (!*name || strlen(name) > BASE_MAX_FIELD_NAME)
    return base_fail(error, BASE_INVALID, "the name of a field has from 1 to %d bytes, not %zu",
                     BASE_MAX_FIELD_NAME, strlen(name));
  uint32_t alignment = base_type_alignment(field->type);
  if (field->offset == BASE_NEXT_OFFSET)
    field->offset = place ? (uint32_t)round_up(end_of(field - 1), alignment) : 0;
  if (end_of(field) > BASE_MAX_STRUCT_BYTES) return refuse_size(error);
  if (field->offset % alignment)
    return base_fail(
        error, BASE_INVALID,
        "the field '%s' has the offset %u, which is not a multiple of %u, the alignment of %s",
        name, field->offset, alignment, base_type_name(field->type));
  for (const base_field *other = fields; other < field; other++) {
    if (strcmp(other->name, name) == 0)
      return base_fail(error, BASE_INVALID, "the struct has two fields named '%s'", name);
    if (field->offset < end_of(other) && other->offset < end_of(field))
      return base_fail(error, BASE_INVALID,
                       "the field '%s' (bytes %u to %u) overlaps '%s' (bytes %u to %u)", name,
                       field->offset, (unsigned)end_of(field) - 1, other->name, other->offset,
                       (unsigned)end_of(other) - 1);
  }
  return true;
}

static uint32_t last_end(const base_compound *compound) {
  uint64_t end = 0;
  for (int i = 0; i < compound->field_count; i++)
    if (end_of(&compound->fields[i]) > end) end = end_of(&compound->fields[i]);
  return (uint32_t)end;
}

uint32_t base_struct_least_size(const base_compound *compound) {
  return (uint32_t)round_up(last_end(compound), base_dtypes[compound->unit].size);
}

static bool set_size(base_compound *compound, uint32_t size, base_error *error) {
  compound->size = size ? size : base_struct_least_size(compound);
  uint32_t alignment = base_dtypes[compound->unit].size;
  if (compound->size > BASE_MAX_STRUCT_BYTES) return refuse_size(error);
  if (compound->size < last_end(compound))
    return base_fail(error, BASE_INVALID, "the struct's size is %u, but its fields take %u bytes",
                     size, last_end(compound));
  if (compound->size % alignment)
    return base_fail(error, BASE_INVALID,
                     "the struct's size is %u, which is not a multiple of %u, its alignment", size,
                     alignment);
  uint64_t filled = 0;
  for (int i = 0; i < compound->field_count; i++) filled += base_field_size(&compound->fields[i]);
  compound->has_padding |= filled < compound->size;
  return true;
}

bool base_struct_lay_out(base_field *fields, int count, uint32_t size, base_compound *out,
                         base_error *error) {
  if (count < 1 || count > BASE_MAX_FIELDS)
    return base_fail(error, BASE_INVALID, "a struct has from 1 to %d fields, not %d",
                     BASE_MAX_FIELDS, count);
  *out = (base_compound){
      .unit = base_type_unit(fields->type), .field_count = count, .fields = fields, .nesting = 1};
  for (int i = 0; i < count; i++) {
    if (!place_field(fields, i, error)) return false;
    base_type type = fields[i].type;
    if (base_type_alignment(type) > base_dtypes[out->unit].size) out->unit = base_type_unit(type);
    out->numbers += base_field_numbers(&fields[i]);
    out->has_arrays |= fields[i].length || (type.compound && type.compound->has_arrays);
    out->has_padding |= type.compound && type.compound->has_padding;
    if (type.compound && type.compound->nesting >= out->nesting)
      out->nesting = type.compound->nesting + 1;
  }
  if (out->nesting > BASE_MAX_NESTING)
    return base_fail(error, BASE_INVALID, "structs nest at most %d deep", BASE_MAX_NESTING);
  if (out->numbers > BASE_MAX_NUMBERS)
    return base_fail(error, BASE_INVALID,
                     "a struct has at most %d numbers outside its array fields, not %d",
                     BASE_MAX_NUMBERS, out->numbers);
  return set_size(out, size, error);
}

// NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than BASE_MAX_NESTING
void base_copy_fields(base_type type, void *to, const void *from) {
  const base_compound *compound = type.compound;
  if (!compound || !compound->has_padding) {
    memcpy(to, from, base_type_size(type));
    return;
  }
  for (int i = 0; i < compound->field_count; i++) {
    const base_field *field = &compound->fields[i];
    for (uint64_t at = field->offset; at < end_of(field); at += base_type_size(field->type))
      base_copy_fields(field->type, (char *)to + at, (const char *)from + at);
  }
}

static bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

void base_struct_spell(const base_compound *compound, char name[BASE_MAX_TYPE_NAME]) {
  static const char cut[] = "...}";
  char whole[2 * BASE_MAX_TYPE_NAME + BASE_MAX_FIELD_NAME + 32];
  size_t used = 0;
  for (int i = 0; i < compound->field_count && used < BASE_MAX_TYPE_NAME; i++) {
    const base_field *field = &compound->fields[i];
    used += (size_t)snprintf(whole + used, sizeof whole - used, "%s%s: %s", i ? ", " : "{",
                             field->name, base_type_name(field->type));
    if (field->length)
      used += (size_t)snprintf(whole + used, sizeof whole - used, "[%u]", field->length);
  }
  whole[used++] = '}';
  whole[used] = '\0';
  if (used >= BASE_MAX_TYPE_NAME) {
    used = BASE_MAX_TYPE_NAME - sizeof cut;
    while (continues_character(whole[used])) used--;
    memcpy(whole + used, cut, sizeof cut);
    used += sizeof cut - 1;
  }
  for (size_t i = 0; i < used; i++)
    if ((unsigned char)whole[i] < ' ' || whole[i] == '\x7f') whole[i] = '?';
  memcpy(name, whole, used + 1);
}
