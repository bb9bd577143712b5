// The parts of the worker program.
#ifndef TOOLCHAIN_WORKER_WORKER_H
#define TOOLCHAIN_WORKER_WORKER_H

#include "base/text.h"
#include "toolchain/nvrtc_api.h"

#include <limits.h>

enum { WORKER_MOST_ARCHS = 64 };

typedef struct {
  tc_nvrtc calls;
  int major, minor, arch_count, archs[WORKER_MOST_ARCHS];
  char path[PATH_MAX]; // with no link in it
} worker_nvrtc;

// Loads NVRTC for good, from a path or by a name that the dynamic linker finds. Otherwise it
// appends the reason.
bool worker_load(const char *name, worker_nvrtc *nvrtc, base_text *reason);

// Answers the requests of channel.h until the socket is closed, or none has come for
// `most_idle` milliseconds, unless that is -1. Returns an exit status.
int worker_serve(int socket, int most_idle);

#endif
