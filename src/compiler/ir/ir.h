// Typed SSA: one function, with every call inlined, over a reducible control-flow graph.
// The front end makes only i64 integers; passes may narrow them to i32 and u32.
#ifndef COMPILER_IR_IR_H
#define COMPILER_IR_IR_H

#include "base/array.h"
#include "compiler/intrinsics.h"
#include "compiler/ir/ops.h"
#include "compiler/request.h"

typedef struct {
  const char *file;
  int line; // 0 in stripped code
} ir_location;

// What a check or a print reports, as abi_site has it. Its place is the value's `location`.
typedef struct {
  const char *text;
  abi_site_kind kind;
  const char *array;
} ir_site;

// Storage that the kernel declares.
typedef struct ir_array {
  struct ir_array *next;
  ir_space space;
  base_dtype dtype;   // never complex: such an array has twice the count of its parts
  int64_t count;      // elements; 0 for dynamic shared memory, which all such arrays overlay
  base_dtype element; // these three are as the kernel declared it, for tools
  const base_compound *compound;
  int64_t shape[BASE_MAX_RANK]; // 0 past the last axis
  const void *elements;         // IR_TABLE: `count` of them
  bool holds_tiles;             // on the CPU: see opt/place.c
  const char *name;
  const char *symbol; // set by emit_begin
  struct ir_value *address;
} ir_array;

// Inline PTX. Its results come first among the `%n` of its text, and then its inputs.
typedef struct {
  const char *text;
  // A letter for each input: `r`, `l`, `f` or `d` as in CUDA; `g`, the address of a buffer's
  // element; `s`, that of a byte of dynamic shared memory, given as its offset.
  const char *inputs;
  int result_count;
  bool updates;           // its first operands are no inputs, but the results' values before it
  bool is_producer;       // only the producer runs it; and only the other threads run the rest
  const char *older_text; // what an NVRTC before 12.4 is given instead, or ""
} ir_assembly;

#define IR_FAR_APART INT64_MIN // see DISTANCE

// What premises may promise of a result: it is not negative; its magnitude is below COMPILER_SMALL.
enum { IR_NATURAL = 1, IR_SMALL = 2 };

typedef struct ir_block ir_block;
typedef struct ir_value ir_value;

struct ir_value {
  ir_op op;
  ir_type type;
  base_dtype dtype; // of a pointer's or vector's elements; see also TRUNCATE and NARROW
  ir_space space;   // of a pointer
  bool no_wrap;
  uint8_t
      promise; // IR_NATURAL and IR_SMALL. Like `no_wrap` it holds only here, and it goes with it
  int id;      // below ir_kernel.value_count, for side tables
  int count;
  ir_value **args;
  union {            // ops.def says which one an operation has
    int64_t integer; // in the range of its type
    double number;   // rounded to its type
    abi_param param;
    ir_array *array;
    const ir_site *site;
    const compiler_foreign *foreign;
    const ir_assembly *assembly;
    const compiler_intrinsic *intrinsic;
    ir_math math;
    ir_op each;
    int axis;
    int element;
    int most_span; // of a counter's phi: 0, or how far from its start a premise lets a turn begin
    struct {
      int32_t low, high;
    } bounds;
    bool is_short;           // of LOAD_VECTOR and STORE_VECTOR
    bool may_skip;           // of a LOAD
    int direction;           // set by pass_narrow
    unsigned division_facts; // from pass_narrow to pass_divide, and otherwise 0
  };
  ir_location location;
  const char *name; // the Lua variable that held it, or NULL
  ir_block *block;
  ir_value *previous, *next;
  ir_value *replacement; // see ir_replace
};

typedef enum { IR_OPEN, IR_JUMP, IR_BRANCH, IR_RETURN } ir_exit;

struct ir_block {
  int id; // its place in ir_kernel.blocks
  ir_value *first, *last;
  ir_exit exit;
  ir_value *condition; // IR_BRANCH goes to successors[0] if it is true; the two differ
  ir_location location;
  ir_block *successors[2];
  ir_block **predecessors;
  int predecessor_count;
  uint32_t predecessor_capacity;
  bool counted;  // it heads a numeric `for`
  bool iterates; // it heads a generic `for` that calls its iterator
  bool indexes;  // and the counter picks among a captured table's values, so it is best unrolled
  bool cold;     // it, or the loop that it heads, runs only when a fault is likely
  bool rolled;   // it heads a loop that would gain nothing from copies of its large body
  bool steady;   // it heads a loop whose counter has the range that its bounds alone give it

  // Set by ir_analyse_flow.
  ir_block *dominator; // the immediate one; NULL for the entry
  ir_block *loop;      // the header of the innermost loop that holds it; a header's is itself
  ir_block *shortcut;  // a dominator further up, for climbing in a logarithmic number of steps
  int depth;           // in the dominator tree
  ir_block *outer;     // for a header, the header of the loop around its own
  int enter, leave;    // its interval in a walk of the dominator tree
};

typedef struct ir_kernel {
  const compiler_request *request;
  ir_block **blocks; // blocks[0] is the entry
  int block_count, value_count;
  ir_array *arrays;
  unsigned recasts;   // bit n: a pointer into the ir_space n may be a RECAST
  bool has_compounds; // some array has such elements
  ir_value **leaves;  // all but the constants, each once
  int leaf_count;
  uint32_t block_capacity, leaf_capacity;
  int arg_count; // hidden ones included
  compiler_arg args[ABI_MAX_VALUES];
  const char *arg_names[ABI_MAX_VALUES];
  unsigned access[ABI_MAX_VALUES]; // ABI_READS and ABI_WRITES, set before the passes run
  const char *name;
  ir_location location;
  abi_premise *premises;       // what the passes have taken for granted
  abi_derivation *derivations; // the measures that those need, and then drafts: see measure.h
  int premise_count, derivation_count, draft_count;
  uint32_t premise_capacity, derivation_capacity;
  abi_step *steps; // what they have left to the host
  int step_count;
  abi_tiling tiling;
  base_arena arena;
  void *scratch; // see ir_scratch
  size_t scratch_size;
  ir_value *integers[64]; // recent constants, by a hash
  const char *inspection; // MOONWARP_IR, or NULL: see ir_inspect

  // A failure fills in `error` and calls `abandon`, which does not return.
  base_error *error;
  void (*abandon)(struct ir_kernel *kernel);
} ir_kernel;

#define IR_EACH_VALUE(kernel, value)                                                               \
  for (int each_ = 0; each_ < (kernel)->block_count; each_++)                                      \
    for (ir_value * (value) = (kernel)->blocks[each_]->first; value; (value) = (value)->next)

#define IR_EACH_PHI(block, phi)                                                                    \
  for (ir_value * (phi) = (block)->first; (phi) && (phi)->op == IR_PHI; (phi) = (phi)->next)

// memory.c

// These abandon the compilation. No stage holds memory but the kernel's, so none needs to tidy up.
_Noreturn void ir_fail(ir_kernel *kernel, base_status status, const char *message);
_Noreturn void ir_fail_at(ir_kernel *kernel, base_status status, ir_location at, const char *cause);
_Noreturn void ir_fail_memory(ir_kernel *kernel);

// Every recursion that may go hundreds deep calls this, in case the host has little stack left.
void ir_check_stack(ir_kernel *kernel);

// Zeroed memory that lasts as long as the kernel. None of these returns NULL.
void *ir_alloc(ir_kernel *kernel, size_t count, size_t size);
char *ir_format(ir_kernel *kernel, const char *format, ...) BASE_PRINTF(2, 3);
char *ir_vformat(ir_kernel *kernel, const char *format, va_list args) BASE_PRINTF(2, 0);
void ir_free(ir_kernel *kernel);

// Zeroed memory that lasts until the next call, of this or of a function below that edits the
// graph.
void *ir_scratch(ir_kernel *kernel, size_t count, size_t size);

// base_array_reserve in the kernel's arena. `items` is the address of the pointer to the first.
void ir_reserve(ir_kernel *kernel, void *items, uint32_t *capacity, int wanted, size_t size);
#define IR_NEW(kernel, type, count) ((type *)ir_alloc(kernel, (size_t)(count), sizeof(type)))
#define IR_RESERVE(kernel, items, capacity, wanted)                                                \
  ir_reserve(kernel, (void *)&(items), &(capacity), wanted, sizeof(__typeof__(*(items))))
#define IR_PUSH(kernel, items, count, capacity, item)                                              \
  (IR_RESERVE(kernel, items, capacity, (count) + 1), (items)[(count)++] = (item))

// value.c

static inline bool ir_has(const ir_value *value, unsigned traits) {
  return (ir_ops[value->op].traits & traits) != 0;
}
static inline bool ir_is_constant(const ir_value *value) { return value->op == IR_CONSTANT; }
static inline ir_value *ir_last_operand(const ir_value *value) {
  return value->args[value->count - 1];
}

// Leaves. ir_integer also makes booleans. Equal constants may be distinct values: see ir_same.
ir_value *ir_integer(ir_kernel *kernel, ir_type type, int64_t integer);
ir_value *ir_number(ir_kernel *kernel, ir_type type, double number);
ir_value *ir_param(ir_kernel *kernel, ir_type type, abi_param param);
ir_value *ir_address(ir_kernel *kernel, ir_array *array);
ir_value *ir_query(ir_kernel *kernel, ir_op op, ir_type type, int axis);
bool ir_same(const ir_value *a, const ir_value *b);

// A value that is in no block yet. `args` is copied; NULL leaves the operands to be filled in.
ir_value *ir_new(ir_kernel *kernel, ir_op op, ir_type type, int count, ir_value *const *args);

// Another value like this one, with the same operands, in no block yet.
ir_value *ir_copy(ir_kernel *kernel, const ir_value *value);

// Puts a value into a block, ahead of `before`, or last if that is NULL.
void ir_insert(ir_block *block, ir_value *before, ir_value *value);
void ir_remove(ir_value *value);

// Removes a value in favour of another. Its users still point to it until ir_clean; until then,
// ir_resolve gives what an operand stands for.
void ir_replace(ir_value *value, ir_value *replacement);
ir_value *ir_resolve(ir_value *value);

// Values that are still to be looked at, each once. A chain of operands is as long as the script
// likes, so whatever follows one without a limit uses this, and not the C stack. It is in scratch
// memory.
typedef struct {
  const ir_value **pending;
  bool *seen; // by id
  int count;
} ir_walk;

ir_walk ir_begin_walk(ir_kernel *kernel);
void ir_walk_add(ir_walk *walk, const ir_value *value);
const ir_value *ir_walk_next(ir_walk *walk); // NULL when there are no more

// fold.c: what a pure value comes to, if that is a leaf or one of its operands; else NULL.
ir_value *ir_fold(ir_kernel *kernel, const ir_value *value);

// What a pure value, with integers or booleans for its result and its one or two operands, would be
// if those were `x` and `y`. Returns false if it cannot tell.
bool ir_evaluate_integers(const ir_value *value, int64_t x, int64_t y, int64_t *integer);

// block.c: edges. After any change to them, ir_analyse_flow must run before its results are used.

static inline int ir_successor_count(const ir_block *block) {
  return block->exit == IR_BRANCH ? 2 : block->exit == IR_JUMP;
}

ir_block *ir_new_block(ir_kernel *kernel);
ir_value *ir_first_statement(const ir_block *block); // the value after its phis, or NULL

// These set a block's exit and add it to its successors' predecessors. Phis are left to the caller.
void ir_jump(ir_kernel *kernel, ir_block *from, ir_block *to);
void ir_branch(ir_kernel *kernel, ir_block *from, ir_value *condition, ir_block *yes, ir_block *no);

// Turns a jump into a branch, which goes to `other` when `condition` is `truth`. `from` becomes a
// predecessor of `other`, unless it is listed there already.
void ir_branch_off(ir_kernel *kernel, ir_block *from, ir_value *condition, bool truth,
                   ir_block *other);

// The place of `from` among the predecessors of `to`, and so among the operands of its phis.
int ir_edge_index(const ir_block *from, const ir_block *to);

void ir_add_predecessor(ir_kernel *kernel, ir_block *block, ir_block *predecessor);
void ir_add_phi_operand(ir_kernel *kernel, ir_value *phi, ir_value *operand);

// Takes `from` out of the predecessors of `to`, and its operand out of each phi there.
void ir_remove_edge(ir_block *from, ir_block *to);

// Puts a block on an edge: `middle`, which has no edges yet, or a new one if that is NULL. Phis
// need no change. The block takes the id of `from`, so ir_is_back_edge stays right.
ir_block *ir_split_edge(ir_kernel *kernel, ir_block *from, ir_block *to, ir_block *middle);

// Gives `to`, which has no exit, that of `from`, which is left with none. Phis need no change.
void ir_move_exit(ir_block *from, ir_block *to);

// Moves `first` and all that follows it, with the exit, to a new block. The old one is left open.
ir_block *ir_split_before(ir_kernel *kernel, ir_value *first);

// Joins to a block the one that it jumps to, which has no other predecessor. That one is left with
// no way in or out, for ir_analyse_flow to drop.
void ir_absorb_successor(ir_block *block);

// copy.c: copying code. A copier remembers the latest copy of each value and block that existed
// when it was made.

typedef struct {
  ir_kernel *kernel;
  int value_count, block_count;
  ir_value **values;            // by id. A caller may set one, to have it used for the original
  struct ir_block_copy *blocks; // by id
} ir_copier;

ir_copier ir_new_copier(ir_kernel *kernel);

// The copy, or the original if it has none.
ir_value *ir_copied_value(const ir_copier *copier, ir_value *value);
ir_block *ir_copied_block(const ir_copier *copier, ir_block *block);

// Append to `into` a copy of one value; and of each of a block but its phis, as one more run of it.
void ir_copy_statement(ir_copier *copier, const ir_value *value, ir_block *into);
void ir_copy_statements(ir_copier *copier, const ir_block *block, ir_block *into);

// Copies a loop, or any other set of blocks. An edge out of the set is copied too, with an operand
// for each phi where it ends. An edge into it is only listed at its end: the caller makes its start
// lead there. Values that are used after the set must reach their users through such phis.
void ir_copy_blocks(ir_copier *copier, ir_block *const *blocks, int count);

// flow.c

// Drops unreachable blocks, puts the rest in reverse postorder, and finds dominators and loops.
void ir_analyse_flow(ir_kernel *kernel);
bool ir_dominates(const ir_block *a, const ir_block *b);
bool ir_in_loop(const ir_block *block, const ir_block *header);

static inline bool ir_is_header(const ir_block *block) { return block->loop == block; }
static inline bool ir_is_back_edge(const ir_block *from, const ir_block *to) {
  return to->id <= from->id;
}

// loop.c

// The index of a block's one predecessor that does not loop back to it; -1 if it has several.
int ir_sole_entry(const ir_block *block);

// Whether a value is computed outside a loop.
bool ir_is_invariant(const ir_value *value, const ir_block *header);

// A loop's phi to which each turn adds something, or from which it subtracts:
//   phi = PHI(start, next)
//   next = ADD(phi, step), ADD(step, phi) or SUB(phi, step)
typedef struct {
  int entry; // the index of `start` among the phi's operands; `next` has the other
  ir_value *start, *next, *step;
  int64_t gain; // what each turn adds, if the step is an integer constant; else 0
} ir_counter;

// Whether a value is such a phi. Its step may differ from turn to turn. The operands are as they
// stand, with no replacement applied.
bool ir_find_counter(const ir_value *phi, ir_counter *counter);

// clean.c: applies replacements, folds constants, branches on them and trivial phis, drops checks
// that pass and unused values, joins straight lines of blocks, and ends with ir_analyse_flow.
void ir_clean(ir_kernel *kernel);

// Closes the gaps among a clean kernel's ids, keeping their order, so that side tables have no room
// for the many values that the front end made and used up.
void ir_renumber(ir_kernel *kernel);

// verify.c

// Fails the compilation, naming `stage`, if the kernel breaks a rule of this file or ops.def. Its
// flow must have been analysed, and its replacements applied.
void ir_verify(ir_kernel *kernel, const char *stage);

// Every stage that changes the IR calls this when it ends. If MOONWARP_IR is set it verifies the
// kernel, having printed it if that is "dump" or the name of the stage.
void ir_inspect(ir_kernel *kernel, const char *stage);

// dump.c: writes a kernel to standard error.
void ir_dump(const ir_kernel *kernel, const char *stage);

#endif
