// Range analysis: an interval for each integer and boolean, and linear relations between them.
// It may say that a value can be what it never is, and never the reverse. In code that cannot be
// reached it may say anything.
#ifndef COMPILER_OPT_RANGE_H
#define COMPILER_OPT_RANGE_H

#include "compiler/opt/pass.h"

typedef struct {
  int64_t low, high;
} range;

enum { RANGE_MAX_TERMS = 6 };

// Multiples of values, and a constant.
typedef struct {
  int64_t constant;
  int count;
  struct {
    int id, factor;
  } terms[RANGE_MAX_TERMS]; // the latest value first
} range_sum;

// A relation, as a bound on one of its values.
typedef struct range_bound {
  const range_sum *relation; // it is not negative
  int factor;                // of the value whose list this is in
  const ir_value *origin;    // the value whose operation implies it, or NULL if a test does
  const struct range_bound *next;
} range_bound;

typedef struct range_undo range_undo;

typedef struct {
  const ir_value *value;
  range now;                    // at the place that the walk has reached
  const range_bound *bounds[2]; // relations that bound it from above, and from below
  range incoming;               // of a phi: over the edges seen so far
  range assumed;                // of a loop's phi: over all its edges
  bool reached, looped;         // whether `incoming` and `assumed` are set
  bool exact;                   // arithmetic that did not wrap
  bool rose, fell;              // of a loop's phi: it may have done so in a turn
  int64_t start, stride; // of a loop's phi, unless the stride is 0: they differ by a multiple of it
  uint8_t zeros;         // how many of its lowest bits are surely 0
  uint8_t sizes, slack;  // see range_interval.c

  // Of a loop's phi: see range_loop.c.
  bool drifts;                  // whether `drift` is set
  range gain, drift;            // what one turn adds to it, and what all the turns so far do
  const ir_value *clock;        // NULL, or another phi, which rises in each turn. Neither wraps
  const range_sum *ceiling;     // NULL, or it is at most the greater of this and its first value
  const ir_value *gained_since; // of any value: it is this phi and `gained`
  range gained;
} range_info;

typedef struct range_state range_state;

// Sees each value that can be reached, with its operands resolved and what is known just before
// it. It may rewrite or replace the value and insert others before it, and must call
// range_define on those that it inserts.
typedef void (*range_visitor)(range_state *state, ir_value *value, void *context);

struct range_state {
  ir_kernel *kernel;
  range_info *infos; // by value id
  uint32_t capacity;
  range_undo *log;
  int log_count;
  uint32_t log_capacity;
  const ir_value *origin; // of the relations that are being learnt
  bool changed;           // the walk or its visitor changed the kernel
};

// Analyses a clean kernel, and makes constant the conditions of branches that go one way only.
// Afterwards each value has the range that holds wherever it is computed.
range_state *range_walk(ir_kernel *kernel, range_visitor visit, void *context);

// The pointer lasts until the next call that names a value which the analysis has not yet seen.
range_info *range_info_of(range_state *state, const ir_value *value);
range range_of(range_state *state, const ir_value *value);

// A value's `zeros`, and what they should be, given those of its operands.
int range_zeros(range_state *state, const ir_value *value);
int range_find_zeros(range_state *state, const ir_value *value);

// The part of a range from the first to the last number in it that a value can land on.
range range_snap(const range_info *info, range all);

// Works out a value's range from its operands, and the relations that its operation implies.
void range_define(range_state *state, ir_value *value);

// The part of that which applies its `promise`.
void range_keep_promise(range_state *state, ir_value *value);

// Whether a + offset <= b here, with no wrapping.
bool range_proves(range_state *state, const ir_value *a, int64_t offset, const ir_value *b);
bool range_proves_nonnegative(range_state *state, const ir_value *value);
// The same of scale * a + offset <= b_scale * b.
bool range_proves_scaled(range_state *state, int64_t scale, const ir_value *a, int64_t offset,
                         int64_t b_scale, const ir_value *b);

// Sets `out` to b_scale * b - scale * a - offset, looking through arithmetic that does not wrap. A
// missing `a` is 0. Returns false if that is too long a sum.
bool range_difference(range_state *state, range_sum *out, int64_t scale, const ir_value *a,
                      int64_t offset, int64_t b_scale, const ir_value *b);

// These set `out` to scale * value in the same way; to m * a + n * b; and to a sum with another in
// place of the value of its term `at`. They too return false if that is too long, or too large.
bool range_expand(range_state *state, range_sum *out, int64_t scale, const ir_value *value);
bool range_combine(range_sum *out, int64_t m, const range_sum *a, int64_t n, const range_sum *b);
bool range_substitute(range_sum *out, const range_sum *sum, int at, const range_sum *by);

// As range_expand, but what would be too long stays one term. It fails only for -INT64_MIN.
bool range_as_sum(range_state *state, range_sum *out, int sign, const ir_value *value);

static inline const ir_value *range_term(const range_state *state, const range_sum *sum, int at) {
  return state->infos[sum->terms[at].id].value;
}

// What the intervals of its terms allow a sum to be, clamped.
range range_of_sum(const range_state *state, const range_sum *of);

// Whether a sum is not negative here. The second also tries each case of the choices in it.
bool range_holds(const range_state *state, const range_sum *goal);
bool range_holds_by_cases(range_state *state, const range_sum *goal);

// range_choice.c: a value is at most (or else at least) one of so many cases, unless that is 0.
// range_assume_case learns what makes it that one, and gives it as range_expand does.
int range_count_cases(range_state *state, const ir_value *value, bool greatest);
bool range_assume_case(range_state *state, const ir_value *value, int index, range_sum *out);

// range_loop.c, for the walk. Drifts are found once the ranges of a loop's phis have settled, inner
// loops first, and a ceiling at the back edge. The others apply them at the loop's head.
void range_find_drifts(range_state *state, const ir_block *header);
bool range_wants_ceiling(range_state *state, const ir_value *phi);
void range_find_ceiling(range_state *state, const ir_value *phi, const ir_value *next);
void range_limit_drift(range_state *state, const ir_value *phi, const ir_value *first);
void range_relate_phis(range_state *state, const ir_block *header);

// A counter's first value and the limit that the test at its loop's head sets it, in order.
typedef struct {
  const ir_value *low, *high;
  bool is_open; // the loop stops at the limit, and not past it
} range_course;

bool range_find_course(range_state *state, const ir_value *phi, range_course *course);

// Sets `out` to a loop's phi less its first value.
bool range_progress(range_state *state, range_sum *out, const ir_value *phi);

// Notes in a division what pass_divide needs to know of its operands. It ignores other values.
void range_note_division(range_state *state, ir_value *value);

// The measure that a value is, or -1.
int range_measure(const ir_kernel *kernel, const ir_value *value);

// These learn that a condition has a truth, that an edge was taken, that a sum is not negative,
// that a + offset <= b, that scale * a + offset <= b_scale * b, and that a value is within bounds.
// range_forget goes back to a `log_count`.
void range_assume(range_state *state, const ir_value *condition, bool truth);
void range_assume_edge(range_state *state, const ir_block *from, const ir_block *to);
void range_learn(range_state *state, const range_sum *relation);
void range_assume_order(range_state *state, const ir_value *a, int64_t offset, const ir_value *b);
void range_relate(range_state *state, int64_t scale, const ir_value *a, int64_t offset,
                  int64_t b_scale, const ir_value *b);
void range_refine(range_state *state, const ir_value *value, range bounds);
void range_forget(range_state *state, int log_count);

// The x for which factor * x + constant >= 0, or more.
range range_solve(int64_t factor, int64_t constant);

// Applies ADD, SUB or MUL to intervals. If it may wrap, it clamps the result and returns false.
bool range_arithmetic(ir_op op, range a, range b, range *result);

// The first is what the facts say of a leaf. The second adds the premises on it alone.
range range_by_facts(const ir_kernel *kernel, const ir_value *leaf);
range range_of_leaf(const ir_kernel *kernel, const ir_value *leaf);
range range_of_type(ir_type type);

// Whether a pointer's buffer, or each that it may be, has fewer than COMPILER_SMALL elements.
bool range_is_small(const ir_kernel *kernel, const ir_value *pointer);

static inline bool range_tracks(ir_type type) { return type == IR_BOOL || ir_is_integer(type); }
static inline int64_t range_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t range_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t range_clamp(__int128 x) {
  return x < INT64_MIN ? INT64_MIN : x > INT64_MAX ? INT64_MAX : (int64_t)x;
}
static inline bool range_within(range inner, range outer) {
  return inner.low >= outer.low && inner.high <= outer.high;
}
static inline range range_join(range a, range b) {
  return (range){range_min(a.low, b.low), range_max(a.high, b.high)};
}

// Whether a premise is a bound on one measure.
static inline bool range_limits_one(const abi_premise *premise) {
  return premise->count == 1 && premise->terms[0].degree == 1 &&
         premise->terms[0].measures[0] < ABI_MEASURE_DERIVED;
}

// What both allow. If that is nothing, the code cannot be reached, and it is `a`.
static inline range range_meet(range a, range b) {
  range both = {range_max(a.low, b.low), range_min(a.high, b.high)};
  return both.low <= both.high ? both : a;
}

#endif
