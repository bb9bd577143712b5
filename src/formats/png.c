// Reads and writes PNG files, through libpng. Samples are read as they are stored: no chunk that
// speaks of gamma or colour profiles is looked at.
#include "formats/library.h"
#include "formats/picture.h"
#include "formats/reader.h"

#include <png.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define CALLS(X)                                                                                   \
  X(png_create_read_struct) X(png_create_info_struct) X(png_destroy_read_struct)                   \
  X(png_set_read_fn) X(png_set_user_limits) X(png_set_keep_unknown_chunks) X(png_set_expand)       \
  X(png_set_swap) X(png_set_interlace_handling) X(png_read_info) X(png_read_update_info)           \
  X(png_read_row) X(png_read_end) X(png_get_IHDR) X(png_get_valid) X(png_get_rowbytes)             \
  X(png_image_write_to_stdio) X(png_create_write_struct) X(png_destroy_write_struct)               \
  X(png_init_io) X(png_set_IHDR) X(png_write_info) X(png_write_row) X(png_write_end)
// clang-format on
FORMAT_LIBRARY(CALLS, "libpng", "libpng16-16", "libpng16.so.16");

typedef struct {
  calls lib;
  png_structp png;
  png_infop info;
  format_stream *stream;
  base_error *error;
  jmp_buf escape; // libpng reports an error by a call that must not return
} decoder;

// For the callbacks. To ask libpng for it, they would need the `lib` that is inside it.
static _Thread_local decoder *running;

static void fail(png_structp png, const char *message) {
  (void)png;
  base_fail(running->error, BASE_INVALID, "the PNG is damaged: %s", message);
  longjmp(running->escape, 1);
}

// Its warnings are of chunks that do not change the samples.
static void ignore_warning(png_structp png, const char *message) { (void)png, (void)message; }

static void read_bytes(png_structp png, png_bytep to, size_t size) {
  (void)png;
  if (!format_read_exactly(running->stream, to, size, running->error)) longjmp(running->escape, 1);
}

static bool recognises(const char *head) { return memcmp(head, "\x89PNG", 4) == 0; }

static bool read_header(format_reader *reader, decoder *d) {
  const calls *lib = &d->lib;
  d->png = lib->png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, fail, ignore_warning);
  d->info = lib->png_create_info_struct(d->png);
  if (!d->info) return base_fail_memory(d->error);
  lib->png_set_read_fn(d->png, NULL, read_bytes);
  lib->png_set_user_limits(d->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); // ours have a better message
  // Skips all but the pixels, palette and transparency, so that no text is ever inflated.
  lib->png_set_keep_unknown_chunks(d->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  lib->png_read_info(d->png, d->info);

  png_uint_32 width, height;
  int bits, colour;
  lib->png_get_IHDR(d->png, d->info, &width, &height, &bits, &colour, NULL, NULL, NULL);
  bool has_alpha =
      colour & PNG_COLOR_MASK_ALPHA || lib->png_get_valid(d->png, d->info, PNG_INFO_tRNS);
  int channels = (colour & PNG_COLOR_MASK_COLOR ? 3 : 1) + has_alpha;
  uint64_t inflated = (uint64_t)lib->png_get_rowbytes(d->png, d->info) * height;
  return format_add_picture(reader, bits == 16 ? BASE_U16 : BASE_U8, height, width, channels,
                            inflated / FORMAT_MAX_DEFLATION, d->error);
}

static bool list(format_reader *reader, base_error *error) {
  decoder *d = running = reader->state;
  d->stream = &reader->stream;
  d->error = error;
  if (!format_library_load(&library, &d->lib, error)) return false;
  if (setjmp(d->escape)) return false;
  return read_header(reader, d);
}

// Each pass of an interlaced picture adds its pixels to the rows that are there.
static bool read_rows(const decoder *d, const rt_view *view, char *host) {
  const calls *lib = &d->lib;
  lib->png_set_expand(d->png);
  if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) lib->png_set_swap(d->png);
  int passes = lib->png_set_interlace_handling(d->png);
  lib->png_read_update_info(d->png, d->info);
  int64_t row_bytes = (int64_t)view->bytes / view->shape[0];
  if (lib->png_get_rowbytes(d->png, d->info) != (size_t)row_bytes)
    return base_fail(d->error, BASE_INVALID, "the PNG is damaged: its transparency is not valid");
  for (int pass = 0; pass < passes; pass++)
    for (int64_t y = 0; y < view->shape[0]; y++)
      lib->png_read_row(d->png, (png_bytep)host + y * row_bytes, NULL);
  lib->png_read_end(d->png, NULL);
  return true;
}

static bool decode(void *state, const rt_view *view, char *host, base_error *error) {
  decoder *d = running = state;
  d->error = error;
  if (setjmp(d->escape)) return false;
  return read_rows(d, view, host);
}

static void close_decoder(void *state) {
  decoder *d = state;
  if (d->png) d->lib.png_destroy_read_struct(&d->png, &d->info, NULL);
}

const format_kind format_png_kind = {.name = "PNG",
                                     .endings = {".png"},
                                     .state_size = sizeof(decoder),
                                     .recognises = recognises,
                                     .list = list,
                                     .decode = decode,
                                     .close = close_decoder};

bool format_picture_write_png(const format_picture *image, FILE *file, base_error *error) {
  calls lib;
  if (!format_library_load(&library, &lib, error)) return false;
  static const png_uint_32 formats[] = {[2] = PNG_FORMAT_GA, PNG_FORMAT_RGB, PNG_FORMAT_RGBA};
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = (png_uint_32)image->width,
                   .height = (png_uint_32)image->height,
                   .format = formats[image->channels]};
  if (lib.png_image_write_to_stdio(&png, file, false, image->pixels, 0, NULL)) return true;
  return ferror(file) ? format_fail_errno(error) : base_fail(error, BASE_DEVICE, "%s", png.message);
}

// The simple interface above would take 16-bit samples for linear light, premultiplied by alpha.
typedef struct {
  calls lib;
  png_structp png;
  png_infop info;
  png_bytep row;
  FILE *file;
  base_error *error;
  jmp_buf escape;
} encoder;

static _Thread_local encoder *writing; // as `running`

static void fail_to_write(png_structp png, const char *message) {
  (void)png;
  if (ferror(writing->file))
    format_fail_errno(writing->error);
  else
    base_fail(writing->error, BASE_DEVICE, "%s", message);
  longjmp(writing->escape, 1);
}

static bool write_rows(encoder *e, const rt_view *view) {
  static const int colours[] = {
      [1] = PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  const calls *lib = &e->lib;
  uint64_t row_bytes = view->bytes / view->shape[0];
  e->png = lib->png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, fail_to_write, ignore_warning);
  e->info = lib->png_create_info_struct(e->png);
  e->row = malloc(row_bytes);
  if (!e->info || !e->row) return base_fail_memory(e->error);
  lib->png_init_io(e->png, e->file);
  lib->png_set_IHDR(e->png, e->info, (png_uint_32)view->shape[1], (png_uint_32)view->shape[0],
                    8 * base_dtypes[view->dtype].size, colours[format_picture_depth(view)],
                    PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  lib->png_write_info(e->png, e->info);
  if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) lib->png_set_swap(e->png);
  for (uint64_t at = 0; at < view->bytes; at += row_bytes) {
    if (!rt_view_read(view, at, e->row, row_bytes, e->error)) return false;
    lib->png_write_row(e->png, e->row);
  }
  lib->png_write_end(e->png, NULL);
  return true;
}

static bool encode(encoder *e, const rt_view *view) {
  if (setjmp(e->escape)) return false;
  return write_rows(e, view);
}

bool format_png_write_exact(const rt_view *view, FILE *file, base_error *error) {
  encoder e = {.file = file, .error = error};
  writing = &e;
  bool ok = format_library_load(&library, &e.lib, error) && encode(&e, view);
  if (e.png) e.lib.png_destroy_write_struct(&e.png, &e.info);
  free(e.row);
  writing = NULL;
  return ok;
}
