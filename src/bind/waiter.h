// How a script waits for a compiler.
#ifndef BIND_WAITER_H
#define BIND_WAITER_H

#include "bind/bind.h"
#include "toolchain/waiter.h"

// A restricted script may not write to the host's terminal, not even a kernel's name.
static inline bool bind_shows_progress(const bind_state *state) { return !state->restricted; }

static inline tc_waiter bind_waiter(const bind_state *state) {
  return (tc_waiter){rt_interrupt_flag(state->context), bind_shows_progress(state)};
}

#endif
