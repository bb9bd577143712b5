// The lockstep form: a block's threads go through the code together, as groups.
//
// The basic blocks are laid out once, each loop's together, and control sweeps through them. A
// value that is the same in all threads is a scalar, computed once. The others are computed by
// segments: loops over the block's rows, each with a loop over a row's lanes that the C compiler
// turns into vector code. A branch that threads disagree on splits the group in two masks, which
// run one after the other and merge where their paths do.
#ifndef COMPILER_EMIT_C_LOCKSTEP_H
#define COMPILER_EMIT_C_LOCKSTEP_H

#include "compiler/emit/c/cgen.h"

// How far a value may differ between the threads that compute it together. Analysis may only err
// toward the end of this list.
typedef enum { CGEN_UNIFORM, CGEN_BY_ROW, CGEN_VARYING } cgen_level;

typedef struct {
  cgen_level level;
  bool linear;    // in a full row, it is the first lane's value plus `stride` for each lane
  bool exact;     // and that sum does not wrap
  int64_t stride; // 0 unless the level is CGEN_VARYING
  int zeros;      // low bits known to be 0 in the first lane's value
  bool guessed;   // it is linear only in rows that pass a test, as most will: see cgen_is_guess
} cgen_spread;

typedef struct cgen_segment cgen_segment;

typedef struct {
  cgen_spread spread;
  int cost;      // if not 0, it is made again where it is needed, from this many values
  bool spilled;  // it has an array in the frame, with an element for each thread
  bool deferred; // a scalar check that a thread makes, after its own that come first
  bool guesses;  // making it for a full row takes the test of a guess
  cgen_segment *segment;
  int stamp; // the last stretch of code that defined it
} cgen_value;

typedef struct {
  bool quiet;           // nothing happens from here on, so a thread that arrives is done
  int place;            // in the layout
  int loop_end;         // for a header, the last place of its loop
  cgen_level joins;     // how threads may differ in the edge that they arrive by
  cgen_level contested; // and in whether they are here or waiting further on
  bool diverges;        // a header: threads may leave its loop on different turns
  bool *parts;          // by block: those that some threads of this branch may reach without others
  const ir_block *head; // the block whose group of threads this one shares
  bool flagged;         // some edge leaves word for it, instead of jumping to it
  cgen_segment *segments;
} cgen_block;

// A run of a block's values.
struct cgen_segment {
  cgen_segment *next;
  const ir_block *block;
  const ir_value *first, *end;
  enum {
    CGEN_PURE,   // lanes outside the group can run it harmlessly
    CGEN_VECTOR, // full rows run it as vectors, and the others a thread at a time
    CGEN_SCALAR,
    CGEN_MEETING, // one collective
  } kind;
  bool moves, tests; // it also sets the successors' phis; it finds who takes the branch
  bool guesses;      // even a full row may have to run another way
  int weight;        // how many operations its threads do
};

typedef struct {
  cgen *c;
  int width, rows;  // lanes in a row, and rows in a block
  bool regular;     // no row spans two values of y or z
  int pitch;        // elements in an array that has one for each thread
  bool interleaved; // the indices of per-thread arrays count in the block's array
  cgen_value *values;
  cgen_block *blocks;
  const ir_block **layout; // without the quiet blocks
  int length;

  // While code is written.
  const cgen_segment *segment;
  int stamp, labels;
  bool along_row;        // operands are in a lane loop that follows code for the first lane
  const ir_value *index; // that of the access being written
} lockstep;

static inline cgen_value *cgen_value_of(const lockstep *l, const ir_value *value) {
  return &l->values[value->id];
}
static inline cgen_block *cgen_block_of(const lockstep *l, const ir_block *block) {
  return &l->blocks[block->id];
}
static inline bool cgen_is_uniform(const lockstep *l, const ir_value *value) {
  return l->values[value->id].spread.level == CGEN_UNIFORM;
}

static inline int cgen_guessed_operand(const lockstep *l, const ir_value *guess) {
  return ir_has(guess, IR_COMMUTES) && cgen_is_uniform(l, guess->args[0]);
}

// A prefetch is placed as the load that it stands for would be.
static inline bool cgen_is_load(const ir_value *value) {
  return value->op == IR_LOAD || value->op == IR_PREFETCH;
}

// The only leaves that differ between the threads of a block.
static inline bool cgen_is_thread_query(const ir_value *value) {
  return value->op == IR_THREAD_IDX || value->op == IR_THREAD_NUMBER;
}

// cpu_divergence.c: lays out the blocks, and finds each value's spread and each block's group.
// It makes new tables, so it must be called again after any change to the IR.
void cgen_analyse(lockstep *l);

// Whether a use in `block` sees `value` as it was on different turns in different threads.
bool cgen_outlives_loop(const lockstep *l, const ir_value *value, const ir_block *block);

// cpu_spread.c: a value's spread, from those of its operands. The second is for a use in `block`.
cgen_spread cgen_find_spread(const lockstep *l, const ir_value *value);
cgen_spread cgen_spread_at(const lockstep *l, const ir_value *value, const ir_block *block);

// Whether it clamps, wraps or divides a global index by a scalar. That keeps the lanes in order in
// every row but those that cross an edge.
bool cgen_is_guess(const lockstep *l, const ir_value *value);

// cpu_prepare.c. The first keeps the IR's meaning. The second leaves IR that only this form runs.
void cgen_split_counters(lockstep *l);
void cgen_prepare(lockstep *l);

// cpu_unroll.c: it needs a plan, and leaves an analysis without one.
void cgen_unroll(lockstep *l);

// cpu_prefetch.c: it needs an analysis, and leaves that stale.
void cgen_add_prefetches(lockstep *l);

// cpu_plan.c: cuts the blocks into segments and places the values. Returns whether the form is
// likely to beat running each thread in turn.
bool cgen_plan(lockstep *l);

// Whether a value is for the segment's threads to compute, and not a scalar or made on demand.
bool cgen_is_threads_work(const lockstep *l, const ir_value *value);

// Whether a check can be made for a whole row by looking at its two ends.
bool cgen_checks_row(const lockstep *l, const ir_value *check);

// cpu_segment.c
void cgen_write_segment(lockstep *l, const cgen_segment *segment);
void cgen_write_operand(cgen *c, const ir_value *value);

// The name of the mw_group that runs a block.
const char *cgen_group(const lockstep *l, const ir_block *block);

// cpu_span.c: whether bounds over the whole block can be found for a condition or a check.
bool cgen_has_span(const lockstep *l, const ir_value *test);

// Sets `mw_verdict` to 1 if every thread of the block passes the checks, and else to -1.
void cgen_judge_checks(lockstep *l, const ir_value *const *checks, int count);

// Sets `mw_taken` to the threads that take the segment's branch, or else `mw_verdict` to -1.
void cgen_judge_branch(lockstep *l);

#endif
