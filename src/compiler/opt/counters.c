// Makes an iterator's result the counter of its loop, if that fits 32 bits and the control value
// does not. A stateless iterator starts a step before its first result, which for a loaded i32 is
// just outside that type:
//
//   last = PHI(first - 1, i)          i = PHI(first, i + 1)
//   if last < n ...                   if i <= n ...
//   i = last + 1                      last = i - 1
#include "compiler/opt/range.h"

static bool has_iterator(const ir_kernel *kernel) {
  for (int i = 0; i < kernel->block_count; i++)
    if (kernel->blocks[i]->iterates) return true;
  return false;
}

// Whether to move the counter on by a step. Neither side of its test may then wrap.
static bool fits_after_step(range_state *ranges, const ir_value *last, const ir_value *limit,
                            int64_t gain) {
  range narrow = {INT32_MIN, INT32_MAX}, step = {gain, gain}, moved, moved_limit;
  return !range_within(range_of(ranges, last), narrow) &&
         range_arithmetic(IR_ADD, range_of(ranges, last), step, &moved) &&
         range_within(moved, narrow) &&
         range_arithmetic(IR_ADD, range_of(ranges, limit), step, &moved_limit);
}

static ir_value *add(ir_kernel *kernel, ir_block *block, ir_value *before, ir_value *a, int64_t b) {
  ir_value *sum =
      ir_new(kernel, IR_ADD, IR_I64, 2, (ir_value *[]){a, ir_integer(kernel, IR_I64, b)});
  sum->location = block->location;
  ir_insert(block, before, sum);
  return sum;
}

// `side` is that of the header's test on which the counter may be.
static bool advance(range_state *ranges, ir_block *header, int side) {
  ir_kernel *kernel = ranges->kernel;
  ir_value *test = header->condition, *last = test->args[side], *limit = test->args[!side];
  ir_counter counter;
  if (last->block != header || last->type != IR_I64 || limit->type != IR_I64 ||
      !ir_is_invariant(limit, header) || !ir_find_counter(last, &counter) ||
      !fits_after_step(ranges, last, limit, counter.gain))
    return false;
  int entry = counter.entry;
  ir_block *before = header->predecessors[entry], *latch = header->predecessors[!entry];
  ir_value *i = ir_new(kernel, IR_PHI, IR_I64, 2, NULL);
  i->name = counter.next->name;
  i->location = last->location;
  i->args[entry] = add(kernel, before, NULL, last->args[entry], counter.gain);
  i->args[!entry] = add(kernel, latch, NULL, i, counter.gain);
  ir_insert(header, last, i);
  test->args[side] = i;
  bool steps_onto_limit = test->op == IR_LT && counter.gain == (side == 0 ? 1 : -1);
  range ends = range_of(ranges, limit);
  if (steps_onto_limit && range_within(ends, (range){INT32_MIN, INT32_MAX}))
    test->op = IR_LE;
  else
    test->args[!side] = add(kernel, before, NULL, limit, counter.gain);
  ir_replace(last, add(kernel, header, ir_first_statement(header), i, -counter.gain));
  return true;
}

bool pass_counters(ir_kernel *kernel) {
  if (!has_iterator(kernel)) return false;
  range_state *ranges = range_walk(kernel, NULL, NULL);
  bool changed = ranges->changed;
  for (int i = 0; i < kernel->block_count; i++) {
    ir_block *header = kernel->blocks[i];
    if (!header->iterates || !ir_is_header(header) || header->exit != IR_BRANCH) continue;
    ir_op op = header->condition->op;
    if (op == IR_LT || op == IR_LE)
      changed |= advance(ranges, header, 0) || advance(ranges, header, 1);
  }
  return changed;
}
