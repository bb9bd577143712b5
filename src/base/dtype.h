// The element types of buffers, and conversions between elements and Lua's two kinds of number.
#ifndef BASE_DTYPE_H
#define BASE_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

enum { BASE_MAX_RANK = 6, BASE_MAX_ELEMENT_BYTES = 16 };

// Room for one element of any type.
typedef struct {
  uint64_t words[BASE_MAX_ELEMENT_BYTES / 8];
} base_element;

typedef enum {
#define DTYPE(id, ...) id,
#include "base/dtypes.def"
  BASE_DTYPE_COUNT,
  BASE_COMPOUND = BASE_DTYPE_COUNT // has fields, which a base_compound describes
} base_dtype;

// What an element's bits mean. With the size, it tells a type from every other.
typedef enum {
  BASE_SIGNED,
  BASE_UNSIGNED,
  BASE_IEEE_FLOAT,
  BASE_BRAIN_FLOAT,
  BASE_FINITE_FLOAT, // it has no infinities, and one NaN of each sign
  BASE_BOOLEAN,      // a byte: 0 is false, and any other is true
  BASE_COMPLEX,      // two IEEE floats, the real part first
  BASE_FIELDS,       // of BASE_COMPOUND, whose row has no size: ask base_type_size
} base_encoding;

// Code asks this table about a type, and never its name or its place in the list.
typedef struct {
  const char *name;   // "u8"
  const char *c_name; // the C type that stores it, or each part; small floats are their bits
  uint8_t size;
  bool is_integer, is_float, is_signed; // a boolean or a complex number is neither of the first two
  uint8_t fraction_bits, digits_shown;  // of a float, or of a complex number's parts
  base_encoding encoding;
} base_dtype_info;

extern const base_dtype_info base_dtypes[BASE_COMPOUND + 1];

// "i8 u8 i16 ...", for messages.
extern const char *const base_dtype_names;

bool base_dtype_find(const char *name, base_dtype *out);
bool base_dtype_with(base_encoding encoding, unsigned size, base_dtype *out);
// The type of each part of a complex number. Any other type is its own part.
base_dtype base_dtype_part(base_dtype type);

// Elements need no alignment. An integer store keeps the low bits; a float store rounds once,
// to nearest even, and saturates if it has one byte. Each takes only the types of its own kind.
int64_t base_load_integer(base_dtype type, const void *element);
double base_load_float(base_dtype type, const void *element);
void base_store_integer(base_dtype type, void *element, int64_t value);
void base_store_float(base_dtype type, void *element, double value);

// The casts, `mw.u8(x)` and the like: wrap an integer; truncate a float, saturating, with 0 for
// NaN; round a float to a float type.
int64_t base_wrap(base_dtype type, int64_t value);
int64_t base_truncate(base_dtype type, double value);
double base_round(base_dtype type, double value);

// An integer, rounded once to a float type. By way of a double it could be rounded twice.
double base_round_integer(base_dtype type, int64_t value);

// An inexact result gets an odd last bit, so that rounding it again gives what one rounding would.
float base_round_to_odd(int64_t value);

#endif
