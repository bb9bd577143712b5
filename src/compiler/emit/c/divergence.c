// Where threads part and where they meet again.
#include "compiler/emit/c/lockstep.h"

#include <string.h>

// Follows the threads of one branch down the layout. Edges with different labels may carry
// different threads of it in the same sweep.
typedef struct {
  const lockstep *l;
  cgen_level level;
  bool *parts;
  int (*labels)[2]; // by block and successor; 0 where no thread of the branch waits
  int open, fresh;  // the edges that have a label, and the last label
  bool lost;        // some threads may have returned
} walk;

// The labels on a set of edges.
typedef struct {
  int count, label;
  bool differ;
} tally;

static void raise_level(cgen_level *level, cgen_level to) {
  if (*level < to) *level = to;
}

static void find_quiet(lockstep *l) {
  const ir_kernel *kernel = l->c->kernel;
  for (int i = kernel->block_count - 1; i > 0; i--) {
    const ir_block *block = kernel->blocks[i];
    bool quiet = !block->loop;
    for (const ir_value *value = block->first; value; value = value->next)
      quiet &= !ir_has(value, IR_EFFECTS);
    for (int s = 0; s < ir_successor_count(block); s++)
      quiet &= cgen_block_of(l, block->successors[s])->quiet;
    l->blocks[i].quiet = quiet;
  }
}

static void lay_out(lockstep *l, const ir_block *header) {
  const ir_kernel *kernel = l->c->kernel;
  for (int i = header ? header->id : 0; i < kernel->block_count; i++) {
    const ir_block *block = kernel->blocks[i];
    if (block->loop == header && !l->blocks[i].quiet) {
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
  if (label && cgen_block_of(w->l, from->successors[which])->quiet) {
    w->lost = true;
    return;
  }
  w->open += (label != 0) - (*slot != 0);
  *slot = label;
}

static void count_label(tally *sum, int label) {
  if (!label) return;
  sum->differ |= sum->count++ && label != sum->label;
  sum->label = label;
}

// Takes the labels off the edges into a block: its back edges, or the others.
static tally gather(walk *w, const ir_block *block, bool back) {
  tally sum = {0};
  for (int p = 0; p < block->predecessor_count; p++) {
    const ir_block *from = block->predecessors[p];
    if (ir_is_back_edge(from, block) != back) continue;
    int which = from->successors[0] != block;
    count_label(&sum, w->labels[from->id][which]);
    set_label(w, from, which, 0);
  }
  if (sum.differ) {
    raise_level(&cgen_block_of(w->l, block)->joins, w->level);
    sum.label = ++w->fresh;
  }
  return sum;
}

static bool others_wait(const walk *w, int label) {
  for (int i = 0; w->open && i < w->l->c->kernel->block_count; i++)
    for (int s = 0; s < 2; s++)
      if (w->labels[i][s] && w->labels[i][s] != label) return true;
  return false;
}

// These two return whether all of the branch's threads are together again.
static bool pass_block(walk *w, const ir_block *branch, const ir_block *block) {
  tally in = gather(w, block, false);
  if (!in.count) return false;
  if (!w->open && !w->lost) return true;
  w->parts[block->id] = true;
  if (others_wait(w, in.label)) raise_level(&cgen_block_of(w->l, block)->contested, w->level);
  w->lost |= block->exit == IR_RETURN;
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
  if (!w->open && !w->lost) return true;
  bool diverges = others_wait(w, back.label);
  loop->diverges |= diverges;
  for (int place = loop->place; place <= loop->loop_end; place++) {
    const ir_block *block = w->l->layout[place];
    w->parts[block->id] = true;
    if (diverges) raise_level(&cgen_block_of(w->l, block)->contested, w->level);
    for (int s = 0; s < ir_successor_count(block); s++)
      if (!ir_in_loop(block->successors[s], header))
        set_label(w, block, s, diverges ? ++w->fresh : back.label);
  }
  return false;
}

static void follow_branch(const lockstep *l, const ir_block *branch, walk *w) {
  for (int s = 0; s < 2; s++) set_label(w, branch, s, ++w->fresh);
  const ir_block *loop = branch->loop;
  for (int place = cgen_block_of(l, branch)->place; w->open;) {
    if (loop && cgen_block_of(l, loop)->loop_end == place) {
      if (close_loop(w, loop)) return;
      loop = loop->outer;
    } else if (pass_block(w, branch, l->layout[++place])) {
      return;
    }
  }
}

bool cgen_outlives_loop(const lockstep *l, const ir_value *value, const ir_block *block) {
  const ir_block *loop = value->block ? value->block->loop : NULL;
  for (; loop && !ir_in_loop(block, loop); loop = loop->outer)
    if (cgen_block_of(l, loop)->diverges) return true;
  return false;
}

static bool update_values(lockstep *l, const ir_block *block) {
  bool changed = false;
  for (const ir_value *value = block->first; value; value = value->next) {
    cgen_spread *spread = &cgen_value_of(l, value)->spread, found = cgen_find_spread(l, value);
    raise_level(&found.level, spread->level);
    changed |= found.level != spread->level;
    *spread = found;
  }
  return changed;
}

// Everything starts out uniform, and levels only rise.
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
      cgen_level level = cgen_spread_at(l, block->condition, block).level;
      if (level <= followed[block->id]) continue;
      followed[block->id] = level;
      memset(labels, 0, count * sizeof *labels);
      bool *parts = cgen_block_of(l, block)->parts = IR_NEW(kernel, bool, count);
      follow_branch(l, block, &(walk){.l = l, .level = level, .parts = parts, .labels = labels});
      changed = true;
    }
  }
}

// A block has the threads of its nearest dominator in the same loop, unless a branch between the
// two keeps some away.
static const ir_block *find_head(const lockstep *l, const ir_block *block) {
  const ir_block *above = block->dominator;
  if (!above) return block;
  while (above->loop && !ir_in_loop(block, above->loop)) above = above->dominator;
  const cgen_block *info = cgen_block_of(l, block);
  int end = ir_is_header(block) ? info->loop_end : info->place - 1;
  for (int place = cgen_block_of(l, above)->place; place <= end; place++) {
    const bool *parts = cgen_block_of(l, l->layout[place])->parts;
    if (parts && parts[block->id] && ir_dominates(above, l->layout[place])) return block;
  }
  return cgen_block_of(l, above)->head;
}

void cgen_analyse(lockstep *l) {
  ir_kernel *kernel = l->c->kernel;
  l->values = IR_NEW(kernel, cgen_value, kernel->value_count);
  l->blocks = IR_NEW(kernel, cgen_block, kernel->block_count);
  l->layout = IR_NEW(kernel, const ir_block *, kernel->block_count);
  l->length = 0;
  for (int i = 0; i < kernel->leaf_count; i++)
    cgen_value_of(l, kernel->leaves[i])->spread = cgen_find_spread(l, kernel->leaves[i]);
  find_quiet(l);
  lay_out(l, NULL);
  find_levels(l);
  for (int place = 0; place < l->length; place++)
    cgen_block_of(l, l->layout[place])->head = find_head(l, l->layout[place]);
}
