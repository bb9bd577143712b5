-- A cluster of stars under its own gravity, integrated by leapfrog in a plan. The time step is a
-- param, and turning it round takes the stars back to where they began, which checks the result.
--   moonwarp scripts/nbody.lua [bodies [steps]]
local mw = require "moonwarp"

local count, steps = math.tointeger(arg[1] or 4096), math.tointeger(arg[2] or 50)
local TILE, SOFTENING, MASS = 128, 0.01, 1 / count

-- Each block stages a tile of bodies in shared memory, and each thread sums their pull on its own.
local attract = mw.kernel(function(position, acceleration)
  local tile = mw.shared("f32", 3, TILE)
  local i, t = mw.global_x(), mw.thread_idx_x()
  local own = mw.min(i, count - 1)
  local x, y, z = position[0][own], position[1][own], position[2][own]
  local ax, ay, az = 0, 0, 0
  for first = 0, count - 1, TILE do
    if first + t < count then
      for axis = 0, 2 do tile[axis][t] = position[axis][first + t] end
    end
    mw.sync_threads()
    for j = 0, mw.min(TILE, count - first) - 1 do
      local dx, dy, dz = tile[0][j] - x, tile[1][j] - y, tile[2][j] - z
      local nearness = mw.rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING)
      local pull = MASS * nearness * nearness * nearness
      ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
    end
    mw.sync_threads()
  end
  if i < count then acceleration[0][i], acceleration[1][i], acceleration[2][i] = ax, ay, az end
end, {name = "attract"})

local advance = mw.kernel(function(value, change, dt, share)
  local i = mw.global_x()
  if i < #value then value[i] = value[i] + change[i] * dt * share end
end, {name = "advance"})

math.randomseed(1)
local function scatter(radius)
  local rows = {{}, {}, {}}
  for _, row in ipairs(rows) do
    for i = 1, count do row[i] = radius * (2 * math.random() - 1) end
  end
  return mw.buffer("f32", rows)
end

local position, velocity, dt = scatter(1), scatter(0.3), mw.param(0.005)
local config = mw.config {cover = count, block = TILE}

-- The three axes are separate rows, so the plan finds that their updates can run side by side.
local function advance_all(value, change, share)
  for axis = 0, 2 do advance:launch(config, value[axis], change[axis], dt, share) end
end

local step = mw.plan(function()
  local acceleration = mw.empty("f32", 3, count) -- allocated once, and kept alive by the plan
  advance_all(position, velocity, 0.5)
  attract:launch(config, position, acceleration)
  advance_all(velocity, acceleration, 1.0)
  advance_all(position, velocity, 0.5)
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
