-- Data for benchmarks, on the current device. It is the same at every call.
local mw = require "moonwarp"

local sample = {}

local PERIOD = 65521

-- Floats from 0 to 1, or bytes. They repeat after a prime count, by copies on the device.
function sample.random(dtype, seed, ...)
  local count, parts = 1, {}
  for _, length in ipairs {...} do count = count * length end
  for i = 1, math.min(count, PERIOD) do
    seed = seed * 6364136223846793005 + 1442695040888963407
    parts[i] = dtype == "u8" and seed >> 56 or (seed >> 40) / 2^24
  end
  local all, filled = mw.empty(dtype, count), #parts
  all:slice(0, filled):copy(mw.buffer(dtype, parts))
  while filled < count do
    local more = math.min(filled, count - filled)
    all:slice(filled, more):copy(all:slice(0, more))
    filled = filled + more
  end
  return all:reshape(...)
end

-- An i32 buffer whose element i is element(i).
function sample.integers(count, element)
  return sample.computed("i32", count, element)
end

-- A buffer whose element i is element(i). A long one is filled by a kernel, which calls `element`.
function sample.computed(dtype, count, element)
  if count > PERIOD then
    local all = mw.empty(dtype, count)
    mw.kernel(function(out)
      local i = mw.index()
      out[i] = element(i)
    end, {name = "sample"}):launch({over = all}, all)
    return all
  end
  local numbers = {}
  for i = 1, count do numbers[i] = element(i - 1) end
  return mw.buffer(dtype, numbers)
end

-- A number below `limit` that looks random, and depends only on the arguments.
function sample.below(limit, i, seed)
  local bits = (i + (seed << 40) + 1) * 6364136223846793005
  return ((bits ~ bits >> 29) * 1442695040888963407 >> 33) % limit
end

-- Where a row starts, among rows of 1 to 2 * mean - 1 entries. n rows have under (n + 1) * mean.
function sample.row_start(row, mean)
  return row == 0 and 0 or row * mean + sample.below(mean, row, 0)
end

-- The row that has entry j, among those.
function sample.row_of(j, mean)
  local row = j // mean
  return j < sample.row_start(row, mean) and row - 1 or row
end

-- The n + 1 starts of n such rows, and the number of their entries.
function sample.rows(n, mean)
  local starts = sample.integers(n + 1, function(row) return sample.row_start(row, mean) end)
  return starts, sample.row_start(n, mean)
end

return sample
