// Writes a segment of the lockstep schedule: its scalars, then its loop over the rows.
//
// Any row can run under its mask. A full one may also get code of its own, where that is faster.
#include "compiler/emit/c/row.h"

enum { SHORT_KERNEL = 400 }; // operations, few enough to compile twice for a small gain

const char *cgen_group(const lockstep *l, const ir_block *block) {
  int group_head = cgen_block_of(l, block)->group_head->id;
  return group_head ? ir_format(l->c->kernel, "mw_group%d", group_head) : "mw_everyone";
}

bool cgen_has_full_rows(const lockstep *l, const ir_block *block) {
  return cgen_block_of(l, block)->by_absence < CGEN_VARYING && l->c->threads % l->width == 0;
}

static cgen_row plan(lockstep *l, bool full) {
  cgen_row row = {.l = l, .segment = l->segment, .full = full, .speculates = full};
  if (cgen_plan_row(&row)) return row;
  row = (cgen_row){.l = l, .segment = l->segment, .full = full};
  cgen_plan_row(&row);
  return row;
}

// The test that sends a full row to its own code, or NULL if it has none.
static const char *full_row_test(const cgen_row *row) {
  if (!row->needs_no_mask && !row->streams) return NULL;
  if (row->needs_no_mask || row->l->work <= SHORT_KERNEL) return "mw_present == MW_FULL_ROW";
  return "!mw_has_masks && mw_present == MW_FULL_ROW";
}

static void write_rows(lockstep *l) {
  cgen *c = l->c;
  const ir_block *block = l->segment->block;
  bool always_full = cgen_has_full_rows(l, block);
  cgen_write(c, "mw_each_row {\nmw_enter_row;\n");
  if (always_full && cgen_block_of(l, block)->group_head->id == 0)
    cgen_write(c, "const unsigned mw_present = MW_FULL_ROW;\n");
  else
    cgen_write(c, "const unsigned mw_present = %s.rows[mw_row];\nif (!mw_present) continue;\n",
               cgen_group(l, block));
  cgen_row row = plan(l, true);
  const char *test = always_full ? "true" : full_row_test(&row);
  if (test) {
    cgen_write(c, always_full ? "{\n" : "if (__builtin_expect(%s, 1)) {\n", test);
    cgen_write_row(&row);
    cgen_write(c, "continue;\n}\n");
  }
  if (!always_full || row.gives_up) {
    cgen_write(c, "mw_masked%d:;\n", l->labels);
    row = plan(l, false);
    cgen_write_row(&row);
  }
  cgen_write(c, "}\n");
}

// The scalars go ahead of the threads' work, but for the checks that have to wait their turn.
static void write_scalars(lockstep *l) {
  cgen *c = l->c;
  const cgen_segment *segment = l->segment;
  for (const ir_value *value = segment->first; value != segment->end; value = value->next) {
    if (!cgen_is_uniform(l, value) || cgen_value_of(l, value)->deferred) continue;
    if (!ir_has(value, IR_CHECKS)) {
      cgen_statement(c, value, true);
      continue;
    }
    cgen_write(c, "if (mw_unlikely(");
    emit_failure(c->e, value);
    cgen_write(c, ")) {\nconst int mw_t = mw_leader(%s);\n", cgen_group(l, segment->block));
    cgen_write_fault(c, value);
    cgen_write(c, "}\n");
  }
}

// Sets `mw_verdict` for the checks that bounds can settle.
static void decide_checks(lockstep *l) {
  const cgen_segment *segment = l->segment;
  const ir_value **checks = IR_NEW(l->c->kernel, const ir_value *, segment->weight);
  int count = 0;
  for (const ir_value *value = segment->first; value != segment->end; value = value->next)
    if (ir_has(value, IR_CHECKS) && cgen_may_settle(l, value)) checks[count++] = value;
  if (count) cgen_decide_checks(l, checks, count);
}

void cgen_write_segment(lockstep *l, const cgen_segment *segment) {
  cgen *c = l->c;
  l->segment = segment;
  l->labels++;
  if (segment->is_collective) {
    cgen_write_collective(l, segment->first);
    return;
  }
  write_scalars(l);
  if (!segment->weight) return;
  decide_checks(l);
  if (segment->tests) cgen_write(c, "mw_taken.bits = mw_nobody;\n");
  if (segment->tests && cgen_may_settle(l, segment->block->condition)) {
    cgen_decide_branch(l);
    cgen_write(c, "if (mw_verdict < 0) ");
  }
  write_rows(l);
}
