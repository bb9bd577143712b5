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

uint64_t format_stored_bytes(format_order order, const rt_view *view) {
  uint64_t bytes = view->bytes;
  if (order.record && __builtin_mul_overflow(rt_view_count(view), order.record->size, &bytes))
    bytes = UINT64_MAX;
  return bytes < INT64_MAX ? bytes : INT64_MAX;
}

typedef struct {
  format_stream *stream;
  size_t swapped_size;        // the bytes of each number to reverse, or 0
  const format_field *record; // or NULL
  char *records;              // room for those of a chunk
  size_t chunk_bytes;         // whole elements, if they are converted from records
} element_source;

static size_t next_chunk_size(const element_source *source, const rt_view *view, uint64_t at) {
  return view->bytes - at < source->chunk_bytes ? view->bytes - at : source->chunk_bytes;
}

static bool read_chunk(const element_source *source, char *to, size_t bytes, base_error *error) {
  const format_field *record = source->record;
  if (record) {
    size_t count = bytes / record->new_size;
    if (!format_read_exactly(source->stream, source->records, count * record->size, error))
      return false;
    format_record_convert(record, memset(to, 0, bytes), source->records, count);
    return true;
  }
  if (!format_read_exactly(source->stream, to, bytes, error)) return false;
  if (source->swapped_size) format_swap_bytes(to, bytes, source->swapped_size);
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

static bool read_in_place(void *user, const rt_view *view, char *host, base_error *error) {
  const element_source *source = user;
  for (uint64_t at = 0; at < view->bytes; at += source->chunk_bytes) {
    size_t count = next_chunk_size(source, view, at);
    ask_for_pages(host + at, count);
    if (!read_chunk(source, host + at, count, error)) return false;
  }
  return true;
}

// Spreads each chunk over the view at `host`; or, if that is NULL, sends it to the view's device.
static bool read_by_chunks(const element_source *source, const rt_view *view, char *host,
                           base_error *error) {
  char *chunk = malloc(next_chunk_size(source, view, 0));
  if (!chunk) return base_fail_memory(error);
  bool ok = true;
  for (uint64_t at = 0; ok && at < view->bytes; at += source->chunk_bytes) {
    size_t count = next_chunk_size(source, view, at);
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

static bool read_from(element_source *source, bool fortran, const rt_view *view,
                      base_error *error) {
  if (fortran && view->rank > 1) return format_fill_on_host(view, read_fortran, source, error);
  return rt_view_host(view) ? format_fill_on_host(view, read_in_place, source, error)
                            : read_by_chunks(source, view, NULL, error);
}

static bool read_records(element_source source, bool fortran, const rt_view *view,
                         base_error *error) {
  const format_field *record = source.record;
  size_t larger = record->size > record->new_size ? record->size : record->new_size;
  size_t count = larger < FORMAT_CHUNK_BYTES ? FORMAT_CHUNK_BYTES / larger : 1;
  source.chunk_bytes = count * record->new_size;
  source.records = malloc(count * record->size);
  bool ok = source.records ? read_from(&source, fortran, view, error) : base_fail_memory(error);
  free(source.records);
  return ok;
}

// The numbers of a dense view of vectors or matrices, whose axes are not too many for that.
static bool unfold(rt_view *view, base_error *error) {
  int64_t shape[BASE_MAX_UNFOLDED_RANK];
  rt_view whole = *view;
  memcpy(shape, whole.shape, sizeof whole.shape);
  base_type number = base_type_unfold(rt_view_type(view), shape, &whole.rank);
  if (!rt_view_describe(view, number, whole.rank, shape, error)) return false;
  view->memory = whole.memory;
  view->offset = whole.offset;
  return true;
}

bool format_read_elements(format_stream *stream, format_order order, const rt_view *view,
                          base_error *error) {
  if (view->bytes == 0) return true;
  element_source source = {stream, order.swapped ? base_type_alignment(rt_view_type(view)) : 0,
                           order.record, .chunk_bytes = FORMAT_CHUNK_BYTES};
  if (order.record) return read_records(source, order.fortran, view, error);
  rt_view walked = *view;
  return (!order.fortran || !order.is_unfolded || unfold(&walked, error)) &&
         read_from(&source, order.fortran, &walked, error);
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
