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

// The 90 of "sm_90" or "compute_90".
int tc_target_capability(const tc_target *target);

// What CUDA C++ is compiled for on a processor, which simulates it.
#define TC_PROCESSOR_PTX "compute_90"

// The family of a processor's target, as compilers name it: "x86_64" or "aarch64".
const char *tc_processor_family(const tc_target *target);

// Fails unless it is a target of which tc_processor_level knows.
bool tc_processor_check(const tc_target *target, base_error *error);

// 0 if this machine, whose own target is `native`, cannot run the code of `target`. Otherwise the
// higher, the more of the machine that code uses.
int tc_processor_level(const tc_target *target, const tc_target *native);

// The best such target that is not "native".
const char *tc_processor_best(void);

// The name of that processor, as its maker gives it.
void tc_processor_describe(char *model, size_t size);

#endif
