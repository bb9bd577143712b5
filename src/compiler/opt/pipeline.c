// The optimiser's passes, in order. With MOONWARP_IR=verify the IR is verified after each; with
// MOONWARP_IR=dump, or the name of a pass, it is also printed after each, or after that one.
#include "compiler/opt/pass.h"

#include <stdlib.h>
#include <string.h>

static void inspect(ir_kernel *kernel, const char *wanted, const char *stage) {
  if (!wanted) return;
  if (!strcmp(wanted, "dump") || !strcmp(wanted, stage)) ir_dump(kernel, stage);
  ir_verify(kernel, stage);
}

static bool run(ir_kernel *kernel, const char *wanted, const char *name,
                bool (*pass)(ir_kernel *)) {
  bool changed = pass(kernel);
  if (changed) ir_clean(kernel);
  inspect(kernel, wanted, name);
  return changed;
}

#define RUN(name) run(kernel, wanted, #name, pass_##name)

void ir_optimise(ir_kernel *kernel) {
  const char *wanted = getenv("MOONWARP_IR");
  inspect(kernel, wanted, "translate");
  RUN(select);
  RUN(simplify);
  RUN(floats);
  RUN(prove);
  RUN(select);
  RUN(simplify);
  if (RUN(shapes)) RUN(simplify);
  RUN(premise);
  // On a CPU a loop's turns are shared by a block's threads, which a test in each would part.
  if (kernel->request->target == COMPILER_CUDA && RUN(version)) {
    RUN(simplify);
    RUN(prove);
  }
  if (kernel->request->target == COMPILER_CUDA && RUN(offsets)) RUN(simplify);
  RUN(narrow);
  RUN(divide);
  RUN(simplify);
}
