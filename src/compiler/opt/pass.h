// The optimiser's passes. Each keeps every result and every fault of the kernel. It takes a clean
// kernel, and returns whether it changed anything, in which case ir_clean must follow.
#ifndef COMPILER_OPT_PASS_H
#define COMPILER_OPT_PASS_H

#include "compiler/ir/ir.h"

// Runs the passes. It takes a clean kernel and leaves one.
void pass_optimise(ir_kernel *kernel);

// Users' tuning results are stored under the text that the first release made of their kernels, and
// that text is made again to look them up. It is never run, so it need not be fast. While this is
// true, nothing that a pass or an analysis has learnt since may apply. tests/released holds to it.
static inline bool pass_as_released(const ir_kernel *kernel) {
  return kernel->request->uncorrected;
}

// Applies algebraic identities, and reuses values and checks that were computed on every path.
bool pass_simplify(ir_kernel *kernel);

// Settles the distances between buffers, if the launch says that none overlap.
bool pass_distances(ir_kernel *kernel);

// Turns branches round a few pure values into selects, and chains of tests into one test.
bool pass_select(ir_kernel *kernel);

// Computes in f32 the choices among doubles that only end up rounded to f32.
bool pass_floats(ir_kernel *kernel);

// Uses the intervals of floats to cheapen their conversions to integers, and the checks of those.
// The second marks, by id, the doubles in `math.floor(i / n)`, which the first will do without
// unless those integers are huge.
bool pass_rounding(ir_kernel *kernel);
void pass_mark_quotients(const ir_kernel *kernel, bool *marks);

// Computes a rounded float in 32 bits, for the uses that cannot tell.
bool pass_saturate(ir_kernel *kernel);

// Leaves to the host the arithmetic on doubles that depends on nothing but the arguments. The
// second gives, by id, which values are known from those alone.
bool pass_formulas(ir_kernel *kernel);
bool *pass_find_formulas(ir_kernel *kernel);

// Has the host work out an integer, and returns the number of its step; or -1 if it cannot.
int pass_add_formula(ir_kernel *kernel, const ir_value *integer);

// Settles where a tile kernel's threads look for faults, and gives its producer code of its own.
// Returns false, leaving the kernel of no use, if there is a producer that cannot work apart.
bool pass_assign_roles(ir_kernel *kernel);
// Whether a kernel with tiles may write the memory that a pointer is to.
bool pass_may_change(const ir_kernel *kernel, const ir_value *pointer);

// Replaces each TILE by an offset, and settles the sizes of their arrays. It must come first.
bool pass_place_tiles(ir_kernel *kernel);

// Drops the checks and tests that ranges decide, and picks the cheapest division, shift and
// comparison that the operands' ranges allow. It takes premises that keep sizes' products small.
bool pass_prove(ir_kernel *kernel);

// Drops the checks that follow from premises about the launch's sizes, which the host then tests.
bool pass_premise(ir_kernel *kernel);

// Takes as premises that buffers which are indexed alike have one row length.
bool pass_shapes(ir_kernel *kernel);

// Takes as a premise the length of a short last axis.
bool pass_channels(ir_kernel *kernel);

// Writes out the loops of a few known turns.
bool pass_expand(ir_kernel *kernel);

// Removes the divisions of mw.index whose results are only multiplied together again.
bool pass_undivide(ir_kernel *kernel);

// Counts an iterator's loop by its results, where only those fit 32 bits.
bool pass_counters(ir_kernel *kernel);

// Drops the polls of loops that only count.
bool pass_polls(ir_kernel *kernel);

// Gives a loop a copy without index checks, taken when one test before it shows that all pass.
bool pass_version(ir_kernel *kernel);

// Rewrites // and % by a positive number as C's operators, or as comparisons alone. It uses what
// pass_narrow has noted, and must follow it at once.
bool pass_divide(ir_kernel *kernel);

// Rewrites indices so that those of neighbouring elements share their arithmetic.
bool pass_offsets(ir_kernel *kernel);

// Moves each load of a field down into the branch that uses it.
bool pass_sink(ir_kernel *kernel);

// Has the accesses to a compound element share one pointer, whose alignment is known.
bool pass_records(ir_kernel *kernel);

// Gives 32-bit types to the integers that fit them, or of which only the low bits matter.
bool pass_narrow(ir_kernel *kernel);

// Marks the loops that are `steady`, for pass_unroll. Only pass_narrow and pass_divide may use
// ranges in between.
bool pass_steady(ir_kernel *kernel);

// Unrolls the loops that still have checks, and tests the indices of several turns at once.
bool pass_unroll(ir_kernel *kernel);

// Takes out of a loop that has checks the loads and checks that are the same on every turn.
bool pass_invariants(ir_kernel *kernel);

// Makes one comparison of a test that an index is not negative and the test of its other end.
bool pass_guards(ir_kernel *kernel);

// Makes one comparison of a loop's test for a sentinel and the check of the same index.
bool pass_sentinels(ir_kernel *kernel);

// Leaves to the cold blocks the 64-bit arithmetic that only their checks need.
bool pass_shorten(ir_kernel *kernel);

// Has the accesses at one index share its offset in bytes, where checks come between them.
bool pass_addresses(ir_kernel *kernel);

// Makes one access of two to the 16-bit floats of an aligned word.
bool pass_neighbours(ir_kernel *kernel);

// Moves vectors of 16-bit floats as words, and computes on those where the result is the same. The
// second finishes that, once pass_simplify has found which words are equal.
bool pass_halves(ir_kernel *kernel);
bool pass_pairs(ir_kernel *kernel);

// Gives checks that are close together one test.
bool pass_merge(ir_kernel *kernel);

// Readies loops, none inside another, for ir_copy_blocks. It ends with the flow analysed.
void pass_close_loops(ir_kernel *kernel, ir_block *const *headers, int count);

// Adds to a block a phi of the type and name of `like`, with its operands left to be filled in.
ir_value *pass_new_phi(ir_kernel *kernel, ir_block *block, const ir_value *like);

// As pass_insert, but at the end of a block.
ir_value *pass_append(ir_kernel *kernel, ir_block *block, ir_op op, ir_type type, ir_value *a,
                      ir_value *b);

// Makes a value of one or two operands (`b` may be NULL) just before `at`, on its line.
ir_value *pass_insert(ir_kernel *kernel, ir_value *at, ir_op op, ir_type type, ir_value *a,
                      ir_value *b);

// An i64 as pass_offsets would have it. The new values go just before `at`.
ir_value *pass_regroup(ir_kernel *kernel, ir_value *at, ir_value *index);

// Makes a value into another operation, which has no more operands than it had.
void pass_rewrite(ir_value *value, ir_op op, ir_value *a, ir_value *b);

// Converts operand `index` of a value, where that operand is read.
void pass_convert_operand(ir_kernel *kernel, ir_value *value, int index, ir_type type);

// The blocks in preorder of the dominator tree, so that block->enter indexes them. In this order a
// block follows all its predecessors but those that loop back to it.
ir_block **pass_preorder(ir_kernel *kernel);

// The loop's next block in that order, or NULL after its last.
ir_block *pass_next_in_loop(ir_block *const *order, const ir_block *header, const ir_block *block);

bool pass_has_checks(const ir_kernel *kernel);

static inline bool pass_is_cold(const ir_block *block) {
  return block->cold || (block->loop && block->loop->cold);
}

// Whether nothing in the launch writes to what a pointer points into.
bool pass_is_read_only(const ir_kernel *kernel, const ir_value *pointer);

// Whether two pointers are surely into different memory.
bool pass_are_apart(const ir_kernel *kernel, const ir_value *a, const ir_value *b);

// An index as another and a constant. Their sum has its low 32 bits.
typedef struct {
  ir_value *base;
  int64_t offset;
} pass_place;

pass_place pass_place_of(ir_value *index);

// Whether a value is cheap, and safe to compute where the kernel would not have.
bool pass_can_speculate(const ir_value *value);

// Roughly the instructions in an operation, for limits on copying code.
static inline int pass_work_of(const ir_value *value) {
  enum { FUNCTION = 16 };
  if (value->op != IR_MATH) return 1;
  bool is_instruction = value->math == IR_MATH_sqrt || value->math == IR_MATH_rsqrt ||
                        value->math == IR_MATH_floor || value->math == IR_MATH_ceil ||
                        value->math == IR_MATH_trunc || value->math == IR_MATH_fma;
  return is_instruction ? 1 : FUNCTION;
}

static inline bool pass_is_integer(const ir_value *value, int64_t integer) {
  return ir_is_constant(value) && !ir_is_float(value->type) && value->integer == integer;
}

// The n for a constant that is 2^n, else -1.
static inline int pass_log2(const ir_value *value) {
  if (!ir_is_constant(value) || !ir_is_integer(value->type) || value->integer <= 0) return -1;
  uint64_t bits = (uint64_t)value->integer;
  return bits & (bits - 1) ? -1 : __builtin_ctzll(bits);
}

#endif
