-- A cluster of stars under its own gravity, integrated by leapfrog in a plan. The time step is a
-- param, and turning it round takes the stars back to where they began, which checks the result.
--   moonwarp scripts/nbody.lua [bodies [steps]]
local mw = require "moonwarp"
local vec3 = mw.vec3

local count, steps = math.tointeger(arg[1] or 4096), math.tointeger(arg[2] or 50)
local TILE, SOFTENING = 128, 0.01

-- Each block stages a tile of bodies in shared memory, and each thread sums their pull on its own.
local attract = mw.kernel(function(position, acceleration)
  local tile = mw.shared("vec3", TILE)
  local bodies, mass = #position, mw.f32(1 / #position)
  local i, t = mw.global_x(), mw.thread_idx_x()
  local own, sum = position[mw.min(i, bodies - 1)], vec3(0)
  for first = 0, bodies - 1, TILE do
    if first + t < bodies then tile[t] = position[first + t] end
    mw.sync_threads()
    for j = 0, mw.min(TILE, bodies - first) - 1 do
      local offset = tile[j] - own
      local nearness = mw.rsqrt(offset:dot(offset) + SOFTENING)
      sum = sum + offset * (mass * nearness * nearness * nearness)
    end
    mw.sync_threads()
  end
  if i < bodies then acceleration[i] = sum end
end, {name = "attract"})

local advance = mw.kernel(function(value, change, dt, share)
  local i = mw.index()
  value[i] = value[i] + change[i] * dt * share
end, {name = "advance"})

math.randomseed(1)
local function scatter(radius)
  local points, random = {}, math.random
  for i = 1, count do points[i] = radius * (2 * vec3(random(), random(), random()) - 1) end
  return mw.buffer("vec3", points)
end

local position, velocity, dt = scatter(1), scatter(0.3), mw.param(0.005)
local each_body = mw.config {over = count, block = TILE}
local whole_tiles = mw.config {cover = count, block = TILE} -- threads past the end help to stage

local step = mw.plan(function()
  local acceleration = mw.empty("vec3", count) -- allocated once, and kept alive by the plan
  advance:launch(each_body, position, velocity, dt, 0.5)
  attract:launch(whole_tiles, position, acceleration)
  advance:launch(each_body, velocity, acceleration, dt, 1.0)
  advance:launch(each_body, position, velocity, dt, 0.5)
end)

local function flat(buffer) return buffer:reinterpret("f32"):totable() end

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
