// Reads and writes .npy headers: a magic string, a version, a length, then a Python dictionary.
#include "formats/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

enum {
  MAGIC_SIZE = sizeof MAGIC - 1,
  ALIGNMENT = 64,
  PREFIX = 12,         // the bytes that are enough to learn a header's size
  MAX_HEADER = 1 << 16 // no header for a type of ours comes near it
};

typedef struct {
  base_dtype dtype;
  format_order order;
  int rank;
  int64_t shape[BASE_MAX_RANK];
} npy_header;

typedef struct {
  const char *at, *end;
  base_error *error;
} cursor;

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
  if (*header_size <= PREFIX || *header_size > MAX_HEADER)
    return base_fail(error, BASE_INVALID, "the .npy header claims a length of %zu bytes", length);
  return true;
}

static void skip_space(cursor *c) {
  while (c->at < c->end && (*c->at == ' ' || (*c->at >= '\t' && *c->at <= '\r'))) c->at++;
}

static bool take(cursor *c, const char *text) {
  skip_space(c);
  size_t length = strlen(text);
  if ((size_t)(c->end - c->at) < length || memcmp(c->at, text, length) != 0) return false;
  c->at += length;
  return true;
}

static bool malformed(cursor *c, const char *wanted) {
  return base_fail(c->error, BASE_INVALID, "the .npy header is malformed: expected %s", wanted);
}

// Takes a short quoted string of printable ASCII.
static bool take_string(cursor *c, char text[static 32]) {
  if (!take(c, "'") && !take(c, "\"")) return malformed(c, "a string");
  char quote = c->at[-1];
  int length = 0;
  while (c->at < c->end && *c->at != quote && *c->at >= ' ' && *c->at <= '~' && length < 31)
    text[length++] = *c->at++;
  text[length] = '\0';
  return (c->at < c->end && *c->at++ == quote) || malformed(c, "the end of a string");
}

static bool parse_type(cursor *c, npy_header *npy) {
  if (take(c, "[")) return base_fail(c->error, BASE_INVALID, "structured arrays are not supported");
  char text[32] = "";
  if (!take_string(c, text)) return false;
  const char *type = text + (text[0] && strchr("<>|=", text[0]));
  npy->order.swapped = (text[0] == '<' || text[0] == '>') && text[0] != NATIVE_ORDER;
  for (npy->dtype = 0; npy->dtype < BASE_DTYPE_COUNT; npy->dtype++) {
    char name[8];
    snprintf(name, sizeof name, "%c%d", kind_of(npy->dtype), base_dtypes[npy->dtype].size);
    if (strcmp(type, name) == 0 && !has_no_name(npy->dtype)) return true;
  }
  if (strcmp(type, "V1") == 0 || strcmp(type, "f1") == 0)
    return base_fail(c->error, BASE_INVALID,
                     "the NumPy type '%s' does not say which 8-bit float it is; use .safetensors "
                     "for e4m3 and e5m2, or save it as uint8 and reinterpret that",
                     text);
  return base_fail(c->error, BASE_INVALID,
                   "the NumPy type '%s' is not supported; convert it with astype to a bool, "
                   "integer, float or complex type",
                   text);
}

static bool parse_order(cursor *c, npy_header *npy) {
  npy->order.fortran = take(c, "True");
  return npy->order.fortran || take(c, "False") || malformed(c, "True or False");
}

static bool parse_length(cursor *c, int64_t *length) {
  skip_space(c);
  const char *start = c->at;
  for (*length = 0; c->at < c->end && *c->at >= '0' && *c->at <= '9'; c->at++)
    if (__builtin_mul_overflow(*length, 10, length) ||
        __builtin_add_overflow(*length, *c->at - '0', length))
      return base_fail(c->error, BASE_INVALID, "the shape in the .npy header is too large");
  if (c->at == start) return malformed(c, "the length of an axis");
  take(c, "L"); // as Python 2 wrote it
  return true;
}

static bool parse_shape(cursor *c, npy_header *npy) {
  if (!take(c, "(")) return malformed(c, "a tuple");
  for (npy->rank = 0; !take(c, ")");) {
    if (npy->rank == BASE_MAX_RANK)
      return base_fail(c->error, BASE_INVALID, "it has more than %d axes", BASE_MAX_RANK);
    if (!parse_length(c, &npy->shape[npy->rank++])) return false;
    if (!take(c, ",")) return take(c, ")") || malformed(c, "')'");
  }
  if (npy->rank == 0) npy->shape[npy->rank++] = 1;
  return true;
}

static const struct {
  const char *key;
  bool (*parse)(cursor *c, npy_header *npy);
} fields[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};

enum { FIELD_COUNT = sizeof fields / sizeof fields[0] };

static bool parse_field(cursor *c, npy_header *npy, bool seen[FIELD_COUNT]) {
  char key[32];
  if (!take_string(c, key)) return false;
  if (!take(c, ":")) return malformed(c, "':'");
  for (int i = 0; i < FIELD_COUNT; i++) {
    if (strcmp(key, fields[i].key) != 0) continue;
    seen[i] = true;
    return fields[i].parse(c, npy);
  }
  return base_fail(c->error, BASE_INVALID, "the .npy header has an unknown key '%s'", key);
}

static bool parse(const char *bytes, size_t size, npy_header *npy, base_error *error) {
  cursor c = {bytes + dictionary_start(bytes), bytes + size, error};
  bool seen[FIELD_COUNT] = {0};
  if (!take(&c, "{")) return malformed(&c, "'{'");
  while (!take(&c, "}")) {
    if (!parse_field(&c, npy, seen)) return false;
    if (take(&c, "}")) break;
    if (!take(&c, ",")) return malformed(&c, "',' or '}'");
  }
  skip_space(&c);
  if (c.at != c.end) return malformed(&c, "only spaces after '}'");
  for (int i = 0; i < FIELD_COUNT; i++)
    if (!seen[i])
      return base_fail(error, BASE_INVALID, "the .npy header lacks '%s'", fields[i].key);
  return true;
}

bool format_npy_read_header(format_stream *stream, format_array *array, size_t *size,
                            base_error *error) {
  char prefix[PREFIX];
  size_t got = 0;
  *size = PREFIX;
  if (!stream->read(stream, prefix, PREFIX, &got, error) || !measure(prefix, got, size, error))
    return false;
  char *header = malloc(*size);
  if (!header) return base_fail_memory(error);
  memcpy(header, prefix, PREFIX);
  npy_header npy = {0};
  bool ok = stream->read(stream, header + PREFIX, *size - PREFIX, &got, error) &&
            (got == *size - PREFIX || truncated(error)) && parse(header, *size, &npy, error);
  free(header);
  array->order = npy.order;
  return ok && rt_view_describe(&array->view, base_type_of(npy.dtype), npy.rank, npy.shape, error);
}

static bool list(format_reader *reader, base_error *error) {
  format_array *array = format_add_array(reader, NULL, 0, error);
  size_t size = 0;
  return array && format_npy_read_header(&reader->stream, array, &size, error) &&
         format_check_promise(array->view.bytes, reader->size - size, error);
}

const format_kind format_npy_kind = {
    .name = ".npy", .endings = {".npy"}, .recognises = recognises, .list = list};

size_t format_npy_header(const rt_view *view, char header[static FORMAT_NPY_HEADER_ROOM],
                         base_error *error) {
  base_dtype dtype = view->dtype;
  if (has_no_name(dtype))
    return base_fail(error, BASE_INVALID,
                     "NumPy's files have no type for %s; use mw.save with a .safetensors file, or "
                     "reinterpret it as u8",
                     base_dtypes[dtype].name);
  enum { START = MAGIC_SIZE + 4, GROWTH_DIGITS = 21 };
  int size = base_dtypes[dtype].size;
  char *at = header + START;
  at += sprintf(at, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                size == 1 ? '|' : NATIVE_ORDER, kind_of(dtype), size);
  int first_digits = sprintf(at, "%" PRId64, view->shape[0]);
  at += first_digits;
  for (int axis = 1; axis < view->rank; axis++) at += sprintf(at, ", %" PRId64, view->shape[axis]);
  // NumPy leaves room for the first axis to grow in place.
  at += sprintf(at, "%s), }%*s", view->rank == 1 ? "," : "", GROWTH_DIGITS - first_digits, "");
  do *at++ = ' ';
  while ((at - header + 1) % ALIGNMENT != 0);
  *at++ = '\n';
  memcpy(header, MAGIC "\1\0", MAGIC_SIZE + 2);
  header[START - 2] = (char)(at - header - START);
  header[START - 1] = 0;
  return (size_t)(at - header);
}

bool format_npy_write(const rt_view *view, FILE *file, base_error *error) {
  char header[FORMAT_NPY_HEADER_ROOM];
  size_t size = format_npy_header(view, header, error);
  return size && format_write_bytes(header, size, file, error) &&
         format_write_elements(view, file, error);
}
