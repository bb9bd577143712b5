// What the files that run calls and loops share: flow.c, step.c, varargs.c and the two kinds of
// for.
#ifndef COMPILER_FRONT_FLOW_H
#define COMPILER_FRONT_FLOW_H

#include "compiler/front/front.h"

// varargs.c

struct front_varargs {
  int given;       // how many arguments the call had, with the named ones
  front_list list; // as it was at the call; the values as they are now follow the frame's registers
};

// Gives the frame, which has just been put on the current path, its extra arguments.
void front_keep_varargs(front *f, front_frame *frame, front_list args);
front_list front_get_varargs(front *f);

// Finds the least and the most that an integer can be, if it is chosen among constants on the way
// here, as the length of a list is. Returns false if it cannot tell.
bool front_find_bounds(const ir_value *value, int64_t *least, int64_t *most);

front_builtin front_call_select, front_call_pack, front_call_unpack;

// library.c

// The first argument of the function `name`, refused unless it is a table.
front_value front_table_arg(front *f, front_list args, const char *name);

#endif
