// Reads and writes .npy headers: a magic string, a version, a length, then a Python dictionary.
#include "formats/npy.h"

#include "formats/npy_type.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

enum {
  MAGIC_SIZE = sizeof MAGIC - 1,
  ALIGNMENT = 64,
  PREFIX = 12, // the bytes that are enough to learn a header's size
  // Of the structured headers in one file together. Their fields take memory until it is closed.
  MAX_STRUCTURED_BYTES = 4 * FORMAT_NPY_MAX_HEADER,
};

typedef struct {
  base_arena *arena;
  format_field element;
  bool fortran;
  int rank;
  int64_t shape[BASE_MAX_UNFOLDED_RANK];
} npy_header;

static size_t dictionary_start(const char *bytes) {
  return MAGIC_SIZE + 2 + (bytes[MAGIC_SIZE] == 1 ? 2 : 4);
}

static bool truncated(base_error *error) {
  return base_fail(error, BASE_INVALID, "the .npy header is truncated");
}

static bool recognises(const char *head) { return memcmp(head, MAGIC, MAGIC_SIZE) == 0; }

// From the first `size` bytes, finds the size of the whole header.
static bool measure(const char *bytes, size_t size, size_t *header_size, base_error *error) {
  if (size < MAGIC_SIZE || !recognises(bytes))
    return base_fail(error, BASE_INVALID, "it is not a .npy file");
  if (size < PREFIX) return truncated(error);
  const unsigned char *version = (const unsigned char *)bytes + MAGIC_SIZE;
  if (version[0] < 1 || version[0] > 3 || version[1] != 0)
    return base_fail(error, BASE_INVALID, ".npy version %d.%d is not supported (1.0 to 3.0 are)",
                     version[0], version[1]);
  size_t start = dictionary_start(bytes), length = 0;
  for (size_t i = start; i > MAGIC_SIZE + 2; i--) length = length << 8 | (uint8_t)bytes[i - 1];
  *header_size = start + length;
  if (*header_size <= PREFIX || *header_size > FORMAT_NPY_MAX_HEADER)
    return base_fail(error, BASE_INVALID, "the .npy header claims a length of %zu bytes", length);
  return true;
}

static bool parse_type(format_cursor *c, npy_header *npy) {
  npy->element = (format_field){.count = 1};
  return format_npy_take_type(c, npy->arena, &npy->element);
}

static bool parse_order(format_cursor *c, npy_header *npy) {
  npy->fortran = format_take(c, "True");
  return npy->fortran || format_take(c, "False") || format_malformed(c, "True or False");
}

static bool parse_shape(format_cursor *c, npy_header *npy) {
  npy->rank = 0;
  return format_take_shape(c, npy->shape, &npy->rank);
}

static const struct {
  const char *key;
  bool (*parse)(format_cursor *c, npy_header *npy);
} fields[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};

enum { FIELD_COUNT = sizeof fields / sizeof fields[0] };

static bool parse_field(format_cursor *c, npy_header *npy, bool seen[FIELD_COUNT]) {
  char key[32];
  if (!format_take_word(c, key) || !format_expect(c, ":")) return false;
  for (int i = 0; i < FIELD_COUNT; i++) {
    if (strcmp(key, fields[i].key) != 0) continue;
    seen[i] = true;
    return fields[i].parse(c, npy);
  }
  return base_fail(c->error, BASE_INVALID, "the .npy header has an unknown key '%s'", key);
}

static bool parse(const char *bytes, size_t size, npy_header *npy, base_error *error) {
  format_cursor c = {bytes + dictionary_start(bytes), bytes + size, bytes[MAGIC_SIZE] == 3, error};
  bool seen[FIELD_COUNT] = {0};
  if (!format_expect(&c, "{")) return false;
  while (!format_take(&c, "}")) {
    if (!parse_field(&c, npy, seen)) return false;
    if (format_take(&c, "}")) break;
    if (!format_take(&c, ",")) return format_malformed(&c, "',' or '}'");
  }
  format_take(&c, "");
  if (c.at != c.end) return format_malformed(&c, "only spaces after '}'");
  for (int i = 0; i < FIELD_COUNT; i++)
    if (!seen[i])
      return base_fail(error, BASE_INVALID, "the .npy header lacks '%s'", fields[i].key);
  return true;
}

// Returns a whole header, from malloc; or NULL.
static char *read_header(format_stream *stream, size_t *size, base_error *error) {
  char prefix[PREFIX];
  size_t got = 0;
  *size = PREFIX;
  if (!stream->read(stream, prefix, PREFIX, &got, error) || !measure(prefix, got, size, error))
    return NULL;
  char *header = malloc(*size);
  if (!header) {
    base_fail_memory(error);
    return NULL;
  }
  memcpy(header, prefix, PREFIX);
  if (stream->read(stream, header + PREFIX, *size - PREFIX, &got, error) &&
      (got == *size - PREFIX || truncated(error)))
    return header;
  free(header);
  return NULL;
}

bool format_npy_skip_header(format_stream *stream, base_error *error) {
  char *header = read_header(stream, &(size_t){0}, error);
  bool ok = header;
  free(header);
  return ok;
}

// Takes the last axes of an array of numbers for those of the vectors or matrices that are wanted.
static bool fold_axes(npy_header *npy, base_type wanted, base_error *error) {
  int64_t trailing[BASE_MAX_TRAILING];
  int axes = 0;
  base_type number = base_type_unfold(wanted, trailing, &axes);
  // The numbers are then read through a view that has all of the file's axes.
  if (npy->fortran && npy->rank > BASE_MAX_RANK) return format_fail_rank(error);
  if (number.dtype == npy->element.dtype && npy->rank >= axes &&
      memcmp(npy->shape + npy->rank - axes, trailing, (size_t)axes * sizeof *trailing) == 0) {
    npy->rank -= axes;
    return true;
  }
  base_text need = {0};
  base_text_printf(&need, "it holds %s with the shape ", base_dtypes[npy->element.dtype].name);
  format_add_shape(&need, npy->shape, npy->rank);
  base_text_printf(&need, ", but %s needs %s", base_type_name(wanted),
                   axes ? base_type_name(number) : "a structured array");
  if (axes) base_text_add(&need, " with a shape that ends in ");
  if (axes) format_add_shape(&need, trailing, axes);
  if (need.failed) base_fail_memory(error);
  if (!need.failed) base_fail(error, BASE_INVALID, "%s", need.data);
  base_text_free(&need);
  return false;
}

static bool choose_struct(format_reader *reader, npy_header *npy, format_array *array,
                          base_type *type, base_error *error) {
  bool is_same = false;
  if (!type->compound && !format_record_type(&npy->element, reader->maker, type, error))
    return false;
  if (!format_record_match(&npy->element, type->compound, &is_same, error)) return false;
  if (is_same) return true;
  format_field *record = base_arena_take(npy->arena, sizeof *record);
  if (!record) return base_fail_memory(error);
  *record = npy->element;
  for (format_field *member = record->members; member; member = member->next)
    member->outer = record;
  array->order.record = record;
  return true;
}

static bool describe(format_reader *reader, npy_header *npy, format_array *array,
                     base_error *error) {
  base_type type = reader->wanted;
  array->order = (format_order){.swapped = npy->element.swapped, .fortran = npy->fortran};
  if (npy->element.members) {
    if (!choose_struct(reader, npy, array, &type, error)) return false;
  } else if (type.compound) {
    if (!fold_axes(npy, type, error)) return false;
    array->order.is_unfolded = true;
  } else {
    type = base_type_of(npy->element.dtype);
  }
  if (npy->rank > BASE_MAX_RANK) return format_fail_rank(error);
  if (npy->rank == 0) npy->shape[npy->rank++] = 1;
  return rt_view_describe(&array->view, type, npy->rank, npy->shape, error);
}

bool format_npy_read_header(format_reader *reader, format_stream *stream, format_array *array,
                            size_t *size, base_error *error) {
  char *header = read_header(stream, size, error);
  npy_header npy = {.arena = &reader->arena};
  size_t before = reader->arena.total;
  bool ok = header && parse(header, *size, &npy, error);
  free(header);
  if (npy.element.members || reader->arena.total != before) reader->structured_bytes += *size;
  if (ok && reader->structured_bytes > MAX_STRUCTURED_BYTES)
    return base_fail(error, BASE_INVALID,
                     "the headers of its structured arrays have more than %d bytes together",
                     MAX_STRUCTURED_BYTES);
  return ok && describe(reader, &npy, array, error);
}

static bool list(format_reader *reader, base_error *error) {
  format_array *array = format_add_array(reader, NULL, 0, error);
  size_t size = 0;
  return array && format_npy_read_header(reader, &reader->stream, array, &size, error) &&
         format_check_promise(format_stored_bytes(array->order, &array->view), reader->size - size,
                              error);
}

const format_kind format_npy_kind = {
    .name = ".npy", .endings = {".npy"}, .recognises = recognises, .list = list};

static bool add_dictionary(const rt_view *view, base_text *text, base_error *error) {
  enum { GROWTH_DIGITS = 21 };
  int64_t shape[BASE_MAX_UNFOLDED_RANK];
  int rank = view->rank;
  memcpy(shape, view->shape, sizeof view->shape);
  base_text_add(text, "{'descr': ");
  if (!format_npy_add_type(text, base_type_unfold(rt_view_type(view), shape, &rank), error))
    return false;
  base_text_add(text, ", 'fortran_order': False, 'shape': ");
  format_add_shape(text, shape, rank);
  // NumPy leaves room for the first axis to grow in place.
  base_text_printf(text, ", }%*s", GROWTH_DIGITS - snprintf(NULL, 0, "%" PRId64, shape[0]), "");
  return !text->failed || base_fail_memory(error);
}

// That of a dictionary with the spaces and the newline that align what follows it.
static size_t padded_length(size_t dictionary, size_t length_bytes) {
  return dictionary + 1 + ALIGNMENT - (MAGIC_SIZE + 2 + length_bytes + dictionary + 1) % ALIGNMENT;
}

// As in NumPy, the version is the first that can hold it: 2 has a longer length, and 3 has UTF-8.
bool format_npy_header(const rt_view *view, base_text *header, base_error *error) {
  base_text text = {0};
  bool ok = add_dictionary(view, &text, error), is_latin1 = ok && format_narrow_to_latin1(&text);
  int version = !is_latin1 ? 3 : padded_length(text.length, 2) > UINT16_MAX ? 2 : 1;
  size_t length_bytes = version == 1 ? 2 : 4, length = padded_length(text.length, length_bytes);
  if (ok) {
    base_text_printf(header, MAGIC "%c%c", version, 0);
    for (size_t i = 0; i < length_bytes; i++)
      base_text_printf(header, "%c", (int)(length >> 8 * i));
    base_text_printf(header, "%s%*s\n", text.data, (int)(length - text.length - 1), "");
  }
  base_text_free(&text);
  if (ok && header->length > FORMAT_NPY_MAX_HEADER)
    return base_fail(error, BASE_INVALID, "its .npy header would pass the limit of %d bytes",
                     FORMAT_NPY_MAX_HEADER);
  return ok && (!header->failed || base_fail_memory(error));
}

bool format_npy_write(const rt_view *view, FILE *file, base_error *error) {
  base_text header = {0};
  bool ok = format_npy_header(view, &header, error) &&
            format_write_bytes(header.data, header.length, file, error);
  base_text_free(&header);
  return ok && format_write_elements(view, file, error);
}
