// A stand-in for OpenBLAS, which claims to be what its environment says. It multiplies nothing:
// each element of a result becomes minus the number of threads that it was allowed, so that a test
// can tell who made a product, and how.
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static int threads;

static const char *setting(const char *name, const char *usual) {
  return getenv(name) ? getenv(name) : usual;
}

__attribute__((constructor)) static void start(void) {
  cpu_set_t cores;
  threads = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 0;
  fprintf(stderr, "loaded with %d\n", threads);
}

const char *openblas_get_config(void) {
  return setting("BLAS_CONFIG", "OpenBLAS 0.3.30 DYNAMIC_ARCH MAX_THREADS=64");
}

const char *openblas_get_corename(void) { return setting("BLAS_CORE", "SkylakeX"); }
int openblas_get_parallel(void) { return *setting("BLAS_PARALLEL", "1") - '0'; }
int openblas_get_num_threads(void) { return threads; }
void openblas_set_num_threads(int count) { threads = count; }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GEMM(name, real)                                                                           \
  void name(int order, int a_form, int b_form, int rows, int columns, int inner, real alpha,       \
            const real *a, int a_pitch, const real *b, int b_pitch, real beta, real *out,          \
            int pitch) {                                                                           \
    (void)order, (void)a_form, (void)b_form, (void)inner, (void)alpha, (void)beta;                 \
    (void)a, (void)a_pitch, (void)b, (void)b_pitch;                                                \
    for (int y = 0; y < rows; y++)                                                                 \
      for (int x = 0; x < columns; x++) out[y * pitch + x] = (real)(-threads);                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

GEMM(cblas_sgemm, float)
GEMM(cblas_dgemm, double)
