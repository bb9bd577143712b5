-- Data for benchmarks, on the current device. It is the same at every call.
local mw = require "moonwarp"

local sample = {}

-- Floats from 0 to 1, or bytes. They repeat after a prime count.
function sample.random(dtype, seed, ...)
  local count, parts = 1, {}
  for _, length in ipairs {...} do count = count * length end
  for i = 1, math.min(count, 65521) do
    seed = seed * 6364136223846793005 + 1442695040888963407
    parts[i] = dtype == "u8" and string.char(seed >> 56) or ("f"):pack((seed >> 40) / 2^24)
  end
  local bytes = table.concat(parts):rep((count - 1) // #parts + 1):sub(1, count * #parts[1])
  return mw.from_bytes(dtype, bytes):reshape(...)
end

-- An i32 buffer whose element i is element(i).
function sample.integers(count, element)
  local numbers = {}
  for i = 1, count do numbers[i] = element(i - 1) end
  return mw.buffer("i32", numbers)
end

return sample
