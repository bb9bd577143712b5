// Turns a buffer's elements into pixels, and pixels into terminal text.
#include "formats/picture.h"

#include "formats/reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STOPS = 5, RUN_PIXELS = 1 << 14 };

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

static bool check_type(base_type type, bool is_exact, base_error *error) {
  base_dtype dtype = type.dtype;
  const char *name = base_type_name(type);
  const char *class_name = type.compound ? type.compound->class_name : NULL;
  if (type.compound && !(class_name && strncmp(class_name, "vec", 3) == 0))
    return base_fail(error, BASE_INVALID,
                     "a picture cannot be of %s; take a number or a vector with :field(name)",
                     name);
  if (is_exact && dtype != BASE_U8 && dtype != BASE_U16)
    return base_fail(error, BASE_INVALID,
                     "'exact' needs a buffer of u8 or u16, not %s; a .npy file keeps any type",
                     name);
  return base_dtypes[dtype].encoding != BASE_COMPLEX ||
         base_fail(error, BASE_INVALID,
                   "a picture cannot be of %s; take a real part of it, such as b:field(\"re\")",
                   name);
}

bool format_picture_check(const rt_view *view, bool is_exact, base_error *error) {
  if (!check_type(rt_view_type(view), is_exact, error)) return false;
  bool has_channels =
      !view->compound && view->rank == 3 && view->shape[2] >= 1 && view->shape[2] <= 4;
  if (view->rank != 2 && !has_channels) {
    char spelling[RT_VIEW_SPELLING];
    rt_view_spell(view, spelling);
    return base_fail(error, BASE_INVALID,
                     "a picture needs the shape (height, width)%s, and this is %s",
                     view->compound ? "" : " or (height, width, 1, 2, 3 or 4)", spelling);
  }
  for (int axis = 0; axis < 2; axis++)
    if (view->shape[axis] < 1 || view->shape[axis] > FORMAT_MAX_SIDE)
      return base_fail(error, BASE_INVALID, "a picture's sides must be from 1 to %d pixels",
                       FORMAT_MAX_SIDE);
  // Memory bounds the pixels of a view, unless it repeats them. An exact file has to load again.
  rt_extent extent = rt_view_extent(view);
  bool repeats = view->bytes > extent.high - extent.low;
  if (view->shape[0] * view->shape[1] <= FORMAT_MAX_PIXELS || !(repeats || is_exact)) return true;
  return base_fail(error, BASE_INVALID,
                   "a picture of %" PRId64 " x %" PRId64 " is past the limit of %d pixels",
                   view->shape[1], view->shape[0], FORMAT_MAX_PIXELS);
}

// Colours a view a run at a time. A run is up to RUN_PIXELS neighbours in one row.
typedef struct {
  const rt_view *view;
  base_dtype dtype;        // of each sample
  const atomic_bool *stop; // may be NULL
  int width, height;
  int depth, channels;        // the elements of a pixel, and the bytes that it is painted in
  format_picture_style scale; // with nothing left open
  bool *clipped;              // NULL unless clipping is to be reported
  size_t length;              // of the latest run, in pixels
  double *values;
  char *bytes;
  uint8_t *pixels;
} painter;

// Reads the run that starts at (x, y) into `values`.
static bool read_run(painter *p, int x, int y, base_error *error) {
  if (p->stop && *p->stop) return base_fail(error, BASE_INTERRUPTED, "interrupted");
  base_dtype dtype = p->dtype;
  p->length = p->width - x < RUN_PIXELS ? (size_t)(p->width - x) : RUN_PIXELS;
  size_t size = base_dtypes[dtype].size, count = p->length * p->depth;
  uint64_t offset = ((uint64_t)y * p->width + x) * p->depth * size;
  if (!rt_view_read(p->view, offset, p->bytes, count * size, error)) return false;
  for (size_t i = 0; i < count; i++) {
    if (base_dtypes[dtype].is_float) {
      p->values[i] = base_load_float(dtype, p->bytes + i * size);
    } else if (!base_dtypes[dtype].is_integer) {
      p->values[i] = p->bytes[i] != 0;
    } else {
      int64_t value = base_load_integer(dtype, p->bytes + i * size);
      p->values[i] = base_dtypes[dtype].is_signed ? (double)value : (double)(uint64_t)value;
    }
  }
  return true;
}

// Fills in what the style leaves open. Bytes, booleans and colours have fixed scales; other data
// spans its own finite values.
static bool settle_scale(painter *p, base_error *error) {
  format_picture_style *style = &p->scale;
  base_dtype dtype = p->dtype;
  bool is_grey = dtype == BASE_U8 || base_dtypes[dtype].encoding == BASE_BOOLEAN;
  if (style->colormap == FORMAT_COLORMAP_AUTO)
    style->colormap = is_grey ? FORMAT_COLORMAP_GRAY : FORMAT_COLORMAP_VIRIDIS;
  double low = 0, high = base_dtypes[dtype].is_integer ? 255 : 1;
  if (p->depth == 1 && !is_grey && (isnan(style->min) || isnan(style->max))) {
    low = INFINITY, high = -INFINITY;
    for (int y = 0; y < p->height; y++)
      for (int x = 0; x < p->width; x += RUN_PIXELS) {
        if (!read_run(p, x, y, error)) return false;
        for (size_t i = 0; i < p->length; i++)
          if (isfinite(p->values[i]))
            low = fmin(low, p->values[i]), high = fmax(high, p->values[i]);
      }
    if (low > high) low = high = 0;
  }
  if (isnan(style->min)) style->min = low;
  if (isnan(style->max)) style->max = high;
  return true;
}

// Call close_painter even if this fails.
static bool open_painter(painter *p, const rt_view *view, format_picture_style *style,
                         const atomic_bool *stop, base_error *error) {
  int depth = format_picture_depth(view);
  bool may_clip = view->dtype == BASE_U16 && depth > 1 && isnan(style->max);
  *p = (painter){.view = view,
                 .dtype = base_type_unit(rt_view_type(view)),
                 .stop = stop,
                 .width = (int)view->shape[1],
                 .height = (int)view->shape[0],
                 .depth = depth,
                 .channels = depth == 1 ? 3 : depth,
                 .scale = *style,
                 .clipped = may_clip ? &style->clipped_16_bits : NULL};
  size_t longest = p->width < RUN_PIXELS ? (size_t)p->width : RUN_PIXELS;
  p->values = calloc(longest * depth, sizeof *p->values);
  p->bytes = malloc(longest * depth * base_dtypes[p->dtype].size);
  p->pixels = calloc(longest, p->channels);
  return p->values && p->bytes && p->pixels ? settle_scale(p, error) : base_fail_memory(error);
}

static void close_painter(painter *p) {
  free(p->values);
  free(p->bytes);
  free(p->pixels);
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

// Paints the run that starts at (x, y) into `pixels`.
static bool paint_run(painter *p, int x, int y, base_error *error) {
  if (!read_run(p, x, y, error)) return false;
  for (size_t i = 0; i < p->length * p->depth; i++) {
    if (p->depth == 1)
      map_color(&p->scale, p->values[i], p->pixels + 3 * i);
    else
      p->pixels[i] = (uint8_t)(position(&p->scale, p->values[i]) * 255 + 0.5);
    if (p->clipped && p->values[i] > p->scale.max) *p->clipped = true;
  }
  return true;
}

static bool paint_whole(painter *p, format_picture *image, base_error *error) {
  uint8_t *next = malloc((size_t)p->width * p->height * p->channels);
  if (!next) return base_fail_memory(error);
  *image = (format_picture){p->width, p->height, p->channels, next};
  for (int y = 0; y < p->height; y++)
    for (int x = 0; x < p->width; x += RUN_PIXELS) {
      if (!paint_run(p, x, y, error)) {
        free(image->pixels);
        return false;
      }
      memcpy(next, p->pixels, p->length * p->channels);
      next += p->length * p->channels;
    }
  return true;
}

bool format_picture_render(const rt_view *view, format_picture_style *style, format_picture *image,
                           base_error *error) {
  painter p;
  bool ok = open_painter(&p, view, style, NULL, error) && paint_whole(&p, image, error);
  close_painter(&p);
  return ok;
}

// The pixels from `start` to before `end`, along one axis.
typedef struct {
  int start, end;
} interval;

// Part `index` of `length` pixels cut into `parts`. With too few pixels, neighbours share one.
static interval part_of(int length, int parts, int index) {
  int start = (int)((int64_t)index * length / parts), end = (int)((index + 1L) * length / parts);
  return (interval){start, end + (end == start)};
}

// Half of a character.
typedef struct {
  int64_t rgb[3];
} cell;

// Adds the latest run, which starts at `x`, to each of a row of cells that it meets.
static void add_run(const painter *p, int x, cell *cells, int across) {
  int step = p->channels > 2; // grey serves for all three colours; alpha is not shown
  for (int i = 0; i < across; i++) {
    interval columns = part_of(p->width, across, i);
    int start = columns.start > x ? columns.start - x : 0;
    for (int at = start; at < columns.end - x && at < (int)p->length; at++)
      for (int c = 0; c < 3; c++) cells[i].rgb[c] += p->pixels[at * p->channels + c * step];
  }
}

// Gives each of a row of cells the mean colour of its part of some rows of pixels.
static bool average(painter *p, interval rows, cell *cells, int across, base_error *error) {
  memset(cells, 0, across * sizeof *cells);
  for (int y = rows.start; y < rows.end; y++)
    for (int x = 0; x < p->width; x += RUN_PIXELS) {
      if (!paint_run(p, x, y, error)) return false;
      add_run(p, x, cells, across);
    }
  for (int i = 0; i < across; i++) {
    interval columns = part_of(p->width, across, i);
    int64_t count = (int64_t)(columns.end - columns.start) * (rows.end - rows.start);
    for (int c = 0; c < 3; c++) cells[i].rgb[c] /= count;
  }
  return true;
}

static void add_character(const int64_t upper[3], const int64_t lower[3], bool color,
                          base_text *out) {
  static const char shades[] = " .:-=+*#%@";
  int64_t light = 2 * (upper[0] + lower[0]) + 7 * (upper[1] + lower[1]) + upper[2] + lower[2];
  if (color)
    base_text_printf(out, "\033[38;2;%d;%d;%d;48;2;%d;%d;%dm▀", (int)upper[0], (int)upper[1],
                     (int)upper[2], (int)lower[0], (int)lower[1], (int)lower[2]);
  else
    base_text_add_bytes(out, &shades[light * (sizeof shades - 1) / (20UL * 256)], 1);
}

static bool draw_lines(painter *p, int across, int down, bool color, base_text *out,
                       base_error *error) {
  cell *upper = calloc(2 * (size_t)across, sizeof *upper);
  if (!upper) return base_fail_memory(error);
  cell *lower = upper + across;
  bool ok = true;
  for (int y = 0; ok && y < down; y++) {
    ok = average(p, part_of(p->height, 2 * down, 2 * y), upper, across, error) &&
         average(p, part_of(p->height, 2 * down, 2 * y + 1), lower, across, error);
    for (int x = 0; ok && x < across; x++) add_character(upper[x].rgb, lower[x].rgb, color, out);
    base_text_add(out, color ? "\033[0m\n" : "\n");
  }
  free(upper);
  return ok && (!out->failed || base_fail_memory(error));
}

// A character is about twice as tall as it is wide, so it shows two pixels.
bool format_picture_draw(const rt_view *view, format_picture_style *style, format_canvas canvas,
                         const atomic_bool *stop, base_text *out, base_error *error) {
  enum { SMALLEST_SIDE = 16 };
  double width = (double)view->shape[1], height = (double)view->shape[0];
  double scale = fmax(1, floor(SMALLEST_SIDE / fmax(width, height)));
  scale = fmin(scale, fmin(canvas.columns / width, 2.0 * canvas.rows / height));
  int across = (int)fmax(1, round(width * scale)), down = (int)fmax(1, round(height * scale / 2));
  // Along an axis that repeats one pixel, that pixel is the mean.
  rt_view distinct = *view;
  for (int axis = 0; axis < 2; axis++)
    if (view->strides[axis] == 0) rt_view_narrow(&distinct, axis, 0, 1, 1);
  painter p;
  bool ok = open_painter(&p, &distinct, style, stop, error) &&
            draw_lines(&p, across, down, canvas.color, out, error);
  close_painter(&p);
  return ok;
}
