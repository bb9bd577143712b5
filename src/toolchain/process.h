// Compilers run in processes of their own, so that nothing they do can reach the host: NVRTC
// changes signal handlers, needs a deep stack, and can crash or exit.
//
// Both compilers are started through the worker, a small program (worker/) whose bytes the library
// carries, so there is no file to install or find. It is in a process group of its own and holds
// none of the host's descriptors. It sends its child's status over a socket, which no way of
// handling SIGCHLD can lose, and kills the child when the socket is shut or the host is gone.
//
// Any thread may call these. `subject` names what is compiled, for a waiter that shows progress.
#ifndef TOOLCHAIN_PROCESS_H
#define TOOLCHAIN_PROCESS_H

#include "toolchain/channel.h"
#include "toolchain/waiter.h"

enum { TC_MAX_WORDS = 128 };

// Runs a program, whose path and arguments end in NULL, with `temporary` as its TMPDIR. True if
// `*ending` tells what became of it.
bool tc_run_program(const char *const *words, const char *temporary, const char *subject,
                    tc_waiter waiter, tc_ending *ending, base_error *error);

// Has NVRTC's server answer a request, in `folder`. One is started if none is idle, and is kept
// for later requests. BASE_COMPILE if it died of this one.
bool tc_ask_server(const base_text *request, const char *folder, const char *subject,
                   tc_waiter waiter, base_text *reply, base_error *error);

// Fails with "`who` was killed by signal 9 (Killed)" or the like, and then the program's output.
bool tc_fail_ending(base_error *error, base_status status, const char *who,
                    const tc_ending *ending);

#endif
