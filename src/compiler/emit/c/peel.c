// Takes the whole turns out of a loop in which threads stride side by side. Only its last turns can
// find some of them past the end, so a copy that all of them run goes first. That has no masks.
//
//   for j = t, n - 1, 256 do ... end      while gone < n - 255 do ... end     every thread
//                                         while t + gone < n do ... end       as it was
//
// The invariant: the copy's test implies each thread's own. `gone` is what cgen_split_counters
// made.
#include "compiler/emit/c/lockstep.h"

enum { MAX_DEPTH = 5, MAX_FACTOR = 1024, MAX_WORK = 96 };

typedef struct {
  ir_value *start, *gone, *limit;
} stride;

static bool is_small_natural(const ir_value *value) {
  return ir_is_constant(value) && value->integer >= 0 && value->integer <= MAX_FACTOR;
}

static bool is_shared(const lockstep *l, const ir_value *value, const ir_block *header) {
  return cgen_variation_at(l, value, header).level == CGEN_UNIFORM;
}

// Whether the greatest that a 32-bit value is in any thread follows from the block's shape.
static bool has_greatest(const lockstep *l, const ir_value *value, const ir_block *header,
                         int depth) {
  if (value->type == IR_I64) return false;
  if (value->op == IR_THREAD_IDX || is_shared(l, value, header)) return true;
  if (value->op == IR_AND) return is_small_natural(value->args[1]);
  bool rises = value->op == IR_ADD || (value->op == IR_MUL && is_small_natural(value->args[1]));
  return depth && rises && value->no_wrap && has_greatest(l, value->args[0], header, depth - 1) &&
         has_greatest(l, value->args[1], header, depth - 1);
}

// As an i64.
static ir_value *greatest(const lockstep *l, ir_value *value, const ir_block *header,
                          ir_block *into) {
  cgen *c = l->c;
  if (value->op == IR_THREAD_IDX) return ir_integer(c->kernel, IR_I64, c->size[value->axis] - 1);
  if (is_shared(l, value, header)) return cgen_append(c, into, IR_CONVERT, IR_I64, value, NULL);
  if (value->op == IR_AND) return ir_integer(c->kernel, IR_I64, value->args[1]->integer);
  ir_value *left = greatest(l, value->args[0], header, into);
  return cgen_append(c, into, value->op, IR_I64, left, greatest(l, value->args[1], header, into));
}

// The test is CONVERT(ADD(CONVERT(start), gone)) against a limit.
static bool find_stride(const lockstep *l, const ir_block *header, stride *found) {
  const ir_value *test = header->condition;
  if (!ir_is_header(header) || header->predecessor_count != 2 || !test ||
      (test->op != IR_LT && test->op != IR_LE) || ir_in_loop(header->successors[1], header))
    return false;
  const ir_value *counter = test->args[0];
  if (counter->op != IR_CONVERT || !counter->no_wrap || counter->type == IR_I64) return false;
  const ir_value *sum = counter->args[0];
  if (sum->op != IR_ADD || !sum->no_wrap || sum->args[0]->op != IR_CONVERT) return false;
  *found = (stride){sum->args[0]->args[0], sum->args[1], test->args[1]};
  return found->gone->op == IR_PHI && found->gone->block == header &&
         ir_is_invariant(found->start, header) && ir_is_invariant(found->limit, header) &&
         is_shared(l, found->limit, header) && has_greatest(l, found->start, header, MAX_DEPTH);
}

bool cgen_strides(const lockstep *l, const ir_block *header) {
  stride found;
  return find_stride(l, header, &found);
}

// The loop's blocks, if it is small and innermost, and ends only at a head that does nothing else.
static int list_blocks(const lockstep *l, const ir_block *header, ir_block **blocks) {
  const cgen_block *info = cgen_block_of(l, header);
  int count = 0, work = 0;
  for (int place = info->place; place <= info->loop_end; place++) {
    ir_block *block = blocks[count++] = l->c->kernel->blocks[l->layout[place]->id];
    if (block->loop != header) return 0;
    for (int s = 0; block != header && s < ir_successor_count(block); s++)
      if (block->successors[s]->loop != header) return 0;
    for (const ir_value *value = ir_first_statement(block); value; value = value->next) {
      if (ir_has(value, block == header ? IR_EFFECTS : IR_COLLECTIVE)) return 0;
      work += pass_work_of(value);
    }
  }
  return work <= MAX_WORK ? count : 0;
}

static void peel(lockstep *l, ir_block *header, const stride *loop, ir_block **blocks, int count) {
  cgen *c = l->c;
  int entry = ir_sole_entry(header);
  ir_block *before = ir_split_edge(c->kernel, header->predecessors[entry], header, NULL);
  ir_block *after = header->successors[1];
  ir_value *last_start = greatest(l, loop->start, header, before);
  ir_value *limit = cgen_append(c, before, IR_CONVERT, IR_I64, loop->limit, NULL);
  limit = cgen_append(c, before, IR_SUB, IR_I64, limit, last_start);
  ir_copier copier = ir_new_copier(c->kernel);
  ir_copy_blocks(&copier, blocks, count);
  ir_block *copy = ir_copied_block(&copier, header);
  before->successors[0] = copy;
  ir_remove_edge(copy, after);
  copy->successors[1] = header;
  header->predecessors[entry] = copy;
  IR_EACH_PHI(header, phi) phi->args[entry] = ir_copied_value(&copier, phi);
  ir_value *gone = ir_copied_value(&copier, loop->gone);
  copy->condition = cgen_append(c, copy, header->condition->op, IR_BOOL, gone, limit);
}

void cgen_peel(lockstep *l) {
  ir_kernel *kernel = l->c->kernel;
  ir_block **blocks = IR_NEW(kernel, ir_block *, l->length);
  bool changed = false;
  for (int place = 0; place < l->length; place++) {
    ir_block *header = kernel->blocks[l->layout[place]->id];
    stride loop;
    int count = find_stride(l, header, &loop) ? list_blocks(l, header, blocks) : 0;
    if (count) peel(l, header, &loop, blocks, count);
    changed |= count > 0;
  }
  if (!changed) return;
  ir_clean(kernel);
  ir_inspect(kernel, "peel");
  cgen_analyse(l);
  cgen_partition(l);
}
