// Settles a test for a whole block at once, from the least and greatest value of each operand over
// all of its threads. That is how a block wholly inside its guard skips the guard and its checks.
// A boolean's bounds are 0 or 1. If anything on the way could wrap, nothing is settled.
#include "compiler/cpu_lockstep.h"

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

static bool is_point(const lockstep *l, const ir_value *value) {
  return value->op != IR_THREAD_IDX && cgen_is_uniform(l, value);
}

bool cgen_has_span(const lockstep *l, const ir_value *test) {
  if (test->type > IR_I64) return false;
  if (test->op == IR_THREAD_IDX || is_point(l, test)) return true;
  if (!helper_of(test) || !(cgen_value_of(l, test)->cost || test->type == IR_VOID)) return false;
  for (int i = 0; i < operand_count(test); i++)
    if (!cgen_has_span(l, test->args[i])) return false;
  return true;
}

static void write_bounds(lockstep *l, const ir_value *value) {
  cgen *c = l->c;
  if (value->op == IR_THREAD_IDX)
    cgen_write(c, "(mw_span){0, %d}",
               (value->variant == CGEN_RANK ? c->threads : c->size[value->variant]) - 1);
  else if (value->type != IR_VOID && is_point(l, value))
    cgen_write(c, "mw_point(%v)", value);
  else
    cgen_write(c, "mw_span%d", value->id);
}

static void declare(lockstep *l, const ir_value *value) {
  cgen *c = l->c;
  cgen_value *info = cgen_value_of(l, value);
  if (value->op == IR_THREAD_IDX || is_point(l, value) || info->stamp == l->stamp) return;
  info->stamp = l->stamp;
  for (int i = 0; i < operand_count(value); i++) declare(l, value->args[i]);
  cgen_write(c, "mw_span mw_span%d = mw_span_%s(&mw_wraps", value->id, helper_of(value));
  for (int i = 0; i < 2; i++) {
    cgen_write(c, ", ");
    write_bounds(l, value->args[i < operand_count(value) ? i : 0]);
  }
  cgen_write(c, ");\n");
  // `no_wrap` speaks only for the threads in the group, but so does the verdict.
  if ((value->type == IR_I32 || value->type == IR_U32) && !value->no_wrap)
    cgen_write(c, "mw_wraps |= mw_span_leaves(mw_span%d, %t);\n", value->id, value);
}

void cgen_write_verdict(lockstep *l, const char *name, const ir_value *const *tests, int count) {
  cgen *c = l->c;
  l->stamp++;
  cgen_write(c, "{\nbool mw_wraps = 0;\n");
  for (int i = 0; i < count; i++) declare(l, tests[i]);
  cgen_write(c, "%s = mw_wraps ? -1 : ", name);
  for (int i = 0; i < count; i++) cgen_write(c, "%smw_span%d.low", i ? " & " : "", tests[i]->id);
  if (tests[0]->type == IR_BOOL)
    cgen_write(c, " ? 1 : -mw_span%d.high;\n}\n", tests[0]->id);
  else
    cgen_write(c, " ? 1 : -1;\n}\n");
}
