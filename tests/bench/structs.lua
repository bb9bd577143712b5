-- Kernels on vectors and structs, described as in bench.kernels. Their twins have the same layouts.
--   flatten(...)  the arguments as a twin takes them, if one is a table
--   numbers       the type that a result is compared in, if it is not f32
local mw = require "moonwarp"
local sample = require "bench.sample".random

local structs = {}

local function define(name, kernel)
  kernel.name, kernel.float, kernel.numbers = name, "f32", kernel.numbers or "f32"
  kernel.extra = kernel.extra or function(n) return n end
  kernel.tolerance = kernel.tolerance or 1e-5
  structs[#structs + 1], structs[name] = kernel, kernel
end

-- Elements that are `floats` floats each, from 0 to 1.
local function elements(dtype, floats, seed, n)
  return sample("f32", seed, n * floats):reinterpret(dtype)
end

local STREAMED = {quick = 1000, sim = 16384, cpu = 1 << 20, gpu = 1 << 24}
local PAIRED = {quick = 100, sim = 512, cpu = 4096, gpu = 65536}

local Particle = mw.struct {{"pos", "vec3"}, {"vel", "vec3"}, {"bounces", "i32"}}

define("bounce", {
  fn = function(ps, world)
    local p = ps[mw.index()]
    p.vel = p.vel + world.gravity * world.dt
    p.pos = p.pos + p.vel * world.dt
    if p.pos.y < world.floor then
      p.pos.y, p.vel.y = world.floor, -0.5 * p.vel.y
      p.bounces = p.bounces + 1
    end
  end,
  sizes = STREAMED,
  setup = function(n)
    local ps = elements(Particle, 7, 1, n)
    return {over = ps}, {ps, {gravity = mw.vec3(0.1, -9.8, 0.2), dt = 0.01, floor = 0.25}}, ps
  end,
  flatten = function(ps, world)
    return ps, world.gravity.x, world.gravity.y, world.gravity.z, world.dt, world.floor
  end,
  outliers = 1e-4,
})

local function drift(dtype, floats)
  return {
    fn = function(pos, vel, dt)
      local i = mw.index()
      pos[i] = pos[i] + vel[i] * dt
    end,
    sizes = STREAMED,
    setup = function(n)
      local pos = elements(dtype, floats, 1, n)
      return {over = pos}, {pos, elements(dtype, floats, 2, n), 0.01}, pos
    end,
  }
end

define("drift2", drift("vec2", 2))
define("drift4", drift("vec4", 4))

define("attract", {
  fn = function(bodies, pull)
    local i = mw.index()
    local own, sum = bodies[i], mw.vec3(0.0)
    for j = 0, #bodies - 1 do
      local other = bodies[j]
      local d = mw.vec3(other.x - own.x, other.y - own.y, other.z - own.z)
      local inverse = mw.rsqrt(d:dot(d) + 0.01)
      sum = sum + d * (other.w * inverse * inverse * inverse)
    end
    pull[i] = sum
  end,
  sizes = PAIRED,
  setup = function(n)
    local pull = mw.zeros("vec3", n)
    return {over = pull}, {elements("vec4", 4, 1, n), pull}, pull
  end,
  tolerance = 1e-2,
})

local Body, TILE = mw.struct {{"pos", "vec3"}, {"mass", "f32"}}, 128

define("attract_tiled", {
  fn = function(bodies, pull)
    local tile, t, i = mw.shared(Body, TILE), mw.thread_idx_x(), mw.global_x()
    local own, sum = bodies[i], mw.vec3(0.0)
    for first = 0, #bodies - 1, TILE do
      tile[t] = bodies[first + t]
      mw.sync_threads()
      for k = 0, TILE - 1 do
        local d = tile[k].pos - own.pos
        local inverse = mw.rsqrt(d:dot(d) + 0.01)
        sum = sum + d * (tile[k].mass * inverse * inverse * inverse)
      end
      mw.sync_threads()
    end
    pull[i] = sum
  end,
  sizes = {quick = TILE, sim = 512, cpu = 4096, gpu = 65536},
  setup = function(n)
    local pull = mw.zeros("vec3", n)
    return {grid = n // TILE, block = TILE}, {elements(Body, 4, 1, n), pull}, pull
  end,
  tolerance = 1e-2,
})

local Cell = mw.struct {
  {"energy", "f64"}, {"flow", "vec2"}, {"rate", "f32"}, {"age", "i16"}, {"kind", "u8"},
  {"alive", "bool"},
}

local seed_cells = mw.kernel(function(cells, noise)
  local i = mw.index()
  local x = noise[i]
  cells[i] = {energy = x.x, flow = {x.y, x.z}, rate = x.w, age = i % 100, kind = i % 3,
    alive = x.y < 0.75}
end)

define("decay", {
  fn = function(cells, dt)
    local cell = cells[mw.index()]
    if not cell.alive then return end
    cell.energy = cell.energy - cell.rate * dt
    if cell.kind == 1 then cell.flow = cell.flow * 0.5 end
    cell.age = cell.age + 1
  end,
  sizes = STREAMED,
  setup = function(n)
    local cells = mw.zeros(Cell, n)
    seed_cells:launch({over = cells}, cells, elements("vec4", 4, 1, n))
    return {over = cells}, {cells, 0.0078125}, cells
  end,
  numbers = "i32",
  tolerance = 0,
})

local Point = mw.struct {{"strain", "mat3"}, {"rate", "mat3"}, {"volume", "f32"}}

define("deform", {
  fn = function(points, dt)
    local p = points[mw.index()]
    p.strain = p.strain + p.rate * p.strain * dt
    p.volume = p.strain:det()
  end,
  sizes = {quick = 1000, sim = 4096, cpu = 1 << 18, gpu = 1 << 22},
  setup = function(n)
    local points = elements(Point, 19, 1, n)
    return {over = points}, {points, 0.001}, points
  end,
})

define("smooth", {
  fn = function(from, to)
    local y, x = mw.index()
    local around = from[y + 1][x] + from[y + 1][x + 2] + from[y][x + 1] + from[y + 2][x + 1]
    to[y][x] = (from[y + 1][x + 1] + around) * 0.2
  end,
  sizes = {quick = 40, sim = 128, cpu = 1024, gpu = 4096},
  setup = function(n)
    local from, to = elements("vec3", 3, 1, (n + 2) * (n + 2)), mw.zeros("vec3", n, n)
    return {over = to, block = {32, 8}}, {from:reshape(n + 2, n + 2), to}, to
  end,
  extra = function(n) return n, n, n + 2 end,
})

return structs
