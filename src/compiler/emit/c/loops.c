// Which loops need watching: for an interruption, or because they may be waiting for a thread.
#include "compiler/emit/c/cgen.h"

enum { BRIEF_TURNS = 4096, MAX_DEPTH = 16 };

// The constant that a counter gains on each turn, or 0 if it is no counter. Sets where it starts.
static int64_t counter_step(const ir_value *phi, int64_t *start) {
  if (phi->op != IR_PHI || phi->count != 2 || !ir_is_integer(phi->type)) return 0;
  int entry = phi->block->predecessors[0]->id >= phi->block->id;
  const ir_value *first = phi->args[entry], *next = phi->args[!entry];
  if (!ir_is_constant(first) || next->op != IR_ADD || next->args[0] != phi) return 0;
  *start = first->integer;
  return ir_is_constant(next->args[1]) ? next->args[1]->integer : 0;
}

static bool is_small(int64_t number) { return number > -BRIEF_TURNS && number < BRIEF_TURNS; }

// Whether the branch compares a counter that starts small, and takes small steps, with a small
// constant. The loop is a numeric `for`, so the counter is heading for it.
static bool tests_counter(const ir_block *block, const ir_block *header) {
  const ir_value *test = block->condition;
  if (!test || test->op < IR_EQ || test->op > IR_BELOW) return false;
  if (ir_in_loop(block->successors[0], header) == ir_in_loop(block->successors[1], header))
    return false;
  int side = ir_is_constant(test->args[0]);
  const ir_value *counter = test->args[side], *limit = test->args[!side];
  if (!ir_is_constant(limit) || !ir_is_integer(limit->type)) return false;
  if (counter->op == IR_ADD && ir_is_constant(counter->args[1])) counter = counter->args[0];
  int64_t start = 0, step = counter->block == header ? counter_step(counter, &start) : 0;
  return step && is_small(step) && is_small(start) && is_small(limit->integer) &&
         (step > 0 ? start <= limit->integer : start >= limit->integer) &&
         (test->op == IR_LT || test->op == IR_LE || (limit->integer - start) % step == 0);
}

bool cgen_is_brief(const cgen *c, const ir_block *header) {
  if (!header->counted || header->predecessor_count != 2) return false;
  const ir_block *latch = header->predecessors[header->predecessors[1]->id >= header->id];
  for (int i = header->id + 1; i <= latch->id; i++)
    if (c->kernel->blocks[i]->outer == header) return false;
  return tests_counter(header, header) || tests_counter(latch, header);
}

// Whether a value comes from the loop's own variables by arithmetic alone. `seen` is by id.
static bool is_own(const ir_block *header, const ir_value *value, bool *seen, int depth) {
  if (!value->block || !ir_in_loop(value->block, header) || seen[value->id]) return true;
  bool computed = ir_has(value, IR_PURE) || (value->op == IR_PHI && value->block == header);
  if (!computed || depth == MAX_DEPTH) return false;
  seen[value->id] = true;
  for (int i = 0; i < value->count; i++)
    if (!is_own(header, value->args[i], seen, depth + 1)) return false;
  return true;
}

bool cgen_may_wait(const cgen *c, const ir_block *header) {
  if (!header || header->predecessor_count != 2) return true;
  const ir_block *latch = header->predecessors[header->predecessors[1]->id >= header->id];
  bool *seen = IR_NEW(c->kernel, bool, c->kernel->value_count), ends = false;
  for (int i = header->id; i <= latch->id; i++) {
    const ir_block *block = c->kernel->blocks[i];
    if (block->exit != IR_BRANCH || !ir_in_loop(block, header)) continue;
    if (ir_in_loop(block->successors[0], header) && ir_in_loop(block->successors[1], header))
      continue;
    if (!ir_dominates(block, latch) || !is_own(header, block->condition, seen, 0)) return true;
    ends = true;
  }
  return !ends;
}
