// Reads JPEG files, through libjpeg-turbo, and turns them upright.
#include "formats/exif.h"
#include "formats/library.h"
#include "formats/reader.h"

#include <jpeglib.h>
// This needs that header first.
#include <jerror.h>
#include <setjmp.h>
#include <string.h>

// clang-format off
#define CALLS(X)                                                                                   \
  X(jpeg_std_error) X(jpeg_CreateDecompress) X(jpeg_destroy_decompress) X(jpeg_save_markers)       \
  X(jpeg_read_header) X(jpeg_start_decompress) X(jpeg_read_scanlines) X(jpeg_finish_decompress)    \
  X(jpeg_resync_to_restart)
// clang-format on
// Debian and Fedora build the library with one interface; Ubuntu, Arch and conda with another.
#if JPEG_LIB_VERSION == 62
FORMAT_LIBRARY(CALLS, "libjpeg-turbo", "libjpeg62-turbo", "libjpeg.so.62");
#elif JPEG_LIB_VERSION == 80
FORMAT_LIBRARY(CALLS, "libjpeg-turbo", "libjpeg-turbo8", "libjpeg.so.8");
#else
#error "this jpeglib.h is not libjpeg-turbo's, with the interface of version 6b or 8"
#endif

enum {
  EXIF_MARKER = JPEG_APP0 + 1,
  MAX_SCANS = 500, // each goes over the whole picture, however short it is
  // Huffman codes take a bit or more for each block of 8 x 8, and no sampling halves the blocks.
  MOST_PIXELS_IN_BYTE = 1024,
  MOST_JUNK_BYTES = 8, // that a whole picture may have after a scan's data, besides padding
  INPUT_BYTES = 1 << 16
};

// What the decoder's `marker` points to, the same since version 6b. Its header, jpegint.h, is one
// that only some distributions install.
typedef struct {
  void (*methods[3])(void);
  boolean has_seen[2];
  int next_restart;
  unsigned discarded_bytes;
} marker_reader;

typedef struct {
  struct jpeg_decompress_struct jpeg; // first, since the callbacks are given its address
  struct jpeg_error_mgr errors;
  struct jpeg_source_mgr source;
  struct jpeg_progress_mgr progress;
  calls lib;
  format_orientation orientation;
  format_stream *stream;
  base_error *error;
  jmp_buf escape;         // the library reports an error by a call that must not return
  bool is_in_scan;        // the latest marker began a scan, or restarted one
  size_t earlier_padding; // the bytes of it that came just before `input`
  size_t input_size;
  JOCTET input[INPUT_BYTES];
} decoder;

static void fail(j_common_ptr common) {
  decoder *d = (decoder *)common;
  char message[JMSG_LENGTH_MAX];
  d->errors.format_message(common, message);
  if (d->errors.msg_code == JERR_OUT_OF_MEMORY)
    base_fail_memory(d->error);
  else
    base_fail(d->error, BASE_INVALID, "the JPEG is damaged or not supported: %s", message);
  longjmp(d->escape, 1);
}

// How many bytes of 0 or 0xff come just before `end`, which is in `input`.
static size_t padding_before(const decoder *d, const JOCTET *end) {
  const JOCTET *start = end;
  while (start > d->input && (start[-1] == 0 || start[-1] == 0xff)) start--;
  return (size_t)(end - start) + (start == d->input ? d->earlier_padding : 0);
}

// Damage to a scan often makes its blocks end before its data does, and the bytes that are left
// over are the only sign of it. But encoders leave bytes too: any number between other segments,
// and after a scan's data padding, or a few of any value. The library has just passed `count`.
static bool is_sign_of_damage(const decoder *d, size_t count) {
  return d->is_in_scan && count > padding_before(d, d->source.next_input_byte) + MOST_JUNK_BYTES;
}

// The library traces each marker that it reads.
static void follow_markers(decoder *d, int code) {
  if (code == JTRC_UNKNOWN_IDS) return; // a remark on the header, made after the first scan begins
  d->is_in_scan = code == JTRC_SOS_PARAMS || code == JTRC_RST;
  // It is silent about the few stray bytes that it had read ahead at a restart, and would add them
  // all to its next warning.
  if (code == JTRC_RST) ((marker_reader *)d->jpeg.marker)->discarded_bytes = 0;
}

// The library only warns when data is missing or wrong, and makes up the pixels. So a warning is an
// error, but for those that cameras and editors cause in pictures that are whole.
static void judge_message(j_common_ptr common, int level) {
  decoder *d = (decoder *)common;
  int code = d->errors.msg_code;
  if (level >= 0) {
    follow_markers(d, code);
  } else if (code == JWRN_EXTRANEOUS_DATA) {
    if (is_sign_of_damage(d, (unsigned)d->errors.msg_parm.i[0])) fail(common);
  } else if (code != JWRN_NOT_SEQUENTIAL && code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM) {
    fail(common);
  }
}

static void count_scans(j_common_ptr common) {
  decoder *d = (decoder *)common;
  if (d->jpeg.input_scan_number <= MAX_SCANS) return;
  base_fail(d->error, BASE_INVALID, "the JPEG has more than %d scans", MAX_SCANS);
  longjmp(d->escape, 1);
}

static boolean fill_input(j_decompress_ptr jpeg) {
  decoder *d = (decoder *)jpeg;
  size_t *got = &d->source.bytes_in_buffer;
  d->earlier_padding = padding_before(d, d->input + d->input_size);
  if (!d->stream->read(d->stream, d->input, sizeof d->input, got, d->error) ||
      !(*got || format_fail_truncated(d->error)))
    longjmp(d->escape, 1);
  d->source.next_input_byte = d->input;
  d->input_size = *got;
  return TRUE;
}

static void skip_input(j_decompress_ptr jpeg, long count) {
  struct jpeg_source_mgr *source = jpeg->src;
  if (count <= 0) return;
  for (; (size_t)count > source->bytes_in_buffer; fill_input(jpeg))
    count -= (long)source->bytes_in_buffer;
  source->next_input_byte += count;
  source->bytes_in_buffer -= (size_t)count;
}

static void do_nothing(j_decompress_ptr jpeg) { (void)jpeg; }

static bool recognises(const char *head) { return memcmp(head, "\xff\xd8\xff", 3) == 0; }

static bool read_header(format_reader *reader, decoder *d) {
  struct jpeg_decompress_struct *jpeg = &d->jpeg;
  jpeg->err = d->lib.jpeg_std_error(&d->errors);
  d->errors.error_exit = fail;
  d->errors.emit_message = judge_message;
  d->lib.jpeg_CreateDecompress(jpeg, JPEG_LIB_VERSION, sizeof *jpeg);
  d->source = (struct jpeg_source_mgr){.init_source = do_nothing,
                                       .fill_input_buffer = fill_input,
                                       .skip_input_data = skip_input,
                                       .resync_to_restart = d->lib.jpeg_resync_to_restart,
                                       .term_source = do_nothing};
  d->progress.progress_monitor = count_scans;
  jpeg->src = &d->source;
  jpeg->progress = &d->progress;
  d->lib.jpeg_save_markers(jpeg, EXIF_MARKER, UINT16_MAX);
  d->lib.jpeg_read_header(jpeg, TRUE);

  jpeg_saved_marker_ptr marker = jpeg->marker_list;
  while (marker && !format_exif_orientation(marker->data, marker->data_length, &d->orientation))
    marker = marker->next;
  if (jpeg->out_color_space == JCS_UNKNOWN)
    return base_fail(d->error, BASE_INVALID, "a JPEG with %d channels is not supported",
                     jpeg->num_components);
  int64_t height = jpeg->image_height, width = jpeg->image_width;
  uint64_t least = jpeg->arith_code ? 0 : (uint64_t)(height * width) / MOST_PIXELS_IN_BYTE;
  bool swaps = d->orientation.swaps_axes;
  return format_add_picture(reader, BASE_U8, swaps ? width : height, swaps ? height : width,
                            jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3, least, d->error);
}

static bool list(format_reader *reader, base_error *error) {
  decoder *d = reader->state;
  d->stream = &reader->stream;
  d->error = error;
  if (!format_library_load(&library, &d->lib, error)) return false;
  if (setjmp(d->escape)) return false;
  return read_header(reader, d);
}

// The view of an upright picture whose elements are in the file's order.
static rt_view as_stored(rt_view view, format_orientation orientation) {
  if (orientation.flips_rows) rt_view_narrow(&view, 0, view.shape[0] - 1, view.shape[0], -1);
  if (orientation.flips_columns) rt_view_narrow(&view, 1, view.shape[1] - 1, view.shape[1], -1);
  if (orientation.swaps_axes) rt_view_permute(&view, (int[]){1, 0, 2});
  return view;
}

// In place. Adobe's programs store how little of each ink there is, and others how much.
static void inks_to_rgb(JSAMPROW row, size_t pixels, bool is_adobe) {
  int flip = is_adobe ? 0 : 255;
  for (size_t x = 0; x < pixels; x++) {
    int light = row[4 * x + 3] ^ flip;
    for (size_t c = 0; c < 3; c++)
      row[3 * x + c] = (JSAMPLE)(((row[4 * x + c] ^ flip) * light + 127) / 255);
  }
}

static void read_rows(decoder *d, const rt_view *view, char *host) {
  struct jpeg_decompress_struct *jpeg = &d->jpeg;
  d->lib.jpeg_start_decompress(jpeg);
  JSAMPARRAY row = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE,
                                           jpeg->output_width * jpeg->output_components, 1);
  rt_view stored = as_stored(*view, d->orientation);
  char *first = host + (stored.offset - view->offset);
  uint64_t row_bytes = view->bytes / jpeg->output_height;
  for (uint64_t at = 0; at < view->bytes; at += row_bytes) {
    d->lib.jpeg_read_scanlines(jpeg, row, 1);
    if (jpeg->out_color_space == JCS_CMYK)
      inks_to_rgb(*row, jpeg->output_width, jpeg->saw_Adobe_marker);
    rt_view_scatter(&stored, first, at, *row, row_bytes);
  }
  d->lib.jpeg_finish_decompress(jpeg);
}

static bool decode(void *state, const rt_view *view, char *host, base_error *error) {
  decoder *d = state;
  d->error = error;
  if (setjmp(d->escape)) return false;
  read_rows(d, view, host);
  return true;
}

static void close_decoder(void *state) {
  decoder *d = state;
  if (d->jpeg.mem) d->lib.jpeg_destroy_decompress(&d->jpeg);
}

const format_kind format_jpeg_kind = {.name = "JPEG",
                                      .endings = {".jpg", ".jpeg"},
                                      .state_size = sizeof(decoder),
                                      .recognises = recognises,
                                      .list = list,
                                      .decode = decode,
                                      .close = close_decoder};
