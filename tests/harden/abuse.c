// Makes the calls that abuse.lua lists, under limits, so that a huge but valid request ends too.
//   abuse DEVICE STRIDE    takes every good call, and one wrong call in every STRIDE
// HARDEN_ONLY narrows it to calls with those words in the label, and HARDEN_VERBOSE prints labels.
#include "embed/host.h"

#include <lauxlib.h>
#include <lualib.h>

static const double SECONDS_FOR_A_CALL = 0.1;
enum { LUA_BYTES = 256 << 20, BUFFER_BYTES = 64 << 20 };

static bool choose(mw_state *state, long stride) {
  mw_value step = integer(stride), found;
  NEED(OK(state, mw_call(state, "choose", &step, 1, &found, 1)));
  return found.boolean;
}

static void abuse(const char *device, long stride) {
  mw_state *state = open_on(device, 0);
  mw_set_output(state, ignore_output, ignore_output, NULL);
  NEED(OK(state, mw_load_file(state, "tests/harden/abuse.lua")));
  long made = 0;
  for (; choose(state, stride); made++) {
    mw_value label;
    mw_set_limits(state, LUA_BYTES, BUFFER_BYTES, SECONDS_FOR_A_CALL);
    mw_status status = mw_call(state, "try", NULL, 0, NULL, 0);
    mw_set_limits(state, 0, 0, 0);
    if (status != MW_TIMED_OUT && !OK(state, status) &&
        mw_call(state, "label", NULL, 0, &label, 1) == MW_OK)
      printf("  on %s: %s\n", device, label.string);
    NEED(OK(state, mw_call(state, "recover", NULL, 0, NULL, 0)));
  }
  OK(state, mw_call(state, "check", NULL, 0, NULL, 0));
  printf("%s: made %ld calls\n", device, made);
  CHECK(made > 0);
  mw_close(state);
}

static int note_count(lua_State *L) {
  *(lua_Integer *)lua_touserdata(L, lua_upvalueindex(1)) = lua_tointeger(L, 1);
  return 0;
}

// An object that is older than the module is finalized after it.
static void abuse_after_shutdown(const char *device) {
  lua_Integer made = 0;
  lua_State *L = luaL_newstate();
  NEED(L);
  luaL_openlibs(L);
  lua_pushlightuserdata(L, &made);
  lua_pushcclosure(L, note_count, 1);
  lua_setglobal(L, "note");
  NEED(!luaL_dostring(L, "print = tostring "
                         "old = setmetatable({}, {__gc = function() note(late()) end})"));
  luaL_requiref(L, "moonwarp", luaopen_moonwarp, false);
  mw_state *state = mw_state_of(L);
  OK(state, mw_use(state, device));
  OK(state, run(state, "late = dofile('tests/harden/abuse.lua').late_calls()"));
  lua_close(L);
  CHECK(made > 100);
}

int main(int argc, char **argv) {
  NEED(argc == 3 && strtol(argv[2], NULL, 10) > 0);
  // A string that is taken for a path lands in the scratch folder.
  char root[4096], tests[4200];
  NEED(getcwd(root, sizeof root));
  snprintf(tests, sizeof tests, "%s/tests", root);
  enter_scratch();
  NEED(symlink(tests, "tests") == 0 && setenv("HARDEN_FOLDER", ".", 1) == 0);
  abuse(argv[1], strtol(argv[2], NULL, 10));
  abuse_after_shutdown(argv[1]);
  return failures > 0;
}
