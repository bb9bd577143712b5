// Finds what threads may disagree on, by following both data and control from the thread's index.
//
//   if thread_idx < 5 then x = 1 end      the test varies, and decides the block that sets x
//   y = x                                 a phi varies if the way into it does
//
// A branch decides the blocks that lie, in the tree of post-dominators, between one of its
// successors and its own parent there.
#include "compiler/opt/uniform.h"

static bool always_faults(const ir_block *block) {
  for (const ir_value *value = block->first; value; value = value->next)
    if (value->op == IR_CHECK && ir_is_constant(value->args[0])) return true;
  return false;
}

static void find_doomed(const ir_kernel *kernel, uniform_block *blocks) {
  for (int i = kernel->block_count - 1; i >= 0; i--) {
    const ir_block *block = kernel->blocks[i];
    bool leads_to_doom = block->exit != IR_RETURN;
    for (int s = 0; s < ir_successor_count(block); s++)
      leads_to_doom &= blocks[block->successors[s]->id].is_doomed;
    blocks[i].is_doomed = leads_to_doom || (block->exit == IR_RETURN && always_faults(block));
  }
}

// The blocks that are not doomed, as a depth-first walk finds them going backwards from the ends.
// A loop with no way out counts as an end too.
typedef struct {
  ir_block **order; // each after all that lead to it, loops apart
  int count;
  int *place; // by id: in that order, from 1
  bool *is_end;
} backward_walk;

static void walk_back_from(backward_walk *w, const uniform_block *blocks, ir_block *end,
                           ir_block **stack, int *next) {
  int depth = 0;
  w->is_end[end->id] = true;
  w->place[end->id] = -1;
  for (stack[depth++] = end; depth;) {
    ir_block *block = stack[depth - 1];
    if (next[block->id] == block->predecessor_count) {
      w->order[w->count++] = stack[--depth];
      w->place[block->id] = w->count;
      continue;
    }
    ir_block *before = block->predecessors[next[block->id]++];
    if (w->place[before->id] || blocks[before->id].is_doomed) continue;
    w->place[before->id] = -1;
    stack[depth++] = before;
  }
}

static backward_walk walk_back(ir_kernel *kernel, const uniform_block *blocks) {
  int count = kernel->block_count;
  backward_walk w = {IR_NEW(kernel, ir_block *, count), 0, IR_NEW(kernel, int, count),
                     IR_NEW(kernel, bool, count)};
  ir_block **stack = IR_NEW(kernel, ir_block *, count);
  int *next = IR_NEW(kernel, int, count);
  for (int takes_any = 0; takes_any <= 1; takes_any++)
    for (int i = count - 1; i >= 0; i--)
      if (!w.place[i] && !blocks[i].is_doomed &&
          (takes_any || kernel->blocks[i]->exit == IR_RETURN))
        walk_back_from(&w, blocks, kernel->blocks[i], stack, next);
  return w;
}

// NULL stands for the end of the kernel, which is above all.
static ir_block *common_meeting(const backward_walk *w, const uniform_block *blocks, ir_block *a,
                                ir_block *b) {
  while (a && b && a != b) {
    ir_block **lower = w->place[a->id] < w->place[b->id] ? &a : &b;
    *lower = blocks[(*lower)->id].meeting;
  }
  return a == b ? a : NULL;
}

// Cooper, Harvey and Kennedy's iteration, on the reversed graph.
static void find_meetings(ir_kernel *kernel, uniform_block *blocks) {
  backward_walk w = walk_back(kernel, blocks);
  bool *is_placed = IR_NEW(kernel, bool, kernel->block_count);
  for (bool changed = true; changed;) {
    changed = false;
    for (int n = w.count - 1; n >= 0; n--) {
      const ir_block *block = w.order[n];
      ir_block *meeting = NULL;
      bool has_one = w.is_end[block->id];
      for (int s = 0; s < ir_successor_count(block); s++) {
        ir_block *next = block->successors[s];
        if (!is_placed[next->id]) continue;
        meeting = has_one ? common_meeting(&w, blocks, meeting, next) : next;
        has_one = true;
      }
      changed |= !is_placed[block->id] || blocks[block->id].meeting != meeting;
      blocks[block->id].meeting = meeting;
      is_placed[block->id] = true;
    }
  }
  for (int i = 0; i < kernel->block_count; i++)
    if (blocks[i].is_doomed && kernel->blocks[i]->exit == IR_JUMP)
      blocks[i].meeting = kernel->blocks[i]->successors[0];
}

static void find_deciders(ir_kernel *kernel, uniform_block *blocks) {
  for (int i = 0; i < kernel->block_count; i++) {
    ir_block *branch = kernel->blocks[i];
    for (int s = 0; branch->exit == IR_BRANCH && s < 2; s++) {
      for (const ir_block *at = branch->successors[s]; at && at != blocks[i].meeting;) {
        uniform_block *decided = &blocks[at->id];
        IR_PUSH(kernel, decided->deciders, decided->decider_count, decided->decider_capacity,
                branch);
        at = decided->meeting;
      }
    }
  }
}

bool uniform_is_fork(const uniform_facts *facts, const ir_block *block) {
  return block->exit == IR_BRANCH && !facts->blocks[block->successors[0]->id].is_doomed &&
         !facts->blocks[block->successors[1]->id].is_doomed;
}

const ir_value *uniform_written_array(const ir_value *value) {
  const ir_value *written = NULL;
  for (int i = 0; ir_has(value, IR_WRITES) && i < value->count; i++) {
    const ir_value *pointer = value->args[i];
    if (pointer->type != IR_POINTER || pointer->space != IR_LOCAL) continue;
    while (pointer->op == IR_RECAST) pointer = pointer->args[0];
    written = !written && pointer->op == IR_ADDRESS ? pointer : value;
  }
  return written;
}

static bool is_block_reduction(const ir_value *value) {
  return value->op == IR_REDUCE && value->intrinsic->scope == SCOPE_BLOCK &&
         value->intrinsic->lowering == LOWER_REDUCE;
}

static bool may_vary(const uniform_facts *facts, const ir_value *value) {
  const ir_block *block = value->block;
  if (facts->blocks[block->id].parted_at) return true;
  if (is_block_reduction(value)) return false;
  bool has_own_result = value->type != IR_VOID && ir_has(value, IR_COLLECTIVE | IR_WRITES);
  if (has_own_result || value->op == IR_FOREIGN || value->op == IR_POLL) return true;
  for (int i = 0; i < value->count; i++) {
    if (facts->varies[value->args[i]->id]) return true;
    const ir_block *from = value->op == IR_PHI ? block->predecessors[i] : NULL;
    if (from && (facts->blocks[from->id].parted_at ||
                 (uniform_is_fork(facts, from) && facts->varies[from->condition->id])))
      return true;
  }
  return false;
}

static void mark_written(const ir_kernel *kernel, bool *varies, const ir_value *writer) {
  const ir_value *array = uniform_written_array(writer);
  if (array) varies[array->id] = true;
  for (int i = 0; array == writer && i < kernel->leaf_count; i++)
    if (kernel->leaves[i]->op == IR_ADDRESS && kernel->leaves[i]->space == IR_LOCAL)
      varies[kernel->leaves[i]->id] = true;
}

static bool update_block(const ir_kernel *kernel, const uniform_facts *facts,
                         const ir_block *block) {
  uniform_block *own = &facts->blocks[block->id];
  bool changed = false;
  for (int i = 0; !own->parted_at && i < own->decider_count; i++) {
    const ir_block *branch = own->deciders[i], *earlier = facts->blocks[branch->id].parted_at;
    own->parted_at = earlier ? earlier : facts->varies[branch->condition->id] ? branch : NULL;
    changed |= own->parted_at != NULL;
  }
  for (const ir_value *value = block->first; value; value = value->next) {
    if (facts->varies[value->id] || !may_vary(facts, value)) continue;
    facts->varies[value->id] = changed = true;
    mark_written(kernel, facts->varies, value);
  }
  return changed;
}

uniform_facts uniform_analyse(ir_kernel *kernel) {
  uniform_facts facts = {IR_NEW(kernel, uniform_block, kernel->block_count),
                         IR_NEW(kernel, bool, kernel->value_count)};
  find_doomed(kernel, facts.blocks);
  find_meetings(kernel, facts.blocks);
  find_deciders(kernel, facts.blocks);
  for (int i = 0; i < kernel->leaf_count; i++)
    facts.varies[kernel->leaves[i]->id] = kernel->leaves[i]->op == IR_THREAD_IDX;
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = 0; i < kernel->block_count; i++)
      changed |= update_block(kernel, &facts, kernel->blocks[i]);
  }
  return facts;
}
