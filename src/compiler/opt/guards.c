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

// The check that a block starts with, after values that can be left out if it is to fail.
static ir_value *opening_check(const ir_block *block) {
  ir_value *value = block->first;
  while (value && !ir_has(value, IR_EFFECTS)) value = value->next;
  return value && value->op == IR_CHECK_INDEX && block->predecessor_count == 1 ? value : NULL;
}

// A loop that ends at a negative index can end at any bad one, and see afterwards which it was.
static bool fuse_exit(ir_kernel *kernel, ir_block *block) {
  if (block->exit != IR_BRANCH || !block->loop || block->loop->cold) return false;
  bool truth = block->successors[0]->loop == block->loop;
  ir_block *body = block->successors[!truth], *after = block->successors[truth];
  ir_value *check = opening_check(body), *test = ir_resolve(block->condition);
  if (!check || body->loop != block->loop || ir_in_loop(after, block->loop)) return false;
  ir_value *index = check->args[0], *length = check->args[1];
  if (!ir_has(length, IR_LEAF) || batch_sentinel_test(test, truth, index) == BATCH_NO_SENTINEL)
    return false;
  ir_block *ended = ir_split_edge(kernel, block, after, NULL);
  ir_value *inside = pass_append(kernel, block, IR_BELOW, IR_BOOL, index, length);
  block->condition = truth ? inside : pass_append(kernel, block, IR_NOT, IR_BOOL, inside, NULL);
  ir_remove(check);
  batch_set_condition(kernel, check,
                      truth ? pass_append(kernel, ended, IR_NOT, IR_BOOL, test, NULL) : test);
  ir_insert(ended, NULL, check);
  ended->loop = after->loop;
  return true;
}

bool pass_guards(ir_kernel *kernel) {
  bool changed = false;
  IR_EACH_VALUE(kernel, value)
    if (value->type == IR_BOOL && (value->op == IR_AND || value->op == IR_OR))
      changed |= join_bounds(kernel, value);
  for (int i = 0, count = kernel->block_count; i < count; i++)
    changed |= fuse_exit(kernel, kernel->blocks[i]);
  return changed;
}
