// Moves a view's elements from and to a file, with no second copy of them where that can be helped.
#ifndef FORMATS_ELEMENTS_H
#define FORMATS_ELEMENTS_H

#include "formats/record.h"
#include "runtime/runtime.h"

#include <stdio.h>

// Data passes between a file and a device in pieces of this size, which stay in the cache.
enum { FORMAT_CHUNK_BYTES = 1 << 20 };

static inline size_t format_chunk_size(const rt_view *view, uint64_t offset) {
  return view->bytes - offset < FORMAT_CHUNK_BYTES ? view->bytes - offset : FORMAT_CHUNK_BYTES;
}

// Bytes in order: a file, or a member of an archive. `*got` is less than `size` only at the end.
typedef struct format_stream {
  bool (*read)(struct format_stream *self, void *to, size_t size, size_t *got, base_error *error);
} format_stream;

// How the elements in a file differ from a dense view's.
typedef struct {
  bool swapped;               // their byte order is not this machine's
  bool fortran;               // the first axis varies fastest
  bool is_unfolded;           // the numbers of each vector or matrix lie along the file's last axes
  const format_field *record; // NULL, or what each element must be converted from
} format_order;

// The bytes that a view's elements take in a file. It saturates.
uint64_t format_stored_bytes(format_order order, const rt_view *view);

// Records errno as the failure and returns false.
bool format_fail_errno(base_error *error);
bool format_fail_truncated(base_error *error);

bool format_read_exactly(format_stream *stream, void *to, size_t size, base_error *error);

// Writes all of a dense view's elements, in any order, into the host's memory at `host`.
typedef bool format_filler(void *user, const rt_view *view, char *host, base_error *error);

// Each fills a dense view. The second has `fill` write it in place, or else in a copy that is then
// sent to the device.
bool format_read_elements(format_stream *stream, format_order order, const rt_view *view,
                          base_error *error);
bool format_fill_on_host(const rt_view *view, format_filler *fill, void *user, base_error *error);

// The view is dense, or one that the host can reach.
bool format_write_elements(const rt_view *view, FILE *file, base_error *error);
bool format_write_bytes(const void *bytes, size_t size, FILE *file, base_error *error);

#endif
