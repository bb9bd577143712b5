// Writes out the loops of a few known turns, such as those over a pixel's channels or its
// neighbours. A CPU then keeps their values in registers, and moves a record's fields together.
// A loop may have branches if its counters decide them, as in `if dx ~= 0 or dy ~= 0`.
#include "compiler/opt/expand.h"

#include "compiler/opt/pass.h"

enum {
  FEW_TURNS = 8,     // a C compiler may vectorise a longer loop, if it can still see it
  MAX_TURN = 48,     // values in one turn, past which the loop itself costs little
  MAX_WORK = 256,    // values in one loop, once it is written out
  MAX_GROWTH = 1024, // and in all of them
  MAX_NESTING = 3,
  MAX_BLOCKS = 12, // in a loop that has branches
  MAX_DEPTH = 5,   // of their conditions
};

// Its `body` is then only the first block after the header.
static bool find_counted_loop(ir_block *header, simple_loop *loop) {
  ir_block *body = header->successors[0];
  if (!ir_is_header(header) || header->predecessor_count != 2 || header->exit != IR_BRANCH ||
      body->predecessor_count != 1)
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

static bool is_straight(const simple_loop *loop) {
  return loop->body->exit == IR_JUMP && loop->body->successors[0] == loop->header;
}

bool pass_find_simple_loop(ir_block *header, simple_loop *loop) {
  return find_counted_loop(header, loop) && is_straight(loop);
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

// Each copy goes between the one before and the loop, which is left with no turn to take.
void pass_write_out_blocks(ir_kernel *kernel, ir_block *const *blocks, int count, int turns) {
  ir_block *header = blocks[0];
  int entry = ir_sole_entry(header);
  bool stays = header->successors[0]->loop == header;
  ir_copier copier = ir_new_copier(kernel);
  while (turns--) {
    ir_copy_blocks(&copier, blocks, count);
    ir_block *copy = ir_copied_block(&copier, header), *before = header->predecessors[entry];
    ir_block *latch = copy->predecessors[1 - entry];
    copy->condition = ir_integer(kernel, IR_BOOL, stays);
    copy->counted = false;
    before->successors[before->successors[0] != header] = copy;
    latch->successors[latch->successors[0] != copy] = header;
    header->predecessors[entry] = latch;
    IR_EACH_PHI(header, phi) phi->args[entry] = ir_copied_value(&copier, phi->args[1 - entry]);
    ir_remove_edge(latch, copy);
  }
  header->condition = ir_integer(kernel, IR_BOOL, !stays);
}

// Whether it will be a constant once the loops of a few turns are written out.
static bool follows_counters(const ir_value *value, int depth) {
  simple_loop loop;
  if (value->op == IR_PHI)
    return find_counted_loop(value->block, &loop) && loop.counter == value &&
           count_turns(&loop, FEW_TURNS) > 0;
  if (!ir_has(value, IR_PURE) || depth == MAX_DEPTH) return ir_is_constant(value);
  for (int i = 0; i < value->count; i++)
    if (!follows_counters(value->args[i], depth + 1)) return false;
  return true;
}

// Lists a loop's blocks, if it is innermost, ends only at its head, and counters decide its
// branches. Returns how many there are, or else 0.
static int list_blocks(const simple_loop *loop, ir_block **blocks) {
  ir_block *header = blocks[0] = loop->header;
  int count = 1;
  if (loop->body->loop != header || header->successors[1]->loop == header) return 0;
  blocks[count++] = loop->body;
  for (int i = 1; i < count; i++) {
    if (blocks[i]->condition && !follows_counters(blocks[i]->condition, 0)) return 0;
    for (int s = 0; s < ir_successor_count(blocks[i]); s++) {
      ir_block *next = blocks[i]->successors[s];
      int at = 0;
      while (at < count && blocks[at] != next) at++;
      if (next->loop != header || at == MAX_BLOCKS) return 0;
      if (at == count) blocks[count++] = next;
    }
  }
  return count;
}

// Returns what is left of `room`.
static int expand_innermost(ir_kernel *kernel, int most_turns, int room) {
  for (int i = 0, end = kernel->block_count; i < end; i++) {
    simple_loop loop;
    ir_block *blocks[MAX_BLOCKS];
    if (!find_counted_loop(kernel->blocks[i], &loop)) continue;
    // Once a tile's row is written out, GCC may take minutes to vectorise the loop round it.
    int most = loop.header->rolled && most_turns > FEW_TURNS ? FEW_TURNS : most_turns;
    int turns = count_turns(&loop, most), count = list_blocks(&loop, blocks), each = 0;
    for (int b = 0; b < count; b++) each += work_in(blocks[b]);
    if (turns < 1 || !count || each > MAX_TURN || turns * each > MAX_WORK || turns * each > room)
      continue;
    if (is_straight(&loop))
      write_out(kernel, &loop, turns);
    else
      pass_write_out_blocks(kernel, blocks, count, turns);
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
