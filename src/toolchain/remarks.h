// What NVIDIA's assembler says of a Lua kernel's speed, and the lines of Lua that it is about.
#ifndef TOOLCHAIN_REMARKS_H
#define TOOLCHAIN_REMARKS_H

#include "base/text.h"
#include "toolchain/nvrtc.h"

// Each reason is the assembler's words for why, which point into the log; or is NULL.
typedef struct {
  long stored_bytes, loaded_bytes; // by each thread's spills, counting each instruction once
  struct tc_reason {
    const char *text;
    int length;
  } serialised, ignored; // of wgmma, and of setmaxnreg
} tc_remarks;

tc_remarks tc_read_remarks(const tc_cuda_code *code, const char *entry);

// Both append a "file:line". The first is where most of the kernel's spills are, and the second is
// that of its first instruction that starts with `opcode`. Failing those, it is the kernel's own.
void tc_place_spills(const tc_cuda_code *code, const char *entry, base_text *out);
void tc_place_instruction(const tc_cuda_code *code, const char *entry, const char *opcode,
                          base_text *out);

#endif
