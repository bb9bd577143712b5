// What can be read from a module's bytes without a driver.
#ifndef CUDA_IMAGE_H
#define CUDA_IMAGE_H

#include "base/text.h"

#include <stdint.h>

typedef enum { CUDA_IMAGE_PTX, CUDA_IMAGE_CUBIN, CUDA_IMAGE_FATBIN } cuda_image_kind;

cuda_image_kind cuda_image_kind_of(const void *bytes, size_t size);

// The driver is never told an image's size and trusts its header, so a cut file must stop here.
bool cuda_image_check(const void *bytes, size_t size, base_error *error);

// Each appends names from PTX text, a newline after each: its kernels, or the variables that it
// defines in global and constant memory, apart from the compiler's own.
void cuda_ptx_kernels(const char *ptx, base_text *symbols);
void cuda_ptx_variables(const char *ptx, base_text *symbols);

// Whether `symbol` occurs anywhere but in its declaration. It may wrongly say yes.
bool cuda_ptx_uses(const char *ptx, const char *symbol);

// A kernel parameter as its code stores it.
typedef struct {
  enum { CUDA_SLOT_BITS, CUDA_SLOT_INTEGER, CUDA_SLOT_FLOAT, CUDA_SLOT_ARRAY } kind;
  uint32_t size;
} cuda_slot;

// Appends a cuda_slot for each parameter of the kernel `symbol`; false if there is no such kernel.
bool cuda_ptx_slots(const char *ptx, const char *symbol, base_text *slots);

#endif
