// What code is built for. A device fills in a target when it opens, and one can as well be written
// by hand, or parsed from its name, on a machine that has no such device.
#ifndef TOOLCHAIN_TARGET_H
#define TOOLCHAIN_TARGET_H

#include "base/error.h"
#include "toolchain/cache.h"

typedef enum {
  TC_CUBIN,          // from CUDA C++, for GPUs of one major architecture
  TC_PTX,            // from CUDA C++, for a driver to finish or the simulator to run
  TC_SHARED_LIBRARY, // from C, for a processor
} tc_code_kind;

// Plain data, with no pointers.
typedef struct tc_target {
  tc_code_kind kind;
  char arch[28]; // "sm_90"; "compute_90"; what the C compiler's -march takes, such as "x86-64-v3"
  tc_cache_key processor; // which one the arch "native" means; zero for any other
} tc_target;

// The target that an arch names. Only its spelling is checked here: the compiler knows which exist.
bool tc_target_parse(const char *arch, tc_target *target, base_error *error);

// This machine's own processor, with all that it can do. It is slow to find out, so keep it.
tc_target tc_target_native(void);

// The name of that processor, as its maker gives it.
void tc_processor_describe(char *model, size_t size);

#endif
