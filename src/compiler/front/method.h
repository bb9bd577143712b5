// Maths on tables that stand for numbers, such as dual numbers.
#ifndef COMPILER_FRONT_METHOD_H
#define COMPILER_FRONT_METHOD_H

#include "compiler/front/front.h"

// Calls what stands in for an intrinsic, if a table is among the arguments. False if the intrinsic
// is to be lowered as usual, with what `args` then holds.
bool front_call_stand_in(front *f, const compiler_intrinsic *row, front_list *args,
                         front_value *result);

// The function of `moonwarp.fallbacks` for the intrinsic of this name.
front_value front_fallback(front *f, const char *name);

#endif
