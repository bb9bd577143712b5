// Which loops need watching: for an interruption, or because they may be waiting for a thread.
#include "compiler/emit/c/cgen.h"
#include "compiler/opt/range.h"

enum { BRIEF_TURNS = 4096, MAX_DEPTH = 16, LIGHT_TURN = 32, STEADY_DEPTH = 6 };

static bool is_small(int64_t number) { return number > -BRIEF_TURNS && number < BRIEF_TURNS; }

// Whether the branch leaves the loop by comparing a counter that starts small, and takes small
// steps, with a small constant. The loop is a numeric `for`, so the counter is heading for that.
static bool tests_counter(const ir_block *block, const ir_block *header) {
  const ir_value *test = block->condition;
  if (!test || !(ir_has(test, IR_COMPARES) || test->op == IR_BELOW)) return false;
  if (ir_in_loop(block->successors[0], header) == ir_in_loop(block->successors[1], header))
    return false;
  int side = ir_is_constant(test->args[0]) ? 1 : 0;
  const ir_value *phi = test->args[side], *limit = test->args[1 - side];
  if (!ir_is_constant(limit) || !ir_is_integer(limit->type)) return false;
  if (phi->op == IR_ADD && ir_is_constant(phi->args[1])) phi = phi->args[0];
  ir_counter counter;
  if (phi->block != header || !ir_find_counter(phi, &counter) || counter.next->op != IR_ADD ||
      !counter.gain || !ir_is_constant(counter.start))
    return false;
  int64_t start = counter.start->integer, end = limit->integer;
  if (!is_small(counter.gain) || !is_small(start) || !is_small(end)) return false;
  bool approaches = counter.gain > 0 ? start <= end : start >= end;
  bool cannot_miss = test->op == IR_LT || test->op == IR_LE || (end - start) % counter.gain == 0;
  return approaches && cannot_miss;
}

// The block that goes back to a header with two predecessors.
static const ir_block *latch_of(const ir_block *header) {
  return header->predecessors[1 - ir_sole_entry(header)];
}

static bool is_innermost_for(const cgen *c, const ir_block *header) {
  if (!header->counted || header->predecessor_count != 2) return false;
  for (int i = header->id + 1; i <= latch_of(header)->id; i++)
    if (c->kernel->blocks[i]->outer == header) return false;
  return true;
}

static bool is_in_tile(const ir_value *access) {
  return access->args[0]->op == IR_ADDRESS && access->args[0]->array->holds_tiles;
}

static bool walks_tile(const cgen *c, const ir_block *header) {
  if (!c->kernel->request->has_tiles || !ir_is_header(header) || !is_innermost_for(c, header))
    return false;
  for (int i = header->id; i <= latch_of(header)->id; i++)
    for (const ir_value *value = c->kernel->blocks[i]->first; value; value = value->next)
      if (ir_has(value, IR_ACCESS) && value->block->loop == header && is_in_tile(value) &&
          cgen_advances(value->args[1], header))
        return true;
  return false;
}

// The layer's own turns are independent, but a script's function may write what a later call reads.
static bool has_independent_turns(const cgen *c, const ir_block *header) {
  if (!walks_tile(c, header)) return false;
  for (int i = header->id; i <= latch_of(header)->id; i++)
    for (const ir_value *value = c->kernel->blocks[i]->first; value; value = value->next)
      if (ir_has(value, IR_WRITES) && !is_in_tile(value)) return false;
  return true;
}

// The edge that follows is a jump, so the `while` tests only once. GCC gives its pragma to the loop
// that the test turns out to end.
const char *cgen_branch_word(const cgen *c, const ir_block *block) {
  return has_independent_turns(c, block) ? "mw_independent while" : "if";
}

bool cgen_is_brief(const cgen *c, const ir_block *header) {
  if (walks_tile(c, header)) return true;
  return is_innermost_for(c, header) &&
         (tests_counter(header, header) || tests_counter(latch_of(header), header));
}

// Whether it is the same on every turn, though it may be computed on each.
static bool is_steady(const ir_value *value, const ir_block *header, int depth) {
  if (ir_is_invariant(value, header)) return true;
  for (int i = 0; i < value->count; i++)
    if (!depth || !ir_has(value, IR_PURE) || !is_steady(value->args[i], header, depth - 1))
      return false;
  return value->count > 0;
}

bool cgen_advances(const ir_value *index, const ir_block *header) {
  for (int depth = 0; depth < MAX_DEPTH && index->op != IR_PHI; depth++) {
    bool adds = index->op == IR_ADD;
    bool scales = index->op == IR_MUL && ir_is_constant(index->args[1]) &&
                  is_small(index->args[1]->integer) && index->args[1]->integer;
    if (!adds && !scales && index->op != IR_CONVERT) return false;
    int side = adds && is_steady(index->args[0], header, STEADY_DEPTH);
    if (adds && !is_steady(index->args[!side], header, STEADY_DEPTH)) return false;
    index = index->args[side];
  }
  ir_counter counter;
  return index->block == header && ir_find_counter(index, &counter) && counter.gain &&
         is_small(counter.gain);
}

bool cgen_streams(const cgen *c, const ir_block *header) {
  if (!is_innermost_for(c, header)) return false;
  const ir_block *latch = latch_of(header);
  int work = 0;
  bool advances = false;
  for (int i = header->id; i <= latch->id; i++) {
    const ir_block *block = c->kernel->blocks[i];
    for (const ir_value *value = block->first; value; value = value->next, work++) {
      if (ir_has(value, IR_ACCESS) && block->loop == header && ir_dominates(block, latch))
        advances |=
            cgen_advances(value->args[1], header) && range_is_small(c->kernel, value->args[0]);
    }
  }
  return advances && work <= LIGHT_TURN;
}

// Whether a value comes from the loop's own variables by arithmetic alone. `seen` is by id.
static bool is_own(const ir_block *header, const ir_value *value, bool *seen, int depth) {
  if (ir_is_invariant(value, header) || seen[value->id]) return true;
  bool computed = ir_has(value, IR_PURE) || (value->op == IR_PHI && value->block == header);
  if (!computed || depth == MAX_DEPTH) return false;
  seen[value->id] = true;
  for (int i = 0; i < value->count; i++)
    if (!is_own(header, value->args[i], seen, depth + 1)) return false;
  return true;
}

bool cgen_may_wait(const cgen *c, const ir_block *header) {
  if (!header || header->predecessor_count != 2) return true;
  const ir_block *latch = latch_of(header);
  bool *seen = ir_scratch(c->kernel, (size_t)c->kernel->value_count, sizeof(bool)), ends = false;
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
