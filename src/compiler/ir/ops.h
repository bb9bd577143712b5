// The IR's vocabulary: its types, operations and maths functions, each declared by one table.
#ifndef COMPILER_IR_OPS_H
#define COMPILER_IR_OPS_H

#include "base/dtype.h"

typedef enum {
  IR_VOID,
  IR_BOOL,
  IR_I32,
  IR_U32,
  IR_I64,
  IR_F32,
  IR_F64,
  IR_POINTER, // a PARAM, ADDRESS or RECAST, or a PHI or SELECT of those; indices have the offsets
  IR_VECTOR,  // what LOAD_VECTOR and ASSEMBLY give, for ELEMENT alone
  IR_TYPE_COUNT
} ir_type;

typedef struct {
  const char *name;
  base_dtype dtype; // the element type that holds a scalar of this type
  bool is_integer, is_float;
} ir_type_info;

extern const ir_type_info ir_types[IR_TYPE_COUNT];

static inline bool ir_is_integer(ir_type type) { return ir_types[type].is_integer; }
static inline bool ir_is_float(ir_type type) { return ir_types[type].is_float; }
static inline base_dtype ir_type_dtype(ir_type type) { return ir_types[type].dtype; }

// The type that an element is loaded as.
ir_type ir_loaded_type(base_dtype dtype);

// Where a pointer points. IR_TABLE is constant data, made from a captured list of numbers.
typedef enum { IR_GLOBAL, IR_SHARED, IR_LOCAL, IR_TABLE } ir_space;

// The traits of an operation. Passes ask for these, and never for a place in ops.def.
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
  IR_HINT = 1 << 9, // changes only speed, and is kept though nothing uses it

  // Families.
  IR_QUERY = 1 << 10,    // a leaf that says where the thread is in its launch
  IR_WRAPS = 1 << 11,    // on integers it wraps, unless `no_wrap` promises that it need not
  IR_DIVIDES = 1 << 12,  // it rounds a quotient to a whole number
  IR_SHIFTS = 1 << 13,   // its second operand is a count from 0 to the width less one
  IR_COMPARES = 1 << 14, // two numbers, by their values
  IR_ACCESS = 1 << 15,   // its first two operands are a pointer and an index
  IR_CHECKS = 1 << 16,
  IR_INTRINSIC = 1 << 17, // a row of intrinsics.def says what it does
};

typedef enum {
#define OP(name, operands, traits, symbol) IR_##name,
#include "compiler/ir/ops.def"
  IR_OP_COUNT
} ir_op;

enum { IR_VARIADIC = -1 };

typedef struct {
  const char *name, *symbol;
  int operands; // or IR_VARIADIC
  unsigned traits;
} ir_op_info;

extern const ir_op_info ir_ops[IR_OP_COUNT];

typedef enum {
#define MATH(name, operands, on_cpu) IR_MATH_##name,
#include "compiler/ir/maths.def"
  IR_MATH_COUNT
} ir_math;

enum { IR_MAX_MATH_OPERANDS = 3 };

typedef struct {
  const char *name;
  int operands;
  enum { IR_INLINE, IR_INLINE_F32 } on_cpu;
} ir_math_info;

extern const ir_math_info ir_maths[IR_MATH_COUNT];

// The function's value in doubles, by the host's library.
double ir_evaluate_math(ir_math function, const double *operands);

#endif
