// The frame round each call: no Lua error gets out, and a failure becomes a status and a message.
#include "embed/embed.h"

#include <stdio.h>
#include <string.h>

const char *mw_message(const mw_state *state) {
  if (!state && embed_lacks_lua)
    return "there is no state: this process has another Lua, and a copy of Lua 5.4's shared "
           "library could not be loaded beside it; build Moonwarp with a static Lua 5.4";
  return state ? state->failure.message
               : "there is no state: mw_open ran out of memory, or had wrong arguments";
}

mw_status embed_fail(mw_state *state, mw_status status, const char *format, ...) {
  va_list args;
  va_start(args, format);
  vsnprintf(state->failure.message, sizeof state->failure.message, format, args);
  va_end(args);
  state->failure.cause = 0;
  return status;
}

static mw_status status_of(const base_error *error) {
  switch (error->status) {
  case BASE_INVALID: return MW_INVALID;
  case BASE_NO_MEMORY: return MW_NO_MEMORY;
  case BASE_INTERRUPTED: return MW_INTERRUPTED;
  default: return MW_ERROR;
  }
}

mw_status embed_report(mw_state *state, const base_error *error) {
  return embed_fail(state, status_of(error), "%s", error->message);
}

int embed_raise(lua_State *L, mw_state *state, const base_error *error) {
  state->raised = status_of(error);
  return bind_raise_as_is(L, error);
}

int embed_refuse(lua_State *L, mw_state *state, const char *format, ...) {
  base_error error = {.status = BASE_INVALID};
  va_list args;
  va_start(args, format);
  vsnprintf(error.message, sizeof error.message, format, args);
  va_end(args);
  return embed_raise(L, state, &error);
}

mw_status embed_ready(mw_state *state) {
  if (!state) return MW_INVALID;
  if (!state->L || !state->bind->context)
    return embed_fail(state, MW_INVALID, "the state is closed");
  if (state->in_callback)
    return embed_fail(state, MW_INVALID, "a callback cannot call into the state that called it");
  embed_handles_sweep(state);
  return MW_OK;
}

typedef struct {
  mw_state *state;
  embed_body body;
  void *job;
  int outputs;
} protected_call;

static int run_body(lua_State *L) {
  const protected_call *call = lua_touserdata(L, -1);
  lua_pop(L, 1);
  call->body(L, call->state, call->job);
  return call->outputs;
}

static int spell_error(lua_State *L) {
  if (lua_isstring(L, 1) || luaL_getmetafield(L, 1, "__tostring") != LUA_TNIL)
    luaL_tolstring(L, 1, NULL);
  else
    lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1));
  return 1;
}

// Lua's own shortage has no record in the binding. It is one fixed string, which a script may have
// passed on with words in front; that counts only if Lua really was refused memory. A host's own
// Lua state has an allocator that we cannot watch, so there the words must do.
static bool passes_on_lua_shortage(const mw_state *state, const char *message) {
  static const char words[] = "not enough memory";
  size_t length = strlen(message), own = sizeof words - 1;
  bool may_be_real = state->lua_ran_short || !state->owns_lua;
  return may_be_real && length >= own && strcmp(message + length - own, words) == 0;
}

// Records the error on top of the stack, with which lua_pcall returned `result`.
static mw_status take_error(mw_state *state, lua_State *L, int result) {
  const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "unknown error";
  mw_status status = MW_ERROR;
  if (state->raised != MW_OK)
    status = state->raised;
  else if (state->interrupted)
    status = MW_INTERRUPTED;
  else if (result == LUA_ERRMEM || bind_passes_on(L, -1, BASE_NO_MEMORY, NULL) ||
           passes_on_lua_shortage(state, message))
    status = MW_NO_MEMORY;
  state->raised = MW_OK;
  embed_fail(state, status, "%s", message);
  size_t cause = 0;
  if (bind_passes_on(L, -1, BASE_INTERRUPTED, &cause) && cause < sizeof state->failure.message)
    state->failure.cause = (int)cause;
  return status;
}

// Lua 5.4.8 does not collect to make room for a stack, so what a call left as it ran out of memory
// would fail the next.
static void collect_garbage(mw_state *state, lua_State *L) {
  state->depth++;
  lua_gc(L, LUA_GCCOLLECT);
  state->depth--;
}

mw_status embed_protect(mw_state *state, lua_State *L, embed_body body, void *job, int inputs,
                        int outputs) {
  BASE_STANDARD_FLOATS;
  if (!lua_checkstack(L, 3 + outputs)) {
    lua_pop(L, inputs);
    return embed_fail(state, MW_NO_MEMORY, "not enough memory");
  }
  int handler = lua_gettop(L) - inputs + 1;
  protected_call call = {state, body, job, outputs};
  lua_pushcfunction(L, spell_error);
  lua_pushcfunction(L, run_body);
  lua_rotate(L, handler, 2);
  lua_pushlightuserdata(L, &call);
  // Where an earlier call was stopped says nothing of this one.
  if (!state->depth && state->bind) state->bind->failures[BASE_INTERRUPTED].place.line = 0;
  state->depth++;
  int result = lua_pcall(L, inputs + 1, outputs, handler);
  state->depth--;
  lua_remove(L, handler);
  if (result == LUA_OK) return MW_OK;
  mw_status status = take_error(state, L, result);
  lua_pop(L, 1);
  if (status == MW_NO_MEMORY && state->lua_limit) collect_garbage(state, L);
  return status;
}

mw_status embed_run(mw_state *state, embed_body body, void *job) {
  mw_status status = embed_ready(state);
  return status != MW_OK ? status : embed_protect(state, state->L, body, job, 0, 0);
}

// Passes on `status`, unless that is MW_OK and this fails.
static mw_status join_streams(mw_state *state, mw_status status) {
  base_error error;
  for (rt_device *device = NULL; (device = rt_device_next(state->context, device));)
    if (!rt_device_join(device, &error) && status == MW_OK) status = embed_report(state, &error);
  return status;
}

mw_status embed_work(mw_state *state, embed_body body, void *job) {
  BASE_STANDARD_FLOATS;
  mw_status status = embed_ready(state);
  if (status != MW_OK) return status;
  if (state->owns_lua) embed_watch_stack(state->L);
  if (state->depth) return embed_protect(state, state->L, body, job, 0, 0);
  status = join_streams(state, MW_OK);
  if (status == MW_OK) status = embed_watchdog_start(state);
  if (status != MW_OK) return status;
  double limit = state->time_limit;
  status = join_streams(state, embed_protect(state, state->L, body, job, 0, 0));
  if (!embed_watchdog_stop(state)) return status;
  // The script was interrupted somewhere. That place stays, and the cause is replaced.
  int kept = status == MW_OK ? 0 : state->failure.cause;
  base_fail(&state->failure, BASE_INTERRUPTED, "%.*sstopped at the time limit of %g seconds", kept,
            state->failure.message, limit);
  return MW_TIMED_OUT;
}
