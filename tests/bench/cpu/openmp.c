// The kernels as one would write them for a CPU: plain loops, the outer one shared by OpenMP.
#include "rival.h"

#include <math.h>
#include <string.h>

static void saxpy(float a, const float *restrict x, float *restrict y, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) y[i] = a * x[i] + y[i];
}

static void reduce(const float *restrict x, float *restrict sums, int n) {
  enum { RUN = 256 };
#pragma omp parallel for
  for (int first = 0; first < n; first += RUN) {
    int last = first + RUN < n ? first + RUN : n;
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = first; i < last; i++) sum += x[i];
    sums[first / RUN] = sum;
  }
}

static void stencil(const float *restrict from, float *restrict to, int height, int width) {
#pragma omp parallel for
  for (int y = 1; y < height - 1; y++) {
    for (int x = 1; x < width - 1; x++) {
      int at = y * width + x;
      float around = from[at - 1] + from[at + 1] + from[at - width] + from[at + width];
      to[at] = 0.2F * (from[at] + around);
    }
  }
}

static void transpose(const float *restrict from, float *restrict to, int height, int width) {
  enum { TILE = 32 };
#pragma omp parallel for
  for (int left = 0; left < width; left += TILE)
    for (int top = 0; top < height; top += TILE)
      for (int x = left; x < left + TILE && x < width; x++)
        for (int y = top; y < top + TILE && y < height; y++)
          to[x * height + y] = from[y * width + x];
}

// In the order i, k, j, whose inner loop vectorises.
static void matmul(const float *restrict a, const float *restrict b, float *restrict c, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) c[i * n + j] = 0;
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  }
}

static void histogram(const unsigned char *restrict bytes, unsigned *restrict counts, int n) {
#pragma omp parallel for reduction(+ : counts[:256])
  for (int i = 0; i < n; i++) counts[bytes[i]]++;
}

static void mandelbrot(int *image, int limit, int height, int width) {
#pragma omp parallel for schedule(dynamic)
  for (int y = 0; y < height; y++) {
    for (int x = 0; x < width; x++) {
      float cr = (float)x / (float)width * 3 - 2, ci = (float)y / (float)height * 2 - 1;
      float zr = 0, zi = 0;
      int n = 0;
      for (; n < limit && zr * zr + zi * zi <= 4; n++) {
        float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
      }
      image[y * width + x] = n;
    }
  }
}

static void nbody(const float (*restrict bodies)[4], float (*restrict pull)[3], int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; j++) {
      float dx = bodies[j][0] - bodies[i][0], dy = bodies[j][1] - bodies[i][1];
      float dz = bodies[j][2] - bodies[i][2];
      float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01F);
      float weight = bodies[j][3] * inverse * inverse * inverse;
      ax += dx * weight;
      ay += dy * weight;
      az += dz * weight;
    }
    pull[i][0] = ax;
    pull[i][1] = ay;
    pull[i][2] = az;
  }
}

void rival_run(const rival_job *job) {
  const rival_arg *a = job->args;
  if (rival_is(job, "saxpy"))
    saxpy(a[0].number, a[1].data, a[2].data, a[3].integer);
  else if (rival_is(job, "stencil"))
    stencil(a[0].data, a[1].data, a[2].integer, a[3].integer);
  else if (rival_is(job, "reduce"))
    reduce(a[0].data, a[1].data, a[2].integer);
  else if (rival_is(job, "transpose"))
    transpose(a[0].data, a[1].data, a[2].integer, a[3].integer);
  else if (rival_is(job, "histogram"))
    histogram(a[0].data, a[1].data, a[2].integer);
  else if (strstr(job->name, "matmul"))
    matmul(a[0].data, a[1].data, a[2].data, a[3].integer);
  else if (rival_is(job, "mandelbrot"))
    mandelbrot(a[0].data, a[1].integer, a[2].integer, a[3].integer);
  else if (rival_is(job, "nbody"))
    nbody(a[0].data, a[1].data, a[2].integer);
  else
    rival_fail("no such kernel");
}
