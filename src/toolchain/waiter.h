// How a caller waits for a compiler.
#ifndef TOOLCHAIN_WAITER_H
#define TOOLCHAIN_WAITER_H

#include <stdatomic.h>
#include <stdbool.h>

// One that is {0} waits to the end, in silence.
typedef struct {
  const atomic_bool *stop; // NULL, or a flag that ends the wait with BASE_INTERRUPTED
  bool shows_progress;     // after a second, a terminal is told what is being compiled
} tc_waiter;

#endif
