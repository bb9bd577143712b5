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
} format_picture_style;

// `pixels` is from malloc: rows from the top, each pixel 3 bytes of RGB or 4 of RGBA.
typedef struct {
  int width, height, channels;
  uint8_t *pixels;
} format_picture;

// Colours a view of height x width, or height x width x 1, 3 or 4. The caller frees the pixels.
bool format_picture_render(const rt_view *view, const format_picture_style *style,
                           format_picture *image, base_error *error);

bool format_picture_write_png(const format_picture *image, FILE *file, base_error *error);

// Appends the picture, shrunk to fit, in 24-bit colour or as plain ASCII.
void format_picture_draw(const format_picture *image, int columns, int rows, bool color,
                         base_text *out);

#endif
