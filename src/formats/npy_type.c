// NumPy's types. A structured one lists its fields in the order of their offsets, and a gap is a
// field of opaque bytes with no name:
//
//   [('on', '|b1'), ('', '|V3'), (('a title', 'pos'), '<f4', (3,)), ('inner', [('id', '>i4')])]
#include "formats/npy_type.h"

#include <stdio.h>
#include <string.h>

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

static char kind_of(base_dtype dtype) {
  switch (base_dtypes[dtype].encoding) {
  case BASE_SIGNED: return 'i';
  case BASE_UNSIGNED: return 'u';
  case BASE_IEEE_FLOAT: return 'f';
  case BASE_BOOLEAN: return 'b';
  case BASE_COMPLEX: return 'c';
  case BASE_BRAIN_FLOAT:
  case BASE_FIELDS:
  case BASE_FINITE_FLOAT: break;
  }
  return 'V'; // opaque bytes, as NumPy saves the types that others add to it
}

// Other packages save several kinds of one-byte float under one name, or under one that NumPy
// cannot read back.
static bool has_no_name(base_dtype dtype) {
  return base_dtypes[dtype].is_float && base_dtypes[dtype].size == 1;
}

static bool refuse_size(const format_field *field, base_error *error) {
  base_fail(error, BASE_INVALID, "a struct has at most %d bytes", BASE_MAX_STRUCT_BYTES);
  return format_blame_field(field, error);
}

static bool is_gap(const format_field *field) { return field->name && !*field->name; }

static bool size_gap(format_cursor *c, const char *type, format_field *gap) {
  if (*type++ != 'V') return format_malformed(c, "a name for each field");
  for (; *type >= '0' && *type <= '9' && gap->size <= BASE_MAX_STRUCT_BYTES; type++)
    gap->size = 10 * gap->size + (uint32_t)(*type - '0');
  if (gap->size > BASE_MAX_STRUCT_BYTES) return refuse_size(gap->outer, c->error);
  return !*type || format_malformed(c, "the size of a gap");
}

static bool take_number_type(format_cursor *c, format_field *field) {
  char text[32] = "";
  if (!format_take_word(c, text)) return false;
  const char *type = text + (text[0] && strchr("<>|=", text[0]));
  if (is_gap(field)) return size_gap(c, type, field);
  field->swapped = (text[0] == '<' || text[0] == '>') && text[0] != NATIVE_ORDER;
  for (field->dtype = 0; field->dtype < BASE_DTYPE_COUNT; field->dtype++) {
    char name[8];
    field->size = base_dtypes[field->dtype].size;
    snprintf(name, sizeof name, "%c%d", kind_of(field->dtype), base_dtypes[field->dtype].size);
    if (strcmp(type, name) == 0 && !has_no_name(field->dtype)) return true;
  }
  if (strcmp(type, "V1") == 0 || strcmp(type, "f1") == 0)
    base_fail(c->error, BASE_INVALID,
              "the NumPy type '%s' does not say which 8-bit float it is; use .safetensors for e4m3 "
              "and e5m2, or save it as uint8 and reinterpret that",
              text);
  else
    base_fail(c->error, BASE_INVALID,
              "the NumPy type '%s' is not supported; convert it with astype to a bool, integer, "
              "float or complex type",
              text);
  return format_blame_field(field, c->error);
}

// A title may be any value. This steps over one that has no ',' outside its strings and brackets.
static bool skip_title(format_cursor *c, base_text *scratch) {
  for (int depth = 0; depth > 0 || !format_take(c, ",");) {
    if (format_has_string(c)) {
      if (!format_take_text(c, scratch)) return false;
    } else if (c->at == c->end) {
      return format_malformed(c, "a name after a title");
    } else {
      char next = *c->at++;
      depth +=
          (next == '(' || next == '[' || next == '{') - (next == ')' || next == ']' || next == '}');
    }
  }
  scratch->length = 0;
  return true;
}

static bool take_name(format_cursor *c, base_arena *arena, format_field *field) {
  base_text name = {0};
  bool has_title = format_take(c, "(");
  bool ok = (!has_title || skip_title(c, &name)) && format_take_text(c, &name) &&
            (!has_title || format_expect(c, ")"));
  if (ok && memchr(name.data, 0, name.length))
    ok = base_fail(c->error, BASE_INVALID, "the name of a field has a zero byte");
  if (ok && !(field->name = base_arena_string(arena, name.data, name.length)))
    ok = base_fail_memory(c->error);
  base_text_free(&name);
  return ok;
}

// Takes the end of a tuple, which may have a shape. Its axes go before those that the field has.
static bool take_tuple_end(format_cursor *c, format_field *field) {
  int64_t shape[BASE_MAX_UNFOLDED_RANK];
  int rank = field->rank;
  if (!format_take(c, ",")) return format_expect(c, ")");
  if (format_take(c, ")")) return true;
  if (!format_take_shape(c, shape, &rank)) return format_blame_field(field, c->error);
  size_t old = (size_t)field->rank * sizeof *shape, added = (size_t)rank * sizeof *shape - old;
  memmove((char *)field->shape + added, field->shape, old);
  memcpy(field->shape, shape + field->rank, added);
  field->rank = rank;
  format_take(c, ",");
  return format_expect(c, ")");
}

static bool count_items(format_field *field, base_error *error) {
  for (int axis = 0; axis < field->rank; axis++) {
    if (field->shape[axis] > BASE_MAX_STRUCT_BYTES / field->count) return refuse_size(field, error);
    field->count *= (uint32_t)field->shape[axis];
    if (field->count) continue;
    base_fail(error, BASE_INVALID, "it has no elements");
    return format_blame_field(field, error);
  }
  return true;
}

static bool take_type(format_cursor *c, base_arena *arena, format_field *field, int depth);

// An array of arrays is written ('name', (type, inner shape), outer shape).
static bool take_field(format_cursor *c, base_arena *arena, format_field *field, int depth) {
  if (!format_expect(c, "(") || !take_name(c, arena, field) || !format_expect(c, ",")) return false;
  int tuples = 1;
  while (format_take(c, "(")) tuples++;
  if (!take_type(c, arena, field, depth)) return false;
  while (tuples--)
    if (!take_tuple_end(c, field)) return false;
  return count_items(field, c->error);
}

static bool take_fields(format_cursor *c, base_arena *arena, format_field *record, int depth) {
  format_field **last = &record->members;
  record->dtype = BASE_COMPOUND;
  int count = 0;
  while (!format_take(c, "]")) {
    format_field *field = base_arena_take(arena, sizeof *field);
    if (!field) return base_fail_memory(c->error);
    *field = (format_field){.outer = record, .offset = record->size, .count = 1};
    if (!take_field(c, arena, field, depth)) return false;
    if ((uint64_t)field->count * field->size > BASE_MAX_STRUCT_BYTES - record->size)
      return refuse_size(record, c->error);
    record->size += field->count * field->size;
    if (!is_gap(field)) {
      *last = field;
      last = &field->next;
      count++;
    }
    if (format_take(c, "]")) break;
    if (!format_take(c, ",")) return format_malformed(c, "',' or ']'");
  }
  if (count >= 1 && count <= BASE_MAX_FIELDS) return true;
  base_fail(c->error, BASE_INVALID, "a struct has from 1 to %d fields, not %d", BASE_MAX_FIELDS,
            count);
  return format_blame_field(record, c->error);
}

static bool take_type(format_cursor *c, base_arena *arena, format_field *field, int depth) {
  if (!format_take(c, "[")) return take_number_type(c, field);
  if (is_gap(field)) return format_malformed(c, "a name for each field");
  if (depth < BASE_MAX_NESTING) return take_fields(c, arena, field, depth + 1);
  return base_fail(c->error, BASE_INVALID, "structs nest at most %d deep", BASE_MAX_NESTING);
}

bool format_npy_take_type(format_cursor *c, base_arena *arena, format_field *element) {
  return take_type(c, arena, element, 0);
}

// The first field at or after an offset, or NULL.
static const base_field *field_from(const base_compound *compound, uint64_t offset) {
  const base_field *first = NULL;
  for (const base_field *at = compound->fields; at < compound->fields + compound->field_count; at++)
    if (at->offset >= offset && (!first || at->offset < first->offset)) first = at;
  return first;
}

static bool add_field(base_text *out, const base_field *field, base_error *error) {
  int64_t shape[1 + BASE_MAX_TRAILING] = {field->length};
  int rank = field->length > 0;
  base_type item = base_type_unfold(field->type, shape, &rank);
  base_text_add(out, "(");
  format_add_text(out, field->name);
  base_text_add(out, ", ");
  if (!item.compound && has_no_name(item.dtype))
    return base_fail(error, BASE_INVALID,
                     "NumPy's files have no type for %s, which the field '%s' has; reinterpret the "
                     "buffer as a struct with u8 there",
                     base_type_name(item), field->name);
  if (!format_npy_add_type(out, item, error)) return false;
  if (rank) {
    base_text_add(out, ", ");
    format_add_shape(out, shape, rank);
  }
  base_text_add(out, ")");
  return true;
}

static bool add_fields(base_text *out, const base_compound *compound, base_error *error) {
  const char *separator = "[";
  for (uint64_t at = 0; at < compound->size; separator = ", ") {
    if (out->failed || out->length > FORMAT_NPY_MAX_HEADER) return true;
    const base_field *field = field_from(compound, at);
    uint64_t gap = (field ? field->offset : compound->size) - at;
    base_text_add(out, separator);
    if (field && !gap) {
      if (!add_field(out, field, error)) return false;
      at += base_field_size(field);
    } else {
      base_text_printf(out, "('', '|V%u')", (unsigned)gap);
      at += gap;
    }
  }
  base_text_add(out, "]");
  return true;
}

bool format_npy_add_type(base_text *out, base_type type, base_error *error) {
  if (type.compound) return add_fields(out, type.compound, error);
  if (has_no_name(type.dtype))
    return base_fail(error, BASE_INVALID,
                     "NumPy's files have no type for %s; use mw.save with a .safetensors file, or "
                     "reinterpret it as u8",
                     base_type_name(type));
  int size = base_dtypes[type.dtype].size;
  base_text_printf(out, "'%c%c%d'", size == 1 ? '|' : NATIVE_ORDER, kind_of(type.dtype), size);
  return true;
}
