// Unrolls the small loops in which threads accumulate something. A segment then takes several turns
// with its values in registers, where it would read and write their arrays on each.
#include "compiler/emit/c/lockstep.h"

enum {
  MAX_WHOLE_TURNS = 32,
  MAX_WHOLE_WORK = 128, // operations for each thread, in a loop that is unrolled completely
  MAX_TURNS = 8,        // these two are for one that is not
  MAX_WORK = 48,
};

// A header that tests a scalar counter, and one block that goes back to it.
typedef struct {
  lockstep *l;
  ir_block *header, *body;
  int entry; // the header's edge from outside
  ir_value *counter, *limit;
  int64_t step;
  int work;
  ir_copier turn; // what each value of the loop is on the turn being written
} simple_loop;

static bool counts_to_limit(simple_loop *loop) {
  const ir_value *test = loop->header->condition;
  if (test->op != IR_LT && test->op != IR_LE) return false;
  ir_value *phi = loop->counter = test->args[0];
  loop->limit = test->args[1];
  ir_counter counter;
  if (phi->block != loop->header || !ir_find_counter(phi, &counter) ||
      !ir_is_invariant(loop->limit, loop->header) || loop->limit->type != phi->type)
    return false;
  loop->entry = counter.entry;
  loop->step = counter.gain;
  return loop->step > 0 && loop->step < COMPILER_SMALL &&
         cgen_variation_at(loop->l, test, loop->header).level == CGEN_UNIFORM;
}

static bool weigh(simple_loop *loop, const ir_block *block) {
  for (const ir_value *value = block->first; value; value = value->next) {
    if (ir_has(value, IR_WRITES | IR_ORDERS | IR_COLLECTIVE) || value->op == IR_PRINT) return false;
    if (!cgen_is_threads_work(loop->l, value)) continue;
    if (cgen_is_serial(loop->l, value)) return false;
    loop->work++;
  }
  return true;
}

static bool recognise(simple_loop *loop) {
  ir_block *header = loop->header, *body = loop->body = header->successors[0];
  if (!ir_is_header(header) || header->predecessor_count != 2 || header->exit != IR_BRANCH ||
      body->exit != IR_JUMP || body->successors[0] != header || body->predecessor_count != 1)
    return false;
  bool accumulates = false;
  IR_EACH_PHI(header, phi) accumulates |= !cgen_is_uniform(loop->l, phi);
  return accumulates && counts_to_limit(loop) && weigh(loop, header) && weigh(loop, body) &&
         loop->work > 0;
}

// -1 unless they are known and few.
static int64_t count_turns(const simple_loop *loop) {
  const ir_value *first = loop->counter->args[loop->entry];
  if (!ir_is_constant(first) || !ir_is_constant(loop->limit)) return -1;
  int64_t at = first->integer, limit = loop->limit->integer, turns = 0;
  if (limit <= -COMPILER_SMALL || limit >= COMPILER_SMALL) return -1;
  for (limit += loop->header->condition->op == IR_LE; at < limit; at += loop->step)
    if (++turns > MAX_WHOLE_TURNS) return -1;
  return turns;
}

static void copy_turns(simple_loop *loop, ir_block *into, int64_t turns) {
  int phis = 0;
  IR_EACH_PHI(loop->header, phi) phis++;
  ir_value **next = IR_NEW(loop->l->c->kernel, ir_value *, phis);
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

static void unroll_whole(simple_loop *loop, ir_block *ahead, int64_t turns) {
  IR_EACH_PHI(loop->header, phi) loop->turn.values[phi->id] = phi->args[loop->entry];
  copy_turns(loop, ahead, turns);
  IR_EACH_PHI(loop->header, phi) phi->args[loop->entry] = loop->turn.values[phi->id];
  loop->header->condition = ir_integer(loop->l->c->kernel, IR_BOOL, false);
}

static ir_value *append(cgen *c, ir_block *block, ir_op op, ir_type type, ir_value *a,
                        ir_value *b) {
  return cgen_insert(c, block, NULL, op, type, b ? 2 : 1, (ir_value *[]){a, b});
}

// Whether the loop would take `turns` more from here.
static ir_value *has_turns(const simple_loop *loop, ir_block *block, int turns) {
  cgen *c = loop->l->c;
  ir_value *at =
      append(c, block, IR_CONVERT, IR_I64, ir_copied_value(&loop->turn, loop->counter), NULL);
  ir_value *limit = append(c, block, IR_CONVERT, IR_I64, loop->limit, NULL);
  ir_value *ahead = ir_integer(c->kernel, IR_I64, (turns - 1) * loop->step);
  ir_value *last = append(c, block, IR_ADD, IR_I64, at, ahead);
  return append(c, block, IR_AND, IR_BOOL, append(c, block, IR_LT, IR_BOOL, at, last),
                append(c, block, loop->header->condition->op, IR_BOOL, last, limit));
}

// `ahead` becomes the header of a second loop, which leaves the last few turns to the first.
static void unroll_partly(simple_loop *loop, ir_block *ahead, int turns) {
  cgen *c = loop->l->c;
  IR_EACH_PHI(loop->header, phi) {
    ir_value *copy = loop->turn.values[phi->id] = ir_copy(c->kernel, phi);
    copy->args[0] = phi->args[loop->entry];
    phi->args[loop->entry] = copy;
    ir_insert(ahead, NULL, copy);
  }
  ir_block *body = ir_new_block(c->kernel);
  ir_branch_off(c->kernel, ahead, has_turns(loop, ahead, turns), true, body);
  copy_turns(loop, body, turns);
  ir_jump(c->kernel, body, ahead);
  IR_EACH_PHI(loop->header, phi) phi->args[loop->entry]->args[1] = loop->turn.values[phi->id];
}

static bool unroll(simple_loop *loop) {
  cgen *c = loop->l->c;
  int64_t all = count_turns(loop);
  int turns = MAX_TURNS;
  while (turns * loop->work > MAX_WORK) turns /= 2;
  bool whole = all >= 0 && all * loop->work <= MAX_WHOLE_WORK;
  if (!whole && turns < 2) return false;
  loop->turn = ir_new_copier(c->kernel);
  ir_block *ahead =
      ir_split_edge(c->kernel, loop->header->predecessors[loop->entry], loop->header, NULL);
  if (whole)
    unroll_whole(loop, ahead, all);
  else
    unroll_partly(loop, ahead, turns);
  return true;
}

void cgen_unroll(lockstep *l) {
  ir_kernel *kernel = l->c->kernel;
  simple_loop *loops = IR_NEW(kernel, simple_loop, l->length);
  int count = 0;
  for (int place = 0; place < l->length; place++) {
    loops[count] = (simple_loop){.l = l, .header = kernel->blocks[l->layout[place]->id]};
    count += recognise(&loops[count]);
  }
  bool changed = false;
  for (int i = 0; i < count; i++) changed |= unroll(&loops[i]);
  if (!changed) return;
  ir_clean(kernel);
  ir_inspect(kernel, "unroll");
  cgen_analyse(l);
}
