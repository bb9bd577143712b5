// OpenBLAS, where it is installed, as one more way to multiply a piece on the calling thread.
#ifndef DEVICES_CPU_BLAS_H
#define DEVICES_CPU_BLAS_H

#include "base/dtype.h"
#include "devices/cpu/multiply.h"
#include "toolchain/library.h"

// It starts as zeros.
typedef struct {
  bool owns_process; // nothing else here will want the library's threads
  bool has_searched;
  void *library;    // NULL if none is used
  bool has_longs;   // its sizes have 64 bits
  int most_callers; // the threads that it has room for at once
  struct cpu_blas_calls {
    void (*sgemm)(void), (*dgemm)(void); // their types depend on `has_longs`
    const char *(*config)(void), *(*core)(void);
    int (*parallel)(void), (*threads)(void);
    void (*set_threads)(int);
  } calls;
  struct cpu_openmp_calls { // NULL unless its threads are OpenMP's
    int (*threads)(void);
    void (*set_threads)(int);
  } openmp;
  char news[TC_PATH_SIZE + 256]; // what is used, or why nothing is
} cpu_blas;

// Whether there is a library to use. The first call looks for it, and sets `news`.
bool cpu_blas_find(cpu_blas *blas);
void cpu_blas_close(cpu_blas *blas);

// Whether its strides are of the kind that a BLAS takes.
bool cpu_blas_takes(const cpu_piece *piece);

// Keeps the library from using its own threads, until it is given back what this returns.
int cpu_blas_borrow(const cpu_blas *blas);
void cpu_blas_give_back(const cpu_blas *blas, int threads);

// For a part of a piece that it takes, with sizes under 2^31. Many threads may call it at once.
void cpu_blas_multiply(const cpu_blas *blas, base_dtype dtype, const cpu_piece *piece);

#endif
