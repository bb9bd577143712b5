-- Moves the particles of particles.c. Change it while that runs.
local mw = require "moonwarp"

local gravity, bounce = 1.0, 0.95

local move = mw.kernel(function(particles, dt)
  local i = mw.global_x()
  if i >= #particles then return end
  local p = particles[i] -- x, y, vx, vy
  p[3] = p[3] - gravity * dt
  for axis = 0, 1 do
    local place = p[axis] + p[axis + 2] * dt
    if place < 0 or place > 1 then p[axis + 2] = -bounce * p[axis + 2] end
    p[axis] = mw.min(mw.max(place, 0), 1)
  end
end, {float = "f32"})

local M = {}

---@param particles any  An f32 buffer with a row for each particle.
---@param dt number
function M.step(particles, dt)
  move:launch({cover = #particles}, particles, dt)
end

return M
