// Batches: checks that follow one another in a block, and one test that stands for them all.
// They work on narrowed code.
#ifndef COMPILER_OPT_BATCH_H
#define COMPILER_OPT_BATCH_H

#include "compiler/opt/pass.h"

enum { BATCH_MAX_CHECKS = 32, BATCH_MAX_TERMS = 128 };
enum { BATCH_MAX_CONSTANT = 1 << 20 }; // so small that it cannot wrap a bad index into range

// That scale * base + offset is an index below `length`, for each offset from `least` to `most`.
// With no length, `base` is a boolean that is true.
typedef struct {
  ir_value *base, *length;
  int64_t scale, least, most;
  bool lets_negatives_by;
} batch_term;

// The terms all hold exactly when the checks all pass. Their operands come before the first check.
typedef struct {
  ir_value *checks[BATCH_MAX_CHECKS];
  batch_term terms[BATCH_MAX_CHECKS];
  int check_count, term_count;
} batch;

// Finds the longest batch that starts at a check. It may move pure values up to before that check.
void batch_find(const ir_kernel *kernel, ir_value *first, batch *found);

// Makes a term of a signed index and a length, if it has a 32-bit base and the length is small.
bool batch_split(const ir_kernel *kernel, ir_value *index, ir_value *length, batch_term *term);

// Makes the test that up to BATCH_MAX_TERMS terms all hold, ahead of `before` as ir_insert has it.
ir_value *batch_test(ir_kernel *kernel, ir_block *block, ir_value *before, const batch_term *terms,
                     int count);

// What values of an i32 a test keeps away when it has the given truth, if that is all that it does.
typedef enum { BATCH_NO_SENTINEL, BATCH_MINUS_ONE, BATCH_ANY_NEGATIVE } batch_sentinel;
batch_sentinel batch_sentinel_test(const ir_value *test, bool truth, const ir_value *value);

// Has a term hold of those values of its base too, where that is cheap.
void batch_excuse(const ir_kernel *kernel, batch_term *term, batch_sentinel sentinel);

// Makes a check fail unless `condition` is true, with the report that it had.
void batch_set_condition(ir_kernel *kernel, ir_value *check, ir_value *condition);

#endif
