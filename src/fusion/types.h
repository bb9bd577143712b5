// The operators on buffers, and the types of their results.
#ifndef FUSION_TYPES_H
#define FUSION_TYPES_H

#include "base/dtype.h"

typedef enum {
#define OPERATOR(name, ...) FUSION_##name,
#include "fusion/operators.def"
  FUSION_OP_COUNT
} fusion_op;

// Kinds of element type. A number takes the type of a buffer whose kind is no lower than its own.
enum {
  FUSION_IS_BOOLEAN = 1,
  FUSION_IS_INTEGER = 2,
  FUSION_IS_FLOAT = 4,
  FUSION_IS_COMPLEX = 8,
  FUSION_IS_BITS = FUSION_IS_BOOLEAN | FUSION_IS_INTEGER,
  FUSION_IS_REAL = FUSION_IS_BITS | FUSION_IS_FLOAT,
  FUSION_IS_ANY = FUSION_IS_REAL | FUSION_IS_COMPLEX,
  FUSION_IS_NUMBER = FUSION_IS_ANY & ~FUSION_IS_BOOLEAN,
};

// How an operator's type follows from the promoted type of its operands.
typedef enum {
  FUSION_TYPE_PROMOTED,
  FUSION_TYPE_CHOSEN,  // the same, leaving out the first operand, which is a condition
  FUSION_TYPE_COUNTED, // bool becomes i8
  FUSION_TYPE_DOUBLE,  // bool and integers become f64
  FUSION_TYPE_FLOAT,   // they become the narrowest float that holds them, or f64
} fusion_type_rule;

// Which Lua integers an operator takes when its type is an integer.
typedef enum {
  FUSION_INTEGER_FITS,    // those in the type's range
  FUSION_INTEGER_PATTERN, // those too that fit its bits with the other sign, as ~0xff does u32's
  FUSION_INTEGER_COUNT,   // any as the second operand
  FUSION_INTEGER_EXACT,   // any; integers of all types keep their values
} fusion_integer_rule;

// A result has one fixed type, or the operator's, or the type of that one's parts, or the complex
// type of which that is the part.
enum { FUSION_GIVES_SAME = BASE_DTYPE_COUNT, FUSION_GIVES_PART, FUSION_GIVES_WHOLE };

typedef struct {
  const char *name, *spelling;
  int operands;
  unsigned takes; // the kinds that the promoted type may have
  fusion_type_rule type_rule;
  fusion_integer_rule integer_rule;
  int gives; // a base_dtype, or one of the three above
} fusion_operator;

extern const fusion_operator fusion_operators[FUSION_OP_COUNT];

// The operator that scripts call by this name, or FUSION_OP_COUNT.
fusion_op fusion_find(const char *name);

unsigned fusion_kind(base_dtype type);
// The type of an operation on two buffers. It is NumPy's, but that an integer with a float takes
// the float's.
base_dtype fusion_promote(base_dtype a, base_dtype b);
// The same for a buffer and a number, whose type is bool, i64, f64 or c128.
base_dtype fusion_promote_number(base_dtype buffer, base_dtype number);
// An operator's type, given the promoted type of its operands; and its result's, given that.
base_dtype fusion_operator_type(const fusion_operator *row, base_dtype promoted);
base_dtype fusion_result_type(const fusion_operator *row, base_dtype type);

#endif
