-- The kernels that are measured, in order and by name. Each has a twin in twins/NAME.cu.
--   fn         the Lua kernel
--   sizes      a problem size for `quick` runs, `sim`, `cpu` and a `gpu`
--   setup(n)   fresh data on the current device: the config, the arguments, and the result buffer
--   extra(n)   the sizes that the twin takes after those arguments
--   tolerance  for bench.verify
local mw = require "moonwarp"
local sample = require "bench.sample".random

local kernels = {}

local function define(name, kernel)
  kernel.name = name
  kernels[#kernels + 1], kernels[name] = kernel, kernel
end

local function once(n) return n end
local function twice(n) return n, n end

define("saxpy", {
  fn = function(a, x, y)
    local i = mw.global_x()
    if i < #y then y[i] = a * x[i] + y[i] end
  end,
  sizes = {quick = 1000, sim = 16384, cpu = 1 << 22, gpu = 1 << 26},
  setup = function(n)
    local y = sample("f32", 2, n)
    return {cover = n}, {2.5, sample("f32", 1, n), y}, y
  end,
  extra = once,
  tolerance = 1e-6,
})

local THREADS = 256

define("reduce", {
  fn = function(x, sums)
    local partial = mw.shared("f32", THREADS)
    local t, i = mw.thread_idx_x(), mw.global_x()
    partial[t] = i < #x and x[i] or 0
    mw.sync_threads()
    local half = THREADS // 2
    while half > 0 do
      if t < half then partial[t] = partial[t] + partial[t + half] end
      mw.sync_threads()
      half = half // 2
    end
    if t == 0 then sums[mw.block_idx_x()] = partial[0] end
  end,
  barriers = true,
  sizes = {quick = 1000, sim = 16384, cpu = 1 << 22, gpu = 1 << 26},
  setup = function(n)
    local sums = mw.zeros("f32", (n + THREADS - 1) // THREADS)
    return {grid = #sums, block = THREADS}, {sample("f32", 1, n), sums}, sums
  end,
  extra = once,
  tolerance = 1e-5,
})

define("stencil", {
  fn = function(from, to)
    local x, y = mw.global_x(), mw.global_y()
    if x >= 1 and y >= 1 and x < from:dim(1) - 1 and y < from:dim(0) - 1 then
      local around = from[y][x - 1] + from[y][x + 1] + from[y - 1][x] + from[y + 1][x]
      to[y][x] = 0.2 * (from[y][x] + around)
    end
  end,
  sizes = {quick = 40, sim = 128, cpu = 2048, gpu = 8192},
  setup = function(n)
    local to = mw.zeros("f32", n, n)
    return {cover = {n, n}, block = {32, 8}}, {sample("f32", 1, n, n), to}, to
  end,
  extra = twice,
  tolerance = 1e-6,
})

local SIDE, ROWS = 32, 8

define("transpose", {
  fn = function(from, to)
    local tile = mw.shared("f32", SIDE, SIDE + 1)
    local tx, ty = mw.thread_idx_x(), mw.thread_idx_y()
    local left, top = mw.block_idx_x() * SIDE, mw.block_idx_y() * SIDE
    for j = 0, SIDE - 1, ROWS do
      local x, y = left + tx, top + ty + j
      if x < from:dim(1) and y < from:dim(0) then tile[ty + j][tx] = from[y][x] end
    end
    mw.sync_threads()
    for j = 0, SIDE - 1, ROWS do
      local x, y = top + tx, left + ty + j
      if x < to:dim(1) and y < to:dim(0) then to[y][x] = tile[tx][ty + j] end
    end
  end,
  barriers = true,
  sizes = {quick = 40, sim = 128, cpu = 2048, gpu = 8192},
  setup = function(n)
    local to, tiles = mw.zeros("f32", n, n), (n + SIDE - 1) // SIDE
    return {grid = {tiles, tiles}, block = {SIDE, ROWS}}, {sample("f32", 1, n, n), to}, to
  end,
  extra = twice,
  tolerance = 0,
})

local TILE = 16

local function product(fn, barriers)
  return {
    fn = fn,
    barriers = barriers,
    sizes = {quick = 20, sim = 128, cpu = 512, gpu = 4096},
    setup = function(n)
      local a, b, c = sample("f32", 1, n, n), sample("f32", 2, n, n), mw.zeros("f32", n, n)
      return {cover = {n, n}, block = {TILE, TILE}}, {a, b, c}, c
    end,
    extra = function(n) return n, n, n end,
    tolerance = 1e-4,
  }
end

define("matmul_tiled", product(function(a, b, c)
  local tile_a, tile_b = mw.shared("f32", TILE, TILE), mw.shared("f32", TILE, TILE)
  local tx, ty = mw.thread_idx_x(), mw.thread_idx_y()
  local col, row = mw.global_x(), mw.global_y()
  local rows, cols, inner = #a, b:dim(1), a:dim(1)
  local sum = 0
  for first = 0, inner - 1, TILE do
    tile_a[ty][tx] = row < rows and first + tx < inner and a[row][first + tx] or 0
    tile_b[ty][tx] = col < cols and first + ty < inner and b[first + ty][col] or 0
    mw.sync_threads()
    for k = 0, TILE - 1 do sum = sum + tile_a[ty][k] * tile_b[k][tx] end
    mw.sync_threads()
  end
  if row < rows and col < cols then c[row][col] = sum end
end, true))

define("matmul_naive", product(function(a, b, c)
  local col, row = mw.global_x(), mw.global_y()
  if row < #c and col < c:dim(1) then
    local sum = 0
    for k = 0, a:dim(1) - 1 do sum = sum + a[row][k] * b[k][col] end
    c[row][col] = sum
  end
end))

local BINS = 256

define("histogram", {
  fn = function(bytes, counts)
    local own = mw.shared("u32", BINS)
    local t = mw.thread_idx_x()
    own[t] = 0
    mw.sync_threads()
    for i = mw.global_x(), #bytes - 1, mw.grid_dim_x() * mw.block_dim_x() do
      mw.atomic_add(own, bytes[i], 1)
    end
    mw.sync_threads()
    mw.atomic_add(counts, t, own[t])
  end,
  barriers = true,
  sizes = {quick = 1000, sim = 65536, cpu = 1 << 23, gpu = 1 << 28},
  setup = function(n)
    local counts = mw.zeros("u32", BINS)
    local blocks = math.min((n - 1) // (64 * BINS) + 1, 4096)
    return {grid = blocks, block = BINS}, {sample("u8", 1, n), counts}, counts
  end,
  extra = once,
  tolerance = 0,
})

define("mandelbrot", {
  fn = function(image, limit)
    local x, y = mw.global_x(), mw.global_y()
    local width, height = image:dim(1), image:dim(0)
    if x >= width or y >= height then return end
    local cr, ci = mw.f32(x) / width * 3 - 2, mw.f32(y) / height * 2 - 1
    local zr, zi, n = 0, 0, 0
    while n < limit and zr * zr + zi * zi <= 4 do
      zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
      n = n + 1
    end
    image[y][x] = n
  end,
  sizes = {quick = 24, sim = 64, cpu = 1024, gpu = 8192},
  setup = function(n)
    local image = mw.zeros("i32", n, n)
    return {cover = {n, n}, block = {32, 8}}, {image, 256}, image
  end,
  extra = twice,
  tolerance = 0,
  outliers = 0.005, -- the share of points near the edge whose count hangs on fused rounding
})

define("nbody", {
  fn = function(bodies, pull)
    local i = mw.global_x()
    if i >= #pull then return end
    local x, y, z = mw.load_vector(bodies, 4 * i)
    local ax, ay, az = 0, 0, 0
    for j = 0, #bodies // 4 - 1 do
      local other_x, other_y, other_z, mass = mw.load_vector(bodies, 4 * j)
      local dx, dy, dz = other_x - x, other_y - y, other_z - z
      local inverse = mw.rsqrt(dx * dx + dy * dy + dz * dz + 0.01)
      local weight = mass * inverse * inverse * inverse
      ax, ay, az = ax + dx * weight, ay + dy * weight, az + dz * weight
    end
    pull[i][0], pull[i][1], pull[i][2] = ax, ay, az
  end,
  sizes = {quick = 50, sim = 256, cpu = 4096, gpu = 65536},
  setup = function(n)
    local pull = mw.zeros("f32", n, 3)
    return {cover = n}, {sample("f32", 1, 4 * n), pull}, pull
  end,
  extra = once,
  tolerance = 2e-3,
})

return kernels
