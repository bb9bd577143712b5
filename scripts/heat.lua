-- Heat diffusing through a square plate whose edges are held at zero, as a plan of two steps.
-- The plate starts as one sine mode, whose decay is known exactly, so the script checks itself.
--   moonwarp scripts/heat.lua [side [steps]]
local mw = require "moonwarp"

local side = math.tointeger(arg[1] or 512)
local pairs_of_steps = math.tointeger(arg[2] or 2000) // 4 -- for each of two rates
local angle = math.pi / (side - 1)

local warm = mw.kernel(function(plate, turn)
  local x, y = mw.global_x(), mw.global_y()
  if x > 0 and y > 0 and x < #plate - 1 and y < #plate - 1 then
    plate[y][x] = math.sin(turn * x) * math.sin(turn * y)
  end
end, {name = "warm"})

local diffuse = mw.kernel(function(from, to, rate)
  local x, y = mw.global_x(), mw.global_y()
  if x > 0 and y > 0 and x < from:dim(1) - 1 and y < #from - 1 then
    local around = from[y][x - 1] + from[y][x + 1] + from[y - 1][x] + from[y + 1][x]
    to[y][x] = from[y][x] + rate * (around - 4 * from[y][x])
  end
end, {name = "diffuse"})

local plate, other = mw.zeros("f64", side, side), mw.zeros("f64", side, side)
local config, rate = mw.config {cover = {side, side}}, mw.param(0.25)
warm:launch(config, plate, angle)

-- There and back, so that every run starts and ends in `plate`.
local plan = mw.plan(function()
  diffuse:launch(config, plate, other, rate)
  diffuse:launch(config, other, plate, rate)
end)

local middle = side // 2
local expected, start = plate[middle][middle], mw.clock()
for _, value in ipairs {0.25, 0.1} do
  rate:set(value) -- the plan is not built again
  plan:run(pairs_of_steps)
  expected = expected * (1 - 8 * value * math.sin(angle / 2) ^ 2) ^ (2 * pairs_of_steps)
end
local found = plate[middle][middle]
local seconds = mw.clock() - start

assert(math.abs(found - expected) <= 1e-9 * expected, "the plate cooled at the wrong rate")
print(("heat, %d x %d for %d steps: correct on %s, centre %.6f, %.1f million cells/s"):format(
  side, side, 4 * pairs_of_steps, mw.device().name, found,
  side * side * 4 * pairs_of_steps / seconds / 1e6))
