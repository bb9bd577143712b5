-- y = a * x + y on 2^24 floats, checked element by element.
--   moonwarp scripts/saxpy.lua [length]
local mw = require "moonwarp"
local report = dofile((arg[0]:match(".*/") or "") .. "report.lua")

local saxpy = mw.kernel(function(a, x, y)
  local i = mw.index()
  y[i] = a * x[i] + y[i]
end, {name = "saxpy"})

-- The inputs repeat with a prime period, so the host makes and checks them as repeated strings.
local PERIOD = 4099
local n = assert(math.tointeger(arg[1] or 1 << 24), "the length must be a whole number")

local function repeating(value_at)
  local packed = {}
  for i = 0, PERIOD - 1 do packed[i + 1] = string.pack("f", value_at(i)) end
  local period = table.concat(packed)
  return period:rep(n // PERIOD) .. period:sub(1, 4 * (n % PERIOD))
end

local x = mw.from_bytes("f32", repeating(function(i) return i end))
local y = mw.from_bytes("f32", repeating(function(i) return i % 7 end))
saxpy:launch({over = y}, 2.5, x, y)
assert(y:bytes() == repeating(function(i) return 2.5 * i + i % 7 end), "saxpy is wrong")

report(("saxpy, %d floats"):format(n), 3 * 4 * n / 1e9, "GB/s", saxpy, {over = y}, 2.5, x, y)
