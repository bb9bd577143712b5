// A host with no Lua of its own: loading, calling, reloading, output, and its own mistakes.
#include "embed/host.h"

#include <lauxlib.h>
#include <math.h>

static void save(const char *text) {
  FILE *file = fopen("game.lua", "wb");
  NEED(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void values(void) {
  mw_state *state = open_on("cpu", 0);
  OK(state, run(state, "function echo(...) return ... end function kind(x) return math.type(x) end "
                       "function odd() return mw.zeros('f32', 1), {} end "
                       "function bytes() return 'a\\0b' end "
                       "function join(a, b) collectgarbage() return a:rep(50) .. b end"));
  mw_value args[] = {integer(INT64_MIN),
                     {MW_NUMBER, .number = 0.1},
                     {MW_BOOLEAN, .boolean = true},
                     {.kind = MW_NIL},
                     string("naïve")};
  mw_value got[6];
  OK(state, mw_call(state, "echo", args, 5, got, 6));
  CHECK(got[0].kind == MW_INTEGER && got[0].integer == INT64_MIN);
  CHECK(got[1].kind == MW_NUMBER && got[1].number == 0.1);
  CHECK(got[2].kind == MW_BOOLEAN && got[2].boolean);
  CHECK(got[3].kind == MW_NIL && got[5].kind == MW_NIL);
  CHECK(got[4].kind == MW_STRING && strcmp(got[4].string, "naïve") == 0);
  OK(state, mw_call(state, "kind", &(mw_value){MW_NUMBER, .number = 2}, 1, got, 1));
  CHECK(strcmp(got[0].string, "float") == 0);

  // A result may go straight back in, from the same array, and outlasts a collection.
  got[0] = got[1] = string("x");
  OK(state, mw_call(state, "join", got, 2, got, 1));
  OK(state, mw_call(state, "join", got, 2, got, 1));
  OK(state, run(state, "collectgarbage()"));
  CHECK(strlen(got[0].string) == 51 * 50 + 1);

  FAILS(state, mw_call(state, "odd", NULL, 0, got, 2), MW_ERROR, "result 2 is a table");
  CHECK(got[0].kind == MW_NIL);
  FAILS(state, mw_call(state, "bytes", NULL, 0, got, 1), MW_ERROR, "zero byte");
  mw_close(state);
}

static void errors(void) {
  mw_state *state = open_on("cpu", 0);
  OK(state, run(state, "function fail() error('boom') end\n"
                       "function object() error({}) end\n"
                       "function spelled() error(setmetatable({}, {__tostring = function()\n"
                       "  return 'spelled' end})) end\n"
                       "function deep() return 1 + deep() end\n"
                       "function leave() os.exit(3) end\n"
                       "function pause() coroutine.yield() end\n"
                       "function huge() return mw.zeros('f32', 1 << 50) end"));
  FAILS(state, mw_call(state, "fail", NULL, 0, NULL, 0), MW_ERROR, "script:1: boom");
  FAILS(state, mw_call(state, "object", NULL, 0, NULL, 0), MW_ERROR, "is a table value");
  FAILS(state, mw_call(state, "spelled", NULL, 0, NULL, 0), MW_ERROR, "spelled");
  FAILS(state, mw_call(state, "deep", NULL, 0, NULL, 0), MW_ERROR, "stack overflow");
  FAILS(state, mw_call(state, "leave", NULL, 0, NULL, 0), MW_ERROR, "script:6: os.exit");
  FAILS(state, mw_call(state, "pause", NULL, 0, NULL, 0), MW_ERROR, "yield");
  FAILS(state, mw_call(state, "huge", NULL, 0, NULL, 0), MW_NO_MEMORY, "script:8: not enough");
  FAILS(state, run(state, "mw.load('a: not enough memory')"), MW_ERROR, "a: not enough memory'");
  FAILS(state, run(state, "error('passed on: ' .. select(2, pcall(mw.zeros, 'u8', 1 << 50)))"),
        MW_NO_MEMORY, "passed on: ");
  FAILS(state, run(state, "\x1bLua"), MW_ERROR, "binary chunk");
  CHECK(lua_gettop(mw_lua(state)) == 0);
  mw_close(state);
}

static void misuse(void) {
  mw_state *state = NULL;
  mw_value value = {.kind = (mw_kind)99};
  FAILS(state, mw_open(2, &state), MW_INVALID, "there is no state");
  CHECK(mw_open(0, NULL) == MW_INVALID && mw_sync(NULL) == MW_INVALID && !mw_lua(NULL));
  CHECK(mw_call(NULL, "f", NULL, 0, NULL, 0) == MW_INVALID && run(NULL, "") == MW_INVALID);
  CHECK(mw_reload(NULL, NULL) == MW_INVALID && mw_buffer_wait(NULL, false) == MW_INVALID);
  mw_close(NULL);
  mw_interrupt(NULL);
  mw_buffer_drop(NULL);
  CHECK(strcmp(mw_version(), MW_VERSION) == 0);

  state = open_on(NULL, 0);
  FAILS(state, mw_use(state, "gpu"), MW_INVALID, "unknown device 'gpu'");
  FAILS(state, mw_use(state, NULL), MW_INVALID, "name");
  FAILS(state, mw_call(state, "absent", NULL, 0, NULL, 0), MW_INVALID, "no function 'absent'");
  FAILS(state, mw_call(state, NULL, NULL, 0, NULL, 0), MW_INVALID, "NULL");
  FAILS(state, mw_call(state, "type", NULL, 1, NULL, 0), MW_INVALID, "NULL");
  FAILS(state, mw_call(state, "type", &value, 1, NULL, 0), MW_INVALID, "unknown kind 99");
  FAILS(state, mw_call(state, "type", &value, SIZE_MAX, NULL, 0), MW_INVALID, "at most 250");
  value = string(NULL);
  FAILS(state, mw_call(state, "type", &value, 1, NULL, 0), MW_INVALID, "argument 1 is a NULL");
  FAILS(state, mw_load(state, NULL, "", 0), MW_INVALID, "a name");
  FAILS(state, mw_load_file(state, NULL), MW_INVALID, "a path");
  FAILS(state, mw_reload(state, NULL), MW_INVALID, "no file to reload");
  FAILS(state, mw_load_file(state, "."), MW_ERROR, "cannot read '.': Is a directory");
  FAILS(state, mw_set_limits(state, 0, 0, NAN), MW_INVALID, "time limit");
  mw_close(state);
}

static void reloading(void) {
  mw_state *state = open_on("cpu", 0);
  bool reloaded = true;
  FAILS(state, mw_load_file(state, "game.lua"), MW_ERROR, "No such file");
  save("\xEF\xBB\xBF#!/usr/bin/env moonwarp\r\nframes = frames or 0\r\n"
       "function step() frames = frames + 1 return frames end\r\n"
       "function fail() error('here') end\r\n");
  CHECK(OK(state, mw_reload(state, &reloaded)) && reloaded && ask(state, "step") == 1);
  FAILS(state, mw_call(state, "fail", NULL, 0, NULL, 0), MW_ERROR, "game.lua:4: here");
  CHECK(OK(state, mw_reload(state, &reloaded)) && !reloaded);

  // Broken edits: in the syntax, halfway through, and in a kernel that the top level launches.
  static const char *const broken[][2] = {
      {"function step( end", "game.lua:1:"},
      {"function step() return -1 end frames, extra, fail = 100, 1, nil\nboom()", "game.lua:2:"},
      {"function step() return -1 end\n"
       "mw.kernel(function(x) x[1] = 0 end):launch({cover = 1}, mw.zeros('f32', 1))",
       "game.lua:2: index 1 out of bounds"}};
  for (int i = 0; i < 3; i++) {
    save(broken[i][0]);
    CHECK(FAILS(state, mw_reload(state, &reloaded), MW_ERROR, broken[i][1]) && !reloaded);
    CHECK(OK(state, mw_reload(state, &reloaded)) && !reloaded && ask(state, "step") == i + 2);
  }
  OK(state, run(state, "assert(extra == nil and fail)"));

  save("return {step = function() frames = frames + 10 return frames end}");
  CHECK(OK(state, mw_reload(state, &reloaded)) && reloaded && ask(state, "step") == 14);
  save(""); // as an editor leaves it for a moment
  CHECK(OK(state, mw_reload(state, NULL)) && ask(state, "step") == 24);

  save("return {step = function() return {} + 1 end}");
  OK(state, mw_reload(state, NULL));
  FAILS(state, mw_call(state, "step", NULL, 0, NULL, 0), MW_ERROR, "arithmetic");
  CHECK(OK(state, mw_revert(state)) && ask(state, "step") == 34);
  FAILS(state, mw_revert(state), MW_INVALID, "no earlier version");
  CHECK(OK(state, mw_reload(state, &reloaded)) && !reloaded);
  mw_close(state);
}

typedef struct {
  mw_state *state;
  char printed[512], warned[512];
} listener;

static void append(char to[static 512], const char *text, size_t length) {
  size_t used = strlen(to);
  snprintf(to + used, 512 - used, "%.*s|", (int)length, text);
}

static void hear_print(void *user, const char *text, size_t length) {
  listener *heard = user;
  append(heard->printed, text, length);
  FAILS(heard->state, mw_sync(heard->state), MW_INVALID, "a callback cannot");
  mw_close(heard->state);
}

static void hear_warning(void *user, const char *text, size_t length) {
  append(((listener *)user)->warned, text, length);
}

static void output(const char *device, unsigned flags) {
  listener heard = {.state = open_on(device, flags)};
  mw_set_output(heard.state, hear_print, hear_warning, &heard);
  OK(heard.state, run(heard.state, "print(1, 'two') warn('a', 'b') warn('@off') warn('c')\n"
                                   "mw.kernel(function(x) print('got', x[0]) end)"
                                   ":launch({grid = 1, block = 1}, mw.buffer('i32', {7}))"));
  CHECK(strcmp(heard.printed, "1\ttwo\n|got\t7\n|") == 0 && strcmp(heard.warned, "ab|") == 0);
  OK(heard.state, run(heard.state, "local n, x = 0, mw.zeros('i32', 1)\n"
                                   "local k = mw.kernel(function(b) b[0] = n end)\n"
                                   "for i = 1, 6 do n = i k:source(x) end"));
  CHECK(strstr(heard.warned, "ab|script:2: kernel 'script:2' keeps being compiled again"));
  mw_close(heard.state);
}

// The script calls the host, which calls the script.
static int call_back(lua_State *L) {
  mw_state *state = mw_state_of(L);
  mw_value value;
  CHECK(mw_get(L, 1, &value) == MW_OK);
  OK(state, mw_call(state, "twice", &value, 1, &value, 1));
  FAILS(state, mw_call(state, "error", &value, 1, NULL, 0), MW_ERROR, "42");
  FAILS(state, run(state, ""), MW_INVALID, "while another is loading");
  mw_close(state);
  return mw_push(L, &value) == MW_OK;
}

static void nesting(void) {
  mw_state *state = open_on("cpu", 0);
  lua_register(mw_lua(state), "call_back", call_back);
  OK(state, mw_set_limits(state, 0, 0, 100));
  OK(state, run(state, "function twice(n) return 2 * n end "
                       "assert(coroutine.wrap(call_back)(21) == 42)"));
  mw_close(state);
}

int main(void) {
  enter_scratch();
  values();
  errors();
  misuse();
  reloading();
  output("cpu", 0);
  output("cpu", MW_RESTRICTED);
  output("lua", 0);
  nesting();
  return failures > 0;
}
