// The kernels of layers.lua as one would write them for a CPU.
#include "../cpu/rival.h"

#include <math.h>

#ifdef __FLT16_MAX__
__extension__ typedef _Float16 half;
#else
typedef __fp16 half;
#endif

enum { MOST_PAIRS = 128 };

static void gelu(const float *restrict x, const float *restrict bias, float *restrict y, int rows,
                 int n) {
#pragma omp parallel for
  for (int row = 0; row < rows; row++) {
    for (int j = 0; j < n; j++) {
      float v = x[row * n + j] + bias[j];
      y[row * n + j] = 0.5F * v * (1 + tanhf(0.79788456F * (v + 0.044715F * v * v * v)));
    }
  }
}

static void layer_norm(const float *restrict x, const float *restrict gain,
                       const float *restrict bias, float *restrict y, float epsilon, int rows,
                       int n) {
#pragma omp parallel for
  for (int row = 0; row < rows; row++) {
    const float *in = x + row * n;
    float sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum)
    for (int j = 0; j < n; j++) sum += in[j];
    float mean = sum / (float)n;
#pragma omp simd reduction(+ : squares)
    for (int j = 0; j < n; j++) squares += (in[j] - mean) * (in[j] - mean);
    float scale = 1 / sqrtf(squares / (float)n + epsilon);
    for (int j = 0; j < n; j++) y[row * n + j] = (in[j] - mean) * scale * gain[j] + bias[j];
  }
}

static void rms_norm(const half *restrict x, const half *restrict gain, half *restrict y,
                     float epsilon, int rows, int n) {
#pragma omp parallel for
  for (int row = 0; row < rows; row++) {
    const half *in = x + row * n;
    float squares = 0;
    for (int j = 0; j < n; j++) squares += (float)in[j] * (float)in[j];
    float scale = 1 / sqrtf(squares / (float)n + epsilon);
    for (int j = 0; j < n; j++) y[row * n + j] = (half)((float)in[j] * scale * (float)gain[j]);
  }
}

static void rotary(const float *restrict x, const int *restrict positions,
                   const float *restrict frequencies, float *restrict y, int tokens, int heads,
                   int pairs) {
#pragma omp parallel for
  for (int token = 0; token < tokens; token++) {
    float sine[MOST_PAIRS], cosine[MOST_PAIRS];
    for (int pair = 0; pair < pairs; pair++) {
      float angle = (float)positions[token] * frequencies[pair];
      sine[pair] = sinf(angle);
      cosine[pair] = cosf(angle);
    }
    for (int head = 0; head < heads; head++) {
      for (int pair = 0; pair < pairs; pair++) {
        int at = 2 * ((token * heads + head) * pairs + pair);
        float a = x[at], b = x[at + 1];
        y[at] = a * cosine[pair] - b * sine[pair];
        y[at + 1] = a * sine[pair] + b * cosine[pair];
      }
    }
  }
}

static void embedding_bag(const float *restrict vectors, const int *restrict starts,
                          const int *restrict words, float *restrict out, int bags, int features) {
#pragma omp parallel for
  for (int bag = 0; bag < bags; bag++) {
    float *sum = out + bag * features;
    int first = starts[bag], last = starts[bag + 1];
    for (int k = 0; k < features; k++) sum[k] = 0;
    for (int j = first; j < last; j++)
      for (int k = 0; k < features; k++) sum[k] += vectors[words[j] * features + k];
    for (int k = 0; k < features; k++) sum[k] /= (float)(last > first ? last - first : 1);
  }
}

static void max_pool(const float *restrict input, float *restrict output, int height, int width,
                     int count) {
  int out_height = (height + 1) / 2, out_width = (width + 1) / 2;
#pragma omp parallel for
  for (int plane = 0; plane < count / (out_height * out_width); plane++) {
    for (int oy = 0; oy < out_height; oy++) {
      for (int ox = 0; ox < out_width; ox++) {
        float most = -INFINITY;
        for (int ky = -1; ky <= 1; ky++) {
          for (int kx = -1; kx <= 1; kx++) {
            int y = 2 * oy + ky, x = 2 * ox + kx;
            if (y < 0 || y >= height || x < 0 || x >= width) continue;
            float value = input[(plane * height + y) * width + x];
            most = value > most ? value : most;
          }
        }
        output[(plane * out_height + oy) * out_width + ox] = most;
      }
    }
  }
}

void rival_run(const rival_job *job) {
  const rival_arg *a = job->args;
  if (rival_is(job, "gelu"))
    gelu(a[0].data, a[1].data, a[2].data, a[3].integer, a[4].integer);
  else if (rival_is(job, "layer_norm"))
    layer_norm(a[0].data, a[1].data, a[2].data, a[3].data, a[4].number, a[5].integer, a[6].integer);
  else if (rival_is(job, "rms_norm"))
    rms_norm(a[0].data, a[1].data, a[2].data, a[3].number, a[4].integer, a[5].integer);
  else if (rival_is(job, "rotary"))
    rotary(a[0].data, a[1].data, a[2].data, a[3].data, a[4].integer, a[5].integer, a[6].integer);
  else if (rival_is(job, "embedding_bag"))
    embedding_bag(a[0].data, a[1].data, a[2].data, a[3].data, a[4].integer, a[5].integer);
  else if (rival_is(job, "max_pool"))
    max_pool(a[0].data, a[1].data, a[2].integer, a[3].integer, a[4].integer);
  else
    rival_fail("no such kernel");
}
