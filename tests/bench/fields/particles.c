// The kernels of particles.lua as one would write them for a CPU.
#include "../cpu/rival.h"

#include <math.h>

static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a > b ? a : b; }

static int wrap(int at, int n) {
  int rest = at % n;
  return rest < 0 ? rest + n : rest;
}

static void deposit(const float (*restrict pos)[3], const float *restrict mass, float *grid,
                    float spacing, int count, int n) {
#pragma omp parallel for
  for (int p = 0; p < count; p++) {
    int at[3][2];
    float share[3][2];
    for (int axis = 0; axis < 3; axis++) {
      float x = pos[p][axis] / spacing, cell = floorf(x);
      at[axis][0] = wrap((int)cell, n);
      at[axis][1] = wrap((int)cell + 1, n);
      share[axis][0] = 1 - (x - cell);
      share[axis][1] = x - cell;
    }
    for (int k = 0; k < 2; k++) {
      for (int j = 0; j < 2; j++) {
        for (int i = 0; i < 2; i++) {
          float part = mass[p] * (share[0][i] * share[1][j] * share[2][k]);
#pragma omp atomic
          grid[(at[2][k] * n + at[1][j]) * n + at[0][i]] += part;
        }
      }
    }
  }
}

static void density(const float (*restrict pos)[3], const int *restrict starts, float *restrict out,
                    float radius, int n, int count) {
#pragma omp parallel for
  for (int p = 0; p < count; p++) {
    float x = pos[p][0], y = pos[p][1], z = pos[p][2], sum = 0;
    int cx = (int)floorf(x / radius), cy = (int)floorf(y / radius), cz = (int)floorf(z / radius);
    for (int k = max(cz - 1, 0); k <= min(cz + 1, n - 1); k++) {
      for (int j = max(cy - 1, 0); j <= min(cy + 1, n - 1); j++) {
        for (int i = max(cx - 1, 0); i <= min(cx + 1, n - 1); i++) {
          int cell = (k * n + j) * n + i;
          for (int q = starts[cell]; q < starts[cell + 1]; q++) {
            float dx = pos[q][0] - x, dy = pos[q][1] - y, dz = pos[q][2] - z;
            float gap = radius * radius - (dx * dx + dy * dy + dz * dz);
            if (gap > 0) sum += gap * gap * gap;
          }
        }
      }
    }
    out[p] = sum;
  }
}

void rival_run(const rival_job *job) {
  const rival_arg *a = job->args;
  if (rival_is(job, "deposit"))
    deposit(a[0].data, a[1].data, a[2].data, a[3].number, a[4].integer, a[5].integer);
  else if (rival_is(job, "density"))
    density(a[0].data, a[1].data, a[2].data, a[3].number, a[4].integer, a[5].integer);
  else
    rival_fail("no such kernel");
}
