-- Kernels whose indices come from their data, so that the host cannot decide their checks. They
-- have the form of those in kernels.lua, and no targets.
local mw = require "moonwarp"
local sample = require "bench.sample"

local ROW = 16 -- entries in a row of the sparse matrix

local function once(n) return n end

local function scattered(count, limit)
  return sample.integers(count, function(i) return i * 40503 % limit end)
end

return {
  {
    name = "gather",
    fn = function(x, at, y)
      local i = mw.global_x()
      if i < #y then y[i] = x[at[i]] end
    end,
    sizes = {quick = 100, sim = 4096, gpu = 1 << 24},
    setup = function(n)
      local y = mw.zeros("f32", n)
      return {cover = n}, {sample.random("f32", 1, n), scattered(n, n), y}, y
    end,
    extra = once,
    tolerance = 0,
  },
  {
    name = "sparse",
    fn = function(starts, columns, values, x, y)
      local i = mw.global_x()
      if i >= #y then return end
      local sum = 0
      for j = starts[i], starts[i + 1] - 1 do sum = sum + values[j] * x[columns[j]] end
      y[i] = sum
    end,
    sizes = {quick = 100, sim = 2048, gpu = 1 << 20},
    setup = function(n)
      local starts, y = sample.integers(n + 1, function(i) return i * ROW end), mw.zeros("f32", n)
      local values, x = sample.random("f32", 1, n * ROW), sample.random("f32", 2, n)
      return {cover = n}, {starts, scattered(n * ROW, n), values, x, y}, y
    end,
    extra = once,
    tolerance = 1e-5,
  },
  {
    name = "search",
    fn = function(sorted, wanted, found)
      local i = mw.global_x()
      if i >= #found then return end
      local low, high, key = 0, #sorted, wanted[i]
      while low < high do
        local middle = (low + high) // 2
        if sorted[middle] < key then low = middle + 1 else high = middle end
      end
      found[i] = low
    end,
    sizes = {quick = 100, sim = 2048, gpu = 1 << 22},
    setup = function(n)
      local sorted, found = sample.integers(n, function(i) return 2 * i end), mw.zeros("i32", n)
      return {cover = n}, {sorted, scattered(n, 2 * n), found}, found
    end,
    extra = once,
    tolerance = 0,
  },
}
