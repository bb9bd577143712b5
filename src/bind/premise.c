// Tests a launch against the premises that a kernel's code relies on in place of checks.
#include "bind/kernel.h"

#include <string.h>

void bind_call_measure(const bind_call *call, const rt_launch *launch, int64_t *measures) {
  for (int i = 0; i < call->count; i++) {
    const rt_arg *arg = &call->args[i];
    int64_t *own = measures + (size_t)BASE_MAX_RANK * i;
    if (arg->kind == RT_ARG_BUFFER) memcpy(own, arg->view->shape, BASE_MAX_RANK * sizeof *own);
    if (arg->kind == RT_ARG_INTEGER) *own = arg->integer;
  }
  for (int axis = 0; axis < 3; axis++) {
    measures[ABI_MEASURE_BLOCK + axis] = launch->block[axis];
    measures[ABI_MEASURE_GRID + axis] = launch->grid[axis];
  }
  measures[ABI_MEASURE_SHARED] = launch->shared;
}

bool bind_premises_hold(const abi_program *program, const bind_call *call,
                        const rt_launch *launch) {
  if (!program || !program->premise_count) return true;
  int64_t measures[ABI_MEASURE_COUNT];
  bind_call_measure(call, launch, measures);
  for (int i = 0; i < program->derivation_count; i++)
    if (!abi_derive(&program->derivations[i], measures, &measures[ABI_MEASURE_DERIVED + i]))
      return false;
  for (int i = 0; i < program->premise_count; i++)
    if (!abi_premise_holds(&program->premises[i], measures)) return false;
  return true;
}
