// Opens a file, finds its format, and keeps the list of its arrays.
#include "formats/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// A .safetensors file starts with a length, which could look like the mark of another format.
static const format_kind *const kinds[] = {&format_safetensors_kind, &format_npy_kind,
                                           &format_npz_kind,         &format_png_kind,
                                           &format_jpeg_kind,        NULL};

bool format_has_ending(const char *path, const char *ending) {
  const char *dot = strrchr(path, '.');
  return dot && ending && strcasecmp(dot, ending) == 0;
}

bool format_blame(const char *name, base_error *error) {
  return error->status != BASE_FAULT &&
         base_fail(error, error->status, "array '%.200s': %s", name, error->message);
}

bool format_check_promise(uint64_t promised, uint64_t following, base_error *error) {
  return promised <= following || base_fail(error, BASE_INVALID,
                                            "the file is truncated: its header promises %" PRIu64
                                            " bytes of data, and %" PRIu64 " follow",
                                            promised, following);
}

format_array *format_add_array(format_reader *reader, const char *name, size_t length,
                               base_error *error) {
  if (reader->arrays.count == FORMAT_MAX_ARRAYS) {
    base_fail(error, BASE_INVALID, "it has more than %d arrays", FORMAT_MAX_ARRAYS);
    return NULL;
  }
  format_array *array = BASE_PUSH(reader->arrays);
  if (array && name) array->name = strndup(name, length);
  if (array && (array->name || !name)) return array;
  base_fail_memory(error);
  return NULL;
}

bool format_add_picture(format_reader *reader, base_dtype dtype, int64_t height, int64_t width,
                        int channels, uint64_t least, base_error *error) {
  if (height > FORMAT_MAX_SIDE || width > FORMAT_MAX_SIDE || height * width > FORMAT_MAX_PIXELS)
    return base_fail(error, BASE_INVALID,
                     "a picture of %" PRId64 " x %" PRId64
                     " is past the limit of %d pixels, or %d along a side",
                     width, height, FORMAT_MAX_PIXELS, FORMAT_MAX_SIDE);
  if (least > reader->size)
    return base_fail(error, BASE_INVALID,
                     "the file is truncated: its %" PRIu64
                     " bytes cannot hold a picture of %" PRId64 " x %" PRId64,
                     reader->size, width, height);
  format_array *array = format_add_array(reader, NULL, 0, error);
  return array && rt_view_describe(&array->view, base_type_of(dtype), channels > 1 ? 3 : 2,
                                   (int64_t[]){height, width, channels}, error);
}

// The head is given again from memory, since a pipe cannot be rewound.
static bool read_file(format_stream *stream, void *to, size_t size, size_t *got,
                      base_error *error) {
  format_reader *reader = (format_reader *)stream;
  size_t again = reader->head_size - reader->head_read;
  if (again > size) again = size;
  memcpy(to, reader->head + reader->head_read, again);
  reader->head_read += again;
  *got = again + fread((char *)to + again, 1, size - again, reader->file);
  return !ferror(reader->file) || format_fail_errno(error);
}

static bool read_head(format_reader *reader, base_error *error) {
  reader->head_size = fread(reader->head, 1, sizeof reader->head, reader->file);
  return !ferror(reader->file) || format_fail_errno(error);
}

static bool list_raw(format_reader *reader, base_type type, base_error *error) {
  static const format_kind raw = {0};
  reader->kind = &raw;
  if (reader->size == FORMAT_UNKNOWN_SIZE || reader->head_size > reader->size)
    return base_fail(error, BASE_INVALID, "its size is not known; use mw.from_bytes");
  uint32_t size = base_type_size(type);
  if (reader->size % size)
    return base_fail(error, BASE_INVALID,
                     "its %" PRIu64 " bytes are not a whole number of %s, which has %u",
                     reader->size, base_type_name(type), size);
  int64_t length = (int64_t)(reader->size / size);
  format_array *array = format_add_array(reader, NULL, 0, error);
  return array && rt_view_describe(&array->view, type, 1, &length, error);
}

static bool has_ending_of(const char *path, const format_kind *kind) {
  return format_has_ending(path, kind->endings[0]) || format_has_ending(path, kind->endings[1]);
}

// Only the words of the message depend on the file's name.
static bool refuse_unknown(const format_reader *reader, const char *path, base_error *error) {
  if (memcmp(reader->head, "version http", FORMAT_HEAD_BYTES) == 0)
    return base_fail(error, BASE_INVALID,
                     "it is a Git LFS pointer; fetch the data with 'git lfs pull'");
  const char *wanted = ".npy, .npz, .safetensors, PNG or JPEG";
  for (const format_kind *const *kind = kinds; *kind; kind++)
    if (has_ending_of(path, *kind)) wanted = (*kind)->name;
  if (reader->head_size < FORMAT_HEAD_BYTES)
    return base_fail(error, BASE_INVALID,
                     "it is truncated, or not a %s file: it has only %zu byte%s (give a type to "
                     "read raw bytes)",
                     wanted, reader->head_size, reader->head_size == 1 ? "" : "s");
  return base_fail(error, BASE_INVALID, "it is not a %s file (give a type to read raw bytes)",
                   wanted);
}

static bool list_known(format_reader *reader, const char *path, base_error *error) {
  const format_kind *const *kind = kinds;
  while (*kind && !(*kind)->recognises(reader->head)) kind++;
  reader->kind = *kind;
  // The mark of .safetensors is weak, and a length that lies destroys it.
  if (!*kind && reader->head[sizeof(uint64_t)] == '{' && format_has_ending(path, ".safetensors"))
    reader->kind = &format_safetensors_kind;
  if (!reader->kind) return refuse_unknown(reader, path, error);
  if (reader->kind->state_size) {
    reader->state = calloc(1, reader->kind->state_size);
    if (!reader->state) return base_fail_memory(error);
  }
  return reader->kind->list(reader, error);
}

// Raw bytes may start as a format's do, so only a .npy file's long mark is believed by itself.
static bool list_compounds(format_reader *reader, const char *path, base_error *error) {
  if (format_npy_kind.recognises(reader->head)) return list_known(reader, path, error);
  for (const format_kind *const *kind = kinds; *kind; kind++)
    if (has_ending_of(path, *kind) && (*kind)->recognises(reader->head))
      return base_fail(error, BASE_INVALID,
                       "a %s file cannot be read as %s; leave the type out, and use :reinterpret",
                       (*kind)->name, base_type_name(reader->wanted));
  return list_raw(reader, reader->wanted, error);
}

static bool list(format_reader *reader, const char *path, const base_type *type,
                 base_error *error) {
  bool is_raw_pipe = type && !type->compound && reader->size == FORMAT_UNKNOWN_SIZE;
  if (!is_raw_pipe && !read_head(reader, error)) return false;
  if (!type) return list_known(reader, path, error);
  reader->wanted = *type;
  return type->compound ? list_compounds(reader, path, error) : list_raw(reader, *type, error);
}

static bool open_file(format_reader *reader, const char *path, base_error *error) {
  struct stat info;
  reader->file = fopen(path, "rbe");
  if (!reader->file || fstat(fileno(reader->file), &info) != 0) return format_fail_errno(error);
  reader->size = S_ISREG(info.st_mode) ? (uint64_t)info.st_size : FORMAT_UNKNOWN_SIZE;
  reader->stream.read = read_file;
  return !S_ISDIR(info.st_mode) || base_fail(error, BASE_INVALID, "%s", strerror(EISDIR));
}

format_reader *format_reader_open(const char *path, const base_type *type, base_struct_maker maker,
                                  base_error *error) {
  format_reader *reader = calloc(1, sizeof *reader);
  if (!reader) {
    base_fail_memory(error);
    return NULL;
  }
  reader->maker = maker;
  if (open_file(reader, path, error) && list(reader, path, type, error)) return reader;
  format_reader_close(reader);
  return NULL;
}

bool format_reader_read(format_reader *reader, const format_array *array, const rt_view *view,
                        base_error *error) {
  if (reader->kind->decode)
    return format_fill_on_host(view, reader->kind->decode, reader->state, error);
  bool ok = reader->kind->read ? reader->kind->read(reader, array, view, error)
                               : format_read_elements(&reader->stream, array->order, view, error);
  return ok || (array->name && format_blame(array->name, error));
}

void format_reader_close(format_reader *reader) {
  if (reader->kind && reader->state) reader->kind->close(reader->state);
  free(reader->state);
  if (reader->file) fclose(reader->file);
  for (uint32_t i = 0; i < reader->arrays.count; i++) free(reader->arrays.items[i].name);
  free(reader->arrays.items);
  base_arena_free(&reader->arena);
  free(reader);
}
