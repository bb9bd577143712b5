// Replaces each batch of checks with one branch, so that the loads between them can be issued
// together. The side on which the test fails runs the batch's code as it was, up to its last check:
//
//   check a; x[a] = 1;       if not (a and b pass) then  check a; x[a] = 1; fault b  end
//   check b; x[b] = 2        x[a] = 1; x[b] = 2
//
// The test fails only if a check does, so that side never comes back, and holds no registers.
#include "compiler/opt/batch.h"

static bool is_worth_merging(const batch *found) {
  bool is_narrowed = found->terms->base->type != found->checks[0]->args[0]->type &&
                     found->checks[0]->args[0]->type == IR_I64;
  return found->check_count > 1 || is_narrowed;
}

static void merge(ir_copier *copier, const batch *found) {
  ir_kernel *kernel = copier->kernel;
  ir_value *first = found->checks[0];
  ir_block *head = first->block, *rest = ir_split_before(kernel, first);
  ir_block *failed = batch_failure(copier, first, found);
  head->location = first->location;
  for (int i = 0; i < found->check_count; i++) ir_remove(found->checks[i]);
  ir_branch(kernel, head, batch_test(kernel, head, NULL, found->terms, found->term_count), rest,
            failed);
}

// The last is merged first, so that no value is moved twice.
static void merge_in_block(ir_copier *copier, const ir_block *block) {
  batch *batches = NULL, found;
  int count = 0;
  uint32_t capacity = 0;
  for (ir_value *value = block->first; value; value = value->next) {
    if (!ir_has(value, IR_CHECKS)) continue;
    batch_find(copier->kernel, value, &found);
    value = found.checks[found.check_count - 1];
    if (is_worth_merging(&found)) IR_PUSH(copier->kernel, batches, count, capacity, found);
  }
  while (count) merge(copier, &batches[--count]);
}

bool pass_merge(ir_kernel *kernel) {
  if (!pass_has_checks(kernel)) return false;
  ir_copier copier = ir_new_copier(kernel);
  for (int i = 0; i < copier.block_count; i++) {
    const ir_block *block = kernel->blocks[i];
    if (!pass_is_cold(block)) merge_in_block(&copier, block);
  }
  return kernel->block_count > copier.block_count;
}
