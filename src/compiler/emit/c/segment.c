// Writes a segment of the lockstep schedule: its scalars, then its loops over rows and lanes.
//
// Most rows are full and pass their checks, so a row gets two pieces of code. The fast one computes
// what is linear for the first lane alone, checks the row's two ends, and does the rest in a loop
// with no branch. The other, at `mw_singly`, runs a thread at a time with every check. The fast one
// may leave for it at any point before its lane loop, as nothing has been written by then.
//
// In a row's code `mw_first` is the number of its first thread and `mw_mask` has a bit for each
// lane in the group. A value is a local variable in each pass over the row that uses it: computed
// there, made again from the thread's indices, or read from its array.
#include "compiler/emit/c/lockstep.h"

enum {
  LINE_BYTES = 64,  // of the cache
  LIGHT = 16,       // operations in a segment whose threads are worth unrolling
  LIGHT_ROW = 1024, // and in all of a row's lanes, for its vectors
};

typedef enum {
  FIRST_LANE,  // of a full row: the values that are linear along it, and its checks
  OTHER_LANES, // the rest of that row's values
  ALL_LANES,   // of any row, whether or not they are in the group
  EACH_THREAD, // of the group, with its checks
} row_pass;

const char *cgen_group(const lockstep *l, const ir_block *block) {
  int group_head = cgen_block_of(l, block)->group_head->id;
  return group_head ? ir_format(l->c->kernel, "mw_group%d", group_head) : "mw_everyone";
}

static bool has_full_rows(const lockstep *l, const ir_block *block) {
  return cgen_block_of(l, block)->group_head->id == 0 && l->c->threads % l->width == 0;
}

void cgen_write_operand(cgen *c, const ir_value *value) {
  const lockstep *l = c->schedule;
  if (value->op == IR_ADDRESS) {
    cgen_write(c, "mw_frame->%n", value);
    return;
  }
  cgen_variation variation =
      cgen_variation_at(l, value, l->segment ? l->segment->block : value->block);
  int stride = (int)variation.stride;
  // An index that is in bounds in every lane has not wrapped, unless it is unsigned.
  bool in_order = variation.exact || (value == l->index && value->type != IR_U32);
  if (!l->along_row || !stride)
    cgen_write(c, "%n", value);
  else if (in_order && value == l->index)
    cgen_write(c, "((long long)%n + %d * mw_lane)", value, stride);
  else if (in_order)
    cgen_write(c, "(%n + %d * mw_lane)", value, stride);
  else
    cgen_write(c, "((%t)(%n + %d%s * mw_lane))", value, value, stride,
               value->type == IR_I64 ? "ull" : "u");
}

// Whether each lane reads itself or a lane that is the same distance away for all.
static bool shifts_lanes(const lockstep *l, const ir_value *shuffle) {
  const ir_value *by = shuffle->args[1];
  if (shuffle->intrinsic->source == SOURCE_XOR)
    return ir_is_constant(by) && __builtin_popcount(by->integer & 31) == 1;
  return shuffle->intrinsic->source != SOURCE_LANE && cgen_is_uniform(l, by);
}

static void write_shuffle(lockstep *l, const ir_value *shuffle) {
  cgen *c = l->c;
  const ir_value *offers = shuffle->args[0];
  cgen_write(c, "const int mw_peer%d = mw_peer(%s.warps[mw_first >> 5], mw_t, ", shuffle->id,
             cgen_group(l, shuffle->block));
  cgen_source_lane(c, shuffle);
  cgen_write(c, ", %d);\n%t %n = mw_frame->%n[",
             has_full_rows(l, shuffle->block) && c->threads % CGEN_WARP == 0, shuffle, shuffle,
             offers);
  if (!shifts_lanes(l, shuffle)) {
    cgen_write(c, "mw_peer%d];\n", shuffle->id);
    return;
  }
  cgen_write(c, "mw_t];\n");
  for (int down = 0; down < 2; down++) {
    if (shuffle->intrinsic->source == (down ? SOURCE_BELOW : SOURCE_ABOVE)) continue;
    cgen_write(c, "%n = mw_choose(mw_peer%d %s mw_t, mw_nearby(%n, mw_t %s ((int)%v & 31)), %n);\n",
               shuffle, shuffle->id, down ? ">" : "<", offers, down ? "+" : "-", shuffle->args[1],
               shuffle);
  }
}

static void write_statement(lockstep *l, const ir_value *value) {
  l->index = ir_has(value, IR_ACCESS) ? value->args[1] : NULL;
  if (value->op == IR_SHUFFLE)
    write_shuffle(l, value);
  else
    cgen_statement(l->c, value, true);
  l->index = NULL;
}

// Sends a row for which a speculation is wrong to the code for each thread.
static void test_speculation(lockstep *l, const ir_value *value) {
  int side = cgen_speculated_operand(l, value);
  const ir_value *index = value->args[side], *edge = value->args[!side];
  cgen_variation variation = cgen_variation_at(l, index, value->block);
  int reach = (int)variation.stride * (l->width - 1);
  if (!variation.exact)
    cgen_write(l->c, "if (__builtin_add_overflow(%v, %d, &(%t){0})) goto mw_singly%d;\n", index,
               reach, index, l->labels);
  if (value->op == IR_MAX)
    cgen_write(l->c, "if (%v < %v)", index, edge);
  else if (value->op == IR_MIN)
    cgen_write(l->c, "if (%v + %d > %v)", index, reach, edge);
  else
    cgen_write(l->c, "if (%v < 0 || %v < 1 || mw_rest_of(%v, %v) + %d >= %v)", index, edge, index,
               edge, reach, edge);
  cgen_write(l->c, " goto mw_singly%d;\n", l->labels);
}

// Defines a value for one pass over a row, after its operands.
static void define(lockstep *l, const ir_value *value, row_pass where) {
  cgen_value *info = cgen_value_of(l, value);
  if (!value->block || cgen_is_uniform(l, value) || info->epoch == l->epoch) return;
  info->epoch = l->epoch;
  bool linear = value->type != IR_VOID && cgen_variation_at(l, value, l->segment->block).linear;
  if (where == OTHER_LANES && linear) return;
  bool made_here = info->remake_cost || info->segment == l->segment;
  int first = value->op == IR_SHUFFLE ? 1 : 0; // a shuffle reads its first operand from an array
  for (int i = first; made_here && i < value->count; i++) define(l, value->args[i], where);
  if (where == FIRST_LANE && !linear) return;
  bool speculative = where == FIRST_LANE && info->variation.speculative;
  bool tested = speculative && made_here && cgen_is_speculated(l, value);
  if (tested) test_speculation(l, value);
  if (speculative && !made_here) cgen_write(l->c, "goto mw_singly%d;\n", l->labels);
  if (tested && (value->op == IR_FLOOR_MOD || value->op == IR_REMAINDER))
    cgen_write(l->c, "%t %n = mw_rest_of(%v, %v);\n", value, value, value->args[0], value->args[1]);
  else if (made_here)
    write_statement(l, value);
  else
    cgen_write(l->c, "%t %n = mw_frame->%n[mw_t];\n", value, value, value);
}

// A row that may fail goes to the code for each thread, which has not missed anything yet.
static void check_row(lockstep *l, const ir_value *check) {
  cgen *c = l->c;
  for (int i = 0; i < (check->op == IR_CHECK ? 1 : 2); i++) define(l, check->args[i], FIRST_LANE);
  cgen_write(c, cgen_has_bounds(l, check) ? "if (mw_verdict < 0 && (" : "if ((");
  emit_failure(c->e, check);
  int stride = (int)cgen_variation_at(l, check->args[0], check->block).stride;
  if (stride)
    cgen_write(c, " || (long long)%v + %dull >= (unsigned long long)%v", check->args[0],
               stride * (l->width - 1), check->args[1]);
  cgen_write(c, ")) goto mw_singly%d;\n", l->labels);
}

static void write_prefetch(lockstep *l, const ir_value *hint) {
  if (!cgen_variation_at(l, hint->args[1], hint->block).linear) return;
  define(l, hint->args[1], FIRST_LANE);
  for (int at = 0; at < l->width * base_dtypes[hint->args[0]->dtype].size; at += LINE_BYTES)
    cgen_write(l->c, "__builtin_prefetch((char *)(%v + %v) + %d);\n", hint->args[0], hint->args[1],
               at);
}

static void write_spill(lockstep *l, const ir_value *array, const ir_value *value, bool masked) {
  if (masked)
    cgen_write(l->c,
               "mw_frame->%n[mw_t] = mw_choose(mw_mask >> mw_lane & 1, %v, "
               "mw_frame->%n[mw_t]);\n",
               array, value, array);
  else
    cgen_write(l->c, "mw_frame->%n[mw_t] = %v;\n", array, value);
}

static void write_exit(lockstep *l, row_pass where, bool masked) {
  const ir_block *block = l->segment->block, *to = block->successors[0];
  if (l->segment->tests) {
    define(l, block->condition, where);
    if (where != FIRST_LANE)
      cgen_write(l->c, "mw_passed |= (unsigned)%v << mw_lane;\n", block->condition);
  }
  if (!l->segment->moves) return;
  int edge = ir_edge_index(block, to);
  IR_EACH_PHI(to, phi) define(l, phi->args[edge], where);
  IR_EACH_PHI(to, phi) {
    if (where != FIRST_LANE && !cgen_is_uniform(l, phi) && phi->args[edge] != phi)
      write_spill(l, phi, phi->args[edge], masked);
  }
}

static void write_pass(lockstep *l, row_pass where) {
  const cgen_segment *segment = l->segment;
  bool masked = where == ALL_LANES;
  l->epoch++;
  l->along_row = where == OTHER_LANES;
  for (const ir_value *value = segment->first; value != segment->end; value = value->next) {
    if (ir_has(value, IR_CHECKS) && cgen_is_uniform(l, value)) {
      if (where == EACH_THREAD && cgen_value_of(l, value)->deferred) write_statement(l, value);
    } else if (ir_has(value, IR_CHECKS) && where != EACH_THREAD) {
      if (where == FIRST_LANE) check_row(l, value);
    } else if (value->op == IR_PREFETCH) {
      if (where == FIRST_LANE) write_prefetch(l, value);
    } else if (cgen_is_threads_work(l, value)) {
      define(l, value, where);
      if (where != FIRST_LANE && cgen_value_of(l, value)->spilled)
        write_spill(l, value, value, masked && value->op == IR_COPY);
    }
  }
  write_exit(l, where, masked);
  l->along_row = false;
}

static void write_indices(const lockstep *l, const char *lane) {
  const int *size = l->c->size;
  cgen_write(l->c, "const int mw_t = mw_first + %s, mw_x = ", lane);
  if (l->regular)
    cgen_write(l->c, "mw_left + %s;\n", lane);
  else
    cgen_write(l->c, "mw_t %% %du, mw_y = mw_t / %du %% %d, mw_z = mw_t / %du;\n", size[0], size[0],
               size[1], size[0] * size[1]);
}

static const char *unrolling(const lockstep *l, row_pass where) {
  int weight = l->segment->weight;
  if (where == EACH_THREAD) return weight <= LIGHT ? "mw_unrolled_threads " : "";
  return weight * l->width <= LIGHT_ROW ? "mw_unrolled_vectors " : "";
}

static void write_lanes(lockstep *l, row_pass where, bool partial) {
  if (partial)
    cgen_write(l->c, "for (unsigned mw_rest = mw_mask; mw_rest; mw_rest &= mw_rest - 1) {\n"
                     "const int mw_lane = __builtin_ctz(mw_rest);\n");
  else
    cgen_write(l->c, "%s%sfor (int mw_lane = 0; mw_lane < %d; mw_lane++) {\n",
               where == EACH_THREAD ? "" : "mw_independent ", unrolling(l, where), l->width);
  write_indices(l, "mw_lane");
  write_pass(l, where);
  cgen_write(l->c, "}\n");
}

static void write_full_row(lockstep *l) {
  write_indices(l, "0");
  write_pass(l, FIRST_LANE);
  write_lanes(l, OTHER_LANES, false);
}

// A full row has no lanes to skip, and the C compiler can see how their indices step.
static void write_scalar_row(lockstep *l, bool full) {
  const cgen_segment *segment = l->segment;
  if (!full && segment->weight > LIGHT) {
    write_lanes(l, EACH_THREAD, true);
    return;
  }
  cgen_write(l->c, "if (mw_mask == MW_FULL_ROW) {\n");
  write_indices(l, "0");
  l->epoch++;
  for (const ir_value *value = segment->first; value != segment->end; value = value->next)
    if (value->op == IR_PREFETCH && cgen_value_of(l, value->args[1])->remake_cost)
      write_prefetch(l, value);
  write_lanes(l, EACH_THREAD, false);
  cgen_write(l->c, full ? "}\n" : "} else ");
  if (!full) write_lanes(l, EACH_THREAD, true);
}

// Every line of a guarded strip ends in a row whose threads are a run with no gaps.
static void write_run(lockstep *l) {
  cgen_write(l->c, "} else if (!(mw_mask & (mw_mask + (mw_mask & -mw_mask)))) {\n"
                   "const int mw_last = 32 - __builtin_clz(mw_mask);\n"
                   "mw_independent for (int mw_lane = __builtin_ctz(mw_mask); mw_lane < mw_last; "
                   "mw_lane++) {\n");
  write_indices(l, "mw_lane");
  write_pass(l, EACH_THREAD);
  cgen_write(l->c, "}\n");
}

static void write_rows(lockstep *l, bool checks, bool deferred) {
  cgen *c = l->c;
  const cgen_segment *segment = l->segment;
  bool full = has_full_rows(l, segment->block);
  cgen_write(c, "mw_each_row {\nmw_enter_row;\n");
  if (full)
    cgen_write(c, "const unsigned mw_mask = MW_FULL_ROW;\n");
  else
    cgen_write(c, "const unsigned mw_mask = %s.rows[mw_row];\nif (!mw_mask) continue;\n",
               cgen_group(l, segment->block));
  if (segment->tests) cgen_write(c, "unsigned mw_passed = 0;\n");
  if (segment->kind == CGEN_SCALAR) {
    write_scalar_row(l, full);
  } else if (full && !checks && !segment->speculates) {
    write_full_row(l);
  } else if (segment->kind == CGEN_PURE) {
    write_lanes(l, ALL_LANES, false);
  } else {
    cgen_write(c, "if (__builtin_expect(mw_mask == MW_FULL_ROW%s, 1)) {\n",
               deferred ? " && mw_verdict" : "");
    write_full_row(l);
    bool never_falls_back = !checks && !deferred && !segment->speculates;
    if (c->strip_blocks > 1 && never_falls_back) write_run(l);
    cgen_write(c, "} else {\nmw_singly%d:\n", l->labels);
    write_lanes(l, EACH_THREAD, true);
    cgen_write(c, "}\n");
  }
  if (segment->tests) cgen_write(c, "mw_taken.rows[mw_row] = mw_passed & mw_mask;\n");
  cgen_write(c, "}\n");
}

// The scalars go ahead of the threads' work. If one of their checks fails, but a thread could stop
// or print before reaching it, the first thread runs up to it instead. Returns whether any does so.
static bool write_scalars(lockstep *l) {
  cgen *c = l->c;
  const cgen_segment *segment = l->segment;
  bool stops = false, deferred = false;
  for (const ir_value *value = segment->first; value != segment->end; value = value->next) {
    if (!cgen_is_uniform(l, value)) {
      stops |= ir_has(value, IR_STOPS);
    } else if (!ir_has(value, IR_CHECKS)) {
      cgen_statement(c, value, true);
    } else if (!stops) {
      cgen_write(c, "if (__builtin_expect(");
      emit_failure(c->e, value);
      cgen_write(c, ", 0)) {\nconst int mw_t = mw_leader(%s);\n", cgen_group(l, segment->block));
      cgen_statement(c, value, true);
      cgen_write(c, "}\n");
    } else {
      cgen_write(c, "if (__builtin_expect(");
      emit_failure(c->e, value);
      cgen_write(c, ", 0)) {\nmw_verdict = 0;\ngoto mw_rows%d;\n}\n", l->labels);
      deferred = cgen_value_of(l, value)->deferred = true;
    }
  }
  return deferred;
}

// Computes `value`, which is the result `wanted` of a scan or of a reduction that has a width.
static void write_scan(lockstep *l, const ir_value *value, const ir_value *scan, int wanted) {
  cgen *c = l->c;
  bool is_scalar = cgen_is_uniform(l, value);
  if (is_scalar) cgen_write(c, "%t %n = ", value, value);
  cgen_write(c, "mw_self->scan(MW_%s, %s, mw_frame->%n, %s.warps, MW_WARPS, ",
             cgen_combination(scan), cgen_type_tag(value->type), scan->args[0],
             cgen_group(l, value->block));
  if (scan->count > 1)
    cgen_write(c, "mw_group_width((int)%v)", scan->args[1]);
  else
    cgen_write(c, scan->intrinsic->scope == SCOPE_BLOCK ? "32 * MW_WARPS" : "32");
  if (is_scalar)
    cgen_write(c, ", MW_TOTAL, 0).%s;\n", cgen_member(value->type));
  else
    cgen_write(c, ", %s, mw_frame->%n);\n", cgen_scan_result(wanted), value);
}

static void write_collective(lockstep *l, const ir_value *value) {
  cgen *c = l->c;
  const char *group = cgen_group(l, value->block), *type = cgen_type_tag(value->type);
  if (value->op == IR_SCANNED) {
    write_scan(l, value, value->args[0], value->element);
    return;
  }
  const compiler_intrinsic *row = value->intrinsic;
  if (value->op == IR_FENCE) cgen_statement(c, value, false);
  if (value->type == IR_VOID || row->lowering == LOWER_SCAN) return;
  if (value->op == IR_REDUCE && value->count > 1) {
    write_scan(l, value, value, SCAN_TOTAL);
    return;
  }
  if (cgen_is_uniform(l, value)) {
    cgen_write(c, "%t %n = mw_self->reduce(MW_%s, %s, mw_frame->%n, %s.warps, MW_WARPS).%s;\n",
               value, value, cgen_combination(value), type, value->args[0], group,
               cgen_member(value->type));
    return;
  }
  cgen_write(c,
             "for (int mw_w = 0; mw_w < MW_WARPS; mw_w++) {\n"
             "const unsigned mw_mask = %s.warps[mw_w];\nif (!mw_mask) continue;\n"
             "%t mw_result = ",
             group, value);
  if (value->op == IR_REDUCE)
    cgen_write(c, "mw_self->reduce(MW_%s, %s, mw_frame->%n + 32 * mw_w, &mw_mask, 1).%s;\n",
               cgen_combination(value), type, value->args[0], cgen_member(value->type));
  else if (row->vote == VOTE_ACTIVE)
    cgen_write(c, "mw_mask;\n");
  else
    cgen_write(c, "(mw_ballot(mw_frame->%n + 32 * mw_w) & mw_mask)%s;\n", value->args[0],
               row->vote == VOTE_ALL ? " == mw_mask" : "");
  cgen_write(c,
             "for (int mw_lane = 0; mw_lane < 32; mw_lane++) "
             "mw_frame->%n[32 * mw_w + mw_lane] = mw_result;\n}\n",
             value);
}

// Sets `mw_verdict` for the checks that bounds can settle, and returns whether there are any
// checks.
static bool decide_checks(lockstep *l) {
  const cgen_segment *segment = l->segment;
  const ir_value **checks = IR_NEW(l->c->kernel, const ir_value *, segment->weight);
  int count = 0;
  bool any = false;
  for (const ir_value *value = segment->first; value != segment->end; value = value->next) {
    if (!ir_has(value, IR_CHECKS) || cgen_is_uniform(l, value)) continue;
    any = true;
    if (cgen_has_bounds(l, value)) checks[count++] = value;
  }
  if (count && segment->kind == CGEN_VECTOR)
    cgen_decide_checks(l, checks, count);
  else if (any)
    cgen_write(l->c, "mw_verdict = 1;\n");
  return any;
}

void cgen_write_segment(lockstep *l, const cgen_segment *segment) {
  cgen *c = l->c;
  const ir_value *condition = segment->block->condition;
  l->segment = segment;
  l->labels++;
  if (segment->kind == CGEN_COLLECTIVE) {
    write_collective(l, segment->first);
    return;
  }
  bool deferred = write_scalars(l);
  if (!segment->weight) return;
  bool checks = decide_checks(l), settles = segment->tests && cgen_has_bounds(l, condition);
  if (deferred) cgen_write(c, "mw_rows%d:\n", l->labels);
  if (segment->tests) cgen_write(c, "mw_taken.bits = mw_nobody;\n");
  if (settles) {
    cgen_decide_branch(l);
    cgen_write(c, "if (mw_verdict < 0) ");
  }
  write_rows(l, checks, deferred);
}
