// The element types of buffers, and conversions between elements and Lua's two kinds of number.
#ifndef BASE_DTYPE_H
#define BASE_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

enum { BASE_MAX_RANK = 4 };

typedef enum {
  BASE_I8,
  BASE_U8,
  BASE_I16,
  BASE_U16,
  BASE_I32,
  BASE_U32,
  BASE_I64,
  BASE_U64,
  BASE_F16,
  BASE_BF16,
  BASE_F32,
  BASE_F64,
  BASE_DTYPE_COUNT
} base_dtype;

typedef struct {
  const char *name;   // "u8"
  const char *c_name; // the C type that stores it; f16 and bf16 are stored as their bits
  uint8_t size;
  bool is_float, is_signed;
} base_dtype_info;

extern const base_dtype_info base_dtypes[BASE_DTYPE_COUNT];

bool base_dtype_find(const char *name, base_dtype *out);

// Elements need no alignment. An integer store keeps the low bits; a float store rounds once,
// to nearest even. Each function takes only the types of its own kind.
int64_t base_load_integer(base_dtype type, const void *element);
double base_load_float(base_dtype type, const void *element);
void base_store_integer(base_dtype type, void *element, int64_t value);
void base_store_float(base_dtype type, void *element, double value);

// The casts, `mw.u8(x)` and the like: wrap an integer; truncate a float, saturating, with 0 for
// NaN; round a float to a float type.
int64_t base_wrap(base_dtype type, int64_t value);
int64_t base_truncate(base_dtype type, double value);
double base_round(base_dtype type, double value);

#endif
