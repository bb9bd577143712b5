// Recipes: expressions on buffers, as lists of steps that make one element of the result. An
// operator makes a new recipe out of those of its operands, in which equal steps stand once.
//
//   (x * x + y) / 2       inputs: x, y, 2.0
//                         0 element(x)   1 mul(0, 0)   2 element(y)   3 add(1, 2)
//                         4 number(2.0)  5 div(3, 4)
//
// Broadcasting is no step. Each buffer keeps its own shape, and is expanded when the recipe is run.
#ifndef FUSION_RECIPE_H
#define FUSION_RECIPE_H

#include "fusion/types.h"
#include "runtime/launch.h"

enum { FUSION_MAX_OPERANDS = 3, FUSION_MAX_INPUTS = ABI_MAX_ARGS - 1, FUSION_MAX_STEPS = 128 };

// Its bytes name a kernel, and are compared as one word.
typedef struct {
  uint8_t op;      // a fusion_op
  uint8_t type;    // of its result
  uint8_t work;    // the type to which its operands are converted
  uint8_t args[5]; // earlier steps; or an input, if the operator has no operands. The rest are 0
} fusion_step;

// An argument of the kernel.
typedef struct {
  rt_arg arg;
  const rt_arg *param; // where a plan finds a number at each run, or NULL
  uint64_t serial;     // tells a number from all others, whatever their values
} fusion_input;

// Its value is its last step's.
typedef struct {
  int step_count, input_count;
  fusion_step *steps;
  fusion_input *inputs;
} fusion_recipe;

// A recipe that is being made. It points to its operands' views.
typedef struct {
  fusion_recipe recipe;
  bool is_full; // something did not fit, and the recipe is of no use
  fusion_step steps[FUSION_MAX_STEPS];
  fusion_input inputs[FUSION_MAX_INPUTS];
} fusion_draft;

// A buffer, a result that is yet to be computed, or a number.
typedef struct {
  const rt_view *view;         // NULL for a number
  const fusion_recipe *recipe; // if the view has no memory yet
  base_dtype type;             // for a number bool, i64, f64 or c128
  fusion_input number;         // its serial and the next are unused so far
  double imaginary;
} fusion_operand;

void fusion_start(fusion_draft *draft);
// Whether it is too much for one kernel, which would be slow to compile and short of registers.
bool fusion_is_long(const fusion_draft *draft);

// Adds the steps for an operand's value, and returns the last. A number is left as it is.
int fusion_add_operand(fusion_draft *draft, const fusion_operand *operand);
// The same, converted as the cast to `type` does.
bool fusion_add_cast(fusion_draft *draft, const fusion_operand *operand, base_dtype type,
                     base_error *error);
// Adds an operator's steps, and gives its result's type. It may turn a whole float into an integer.
bool fusion_add_operation(fusion_draft *draft, fusion_op op, fusion_operand *operands,
                          base_dtype *result, base_error *error);

// Describes a dense view with the shape to which the operands' buffers broadcast.
bool fusion_broadcast(const fusion_operand *operands, int count, base_dtype type, rt_view *result,
                      base_error *error);

#endif
