// Intervals for floats, worked out when asked for. Like the integers' ranges, they may say that a
// value can be what it never is, and never the reverse.
#ifndef COMPILER_OPT_FLOAT_RANGE_H
#define COMPILER_OPT_FLOAT_RANGE_H

#include "compiler/opt/range.h"

typedef struct {
  double low, high;
  bool nan; // it may also be a NaN
} float_range;

// What a float can be in `block`, which range_walk has reached. It takes constant time.
float_range float_range_of(range_state *state, const ir_value *value, const ir_block *block);

// Learns that a TRUNCATE of `floor(x)` is below each integer that a test has shown x to be below.
void float_range_relate_floor(range_state *state, const ir_value *truncation);

// The rest are in rounding.c.

// Whether a value rounds a float to a whole one.
bool pass_is_rounding(const ir_value *value);

// The float of which a test asks whether it fits an i64, or NULL.
ir_value *pass_float_tested(const ir_value *test);

// Has a TRUNCATE promise a result within these bounds, which fit an i32.
void pass_bound_truncation(ir_value *truncation, double low, double high);

#endif
