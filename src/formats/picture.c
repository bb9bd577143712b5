// Turns a buffer's elements into pixels, and pixels into terminal text.
#include "formats/picture.h"

#include "formats/reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STOPS = 5 };

const char *const format_colormap_names[] = {"gray", "viridis", "heat", NULL};

// Evenly spaced colours of each map.
static const float stops[][STOPS][3] = {
    {{0, 0, 0},
     {63.75f, 63.75f, 63.75f},
     {127.5f, 127.5f, 127.5f},
     {191.25f, 191.25f, 191.25f},
     {255, 255, 255}},
    {{68, 1, 84}, {59, 82, 139}, {33, 145, 140}, {94, 201, 98}, {253, 231, 37}},
    {{0, 0, 4}, {87, 16, 110}, {188, 55, 84}, {249, 142, 9}, {252, 255, 164}},
};

static const uint8_t nan_color[3] = {255, 0, 255};

// Reads a view a row at a time, as doubles.
typedef struct {
  const rt_view *view;
  size_t count;
  double *values;
  char *bytes;
} row_reader;

static bool read_row(row_reader *row, int y, base_error *error) {
  base_dtype dtype = row->view->dtype;
  size_t size = base_dtypes[dtype].size, bytes = row->count * size;
  if (!rt_view_read(row->view, y * bytes, row->bytes, bytes, error)) return false;
  for (size_t i = 0; i < row->count; i++) {
    if (base_dtypes[dtype].is_float) {
      row->values[i] = base_load_float(dtype, row->bytes + i * size);
    } else if (!base_dtypes[dtype].is_integer) {
      row->values[i] = row->bytes[i] != 0;
    } else {
      int64_t value = base_load_integer(dtype, row->bytes + i * size);
      row->values[i] = base_dtypes[dtype].is_signed ? (double)value : (double)(uint64_t)value;
    }
  }
  return true;
}

// Fills in what the style leaves open. Bytes, booleans and colours have fixed scales; other data
// spans its own finite values.
static bool settle_style(row_reader *row, int height, bool is_color, format_picture_style *style,
                         base_error *error) {
  base_dtype dtype = row->view->dtype;
  bool is_grey = dtype == BASE_U8 || base_dtypes[dtype].encoding == BASE_BOOLEAN;
  if (style->colormap == FORMAT_COLORMAP_AUTO)
    style->colormap = is_grey ? FORMAT_COLORMAP_GRAY : FORMAT_COLORMAP_VIRIDIS;
  double low = 0, high = base_dtypes[dtype].is_integer ? 255 : 1;
  if (!is_color && !is_grey && (isnan(style->min) || isnan(style->max))) {
    low = INFINITY, high = -INFINITY;
    for (int y = 0; y < height; y++) {
      if (!read_row(row, y, error)) return false;
      for (size_t i = 0; i < row->count; i++)
        if (isfinite(row->values[i]))
          low = fmin(low, row->values[i]), high = fmax(high, row->values[i]);
    }
    if (low > high) low = high = 0;
  }
  if (isnan(style->min)) style->min = low;
  if (isnan(style->max)) style->max = high;
  return true;
}

// Where a value lies on the scale, from 0 to 1. Halving keeps the differences finite.
static double position(const format_picture_style *style, double value) {
  return fmin(fmax((value / 2 - style->min / 2) / (style->max / 2 - style->min / 2), 0), 1);
}

static void map_color(const format_picture_style *style, double value, uint8_t *pixel) {
  if (isnan(value)) {
    memcpy(pixel, nan_color, sizeof nan_color);
    return;
  }
  double place = position(style, value) * (STOPS - 1);
  int stop = (int)fmin(place, STOPS - 2);
  const float *from = stops[style->colormap][stop], *to = stops[style->colormap][stop + 1];
  for (int c = 0; c < 3; c++)
    pixel[c] = (uint8_t)(from[c] + (to[c] - from[c]) * (place - stop) + 0.5);
}

static bool paint(row_reader *row, bool is_color, format_picture_style style, format_picture *image,
                  base_error *error) {
  if (!settle_style(row, image->height, is_color, &style, error)) return false;
  for (int y = 0; y < image->height; y++) {
    if (!read_row(row, y, error)) return false;
    uint8_t *pixels = image->pixels + (size_t)y * image->width * image->channels;
    for (size_t i = 0; i < row->count; i++) {
      if (is_color)
        pixels[i] = (uint8_t)(position(&style, row->values[i]) * 255 + 0.5);
      else
        map_color(&style, row->values[i], pixels + 3 * i);
    }
  }
  return true;
}

bool format_picture_render(const rt_view *view, const format_picture_style *style,
                           format_picture *image, base_error *error) {
  if (base_dtypes[view->dtype].encoding == BASE_COMPLEX)
    return base_fail(error, BASE_INVALID,
                     "a picture cannot be of %s; take a real part of it, such as b:field(\"re\")",
                     base_dtypes[view->dtype].name);
  int64_t depth = view->rank == 2 ? 1 : view->rank == 3 ? view->shape[2] : 0;
  if (depth != 1 && depth != 3 && depth != 4)
    return base_fail(error, BASE_INVALID,
                     "a picture needs the shape (height, width) or (height, width, 3 or 4)");
  for (int axis = 0; axis < 2; axis++)
    if (view->shape[axis] < 1 || view->shape[axis] > FORMAT_MAX_SIDE)
      return base_fail(error, BASE_INVALID, "a picture's sides must be from 1 to %d pixels",
                       FORMAT_MAX_SIDE);
  *image = (format_picture){(int)view->shape[1], (int)view->shape[0], depth == 4 ? 4 : 3, NULL};
  row_reader row = {.view = view, .count = (size_t)(image->width * depth)};
  row.values = calloc(row.count, sizeof *row.values);
  row.bytes = malloc(row.count * base_dtypes[view->dtype].size);
  image->pixels = malloc((size_t)image->width * image->height * image->channels);
  bool ok = row.values && row.bytes && image->pixels ? paint(&row, depth > 1, *style, image, error)
                                                     : base_fail_memory(error);
  free(row.values);
  free(row.bytes);
  if (!ok) free(image->pixels);
  return ok;
}

// The mean colour of cell (x, y), with the picture cut into `across` by `down` cells.
static void average(const format_picture *image, int x, int y, int across, int down, int rgb[3]) {
  int64_t left = (int64_t)x * image->width / across, top = (int64_t)y * image->height / down;
  int64_t right = (x + 1L) * image->width / across, bottom = (y + 1L) * image->height / down;
  right += right == left, bottom += bottom == top;
  int64_t sum[3] = {0};
  for (int64_t row = top; row < bottom; row++)
    for (int64_t column = left; column < right; column++)
      for (int c = 0; c < 3; c++)
        sum[c] += image->pixels[(row * image->width + column) * image->channels + c];
  for (int c = 0; c < 3; c++) rgb[c] = (int)(sum[c] / ((right - left) * (bottom - top)));
}

// A character is about twice as tall as it is wide, so it shows two pixels.
void format_picture_draw(const format_picture *image, int columns, int rows, bool color,
                         base_text *out) {
  enum { SMALLEST_SIDE = 16 };
  static const char shades[] = " .:-=+*#%@";
  double scale = fmax(1, floor(SMALLEST_SIDE / fmax(image->width, image->height)));
  scale = fmin(scale, fmin((double)columns / image->width, 2.0 * rows / image->height));
  int across = (int)fmax(1, round(image->width * scale));
  int down = (int)fmax(1, round(image->height * scale / 2));
  for (int y = 0; y < down; y++) {
    for (int x = 0; x < across; x++) {
      int upper[3], lower[3];
      average(image, x, 2 * y, across, 2 * down, upper);
      average(image, x, 2 * y + 1, across, 2 * down, lower);
      int light = 2 * (upper[0] + lower[0]) + 7 * (upper[1] + lower[1]) + upper[2] + lower[2];
      if (color)
        base_text_printf(out, "\033[38;2;%d;%d;%d;48;2;%d;%d;%dm▀", upper[0], upper[1], upper[2],
                         lower[0], lower[1], lower[2]);
      else
        base_text_add_bytes(out, &shades[light * (sizeof shades - 1) / (20UL * 256)], 1);
    }
    base_text_add(out, color ? "\033[0m\n" : "\n");
  }
}
