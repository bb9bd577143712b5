// The kernels of sparse.lua as one would write them for a CPU.
#include "../cpu/rival.h"

static void gather(const float *restrict x, const int *restrict at, float *restrict y, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) y[i] = x[at[i]];
}

static void csr(const int *restrict starts, const int *restrict columns,
                const float *restrict values, const float *restrict x, float *restrict y, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int j = starts[i]; j < starts[i + 1]; j++) sum += values[j] * x[columns[j]];
    y[i] = sum;
  }
}

static void ell(const int *restrict columns, const double *restrict values,
                const double *restrict x, double *restrict y, int n, int width) {
#pragma omp parallel for
  for (int row = 0; row < n; row++) {
    double sum = 0;
    for (int k = 0; k < width; k++) {
      int column = columns[k * n + row];
      if (column > 0) sum += values[k * n + row] * x[column - 1];
    }
    y[row] = sum;
  }
}

void rival_run(const rival_job *job) {
  const rival_arg *a = job->args;
  if (rival_is(job, "gather"))
    gather(a[0].data, a[1].data, a[2].data, a[3].integer);
  else if (rival_is(job, "csr") || rival_is(job, "csr_warp"))
    csr(a[0].data, a[1].data, a[2].data, a[3].data, a[4].data, a[5].integer);
  else if (rival_is(job, "ell"))
    ell(a[0].data, a[1].data, a[2].data, a[3].data, a[4].integer, a[5].integer);
  else
    rival_fail("no such kernel");
}
