// Runs one thread of a kernel's IR with no memory behind it: a load gives a hash of its address,
// and of how often its memory has been written. So buffers may have any size, and what the thread
// does is a list of events.
#ifndef OPTIMISER_INTERPRET_H
#define OPTIMISER_INTERPRET_H

#include "compiler/ir/ir.h"

enum { MAX_EVENTS = 64 };

typedef struct {
  int64_t queries[4][3];                     // THREAD_IDX to GRID_DIM, by axis
  int64_t args[ABI_MAX_ARGS][BASE_MAX_RANK]; // a buffer's axes, or a scalar first
  int64_t landmark;                          // many of the numbers above, and loads, are near it
  bool calm;                                 // nearly all loads give from 0 to 3, so loops go on
} inputs;

typedef struct {
  uint64_t events[MAX_EVENTS]; // a hash of each store, barrier and fault
  int count;
  enum { RETURNED, FAULTED, CUT_SHORT, UNDEFINED } end;
  int line; // where it ended
} trace;

// It is cut short after `fuel` blocks or MAX_EVENTS events. It is undefined if it makes an access
// outside a buffer, or breaks a promise that ops.def asks of an operation.
trace interpret(const ir_kernel *kernel, const inputs *given, int fuel);

// A copy of a kernel that the passes do not change, and that lasts as long as it does.
const ir_kernel *snapshot(ir_kernel *kernel);

uint64_t mix(uint64_t a, uint64_t b);

#endif
