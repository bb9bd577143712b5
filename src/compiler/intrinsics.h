// The intrinsics. Each is one row of intrinsics.def, and all that is done with one follows from the
// fields of its row: never from its name, its place in the table or its text in the manual.
#ifndef COMPILER_INTRINSICS_H
#define COMPILER_INTRINSICS_H

#include "base/abi.h"
#include "compiler/ir/ops.h"

// How a call becomes IR (front/intrinsic.c), and the fields of the row that fill in the details.
typedef enum {
  // Of their arguments alone, so they work outside kernels too (bind/intrinsic.c).
  LOWER_MATH,       // the function `math`
  LOWER_ABS,        // an integer stays one
  LOWER_FLOAT_ABS,  // an integer becomes a float
  LOWER_EXTREME,    // `op` is IR_MIN or IR_MAX
  LOWER_TO_BITS,    // of a float of `dtype`
  LOWER_FROM_BITS,  // to a float of `dtype`
  LOWER_COUNT_BITS, // `op` is IR_POPCOUNT or IR_CLZ, of an integer of `dtype`
  LOWER_CAST,       // to `dtype`
  LOWER_COMPLEX,
  LOWER_UNROLL, // those before it are the maths and the casts

  // Of the running thread. Plain Lua finds each as a method of its context (moonwarp.thread).
  LOWER_QUERY,        // the leaf `op`, along `axis`
  LOWER_GLOBAL_INDEX, // along `axis`
  LOWER_GLOBAL_ID,
  LOWER_INDEX,
  LOWER_WARP_ID,
  LOWER_LANE_ID,
  LOWER_WARP_SIZE,
  LOWER_LEADER, // whether it is the first thread of `scope`
  LOWER_CONTEXT,
  LOWER_ARRAY, // declares one in `space`
  LOWER_DYNAMIC_SHARED,
  LOWER_VECTOR, // `op` is IR_LOAD_VECTOR or IR_STORE_VECTOR

  // Each of these becomes one `op`, which keeps the row for the passes and emitters to read.
  LOWER_SYNC,    // IR_BARRIER or IR_FENCE, over `scope`
  LOWER_ATOMIC,  // `action`
  LOWER_SHUFFLE, // `source`
  LOWER_VOTE,    // `vote`
  LOWER_REDUCE,  // `action`, over `scope`
  LOWER_SCAN,    // likewise; an IR_SCANNED takes each of its results
} compiler_lowering;

// The threads that take part, or that see the effect.
typedef enum {
  SCOPE_THREAD,
  SCOPE_WARP,
  SCOPE_BLOCK,
  SCOPE_CLUSTER,
  SCOPE_GRID,
  SCOPE_SYSTEM,
} compiler_scope;

typedef enum {
  ACTION_LOAD,
  ACTION_STORE,
  ACTION_EXCHANGE,
  ACTION_COMPARE_EXCHANGE,
  ACTION_ADD,
  ACTION_SUB,
  ACTION_MIN,
  ACTION_MAX,
  ACTION_AND,
  ACTION_OR,
  ACTION_XOR,
} compiler_action;

// A scan's results, in order.
enum { SCAN_INCLUSIVE, SCAN_EXCLUSIVE, SCAN_TOTAL, SCAN_RESULT_COUNT };

enum { COMPILER_ANY_COUNT = 1 << 30 };

typedef struct {
  const char *name;
  int least_args, most_args;

  compiler_lowering lowering;
  ir_math math;
  base_dtype dtype;
  ir_space space;
  int axis;
  compiler_action action;
  enum { SOURCE_LANE, SOURCE_BELOW, SOURCE_ABOVE, SOURCE_XOR } source; // the lane that is read
  enum { VOTE_BALLOT, VOTE_ALL, VOTE_ANY, VOTE_ACTIVE } vote;
  const char *builtin;      // CUDA's function for it; without one, CUDA calls our helper `mw_NAME`
  const char *operators[3]; // the metamethods that can do its work for a table, up to a NULL

  // Its effects: the traits of `op`, as far as `scope`, and what it `needs` of a launch.
  ir_op op;
  compiler_scope scope;
  unsigned needs; // ABI_USES_*

  // For people alone. Optional parameters are in brackets.
  struct {
    const char *group, *params, *cuda, *doc;
  } manual;
} compiler_intrinsic;

extern const compiler_intrinsic compiler_intrinsics[];
extern const int compiler_intrinsic_count;

// Whether a table may stand for a number. The first method that a table among the arguments has is
// then called in the intrinsic's place. For mw.tanh, that is the first function among:
//   the table's own field `tanh`; its metatable's `tanh`, or `__tanh`; and what __index gives.
// Failing that, if the arguments have all of the row's `operators` between them, it is the function
// of the row's name in `moonwarp.fallbacks`.
static inline bool compiler_takes_objects(const compiler_intrinsic *row) {
  return row->lowering < LOWER_UNROLL;
}

// False if two underscores and its name are one of Lua's metamethods, which is only a fallback.
bool compiler_has_own_event(const compiler_intrinsic *row);

// Says what a table must define for the intrinsic to take it. Returns `text`.
enum { COMPILER_ADVICE_BYTES = 128 };
const char *compiler_advise_method(const compiler_intrinsic *row, char text[COMPILER_ADVICE_BYTES]);

// The registry's field for a function that gives the module `moonwarp.fallbacks`.
#define COMPILER_FALLBACKS "moonwarp.fallbacks"

// NULL if there is none of that name.
const compiler_intrinsic *compiler_find_intrinsic(const char *name);

#endif
