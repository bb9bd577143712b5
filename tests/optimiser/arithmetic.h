// The IR's pure operations, written from their definitions in ops.def. Nothing here uses the
// product's folding or conversions, since the tests judge those by it.
#ifndef OPTIMISER_ARITHMETIC_H
#define OPTIMISER_ARITHMETIC_H

#include "compiler/ir/ir.h"

// A value at run time.
typedef struct {
  ir_type type;
  union {
    int64_t integer;         // in the range of its type; a boolean is 0 or 1
    double number;           // rounded to its type
    const ir_value *pointer; // a PARAM or an ADDRESS
  };
} scalar;

// Each wraps or rounds to the type.
scalar integer_of(ir_type type, __int128 integer);
scalar number_of(ir_type type, double number);

scalar constant_of(const ir_value *constant);

// What an element would hold once the value was stored in it. A u64 comes as an i64's bits.
int64_t element_integer(base_dtype dtype, int64_t integer);
double element_number(base_dtype dtype, double number);

// An integer's or a float's bits, with one pattern for every NaN.
uint64_t bits_of(scalar value);

// Applies an operation to `args`, which has three items whatever its count. Returns false if it is
// not pure, or if ops.def leaves it undefined for these operands.
bool evaluate(const ir_value *operation, const scalar *args, scalar *result);

#endif
