// mw.load: a buffer from a .npy file, or from a file of raw elements.
#include "bind/files.h"

#include "formats/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool read_exactly(FILE *file, void *to, size_t size, base_error *error) {
  if (fread(to, 1, size, file) == size) return true;
  if (ferror(file)) return bind_fail_errno(error);
  return base_fail(error, BASE_INVALID, "the file is truncated");
}

// Refuses a header that promises more than the file holds, before any memory is set aside.
static bool check_size(const format_npy *npy, uint64_t available, base_error *error) {
  rt_view view = {0};
  if (!rt_view_describe(&view, npy->dtype, npy->rank, npy->shape, error)) return false;
  return view.bytes <= available || base_fail(error, BASE_INVALID,
                                              "the file is truncated: its header promises %" PRIu64
                                              " bytes of data, and %" PRIu64 " follow",
                                              view.bytes, available);
}

static bool read_header(FILE *file, const struct stat *info, format_npy *npy, base_error *error) {
  char *header = malloc(FORMAT_NPY_MAX_HEADER);
  if (!header) return base_fail_memory(error);
  size_t got = fread(header, 1, FORMAT_NPY_PREFIX, file), size = 0;
  bool ok =
      ferror(file) ? bind_fail_errno(error) : format_npy_header_size(header, got, &size, error);
  if (ok) got += fread(header + got, 1, size - got, file);
  ok = ok && format_npy_parse(header, got, npy, error);
  free(header);
  return ok && check_size(npy, S_ISREG(info->st_mode) ? info->st_size - size : UINT64_MAX, error);
}

static bool describe_raw(FILE *file, const struct stat *info, format_npy *npy, base_error *error) {
  const base_dtype_info *type = &base_dtypes[npy->dtype];
  if (!S_ISREG(info->st_mode) || (info->st_size == 0 && getc(file) != EOF))
    return base_fail(error, BASE_INVALID, "its size is not known; use mw.from_bytes");
  npy->rank = 1;
  npy->shape[0] = info->st_size / type->size;
  return info->st_size % type->size == 0 ||
         base_fail(error, BASE_INVALID, "its %" PRId64 " bytes are not a whole number of %s",
                   (int64_t)info->st_size, type->name);
}

static bool open_file(const char *path, bool raw, void **file, format_npy *npy, base_error *error) {
  struct stat info;
  *file = fopen(path, "rbe");
  if (!*file || fstat(fileno(*file), &info) != 0) return bind_fail_errno(error);
  if (S_ISDIR(info.st_mode)) return base_fail(error, BASE_INVALID, "%s", strerror(EISDIR));
  return raw ? describe_raw(*file, &info, npy, error) : read_header(*file, &info, npy, error);
}

static void swap_bytes(char *bytes, size_t count, size_t size) {
  for (char *element = bytes; element < bytes + count; element += size)
    for (size_t i = 0; i < size / 2; i++) {
      char byte = element[i];
      element[i] = element[size - 1 - i];
      element[size - 1 - i] = byte;
    }
}

// Copies the next `count` bytes, in row-major order, out of a whole column-major array. `index`
// is the place reached.
static void gather(const format_npy *npy, const char *whole, int64_t *index, char *to,
                   size_t count) {
  size_t size = base_dtypes[npy->dtype].size;
  for (size_t done = 0; done < count; done += size) {
    int64_t at = 0;
    for (int axis = npy->rank - 1; axis >= 0; axis--) at = at * npy->shape[axis] + index[axis];
    memcpy(to + done, whole + at * size, size);
    for (int axis = npy->rank - 1; axis >= 0 && ++index[axis] == npy->shape[axis]; axis--)
      index[axis] = 0;
  }
}

static bool read_data(FILE *file, const format_npy *npy, const rt_view *view, base_error *error) {
  if (view->bytes == 0) return true;
  bool transposed = npy->fortran && npy->rank > 1;
  char *chunk = malloc(BIND_CHUNK_BYTES), *whole = transposed ? malloc(view->bytes) : NULL;
  bool ok = chunk && (whole || !transposed);
  if (!ok) base_fail_memory(error);
  ok = ok && (!transposed || read_exactly(file, whole, view->bytes, error));
  int64_t index[BASE_MAX_RANK] = {0};
  for (uint64_t at = 0; ok && at < view->bytes; at += BIND_CHUNK_BYTES) {
    size_t count = bind_chunk_size(view, at);
    if (transposed)
      gather(npy, whole, index, chunk, count);
    else
      ok = read_exactly(file, chunk, count, error);
    if (ok && npy->swapped) swap_bytes(chunk, count, base_dtypes[npy->dtype].size);
    ok = ok && rt_view_write(view, at, chunk, count, error);
  }
  free(chunk);
  free(whole);
  return ok;
}

static void close_file(void *file) { fclose(file); }

// It leaves the file at its start. That is a regular one, or describe_raw would have refused it.
static void warn_of_header(lua_State *L, FILE *file, const char *path) {
  char prefix[FORMAT_NPY_PREFIX];
  size_t got = fread(prefix, 1, sizeof prefix, file), size;
  base_error not_npy;
  rewind(file);
  if (!format_npy_header_size(prefix, got, &size, &not_npy)) return;
  bind_warn_at_line(L,
                    lua_pushfstring(L,
                                    "mw.load was given a type, so it reads the .npy header of '%s' "
                                    "as elements too; leave the type out to load the array",
                                    path));
}

int bind_load(lua_State *L) {
  bind_state *state = bind_get_state(L);
  const char *path = bind_check_path(L, state, 1);
  bool raw = !lua_isnoneornil(L, 2);
  format_npy npy = {.dtype = raw ? bind_check_dtype(L, 2) : BASE_U8};
  rt_device *device = bind_current_device(L, state);
  void **guard = bind_guard(L, close_file);
  base_error error;
  bool ok = open_file(path, raw, guard, &npy, &error);
  if (ok && raw) warn_of_header(L, *guard, path);
  ok =
      ok && read_data(*guard, &npy,
                      bind_new_buffer(L, state, device, npy.dtype, npy.rank, npy.shape, 0), &error);
  bind_unguard(guard);
  return ok ? 1 : bind_raise_for_file(L, "load", path, &error);
}
