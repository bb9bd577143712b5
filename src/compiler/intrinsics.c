// The table of intrinsics.
#include "compiler/intrinsics.h"

const compiler_intrinsic_info compiler_intrinsics[INTRINSIC_COUNT] = {
#define INTRINSIC(name, group, params, cuda, doc) {#name, group, params, cuda, doc},
#include "compiler/intrinsics.def"
};

_Static_assert((int)INTRINSIC_global_x == COMPILER_CORE_INTRINSICS, "the core set comes first");
