// Which values all the threads of a block agree on, and which branches decide whether a block of
// code runs. It may say that threads disagree where they never do, and never the reverse, unless
// the kernel has a data race.
#ifndef COMPILER_OPT_UNIFORM_H
#define COMPILER_OPT_UNIFORM_H

#include "compiler/ir/ir.h"

typedef struct {
  // Every way on from it ends in a fault. A branch to it is a check, and parts no threads.
  bool is_doomed;
  ir_block *meeting; // the first block that every other way on from it comes to, or NULL
  ir_block *
      *deciders; // the branches that send a thread here by one edge, and need not by the other
  int decider_count;
  uint32_t decider_capacity;
  const ir_block *parted_at; // a branch that keeps some of the threads from it, or NULL
} uniform_block;

typedef struct {
  uniform_block *blocks; // by id
  bool *varies;          // by id. For a thread's own array, whether what it holds does
} uniform_facts;

// The kernel is clean.
uniform_facts uniform_analyse(ir_kernel *kernel);

// Whether a block's branch can bring threads to one place by different edges.
bool uniform_is_fork(const uniform_facts *facts, const ir_block *block);

// The ADDRESS of the thread's own array that a value may write; the value itself if it may write
// one of several; or NULL.
const ir_value *uniform_written_array(const ir_value *value);

#endif
