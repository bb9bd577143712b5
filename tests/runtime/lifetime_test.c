// A child of a fork gets an error from everything that its parent made, and leaves it unharmed.
// So does a finalizer that runs after the closing state has shut Moonwarp down.
#include "cuda/check.h"
#include "moonwarp.h"

#include <lauxlib.h>
#include <lualib.h>

static lua_State *L;

static void run(const char *source) {
  if (!CHECK(luaL_dostring(L, source) == LUA_OK)) puts(lua_tostring(L, -1));
}

static int confirmed;

static int confirm(lua_State *state) {
  confirmed += CHECK(lua_toboolean(state, 1));
  return 0;
}

static void start(const char *device) {
  L = luaL_newstate();
  luaL_openlibs(L);
  lua_register(L, "confirm", confirm);
  run("oldest = setmetatable({}, {__gc = function() if last_words then last_words() end end})");
  luaL_requiref(L, "mw", luaopen_moonwarp, true);
  lua_pushstring(L, device);
  lua_setglobal(L, "device");
}

static const char first_use[] =
    "mw.use(device) b, stream = mw.zeros('i32', 1), mw.stream()"
    "k = mw.kernel(function(x) x[0] = x[0] + 1 end) one = mw.config{grid = 1, block = 1}"
    "plan = mw.plan(function() k:launch(one, b) end) plan:run()";

static void use_parents(int unused) {
  (void)unused;
  holds_parents_memory = true;
  run("for _, use in ipairs {function() return b[0] end, function() b:fill(0) end, mw.sync,"
      "    function() k:launch(one, b) end, function() plan:run() end, mw.event,"
      "    function() stream:sync() end, function() mw.zeros('u8', 1) end} do"
      "  local ok, message = pcall(use)"
      "  assert(not ok and message:find('forked'), message)"
      "end b:free()");
  lua_close(L);
}

static void use_first(int unused) {
  (void)unused;
  run(first_use);
  run("assert(b[0] == 1)");
  lua_close(L);
}

static void try_device(const char *device) {
  start(device);
  run(first_use);
  CHECK(await(spawn(use_parents, 0)) == 0);
  run("plan:run() assert(b[0] == 2)"
      "newest = setmetatable({}, {__gc = function()"
      "  plan:run() late = mw.buffer('i32', {b[0]}) confirm(late[0] == 3)"
      "end})"
      "function last_words()"
      "  for _, use in ipairs {function() return late[0] end, function() k:launch(one, b) end,"
      "      function() mw.zeros('u8', 1) end, function() late:free() late:fill(0) end} do"
      "    confirm(not pcall(use))"
      "  end "
      "end");
  confirmed = 0;
  lua_close(L);
  CHECK(confirmed == 5);
}

int main(void) {
  start("lua");
  CHECK(await(spawn(use_first, 0)) == 0);
  lua_close(L);
  try_device("lua");
  try_device("cpu");
  if (failures) return 1;
  need_driver();
  try_device("cuda");
  return failures > 0;
}
