// Has a kernel's own tests of an index share one unsigned comparison with each other, or with the
// index's check. It works on narrowed code.
//
//   if x >= 0 and x < #a        if x < #a, unsigned
//   while j >= 0 do check j     while j < #a, unsigned, do ... end; if j >= 0 then fault j end
#include "compiler/opt/batch.h"

enum { MAX_PARTS = 16 };

// The tests that one AND, or one OR, joins. In an OR the bounds are those that fail to hold.
typedef struct {
  ir_op op;
  ir_value *parts[MAX_PARTS];
  int count;
} chain;

static void collect(chain *c, ir_value *test) {
  c->parts[c->count++] = test;
  for (int i = 0; i < c->count && c->count < MAX_PARTS;) {
    const ir_value *part = c->parts[i];
    if (part->op != c->op) {
      i++;
      continue;
    }
    c->parts[i] = ir_resolve(part->args[0]);
    c->parts[c->count++] = ir_resolve(part->args[1]);
  }
}

// That left + gap <= right, as signed integers.
typedef struct {
  ir_value *left, *right;
  int gap;
} order;

static bool find_order(const ir_value *test, bool truth, order *found) {
  if (test->op != IR_LT && test->op != IR_LE) return false;
  ir_type type = test->args[0]->type;
  *found = (order){test->args[!truth], test->args[truth], (test->op == IR_LT) == truth};
  return (type == IR_I32 || type == IR_I64) && test->args[1]->type == type;
}

// Whether two orders bound one base from below and above, and are cheaper as one term.
static bool find_term(const ir_kernel *kernel, order below, order above, batch_term *term) {
  batch_term upper;
  if (!ir_is_constant(below.left) || below.left->integer < -BATCH_MAX_CONSTANT ||
      below.left->integer > BATCH_MAX_CONSTANT ||
      !batch_split(kernel, below.right, above.right, term) ||
      !batch_split(kernel, above.left, above.right, &upper) || term->base != upper.base ||
      term->scale != upper.scale || term->base->type != IR_I32)
    return false;
  term->least -= below.left->integer + below.gap;
  term->most = upper.most + above.gap - 1;
  return above.left->type == IR_I64 || (term->scale == 1 && !term->least && !term->most);
}

static bool join_pair(ir_kernel *kernel, chain *c, ir_value *at) {
  bool truth = c->op == IR_AND;
  order below, above;
  batch_term term;
  for (int low = 0; low < c->count; low++) {
    for (int high = 0; high < c->count && find_order(c->parts[low], truth, &below); high++) {
      if (high == low || !find_order(c->parts[high], truth, &above) ||
          !find_term(kernel, below, above, &term))
        continue;
      ir_value *inside = batch_test(kernel, at->block, at, &term, 1);
      c->parts[low] = truth ? inside : pass_insert(kernel, at, IR_NOT, IR_BOOL, inside, NULL);
      c->parts[high] = c->parts[--c->count];
      return true;
    }
  }
  return false;
}

static bool join_bounds(ir_kernel *kernel, ir_value *test) {
  chain c = {.op = test->op};
  collect(&c, test);
  bool changed = false;
  while (join_pair(kernel, &c, test)) changed = true;
  if (!changed) return false;
  ir_value *joined = c.parts[0];
  for (int i = 1; i < c.count; i++)
    joined = pass_insert(kernel, test, c.op, IR_BOOL, joined, c.parts[i]);
  ir_replace(test, joined);
  return true;
}

// Finds the batch that a block starts with, after values that may be left out if it is to fail.
static bool find_opening(const ir_kernel *kernel, const ir_block *block, batch *found) {
  ir_value *value = block->first;
  while (value && !ir_has(value, IR_EFFECTS)) value = value->next;
  if (!value || !ir_has(value, IR_CHECKS) || block->predecessor_count != 1) return false;
  batch_find(kernel, value, found);
  return found->term_count == 1 && found->terms->length && ir_has(found->terms->length, IR_LEAF);
}

// A loop that ends at a sentinel can end at any bad index, and see afterwards which it was.
static bool fuse_exit(ir_copier *copier, ir_block *block) {
  ir_kernel *kernel = copier->kernel;
  if (block->exit != IR_BRANCH || !block->loop || block->loop->cold) return false;
  bool truth = block->successors[0]->loop == block->loop;
  ir_block *body = block->successors[!truth], *after = block->successors[truth];
  ir_value *test = block->condition;
  batch found;
  batch_guard guard;
  if (body->loop != block->loop || ir_in_loop(after, block->loop) ||
      !find_opening(kernel, body, &found) || !batch_find_guard(test, truth, found.terms, &guard) ||
      guard.bound + !guard.is_least > batch_lowest(found.terms))
    return false;
  ir_block *ended = ir_split_edge(kernel, block, after, NULL);
  ended->loop = after->loop;
  ir_insert(ended, NULL, test = ir_copy(kernel, test));
  ir_branch_off(kernel, ended, test, truth, batch_failure(copier, body->first, &found));
  ir_value *inside = batch_test(kernel, block, NULL, found.terms, 1);
  block->condition = truth ? inside : pass_append(kernel, block, IR_NOT, IR_BOOL, inside, NULL);
  for (int i = 0; i < found.check_count; i++) ir_remove(found.checks[i]);
  return true;
}

bool pass_sentinels(ir_kernel *kernel) {
  if (!pass_has_checks(kernel)) return false;
  ir_copier copier = ir_new_copier(kernel);
  bool changed = false;
  for (int i = 0; i < copier.block_count; i++) changed |= fuse_exit(&copier, kernel->blocks[i]);
  return changed;
}

bool pass_guards(ir_kernel *kernel) {
  bool changed = false;
  IR_EACH_VALUE(kernel, value)
    if (value->type == IR_BOOL && (value->op == IR_AND || value->op == IR_OR))
      changed |= join_bounds(kernel, value);
  return changed;
}
