// The keys of compiled code in a pack, and which of a pack's code a device can take.
#ifndef TOOLCHAIN_PACKED_H
#define TOOLCHAIN_PACKED_H

#include "toolchain/build.h"
#include "toolchain/nvrtc.h"
#include "toolchain/pack.h"

// A hash of a program's code. It leaves out the script's name and lines, and the kernel's name, so
// it holds wherever the application is installed and however its script is loaded.
tc_cache_key tc_program_digest(const abi_program *program);

// An item with no bytes yet. That of a sample is for the program that has no premises.
tc_item tc_program_item(const abi_program *program, const tc_target *target);
tc_item tc_sample_item(const abi_program *general, const tc_target *target);
tc_item tc_module_item(const tc_cuda_source *source, const tc_target *target);

// The item that has a program's code, or NULL.
const tc_item *tc_packed_program(const tc_pack *pack, const abi_program *program,
                                 const tc_target *target);
// As tc_build, from that item. The program's id and entry become those of the code.
bool tc_packed_binary(const tc_item *item, abi_program *program, const tc_target *target,
                      tc_binary *binary, base_error *error);

// The best of the pack's machines whose code can be loaded by a device that takes `own`; or, with
// `after`, the next best. PTX counts only if the device cannot compile, as that would do better.
const tc_machine *tc_packed_machine(const tc_pack *pack, const tc_target *own, uint32_t max_shared,
                                    bool can_compile, const tc_machine *after);

// Puts a kernel's or a module's name before a failure to compile it, and says what the pack has.
bool tc_fail_unpacked(const tc_pack *pack, const char *what, const char *name, base_error *error);

// tc_nvrtc_compile, by way of the source's `supply`.
tc_cuda_code *tc_obtain_code(const tc_cuda_source *source, const char *arch, base_error *error);

#endif
