// How much of the calling thread's C stack is left. On a stack that the host has made itself, such
// as a fiber's, that cannot be known, and every answer is false.
#ifndef BASE_STACK_H
#define BASE_STACK_H

#include <stdbool.h>

// Whether so little is left that one more call, which may compile a kernel, might not fit.
bool base_stack_is_low(void);
// Whether so little is left that a recursion within such a call must stop.
bool base_stack_is_spent(void);
// Whether the 200 nested calls that Lua allows might not fit.
bool base_stack_is_small(void);

#endif
