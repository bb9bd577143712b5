// The optimiser's passes, in order.
#include "compiler/opt/pass.h"

static bool run(ir_kernel *kernel, const char *name, bool (*pass)(ir_kernel *)) {
  bool changed = pass(kernel);
  if (changed) ir_clean(kernel);
  ir_inspect(kernel, name);
  return changed;
}

// For a pass that the first release did not have.
static bool run_newer(ir_kernel *kernel, const char *name, bool (*pass)(ir_kernel *)) {
  return !pass_as_released(kernel) && run(kernel, name, pass);
}

#define RUN(name) run(kernel, #name, pass_##name)
#define RUN_NEWER(name) run_newer(kernel, #name, pass_##name)

// NVRTC unrolls loops itself, and a GPU does not mind how far apart its threads' elements are.
static void prepare_for_vectors(ir_kernel *kernel) {
  bool changed = RUN(channels);
  if (changed) RUN(simplify);
  if (!RUN(expand) && !changed) return;
  RUN(prove);
  RUN(select);
  RUN(simplify);
}

void pass_optimise(ir_kernel *kernel) {
  // These passes add branches of their own, on which threads that share tiles might disagree.
  bool cheapens_checks = kernel->request->target == COMPILER_CUDA && !kernel->request->has_tiles;
  if (kernel->request->target == COMPILER_C && kernel->request->has_tiles) RUN(place_tiles);
  RUN(distances);
  RUN(select);
  RUN(simplify);
  if (RUN_NEWER(rounding)) RUN(simplify);
  RUN(floats);
  RUN_NEWER(formulas);
  if (RUN(counters)) RUN(simplify);
  RUN(prove);
  RUN(select);
  RUN(simplify);
  if (kernel->request->target == COMPILER_C) prepare_for_vectors(kernel);
  if (RUN(shapes)) RUN(simplify);
  RUN(premise);
  if (RUN(undivide)) RUN(simplify);
  if (kernel->request->target == COMPILER_CUDA) RUN_NEWER(polls);
  if (cheapens_checks && RUN_NEWER(invariants)) RUN_NEWER(invariants);
  // On a CPU a loop's turns are shared by a block's threads, which a test in each would part.
  if (cheapens_checks && RUN(version)) {
    RUN(simplify);
    RUN(prove);
  }
  RUN_NEWER(saturate);
  RUN(sink);
  if (kernel->request->target == COMPILER_CUDA && RUN(records)) RUN(simplify);
  if (RUN(offsets)) RUN(simplify);
  if (kernel->request->target == COMPILER_CUDA) RUN_NEWER(steady);
  RUN(narrow);
  RUN(divide);
  RUN(simplify);
  if (kernel->request->target != COMPILER_CUDA) return;
  if (cheapens_checks) {
    bool changed = RUN_NEWER(unroll);
    changed |= RUN_NEWER(guards);
    changed |= RUN_NEWER(sentinels);
    if (RUN_NEWER(merge) || changed) RUN(simplify);
    RUN_NEWER(shorten);
  }
  RUN_NEWER(neighbours);
  if (cheapens_checks) RUN_NEWER(addresses);
  if (RUN_NEWER(halves)) RUN(simplify);
  if (RUN_NEWER(pairs)) RUN(simplify);
}
