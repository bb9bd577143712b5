// Reads and writes NumPy's .npz files, through libzip. Each is a zip archive of .npy files.
#include "formats/archive.h"
#include "formats/library.h"
#include "formats/npy.h"
#include "formats/npy_type.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

// clang-format off
#define CALLS(X)                                                                                   \
  X(zip_source_filep_create) X(zip_source_function_create) X(zip_source_free)                      \
  X(zip_open_from_source) X(zip_close) X(zip_discard) X(zip_get_error) X(zip_get_num_entries)      \
  X(zip_stat_index) X(zip_fopen_index) X(zip_fread) X(zip_fclose) X(zip_file_get_error)            \
  X(zip_file_add) X(zip_set_file_compression) X(zip_file_set_dostime) X(zip_error_strerror)        \
  X(zip_error_fini)
// clang-format on
FORMAT_LIBRARY(CALLS, "libzip", "libzip4 or libzip5", "libzip.so.5", "libzip.so.4");

#define ENDING ".npy"
// A directory's end, and so all of an archive with no members. The rest of it is zeros.
static const char empty_archive[22] = "PK\5\6";

// Later releases of libzip tell apart the places where a file may have been cut. One has no code
// of its own, but only words.
static bool is_truncated(const calls *lib, zip_error_t *problem) {
  enum { CUT_BEFORE_THE_END = 35 }; // ZIP_ER_TRUNCATED_ZIP, which older headers lack
  return problem->zip_err == ZIP_ER_NOZIP || problem->zip_err == CUT_BEFORE_THE_END ||
         (problem->zip_err == ZIP_ER_INCONS &&
          strstr(lib->zip_error_strerror(problem), "EOCD length"));
}

static bool fail_zip(const calls *lib, zip_error_t *problem, base_error *error) {
  if (is_truncated(lib, problem))
    return base_fail(error, BASE_INVALID, "the file is truncated: no zip directory ends it");
  switch (problem->zip_err) {
  case ZIP_ER_MEMORY: return base_fail_memory(error);
  case ZIP_ER_CRC: return base_fail(error, BASE_INVALID, "it is damaged: its checksum is wrong");
  default:
    return base_fail(error, BASE_INVALID, "the zip archive is damaged: %s",
                     lib->zip_error_strerror(problem));
  }
}

// Takes the source, which is NULL if making it failed with `problem`.
static zip_t *open_archive(const calls *lib, zip_source_t *source, int flags, zip_error_t *problem,
                           base_error *error) {
  zip_t *zip = source ? lib->zip_open_from_source(source, flags, problem) : NULL;
  if (!zip) {
    fail_zip(lib, problem, error);
    lib->zip_source_free(source);
  }
  lib->zip_error_fini(problem);
  return zip;
}

typedef struct {
  format_stream stream; // of `member`
  calls lib;
  zip_t *zip;
  zip_file_t *member;
} unpacker;

static bool read_member(format_stream *stream, void *to, size_t size, size_t *got,
                        base_error *error) {
  unpacker *u = (unpacker *)stream;
  zip_int64_t count = 1;
  for (*got = 0; *got < size && count > 0; *got += (size_t)count) {
    count = u->lib.zip_fread(u->member, (char *)to + *got, size - *got);
    if (count < 0) return fail_zip(&u->lib, u->lib.zip_file_get_error(u->member), error);
  }
  return true;
}

static bool open_member(unpacker *u, const format_array *array, base_error *error) {
  if (u->member) u->lib.zip_fclose(u->member);
  u->member = u->lib.zip_fopen_index(u->zip, array->place, 0);
  return u->member || fail_zip(&u->lib, u->lib.zip_get_error(u->zip), error);
}

// A bomb's members share their data, or claim more than it could inflate to. `room` is the bytes of
// the file that earlier members have not claimed.
static bool check_packing(const zip_stat_t *info, uint64_t *room, base_error *error) {
  if (info->encryption_method != ZIP_EM_NONE)
    return base_fail(error, BASE_INVALID, "it is encrypted");
  bool is_stored = info->comp_method == ZIP_CM_STORE;
  if (!is_stored && info->comp_method != ZIP_CM_DEFLATE)
    return base_fail(error, BASE_INVALID, "it is packed by zip method %d, not stored or deflated",
                     info->comp_method);
  if (info->comp_size > *room)
    return base_fail(error, BASE_INVALID, "its data overlaps another's, or passes the file's end");
  *room -= info->comp_size;
  return info->size / (is_stored ? 1 : FORMAT_MAX_DEFLATION) <= info->comp_size ||
         base_fail(error, BASE_INVALID, "it claims to unpack %" PRIu64 " bytes from %" PRIu64,
                   info->size, info->comp_size);
}

static bool describe_member(format_reader *reader, const zip_stat_t *info, format_array *array,
                            base_error *error) {
  unpacker *u = reader->state;
  size_t header_size = 0;
  if (!open_member(u, array, error) ||
      !format_npy_read_header(reader, &u->stream, array, &header_size, error))
    return false;
  uint64_t promised = header_size + format_stored_bytes(array->order, &array->view);
  return promised == info->size ||
         base_fail(error, BASE_INVALID,
                   "its shape and size disagree: its header promises %" PRIu64
                   " bytes in all, and the archive gives it %" PRIu64,
                   promised, info->size);
}

// Whether a member can be read, and starts as no .npy file does.
static bool holds_no_array(const unpacker *u, uint64_t index) {
  char head[FORMAT_HEAD_BYTES] = {0};
  zip_file_t *member = u->lib.zip_fopen_index(u->zip, index, 0);
  if (!member) return false;
  bool was_read = u->lib.zip_fread(member, head, sizeof head) >= 0;
  u->lib.zip_fclose(member);
  return was_read && !format_npy_kind.recognises(head);
}

// What archivers add when a folder of arrays is zipped by hand. An array may have any name.
static bool is_clutter(const unpacker *u, const zip_stat_t *info, size_t length) {
  static const char mac_folder[] = "__MACOSX/";
  bool is_folder = length > 0 && info->name[length - 1] == '/';
  return is_folder || (strncmp(info->name, mac_folder, sizeof mac_folder - 1) == 0 &&
                       holds_no_array(u, info->index));
}

static bool list_member(format_reader *reader, uint64_t index, uint64_t *room, base_error *error) {
  unpacker *u = reader->state;
  zip_stat_t info;
  if (u->lib.zip_stat_index(u->zip, index, 0, &info) != 0)
    return fail_zip(&u->lib, u->lib.zip_get_error(u->zip), error);
  size_t length = strlen(info.name);
  if (is_clutter(u, &info, length)) return true;
  if (format_has_ending(info.name, ENDING)) length -= strlen(ENDING);
  format_array *array = format_add_array(reader, info.name, length, error);
  if (!array) return false;
  array->place = index;
  return (check_packing(&info, room, error) && describe_member(reader, &info, array, error)) ||
         format_blame(array->name, error);
}

static int compare_arrays(const void *a, const void *b) {
  return strcmp(((const format_array *)a)->name, ((const format_array *)b)->name);
}

static bool check_names(format_reader *reader, base_error *error) {
  format_array *arrays = reader->arrays.items;
  if (reader->arrays.count > 1) qsort(arrays, reader->arrays.count, sizeof *arrays, compare_arrays);
  for (uint32_t i = 1; i < reader->arrays.count; i++)
    if (compare_arrays(&arrays[i - 1], &arrays[i]) == 0)
      return base_fail(error, BASE_INVALID, "it has a duplicate name, '%.200s'", arrays[i].name);
  return true;
}

static bool recognises(const char *head) {
  return memcmp(head, "PK\3\4", 4) == 0 || memcmp(head, empty_archive, 4) == 0;
}

static bool list(format_reader *reader, base_error *error) {
  unpacker *u = reader->state;
  if (reader->size == FORMAT_UNKNOWN_SIZE)
    return base_fail(error, BASE_INVALID, "a .npz file cannot be read from a pipe");
  if (!format_library_load(&library, &u->lib, error)) return false;
  u->stream.read = read_member;
  rewind(reader->file);
  zip_error_t problem = {0};
  zip_source_t *source = u->lib.zip_source_filep_create(reader->file, 0, -1, &problem);
  if (source) reader->file = NULL; // libzip closes it
  u->zip = open_archive(&u->lib, source, ZIP_RDONLY, &problem, error);
  if (!u->zip) return false;
  uint64_t room = reader->size, count = (uint64_t)u->lib.zip_get_num_entries(u->zip, 0);
  for (uint64_t index = 0; index < count; index++)
    if (!list_member(reader, index, &room, error)) return false;
  return check_names(reader, error);
}

// libzip tests the checksum only when it is asked for more than there is.
static bool read_array(format_reader *reader, const format_array *array, const rt_view *view,
                       base_error *error) {
  unpacker *u = reader->state;
  size_t extra = 0;
  return open_member(u, array, error) && format_npy_skip_header(&u->stream, error) &&
         format_read_elements(&u->stream, array->order, view, error) &&
         read_member(&u->stream, &(char){0}, 1, &extra, error) &&
         (!extra || base_fail(error, BASE_INVALID, "it unpacks to more than the size it claims"));
}

static void close_unpacker(void *state) {
  unpacker *u = state;
  if (u->member) u->lib.zip_fclose(u->member);
  if (u->zip) u->lib.zip_discard(u->zip);
}

const format_kind format_npz_kind = {.name = ".npz",
                                     .endings = {".npz"},
                                     .has_names = true,
                                     .state_size = sizeof(unpacker),
                                     .recognises = recognises,
                                     .list = list,
                                     .read = read_array,
                                     .close = close_unpacker};

// libzip writes an archive as it closes it. It pulls each member in turn from one callback, and
// pushes the result to another.
typedef struct {
  calls lib;
  FILE *file;
  base_error *error;
  bool failed;         // `error` has the cause, which libzip cannot carry
  size_t next, filled; // in `chunk`
  uint64_t taken;      // the bytes of the member's elements that have been in `chunk`
  char chunk[FORMAT_CHUNK_BYTES];
} packer;

typedef struct {
  packer *packer;
  const rt_view *view;
  uint64_t size; // with its header
} packed_member;

static zip_int64_t outcome(packer *p, bool ok, zip_int64_t result) {
  p->failed |= !ok;
  return ok ? result : -1;
}

static zip_int64_t describe_failure(void *data) {
  int codes[2] = {ZIP_ER_INTERNAL};
  memcpy(data, codes, sizeof codes);
  return sizeof codes;
}

static zip_int64_t give_bytes(packer *p, const rt_view *view, void *to, size_t size) {
  if (p->next == p->filled) {
    p->next = 0;
    p->filled = format_chunk_size(view, p->taken);
    if (p->filled && !rt_view_read(view, p->taken, p->chunk, p->filled, p->error))
      return outcome(p, false, 0);
    p->taken += p->filled;
  }
  if (size > p->filled - p->next) size = p->filled - p->next;
  memcpy(to, p->chunk + p->next, size);
  p->next += size;
  return (zip_int64_t)size;
}

_Static_assert((int)FORMAT_NPY_MAX_HEADER <= (int)FORMAT_CHUNK_BYTES, "a header fits a chunk");

// Returns its size, or 0 after a failure.
static size_t put_header(packer *p, const rt_view *view) {
  base_text header = {0};
  size_t size = format_npy_header(view, &header, p->error) ? header.length : 0;
  if (size) memcpy(p->chunk, header.data, size);
  base_text_free(&header);
  return size;
}

static zip_int64_t serve_member(void *user, void *data, zip_uint64_t size, zip_source_cmd_t task) {
  const packed_member *member = user;
  packer *p = member->packer;
  switch (task) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
  case ZIP_SOURCE_STAT:
    ((zip_stat_t *)data)->size = member->size;
    ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
    return sizeof(zip_stat_t);
  case ZIP_SOURCE_OPEN:
    p->next = p->taken = 0;
    p->filled = put_header(p, member->view);
    return outcome(p, p->filled, 0);
  case ZIP_SOURCE_READ: return give_bytes(p, member->view, data, size);
  case ZIP_SOURCE_ERROR: return describe_failure(data);
  default: return 0;
  }
}

// The archive is always new, so nothing is read from it.
static zip_int64_t serve_file(void *user, void *data, zip_uint64_t size, zip_source_cmd_t task) {
  packer *p = user;
  switch (task) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
  case ZIP_SOURCE_WRITE:
    return outcome(p, format_write_bytes(data, size, p->file, p->error), (zip_int64_t)size);
  case ZIP_SOURCE_SEEK_WRITE: {
    const zip_source_args_seek_t *to = data;
    return outcome(p, fseeko(p->file, to->offset, to->whence) == 0 || format_fail_errno(p->error),
                   0);
  }
  case ZIP_SOURCE_TELL_WRITE: {
    off_t at = ftello(p->file);
    return outcome(p, at >= 0 || format_fail_errno(p->error), at);
  }
  case ZIP_SOURCE_ERROR: return describe_failure(data);
  default: return 0;
  }
}

// As NumPy does, it stores each array as it is, and dates it to zip's first day.
static bool add_member(packer *p, zip_t *zip, const format_member *member, packed_member *packed) {
  enum { FIRST_OF_JANUARY_1980 = 1 << 5 | 1, MAX_NAME = UINT16_MAX - (sizeof ENDING - 1) };
  const calls *lib = &p->lib;
  size_t header_size = put_header(p, member->view);
  if (!header_size) return false;
  *packed = (packed_member){p, member->view, header_size + member->view->bytes};
  if (strlen(member->name) > MAX_NAME)
    return base_fail(p->error, BASE_INVALID, "its name has more than %d bytes", MAX_NAME);
  snprintf(p->chunk, sizeof p->chunk, "%s" ENDING, member->name);
  zip_source_t *source = lib->zip_source_function_create(serve_member, packed, NULL);
  if (!source) return base_fail_memory(p->error);
  zip_int64_t index = lib->zip_file_add(zip, p->chunk, source, ZIP_FL_ENC_UTF_8);
  if (index < 0) lib->zip_source_free(source);
  if (index < 0 && lib->zip_get_error(zip)->zip_err == ZIP_ER_INVAL)
    return base_fail(p->error, BASE_INVALID, "its name is not UTF-8, or has a control character");
  return (index >= 0 && lib->zip_set_file_compression(zip, index, ZIP_CM_STORE, 0) == 0 &&
          lib->zip_file_set_dostime(zip, index, 0, FIRST_OF_JANUARY_1980, 0) == 0) ||
         fail_zip(lib, lib->zip_get_error(zip), p->error);
}

static bool pack(packer *p, const format_member *members, packed_member *packed, size_t count) {
  const calls *lib = &p->lib;
  zip_error_t problem = {0};
  zip_t *zip = open_archive(lib, lib->zip_source_function_create(serve_file, p, &problem),
                            ZIP_CREATE | ZIP_TRUNCATE, &problem, p->error);
  if (!zip) return false;
  bool ok = true;
  for (size_t i = 0; ok && i < count; i++)
    ok = add_member(p, zip, &members[i], &packed[i]) || format_blame(members[i].name, p->error);
  if (ok && lib->zip_close(zip) == 0) return !p->failed;
  if (ok && !p->failed) fail_zip(lib, lib->zip_get_error(zip), p->error);
  lib->zip_discard(zip);
  return false;
}

static int compare_members(const void *a, const void *b) {
  return strcmp(((const format_member *)a)->name, ((const format_member *)b)->name);
}

bool format_npz_write(format_member *members, size_t count, FILE *file, base_error *error) {
  // libzip would write nothing.
  if (count == 0) return format_write_bytes(empty_archive, sizeof empty_archive, file, error);
  qsort(members, count, sizeof *members, compare_members);
  packer *p = calloc(1, sizeof *p);
  packed_member *packed = calloc(count, sizeof *packed);
  bool ok = p && packed;
  if (ok) {
    p->file = file;
    p->error = error;
    ok = format_library_load(&library, &p->lib, error) && pack(p, members, packed, count);
  } else {
    base_fail_memory(error);
  }
  free(packed);
  free(p);
  return ok;
}
