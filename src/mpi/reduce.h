// Sums, minima and maxima across ranks, with the results that kernels give.
#ifndef MPI_REDUCE_H
#define MPI_REDUCE_H

#include "base/dtype.h"

#include <mpi.h>

typedef enum { REDUCE_SUM, REDUCE_MIN, REDUCE_MAX } reduce_kind;

// Whether the elements are combined by our own code, which cannot reach a GPU's memory.
bool reduce_needs_host(base_dtype type, reduce_kind kind);

// Collective, and in place. Booleans are never summed, and complex numbers are only summed.
void reduce_all(void *elements, int count, base_dtype type, reduce_kind kind, MPI_Comm comm);

#endif
