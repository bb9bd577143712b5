// A call's status comes from what really failed, however the script passes that on, and never from
// words that only look like it.
#include "bind/failure.h"
#include "embed/host.h"

#include <lualib.h>

#define SHORTAGE "select(2, pcall(mw.zeros, 'u8', 1 << 50))"

static void shortages(void) {
  static const char *const real[] = {
      "mw.zeros('u8', 1 << 50)",
      "error(" SHORTAGE ", 0)",
      "error(" SHORTAGE ")",
      "error('[' .. " SHORTAGE " .. ']')",
      "error((" SHORTAGE ":gsub('^.-: ', '')), 0)",
      "coroutine.wrap(function() mw.zeros('u8', 1 << 50) end)()",
      "local first = " SHORTAGE " pcall(mw.zeros, 'f33', 1) error(first)",
      "error(setmetatable({" SHORTAGE "}, {__tostring = function(e) return e[1] end}))",
      "mw.tune(function() mw.zeros('u8', 1 << 50) end, {space = {n = {1}}})",
      "require('moonwarp.failure').raise('not enough memory')",
      "local s = ('x'):rep(8 << 20)",
      "error(select(2, pcall(string.rep, 'x', 8 << 20)))",
  };
  static const char *const pretended[] = {
      "error('not enough memory')",
      "error('the cake has not enough memory', 0)",
      "error('not enough memory on cpu for 1 bytes (buffers hold 0)')",
      "pcall(mw.zeros, 'u8', 1 << 50) error('not enough memory')",
      "mw.kernel(function() error('not enough memory') end):launch {cover = 1}",
      "mw.zeros('not enough memory', 1)",
  };
  mw_state *state = open_on("cpu", 0);
  OK(state, mw_set_limits(state, 4 << 20, 0, 0));
  // These come first: once Lua itself has run short, its words count as that shortage passed on.
  for (size_t i = 0; i < sizeof pretended / sizeof *pretended; i++)
    if (!FAILS(state, run(state, pretended[i]), MW_ERROR, "not enough memory")) puts(pretended[i]);
  for (size_t i = 0; i < sizeof real / sizeof *real; i++)
    if (!FAILS(state, run(state, real[i]), MW_NO_MEMORY, "not enough memory")) puts(real[i]);
  OK(state,
     run(state, "local _, e = pcall(string.rep, 'x', 8 << 20) function later() error(e) end"));
  FAILS(state, mw_call(state, "later", NULL, 0, NULL, 0), MW_NO_MEMORY, "not enough memory");
  mw_close(state);
}

static void *allocate_little(void *user, void *block, size_t old_size, size_t size) {
  (void)user, (void)old_size;
  if (size) return size > 4 << 20 ? NULL : realloc(block, size);
  free(block);
  return NULL;
}

static void shortage_in_the_hosts_own_lua(void) {
  lua_State *L = lua_newstate(allocate_little, NULL);
  luaL_openlibs(L);
  luaL_requiref(L, "moonwarp", luaopen_moonwarp, 0);
  mw_state *state = mw_state_of(L);
  FAILS(state, run(state, "error(select(2, pcall(string.rep, 'x', 8 << 20)))"), MW_NO_MEMORY,
        "script:1: not enough memory");
  lua_close(L);
}

static bool times_out_as(mw_state *state, const char *name, const char *text, const char *place) {
  char wanted[256];
  snprintf(wanted, sizeof wanted, "%sstopped at the time limit of 0.2 seconds", place);
  OK(state, mw_set_limits(state, 0, 0, 0.2));
  bool same = mw_load(state, name, text, strlen(text)) == MW_TIMED_OUT &&
              strcmp(mw_message(state), wanted) == 0;
  if (!same) puts(mw_message(state));
  OK(state, mw_set_limits(state, 0, 0, 0));
  return same;
}

static void time_limits(const char *device) {
  mw_state *state = open_on(device, 0);
  OK(state, run(state, "spin = mw.kernel(function(x) while x[0] == 0 do x[1] = x[1] + 1 end end)\n"
                       "x = mw.buffer('i32', {1, 0}) spin:launch({cover = 1}, x) x[0] = 0"));
  CHECK(times_out_as(state, "a", "\nwhile true do end", "a:2: "));
  CHECK(times_out_as(state, "b: interrupted", "while true do end", "b: interrupted:1: "));
  // The limit may be reached inside the kernel, or between two of its turns.
  OK(state, mw_set_limits(state, 0, 0, 0.2));
  FAILS(state, run(state, "\n\nspin:launch({cover = 1}, x)"), MW_TIMED_OUT, NULL);
  CHECK(strcmp(mw_message(state), "script:1: stopped at the time limit of 0.2 seconds") == 0 ||
        strcmp(mw_message(state), "script:3: stopped at the time limit of 0.2 seconds") == 0);
  OK(state, mw_set_limits(state, 0, 0, 0));
  CHECK(
      times_out_as(state, "d", "\nload('while true do end', '@moonwarp/inner')() return", "d:2: "));
  CHECK(times_out_as(state, "e",
                     "local tidy = load('for i = 1, 9999 do end', '@moonwarp/inner')\n"
                     "local _ <close> = setmetatable({}, {__close = tidy})\n"
                     "while true do end",
                     "e:3: "));
  FAILS(state, run(state, "error('interrupted')"), MW_ERROR, "script:1: interrupted");
  mw_close(state);
}

static void time_limit_in_a_restricted_coroutine(void) {
  mw_state *state = open_on("lua", MW_RESTRICTED);
  OK(state, mw_set_limits(state, 0, 0, 0.2));
  FAILS(state, run(state, "\ncoroutine.wrap(function() while true do end end)()"), MW_TIMED_OUT,
        "script:2: ");
  mw_close(state);
}

static void tuning_goes_on(void) {
  mw_state *state = open_on("lua", 0);
  OK(state, run(state, "local tuned = mw.tune(function(choice)\n"
                       "  if choice.n == 1 then error('the download was interrupted') end\n"
                       "  return mw.kernel(function() end)\n"
                       "end, {space = {n = {1, 2}}, config = {cover = 1}, remember = false})\n"
                       "assert(tuned.choice.n == 2 and tuned.trials[1].error:find('download'))"));
  OK(state, run(state, "stop = mw.kernel(function(x) while x[0] == 0 do end end)"));
  OK(state, mw_set_limits(state, 0, 0, 0.2));
  FAILS(state, run(state, "mw.tune(stop, {config = {cover = 1}}, mw.zeros('i32', 1))"),
        MW_TIMED_OUT, "script:1: stopped at");
  mw_close(state);
}

// Whether the error that `text` raises is known as a failure of `status` at that line of it.
static bool is_known(mw_state *state, const char *text, base_status status, int line) {
  lua_State *L = mw_lua(state);
  NEED(luaL_loadbuffer(L, text, strlen(text), "=a:9: b") == LUA_OK);
  NEED(lua_pcall(L, 0, 0, 0) != LUA_OK);
  const bind_failure *failure = bind_failure_of(L, -1, status);
  bool known = failure && failure->place.line == line && !strcmp(failure->place.file, "a:9: b") &&
               failure->cause == strlen("a:9: b:1: ");
  lua_pop(L, 1);
  return known;
}

static void places(const char *device) {
  mw_state *state = open_on(device, 0);
  CHECK(is_known(state, "\nmw.zeros('f33', 1)", BASE_INVALID, 2));
  CHECK(is_known(state, "\n\nmw.zeros('u8', 1 << 50)", BASE_NO_MEMORY, 3));
  CHECK(is_known(state,
                 "local k = mw.kernel(function(x)\nx[1] = 0 end)\n"
                 "k:launch({cover = 1}, mw.zeros('i32', 1))",
                 BASE_FAULT, 2));
  CHECK(is_known(state,
                 "local k = mw.kernel(function()\n\nmw.sync_warp(2) end)\n"
                 "k:launch {grid = 1, block = 1}",
                 BASE_FAULT, 3));
  CHECK(!is_known(state, "error('index 1 out of bounds')", BASE_FAULT, 1));
  OK(state, run(state, "local failure = require 'moonwarp.failure'\n"
                       "local _, real = pcall(mw.zeros, 'f33', 1)\n"
                       "assert(failure.has_line(real) and failure.is(real, 'invalid'))\n"
                       "assert(not failure.is(real, 'fault') and not failure.is({}, 'invalid'))\n"
                       "assert(not failure.has_line('rank 1 is at f:2: g'))"));
  mw_close(state);
}

int main(void) {
  enter_scratch();
  shortages();
  shortage_in_the_hosts_own_lua();
  time_limits("cpu");
  time_limits("lua");
  time_limit_in_a_restricted_coroutine();
  tuning_goes_on();
  places("cpu");
  places("lua");
  return failures > 0;
}
