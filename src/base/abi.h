// What the compiler hands to the runtime, and what a running kernel hands back.
#ifndef BASE_ABI_H
#define BASE_ABI_H

#include "base/compound.h"
#include "base/text.h"

// A launch's arguments are the script's, then the hidden ones (captured buffers and params, what
// the kernel uses from tables, and last the lengths of `over`). There are at most ABI_MAX_VALUES.
// Past the first ABI_MAX_ARGS, which masks cover, there are only tables' numbers and those lengths.
enum { ABI_MAX_ARGS = 64, ABI_MAX_VALUES = 256 };
enum { ABI_SCRATCH_BYTES = 64 };
enum { ABI_MAX_PARAM_BYTES = 4096 }; // what every GPU allows

// How an array's elements lie in memory. A kernel has a form for each.
typedef enum {
  ABI_DENSE,   // row by row, with no gaps
  ABI_ROWS,    // the last axis has no gaps, and the others have any strides
  ABI_STRIDED, // any strides
} abi_layout;

// One parameter of the generated function. An argument yields as many as the code uses.
typedef enum {
  ABI_PARAM_POINTER,      // the lowest address of buffer `arg`, so that no index is negative
  ABI_PARAM_DIM,          // the length of its axis `axis`, as `type` (i32 or i64)
  ABI_PARAM_STRIDE,       // the elements from one index to the next along that axis, likewise
  ABI_PARAM_ORIGIN,       // the elements from its lowest address to its first element, likewise
  ABI_PARAM_SCALAR,       // number or boolean `arg`, converted to `type` (i32, i64, f32 or f64)
  ABI_PARAM_REPORT,       // the address of the device's abi_report
  ABI_PARAM_SCRATCH,      // the address of ABI_SCRATCH_BYTES, zeroed for this launch alone
  ABI_PARAM_SHARED_BYTES, // the config's `shared`, as an i32
  ABI_PARAM_FORMULA,      // the result of the program's step number `axis`, as `type` (f32 or f64)
  ABI_PARAM_MAP,          // the bytes of its tensor map number `axis`; in the IR, their address
} abi_param_kind;

typedef struct {
  abi_param_kind kind;
  base_dtype type;
  uint16_t arg;
  uint8_t axis;
} abi_param;

enum { ABI_MAX_STEPS = 256 };

typedef enum {
  ABI_STEP_CONSTANT, // `bits`
  ABI_STEP_PARAM,    // `param`, which is a length, a stride or a scalar
  ABI_STEP_ADD,
  ABI_STEP_SUBTRACT,
  ABI_STEP_MULTIPLY,
  ABI_STEP_NEGATE,
  ABI_STEP_DIVIDE,
  ABI_STEP_MAGNITUDE,
  ABI_STEP_FLOAT,    // of an integer
  ABI_STEP_INTEGER,  // of a double, truncated and saturating; 0 for a NaN
  ABI_STEP_FUNCTION, // `function`, of one double or two
  ABI_STEP_QUOTIENT, // these two: Lua's // and << of integers. A divisor of 0 gives 0
  ABI_STEP_SHIFT,
  ABI_STEP_MIN, // these two: a NaN is ignored, and -0.0 is below 0.0
  ABI_STEP_MAX,
  ABI_STEP_LESSER, // these two are Lua's: the first operand, unless the second is beyond it
  ABI_STEP_GREATER,
} abi_step_op;

// A step of the arithmetic that the host does at each launch, so that no thread need.
typedef struct {
  abi_step_op op;
  bool is_float;       // its result is a double, and otherwise an integer that wraps
  uint8_t operands[2]; // earlier steps
  union {
    int64_t bits;
    abi_param param;
    struct {
      double (*evaluate)(int which, const double *operands);
      int which;
    } function;
  };
} abi_step;

enum { ABI_MAX_MAPS = 16 };

// A tensor map of a matrix that the kernel finds in buffer `arg`, for the host to make at a launch.
// With `has_offset` it has a third dimension, which moves the matrix by 16 bytes a step.
typedef struct {
  uint16_t arg;
  uint8_t rows, columns, stride; // the steps that give these, in elements
  bool has_offset;
  uint16_t box_rows, box_bytes; // a box's rows are swizzled within their 32, 64 or 128 bytes
} abi_map;

// What a kernel that uses tiles asks of its launch.
typedef struct {
  uint32_t threads;   // the block that its code sees
  uint32_t producers; // the threads that follow those, and only fetch tiles
  uint32_t shared;    // dynamic bytes, beyond the config's
  int map_count;
  abi_map maps[ABI_MAX_MAPS];
} abi_tiling;

// The thread along x that a fault is said to be in. A producer is none of the script's, and makes
// only the checks that all of those agree on.
static inline uint32_t abi_blamed_thread(const abi_tiling *tiling, uint32_t thread) {
  return tiling->producers && thread >= tiling->threads ? 0 : thread;
}

enum {
  ABI_READS = 1,
  ABI_WRITES = 2,
  ABI_VECTORS = 4, // it may do so 16 bytes at a time
  ABI_TILES = 8,   // or a tile at a time
  ABI_PAIRS = 16,  // or two halves at a time
};

typedef struct {
  char *name;
  unsigned access; // for a buffer: what the kernel may do to it
} abi_arg;

typedef enum { ABI_SITE_OTHER, ABI_SITE_BOUNDS, ABI_SITE_ALIGNMENT } abi_site_kind;

// A place in the Lua source that can fault or print. In `text`, each of %i, %f and %b takes the
// next value as an integer, the bits of a double, or a boolean, and %% is a percent sign.
typedef struct {
  char *file, *text;
  int line;
  abi_site_kind kind;
  char *array; // unless it is ABI_SITE_OTHER: the name of what was indexed by its first value
} abi_site;

// A shared or per-thread array, so that a tool can name it from its symbol in the PTX.
typedef struct {
  char *symbol, *name;
  base_dtype type;
  uint32_t size; // of an element
  bool per_thread;
  int64_t shape[BASE_MAX_RANK]; // 0 past the last axis
} abi_array;

enum { ABI_MAX_DERIVED = 64 };

// A measure is a number of a launch. Axis n of buffer argument i is measure BASE_MAX_RANK * i + n,
// and an integer argument is its axis 0. These follow, the first two by axis.
enum {
  ABI_MEASURE_BLOCK = BASE_MAX_RANK * ABI_MAX_VALUES,
  ABI_MEASURE_GRID = ABI_MEASURE_BLOCK + 3,
  ABI_MEASURE_SHARED = ABI_MEASURE_GRID + 3,
  ABI_MEASURE_DERIVED, // the results of a program's derivations
  ABI_MEASURE_COUNT = ABI_MEASURE_DERIVED + ABI_MAX_DERIVED
};

enum { ABI_MAX_DEGREE = 6, ABI_MAX_TERMS = 10 };

// A factor times `degree` measures, which are in ascending order.
typedef struct {
  int64_t factor;
  int degree;
  uint16_t measures[ABI_MAX_DEGREE];
} abi_term;

typedef struct {
  int64_t constant;
  int count;
  abi_term terms[ABI_MAX_TERMS];
} abi_polynomial;

// False if it overflows. Only the measures that the polynomial names are read.
static inline bool abi_evaluate(const abi_polynomial *of, const int64_t *measures, int64_t *sum) {
  *sum = of->constant;
  for (const abi_term *term = of->terms; term < of->terms + of->count; term++) {
    int64_t product = term->factor;
    for (int i = 0; i < term->degree; i++)
      if (__builtin_mul_overflow(product, measures[term->measures[i]], &product)) return false;
    if (__builtin_add_overflow(*sum, product, sum)) return false;
  }
  return true;
}

// The claim that a polynomial is 0 or more, as in `#x - #y >= 0`.
typedef abi_polynomial abi_premise;

static inline bool abi_premise_holds(const abi_premise *premise, const int64_t *measures) {
  int64_t sum = 0;
  return abi_evaluate(premise, measures, &sum) && sum >= 0;
}

typedef enum {
  ABI_QUOTIENT, // a // b, where b is positive
  ABI_LESSER,
  ABI_GREATER,
  ABI_POWER, // 2^a, where that fits
  ABI_MASK,  // the least 2^n - 1 that is a or more, where a is not negative
} abi_derivation_op;

// A measure that is worked out from earlier ones, for what a polynomial cannot say.
typedef struct {
  abi_derivation_op op;
  abi_polynomial operands[2];
} abi_derivation;

// False if it has no value. A launch that gives one none breaks the program's premises.
bool abi_derive(const abi_derivation *derivation, const int64_t *measures, int64_t *result);

enum {
  ABI_USES_SHARED = 1 << 0,  // mw.shared or mw.dynamic_shared: the launch must give a block
  ABI_USES_GRID = 1 << 1,    // sync_grid: the launch is cooperative
  ABI_USES_CLUSTER = 1 << 2, // sync_cluster or cluster_rank
  ABI_USES_FOREIGN = 1 << 3, // calls CUDA C++
  ABI_FAST_MATH = 1 << 4,    // build with approximate maths
  ABI_EXACT = 1 << 5,        // build without fused multiply-add
  ABI_USES_PRIMARY = 1 << 6, // dependency_wait: it may start before the kernel that it follows ends
  ABI_USES_INDEX = 1 << 7,   // mw.index: the launch may choose any abi_spread
  ABI_USES_TILES = 1 << 8,   // the program has an abi_tiling, which settles the block
};

// How a launch's grid lies over the axes of its `over`.
typedef enum {
  ABI_SPREAD_AXES,    // x runs along the last axis, y along the one before, and z along the rest
  ABI_SPREAD_BLOCKS,  // the same blocks, but the grid has them all in one line along x
  ABI_SPREAD_THREADS, // x runs through all the elements in order
} abi_spread;

// Mistakes with `over` that only some launches make. Each line is "file:line", or NULL.
typedef struct {
  // Threads that have ended at the edge would have done something for the others in their `group`:
  // so many consecutive threads, or ABI_WHOLE_BLOCK.
  char *shares_line;
  int group;
  // mw.index is asked for only the first `kept_axes`, and nothing else tells threads apart.
  char *drops_line;
  int kept_axes;
} abi_pitfalls;

enum { ABI_WHOLE_BLOCK = 1 << 20 };

// One variant of a Lua kernel. Every pointer is from malloc and belongs to the program.
typedef struct {
  char *name;    // for messages
  char *entry;   // the extern "C" function in `source`
  char *source;  // NULL when the kernel was only analysed
  char *warning; // NULL, or advice that starts with a file and line, to be shown once
  uint64_t id;   // a hash of `sites`: programs with equal ids have equal sites
  unsigned flags;
  int specific_arch;      // 90 if it must be built for sm_90a; or 0
  uint32_t static_shared; // bytes
  int arg_count, param_count, site_count, array_count;
  abi_arg *args;
  abi_param *params;
  abi_site *sites;
  abi_array *arrays;
  int premise_count;
  abi_premise *premises; // the code is right only for launches of which all of these hold
  int derivation_count;
  abi_derivation *derivations;
  int step_count;
  abi_step *steps;
  abi_tiling tiling;
  abi_pitfalls pitfalls; // only when the kernel was analysed
} abi_program;

void abi_program_free(abi_program *program);

// Appends a site's text with `values` spelled as Lua spells them, and returns how many it took.
// It takes no more than `count`.
size_t abi_site_format(const abi_site *site, const int64_t *values, size_t count, base_text *out);

enum { ABI_LOG_WORDS = 1 << 17 };

// The values of a report's `stop`, beside 0.
enum { ABI_STOP_FAULT = 1, ABI_STOP_INTERRUPT = 2 };

// Memory that both a device's kernels and the host can reach, zeroed to begin with. The host reads
// and clears it while no kernel runs.
typedef struct {
  // The first thread to fault swaps `stop` from 0 and fills in the fault. Loops that might wait for
  // another thread leave once it is not 0, which is also how the host interrupts them.
  uint32_t stop;
  uint32_t site;
  uint64_t program;
  uint32_t block[3], thread[3];
  int64_t values[2];
  // A `print` reserves words by adding to `log_used`, then writes the program's id, its site and
  // its values. One that would run past the end writes none of them, but the first such marks the
  // end with an id of 0 if there is room for that. No program has the id 0.
  uint64_t log_used;
  int64_t log[ABI_LOG_WORDS];
} abi_report;

#endif
