// Reads arrays from a file of any format, in two steps. Opening it lists and checks every array,
// so a file that lies is refused before the caller sets memory aside. Then each is read in turn.
#ifndef FORMATS_READER_H
#define FORMATS_READER_H

#include "base/array.h"
#include "formats/elements.h"

enum {
  FORMAT_HEAD_BYTES = 12,      // enough to tell the formats apart
  FORMAT_MAX_ARRAYS = 100000,  // in one file
  FORMAT_MAX_PIXELS = 1 << 28, // of a picture that is read
  FORMAT_MAX_SIDE = 1000000,   // libpng's default limit, which its readers share
  FORMAT_MAX_DEFLATION = 1032  // deflate cannot shrink any data by more
};

#define FORMAT_UNKNOWN_SIZE UINT64_MAX

typedef struct {
  char *name;   // from malloc; NULL in a format that holds one array
  rt_view view; // described, with no memory
  format_order order;
  uint64_t place; // where it is, as its format counts
} format_array;

typedef struct {
  format_stream stream; // the whole file, from its first byte
  FILE *file;
  uint64_t size; // FORMAT_UNKNOWN_SIZE for a pipe
  char head[FORMAT_HEAD_BYTES];
  size_t head_size, head_read;
  const struct format_kind *kind;
  void *state; // the format's own: `state_size` bytes, zeroed at first
  BASE_ARRAY(format_array) arrays;
  base_struct_maker maker;
  base_type wanted;          // what the caller asked for; it counts only if it is a compound
  base_arena arena;          // for the arrays' records
  uint64_t structured_bytes; // of the headers that those came from
} format_reader;

// A format that can be read.
typedef struct format_kind {
  const char *name;       // to follow "it is not a"
  const char *endings[2]; // the second may be NULL
  bool has_names;
  size_t state_size;
  // Whether a file that starts with these FORMAT_HEAD_BYTES, padded with zeros, is of this format.
  bool (*recognises)(const char *head);
  bool (*list)(format_reader *reader, base_error *error);
  // At most one of these. With neither, the arrays' elements follow one another in `stream`.
  format_filler *decode; // it is given the state
  bool (*read)(format_reader *reader, const format_array *array, const rt_view *view,
               base_error *error);
  // For a format with a state. It is called even if `list` failed.
  void (*close)(void *state);
} format_kind;

extern const format_kind format_npy_kind, format_npz_kind, format_safetensors_kind, format_png_kind,
    format_jpeg_kind;

// The format is found from the file's first bytes. Given a `type`, the whole file is one array of
// it; but a compound's is read from a .npy file by its header. NULL after a failure.
format_reader *format_reader_open(const char *path, const base_type *type, base_struct_maker maker,
                                  base_error *error);
// Fills a dense view like the array's. Call it for each array, in order.
bool format_reader_read(format_reader *reader, const format_array *array, const rt_view *view,
                        base_error *error);
void format_reader_close(format_reader *reader);

// Whether `path` ends so, in either case.
bool format_has_ending(const char *path, const char *ending);

// For the formats.

// Adds an array to the list, with a copy of the first `length` bytes of `name`, which may be NULL.
// NULL after a failure.
format_array *format_add_array(format_reader *reader, const char *name, size_t length,
                               base_error *error);
// Adds a picture, if it is within the limits and the file has the `least` bytes that it must take.
bool format_add_picture(format_reader *reader, base_dtype dtype, int64_t height, int64_t width,
                        int channels, uint64_t least, base_error *error);
// Fails if a header promises more than the bytes that follow it.
bool format_check_promise(uint64_t promised, uint64_t following, base_error *error);
// Puts an array's name before the failure, unless that is a kernel's fault. Returns false.
bool format_blame(const char *name, base_error *error);

#endif
