// Reads and writes .safetensors files: a length of 8 bytes, a JSON header of that length, and then
// the data. The header gives each array's type, shape and range of the data. The ranges must cover
// the data exactly, so once they are sorted the file is read from start to end.
#include "formats/archive.h"
#include "formats/json.h"
#include "formats/library.h"

#include "base/text.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define CALLS(X)                                                                                   \
  X(json_loadb) X(json_delete) X(json_object) X(json_object_get) X(json_object_iter)               \
  X(json_object_iter_next) X(json_object_iter_key) X(json_object_iter_value)                       \
  X(json_object_update) X(json_array) X(json_array_size) X(json_array_get)                         \
  X(json_array_append_new) X(json_integer) X(json_integer_value) X(json_string_value)              \
  X(json_pack_ex) X(json_dump_callback)
// clang-format on
FORMAT_LIBRARY(CALLS, "Jansson", "libjansson4", "libjansson.so.4");

#define METADATA "__metadata__"

enum { LENGTH_BYTES = 8, MAX_HEADER = 16 << 20, TYPE_NAME_SIZE = 16 };

// The format's numbers are little-endian.
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements would need swapping");

static const char *spell_type(base_dtype dtype, char name[static TYPE_NAME_SIZE]) {
  const base_dtype_info *info = &base_dtypes[dtype];
  const char *kind = "F";
  switch (info->encoding) {
  case BASE_BOOLEAN: return "BOOL";
  case BASE_SIGNED: kind = "I"; break;
  case BASE_UNSIGNED: kind = "U"; break;
  case BASE_BRAIN_FLOAT: kind = "BF"; break;
  case BASE_COMPLEX: kind = "C"; break;
  case BASE_IEEE_FLOAT:
  case BASE_FIELDS:
  case BASE_FINITE_FLOAT: break;
  }
  if (info->is_float && info->size == 1)
    snprintf(name, TYPE_NAME_SIZE, "F8_E%dM%d", 7 - info->fraction_bits, info->fraction_bits);
  else
    snprintf(name, TYPE_NAME_SIZE, "%s%d", kind, 8 * info->size);
  return name;
}

static bool read_type(const char *name, base_dtype *dtype, base_error *error) {
  if (!name) return base_fail(error, BASE_INVALID, "it needs a string as its 'dtype'");
  char ours[TYPE_NAME_SIZE];
  for (*dtype = 0; *dtype < BASE_DTYPE_COUNT; ++*dtype)
    if (strcmp(name, spell_type(*dtype, ours)) == 0) return true;
  return base_fail(error, BASE_INVALID, "the type '%.40s' is not supported", name);
}

// False unless `list` is one of exactly `count` whole numbers, none negative.
static bool read_counts(const calls *lib, const json_t *list, size_t count, int64_t *numbers) {
  if (!json_is_array(list) || lib->json_array_size(list) != count) return false;
  for (size_t i = 0; i < count; i++) {
    const json_t *item = lib->json_array_get(list, i);
    numbers[i] = lib->json_integer_value(item);
    if (!json_is_integer(item) || numbers[i] < 0) return false;
  }
  return true;
}

static bool read_entry(const calls *lib, const json_t *entry, format_array *array,
                       base_error *error) {
  base_dtype dtype = 0;
  if (!read_type(lib->json_string_value(lib->json_object_get(entry, "dtype")), &dtype, error))
    return false;
  const json_t *lengths = lib->json_object_get(entry, "shape");
  size_t rank = lib->json_array_size(lengths);
  int64_t shape[BASE_MAX_RANK] = {1}, range[2];
  if (rank > BASE_MAX_RANK)
    return base_fail(error, BASE_INVALID, "it has more than %d axes", BASE_MAX_RANK);
  if (!read_counts(lib, lengths, rank, shape))
    return base_fail(error, BASE_INVALID, "it needs a list of lengths as its 'shape'");
  if (!read_counts(lib, lib->json_object_get(entry, "data_offsets"), 2, range) ||
      range[0] > range[1])
    return base_fail(error, BASE_INVALID, "it needs a start and an end as its 'data_offsets'");
  if (!rt_view_describe(&array->view, base_type_of(dtype), rank ? (int)rank : 1, shape, error))
    return false;
  array->place = (uint64_t)range[0];
  if (array->view.bytes == (uint64_t)(range[1] - range[0])) return true;
  char spelling[RT_VIEW_SPELLING];
  rt_view_spell(&array->view, spelling);
  return base_fail(error, BASE_INVALID,
                   "its shape and size disagree: %s takes %" PRIu64
                   " bytes, and its offsets give %" PRId64,
                   spelling, array->view.bytes, range[1] - range[0]);
}

static bool read_entries(const calls *lib, json_t *header, format_reader *reader,
                         base_error *error) {
  for (void *at = lib->json_object_iter(header); at; at = lib->json_object_iter_next(header, at)) {
    const char *name = lib->json_object_iter_key(at);
    if (strcmp(name, METADATA) == 0) continue;
    format_array *array = format_add_array(reader, name, strlen(name), error);
    if (!array) return false;
    if (!read_entry(lib, lib->json_object_iter_value(at), array, error))
      return format_blame(name, error);
  }
  return true;
}

// Sees to two things that Jansson cannot take: deep nesting, and a NUL, which metadata may hold.
// Below the arrays' names no string is kept, so there another character takes its place.
static bool prepare_header(char *text, size_t length, base_error *error) {
  static const char nul[] = "\\u0000", other[] = "\\uffff";
  enum { ESCAPE_BYTES = sizeof nul - 1 };
  format_json_place place = {0};
  for (size_t at = 0; at < length; at++) {
    if (!format_json_advance(&place, text[at]))
      return base_fail(error, BASE_INVALID, "its JSON header nests more than %d deep",
                       FORMAT_JSON_MAX_DEPTH);
    if (!place.after_backslash) continue;
    if (length - at >= ESCAPE_BYTES && memcmp(text + at, nul, ESCAPE_BYTES) == 0) {
      if (place.depth == 1)
        return base_fail(error, BASE_INVALID, "an array's name must not hold a zero byte");
      memcpy(text + at, other, ESCAPE_BYTES);
    }
  }
  return true;
}

static bool parse_header(char *text, size_t length, format_reader *reader, base_error *error) {
  if (!prepare_header(text, length, error)) return false;
  calls lib;
  if (!format_library_load(&library, &lib, error)) return false;
  json_error_t problem;
  json_t *header = lib.json_loadb(text, length, JSON_REJECT_DUPLICATES, &problem);
  if (!header)
    return base_fail(error, BASE_INVALID, "its JSON header is not valid, at byte %d: %s",
                     problem.position, problem.text);
  bool ok = json_is_object(header)
                ? read_entries(&lib, header, reader, error)
                : base_fail(error, BASE_INVALID, "its JSON header is not an object");
  lib.json_delete(header);
  return ok;
}

static int compare_numbers(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

// An empty array goes before the one that starts where it does.
static int compare_places(const void *left, const void *right) {
  const format_array *a = left, *b = right;
  int order = compare_numbers(a->place, b->place);
  return order ? order : compare_numbers(a->view.bytes, b->view.bytes);
}

// `following` is the bytes after the header.
static bool check_ranges(format_reader *reader, uint64_t following, base_error *error) {
  format_array *arrays = reader->arrays.items;
  if (reader->arrays.count > 1) qsort(arrays, reader->arrays.count, sizeof *arrays, compare_places);
  uint64_t end = 0;
  for (uint32_t i = 0; i < reader->arrays.count; end += arrays[i++].view.bytes) {
    if (arrays[i].place < end)
      return base_fail(error, BASE_INVALID, "the data of '%.200s' and '%.200s' overlap",
                       arrays[i - 1].name, arrays[i].name);
    if (arrays[i].place > end)
      return base_fail(error, BASE_INVALID,
                       "its offsets leave a hole of %" PRIu64 " bytes before '%.200s'",
                       arrays[i].place - end, arrays[i].name);
  }
  if (end < following && reader->size != FORMAT_UNKNOWN_SIZE)
    return base_fail(error, BASE_INVALID, "its last %" PRIu64 " bytes belong to no array",
                     following - end);
  return format_check_promise(end, following, error);
}

// A length under 4 GiB, and then a brace, after any white space.
static bool recognises(const char *head) {
  size_t at = LENGTH_BYTES;
  while (at < FORMAT_HEAD_BYTES && head[at] && strchr(" \t\n\r", head[at])) at++;
  return memcmp(head + 4, "\0\0\0\0", 4) == 0 && (at == FORMAT_HEAD_BYTES || head[at] == '{');
}

static bool list(format_reader *reader, base_error *error) {
  uint64_t length = 0;
  if (!format_read_exactly(&reader->stream, &length, LENGTH_BYTES, error)) return false;
  if (length < 2 || length > MAX_HEADER)
    return base_fail(error, BASE_INVALID,
                     "its header claims a length of %" PRIu64 " bytes, and must have from 2 to %d",
                     length, MAX_HEADER);
  if (length > reader->size - LENGTH_BYTES)
    return base_fail(error, BASE_INVALID,
                     "the file is truncated: its header claims a length of %" PRIu64
                     " bytes, and %" PRIu64 " follow",
                     length, reader->size - LENGTH_BYTES);
  char *text = malloc(length);
  if (!text) return base_fail_memory(error);
  bool ok = format_read_exactly(&reader->stream, text, length, error) &&
            parse_header(text, length, reader, error);
  free(text);
  return ok && check_ranges(reader, reader->size - LENGTH_BYTES - length, error);
}

const format_kind format_safetensors_kind = {.name = ".safetensors",
                                             .endings = {".safetensors"},
                                             .has_names = true,
                                             .recognises = recognises,
                                             .list = list};

static int number_size(const rt_view *view) {
  return base_dtypes[view->compound ? view->compound->unit : view->dtype].size;
}

// The widest numbers go first, so that every array is aligned with no padding.
static int compare_members(const void *left, const void *right) {
  const format_member *a = left, *b = right;
  int order = number_size(b->view) - number_size(a->view);
  return order ? order : strcmp(a->name, b->name);
}

static bool add_entry(const calls *lib, json_t *header, const format_member *member, uint64_t start,
                      base_error *error) {
  const rt_view *view = member->view;
  if (strcmp(member->name, METADATA) == 0)
    return base_fail(error, BASE_INVALID, "the format keeps that name for itself");
  int64_t lengths[BASE_MAX_UNFOLDED_RANK];
  int rank = view->rank;
  memcpy(lengths, view->shape, sizeof view->shape);
  base_type number = base_type_unfold(rt_view_type(view), lengths, &rank);
  bool is_wide_complex = base_dtypes[number.dtype].size > sizeof(double);
  if (is_wide_complex || number.compound)
    return base_fail(error, BASE_INVALID, ".safetensors has no type for %s%s; use a .npz file",
                     number.compound ? "a struct, such as " : "", base_type_name(number));
  json_t *shape = lib->json_array();
  bool ok = true;
  for (int axis = 0; axis < rank; axis++)
    ok &= lib->json_array_append_new(shape, lib->json_integer(lengths[axis])) == 0;
  char type[TYPE_NAME_SIZE];
  json_error_t problem;
  json_t *entry = lib->json_pack_ex(&problem, 0, "{s:{s:s,s:o,s:[I,I]}}", member->name, "dtype",
                                    spell_type(number.dtype, type), "shape", shape, "data_offsets",
                                    (json_int_t)start, (json_int_t)start + (json_int_t)view->bytes);
  if (!entry && json_error_code(&problem) == json_error_invalid_utf8)
    return base_fail(error, BASE_INVALID, "its name is not UTF-8");
  ok = ok && lib->json_object_update(header, entry) == 0;
  lib->json_delete(entry);
  return ok || base_fail_memory(error);
}

static int add_text(const char *bytes, size_t size, void *text) {
  base_text_add_bytes(text, bytes, size);
  return 0;
}

static bool make_header(const format_member *members, size_t count, base_text *text,
                        base_error *error) {
  calls lib;
  if (!format_library_load(&library, &lib, error)) return false;
  json_t *header = lib.json_object();
  bool ok = true;
  uint64_t start = 0;
  for (size_t i = 0; ok && i < count; start += members[i++].view->bytes)
    ok = add_entry(&lib, header, &members[i], start, error) || format_blame(members[i].name, error);
  if (ok && lib.json_dump_callback(header, add_text, text, JSON_COMPACT) != 0) text->failed = true;
  lib.json_delete(header);
  if (!ok) return false;
  base_text_printf(text, "%*s", (int)(-text->length % LENGTH_BYTES), "");
  if (text->failed) return base_fail_memory(error);
  return text->length <= MAX_HEADER ||
         base_fail(error, BASE_INVALID, "its header would pass the limit of %d bytes", MAX_HEADER);
}

bool format_safetensors_write(format_member *members, size_t count, FILE *file, base_error *error) {
  qsort(members, count, sizeof *members, compare_members);
  base_text header = {0};
  bool ok = make_header(members, count, &header, error) &&
            format_write_bytes(&(uint64_t){header.length}, LENGTH_BYTES, file, error) &&
            format_write_bytes(header.data, header.length, file, error);
  base_text_free(&header);
  for (size_t i = 0; ok && i < count; i++) ok = format_write_elements(members[i].view, file, error);
  return ok;
}
