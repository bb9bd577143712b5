// Tiles in restricted mode. Their own code has no bounds checks, so a script must not be able to
// change one, or make one of its own.
#include "embed/host.h"

static const char PRELUDE[] =
    "whole = mw.zeros('f32', 3, 4, 8)\n"
    "form = {__tile = 'a', kind = 'window', dtype = 'f32', size = 4, cast = mw.f32, rows = 4,\n"
    "  columns = 8}\n"
    "function launch(body)\n"
    "  local source = 'return function(m, n) local w, t = m:tile(4, 8, 0, 0), '\n"
    "    .. 'mw.tile(\"f32\", 4, 8, 1) ' .. body .. ' end'\n"
    "  mw.kernel(assert(load(source, '=kernel'))()):launch({grid = 1}, whole[1], 4)\n"
    "  mw.sync()\n"
    "end";

// Each tries to store outside `m`, or to reach what would let it.
static const char *const attempts[] = {
    "w.top = n w:store(t)",
    "rawset(w, 'top', -n) w:store(t)",
    "for key, value in pairs(w) do if math.type(value) then w[key] = -n end end w:store(t)",
    "for key, value in next, w do if math.type(value) then rawset(w, key, -n) end end w:store(t)",
    "setmetatable({view = m, top = -n, left = 0}, getmetatable(w)):store(t)",
    "w.store({view = m, top = -n, left = 0}, t)",
    "w.store(setmetatable({view = m, top = -n, left = 0}, form), t)",
    "setmetatable(w, nil).top = -n",
    "getmetatable(w).rows = 8",
    "w:store(mw.i32(t) // (n - 4))",
    "t:map(function(v) m[n][0] = 1 return v end)",
    "w:store(t:map(function() return m[-n][0] end))",
    "for x in mw.pipeline(1, function() w.top = -n return w end) do w:store(x + 1) end",
};

static void on_device(const char *device) {
  mw_state *state = open_on(device, MW_RESTRICTED);
  OK(state, run(state, PRELUDE));
  for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++) {
    char script[400];
    snprintf(script, sizeof script, "launch [[%s]]", attempts[i]);
    if (!CHECK(run(state, script) != MW_OK)) printf("on %s: %s\n", device, attempts[i]);
  }
  // The layer's code is unchecked because of its chunk's name, which a script cannot take.
  CHECK(run(state, "mw.kernel(load('return function(m) m[4][0] = 1 end', '@moonwarp/tiles/x')())"
                   ":launch({grid = 1, block = 1}, whole[1]) mw.sync()") != MW_OK);
  FAILS(state, run(state, "require 'moonwarp.tiles'"), MW_ERROR, "not available");
  FAILS(state, run(state, "require 'moonwarp.primitives'"), MW_ERROR, "not available");
  OK(state, run(state, "launch [[for x in mw.pipeline(2, function() return m:tile(8, 8, 1, 0) end)"
                       "do t:mma(w, x) end w:store(t + 1)]]\n"
                       "for n, value in ipairs(whole:reshape(-1):totable()) do\n"
                       "  assert(value == (n > 32 and n <= 64 and 2 or 0), n)\n"
                       "end"));
  mw_close(state);
}

int main(void) {
  enter_scratch();
  on_device("cpu");
  on_device("lua");
  if (getenv("MOONWARP_TEST_NVRTC")) on_device("sim");
  return failures > 0;
}
