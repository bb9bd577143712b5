// Writes out the loops of a few known turns, such as those over a pixel's channels or its
// neighbours. A CPU then keeps their values in registers, and moves a record's fields together.
#include "compiler/opt/expand.h"

#include "compiler/opt/pass.h"

enum {
  FEW_TURNS = 8,     // a C compiler may vectorise a longer loop, if it can still see it
  MAX_TURN = 48,     // values in one turn, past which the loop itself costs little
  MAX_WORK = 256,    // values in one loop, once it is written out
  MAX_GROWTH = 1024, // and in all of them
  MAX_NESTING = 3,
};

bool pass_find_simple_loop(ir_block *header, simple_loop *loop) {
  ir_block *body = header->successors[0];
  if (!ir_is_header(header) || header->predecessor_count != 2 || header->exit != IR_BRANCH ||
      body->exit != IR_JUMP || body->successors[0] != header || body->predecessor_count != 1)
    return false;
  const ir_value *test = header->condition;
  if (test->op != IR_LT && test->op != IR_LE) return false;
  ir_value *phi = test->args[0], *limit = test->args[1];
  ir_counter counter;
  if (phi->block != header || !ir_find_counter(phi, &counter) || !ir_is_invariant(limit, header) ||
      limit->type != phi->type)
    return false;
  *loop = (simple_loop){header, body, counter.entry, phi, limit, .step = counter.gain};
  return loop->step > 0 && loop->step < COMPILER_SMALL;
}

void pass_copy_turns(simple_loop *loop, ir_block *into, int64_t turns) {
  int phis = 0;
  IR_EACH_PHI(loop->header, phi) phis++;
  ir_value **next = IR_NEW(loop->turn.kernel, ir_value *, phis);
  while (turns--) {
    ir_copy_statements(&loop->turn, loop->header, into);
    ir_copy_statements(&loop->turn, loop->body, into);
    int i = 0;
    IR_EACH_PHI(loop->header, phi)
      next[i++] = ir_copied_value(&loop->turn, phi->args[1 - loop->entry]);
    i = 0;
    IR_EACH_PHI(loop->header, phi) loop->turn.values[phi->id] = next[i++];
  }
}

// -1 unless they are known and few.
static int count_turns(const simple_loop *loop, int most) {
  const ir_value *first = loop->counter->args[loop->entry];
  if (!ir_is_constant(first) || !ir_is_constant(loop->limit)) return -1;
  int64_t at = first->integer, limit = loop->limit->integer;
  if (limit <= -COMPILER_SMALL || limit >= COMPILER_SMALL) return -1;
  int turns = 0;
  for (limit += loop->header->condition->op == IR_LE; at < limit; at += loop->step)
    if (++turns > most) return -1;
  return turns;
}

// A function of floats is written inline, and threads must meet at one copy of a collective.
static int work_in(const ir_block *block) {
  int work = 0;
  for (const ir_value *value = ir_first_statement(block); value; value = value->next) {
    if (ir_has(value, IR_ORDERS | IR_COLLECTIVE) || value->op == IR_PRINT) return MAX_TURN + 1;
    work += pass_work_of(value);
  }
  return work;
}

static void write_out(ir_kernel *kernel, simple_loop *loop, int turns) {
  ir_copier turn = ir_new_copier(kernel);
  IR_EACH_PHI(loop->header, phi) turn.values[phi->id] = phi->args[loop->entry];
  loop->turn = turn;
  ir_block *ahead =
      ir_split_edge(kernel, loop->header->predecessors[loop->entry], loop->header, NULL);
  pass_copy_turns(loop, ahead, turns);
  IR_EACH_PHI(loop->header, phi) phi->args[loop->entry] = turn.values[phi->id];
  loop->header->condition = ir_integer(kernel, IR_BOOL, false);
}

// Returns what is left of `room`.
static int expand_innermost(ir_kernel *kernel, int most_turns, int room) {
  for (int i = 0, count = kernel->block_count; i < count; i++) {
    simple_loop loop;
    if (!pass_find_simple_loop(kernel->blocks[i], &loop)) continue;
    int turns = count_turns(&loop, most_turns), each = work_in(loop.header) + work_in(loop.body);
    if (turns < 1 || each > MAX_TURN || turns * each > MAX_WORK || turns * each > room) continue;
    write_out(kernel, &loop, turns);
    room -= turns * each;
  }
  return room;
}

bool pass_expand_innermost(ir_kernel *kernel, int most_turns) {
  return expand_innermost(kernel, most_turns, MAX_GROWTH) < MAX_GROWTH;
}

bool pass_expand(ir_kernel *kernel) {
  int room = MAX_GROWTH;
  for (int level = 0; level < MAX_NESTING; level++) {
    int left = expand_innermost(kernel, FEW_TURNS, room);
    if (left == room) break;
    room = left;
    ir_clean(kernel);
    if (pass_simplify(kernel)) ir_clean(kernel);
  }
  return room < MAX_GROWTH;
}
