// The C dialect's parts. A kernel becomes a function, `mw_block`, for one or both of two schedules:
// threads.c runs each thread in turn and can do anything; lockstep.c moves all threads together.
//
// In the generated code `mw_self` is the mw_task, `mw_frame` the block's memory, `mw_t` the
// thread's number in its block, and `mw_x`, `mw_y` and `mw_z` its indices. `mw_nothing` is a zero
// that the C compiler cannot see through.
#ifndef COMPILER_EMIT_C_CGEN_H
#define COMPILER_EMIT_C_CGEN_H

#include "compiler/emit/emit.h"

enum { CGEN_WARP = 32 };

typedef struct cgen cgen;

struct cgen {
  emitter *e;
  ir_kernel *kernel;
  int size[3], threads; // of a block, or of a strip; 0 in a pack's code for any block
  int strip_blocks;     // the blocks that a strip crosses, or 0
  int depth;            // of braces
  int written;          // schedules so far, which numbers the names of the next
  bool loops;
  const ir_value *index;   // that of the access being written
  int float_sums;          // the atomic ones that have been written
  bool *opaque;            // by id: see cgen_find_opaque
  const ir_value **pauses; // the values at which threads hand control to the device
  int pause_count;
  uint32_t pause_capacity;
  bool resumable; // the device runs one block at a time, and keeps its threads
  // Writes an operand that is neither a constant nor a query, tightly enough for any operator.
  void (*operand)(cgen *c, const ir_value *value);
  void *schedule;
};

// lower.c

// Leaves only what both schedules write: no vectors, no queries that the block's shape answers.
void cgen_lower(cgen *c);

// Fuses products into the sums that use them. It comes first, so that both schedules round alike.
void cgen_fuse(cgen *c);

// Puts a new value into `block`, ahead of `before`, or last if that is NULL.
ir_value *cgen_insert(cgen *c, ir_block *block, ir_value *before, ir_op op, ir_type type, int count,
                      ir_value *const *args);

// The same for one operand or two (`b` may be NULL), at the block's end.
static inline ir_value *cgen_append(cgen *c, ir_block *block, ir_op op, ir_type type, ir_value *a,
                                    ir_value *b) {
  return cgen_insert(c, block, NULL, op, type, b ? 2 : 1, (ir_value *[]){a, b});
}

// loops.c

// Whether other threads could have a say in when a loop ends.
bool cgen_may_wait(const cgen *c, const ir_block *header);

// The keyword for a block's branch, if its first edge is a jump. At the head of a loop along a
// tile, it tells the C compiler that the turns are independent.
const char *cgen_branch_word(const cgen *c, const ir_block *block);

// Whether a loop needs no look at the stop flag: it is innermost, and its turns are few.
bool cgen_is_brief(const cgen *c, const ir_block *header);

// Whether an index gains the same few elements on each turn of a loop.
bool cgen_advances(const ir_value *index, const ir_block *header);

// Whether a loop is innermost, does little on a turn, and ends at the latest when a buffer does.
bool cgen_streams(const cgen *c, const ir_block *header);

// opaque.c: finds the parts of indices that may be truth values. The expression that makes one must
// be followed by its suffix, which is empty for other values.
void cgen_find_opaque(cgen *c);
const char *cgen_opaque_suffix(const cgen *c, const ir_value *value);

// strip.c: if it helps, makes `mw_block` run a strip of threads in place of a block.
void cgen_make_strips(cgen *c);

// statements.c

// Writes code, indenting each line by its braces. Besides %d and %s, the format takes these, each
// with an ir_value: %v the operand, %n its name, %t its type, and %e the expression that makes it.
void cgen_write(cgen *c, const char *format, ...);

// The emitter's `operand`.
void cgen_write_any_operand(emitter *e, const ir_value *value, int precedence);

// Writes a value that is not a phi, a collective or a poll. With `declare`, its result is a new
// variable. A check that fails returns from `mw_block`.
void cgen_statement(cgen *c, const ir_value *value, bool declare);

// Writes the statement that reports a check as failed, and returns.
void cgen_write_fault(cgen *c, const ir_value *check);

// Writes the expression for the lane that a shuffle reads.
void cgen_source_lane(cgen *c, const ir_value *shuffle);

// A reduction's mw_combination, without its prefix; and a scan's result as an mw_scan_result.
const char *cgen_combination(const ir_value *reduction);
const char *cgen_scan_result(int result);

// Whether a collective's last operand is a mask of lanes.
static inline bool cgen_has_mask(const ir_value *collective) {
  return collective->count > (collective->op == IR_REDUCE ? 1 : 0);
}

// A scalar type as an mw_type, and as a member of mw_value.
const char *cgen_type_tag(ir_type type);
const char *cgen_member(ir_type type);

// program.c: these write the structure that `mw_frame` points to, up to the members that a schedule
// adds, and then the rest of it and the head of `mw_block`. `thread` is an expression for the
// number of the current thread.
void cgen_open_frame(cgen *c);
void cgen_open_block(cgen *c, const char *thread);

// threads.c: it leaves the IR as it is.
void cgen_write_threads(cgen *c);

#endif
