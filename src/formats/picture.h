// Buffers as pictures: colours for their elements, PNG files, and text for a terminal.
#ifndef FORMATS_PICTURE_H
#define FORMATS_PICTURE_H

#include "runtime/runtime.h"

#include <stdio.h>

// In the order of format_colormap_names, after FORMAT_COLORMAP_AUTO.
typedef enum {
  FORMAT_COLORMAP_AUTO = -1, // grey for u8 and bool, otherwise viridis
  FORMAT_COLORMAP_GRAY,
  FORMAT_COLORMAP_VIRIDIS,
  FORMAT_COLORMAP_HEAT,
} format_colormap;

extern const char *const format_colormap_names[];

typedef struct {
  double min, max; // the values at the two ends of the scale; NaN leaves the choice to the data
  format_colormap colormap;
  bool clipped_16_bits; // set by painting, if u16 colours passed a `max` that was left open
} format_picture_style;

// Fails unless the view can be a picture: height x width, or that x 1 to 4 channels, which are
// grey, grey and alpha, RGB or RGBA; a vector's parts are channels too. It reads and allocates
// nothing. `is_exact` asks whether
// format_png_write_exact takes it.
//
// The functions below take only a view that has passed, and is dense or within the host's reach.
bool format_picture_check(const rt_view *view, bool is_exact, base_error *error);

static inline int format_picture_depth(const rt_view *view) {
  if (view->compound) return view->compound->field_count;
  return view->rank == 2 ? 1 : (int)view->shape[2];
}

// `pixels` is from malloc: rows from the top, each pixel 2 bytes of grey and alpha, 3 of RGB or 4
// of RGBA.
typedef struct {
  int width, height, channels;
  uint8_t *pixels;
} format_picture;

// The most characters to use, and whether in 24-bit colour or as plain ASCII.
typedef struct {
  int columns, rows;
  bool color;
} format_canvas;

// Colours every pixel. The caller frees them.
bool format_picture_render(const rt_view *view, format_picture_style *style, format_picture *image,
                           base_error *error);

// Appends the picture, shrunk to fit. Its memory does not grow with the view, and it fails with
// BASE_INTERRUPTED soon after `stop` is set.
bool format_picture_draw(const rt_view *view, format_picture_style *style, format_canvas canvas,
                         const atomic_bool *stop, base_text *out, base_error *error);

bool format_picture_write_png(const format_picture *image, FILE *file, base_error *error);
// Writes the elements as the samples, so that reading the file gives them back.
bool format_png_write_exact(const rt_view *view, FILE *file, base_error *error);

#endif
