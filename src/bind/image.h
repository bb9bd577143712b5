// Buffers as pictures: colours for their elements, PNG files, and text for a terminal.
#ifndef BIND_IMAGE_H
#define BIND_IMAGE_H

#include "runtime/runtime.h"

#include <stdio.h>

// In the order of bind_colormap_names, after BIND_COLORMAP_AUTO.
typedef enum {
  BIND_COLORMAP_AUTO = -1, // grey for u8, otherwise viridis
  BIND_COLORMAP_GRAY,
  BIND_COLORMAP_VIRIDIS,
  BIND_COLORMAP_HEAT,
} bind_colormap;

extern const char *const bind_colormap_names[];

typedef struct {
  double min, max; // the values at the two ends of the scale; NaN leaves the choice to the data
  bind_colormap colormap;
} bind_image_style;

// `pixels` is from malloc: rows from the top, each pixel 3 bytes of RGB or 4 of RGBA.
typedef struct {
  int width, height, channels;
  uint8_t *pixels;
} bind_image;

// Colours a view of height x width, or height x width x 1, 3 or 4. The caller frees the pixels.
bool bind_image_render(const rt_view *view, const bind_image_style *style, bind_image *image,
                       base_error *error);

bool bind_image_write_png(const bind_image *image, FILE *file, base_error *error);

// Appends the picture, shrunk to fit, in 24-bit colour or as plain ASCII.
void bind_image_draw(const bind_image *image, int columns, int rows, bool color, base_text *out);

#endif
