// Shared libraries of generated C: building one with the system's C compiler, and loading one.
#ifndef TOOLCHAIN_CC_H
#define TOOLCHAIN_CC_H

#include "toolchain/build.h"

// Finds the compiler: MOONWARP_CC, or else the first of cc, gcc and clang on the PATH. For another
// family of processors it is a cross compiler there, such as aarch64-linux-gnu-gcc.
bool tc_cc_find(const tc_target *target, char path[TC_CACHE_PATH_SIZE], base_error *error);

// tc_build, for TC_SHARED_LIBRARY.
bool tc_cc_build(const abi_program *program, const tc_target *target, tc_waiter waiter,
                 tc_binary *binary, base_error *error);

// Loads such a binary, which needs no compiler. Returns a handle for dlclose, or NULL.
void *tc_cc_load(const tc_binary *binary, base_error *error);

#endif
