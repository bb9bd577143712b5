// Products of matrices, on the pool's threads.
#ifndef DEVICES_CPU_PRODUCT_H
#define DEVICES_CPU_PRODUCT_H

#include "devices/cpu/blas.h"
#include "devices/cpu/launch.h"

// The least memory in which any product can run.
uint64_t cpu_product_least_bytes(void);

// Carries out an rt_backend's `multiply`.
bool cpu_product(cpu_workers *workers, cpu_blas *blas, const rt_launch *request, base_error *error);

#endif
