// Loops that go on until a counter comes to a limit, and what can be said of their later turns.
#ifndef COMPILER_OPT_TRIP_H
#define COMPILER_OPT_TRIP_H

#include "compiler/opt/pass.h"

enum { TRIP_MAX_STRIDED_TURNS = 4 };

// The loop goes on while the counter has not passed `limit`, nor reached it unless `inclusive`. Its
// step is a constant, or else it is added, does not change, and is positive if the loop is
// `steady`.
typedef struct {
  ir_value *phi, *compared, *limit; // `compared` is the phi, or the phi widened
  ir_counter counter;
  bool rises, inclusive;
} trip;

bool trip_find(const ir_block *header, trip *found);

// How many turns the loop takes, or -1 if that is not a constant.
int64_t trip_count(const trip *t);

// Appends to a block before the loop a limit. While the counter has not reached it, at least
// `turns` are left. If the step is not a constant, the loop must be `steady`, and there may be no
// more than TRIP_MAX_STRIDED_TURNS.
ir_value *trip_limit_for(ir_kernel *kernel, ir_block *block, const trip *t, int turns);

#endif
