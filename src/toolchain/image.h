// What can be read from a module's bytes without a driver.
#ifndef TOOLCHAIN_IMAGE_H
#define TOOLCHAIN_IMAGE_H

#include "base/array.h"
#include "base/text.h"

#include <stdint.h>

typedef enum { TC_IMAGE_PTX, TC_IMAGE_CUBIN, TC_IMAGE_FATBIN } tc_image_kind;

tc_image_kind tc_image_kind_of(const void *bytes, size_t size);

// The driver is never told an image's size and trusts its header, so a cut file must stop here.
bool tc_image_check(const void *bytes, size_t size, base_error *error);

// Appends the symbols of the kernels in PTX text, with a newline after each.
void tc_ptx_kernels(const char *ptx, base_text *symbols);

// A kernel parameter as its code stores it.
typedef struct {
  enum { TC_SLOT_BITS, TC_SLOT_INTEGER, TC_SLOT_FLOAT, TC_SLOT_ARRAY } kind;
  uint32_t size;
} tc_slot;

typedef BASE_ARRAY(tc_slot) tc_slots;

bool tc_ptx_has_kernel(const char *ptx, const char *symbol);

// Appends a slot for each parameter of the kernel `symbol`, if any. False if out of memory.
bool tc_ptx_slots(const char *ptx, const char *symbol, tc_slots *slots);

#endif
