-- How the time to record a plan grows with its length, for several patterns of access.
local mw = require "moonwarp"
local bench = require "bench.harness"

mw.use("cpu")

local add = mw.kernel(function(to, from)
  local i = mw.global_x()
  if i < #to then to[i] = from[i] + 1 end
end)

local SHORT = bench.quick and 10 or 1000
local config = mw.config {cover = 4}
local matrix, row = mw.zeros("i32", 10 * SHORT, 4), mw.zeros("i32", 4)
local whole, rows = matrix:reshape(40 * SHORT), {}
for i = 1, #matrix do rows[i] = matrix[i - 1] end

local patterns = {
  {"a chain", function() add:launch(config, row, row) end},
  {"independent rows, last first", function(i) add:launch(config, rows[#rows + 1 - i], row) end},
  {"each reads all rows and writes one", function(i) add:launch(config, rows[i], whole) end},
}

bench.section("Recording a plan", 10 * SHORT .. " steps", SHORT .. " steps")
for _, pattern in ipairs(patterns) do
  local function recorder(steps)
    return function()
      collectgarbage()
      local start = mw.clock()
      local plan = mw.plan(function()
        for i = 1, steps do pattern[2](i) end
      end)
      local seconds = mw.clock() - start
      assert(#plan == steps)
      return seconds
    end
  end
  local long, short = bench.time({recorder(10 * SHORT), recorder(SHORT)}, 31)
  bench.row {name = pattern[1], ours = long, theirs = short, unit = "s", at_most = 13}
end
