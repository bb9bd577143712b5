// Chooses the lockstep schedule where it is right, and writes its control flow.
//
// An edge either jumps straight to its block, or sets the block's `mw_due` flag for the sweep to
// find, having added its threads to the block's group if that block heads one.
#include "compiler/emit/c/lockstep.h"

enum {
  // Past these the C compiler takes too long over the loops, or the arrays crowd the cache.
  MAX_BLOCKS = 160,
  MAX_VALUES = 6000,
  MAX_LOCAL_BYTES = 512 << 10,
  MIN_THREADS = 8,
  PADDING = 16, // elements after each array, so that they do not share cache sets
};

static bool names_every_lane(const ir_value *value) {
  if (!cgen_has_mask(value)) return true;
  const ir_value *mask = ir_last_operand(value);
  return ir_is_constant(mask) && (uint32_t)mask->integer == UINT32_MAX;
}

static bool is_candidate(const cgen *c) {
  if (c->kernel->recasts >> IR_LOCAL & 1) return false; // a thread's bytes would not lie together
  int64_t values = 0, local_bytes = 0;
  IR_EACH_VALUE(c->kernel, value) {
    values++;
    if (value->op == IR_POLL) return false;
    for (int i = 0; i < value->count; i++)
      if (value->args[i]->op == IR_CLUSTER_RANK) return false;
    if (!ir_has(value, IR_COLLECTIVE)) continue;
    compiler_scope scope = value->intrinsic->scope;
    if ((scope != SCOPE_WARP && scope != SCOPE_BLOCK) || !names_every_lane(value)) return false;
  }
  for (const ir_array *array = c->kernel->arrays; array; array = array->next)
    if (array->space == IR_LOCAL) local_bytes += array->count * base_dtypes[array->dtype].size;
  return c->threads >= MIN_THREADS && c->kernel->block_count <= MAX_BLOCKS &&
         values <= MAX_VALUES && local_bytes * c->threads <= MAX_LOCAL_BYTES;
}

// A group cannot wait for another, so each collective must find all of its threads in one. A
// product is written only as a scalar.
static bool collectives_are_whole(const lockstep *l) {
  IR_EACH_VALUE(l->c->kernel, value) {
    if (value->op == IR_PRODUCT && !cgen_is_uniform(l, value)) return false;
    if (!ir_has(value, IR_COLLECTIVE)) continue;
    bool by_warp = value->intrinsic->scope == SCOPE_WARP && l->width == CGEN_WARP;
    if (cgen_block_of(l, value->block)->by_waiting > (by_warp ? CGEN_BY_ROW : CGEN_UNIFORM))
      return false;
    bool has_width = value->op == IR_REDUCE && value->count > 1;
    if (has_width && cgen_variation_at(l, value->args[1], value->block).level != CGEN_UNIFORM)
      return false;
  }
  return true;
}

static void choose_rows(lockstep *l) {
  const cgen *c = l->c;
  l->width = CGEN_WARP;
  l->regular = c->size[0] == c->threads || c->size[0] % 8 == 0;
  while (l->regular && c->size[0] != c->threads && c->size[0] % l->width) l->width /= 2;
}

// Rows that take their own numbers of turns, or work as teams on their own runs of memory, gain
// nothing from each other's company.
static bool is_better_alone(const lockstep *l) {
  if (l->width < CGEN_WARP || !l->regular || l->c->threads % CGEN_WARP) return false;
  bool has_teams = false;
  IR_EACH_VALUE(l->c->kernel, value) {
    if (!ir_has(value, IR_COLLECTIVE)) continue;
    if (value->intrinsic->scope != SCOPE_WARP) return false;
    has_teams = true;
  }
  for (int place = 0; place < l->length; place++) {
    cgen_level diverges = cgen_block_of(l, l->layout[place])->diverges;
    if (diverges == CGEN_BY_ROW || (diverges && has_teams)) return true;
  }
  return false;
}

static void choose_company(lockstep *l) {
  l->alone = is_better_alone(l);
  l->threads = l->alone ? CGEN_WARP : l->c->threads;
  l->rows = (l->threads + l->width - 1) / l->width;
  l->pitch = (l->threads + CGEN_WARP - 1) / CGEN_WARP * CGEN_WARP + (l->alone ? 0 : PADDING);
}

static bool is_uniform_exit(const lockstep *l, const ir_block *block) {
  return !block->condition || cgen_variation_at(l, block->condition, block).level == CGEN_UNIFORM;
}

// Whether no other group can be due at a place that the jump would skip.
static bool can_jump(const lockstep *l, const ir_block *from, const ir_block *to) {
  const cgen_block *source = cgen_block_of(l, from), *target = cgen_block_of(l, to);
  if (!is_uniform_exit(l, from) || source->group_head != target->group_head) return false;
  for (int place = source->place + 1; place < target->place; place++)
    if (!ir_dominates(source->group_head, l->layout[place])) return false;
  return true;
}

static bool leaves_divergent_loop(const lockstep *l, const ir_block *from, const ir_block *to) {
  for (const ir_block *loop = from->loop; loop && !ir_in_loop(to, loop); loop = loop->outer)
    if (cgen_block_of(l, loop)->diverges) return true;
  return false;
}

static void write_scalar_moves(lockstep *l, const ir_block *from, const ir_block *to) {
  int edge = ir_edge_index(from, to);
  IR_EACH_PHI(to, phi) {
    if (cgen_is_uniform(l, phi))
      cgen_write(l->c, "%t mw_next%d = %v%s;\n", phi, phi->id, phi->args[edge],
                 cgen_opaque_suffix(l->c, phi));
  }
  IR_EACH_PHI(to, phi) {
    if (cgen_is_uniform(l, phi)) cgen_write(l->c, "%n = mw_next%d;\n", phi, phi->id);
  }
}

static void write_edge(lockstep *l, const ir_block *from, const ir_block *to, const char *group) {
  cgen *c = l->c;
  const cgen_block *target = cgen_block_of(l, to);
  cgen_write(c, "{\n");
  if (!target->finishes) {
    write_scalar_moves(l, from, to);
    if (ir_is_back_edge(from, to) && !cgen_is_brief(c, to))
      cgen_write(c, "if (*mw_stop) return;\n");
    if (can_jump(l, from, to)) {
      cgen_write(c, "goto mw_to%d;\n}\n", to->id);
      return;
    }
    if (target->group_head == to && (target->by_edge || leaves_divergent_loop(l, from, to)))
      cgen_write(c, "mw_group%d.bits = mw_due%d ? mw_group%d.bits | %s.bits : %s.bits;\n", to->id,
                 to->id, to->id, group, group);
    else if (target->group_head == to)
      cgen_write(c, "mw_group%d.bits = %s.bits;\n", to->id, group);
    cgen_write(c, "mw_due%d = 1;\n", to->id);
  }
  cgen_write(c, "}\n");
}

static void write_exit(lockstep *l, const ir_block *block) {
  cgen *c = l->c;
  const char *group = cgen_group(l, block);
  if (block->exit == IR_JUMP) write_edge(l, block, block->successors[0], group);
  if (block->exit != IR_BRANCH) return;
  bool uniform = is_uniform_exit(l, block);
  const uint32_t *passing = cgen_block_of(l, block)->passing;
  if (passing) {
    cgen_write(c, "mw_taken.bits = %s.bits & (mw_group){.rows = {", group);
    for (int row = 0; row < l->rows; row++) cgen_write(c, "%s, ", cgen_mask(l, passing[row]));
    cgen_write(c, "}}.bits;\n");
  }
  bool jumps = uniform && !cgen_block_of(l, block->successors[0])->finishes &&
               can_jump(l, block, block->successors[0]);
  if (uniform)
    cgen_write(c, "%s (%v) ", jumps ? cgen_branch_word(c, block) : "if", block->condition);
  else
    cgen_write(c, "mw_others.bits = %s.bits & ~mw_taken.bits;\nif (mw_anyone(mw_taken)) ", group);
  write_edge(l, block, block->successors[0], uniform ? group : "mw_taken");
  if (!jumps) cgen_write(c, uniform ? "else " : "if (mw_anyone(mw_others)) ");
  write_edge(l, block, block->successors[1], uniform ? group : "mw_others");
}

// The last place that the sweep can skip along with a block that is not due.
static int last_dominated(const lockstep *l, const ir_block *block) {
  const ir_block *loop = ir_is_header(block) ? block->outer : block->loop;
  int place = cgen_block_of(l, block)->place;
  int limit = loop ? cgen_block_of(l, loop)->loop_end : l->length - 1;
  while (place < limit && ir_dominates(block, l->layout[place + 1])) place++;
  return place;
}

// A region takes `place` on to the block in which it ends.
static void write_segments(lockstep *l, int *place) {
  for (const cgen_segment *s = cgen_block_of(l, l->layout[*place])->segments; s;) {
    if (s->region) {
      s = cgen_write_region(l, s->region, place);
    } else {
      cgen_write_segment(l, s);
      s = s->next;
    }
  }
}

static void write_sweep(lockstep *l) {
  cgen *c = l->c;
  int *ends = IR_NEW(c->kernel, int, l->length);
  for (int place = 0; place < l->length; place++) {
    const ir_block *block = l->layout[place];
    int id = block->id;
    ends[place] = last_dominated(l, block);
    if (cgen_block_of(l, block)->has_due_flag)
      cgen_write(c, "if (!mw_due%d) goto mw_past%d;\nmw_again%d:\nmw_due%d = 0;\n", id, id, id, id);
    else if (place)
      cgen_write(c, "goto mw_past%d;\n", id);
    cgen_write(c, "mw_to%d:;\n", id);
    write_segments(l, &place);
    write_exit(l, l->layout[place]);
    for (int open = place; open > 0; open--) {
      const ir_block *other = l->layout[open];
      const cgen_block *info = cgen_block_of(l, other);
      if (ir_is_header(other) && info->loop_end == place && info->has_due_flag)
        cgen_write(c, "if (mw_due%d) goto mw_again%d;\n", other->id, other->id);
      if (ends[open] == place) cgen_write(c, "mw_past%d:;\n", other->id);
    }
  }
}

static void write_group_type(const lockstep *l) {
  cgen *c = l->c;
  int warps = (l->threads + CGEN_WARP - 1) / CGEN_WARP, words = 1;
  while (words * 2 < warps) words *= 2;
  const char *row = l->width == 32 ? "int" : l->width == 16 ? "short" : "char";
  cgen_write(c, "enum { MW_WARPS = %d };\n", warps);
  if (warps == 1)
    cgen_write(c, "typedef unsigned mw_bits;\n#define mw_anyone(group) group.bits\n");
  else
    cgen_write(c, "typedef unsigned long long mw_bits __attribute__((vector_size(%d)));\n",
               words * 8);
  cgen_write(c,
             "typedef union {\nunsigned warps[%d];\nunsigned %s rows[%d];\nmw_bits bits;\n"
             "} mw_group;\n",
             warps == 1 ? 1 : 2 * words, row, l->rows);
  cgen_write(c, "static const mw_bits mw_nobody;\nstatic const mw_group mw_everyone = {{");
  for (int left = l->threads; left > 0; left -= CGEN_WARP)
    cgen_write(c, "~0u >> %d, ", left < CGEN_WARP ? CGEN_WARP - left : 0);
  cgen_write(c, "}};\n");
  if (warps == 1) return;
  cgen_write(c, "#define mw_anyone(group) (0");
  for (int word = 0; word * 2 < warps; word++) cgen_write(c, " | group.bits[%d]", word);
  cgen_write(c, ")\n");
}

static void write_row_macros(const lockstep *l) {
  cgen *c = l->c;
  const char *row = l->alone ? "mw_warp" : "mw_row";
  int across = c->size[0] / l->width;
  cgen_write(c, "#define mw_each_row for (int mw_row = 0; ");
  if (c->strip_blocks && c->size[0] == l->threads && l->rows > 1)
    cgen_write(c, "mw_row * %d < mw_strip_x; mw_row++)\n", l->width);
  else
    cgen_write(c, "mw_row < %d; mw_row++)\n", l->rows);
  cgen_write(c, "#define mw_enter_row const int mw_first = mw_row * %d, ", l->width);
  if (c->size[0] == c->threads)
    cgen_write(c, "mw_left = %s * %d\n", row, l->width);
  else if (l->regular)
    cgen_write(c, "mw_left = %s %% %du * %d, mw_y = %s / %du %% %d, mw_z = %s / %du\n", row, across,
               l->width, row, across, c->size[1], row, across * c->size[1]);
  else
    cgen_write(c, "mw_left = 0\n");
}

static void write_frame(const lockstep *l) {
  cgen *c = l->c;
  cgen_open_frame(c);
  for (const ir_array *array = c->kernel->arrays; array; array = array->next)
    if (array->space == IR_LOCAL && array->symbol)
      cgen_write(c, "_Alignas(64) %s %s[%d];\n", base_dtypes[array->dtype].c_name, array->symbol,
                 (int)array->count * l->pitch);
  IR_EACH_VALUE(c->kernel, value) {
    if (!cgen_value_of(l, value)->spilled || cgen_stays_in_row(l, value)) continue;
    if (cgen_value_of(l, value)->variation.level == CGEN_BY_ROW)
      cgen_write(c, "%t %n[%d];\n", value, value, l->pitch / l->width);
    else if (value->type == IR_BOOL) // as wide as most of the others, so that lanes line up
      cgen_write(c, "_Alignas(64) int %n[%d];\n", value, l->pitch);
    else
      cgen_write(c, "_Alignas(64) %t %n[%d];\n", value, value, l->pitch);
  }
}

static void write_variables(lockstep *l) {
  cgen *c = l->c;
  cgen_write(c, "mw_group mw_taken, mw_others;\nint mw_verdict;\n");
  for (int place = 1; place < l->length; place++) {
    const ir_block *block = l->layout[place];
    cgen_block *info = cgen_block_of(l, block);
    for (int p = 0; p < block->predecessor_count; p++)
      info->has_due_flag |= !can_jump(l, block->predecessors[p], block);
    if (info->has_due_flag) cgen_write(c, "bool mw_due%d = 0;\n", block->id);
    if (info->group_head == block) cgen_write(c, "mw_group mw_group%d;\n", block->id);
    IR_EACH_PHI(block, phi) {
      if (cgen_is_uniform(l, phi)) cgen_write(c, "%t %n;\n", phi, phi);
    }
  }
}

lockstep *cgen_try_lockstep(cgen *c) {
  if (!is_candidate(c)) return NULL;
  lockstep *l = IR_NEW(c->kernel, lockstep, 1);
  l->c = c;
  choose_rows(l);
  cgen_analyse(l);
  cgen_split_counters(l);
  choose_company(l);
  cgen_partition(l);
  return collectives_are_whole(l) ? l : NULL;
}

void cgen_write_lockstep(lockstep *l) {
  cgen *c = l->c;
  cgen_peel(l);
  cgen_unroll(l);
  cgen_prepare(l);
  cgen_partition(l);

  c->schedule = l;
  c->operand = cgen_write_operand;
  if (c->written)
    emit_continue(c->e);
  else
    emit_begin(c->e, false);
  write_group_type(l);
  write_row_macros(l);
  write_frame(l);
  cgen_open_block(c, l->alone ? "(32 * mw_warp + mw_t)" : "mw_t");
  if (l->alone)
    cgen_write(c, "for (int mw_warp = 0; mw_warp < %d; mw_warp++) {\n", c->threads / CGEN_WARP);
  write_variables(l);
  write_sweep(l);
  if (l->alone) cgen_write(c, "}\n");
}
