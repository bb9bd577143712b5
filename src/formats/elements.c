// Reads elements straight into memory that the host can reach, and by chunks into any other.
#include "formats/elements.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool format_fail_errno(base_error *error) {
  return base_fail(error, BASE_DEVICE, "%s", strerror(errno));
}

bool format_fail_truncated(base_error *error) {
  return base_fail(error, BASE_INVALID, "the file is truncated");
}

bool format_read_exactly(format_stream *stream, void *to, size_t size, base_error *error) {
  size_t got = 0;
  return stream->read(stream, to, size, &got, error) &&
         (got == size || format_fail_truncated(error));
}

bool format_fill_on_host(const rt_view *view, format_filler *fill, void *user, base_error *error) {
  if (!rt_view_wait(view, ABI_WRITES, error)) return false;
  if (rt_view_host(view)) return fill(user, view, rt_view_host(view), error);
  char *copy = malloc(view->bytes);
  if (!copy) return base_fail_memory(error);
  bool ok = fill(user, view, copy, error) && rt_view_write(view, 0, copy, view->bytes, error);
  free(copy);
  return ok;
}

typedef struct {
  format_stream *stream;
  size_t swapped_size; // the bytes of each number to reverse, or 0
} element_source;

static bool read_chunk(const element_source *source, char *to, size_t count, base_error *error) {
  if (!format_read_exactly(source->stream, to, count, error)) return false;
  size_t size = source->swapped_size;
  for (char *number = to; size && number < to + count; number += size)
    for (size_t i = 0; i < size / 2; i++) {
      char byte = number[i];
      number[i] = number[size - 1 - i];
      number[size - 1 - i] = byte;
    }
  return true;
}

// New memory has no pages yet, and one call for a chunk's costs less than a fault for each. Linux
// takes this hint from 5.14 on.
static void ask_for_pages(char *start, size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  size_t lead = (uintptr_t)start % (size_t)getpagesize();
  madvise(start - lead, lead + bytes, MADV_POPULATE_WRITE);
#endif
}

static bool read_in_place(void *source, const rt_view *view, char *host, base_error *error) {
  for (uint64_t at = 0; at < view->bytes; at += FORMAT_CHUNK_BYTES) {
    size_t count = format_chunk_size(view, at);
    ask_for_pages(host + at, count);
    if (!read_chunk(source, host + at, count, error)) return false;
  }
  return true;
}

// Spreads each chunk over the view at `host`; or, if that is NULL, sends it to the view's device.
static bool read_by_chunks(const element_source *source, const rt_view *view, char *host,
                           base_error *error) {
  char *chunk = malloc(format_chunk_size(view, 0));
  bool ok = chunk || base_fail_memory(error);
  for (uint64_t at = 0; ok && at < view->bytes; at += FORMAT_CHUNK_BYTES) {
    size_t count = format_chunk_size(view, at);
    ok = read_chunk(source, chunk, count, error);
    if (ok && host) rt_view_scatter(view, host, at, chunk, count);
    if (ok && !host) ok = rt_view_write(view, at, chunk, count, error);
  }
  free(chunk);
  return ok;
}

// Fortran's order is the row-major order of the same array with its axes reversed.
static bool read_fortran(void *source, const rt_view *view, char *host, base_error *error) {
  int order[BASE_MAX_RANK];
  for (int axis = 0; axis < view->rank; axis++) order[axis] = view->rank - 1 - axis;
  rt_view reversed = *view;
  rt_view_permute(&reversed, order);
  return read_by_chunks(source, &reversed, host, error);
}

bool format_read_elements(format_stream *stream, format_order order, const rt_view *view,
                          base_error *error) {
  if (view->bytes == 0) return true;
  element_source source = {stream,
                           order.swapped ? base_dtypes[base_dtype_part(view->dtype)].size : 0};
  if (order.fortran && view->rank > 1)
    return format_fill_on_host(view, read_fortran, &source, error);
  return rt_view_host(view) ? format_fill_on_host(view, read_in_place, &source, error)
                            : read_by_chunks(&source, view, NULL, error);
}

bool format_write_bytes(const void *bytes, size_t size, FILE *file, base_error *error) {
  return fwrite(bytes, 1, size, file) == size || format_fail_errno(error);
}

bool format_write_elements(const rt_view *view, FILE *file, base_error *error) {
  if (view->bytes == 0) return true;
  char *chunk = malloc(format_chunk_size(view, 0));
  bool ok = chunk || base_fail_memory(error);
  for (uint64_t at = 0; ok && at < view->bytes; at += FORMAT_CHUNK_BYTES) {
    size_t count = format_chunk_size(view, at);
    ok = rt_view_read(view, at, chunk, count, error) &&
         format_write_bytes(chunk, count, file, error);
  }
  free(chunk);
  return ok;
}
