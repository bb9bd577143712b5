// Looks for two mistakes with `over` that would otherwise be silent. It may miss one, and should
// not find one in code that is right.
#include "compiler/emit/emit.h"
#include "compiler/front/argument.h"
#include "compiler/front/host.h"

// Whether a block ends by testing an index against a length of `over`, which no script can name.
static bool tests_edge(const ir_kernel *kernel, const ir_block *block) {
  if (block->exit != IR_BRANCH || block->condition->op != IR_LT) return false;
  const ir_value *length = block->condition->args[1];
  return length->op == IR_PARAM && kernel->args[length->param.arg].kind == COMPILER_LENGTH;
}

// By block: whether threads may have ended at the edge before it.
static const bool *find_after_edge(ir_kernel *kernel) {
  bool *after = IR_NEW(kernel, bool, kernel->block_count);
  const ir_block **waiting = IR_NEW(kernel, const ir_block *, 2 * kernel->block_count);
  int count = 0;
  for (int i = 0; i < kernel->block_count; i++)
    if (tests_edge(kernel, kernel->blocks[i])) waiting[count++] = kernel->blocks[i];
  while (count) {
    const ir_block *block = waiting[--count];
    int ways = block->exit == IR_BRANCH ? 2 : block->exit == IR_JUMP;
    for (int i = 0; i < ways; i++) {
      const ir_block *next = block->successors[i];
      if (!after[next->id]) waiting[count++] = next;
      after[next->id] = true;
    }
  }
  return after;
}

// Whether anything added to the walk comes from the thread's place along the first so many axes.
static bool finds_thread(ir_walk *walk, int axes) {
  for (const ir_value *value; (value = ir_walk_next(walk));) {
    if (value->op == IR_THREAD_IDX && value->axis < axes) return true;
    for (int i = 0; i < value->count; i++) ir_walk_add(walk, value->args[i]);
  }
  return false;
}

// The first store to a slot of shared memory that depends on the thread, if there is a barrier too.
static const ir_value *find_staging(ir_kernel *kernel, const bool *after) {
  bool waits = false;
  IR_EACH_VALUE(kernel, value) waits |= value->op == IR_BARRIER && after[value->block->id];
  if (!waits) return NULL;
  ir_walk slots = ir_begin_walk(kernel);
  IR_EACH_VALUE(kernel, value) {
    bool stores = value->op == IR_STORE || value->op == IR_STORE_VECTOR;
    if (!stores || !after[value->block->id] || value->args[0]->space != IR_SHARED) continue;
    ir_walk_add(&slots, value->args[1]);
    if (finds_thread(&slots, 3)) return value;
  }
  return NULL;
}

// The width of a shuffle that may read a lane that has ended, or 0. The first lanes are the last to
// end, and a kernel that gives a mask has thought of the rest.
static int width_at_risk(const ir_value *value) {
  if (value->op != IR_SHUFFLE || value->intrinsic->source == SOURCE_BELOW) return 0;
  const ir_value *lane = value->args[1], *width = value->args[2], *mask = value->args[3];
  bool reads_first =
      value->intrinsic->source == SOURCE_LANE && ir_is_constant(lane) && !lane->integer;
  bool has_mask = !ir_is_constant(mask) || (uint32_t)mask->integer != UINT32_MAX;
  if (reads_first || has_mask || !ir_is_constant(width)) return 0;
  // A lane's partner by xor is in the same aligned group of the next power of two.
  int group = (int)width->integer;
  bool pairs = value->intrinsic->source == SOURCE_XOR && ir_is_constant(lane);
  while (pairs && group > 1 && lane->integer < group / 2) group /= 2;
  return group;
}

static void find_sharing(front *f, abi_pitfalls *pitfalls) {
  ir_kernel *kernel = f->kernel;
  const bool *after = find_after_edge(kernel);
  const ir_value *sharer = find_staging(kernel, after);
  if (sharer) pitfalls->group = ABI_WHOLE_BLOCK;
  IR_EACH_VALUE(kernel, value) {
    if (!after[value->block->id] || width_at_risk(value) <= pitfalls->group) continue;
    pitfalls->group = width_at_risk(value);
    sharer = value;
  }
  if (sharer) pitfalls->shares_line = emit_copy(kernel, front_place(f, sharer->location));
}

// Whether threads that differ only along x, the last axis, may do different things or cooperate.
static bool uses_last_axis(ir_kernel *kernel) {
  ir_walk used = ir_begin_walk(kernel);
  for (int i = 0; i < kernel->block_count; i++) {
    const ir_block *block = kernel->blocks[i];
    if (block->exit == IR_BRANCH && !tests_edge(kernel, block))
      ir_walk_add(&used, block->condition);
  }
  IR_EACH_VALUE(kernel, value) {
    if (ir_has(value, IR_COLLECTIVE)) return true;
    if (!ir_has(value, IR_PURE)) ir_walk_add(&used, value);
  }
  return finds_thread(&used, 1);
}

void front_find_pitfalls(front *f, abi_pitfalls *pitfalls) {
  const struct front_captures *c = f->captures;
  if (!c->lengths[0]) return;
  find_sharing(f, pitfalls);
  if (!c->kept_axes || uses_last_axis(f->kernel)) return;
  pitfalls->kept_axes = c->kept_axes;
  pitfalls->drops_line = emit_copy(f->kernel, front_place(f, c->dropped_at));
}
