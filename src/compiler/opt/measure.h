// Polynomials in the measures of a launch, and the premises that are made of them. All of this
// needs a request that has measures.
#ifndef COMPILER_OPT_MEASURE_H
#define COMPILER_OPT_MEASURE_H

#include "compiler/opt/range.h"

// These return false if a polynomial would grow too long, or its numbers too large.
bool measure_add(abi_polynomial *to, int64_t times, const abi_polynomial *other);
bool measure_multiply(abi_polynomial *out, const abi_polynomial *a, const abi_polynomial *b);

static inline abi_polynomial measure_alone(int measure) {
  return (abi_polynomial){.count = 1, .terms = {{1, 1, {(uint16_t)measure}}}};
}

bool measure_equal(const abi_polynomial *a, const abi_polynomial *b);

// Whether sign * polynomial is surely not negative where the walk is.
bool measure_has_sign(range_state *state, int sign, const abi_polynomial *polynomial);

// Sets `out`, which may be an operand, to an operation's result. That is usually a new measure: a
// draft, which lasts until the next proposal begins. False if this launch gives it no value.
bool measure_derive(range_state *state, abi_derivation_op op, const abi_polynomial *a,
                    const abi_polynomial *b, abi_polynomial *out);

// Takes out of a premise the derived measures that it can do without where the walk is.
void measure_simplify(range_state *state, abi_premise *premise);

typedef struct {
  bool uses_grid;   // a block's index may be bounded by the grid
  bool is_thorough; // it also tries what is seldom needed
  bool was_hasty;   // it has passed over some of that
} measure_effort;

// measure_bound.c: a polynomial that a sum is at most, where the walk is. It may make drafts.
bool measure_bound(range_state *state, const range_sum *sum, measure_effort *effort,
                   abi_polynomial *out);

enum { MEASURE_MAX_PROPOSED = 8 };

// Premises that hold of this launch, and are of use only if all of them can be had.
typedef struct {
  abi_premise premises[MEASURE_MAX_PROPOSED];
  int count;
} measure_proposal;

void measure_begin_proposal(ir_kernel *kernel, measure_proposal *proposed);

// range_premise.c: adds what it takes, if anything, for a + offset <= b to follow where the walk
// is. A missing `a` is 0. False if no premise that holds of this launch will do.
bool measure_propose(range_state *state, measure_proposal *proposed, const ir_value *a,
                     int64_t offset, const ir_value *b);

// Makes them the kernel's, unless it has too many.
bool measure_adopt(ir_kernel *kernel, measure_proposal *proposed);

// Whether a + offset <= b where the walk is, having adopted a premise if that is what it takes. It
// needs no measures.
bool measure_ensure(range_state *state, const ir_value *a, int64_t offset, const ir_value *b);

// sizes.c: premises that keep arithmetic within 32 bits, for the visitor of a walk. It calls
// measure_limit_count on a value before it simplifies it, and measure_limit_size after.
typedef struct {
  uint8_t *wishes; // by id
  int count;
} measure_sizer;

measure_sizer measure_begin_sizes(ir_kernel *kernel);
void measure_limit_count(range_state *state, ir_value *value);
void measure_limit_size(range_state *state, const measure_sizer *sizer, ir_value *value);

#endif
