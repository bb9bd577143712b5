-- Products of a sparse matrix and a vector, and the gather that is at their heart.
local mw = require "moonwarp"
local sample = require "bench.sample"

local ROW, LONG_ROW = 16, 80 -- entries in a row
local BAND = 2000 -- columns beside the diagonal that may have them

local function scattered(count, limit)
  return sample.integers(count, function(i) return i * 40503 % limit end)
end

local gather = {
  name = "gather",
  fn = function(x, at, y)
    local i = mw.global_x()
    if i < #y then y[i] = x[at[i]] end
  end,
  sizes = {quick = 100, sim = 4096, cpu = 1 << 21, gpu = 1 << 24},
  setup = function(n)
    local y = mw.zeros("f32", n)
    return {cover = n}, {sample.random("f32", 1, n), scattered(n, n), y}, y
  end,
}

-- Compressed rows, with a thread for each.
local csr = {
  name = "csr",
  fn = function(starts, columns, values, x, y)
    local i = mw.global_x()
    if i >= #y then return end
    local sum = 0
    for j = starts[i], starts[i + 1] - 1 do sum = sum + values[j] * x[columns[j]] end
    y[i] = sum
  end,
  sizes = {quick = 100, sim = 2048, cpu = 1 << 17, gpu = 1 << 20},
  setup = function(n)
    local starts, y = sample.integers(n + 1, function(i) return i * ROW end), mw.zeros("f32", n)
    local values, x = sample.random("f32", 1, n * ROW), sample.random("f32", 2, n)
    return {cover = n}, {starts, scattered(n * ROW, n), values, x, y}, y
  end,
  tolerance = 1e-5,
}

-- Longer rows of many lengths, with a warp for each.
local csr_warp = {
  name = "csr_warp",
  fn = function(starts, columns, values, x, y)
    local row, lane = mw.global_x() // 32, mw.lane_id()
    if row >= #y then return end
    local sum = 0
    for j = starts[row] + lane, starts[row + 1] - 1, 32 do
      sum = sum + values[j] * x[columns[j]]
    end
    local offset = 16
    while offset > 0 do
      sum = sum + mw.warp_shfl_down(sum, offset)
      offset = offset // 2
    end
    if lane == 0 then y[row] = sum end
  end,
  sizes = {quick = 10, sim = 250, cpu = 50000, gpu = 1 << 19},
  setup = function(n)
    local starts, count = sample.rows(n, LONG_ROW)
    local columns = sample.integers(count, function(j)
      return (j // LONG_ROW + sample.below(BAND, j, 1)) % n
    end)
    local values, x = sample.random("f32", 1, count), sample.random("f32", 2, n)
    local y = mw.zeros("f32", n)
    return {cover = 32 * n, block = 128}, {starts, columns, values, x, y}, y
  end,
  tolerance = 1e-5,
}

-- ELLPACK in doubles, as Fortran leaves it: columns count from 1, and 0 pads a short row.
local ell = {
  name = "ell",
  fn = function(columns, values, x, y)
    local row = mw.global_x()
    if row >= #y then return end
    local sum = 0
    for k = 0, #columns - 1 do
      local column = columns[k][row]
      if column > 0 then sum = sum + values[k][row] * x[column - 1] end
    end
    y[row] = sum
  end,
  sizes = {quick = 100, sim = 2000, cpu = 150000, gpu = 2000000},
  setup = function(n)
    local columns = sample.integers(ROW * n, function(j)
      local k, row = j // n, j % n
      if k >= ROW - sample.below(ROW // 2, row, 2) then return 0 end
      return (row + sample.below(BAND, j, 1)) % n + 1
    end)
    local values, x = sample.random("f64", 1, ROW, n), sample.random("f64", 2, n)
    local y = mw.zeros("f64", n)
    return {cover = n}, {columns:reshape(ROW, n), values, x, y}, y
  end,
  extra = function(n) return n, ROW end,
  tolerance = 1e-12,
}

return {gather, csr, csr_warp, ell}
