// What a tile kernel's threads do about each other on a GPU.
//
// Faults. A failed check ends its thread, and the rest must not then wait for it in a matrix
// instruction or at an mbarrier. The layer puts a TOGETHER before each of those. It is kept, as a
// barrier that counts the threads, only where some may have ended since the last one.
//
// The producer. After the SPLIT, the kernel is copied, and the copy keeps only the producer's
// assembly and what that depends on. So the producer goes round the same loops as the threads that
// use the tiles, and gets ahead of them as far as there are free stages:
//
//   for i = ... do                   producer:  for i = ... do for k = ... do fetch(i, k) end end
//     for k = ... do fetch(i, k)     the rest:  for i = ... do for k = ... do multiply() end
//       multiply() end                            store(i) end
//     store(i) end
//
// It also keeps each barrier, and each check that all threads agree on, so that it ends with them.
#include "compiler/opt/pass.h"
#include "compiler/opt/uniform.h"

static bool is_produced(const ir_value *value) {
  return value->op == IR_ASSEMBLY && value->assembly->is_producer;
}

static bool may_end_thread(const ir_value *value) {
  return ir_has(value, IR_STOPS) && value->op != IR_PRINT;
}

// By block: whether some threads, and not others, may have ended on the way to its end.
static const bool *find_short_handed(ir_kernel *kernel, const uniform_facts *facts) {
  bool *after = IR_NEW(kernel, bool, kernel->block_count);
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = 0; i < kernel->block_count; i++) {
      const ir_block *block = kernel->blocks[i];
      bool lacks = false;
      for (int p = 0; p < block->predecessor_count; p++) lacks |= after[block->predecessors[p]->id];
      for (const ir_value *value = block->first; value; value = value->next)
        lacks = value->op != IR_TOGETHER &&
                (lacks || (may_end_thread(value) && facts->varies[value->id]));
      lacks |= block->exit == IR_BRANCH && !uniform_is_fork(facts, block) &&
               (facts->varies[block->condition->id] || facts->blocks[i].parted_at);
      changed |= lacks != after[i];
      after[i] = lacks;
    }
  }
  return after;
}

static void drop_needless_meetings(ir_kernel *kernel, const uniform_facts *facts) {
  const bool *after = find_short_handed(kernel, facts);
  for (int i = 0; i < kernel->block_count; i++) {
    const ir_block *block = kernel->blocks[i];
    bool lacks = false;
    for (int p = 0; p < block->predecessor_count; p++) lacks |= after[block->predecessors[p]->id];
    for (ir_value *value = block->first; value; value = value->next) {
      if (value->op == IR_TOGETHER && !lacks) ir_remove(value);
      lacks = value->op != IR_TOGETHER &&
              (lacks || (may_end_thread(value) && facts->varies[value->id]));
    }
  }
}

// What the producer has to compute.
typedef struct {
  ir_kernel *kernel;
  const uniform_facts *facts;
  const ir_block *start; // the first block after the split
  bool *values;          // by id. For a thread's own array, whether what it holds is needed
  bool *branches;        // by block
  bool reads_arrays, changed;
} slice;

static void need_value(slice *s, const ir_value *value) {
  s->changed |= !s->values[value->id];
  s->values[value->id] = true;
  s->reads_arrays |= value->op == IR_ADDRESS && value->space == IR_LOCAL;
}

static void need_branch(slice *s, const ir_block *block) {
  s->changed |= !s->branches[block->id];
  s->branches[block->id] = true;
}

static void need_arrival(slice *s, const ir_block *block) {
  const uniform_block *own = &s->facts->blocks[block->id];
  for (int i = 0; i < own->decider_count; i++) need_branch(s, own->deciders[i]);
}

static bool is_needed(const slice *s, const ir_value *value) {
  const ir_value *array = uniform_written_array(value);
  if (array && (array == value ? s->reads_arrays : s->values[array->id])) return true;
  return s->values[value->id] || is_produced(value) || value->op == IR_TOGETHER ||
         (may_end_thread(value) && !s->facts->varies[value->id]);
}

static void widen_slice(slice *s, const ir_block *block) {
  if (s->branches[block->id]) {
    need_value(s, block->condition);
    need_arrival(s, block);
  }
  for (const ir_value *value = block->last; value; value = value->previous) {
    if (!is_needed(s, value)) continue;
    need_value(s, value);
    need_arrival(s, block);
    for (int i = 0; i < value->count; i++) {
      need_value(s, value->args[i]);
      if (value->op != IR_PHI) continue;
      need_arrival(s, block->predecessors[i]);
      if (uniform_is_fork(s->facts, block->predecessors[i])) need_branch(s, block->predecessors[i]);
    }
  }
}

bool pass_may_change(const ir_kernel *kernel, const ir_value *pointer) {
  while (pointer->op == IR_RECAST) pointer = pointer->args[0];
  if (pointer->op != IR_PARAM) return pointer->space != IR_TABLE;
  int arg = pointer->param.arg;
  return kernel->access[arg] & ABI_WRITES || kernel->request->facts.exposed >> arg & 1;
}

// The producer runs at another time than the rest, and is not one of the threads that they count.
static bool can_work_apart(const slice *s) {
  bool *fetches = IR_NEW(s->kernel, bool, s->kernel->block_count);
  IR_EACH_VALUE(s->kernel, value) {
    if (value->op == IR_REDUCE && value->intrinsic->scope == SCOPE_BLOCK) return false;
    if (!s->values[value->id] || !ir_dominates(s->start, value->block)) continue;
    if (s->facts->varies[value->id]) return false;
    bool is_shared = ir_has(value, IR_ACCESS) && value->args[0]->space != IR_LOCAL;
    if (is_shared && pass_may_change(s->kernel, value->args[0])) return false;
    if (is_produced(value) && value->block->loop) fetches[value->block->loop->id] = true;
  }
  // A barrier in a pipeline's loop would keep it from getting ahead.
  IR_EACH_VALUE(s->kernel, value)
    for (const ir_block *loop = value->block->loop; loop; loop = loop->outer)
      if (value->op == IR_TOGETHER && fetches[loop->id]) return false;
  return true;
}

// Has a copied branch that decides nothing go straight to where its ways meet.
static void skip_branch(ir_kernel *kernel, ir_block *copy, ir_block *meeting) {
  bool is_successor = false;
  for (int s = 0; s < 2; s++) {
    is_successor |= copy->successors[s] == meeting;
    if (copy->successors[s] != meeting) ir_remove_edge(copy, copy->successors[s]);
  }
  if (meeting && !is_successor) ir_add_predecessor(kernel, meeting, copy);
  copy->exit = meeting ? IR_JUMP : IR_RETURN;
  copy->successors[0] = meeting;
  copy->condition = NULL;
}

// Returns the copy of the slice's start.
static ir_block *copy_slice(const slice *s) {
  ir_kernel *kernel = s->kernel;
  ir_block **blocks = IR_NEW(kernel, ir_block *, kernel->block_count);
  int count = 0;
  for (int i = 0; i < kernel->block_count; i++)
    if (ir_dominates(s->start, kernel->blocks[i])) blocks[count++] = kernel->blocks[i];
  ir_copier copier = ir_new_copier(kernel);
  ir_copy_blocks(&copier, blocks, count);
  for (int i = 0; i < count; i++) {
    for (ir_value *value = blocks[i]->first; value; value = value->next) {
      if (!s->values[value->id]) ir_remove(ir_copied_value(&copier, value));
      if (is_produced(value)) ir_remove(value);
    }
  }
  for (int i = 0; i < count; i++) {
    ir_block *meeting = s->facts->blocks[blocks[i]->id].meeting;
    if (blocks[i]->exit == IR_BRANCH && !s->branches[blocks[i]->id])
      skip_branch(kernel, ir_copied_block(&copier, blocks[i]),
                  meeting ? ir_copied_block(&copier, meeting) : NULL);
  }
  return ir_copied_block(&copier, blocks[0]);
}

static bool give_producer_code(ir_kernel *kernel, const uniform_facts *facts, ir_value *split) {
  ir_block *fork = split->block;
  slice s = {kernel,
             facts,
             fork->successors[0],
             IR_NEW(kernel, bool, kernel->value_count),
             IR_NEW(kernel, bool, kernel->block_count),
             .changed = true};
  while (s.changed) {
    s.changed = false;
    for (int i = kernel->block_count - 1; i >= 0; i--) widen_slice(&s, kernel->blocks[i]);
  }
  if (!can_work_apart(&s)) return false;
  ir_branch_off(kernel, fork, split->args[0], true, copy_slice(&s));
  ir_remove(split);
  return true;
}

// Ends the SPLIT's block with it, and makes the script's later barriers into ones that the
// producer can join from code of its own.
static ir_value *prepare_split(ir_kernel *kernel) {
  ir_value *split = NULL;
  IR_EACH_VALUE(kernel, value) {
    if (value->op == IR_SPLIT) split = value;
    if (split && value->op == IR_BARRIER && value->intrinsic->scope == SCOPE_BLOCK)
      value->op = IR_TOGETHER;
  }
  return split;
}

bool pass_assign_roles(ir_kernel *kernel) {
  uniform_facts facts = uniform_analyse(kernel);
  drop_needless_meetings(kernel, &facts);
  ir_value *split = prepare_split(kernel);
  if (split) {
    ir_block *fork = split->block;
    ir_jump(kernel, fork, ir_split_before(kernel, split));
    ir_remove(split);
    ir_insert(fork, NULL, split);
    ir_analyse_flow(kernel);
    facts = uniform_analyse(kernel);
    if (!give_producer_code(kernel, &facts, split)) return false;
  }
  ir_clean(kernel);
  ir_inspect(kernel, "roles");
  return true;
}
