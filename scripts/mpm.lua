-- Two cubes of jelly are thrown at each other in a box, by the material point method with moving
-- least squares (MLS-MPM). The script checks that mass and momentum are conserved, and draws four
-- moments of the run. A file that ends in .npy gets the particles instead.
--   moonwarp scripts/mpm.lua [file.png [cells [steps]]]
local mw = require "moonwarp"
local vec3, mat3 = mw.vec3, mw.mat3

local path, cells = arg[1] or "mpm.png", math.tointeger(arg[2] or 32)
assert(cells and cells >= 4, "the cells along a side must be a whole number, at least 4")
local steps = assert(math.tointeger(arg[3] or 18 * cells), "the steps must be a whole number")

local Particle = mw.struct {
  {"position", "vec3"}, {"velocity", "vec3"}, {"color", "vec3"},
  {"F", "mat3"}, -- the deformation gradient
  {"C", "mat3"}, -- the velocity's gradient
}
local Node = mw.struct {{"momentum", "vec3"}, {"mass", "f32"}}

-- The box is the unit cube, and the grid goes on for a few nodes behind its walls. The jelly's
-- density is 1, so a particle's mass is its volume.
local MARGIN, YOUNG, POISSON = 2, 40, 0.3
local world = {
  cells = cells, spacing = 1 / cells, dt = 0.04 / cells, gravity = vec3(0, -9.8, 0),
  volume = (0.5 / cells) ^ 3,
  inverse_inertia = 4 * cells * cells, -- of the splines' weights
  mu = YOUNG / (2 * (1 + POISSON)), lambda = YOUNG * POISSON / ((1 + POISSON) * (1 - 2 * POISSON)),
}

local CUBES = {
  {center = vec3(0.25, 0.25, 0.45), tilt = mw.quat(vec3(1, 0, 1), 0.5),
    velocity = vec3(1.5, -2, 0), spin = vec3(0, 4, 0), color = vec3(0.95, 0.35, 0.2)},
  {center = vec3(0.7, 0.5, 0.55), tilt = mw.quat(vec3(0, 1, 2), -0.4),
    velocity = vec3(-1.5, -1, 0), spin = vec3(0, 0, 5), color = vec3(0.2, 0.6, 0.95)},
}

local place = mw.kernel(function(lattice, cube, w)
  local i, j, k = mw.index()
  local p, point = lattice[i][j][k], mw.f32(vec3(i, j, k))
  local offset = cube.tilt * ((point - (#lattice - 1) / 2) * 0.5 / w.cells)
  local squares = mw.i32(point * 4 / #lattice):dot(1)
  p.position, p.velocity = cube.center + offset, cube.velocity + cube.spin:cross(offset)
  p.color, p.F = cube.color * (squares % 2 == 0 and 1 or 0.7), mat3(1)
end, {name = "place", float = "f32"})

-- The quadratic B-spline, of a distance in cells.
local function spline(distance)
  return distance < 0.5 and 0.75 - distance ^ 2 or 0.5 * (1.5 - distance) ^ 2
end

-- Calls `visit` for each of the 27 nodes around a point, with its indices, its weight, and its
-- offset from the point.
local function each_node(position, w, visit)
  local point = position * w.cells + MARGIN
  local nearest = mw.i32(point + 0.5)
  for i = -1, 1 do
    for j = -1, 1 do
      for k = -1, 1 do
        local offset = nearest - point + vec3(i, j, k)
        local weights = mw.abs(offset):map(spline)
        visit(nearest + vec3(i, j, k), weights.x * weights.y * weights.z, offset * w.spacing)
      end
    end
  end
end

-- The Kirchhoff stress of a corotated solid, which resists all of F but its rotation.
local function stress(F, w)
  local U, sigma, V = F:svd()
  local J = sigma.x * sigma.y * sigma.z
  return (F - U * V:t()) * F:t() * 2 * w.mu + mat3(J * (J - 1) * w.lambda)
end

local to_grid = mw.kernel(function(particles, grid, w)
  local p = particles[mw.index()]
  p.F = p.F + p.C * p.F * w.dt
  local affine = p.C - stress(p.F, w) * w.dt * w.inverse_inertia
  local momentum, mass = grid:field "momentum", grid:field "mass"
  each_node(p.position, w, function(at, weight, offset)
    local share = weight * w.volume
    mw.atomic_add(momentum[at.x][at.y], at.z, (p.velocity + affine * offset) * share)
    mw.atomic_add(mass[at.x][at.y], at.z, share)
  end)
end, {name = "to_grid"})

-- The walls stop what moves into them, and have no friction. `pushed` sums their impulses.
local move_nodes = mw.kernel(function(grid, velocities, pushed, w)
  local i, j, k = mw.index()
  local node, at = grid[i][j][k], vec3(i, j, k) - MARGIN
  if node.mass == 0 then
    velocities[i][j][k] = vec3(0)
    return
  end
  local free = node.momentum / node.mass + w.gravity * w.dt
  local held = vec3(free)
  for axis = 0, 2 do
    if at[axis] <= 0 then held[axis] = mw.max(held[axis], 0) end
    if at[axis] >= w.cells then held[axis] = mw.min(held[axis], 0) end
  end
  if held ~= free then mw.atomic_add(pushed, 0, (held - free) * node.mass) end
  velocities[i][j][k] = held
end, {name = "move_nodes"})

local to_particles = mw.kernel(function(particles, velocities, w)
  local p = particles[mw.index()]
  local velocity, C = vec3(0), mat3(0)
  each_node(p.position, w, function(at, weight, offset)
    local share = velocities[at.x][at.y][at.z] * weight
    velocity, C = velocity + share, C + share:outer(offset)
  end)
  p.position = p.position + velocity * w.dt
  p.velocity, p.C = velocity, C * w.inverse_inertia
end, {name = "to_particles"})

-- Each particle is a ball. A pixel's key has its nearness above its colour, so the nearest wins.
local splat = mw.kernel(function(particles, keys, camera)
  local p, size = particles[mw.index()], #keys
  local seen = camera.turn * (p.position - camera.target) * (camera.zoom * size)
  local radius = camera.radius * camera.zoom * size
  local x, y = size / 2 + seen.x, size / 2 - seen.y
  for row = mw.max(mw.i32(y - radius), 0), mw.min(mw.i32(y + radius), size - 1) do
    for column = mw.max(mw.i32(x - radius), 0), mw.min(mw.i32(x + radius), size - 1) do
      local normal = vec3(column + 0.5 - x, y - row - 0.5, 0) / radius
      if normal:dot(normal) < 1 then
        normal.z = mw.sqrt(1 - normal:dot(normal))
        local rgb = mw.u8(p.color * mw.lerp(70, 255, mw.clamp(normal:dot(camera.light), 0, 1)))
        local nearness = mw.i32(16 * (2 * size + seen.z + radius * normal.z))
        mw.atomic_max(keys[row], column, nearness << 24 | rgb.x << 16 | rgb.y << 8 | rgb.z)
      end
    end
  end
end, {name = "splat", float = "f32"})

-- Where there is no particle, a pixel shows the floor or what is behind it.
local paint = mw.kernel(function(image, keys, camera)
  local row, column = mw.index()
  local key, back, size = keys[row][column], camera.turn:conj(), #keys
  local eye = camera.target + back * vec3(column / size - 0.5, 0.5 - row / size, 0) / camera.zoom
  local ray = back * vec3(0, 0, -1)
  local hit = eye - ray * (eye.y / ray.y)
  local is_floor = mw.min(hit.x, hit.z) > 0 and mw.max(hit.x, hit.z) < 1
  local color = key > 0 and mw.u8(vec3(key >> 16, key >> 8, key)) or vec3(is_floor and 205 or 245)
  color:store(image[row][column])
end, {name = "paint", float = "f32"})

local side, nodes = cells // 2, cells + 1 + 2 * MARGIN
local cubes = mw.zeros(Particle, #CUBES, side, side, side)
for n, cube in ipairs(CUBES) do place:launch({over = cubes[n - 1]}, cubes[n - 1], cube, world) end

local particles, pushed = cubes:reshape(-1), mw.zeros("vec3d", 1)
local grid, velocities = mw.zeros(Node, nodes, nodes, nodes), mw.empty("vec3", nodes, nodes, nodes)

local step = mw.plan(function()
  grid:fill(0)
  to_grid:launch({over = particles}, particles, grid, world)
  move_nodes:launch({over = grid}, grid, velocities, pushed, world)
  to_particles:launch({over = particles}, particles, velocities, world)
end)

local function momentum()
  local velocity = particles:field "velocity"
  local function total(part) return velocity:field(part):astype("f64"):sum() end
  return vec3(total "x", total "y", total "z") * world.volume
end

local FRAMES, SIZE = 4, 320
local camera = {
  turn = mw.quat(vec3(1, 0, 0), 0.4) * mw.quat(vec3(0, 1, 0), -0.3), target = vec3(0.5, 0.2, 0.5),
  zoom = 0.78, radius = 0.45 / cells, light = vec3(-0.4, 0.6, 0.7):normalize(),
}
local image = not path:find("%.npy$") and mw.empty("u8", SIZE, FRAMES * SIZE, 3)

local function draw(frame)
  local keys = mw.zeros("i64", SIZE, SIZE)
  splat:launch({over = particles}, particles, keys, camera)
  paint:launch({over = keys}, image:slice {{}, {frame * SIZE, SIZE}}, keys, camera)
end

local mass, before, seconds, done = #particles * world.volume, momentum(), 0, 0
for frame = 0, FRAMES - 1 do
  local due, start = steps * frame // (FRAMES - 1), mw.clock()
  step:run(due - done)
  mw.sync()
  seconds, done = seconds + mw.clock() - start, due
  if image then draw(frame) end
end

local expected = before + world.gravity * (mass * world.dt * steps) + pushed[0]
local on_grid = grid:field("mass"):astype("f64"):sum()
assert(steps == 0 or math.abs(on_grid - mass) < 1e-5 * mass, "mass is not conserved")
assert((momentum() - expected):length() < 1e-3 * mass, "momentum is not conserved")

if image then image:show() end
local result = image or particles
result:save(path)
print(("MLS-MPM, %d particles for %d steps: correct on %s, %.2f million particles/s, wrote %s")
  :format(#particles, steps, mw.device().name, #particles * steps / seconds / 1e6, path))
