-- A cluster of stars under its own gravity, integrated by leapfrog in a plan. The time step is a
-- param, and turning it round takes the stars back to where they began, which checks the result.
--   moonwarp scripts/nbody.lua [bodies [steps]]
local mw = require "moonwarp"
local vec3 = mw.vec3

local count, steps = math.tointeger(arg[1] or 4096), math.tointeger(arg[2] or 50)
local TILE, SOFTENING, MASS = 128, 0.01, 1 / count

-- Each block stages a tile of bodies in shared memory, and each thread sums their pull on its own.
local attract = mw.kernel(function(position, acceleration)
  local tile = mw.shared("f32", TILE, 3)
  local i, t = mw.global_x(), mw.thread_idx_x()
  local own, sum = vec3(position[mw.min(i, count - 1)]), vec3(0)
  for first = 0, count - 1, TILE do
    if first + t < count then vec3(position[first + t]):store(tile[t]) end
    mw.sync_threads()
    for j = 0, mw.min(TILE, count - first) - 1 do
      local offset = vec3(tile[j]) - own
      local nearness = mw.rsqrt(offset:dot(offset) + SOFTENING)
      sum = sum + offset * (MASS * nearness * nearness * nearness)
    end
    mw.sync_threads()
  end
  if i < count then sum:store(acceleration[i]) end
end, {name = "attract"})

local advance = mw.kernel(function(value, change, dt, share)
  local i = mw.global_x()
  if i < #value then (vec3(value[i]) + vec3(change[i]) * dt * share):store(value[i]) end
end, {name = "advance"})

math.randomseed(1)
local function scatter(radius)
  local parts = {}
  for i = 1, 3 * count do parts[i] = radius * (2 * math.random() - 1) end
  return mw.buffer("f32", parts):reshape(count, 3)
end

local position, velocity, dt = scatter(1), scatter(0.3), mw.param(0.005)
local config = mw.config {cover = count, block = TILE}

local step = mw.plan(function()
  local acceleration = mw.empty("f32", count, 3) -- allocated once, and kept alive by the plan
  advance:launch(config, position, velocity, dt, 0.5)
  attract:launch(config, position, acceleration)
  advance:launch(config, velocity, acceleration, dt, 1.0)
  advance:launch(config, position, velocity, dt, 0.5)
end)

local function flat(buffer) return buffer:reshape(3 * count):totable() end

local function farthest(a, b)
  local most = 0
  for i = 1, #a do
    local gap = math.abs(a[i] - b[i])
    if gap > most or gap ~= gap then most = gap end
  end
  return most
end

local places, speeds, start = flat(position), flat(velocity), mw.clock()
step:run(steps)
local pulled = farthest(speeds, flat(velocity))
dt:set(-dt:get())
step:run(steps)
local strayed = farthest(places, flat(position))
local seconds = mw.clock() - start

assert(pulled > 1e-4, "gravity did nothing")
assert(strayed < 1e-4, "the stars did not come back")
print(("n-body, %d bodies for %d steps each way: correct on %s, %.2f billion pairs/s"):format(
  count, steps, mw.device().name, 2 * steps * count * count / seconds / 1e9))
