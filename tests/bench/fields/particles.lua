-- Particles in a cube of cells, which has n of them along each side.
local mw = require "moonwarp"
local sample = require "bench.sample"

local IN_CELL, SPACING = 4, 0.5 -- particles on average; a cell's side

local function count_of(n) return sample.row_start(n * n * n, IN_CELL) end

-- In the order of their cells.
local function positions(n)
  return sample.computed("f32", 3 * count_of(n), function(i)
    local cell, axis = sample.row_of(i // 3, IN_CELL), i % 3
    local along = cell // (axis == 0 and 1 or axis == 1 and n or n * n) % n
    return mw.f64(along + sample.below(1024, i, 1) / 1024) * SPACING
  end):reshape(count_of(n), 3)
end

-- Cloud in cell: each particle shares its mass among the 8 nearest points of a periodic grid.
local deposit = {
  name = "deposit",
  fn = function(pos, mass, grid, spacing)
    local p, n = mw.global_x(), #grid
    if p >= #pos then return end
    local x, y, z = pos[p][0] / spacing, pos[p][1] / spacing, pos[p][2] / spacing
    local i, j, k = math.floor(x), math.floor(y), math.floor(z)
    local fx, fy, fz, m = x - i, y - j, z - k, mass[p]
    for dk = 0, 1 do
      for dj = 0, 1 do
        for di = 0, 1 do
          local share = (di == 0 and 1 - fx or fx) * (dj == 0 and 1 - fy or fy)
            * (dk == 0 and 1 - fz or fz)
          mw.atomic_add(grid[(k + dk) % n][(j + dj) % n], (i + di) % n, m * share)
        end
      end
    end
  end,
  sizes = {quick = 3, sim = 9, cpu = 30, gpu = 128},
  setup = function(n)
    local mass, grid = sample.random("f32", 1, count_of(n)), mw.zeros("f32", n, n, n)
    return {cover = #mass}, {positions(n), mass, grid, SPACING}, grid
  end,
  extra = function(n) return count_of(n), n end,
  tolerance = 1e-5,
}

-- The smoothed density at each particle, from those in its own cell and the 26 around it.
local density = {
  name = "density",
  fn = function(pos, starts, out, radius, n)
    local p = mw.global_x()
    if p >= #pos then return end
    local x, y, z = pos[p][0], pos[p][1], pos[p][2]
    local cx, cy, cz = math.floor(x / radius), math.floor(y / radius), math.floor(z / radius)
    local sum = 0
    for k = math.max(cz - 1, 0), math.min(cz + 1, n - 1) do
      for j = math.max(cy - 1, 0), math.min(cy + 1, n - 1) do
        for i = math.max(cx - 1, 0), math.min(cx + 1, n - 1) do
          local cell = (k * n + j) * n + i
          for q = starts[cell], starts[cell + 1] - 1 do
            local dx, dy, dz = pos[q][0] - x, pos[q][1] - y, pos[q][2] - z
            local gap = radius * radius - (dx * dx + dy * dy + dz * dz)
            if gap > 0 then sum = sum + gap * gap * gap end
          end
        end
      end
    end
    out[p] = sum
  end,
  sizes = {quick = 3, sim = 6, cpu = 15, gpu = 80},
  setup = function(n)
    local starts, count = sample.rows(n * n * n, IN_CELL)
    local out = mw.zeros("f32", count)
    return {cover = count}, {positions(n), starts, out, SPACING, n}, out
  end,
  extra = count_of,
  tolerance = 1e-6,
}

return {deposit, density}
