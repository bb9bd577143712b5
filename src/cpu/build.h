// Turns generated C into a loaded library, through the disk cache and the system's C compiler.
#ifndef CPU_BUILD_H
#define CPU_BUILD_H

#include "base/abi.h"
#include "runtime/cache.h"

// Finds the compiler: MOONWARP_CC, or else the first of cc, gcc and clang on the PATH.
bool cpu_find_compiler(char path[RT_CACHE_PATH_SIZE], base_error *error);

// The name of the processor, as its maker gives it.
void cpu_describe_processor(char *model, size_t size);

// Stands for all that -march=native may depend on.
rt_cache_key cpu_processor_key(void);

// Returns a handle for dlclose, or NULL. `processor` is cpu_processor_key(), which is slow to get.
void *cpu_build(const abi_program *program, rt_cache_key processor, base_error *error);

#endif
