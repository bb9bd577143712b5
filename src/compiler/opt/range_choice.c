// Proofs by cases. A select, a minimum or a phi where branches join is one of its operands, so what
// holds of each, given the tests that lead to it, holds of the value:
//
//   j = i < 0 and 0 or i >= n and n - 1 or i       goal: n - j - 1 >= 0, where n >= 1
//   it is n - 1 >= 0;  or 0 >= 0;  or n - i - 1 >= 0, where i < n
#include "compiler/opt/range.h"

enum { MAX_JOINED = 4, MAX_EDGES_ASSUMED = 4, MAX_SPLITS = 8, MAX_SPLIT_DEPTH = 3 };

int range_count_cases(range_state *state, const ir_value *value, bool greatest) {
  if (value->type != IR_I64 || !value->block) return 0; // a visitor may have replaced it
  switch (value->op) {
  case IR_SELECT: return 2;
  case IR_MAX: return greatest ? 2 : 0; // the other way, its relations say as much
  case IR_MIN: return greatest ? 0 : 2;
  case IR_ABS: return greatest && range_info_of(state, value)->exact ? 2 : 0;
  case IR_PHI:
    if (ir_is_header(value->block)) return greatest && range_info_of(state, value)->ceiling ? 2 : 0;
    return value->count <= MAX_JOINED ? value->count : 0;
  default: return 0;
  }
}

// The branches that must have been taken for a join to be entered from `from`.
static void assume_path(range_state *state, const ir_block *from, const ir_block *join) {
  range_assume_edge(state, from, join);
  for (int i = 0; i < MAX_EDGES_ASSUMED && from != join->dominator; i++, from = from->dominator)
    if (from->predecessor_count == 1) range_assume_edge(state, from->predecessors[0], from);
}

bool range_assume_case(range_state *state, const ir_value *value, int index, range_sum *out) {
  ir_value *const *args = value->args;
  switch (value->op) {
  case IR_SELECT:
    range_assume(state, args[0], index == 0);
    return range_expand(state, out, 1, args[1 + index]);
  case IR_ABS: return range_expand(state, out, index ? -1 : 1, args[0]);
  case IR_PHI:
    if (!ir_is_header(value->block)) {
      assume_path(state, value->block->predecessors[index], value->block);
    } else if (index != ir_sole_entry(value->block)) {
      *out = *range_info_of(state, value)->ceiling;
      return true;
    }
    break;
  default: break;
  }
  return range_expand(state, out, 1, ir_resolve(args[index]));
}

bool range_substitute(range_sum *out, const range_sum *sum, int at, const range_sum *by) {
  range_sum alone = {.count = 1, .terms = {sum->terms[at]}}, rest;
  return range_combine(&rest, 1, sum, -1, &alone) &&
         range_combine(out, 1, &rest, sum->terms[at].factor, by);
}

static bool holds_by_cases(range_state *state, const range_sum *goal, int depth, int *splits) {
  if (range_holds(state, goal)) return true;
  for (int at = 0; at < goal->count && depth < MAX_SPLIT_DEPTH; at++) {
    const ir_value *value = range_term(state, goal, at);
    int cases = range_count_cases(state, value, goal->terms[at].factor < 0);
    if (!cases) continue;
    bool all = --*splits >= 0;
    for (int i = 0; all && i < cases; i++) {
      int mark = state->log_count;
      range_sum chosen, rest;
      all = range_assume_case(state, value, i, &chosen) &&
            range_substitute(&rest, goal, at, &chosen) &&
            holds_by_cases(state, &rest, depth + 1, splits);
      range_forget(state, mark);
    }
    return all;
  }
  return false;
}

bool range_holds_by_cases(range_state *state, const range_sum *goal) {
  int splits = MAX_SPLITS;
  return holds_by_cases(state, goal, 0, &splits);
}
