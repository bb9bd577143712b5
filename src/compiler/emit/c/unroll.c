// Unrolls the small loops in which threads accumulate something. A segment then takes several turns
// with its values in registers, where it would read and write their arrays on each.
#include "compiler/opt/expand.h"

#include "compiler/emit/c/lockstep.h"

enum { MAX_WHOLE_TURNS = 32 };
enum { MAX_TURNS = 8, MAX_WORK = 48 }; // operations for each thread, in the unrolled loop

// More than MAX_WORK if the block must not be copied.
static int work_in(const lockstep *l, const ir_block *block) {
  int work = 0;
  for (const ir_value *value = block->first; value; value = value->next) {
    bool has_effects =
        ir_has(value, IR_WRITES | IR_ORDERS | IR_COLLECTIVE) || value->op == IR_PRINT;
    if (has_effects || cgen_is_serial(l, value)) return MAX_WORK + 1;
    if (cgen_is_threads_work(l, value)) work += pass_work_of(value);
  }
  return work;
}

// How many turns to take at once.
static int choose_turns(const lockstep *l, const simple_loop *loop) {
  bool accumulates = false;
  IR_EACH_PHI(loop->header, phi) accumulates |= !cgen_is_uniform(l, phi);
  bool is_shared =
      cgen_variation_at(l, loop->header->condition, loop->header).level == CGEN_UNIFORM;
  int work = work_in(l, loop->header) + work_in(l, loop->body), turns = MAX_TURNS;
  while (turns * work > MAX_WORK) turns /= 2;
  return accumulates && is_shared && work ? turns : 1;
}

// Whether the loop would take `turns` more from here.
static ir_value *has_turns(cgen *c, const simple_loop *loop, ir_block *block, int turns) {
  ir_value *at =
      cgen_append(c, block, IR_CONVERT, IR_I64, ir_copied_value(&loop->turn, loop->counter), NULL);
  ir_value *limit = cgen_append(c, block, IR_CONVERT, IR_I64, loop->limit, NULL);
  ir_value *ahead = ir_integer(c->kernel, IR_I64, (turns - 1) * loop->step);
  ir_value *last = cgen_append(c, block, IR_ADD, IR_I64, at, ahead);
  return cgen_append(c, block, IR_AND, IR_BOOL, cgen_append(c, block, IR_LT, IR_BOOL, at, last),
                     cgen_append(c, block, loop->header->condition->op, IR_BOOL, last, limit));
}

// A second loop goes ahead of the first, and leaves it the last few turns.
static void unroll(cgen *c, simple_loop *loop, int turns) {
  loop->turn = ir_new_copier(c->kernel);
  ir_block *ahead =
      ir_split_edge(c->kernel, loop->header->predecessors[loop->entry], loop->header, NULL);
  IR_EACH_PHI(loop->header, phi) {
    ir_value *copy = loop->turn.values[phi->id] = ir_copy(c->kernel, phi);
    copy->args[0] = phi->args[loop->entry];
    phi->args[loop->entry] = copy;
    ir_insert(ahead, NULL, copy);
  }
  ir_block *body = ir_new_block(c->kernel);
  ir_branch_off(c->kernel, ahead, has_turns(c, loop, ahead, turns), true, body);
  pass_copy_turns(loop, body, turns);
  ir_jump(c->kernel, body, ahead);
  IR_EACH_PHI(loop->header, phi) phi->args[loop->entry]->args[1] = loop->turn.values[phi->id];
}

void cgen_unroll(lockstep *l) {
  ir_kernel *kernel = l->c->kernel;
  if (pass_expand_innermost(kernel, MAX_WHOLE_TURNS)) {
    ir_clean(kernel);
    cgen_analyse(l);
    cgen_partition(l);
  }
  simple_loop *loops = IR_NEW(kernel, simple_loop, l->length);
  int *turns = IR_NEW(kernel, int, l->length), count = 0;
  for (int place = 0; place < l->length; place++) {
    if (!pass_find_simple_loop(kernel->blocks[l->layout[place]->id], &loops[count])) continue;
    turns[count] = choose_turns(l, &loops[count]);
    count += turns[count] > 1;
  }
  if (!count) return;
  for (int i = 0; i < count; i++) unroll(l->c, &loops[i], turns[i]);
  ir_clean(kernel);
  ir_inspect(kernel, "turns");
  cgen_analyse(l);
}
