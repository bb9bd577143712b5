// The general schedule: each thread runs in turn, as plain scalar code, until it returns or pauses
// at a collective or a poll. The device then carries out the collectives, and calls again with
// those that can go on. A value that outlives a pause is kept in the thread's `mw_own`.
#include "compiler/emit/c/cgen.h"

enum {
  STACK_BYTES = 4096, // per-thread arrays up to this size may end up in registers
  MOST_THREADS = 1024,
  POLL_TURNS = 32, // turns of a polling loop between pauses
};

typedef struct {
  int *pauses_before; // by value: the pauses ahead of it in its block
  int *pauses_in;     // by block
  bool *kept;         // by value
  int *visited;       // by block: 1 + the id of the last value that was traced through it
  const ir_block **stack;
} thread_schedule;

static bool is_pause(const ir_value *value) {
  return value->op == IR_POLL || ir_has(value, IR_COLLECTIVE);
}

// Keeps `value` if a pause lies between it and a use that has `pauses` ahead of it in `block`. It
// walks back from the use along every path, as far as the block that makes the value.
static void trace(thread_schedule *schedule, const ir_value *value, const ir_block *block,
                  int pauses) {
  if (!value->block || schedule->kept[value->id]) return;
  int made = schedule->pauses_before[value->id] + is_pause(value), depth = 0;
  for (;;) {
    if (pauses > (block == value->block ? made : 0)) {
      schedule->kept[value->id] = true;
      return;
    }
    for (int p = 0; block != value->block && p < block->predecessor_count; p++) {
      const ir_block *from = block->predecessors[p];
      if (schedule->visited[from->id] == value->id + 1) continue;
      schedule->visited[from->id] = value->id + 1;
      schedule->stack[depth++] = from;
    }
    if (!depth) return;
    block = schedule->stack[--depth];
    pauses = schedule->pauses_in[block->id];
  }
}

static void find_pauses(cgen *c, thread_schedule *schedule) {
  IR_EACH_VALUE(c->kernel, value) {
    schedule->pauses_before[value->id] = schedule->pauses_in[value->block->id];
    for (int i = 0; i < value->count; i++) c->resumable |= value->args[i]->op == IR_CLUSTER_RANK;
    if (!is_pause(value)) continue;
    schedule->pauses_in[value->block->id]++;
    IR_PUSH(c->kernel, c->pauses, c->pause_count, c->pause_capacity, value);
    c->resumable = true;
  }
}

static void find_kept(const cgen *c, thread_schedule *schedule) {
  for (int i = 0; i < c->kernel->block_count; i++) {
    const ir_block *block = c->kernel->blocks[i];
    for (const ir_value *user = block->first; user; user = user->next) {
      for (int a = 0; a < user->count; a++) {
        if (user->op == IR_PHI)
          trace(schedule, user->args[a], block->predecessors[a],
                schedule->pauses_in[block->predecessors[a]->id]);
        else
          trace(schedule, user->args[a], block, schedule->pauses_before[user->id]);
      }
    }
    if (block->condition) trace(schedule, block->condition, block, schedule->pauses_in[i]);
  }
}

static void write_operand(cgen *c, const ir_value *value) {
  const thread_schedule *schedule = c->schedule;
  // A field's offset becomes part of an address only if it is added in 64 bits.
  bool is_field = value == c->index && value->op == IR_ADD && value->type == IR_I32 &&
                  value->no_wrap && ir_is_constant(value->args[1]);
  if (is_field && !c->resumable)
    cgen_write(c, "((long long)%v + %v)", value->args[0], value->args[1]);
  else
    cgen_write(c, value->op == IR_ADDRESS || schedule->kept[value->id] ? "mw_own->%n" : "%n",
               value);
}

static void write_offer(cgen *c, const ir_value *pause) {
  if (cgen_has_mask(pause))
    cgen_write(c, "mw_me->mask = (unsigned)%v;\n", ir_last_operand(pause));
  else
    cgen_write(c, "mw_me->mask = ~0u;\n");
  if (pause->op != IR_BARRIER && pause->count > 0)
    cgen_write(c, "mw_me->value.%s = %v;\n", cgen_member(pause->args[0]->type), pause->args[0]);
  if (pause->op == IR_REDUCE && pause->count > 1)
    cgen_write(c, "mw_me->width = (int)%v;\n", pause->args[1]);
  else if (pause->op == IR_REDUCE)
    cgen_write(c, "mw_me->width = 0;\n");
  if (pause->op != IR_SHUFFLE) return;
  cgen_write(c, "mw_me->source = ");
  cgen_source_lane(c, pause);
  cgen_write(c, " & 31;\n");
}

static void write_pause(cgen *c, const ir_value *pause, int number) {
  const thread_schedule *schedule = c->schedule;
  if (pause->op == IR_POLL)
    cgen_write(c, "if (++mw_turns %% %d) goto mw_resume%d;\n", POLL_TURNS, number);
  else
    write_offer(c, pause);
  cgen_write(c, "mw_me->at = %d;\ncontinue;\nmw_resume%d:;\n", number, number);
  if (pause->type == IR_VOID) return;
  if (!schedule->kept[pause->id]) cgen_write(c, "%t ", pause);
  if (pause->op != IR_VOTE)
    cgen_write(c, "%v = mw_me->value.%s;\n", pause, cgen_member(pause->type));
  else if (pause->intrinsic->vote == VOTE_ACTIVE)
    cgen_write(c, "%v = mw_me->mask;\n", pause);
  else
    cgen_write(c, "%v = mw_me->value.u32%s;\n", pause,
               pause->intrinsic->vote == VOTE_ALL ? " == mw_me->mask" : "");
}

static void write_edge(cgen *c, const ir_block *from, const ir_block *to) {
  int edge = ir_edge_index(from, to), count = 0;
  cgen_write(c, "{\n");
  IR_EACH_PHI(to, phi)
    cgen_write(c, "%t mw_next%d = %v%s;\n", phi, count++, phi->args[edge],
               cgen_opaque_suffix(c, phi));
  count = 0;
  IR_EACH_PHI(to, phi) cgen_write(c, "%v = mw_next%d;\n", phi, count++);
  // A loop that memory bounds is watched as it starts, which lets the C compiler vectorise it.
  bool watches =
      ir_is_header(to) && !cgen_is_brief(c, to) && ir_is_back_edge(from, to) != cgen_streams(c, to);
  if (watches) cgen_write(c, "if (*mw_stop) return;\n");
  cgen_write(c, "goto mw_to%d;\n}\n", to->id);
}

static void write_blocks(cgen *c) {
  const thread_schedule *schedule = c->schedule;
  int pauses = 0;
  for (int i = 0; i < c->kernel->block_count; i++) {
    const ir_block *block = c->kernel->blocks[i];
    if (i) cgen_write(c, "mw_to%d:;\n", i);
    for (const ir_value *value = block->first; value; value = value->next) {
      if (is_pause(value))
        write_pause(c, value, ++pauses);
      else if (value->op != IR_PHI)
        cgen_statement(c, value, !schedule->kept[value->id]);
    }
    if (block->exit == IR_BRANCH)
      cgen_write(c, "%s (%v) ", cgen_branch_word(c, block), block->condition);
    for (int s = 0; s < ir_successor_count(block); s++) write_edge(c, block, block->successors[s]);
    if (block->exit == IR_RETURN)
      cgen_write(c, c->resumable ? "mw_me->at = MW_RETURNED;\ncontinue;\n" : "continue;\n");
  }
}

// Returns the size of the thread's arrays.
static int64_t write_own_type(cgen *c) {
  const thread_schedule *schedule = c->schedule;
  int64_t bytes = 0;
  cgen_write(c, "typedef struct {\n");
  IR_EACH_VALUE(c->kernel, value) {
    if (schedule->kept[value->id]) cgen_write(c, "%t %n;\n", value, value);
  }
  for (const ir_array *array = c->kernel->arrays; array; array = array->next) {
    if (array->space != IR_LOCAL || !array->symbol) continue;
    if (c->kernel->recasts >> IR_LOCAL & 1) cgen_write(c, "_Alignas(16) ");
    cgen_write(c, "%s %s[%d];\n", base_dtypes[array->dtype].c_name, array->symbol,
               (int)array->count);
    bytes += array->count * base_dtypes[array->dtype].size;
  }
  cgen_write(c, "} mw_state;\n");
  return bytes;
}

static const char *size_of(const cgen *c, int axis) {
  return c->threads ? ir_format(c->kernel, "%d", c->size[axis])
                    : ir_format(c->kernel, "mw_size_%c", "xyz"[axis]);
}

static void open_resumable_loop(cgen *c) {
  const char *x = size_of(c, 0), *y = size_of(c, 1);
  cgen_write(c,
             "for (int mw_w = 0; mw_w < (%s * %s * %s + 31) / 32; mw_w++)\n"
             "for (unsigned mw_rest = mw_self->ready[mw_w]; mw_rest; mw_rest &= mw_rest - 1) {\n"
             "const unsigned mw_t = mw_w * 32 + __builtin_ctz(mw_rest);\n",
             x, y, size_of(c, 2));
  if (c->threads && c->size[0] == c->threads)
    cgen_write(c, "const int mw_x = mw_t;\n");
  else
    cgen_write(c, "const int mw_x = mw_t %% %s, mw_y = mw_t / %s %% %s, mw_z = mw_t / (%s * %s);\n",
               x, x, y, x, y);
  cgen_write(c, "mw_thread *mw_me = &mw_self->threads[mw_t];\n"
                "mw_state *mw_own = &mw_frame->mw_states[mw_t];\nunsigned mw_turns = 0;\n"
                "switch (mw_me->at) {\n");
  for (int i = 1; i <= c->pause_count; i++) cgen_write(c, "case %d: goto mw_resume%d;\n", i, i);
  cgen_write(c, "}\n");
}

static void open_plain_loop(cgen *c, bool on_stack) {
  cgen_write(c, "mw_state %s;\n",
             on_stack ? "mw_stack = {}, *mw_own = &mw_stack" : "*mw_own = mw_frame->mw_states");
  cgen_write(c,
             "for (int mw_z = 0; mw_z < %s; mw_z++)\nfor (int mw_y = 0; mw_y < %s; mw_y++)\n"
             "for (int mw_x = 0; mw_x < %s; mw_x++) {\n"
             "const int mw_t = (mw_z * %s + mw_y) * %s + mw_x;\n",
             size_of(c, 2), size_of(c, 1), size_of(c, 0), size_of(c, 1), size_of(c, 0));
}

void cgen_write_threads(cgen *c) {
  ir_kernel *kernel = c->kernel;
  emit_begin(c->e, false);
  thread_schedule *schedule = IR_NEW(kernel, thread_schedule, 1);
  *schedule = (thread_schedule){.pauses_before = IR_NEW(kernel, int, kernel->value_count),
                                .pauses_in = IR_NEW(kernel, int, kernel->block_count),
                                .kept = IR_NEW(kernel, bool, kernel->value_count),
                                .visited = IR_NEW(kernel, int, kernel->block_count),
                                .stack = IR_NEW(kernel, const ir_block *, kernel->block_count)};
  c->schedule = schedule;
  c->operand = write_operand;
  find_pauses(c, schedule);
  if (c->pause_count) find_kept(c, schedule);

  bool on_stack = write_own_type(c) <= STACK_BYTES && !c->resumable;
  cgen_open_frame(c);
  int threads = c->threads ? c->threads : MOST_THREADS;
  if (!on_stack) cgen_write(c, "mw_state mw_states[%d];\n", c->resumable ? threads : 1);
  cgen_open_block(c, "mw_t");
  IR_EACH_VALUE(kernel, value) {
    if (value->op == IR_PHI && !schedule->kept[value->id]) cgen_write(c, "%t %n;\n", value, value);
  }
  if (c->resumable)
    open_resumable_loop(c);
  else
    open_plain_loop(c, on_stack);
  write_blocks(c);
  cgen_write(c, "}\n");
}
