// The kernels of images.lua as one would write them for a CPU.
#include "../cpu/rival.h"

#include <string.h>

typedef unsigned char byte;

static void grey(const byte *restrict rgb, byte *restrict out, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float r = rgb[3 * i], g = rgb[3 * i + 1], b = rgb[3 * i + 2];
    out[i] = (byte)(0.299F * r + 0.587F * g + 0.114F * b + 0.5F);
  }
}

static byte lesser(byte a, byte b) { return a < b ? a : b; }
static byte greater(byte a, byte b) { return a > b ? a : b; }
static byte least(byte a, byte b, byte c) { return lesser(lesser(a, b), c); }
static byte greatest(byte a, byte b, byte c) { return greater(greater(a, b), c); }
static byte middle(byte a, byte b, byte c) {
  return greater(lesser(a, b), lesser(greater(a, b), c));
}

static void median(const byte *restrict from, byte *restrict to, int height, int width) {
#pragma omp parallel for
  for (int y = 0; y < height; y++) {
    const byte *in = from + y * width;
    byte *out = to + y * width;
    if (y == 0 || y == height - 1) {
      memcpy(out, in, (size_t)width);
      continue;
    }
    out[0] = in[0];
    out[width - 1] = in[width - 1];
    for (int x = 1; x < width - 1; x++) {
      byte low[3], mid[3], high[3];
      for (int k = 0; k < 3; k++) {
        const byte *at = in + (k - 1) * width + x;
        low[k] = least(at[-1], at[0], at[1]);
        mid[k] = middle(at[-1], at[0], at[1]);
        high[k] = greatest(at[-1], at[0], at[1]);
      }
      out[x] = middle(greatest(low[0], low[1], low[2]), middle(mid[0], mid[1], mid[2]),
                      least(high[0], high[1], high[2]));
    }
  }
}

static int clamp(int at, int length) { return at < 0 ? 0 : at < length ? at : length - 1; }

static void resize(const float *restrict from, float *restrict to, int height, int width,
                   int to_height, int to_width) {
  float across = (float)width / (float)to_width, down = (float)height / (float)to_height;
#pragma omp parallel for
  for (int y = 0; y < to_height; y++) {
    float v = ((float)y + 0.5F) * down - 0.5F;
    if (v < 0) v = 0;
    int y0 = (int)v;
    float t = v - (float)y0;
    const float *upper = from + y0 * width, *lower = from + clamp(y0 + 1, height) * width;
    for (int x = 0; x < to_width; x++) {
      float u = ((float)x + 0.5F) * across - 0.5F;
      if (u < 0) u = 0;
      int x0 = (int)u, x1 = x0 + 1 < width ? x0 + 1 : width - 1;
      float s = u - (float)x0;
      float top = (1 - s) * upper[x0] + s * upper[x1], bottom = (1 - s) * lower[x0] + s * lower[x1];
      to[y * to_width + x] = (1 - t) * top + t * bottom;
    }
  }
}

static void box_blur(const float *restrict from, float *restrict to, int radius, int height,
                     int width) {
#pragma omp parallel for
  for (int y = 0; y < height; y++) {
    for (int x = 0; x < width; x++) {
      float sum = 0;
      for (int dy = -radius; dy <= radius; dy++) {
        const float *row = from + clamp(y + dy, height) * width;
        for (int dx = -radius; dx <= radius; dx++) sum += row[clamp(x + dx, width)];
      }
      to[y * width + x] = sum / (float)((2 * radius + 1) * (2 * radius + 1));
    }
  }
}

// Adds one channel's share to a row. The loop along x vectorises.
static void convolve_row(const float *restrict in, const float *restrict taps, float *restrict out,
                         int width) {
  for (int x = 0; x < width - 2; x++) {
    float sum = out[x];
    for (int ky = 0; ky < 3; ky++)
      for (int kx = 0; kx < 3; kx++) sum += in[ky * width + x + kx] * taps[ky * 3 + kx];
    out[x] = sum;
  }
}

static void convolve(const float *input, const float *weights, float *output, int channels,
                     int filters, int height, int width, int batch) {
#pragma omp parallel for collapse(2)
  for (int image = 0; image < batch; image++) {
    for (int filter = 0; filter < filters; filter++) {
      int pixels = (height - 2) * (width - 2);
      float *out = output + (image * filters + filter) * pixels;
      memset(out, 0, (size_t)pixels * sizeof *out);
      for (int c = 0; c < channels; c++)
        for (int y = 0; y < height - 2; y++)
          convolve_row(input + ((image * channels + c) * height + y) * width,
                       weights + (filter * channels + c) * 9, out + y * (width - 2), width);
    }
  }
}

void rival_run(const rival_job *job) {
  const rival_arg *a = job->args;
  if (rival_is(job, "grey"))
    grey(a[0].data, a[1].data, a[2].integer);
  else if (rival_is(job, "median"))
    median(a[0].data, a[1].data, a[2].integer, a[3].integer);
  else if (rival_is(job, "resize"))
    resize(a[0].data, a[1].data, a[2].integer, a[3].integer, a[4].integer, a[5].integer);
  else if (rival_is(job, "box_blur"))
    box_blur(a[0].data, a[1].data, a[2].integer, a[3].integer, a[4].integer);
  else if (rival_is(job, "convolve"))
    convolve(a[0].data, a[1].data, a[2].data, a[3].integer, a[4].integer, a[5].integer,
             a[6].integer, a[7].integer);
  else
    rival_fail("no such kernel");
}
