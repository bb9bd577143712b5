// Hands a program to the compiler that its target needs.
#include "toolchain/build.h"

#include "toolchain/cc.h"
#include "toolchain/nvrtc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The assembler in NVRTC 12.0 crashes on some kernels. Any driver that we accept can take their
// PTX.
static bool is_known_crash(const base_error *error) {
  tc_nvrtc_info nvrtc;
  return error->status == BASE_COMPILE && strstr(error->message, "killed by signal 11") &&
         tc_nvrtc_describe(&nvrtc, &(base_error){0}) && nvrtc.major == 12 && nvrtc.minor == 0;
}

static bool build_cuda(const abi_program *program, const tc_target *target, tc_waiter waiter,
                       tc_binary *binary, base_error *error) {
  tc_cuda_code *code = tc_nvrtc_compile_program(program, target->arch, waiter, error);
  if (!code && target->kind == TC_CUBIN && is_known_crash(error)) {
    char virtual_arch[sizeof target->arch + 8];
    snprintf(virtual_arch, sizeof virtual_arch, "compute%s", target->arch + strlen("sm"));
    code = tc_nvrtc_compile_program(program, virtual_arch, waiter, error);
    binary->kind = TC_PTX;
  }
  if (!code) return false;
  bool wants_cubin = binary->kind == TC_CUBIN;
  if (wants_cubin && code->cubin_size == 0) {
    free(code);
    return base_fail(error, BASE_INVALID, "there are no cubins for %s", target->arch);
  }
  binary->bytes = wants_cubin ? code->cubin : code->ptx;
  binary->size = wants_cubin ? code->cubin_size : code->ptx_size;
  binary->block = code;
  return true;
}

bool tc_build(const abi_program *program, const tc_target *target, tc_waiter waiter,
              tc_binary *binary, base_error *error) {
  *binary = (tc_binary){.kind = target->kind};
  switch (target->kind) {
  case TC_CUBIN:
  case TC_PTX: return build_cuda(program, target, waiter, binary, error);
  case TC_SHARED_LIBRARY: return tc_cc_build(program, target, waiter, binary, error);
  }
  return base_fail(error, BASE_INVALID, "the target has the unknown kind %d", target->kind);
}

void tc_binary_free(tc_binary *binary) {
  free(binary->block);
  binary->bytes = binary->block = NULL;
}
