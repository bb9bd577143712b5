// Writes the lockstep schedule's reductions, scans and votes. Each reads its operand's array.
#include "compiler/emit/c/lockstep.h"

// Computes `value`, which is the result `wanted` of a scan or of a reduction that has a width.
static void write_scan(lockstep *l, const ir_value *value, const ir_value *scan, int wanted) {
  cgen *c = l->c;
  cgen_level level = cgen_value_of(l, value)->variation.level;
  if (level == CGEN_UNIFORM) cgen_write(c, "%t %n = ", value, value);
  if (level == CGEN_BY_ROW) cgen_write(c, "%t mw_totals%d[32 * MW_WARPS];\n", value, value->id);
  cgen_write(c, "mw_self->scan(MW_%s, %s, mw_frame->%n, %s.warps, MW_WARPS, ",
             cgen_combination(scan), cgen_type_tag(value->type), scan->args[0],
             cgen_group(l, value->block));
  if (scan->count > 1)
    cgen_write(c, "mw_group_width((int)%v)", scan->args[1]);
  else
    cgen_write(c, scan->intrinsic->scope == SCOPE_BLOCK ? "32 * MW_WARPS" : "32");
  if (level == CGEN_UNIFORM)
    cgen_write(c, ", MW_TOTAL, 0).%s;\n", cgen_member(value->type));
  else if (level == CGEN_BY_ROW)
    cgen_write(c,
               ", MW_TOTAL, mw_totals%d);\nmw_each_row mw_frame->%n[mw_row] = "
               "mw_totals%d[mw_row * MW_WIDTH];\n",
               value->id, value, value->id);
  else
    cgen_write(c, ", %s, mw_frame->%n);\n", cgen_scan_result(wanted), value);
}

// `first` is the first of the warps to combine, and `count` their number.
static void write_reduction(lockstep *l, const ir_value *value, const char *first,
                            const char *count) {
  bool wraps =
      value->intrinsic->action == ACTION_ADD && value->type != IR_U32 && ir_is_integer(value->type);
  cgen_write(l->c, "mw_reduce(%s, %s%t, %s, %s, mw_frame->%n + 32 * %s, %s.warps + %s, %s);\n",
             cgen_combination(value), wraps ? "unsigned " : "", value, cgen_member(value->type),
             cgen_type_tag(value->type), value->args[0], first, cgen_group(l, value->block), first,
             count);
}

static void write_for_each_warp(lockstep *l, const ir_value *value) {
  cgen *c = l->c;
  cgen_write(c,
             "for (int mw_w = 0; mw_w < MW_WARPS; mw_w++) {\n"
             "const unsigned mw_mask = %s.warps[mw_w];\nif (!mw_mask) continue;\n%t mw_result = ",
             cgen_group(l, value->block), value);
  if (value->op == IR_REDUCE)
    write_reduction(l, value, "mw_w", "1");
  else if (value->intrinsic->vote == VOTE_ACTIVE)
    cgen_write(c, "mw_mask;\n");
  else
    cgen_write(c, "(mw_ballot(mw_frame->%n + 32 * mw_w) & mw_mask)%s;\n", value->args[0],
               value->intrinsic->vote == VOTE_ALL ? " == mw_mask" : "");
  for (int row = 0, rows = CGEN_WARP / l->width; row < rows; row++)
    cgen_write(c, "mw_frame->%n[%d * mw_w + %d] = mw_result;\n", value, rows, row);
  cgen_write(c, "}\n");
}

void cgen_write_collective(lockstep *l, const ir_value *value) {
  if (value->op == IR_SCANNED) {
    write_scan(l, value, value->args[0], value->element);
    return;
  }
  if (value->op == IR_FENCE) cgen_statement(l->c, value, false);
  if (value->type == IR_VOID || value->intrinsic->lowering == LOWER_SCAN) return;
  if (value->op == IR_REDUCE && value->count > 1) {
    write_scan(l, value, value, SCAN_TOTAL);
  } else if (cgen_is_uniform(l, value)) {
    cgen_write(l->c, "%t %n = ", value, value);
    write_reduction(l, value, "0", "MW_WARPS");
  } else {
    write_for_each_warp(l, value);
  }
}
