-- The host's share of a launch, with a driver that does nothing.
local mw = require "moonwarp"
local bench = require "bench.harness"

local TITLE = "A launch of 4 arguments, the driver doing nothing"

local here, why = bench.on_standin {
  STANDIN_IDLE = "1",
  LD_PRELOAD = not os.getenv("MOONWARP_TEST_SANITIZED") and bench.build .. "/tests/bench/native.so",
}
if why then
  bench.section(TITLE)
  bench.not_measured({name = "host time", at_most = 3}, why)
end
if not here then return end

local native = require "bench.native"
mw.use("cuda")

local COUNT = bench.quick and 100 or 2000
local a, b, c, d = mw.zeros("f32", 256), mw.zeros("f32", 256), mw.zeros("f32", 256),
  mw.zeros("f32", 256)
local add = mw.kernel(function(w, x, y, z)
  local i = mw.global_x()
  if i < #z then z[i] = w[i] + x[i] + y[i] end
end)

-- luaL_checkudata finds a type's metatable in the registry, under its name.
debug.getregistry()["moonwarp.buffer"] = debug.getmetatable(a)

local function launches(config)
  return function()
    for _ = 1, COUNT do add:launch(config, a, b, c, d) end
  end
end

-- Unlike the others, it never repeats one of its last two launches.
local function rotating(config)
  return function()
    for _ = 1, COUNT // 4 do
      add:launch(config, a, b, c, d)
      add:launch(config, b, c, d, a)
      add:launch(config, c, d, a, b)
      add:launch(config, d, a, b, c)
    end
  end
end

local function calls()
  local check = native.check_four_buffers
  for _ = 1, COUNT do check(a, b, c, d) end
end

-- Lua's allocator calls realloc, so this counts Lua's objects as well.
local function allocations(fn)
  local before = native.allocations()
  fn()
  return native.allocations() - before
end

-- Each of the functions makes COUNT launches.
local function allocation_row(...)
  local row = {name = ("allocations in %d launches"):format(select("#", ...) * COUNT), theirs = 0,
    at_most = 1}
  if allocations(function() return {} end) == 0 then
    return bench.not_measured(row, "malloc cannot be watched in this build")
  end
  row.ours = 0
  for _, fn in ipairs {...} do row.ours = row.ours + allocations(fn) end
  bench.row(row)
end

local made, plain = launches(mw.config {cover = 256}), launches {cover = 256}
local turning = rotating(mw.config {cover = 256})
local with_config, with_table, changing, reference = bench.time({made, plain, turning, calls}, 1001)
bench.section(TITLE, "Launch", "C function that checks 4 userdata")
bench.row {name = "host time", ours = with_config / COUNT, theirs = reference / COUNT, unit = "s",
  at_most = 3}
bench.row {name = "host time, a table as config", ours = with_table / COUNT,
  theirs = reference / COUNT, unit = "s", at_most = 3}
bench.row {name = "host time, other buffers each time", ours = changing / COUNT,
  theirs = reference / COUNT, unit = "s"}

allocation_row(made, plain, turning)

-- The same eight values, as arguments and as the fields of a table.
local spread = mw.kernel(function(w, x, y, z, p, q, n, on)
  local i = mw.global_x()
  if i < n and on then z[i] = w[i] * p + x[i] * q + y[i] end
end)
local gathered = mw.kernel(function(t)
  local i = mw.global_x()
  if i < t.n and t.on then t.z[i] = t.w[i] * t.p + t.x[i] * t.q + t.y[i] end
end)
local config = mw.config {cover = 256}
local fields = {w = a, x = b, y = c, z = d, p = 0.5, q = 1.5, n = 256, on = true}

local function as_arguments()
  for _ = 1, COUNT do spread:launch(config, a, b, c, d, 0.5, 1.5, 256, true) end
end

local function as_table()
  for _ = 1, COUNT do gathered:launch(config, fields) end
end

local table_time, arguments_time = bench.time({as_table, as_arguments}, 1001)
bench.section("A launch of 8 values, the driver doing nothing", "In a table", "As arguments")
bench.row {name = "host time", ours = table_time / COUNT, theirs = arguments_time / COUNT,
  unit = "s", at_most = 2}
allocation_row(as_table)
