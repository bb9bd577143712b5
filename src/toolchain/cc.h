// Turns generated C into a loaded library, through the disk cache and the system's C compiler.
#ifndef TOOLCHAIN_CC_H
#define TOOLCHAIN_CC_H

#include "base/abi.h"
#include "toolchain/cache.h"

// Finds the compiler: MOONWARP_CC, or else the first of cc, gcc and clang on the PATH.
bool tc_cc_find(char path[TC_CACHE_PATH_SIZE], base_error *error);

// The name of the processor, as its maker gives it.
void tc_processor_describe(char *model, size_t size);

// Stands for all that -march=native may depend on.
tc_cache_key tc_processor_key(void);

// Returns a handle for dlclose, or NULL. `processor` is tc_processor_key(), which is slow to get.
void *tc_cc_build(const abi_program *program, tc_cache_key processor, base_error *error);

#endif
