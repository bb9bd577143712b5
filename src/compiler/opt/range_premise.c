// Finds what a launch's sizes must satisfy for a comparison to hold in every thread: that the most
// by which it can fail is not above 0.
//
//   if i < #y then x[i] ...       i + 1 - #x is at most #y - #x, so the premise is #x - #y >= 0
//
// A premise that is false of this launch is of no use.
#include "compiler/opt/measure.h"

// Takes from a premise the most that a sum can be.
static bool subtract_bound(range_state *state, measure_effort *effort, const range_sum *sum,
                           abi_premise *from) {
  abi_polynomial most;
  return measure_bound(state, sum, effort, &most) && measure_add(from, -1, &most);
}

static bool subtract_side(range_state *state, measure_effort *effort, int sign,
                          const ir_value *value, abi_premise *from) {
  range_sum sum;
  return range_as_sum(state, &sum, sign, value) && subtract_bound(state, effort, &sum, from);
}

// It leaves `premise` as it was if it finds none.
static bool find_premise(range_state *state, measure_effort *effort, const ir_value *a,
                         int64_t offset, const ir_value *b, abi_premise *premise) {
  abi_premise room = {.constant = -offset};
  range_sum excess;
  bool is_bounded = a && range_difference(state, &excess, 1, b, 0, 1, a)
                        ? subtract_bound(state, effort, &excess, &room)
                        : subtract_side(state, effort, -1, b, &room) &&
                              (!a || subtract_side(state, effort, 1, a, &room));
  if (!is_bounded || !abi_premise_holds(&room, state->kernel->request->measures)) return false;
  *premise = room;
  return true;
}

static bool names_grid(const abi_premise *premise) {
  for (const abi_term *term = premise->terms; term < premise->terms + premise->count; term++)
    for (int i = 0; i < term->degree; i++)
      if (term->measures[i] >= ABI_MEASURE_GRID && term->measures[i] < ABI_MEASURE_SHARED)
        return true;
  return false;
}

bool measure_propose(range_state *state, measure_proposal *proposed, const ir_value *a,
                     int64_t offset, const ir_value *b) {
  if (a ? range_proves(state, a, offset, b) : range_proves_nonnegative(state, b)) return true;
  if (proposed->count == MEASURE_MAX_PROPOSED) return false;
  abi_premise *premise = &proposed->premises[proposed->count];
  measure_effort effort = {.uses_grid = true};
  if (!find_premise(state, &effort, a, offset, b, premise)) {
    effort.is_thorough = true;
    if (!effort.was_hasty || !find_premise(state, &effort, a, offset, b, premise)) return false;
  }
  // A premise from the kernel's own tests holds of more launches. But a great constant leaves room
  // for the limit on every grid, which is a poor bound.
  effort.uses_grid = false;
  if (names_grid(premise) && !ir_is_constant(b))
    find_premise(state, &effort, a, offset, b, premise);
  measure_simplify(state, premise);
  proposed->count += !measure_has_sign(state, 1, premise);
  return true;
}

bool measure_ensure(range_state *state, const ir_value *a, int64_t offset, const ir_value *b) {
  if (!state->kernel->request->measures) return range_proves(state, a, offset, b);
  measure_proposal proposed;
  measure_begin_proposal(state->kernel, &proposed);
  return measure_propose(state, &proposed, a, offset, b) && measure_adopt(state->kernel, &proposed);
}
