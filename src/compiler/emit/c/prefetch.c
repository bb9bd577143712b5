// Asks early for the memory that a row will want next, where the processor cannot predict it: on
// the next turn of a loop, or else in the next block, if a block's rows are far apart.
#include "compiler/emit/c/lockstep.h"

enum { MAX_DEPTH = 12, MAX_PER_BLOCK = 8, MAX_LOOK = 32 };

// One step into the future: to the next turn of `loop`, or if that is NULL, to the next block.
typedef struct {
  cgen *c;
  ir_value *access;
  const ir_block *loop;
  bool failed;
} lookahead;

static ir_value *add(const lookahead *f, ir_value *value, ir_value *step) {
  return cgen_insert(f->c, f->access->block, f->access, IR_ADD, value->type, 2,
                     (ir_value *[]){value, step});
}

static ir_value *next_counter(lookahead *f, ir_value *phi) {
  ir_counter counter;
  if (ir_find_counter(phi, &counter) && counter.next->op == IR_ADD &&
      ir_is_invariant(counter.step, f->loop))
    return add(f, phi, counter.step);
  f->failed = true;
  return phi;
}

// Makes what the value will be, ahead of the access. A wrong prediction costs only time.
static ir_value *predict(lookahead *f, ir_value *value, int depth) {
  if (!f->loop && value->op == IR_BLOCK_IDX && value->axis == 0)
    return add(f, value, ir_integer(f->c->kernel, value->type, 1));
  if (f->loop && value->op == IR_PHI && value->block == f->loop) return next_counter(f, value);
  if (!ir_has(value, IR_PURE) || ir_has(value, IR_GUARDED) || depth == MAX_DEPTH) return value;
  ir_value *copy = value;
  for (int i = 0; i < value->count; i++) {
    ir_value *operand = predict(f, value->args[i], depth + 1);
    if (operand == value->args[i]) continue;
    if (copy == value) copy = ir_copy(f->c->kernel, value);
    copy->args[i] = operand;
    copy->no_wrap = false;
  }
  if (copy != value) ir_insert(f->access->block, f->access, copy);
  return copy;
}

static bool depends_on_row(const lockstep *l, const ir_value *value, int depth) {
  if (value->op == IR_THREAD_IDX) return value->axis > 0 || l->c->size[0] > l->width;
  for (int i = 0; ir_has(value, IR_PURE) && depth < MAX_DEPTH && i < value->count; i++)
    if (depends_on_row(l, value->args[i], depth + 1)) return true;
  return false;
}

// Whether an earlier access is to the same lines, or nearly.
static bool has_neighbour(const ir_value *access) {
  const ir_value *other = access->previous;
  for (int looked = 0; other && looked < MAX_LOOK; other = other->previous, looked++) {
    if ((other->op == IR_LOAD || other->op == IR_STORE) && other->args[0] == access->args[0] &&
        cgen_without_offset(other->args[1]) == cgen_without_offset(access->args[1]))
      return true;
  }
  return false;
}

static bool prefetch(lockstep *l, ir_value *access) {
  ir_value *pointer = access->args[0], *index = access->args[1];
  cgen_variation variation = cgen_variation_at(l, index, access->block);
  if (pointer->op != IR_PARAM || !variation.linear || variation.speculative ||
      variation.stride != 1 || !depends_on_row(l, index, 0) || has_neighbour(access))
    return false;
  lookahead f = {.c = l->c, .access = access, .loop = access->block->loop};
  while (f.loop && cgen_is_brief(l->c, f.loop)) f.loop = f.loop->outer;
  if (f.loop ? cgen_advances(index, f.loop) : l->c->size[0] == l->c->threads) return false;
  ir_value *later = predict(&f, index, 0);
  if (later == index || f.failed) return false;
  cgen_insert(l->c, access->block, access, IR_PREFETCH, IR_VOID, 2, (ir_value *[]){pointer, later});
  return true;
}

void cgen_add_prefetches(lockstep *l) {
  const ir_kernel *kernel = l->c->kernel;
  for (int i = 0; i < kernel->block_count; i++) {
    int count = 0;
    for (ir_value *value = kernel->blocks[i]->first; value; value = value->next)
      if ((value->op == IR_LOAD || value->op == IR_STORE) && count < MAX_PER_BLOCK)
        count += prefetch(l, value);
  }
}
