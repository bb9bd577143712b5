// Takes the poll out of a `while` loop that only counts, as a `for` loop does, which has none:
//
//   while e < last do mw.atomic_min(best, at[e], e); e = e + 1 end
//
// Its counter moves one way within 32 bits, so it ends by itself. It has no other way out, so it
// cannot be waiting for another thread.
#include "compiler/opt/range.h"
#include "compiler/opt/trip.h"

static bool has_side_exit(ir_block *const *order, const ir_block *header) {
  for (const ir_block *block = header; (block = pass_next_in_loop(order, header, block));)
    for (int s = 0; s < ir_successor_count(block); s++)
      if (!ir_in_loop(block->successors[s], header)) return true;
  return false;
}

static void visit(range_state *state, ir_value *poll, void *order) {
  const ir_block *header = poll->block->loop;
  trip t;
  if (poll->op != IR_POLL || !header || !trip_find(header, &t) || t.phi->type != IR_I64) return;
  bool moves =
      t.counter.gain || range_within(range_of(state, t.counter.step), (range){1, UINT32_MAX});
  if (!moves || !range_within(range_of(state, t.phi), (range){INT32_MIN, UINT32_MAX}) ||
      has_side_exit(order, header))
    return;
  ir_remove(poll);
  state->changed = true;
}

bool pass_polls(ir_kernel *kernel) {
  IR_EACH_VALUE(kernel, value)
    if (value->op == IR_POLL) return range_walk(kernel, visit, pass_preorder(kernel))->changed;
  return false;
}
