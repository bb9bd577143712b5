-- How the time to record a plan grows with its length, for several patterns of access.
local mw = require "moonwarp"
local bench = require "bench.harness"

local device = mw.use(bench.gpu() or "cpu")

local add = mw.kernel(function(to, from)
  local i = mw.global_x()
  if i < #to then to[i] = from[i] + 1 end
end)

local SHORT = bench.quick and 10 or 1000
local LONG = 10 * SHORT
local config = mw.config {cover = 4}
local matrix, row = mw.zeros("i32", LONG + 1, 4), mw.zeros("i32", 4)
local whole, rows = matrix:reshape(4 * #matrix), {}
for i = 1, LONG do rows[i] = matrix[i] end

-- Each has its name, its nth step, and the value that the long plan leaves in `last`.
local patterns = {
  {"a chain", function() add:launch(config, row, row) end, last = row, value = LONG},
  {"independent rows, last first", function(i) add:launch(config, rows[LONG + 1 - i], row) end,
    last = rows[1], value = 1},
  {"each reads all rows and writes one", function(i) add:launch(config, rows[i], whole) end,
    last = rows[LONG], value = 1},
}

local function record(pattern, steps)
  return mw.plan(function()
    for i = 1, steps do pattern[2](i) end
  end)
end

-- Processor time, since on a busy machine only the longer recording is interrupted.
local function recorder(pattern, steps)
  return function()
    collectgarbage()
    local start = os.clock()
    local plan = record(pattern, steps)
    local seconds = os.clock() - start
    assert(#plan == steps)
    return seconds
  end
end

bench.section("Recording a plan on " .. device.name, LONG .. " steps", SHORT .. " steps")
for _, pattern in ipairs(patterns) do
  matrix:fill(0)
  row:fill(0)
  record(pattern, LONG):run()
  bench.verify(pattern[1], pattern.last, string.pack("i4", pattern.value):rep(4))
  local long, short = bench.time({recorder(pattern, LONG), recorder(pattern, SHORT)}, 31)
  bench.row {name = pattern[1], ours = long, theirs = short, unit = "s", at_most = 13}
end
