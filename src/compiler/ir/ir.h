// Typed SSA: one function, with every call inlined, over a reducible control-flow graph.
// The front end makes only i64 integers; passes may narrow them to i32 and u32.
#ifndef COMPILER_IR_IR_H
#define COMPILER_IR_IR_H

#include "compiler/compiler.h"

typedef enum {
  IR_VOID,
  IR_BOOL,
  IR_I32,
  IR_U32,
  IR_I64,
  IR_F32,
  IR_F64,
  IR_POINTER, // a PARAM or ADDRESS, or a PHI or SELECT of pointers; offsets are in the indices
  IR_VECTOR,  // what LOAD_VECTOR gives, for ELEMENT alone
} ir_type;

typedef enum { IR_GLOBAL, IR_SHARED, IR_LOCAL, IR_TABLE } ir_space;

enum {
  IR_LEAF = 1 << 0,
  IR_PURE = 1 << 1, // depends on its operands alone
  IR_COMMUTES = 1 << 2,
  IR_GUARDED = 1 << 3, // may crash if it is moved above the checks and branches before it
  IR_READS = 1 << 4,
  IR_WRITES = 1 << 5,
  IR_ORDERS = 1 << 6,     // other threads' stores may show after it
  IR_COLLECTIVE = 1 << 7, // threads take part together: it may not be moved or duplicated
  IR_STOPS = 1 << 8,      // reports to the host, or may end the thread
  IR_EFFECTS = IR_WRITES | IR_ORDERS | IR_COLLECTIVE | IR_STOPS,
};

typedef enum {
#define OP(name, traits, symbol) IR_##name,
#include "compiler/ir/ops.def"
  IR_OP_COUNT
} ir_op;

typedef struct {
  const char *name, *symbol;
  unsigned traits;
} ir_op_info;

extern const ir_op_info ir_ops[IR_OP_COUNT];

// Functions of C's maths library, by their names for doubles, with their operand counts.
// clang-format off
#define IR_MATHS(X) \
  X(sqrt, 1) X(rsqrt, 1) X(floor, 1) X(ceil, 1) X(round, 1) X(trunc, 1) X(sin, 1) X(cos, 1) \
  X(tan, 1) X(asin, 1) X(acos, 1) X(sinh, 1) X(cosh, 1) X(tanh, 1) X(exp, 1) X(log, 1) \
  X(log2, 1) X(log10, 1) X(erf, 1) X(atan2, 2) X(pow, 2) X(fmod, 2) X(fma, 3)
// clang-format on

typedef enum {
#define X(name, count) IR_MATH_##name,
  IR_MATHS(X)
#undef X
} ir_math;

extern const char *const ir_math_names[];

typedef struct {
  const char *file;
  int line; // 0 in stripped code
} ir_location;

// Storage that the kernel declares.
typedef struct ir_array {
  struct ir_array *next;
  ir_space space;
  base_dtype dtype;
  int64_t count; // elements; 0 for dynamic shared memory, which all such arrays overlay
  int64_t shape[BASE_MAX_RANK]; // as the kernel declared it, for tools; 0 past the last axis
  const void *elements;         // IR_TABLE: `count` of them
  const char *name;
  const char *symbol; // set by emit_begin
  struct ir_value *address;
} ir_array;

typedef struct ir_block ir_block;
typedef struct ir_value ir_value;

struct ir_value {
  ir_op op;
  ir_type type;
  base_dtype dtype; // of a pointer's or vector's elements; see also TRUNCATE and NARROW
  ir_space space;   // of a pointer
  int variant;
  bool no_wrap;
  int id; // below ir_kernel.value_count, for side tables
  int count;
  ir_value **args;
  union {
    int64_t integer; // in the range of its type
    double number;   // rounded to its type
    abi_param param;
    ir_array *array;
    const char *site; // an abi_site's text; its place is `location`
    const compiler_foreign *foreign;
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
  int predecessor_count, predecessor_capacity;
  bool counted; // it heads a numeric `for`
  bool indexes; // and the counter picks among a captured table's values, so it is best unrolled
  bool cold;    // it heads a loop that runs only when a fault is likely

  // Set by ir_analyse_flow.
  ir_block *dominator; // the immediate one; NULL for the entry
  ir_block *loop;      // the header of the innermost loop that holds it; a header's is itself
  ir_block *shortcut;  // a dominator further up, for climbing in a logarithmic number of steps
  int depth;           // in the dominator tree
  ir_block *outer;     // for a header, the header of the loop around its own
  int enter, leave;    // its interval in a walk of the dominator tree
};

typedef struct ir_chunk ir_chunk;

typedef struct ir_kernel {
  const compiler_request *request;
  ir_block **blocks; // blocks[0] is the entry
  int block_count, block_capacity, value_count;
  ir_array *arrays;
  ir_value **leaves; // all but the constants, each once
  int leaf_count, leaf_capacity;
  int arg_count; // hidden ones included
  compiler_arg args[ABI_MAX_ARGS];
  const char *arg_names[ABI_MAX_ARGS];
  unsigned access[ABI_MAX_ARGS]; // ABI_READS and ABI_WRITES, set before the passes run
  const char *name;
  ir_location location;
  abi_premise *premises; // what the passes have taken for granted
  int premise_count;
  int64_t grid_limits[3]; // 0, or the most that a premise allows
  ir_chunk *chunks;
  void *scratch; // see ir_scratch
  size_t scratch_size;
  ir_value *integers[64]; // recent constants, by a hash
  // Abandons the compilation and does not return. All that ir_alloc gave is freed.
  void (*abandon)(struct ir_kernel *kernel, base_status status, const char *message);
} ir_kernel;

// Zeroed memory that lasts as long as the kernel. Neither function returns NULL.
void *ir_alloc(ir_kernel *kernel, size_t count, size_t size);
char *ir_format(ir_kernel *kernel, const char *format, ...) BASE_PRINTF(2, 3);
char *ir_vformat(ir_kernel *kernel, const char *format, va_list args) BASE_PRINTF(2, 0);
void ir_free(ir_kernel *kernel);

// Zeroed memory that lasts until the next call, of this or of a function below that edits the
// graph.
void *ir_scratch(ir_kernel *kernel, size_t count, size_t size);
_Noreturn void ir_fail(ir_kernel *kernel, base_status status, const char *message);

// Returns `items`, or a larger copy of it, with room for one more than `count`.
void *ir_grow(ir_kernel *kernel, void *items, int count, int *capacity, size_t size);
#define IR_NEW(kernel, type, count) ((type *)ir_alloc(kernel, (size_t)(count), sizeof(type)))
#define IR_PUSH(kernel, type, items, count, capacity, item)                                        \
  ((items) = (type *)ir_grow(kernel, (void *)(items), count, &(capacity), sizeof(type)),           \
   (items)[(count)++] = (item))

static inline bool ir_has(const ir_value *value, unsigned traits) {
  return (ir_ops[value->op].traits & traits) != 0;
}
static inline bool ir_is_integer(ir_type type) { return type >= IR_I32 && type <= IR_I64; }
static inline bool ir_is_float(ir_type type) { return type == IR_F32 || type == IR_F64; }
static inline bool ir_is_constant(const ir_value *value) { return value->op == IR_CONSTANT; }
static inline int ir_successor_count(const ir_block *block) {
  return block->exit == IR_BRANCH ? 2 : block->exit == IR_JUMP;
}

// The element type that has the bits of a scalar type, and the type that an element is loaded as.
base_dtype ir_type_dtype(ir_type type);
ir_type ir_loaded_type(base_dtype dtype);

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

// What a pure value comes to, if that is a leaf or one of its operands; else NULL.
ir_value *ir_fold(ir_kernel *kernel, const ir_value *value);

// These set a block's exit and add it to its successors' predecessors. Phis are left to the caller.
ir_block *ir_new_block(ir_kernel *kernel);
void ir_jump(ir_kernel *kernel, ir_block *from, ir_block *to);
void ir_branch(ir_kernel *kernel, ir_block *from, ir_value *condition, ir_block *yes, ir_block *no);

// The place of `from` among the predecessors of `to`, and so among the operands of its phis.
int ir_edge_index(const ir_block *from, const ir_block *to);

// Takes `from` out of the predecessors of `to`, and its operand out of each phi there.
void ir_remove_edge(ir_block *from, ir_block *to);

// Joins to a block the one that it jumps to, which has no other predecessor. That one is left with
// no way in or out, for ir_analyse_flow to drop.
void ir_absorb_successor(ir_block *block);

// Drops unreachable blocks, puts the rest in reverse postorder, and finds dominators and loops.
void ir_analyse_flow(ir_kernel *kernel);
bool ir_dominates(const ir_block *a, const ir_block *b);
bool ir_in_loop(const ir_block *block, const ir_block *header);

// Applies replacements, folds constants, branches on them and trivial phis, drops checks that pass
// and unused values, joins straight lines of blocks, and ends with ir_analyse_flow.
void ir_clean(ir_kernel *kernel);

// Fails the compilation, naming `stage`, if a clean kernel breaks a rule of this file or ops.def.
void ir_verify(ir_kernel *kernel, const char *stage);

// Writes a kernel to standard error.
void ir_dump(const ir_kernel *kernel, const char *stage);

// The optimiser. It takes a clean kernel and leaves one.
void ir_optimise(ir_kernel *kernel);

#endif
