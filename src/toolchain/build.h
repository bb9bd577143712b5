// A Lua kernel's program and a target in, a binary out. No device takes part, and any thread may
// call it.
#ifndef TOOLCHAIN_BUILD_H
#define TOOLCHAIN_BUILD_H

#include "base/abi.h"
#include "toolchain/target.h"
#include "toolchain/waiter.h"

// The bytes are all that a device needs beside the program, so they can be stored, and a binary
// made of them again with the last two fields left zero.
typedef struct tc_binary {
  tc_code_kind kind;
  const void *bytes; // PTX has a NUL after it
  size_t size;
  void *block;                   // from malloc, and holding the bytes, if the binary owns them
  char file[TC_CACHE_PATH_SIZE]; // "", or a file that lately started with the same bytes
} tc_binary;

// Builds `program->source`, which is C for TC_SHARED_LIBRARY and otherwise CUDA C++, or finds the
// result in the disk cache. The `block` of a TC_CUBIN is then its tc_cuda_code. Where NVRTC
// is known to crash on a cubin, the result is TC_PTX. After a failure there is nothing to free.
bool tc_build(const abi_program *program, const tc_target *target, tc_waiter waiter,
              tc_binary *binary, base_error *error);

void tc_binary_free(tc_binary *binary);

#endif
