// Limits on memory and time, and interrupts.
#include "embed/embed.h"

#include "base/stack.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// One instruction can take long, as when it joins or compares strings of many megabytes.
enum { INSTRUCTIONS_BETWEEN_CHECKS = 100 };

// A limit past this is never reached, and would overflow a time_t.
static const double FOREVER = 1e9;

void *embed_allocate(void *user, void *block, size_t old_size, size_t size) {
  mw_state *state = user;
  if (!block) old_size = 0;
  uint64_t others = state->lua_bytes - old_size, limit = state->lua_limit;
  if (!size) {
    free(block);
    state->lua_bytes = others;
    return NULL;
  }
  bool passes_limit = limit && size > old_size && (size > limit || others > limit - size);
  block = passes_limit ? NULL : realloc(block, size);
  if (block)
    state->lua_bytes = others + size;
  else
    state->lua_ran_short = true;
  return block;
}

bool embed_is_stopping(const mw_state *state) { return state->expired || state->interrupted; }

// The script's nearest line. A built-in module that is tidying up after the stop has no script
// under it any more, and must not take the blame from the line that has it.
static base_place place_of_stop(lua_State *L, const mw_state *state, lua_Debug *running) {
  lua_Debug script, *frame = &script;
  if (!bind_find_script_line(L, 0, &script)) {
    base_place earlier =
        state->bind ? state->bind->failures[BASE_INTERRUPTED].place : (base_place){0};
    if (earlier.line) return earlier;
    lua_getinfo(L, "Sl", frame = running);
  }
  base_place place = {.line = frame->currentline > 0 ? frame->currentline : 0};
  snprintf(place.file, sizeof place.file, "%s", frame->short_src);
  return place;
}

static void check_stack(lua_State *L, lua_Debug *frame) {
  (void)frame;
  if (base_stack_is_low()) bind_stack_error(L);
}

// Once it stops a coroutine it does so at every instruction, so that no pcall can carry on. A C
// function counts as one instruction however long it takes, so its return is watched as well.
static void stop_if_asked(lua_State *L, lua_Debug *frame) {
  void *user;
  lua_getallocf(L, &user);
  mw_state *state = user;
  bool is_call = frame->event == LUA_HOOKCALL || frame->event == LUA_HOOKTAILCALL;
  state->is_out_of_stack = is_call && base_stack_is_low();
  if (state->is_out_of_stack) bind_stack_error(L);
  if (is_call) return;
  if (!embed_is_stopping(state)) {
    if (lua_gethookcount(L) == 1) embed_watch(L);
    return;
  }
  lua_sethook(L, stop_if_asked, lua_gethookmask(L), 1);
  if (frame->event == LUA_HOOKRET) return;
  base_place place = place_of_stop(L, state, frame);
  base_error error;
  base_fail_at(&error, BASE_INTERRUPTED, place.line ? place.file : NULL, place.line, "interrupted");
  bind_raise_as_is(L, &error);
}

void embed_watch(lua_State *L) {
  int events = LUA_MASKCOUNT | LUA_MASKRET | (base_stack_is_small() ? LUA_MASKCALL : 0);
  lua_sethook(L, stop_if_asked, events, INSTRUCTIONS_BETWEEN_CHECKS);
}

void embed_watch_stack(lua_State *L) {
  if (!base_stack_is_small()) return;
  if (!lua_gethook(L)) lua_sethook(L, check_stack, LUA_MASKCALL, 0);
  if (lua_gethook(L) == stop_if_asked) embed_watch(L);
}

mw_status mw_set_limits(mw_state *state, uint64_t lua_bytes, uint64_t buffer_bytes,
                        double seconds) {
  BASE_STANDARD_FLOATS;
  mw_status status = embed_ready(state);
  if (status != MW_OK) return status;
  if (!(seconds >= 0))
    return embed_fail(state, MW_INVALID, "the time limit must be 0 or more, not %g", seconds);
  if (!state->owns_lua && (lua_bytes || seconds > 0))
    return embed_fail(state, MW_INVALID,
                      "only a state from mw_open can limit Lua's memory and time");
  state->lua_limit = lua_bytes;
  state->time_limit = seconds;
  rt_context_settings(state->context)->memory_limit = buffer_bytes;
  if (seconds > 0) embed_watch(state->L);
  return MW_OK;
}

void mw_interrupt(mw_state *state) {
  if (!state) return;
  state->interrupted = true;
  rt_interrupt(state->context);
}

// An interrupt that comes meanwhile must not be lost.
static void resume_kernels(mw_state *state) {
  rt_resume(state->context);
  if (state->interrupted) rt_interrupt(state->context);
}

void mw_resume(mw_state *state) {
  if (!state) return;
  BASE_STANDARD_FLOATS;
  state->interrupted = false;
  resume_kernels(state);
}

static void *keep_watch(void *argument) {
  mw_state *state = argument;
  embed_watchdog *watchdog = &state->watchdog;
  pthread_mutex_lock(&watchdog->lock);
  while (!watchdog->dismissed &&
         pthread_cond_timedwait(&watchdog->wake, &watchdog->lock, &watchdog->deadline) == 0)
    continue;
  bool expired = !watchdog->dismissed;
  pthread_mutex_unlock(&watchdog->lock);
  if (expired) {
    state->expired = true;
    rt_interrupt(state->context);
  }
  return NULL;
}

static void destroy_watchdog(embed_watchdog *watchdog) {
  pthread_cond_destroy(&watchdog->wake);
  pthread_mutex_destroy(&watchdog->lock);
  watchdog->running = false;
}

// A thread for each call costs some microseconds, and leaves nothing behind for a fork or dlclose.
mw_status embed_watchdog_start(mw_state *state) {
  if (state->time_limit == 0 || state->time_limit > FOREVER) return MW_OK;
  embed_watchdog *watchdog = &state->watchdog;
  double end = rt_clock() + state->time_limit;
  time_t seconds = (time_t)end;
  *watchdog = (embed_watchdog){.lock = PTHREAD_MUTEX_INITIALIZER,
                               .deadline = {seconds, (long)((end - (double)seconds) * 1e9)},
                               .running = true};
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(&watchdog->wake, &monotonic);
  pthread_condattr_destroy(&monotonic);

  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int code = pthread_create(&watchdog->thread, NULL, keep_watch, state);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (code == 0) return MW_OK;
  destroy_watchdog(watchdog);
  return embed_fail(state, MW_NO_MEMORY, "cannot start the thread that keeps the time limit: %s",
                    strerror(code));
}

bool embed_watchdog_stop(mw_state *state) {
  embed_watchdog *watchdog = &state->watchdog;
  if (!watchdog->running) return false;
  pthread_mutex_lock(&watchdog->lock);
  watchdog->dismissed = true;
  pthread_cond_signal(&watchdog->wake);
  pthread_mutex_unlock(&watchdog->lock);
  pthread_join(watchdog->thread, NULL);
  destroy_watchdog(watchdog);
  if (!atomic_exchange(&state->expired, false)) return false;
  resume_kernels(state);
  return true;
}
