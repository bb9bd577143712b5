// Decides a test for a whole block at once, from the least and greatest value of each operand over
// all of its threads. That is how a block wholly inside its `if` skips the test and its checks:
//   block_idx * 256 + thread_idx < n       [512, 512] + [0, 255] < [1000, 1000] is [1, 1]
// The intervals, `mw_span`s, are computed at run time. A boolean's bounds are 0 or 1. If anything
// on the way could wrap, nothing is decided.
#include "compiler/emit/c/lockstep.h"

enum { MAX_SLOPE = 1 << 16 };

static const char *helper_of(const ir_value *value) {
  bool logical = value->type == IR_BOOL;
  switch (value->op) {
  case IR_ADD: return "add";
  case IR_SUB: return "sub";
  case IR_MUL: return "mul";
  case IR_MIN: return "min";
  case IR_MAX: return "max";
  case IR_LT: return "lt";
  case IR_LE: return "le";
  case IR_EQ: return "eq";
  case IR_NE: return "ne";
  case IR_BELOW:
  case IR_CHECK_INDEX: return "below";
  case IR_SAR: return ir_is_constant(value->args[1]) ? "sar" : NULL;
  case IR_SHL: return ir_is_constant(value->args[1]) && value->args[1]->integer < 62 ? "shl" : NULL;
  case IR_AND: return logical ? "min" : NULL;
  case IR_OR: return logical ? "max" : NULL;
  case IR_NOT: return logical ? "not" : NULL;
  case IR_CONVERT:
  case IR_CHECK: return "same";
  default: return NULL;
  }
}

static int operand_count(const ir_value *value) { return value->op == IR_CHECK ? 1 : value->count; }

static bool is_scalar(const lockstep *l, const ir_value *value) {
  return !cgen_is_thread_query(value) && cgen_is_uniform(l, value);
}

bool cgen_has_bounds(const lockstep *l, const ir_value *test) {
  if (!ir_is_integer(test->type) && test->type != IR_BOOL && test->type != IR_VOID) return false;
  if (cgen_is_thread_query(test) || is_scalar(l, test)) return true;
  if (!helper_of(test) || !(cgen_value_of(l, test)->remake_cost || test->type == IR_VOID))
    return false;
  for (int i = 0; i < operand_count(test); i++)
    if (!cgen_has_bounds(l, test->args[i])) return false;
  return true;
}

static void write_bounds(lockstep *l, const ir_value *value) {
  cgen *c = l->c;
  if (cgen_is_thread_query(value))
    cgen_write(c, "(mw_span){0, %d}",
               (value->op == IR_THREAD_NUMBER ? c->threads : c->size[value->axis]) - 1);
  else if (value->type != IR_VOID && is_scalar(l, value))
    cgen_write(c, "mw_point(%v)", value);
  else
    cgen_write(c, "mw_span%d", value->id);
}

static void declare(lockstep *l, const ir_value *value) {
  cgen *c = l->c;
  cgen_value *info = cgen_value_of(l, value);
  if (cgen_is_thread_query(value) || is_scalar(l, value) || info->epoch == l->epoch) return;
  info->epoch = l->epoch;
  for (int i = 0; i < operand_count(value); i++) declare(l, value->args[i]);
  cgen_write(c, "mw_span mw_span%d = mw_span_%s(&mw_wraps", value->id, helper_of(value));
  for (int i = 0; i < 2; i++) {
    cgen_write(c, ", ");
    write_bounds(l, value->args[i < operand_count(value) ? i : 0]);
  }
  cgen_write(c, ");\n");
  // `no_wrap` speaks only for the threads in the group, but so does the decision.
  if ((value->type == IR_I32 || value->type == IR_U32) && !value->no_wrap)
    cgen_write(c, "mw_wraps |= mw_span_leaves(mw_span%d, %t);\n", value->id, value);
}

static void open_decision(lockstep *l, const ir_value *const *tests, int count) {
  cgen *c = l->c;
  l->epoch++;
  cgen_write(c, "{\nbool mw_wraps = 0;\n");
  for (int i = 0; i < count; i++) declare(l, tests[i]);
  cgen_write(c, "mw_verdict = mw_wraps ? -1 : ");
  for (int i = 0; i < count; i++) cgen_write(c, "%smw_span%d.low", i ? " & " : "", tests[i]->id);
}

void cgen_decide_checks(lockstep *l, const ir_value *const *checks, int count) {
  open_decision(l, checks, count);
  cgen_write(l->c, " ? 1 : -1;\n}\n");
}

// A value that rises by `slope` with each step along one axis of the block, and is otherwise the
// same in all threads. The slope of any other value is 0.
typedef struct {
  int axis, slope;
} ramp;

// What an operation multiplies the slope of one operand by, given its other; 0 if it is no ramp.
static int64_t slope_factor(const lockstep *l, const ir_value *value, const ir_value *other) {
  switch (value->op) {
  case IR_CONVERT: return 1;
  case IR_ADD:
  case IR_SUB: return is_scalar(l, other) ? 1 : 0;
  case IR_MUL: return ir_is_constant(other) ? other->integer : 0;
  case IR_SHL: return (int64_t)1 << other->integer;
  default: return 0;
  }
}

static ramp ramp_of(const lockstep *l, const ir_value *value) {
  if (value->op == IR_THREAD_IDX) return (ramp){value->axis, 1};
  if (value->op == IR_THREAD_NUMBER || is_scalar(l, value) || !ir_is_integer(value->type))
    return (ramp){0};
  bool flipped = ir_has(value, IR_COMMUTES) && is_scalar(l, value->args[0]);
  ramp found = ramp_of(l, value->args[flipped ? 1 : 0]);
  int64_t factor = slope_factor(l, value, flipped ? value->args[0] : ir_last_operand(value));
  bool fits = factor > 0 && factor <= MAX_SLOPE && factor * found.slope <= MAX_SLOPE;
  return (ramp){found.axis, fits ? found.slope * (int)factor : 0};
}

static bool is_logic(const ir_value *test) {
  return test->op == IR_AND || test->op == IR_OR || test->op == IR_NOT;
}

// Whether a test is made of comparisons of ramps with scalars. Each cuts an axis in two, so a row's
// mask takes a few operations, and none for each lane.
static bool has_cuts(const lockstep *l, const ir_value *test) {
  if (is_scalar(l, test)) return true;
  if (is_logic(test)) return has_cuts(l, test->args[0]) && has_cuts(l, ir_last_operand(test));
  if (!ir_has(test, IR_COMPARES)) return false;
  int side = is_scalar(l, test->args[0]);
  return is_scalar(l, test->args[!side]) && ramp_of(l, test->args[side]).slope;
}

// The lanes of a row in which the ramp is below the scalar, or also equal to it.
static void write_cut(lockstep *l, const ir_value *test, bool or_equal) {
  int side = is_scalar(l, test->args[0]);
  ramp rise = ramp_of(l, test->args[side]);
  cgen_write(l->c, rise.axis ? "-(unsigned)(mw_%s < mw_span_cut(" : "mw_first_lanes(mw_span_cut(",
             rise.axis == 1 ? "y" : "z");
  write_bounds(l, test->args[side]);
  cgen_write(l->c, ", %d, %v, %d)%s)", rise.slope, test->args[!side], or_equal,
             rise.axis ? "" : " - mw_left");
}

static void write_mask(lockstep *l, const ir_value *test) {
  cgen *c = l->c;
  if (is_scalar(l, test)) {
    cgen_write(c, "-(unsigned)%v", test);
  } else if (is_logic(test)) {
    cgen_write(c, test->op == IR_NOT ? "~(" : "(");
    for (int i = 0; i < test->count; i++) {
      if (i) cgen_write(c, " %s\n", ir_ops[test->op].symbol);
      write_mask(l, test->args[i]);
    }
    cgen_write(c, ")");
  } else if (test->op == IR_EQ || test->op == IR_NE) {
    cgen_write(c, test->op == IR_NE ? "~(" : "(");
    write_cut(l, test, true);
    cgen_write(c, " ^ ");
    write_cut(l, test, false);
    cgen_write(c, ")");
  } else {
    bool flipped = is_scalar(l, test->args[0]);
    cgen_write(c, flipped ? "~" : "");
    write_cut(l, test, (test->op == IR_LE) != flipped);
  }
}

void cgen_decide_branch(lockstep *l) {
  cgen *c = l->c;
  const ir_value *test = l->segment->block->condition;
  const char *group = cgen_group(l, l->segment->block);
  open_decision(l, &test, 1);
  cgen_write(c, " ? 1 : -mw_span%d.high;\nif (mw_verdict > 0) mw_taken.bits = %s.bits;\n", test->id,
             group);
  if (l->regular && has_cuts(l, test)) {
    cgen_write(c, "if (mw_verdict < 0 && !mw_wraps) {\nmw_each_row {\nmw_enter_row;\n"
                  "mw_taken.rows[mw_row] = ");
    write_mask(l, test);
    cgen_write(c, ";\n}\nmw_taken.bits &= %s.bits;\nmw_verdict = 0;\n}\n", group);
  }
  cgen_write(c, "}\n");
}
