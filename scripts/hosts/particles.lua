-- Moves the particles of particles.c. Change it while that runs.
local mw = require "moonwarp"

local gravity, bounce = 1.0, 0.95

-- A particle has the fields that the host has described: `pos` and `vel`.
local move = mw.kernel(function(particles, settings)
  local p = particles[mw.index()]
  local dt, box = settings.dt, settings.box
  p.vel.y = p.vel.y - gravity * dt
  local place = p.pos + p.vel * dt
  if place.x < 0 or place.x > box.x then p.vel.x = -bounce * p.vel.x end
  if place.y < 0 or place.y > box.y then p.vel.y = -bounce * p.vel.y end
  p.pos = place:max(0):min(box)
end, {float = "f32"})

-- The host calls what the script returns.
local M = {}

---@param particles moonwarp.Buffer
---@param settings {dt: number, box: moonwarp.Vector}
function M.step(particles, settings)
  move:launch({over = particles}, particles, settings)
end

return M
