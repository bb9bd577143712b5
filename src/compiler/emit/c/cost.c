// Estimates whether lockstep beats running each thread in turn, in scalar operations for a thread.
#include "compiler/emit/c/lockstep.h"

enum {
  MAX_VALUES_TWICE = 400, // in a kernel that is written both ways
  NEAR_STRIDE = 4,        // in elements
  TURNS = 8,              // an estimate of those of any loop
  MAX_UNCROWDED = 32,     // scattered accesses and serial operations in a block
};

static const double IN_VECTOR = 0.15, SCATTERED = 3, FIELD = 5, SEGMENT = 0.5;
static const double RAGGED = 2.5; // turns that a row takes for each that one of its threads needs

// Only timing can tell, in a kernel with loops, if over this share of lockstep's estimate is uneven
// and that is over this share of the other's.
static const double OPEN_SHARE = 0.5;

// Neighbouring accesses in a loop count most, since one thread at a time would use one element of
// each cache line.
static const double SHARED_LINE = 8;

typedef struct {
  double in_turn, in_step;
  double uneven; // the part of `in_step` that depends on the data and the processor
} costs;

static costs cost_of(const lockstep *l, const ir_value *value) {
  if (value->op == IR_PHI) return (costs){0};
  if (cgen_is_uniform(l, value)) return (costs){.in_turn = value->block->loop ? 1 : 0};
  if (cgen_is_serial(l, value)) return (costs){SCATTERED, SCATTERED + 1, SCATTERED + 1};
  if (!ir_has(value, IR_ACCESS)) return (costs){1, IN_VECTOR, 0};
  int64_t stride = cgen_access_stride(l, value);
  bool is_mixed = l->c->kernel->has_compounds && value->args[0]->op == IR_RECAST;
  if (stride > NEAR_STRIDE || (stride > 1 && is_mixed)) return (costs){1, FIELD, FIELD};
  if (stride < 0) return (costs){1, SCATTERED, SCATTERED};
  bool shares_lines = stride > 0 && value->args[0]->space == IR_GLOBAL && value->block->loop;
  return (costs){shares_lines ? SHARED_LINE : 1, IN_VECTOR * (double)stride, 0};
}

static void add_block(const lockstep *l, const ir_block *block, costs *total) {
  costs sum = {0};
  int scattered = 0;
  for (const ir_value *value = block->first; value; value = value->next) {
    costs one = cost_of(l, value);
    sum = (costs){sum.in_turn + one.in_turn, sum.in_step + one.in_step, sum.uneven + one.uneven};
    scattered += one.uneven > 0;
  }
  // The operands and results of them all are live at once, so they go through memory. That also
  // takes the C compiler several times as long as the scalar code would.
  if (scattered > MAX_UNCROWDED) sum.in_step *= (double)scattered / MAX_UNCROWDED;
  for (const cgen_segment *s = cgen_block_of(l, block)->segments; s; s = s->next)
    sum.in_step += s->weight ? SEGMENT : 0;
  double turns = 1;
  bool is_ragged = false;
  for (const ir_block *loop = block->loop; loop; loop = loop->outer) {
    turns *= TURNS;
    is_ragged |= cgen_block_of(l, loop)->diverges == CGEN_VARYING && !cgen_strides(l, loop);
  }
  if (is_ragged) sum.uneven = sum.in_step *= RAGGED;
  total->in_turn += turns * sum.in_turn;
  total->in_step += turns * sum.in_step;
  total->uneven += turns * sum.uneven;
}

// Whether the order of the threads can show in what a kernel that has no race gives.
static bool shows_order(const ir_kernel *kernel) {
  IR_EACH_VALUE(kernel, value) {
    if (value->op == IR_PRINT) return true;
    if (value->op == IR_ATOMIC && base_dtypes[value->args[0]->dtype].is_float) return true;
    for (int i = 0; i < value->count; i++)
      if (value->args[i]->op == IR_ATOMIC) return true;
  }
  for (int i = 0; i < kernel->block_count; i++)
    if (kernel->blocks[i]->condition && kernel->blocks[i]->condition->op == IR_ATOMIC) return true;
  return false;
}

// Whether each thread walks through a run of elements of its own, which in turn may vectorise.
static bool has_own_runs(const lockstep *l) {
  IR_EACH_VALUE(l->c->kernel, value) {
    if (!ir_has(value, IR_ACCESS) || !value->block->loop || value->args[0]->space != IR_GLOBAL)
      continue;
    if (cost_of(l, value).uneven > 0 && cgen_advances(value->args[1], value->block->loop))
      return true;
  }
  return false;
}

cgen_choice cgen_choose(const lockstep *l) {
  int values = 0;
  IR_EACH_VALUE(l->c->kernel, value) {
    if (ir_has(value, IR_COLLECTIVE)) return (cgen_choice){.lockstep = true};
    values++;
  }
  costs total = {0};
  for (int place = 0; place < l->length; place++) add_block(l, l->layout[place], &total);
  bool is_close =
      total.uneven > OPEN_SHARE * total.in_step && total.in_step > OPEN_SHARE * total.in_turn;
  bool is_open = l->c->loops && values <= MAX_VALUES_TWICE && (is_close || has_own_runs(l));
  return (cgen_choice){total.in_step < total.in_turn, is_open && !shows_order(l->c->kernel)};
}
