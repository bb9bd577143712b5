-- What a maths intrinsic does, by its name, with a table that has no method of that name but has
-- the metamethods that its row in src/compiler/intrinsics.def lists. Kernels and the host share it.

local function magnitude(x)
  local opposite = -x
  if x < opposite then return opposite end
  return x
end

-- Of two equal values these two give the first, as math.min and math.max do.
local function smaller(x, y)
  if y < x then return y end
  return x
end

local function larger(x, y)
  if x < y then return y end
  return x
end

return {
  abs = magnitude,
  fabs = magnitude,
  min = smaller,
  max = larger,
  pow = function(x, y) return x ^ y end,
  fma = function(x, y, z) return x * y + z end,
}
