// Where threads part and where they meet again.
//
// For each branch that threads may disagree on, its two edges get different labels, which are then
// pushed down the layout. A block where different labels arrive is one that threads reach by
// different edges, so its phis vary; it passes on a new label. The walk ends at the block where
// every labelled edge has arrived, since there the branch's threads are one group again.
//
//   if c then A else B end; C       A has label 1 and B has 2. Both arrive at C, and none is left.
//   while c do ... end; D           The way out still has a label when the back edge is reached,
//                                   so threads leave on different turns: the loop diverges.
//
// A varying phi can make another branch vary, so this repeats until nothing changes. Levels start
// at uniform and only rise, which is why it ends.
#include "compiler/emit/c/lockstep.h"

#include <string.h>

// Follows the threads of one branch down the layout. Edges with different labels may carry
// different threads of it in the same sweep.
typedef struct {
  const lockstep *l;
  cgen_level level;
  bool *splits;
  int (*labels)[2];           // by block and successor; 0 where no thread of the branch waits
  int open_edges, last_label; // the edges that have a label, and the last label
  bool some_returned;         // some threads may have returned
} walk;

// The labels on a set of edges.
typedef struct {
  int count, label;
  bool differ;
} tally;

static void raise_level(cgen_level *level, cgen_level to) {
  if (*level < to) *level = to;
}

static void find_finishing(lockstep *l) {
  const ir_kernel *kernel = l->c->kernel;
  for (int i = kernel->block_count - 1; i > 0; i--) {
    const ir_block *block = kernel->blocks[i];
    bool finishes = !block->loop;
    for (const ir_value *value = block->first; value; value = value->next)
      finishes &= !ir_has(value, IR_EFFECTS);
    for (int s = 0; s < ir_successor_count(block); s++)
      finishes &= cgen_block_of(l, block->successors[s])->finishes;
    l->blocks[i].finishes = finishes;
  }
}

static void lay_out(lockstep *l, const ir_block *header) {
  ir_kernel *kernel = l->c->kernel;
  ir_check_stack(kernel);
  for (int i = header ? header->id : 0; i < kernel->block_count; i++) {
    const ir_block *block = kernel->blocks[i];
    if (block->loop == header && !l->blocks[i].finishes) {
      l->blocks[i].place = l->length;
      l->layout[l->length++] = block;
    } else if (ir_is_header(block) && block->outer == header) {
      lay_out(l, block);
      l->blocks[i].loop_end = l->length - 1;
    }
  }
}

static void set_label(walk *w, const ir_block *from, int which, int label) {
  int *slot = &w->labels[from->id][which];
  if (label && cgen_block_of(w->l, from->successors[which])->finishes) {
    w->some_returned = true;
    return;
  }
  w->open_edges += (label != 0) - (*slot != 0);
  *slot = label;
}

static void count_label(tally *sum, int label) {
  if (!label) return;
  sum->differ |= sum->count > 0 && label != sum->label;
  sum->count++;
  sum->label = label;
}

// Takes the labels off the edges into a block: its back edges, or the others.
static tally gather(walk *w, const ir_block *block, bool back) {
  tally sum = {0};
  for (int p = 0; p < block->predecessor_count; p++) {
    const ir_block *from = block->predecessors[p];
    if (ir_is_back_edge(from, block) != back) continue;
    int which = from->successors[0] == block ? 0 : 1;
    count_label(&sum, w->labels[from->id][which]);
    set_label(w, from, which, 0);
  }
  if (sum.differ) {
    raise_level(&cgen_block_of(w->l, block)->by_edge, w->level);
    sum.label = ++w->last_label;
  }
  return sum;
}

static void note_split(walk *w, const ir_block *block) {
  w->splits[block->id] = true;
  raise_level(&cgen_block_of(w->l, block)->by_absence, w->level);
}

static bool others_wait(const walk *w, int label) {
  for (int i = 0; w->open_edges && i < w->l->c->kernel->block_count; i++)
    for (int s = 0; s < 2; s++)
      if (w->labels[i][s] && w->labels[i][s] != label) return true;
  return false;
}

// These two return whether all of the branch's threads are together again.
static bool pass_block(walk *w, const ir_block *branch, const ir_block *block) {
  tally in = gather(w, block, false);
  if (!in.count) return false;
  if (!w->open_edges && !w->some_returned) return true;
  note_split(w, block);
  if (others_wait(w, in.label)) raise_level(&cgen_block_of(w->l, block)->by_waiting, w->level);
  w->some_returned |= block->exit == IR_RETURN;
  for (int s = 0; s < ir_successor_count(block); s++) {
    const ir_block *to = block->successors[s];
    if (!ir_is_back_edge(block, to) || ir_in_loop(branch, to)) set_label(w, block, s, in.label);
  }
  return false;
}

static bool close_loop(walk *w, const ir_block *header) {
  cgen_block *loop = cgen_block_of(w->l, header);
  tally back = gather(w, header, true);
  if (!back.count) return false;
  if (!w->open_edges && !w->some_returned) return true;
  bool diverges = others_wait(w, back.label);
  if (diverges) raise_level(&loop->diverges, w->level);
  for (int place = loop->place; place <= loop->loop_end; place++) {
    const ir_block *block = w->l->layout[place];
    note_split(w, block);
    if (diverges) raise_level(&cgen_block_of(w->l, block)->by_waiting, w->level);
    for (int s = 0; s < ir_successor_count(block); s++)
      if (!ir_in_loop(block->successors[s], header))
        set_label(w, block, s, diverges ? ++w->last_label : back.label);
  }
  return false;
}

static void follow_branch(const lockstep *l, const ir_block *branch, walk *w) {
  for (int s = 0; s < 2; s++) set_label(w, branch, s, ++w->last_label);
  const ir_block *loop = branch->loop;
  for (int place = cgen_block_of(l, branch)->place; w->open_edges;) {
    if (loop && cgen_block_of(l, loop)->loop_end == place) {
      if (close_loop(w, loop)) return;
      loop = loop->outer;
    } else if (pass_block(w, branch, l->layout[++place])) {
      return;
    }
  }
}

cgen_level cgen_outlives_loop(const lockstep *l, const ir_value *value, const ir_block *block) {
  cgen_level level = CGEN_UNIFORM;
  const ir_block *loop = value->block ? value->block->loop : NULL;
  for (; loop && !ir_in_loop(block, loop); loop = loop->outer)
    raise_level(&level, cgen_block_of(l, loop)->diverges);
  return level;
}

static bool update_values(lockstep *l, const ir_block *block) {
  bool changed = false;
  for (const ir_value *value = block->first; value; value = value->next) {
    cgen_variation *variation = &cgen_value_of(l, value)->variation,
                   found = cgen_find_variation(l, value);
    raise_level(&found.level, variation->level);
    changed |= found.level != variation->level;
    *variation = found;
  }
  return changed;
}

// `followed` has the level at which each branch was last followed.
static void find_levels(lockstep *l) {
  ir_kernel *kernel = l->c->kernel;
  size_t count = (size_t)kernel->block_count;
  int(*labels)[2] = ir_alloc(kernel, count, sizeof *labels);
  cgen_level *followed = IR_NEW(kernel, cgen_level, count);
  for (bool changed = true; changed;) {
    changed = false;
    for (int place = 0; place < l->length; place++) {
      const ir_block *block = l->layout[place];
      changed |= update_values(l, block);
      if (block->exit != IR_BRANCH) continue;
      cgen_level level = cgen_variation_at(l, block->condition, block).level;
      if (level <= followed[block->id]) continue;
      followed[block->id] = level;
      memset(labels, 0, count * sizeof *labels);
      bool *splits = cgen_block_of(l, block)->splits = IR_NEW(kernel, bool, count);
      follow_branch(l, block, &(walk){.l = l, .level = level, .splits = splits, .labels = labels});
      changed = true;
    }
  }
}

// A block has the threads of its nearest dominator in the same loop, unless a branch between the
// two keeps some away.
static const ir_block *find_group_head(const lockstep *l, const ir_block *block) {
  const ir_block *above = block->dominator;
  if (!above) return block;
  while (above->loop && !ir_in_loop(block, above->loop)) above = above->dominator;
  const cgen_block *info = cgen_block_of(l, block);
  int end = ir_is_header(block) ? info->loop_end : info->place - 1;
  for (int place = cgen_block_of(l, above)->place; place <= end; place++) {
    const bool *splits = cgen_block_of(l, l->layout[place])->splits;
    if (splits && splits[block->id] && ir_dominates(above, l->layout[place])) return block;
  }
  return cgen_block_of(l, above)->group_head;
}

void cgen_analyse(lockstep *l) {
  ir_kernel *kernel = l->c->kernel;
  l->values = IR_NEW(kernel, cgen_value, kernel->value_count);
  l->blocks = IR_NEW(kernel, cgen_block, kernel->block_count);
  l->layout = IR_NEW(kernel, const ir_block *, kernel->block_count);
  l->length = 0;
  for (int i = 0; i < kernel->leaf_count; i++)
    cgen_value_of(l, kernel->leaves[i])->variation = cgen_find_variation(l, kernel->leaves[i]);
  find_finishing(l);
  lay_out(l, NULL);
  find_levels(l);
  for (int place = 0; place < l->length; place++)
    cgen_block_of(l, l->layout[place])->group_head = find_group_head(l, l->layout[place]);
}
