// Makes a pack: gathers what a run needs for each machine, compiles it, and adds it to a file.
#ifndef TOOLCHAIN_PACKER_H
#define TOOLCHAIN_PACKER_H

#include "toolchain/nvrtc.h"
#include "toolchain/pack.h"

typedef struct tc_packer tc_packer;

// Checks that the file at `path`, if there is one, can be added to, and that there are compilers
// for `archs`, which has commas between them. NULL on failure.
tc_packer *tc_packer_new(const char *path, const char *archs, const char *release,
                         base_error *error);
// Accepts NULL.
void tc_packer_free(tc_packer *packer);

// The machines to compile for, from 0, and then NULL. A GPU's name brings others with it.
const tc_machine *tc_packer_machine(const tc_packer *packer, int n);

// None of these fails. What goes wrong is kept for tc_packer_finish.

// Copies the program, to be built at the end. False if it has that code already. If `is_needed`,
// the compiler's refusal of it is noted.
bool tc_packer_add_program(tc_packer *packer, const abi_program *program, const tc_machine *machine,
                           bool is_needed);
// Compiles the source now, for every machine. `is_sound` says that the run itself could.
void tc_packer_add_module(tc_packer *packer, const tc_cuda_source *source, bool is_sound);
void tc_packer_add(tc_packer *packer, const tc_item *item);
// Notes that something cannot be packed for a machine, unless that is not listed.
void tc_packer_note(tc_packer *packer, const tc_machine *machine, const char *name,
                    const char *cause);

// Builds the programs, on as many threads as there are cores, and writes the file.
bool tc_packer_finish(tc_packer *packer, tc_waiter waiter, base_error *error);

// Those notes, a line or more each.
const char *tc_packer_notes(const tc_packer *packer);

#endif
