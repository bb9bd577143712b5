-- The singular value decomposition of a mat2 or a mat3, in the kernel language, for f32 and f64.
--
-- One-sided Jacobi turns pairs of the matrix's columns until all are at right angles, which gives
-- B = M V. The columns are sorted by length, and Givens rotations then make B triangular, and so
-- diagonal: Ut B = S. U and V are products of rotations, so they are rotations whatever M's rank,
-- and a reflection shows as a negative last value. Mt M is never formed, since its rounding would
-- cost a small value half of its digits.
local mw = require "moonwarp"

local alike = require("moonwarp.operands").alike
local abs, max, sqrt, rsqrt, unroll = mw.fabs, mw.max, mw.sqrt, mw.rsqrt, mw.unroll

-- Convergence is quadratic, and takes about 4 sweeps in f32 and 5 in f64. This only bounds the time
-- spent on rounding errors.
local MOST_TURNS = 36

-- The largest element is brought between STEP and its square, where the squares of f32 cannot
-- overflow, and those of far smaller elements do not vanish. A power of two rounds nothing.
local STEP = 0x1p30

---@return moonwarp.Vector, moonwarp.Vector
local function turn(a, b, cosine, sine) return a * cosine + b * sine, b * cosine - a * sine end

---@param one number 1, in the matrix's precision.
---@return table # the matrix, times `factor` to the power `steps`
---@return number factor
---@return integer steps
local function rescale(m, size, one)
  local tops = max(max(abs(m.x), abs(m.y)), abs(size == 2 and m.y or m.z))
  local largest = max(max(tops.x, tops.y), tops:at(size - 1))
  local factor, steps = largest < STEP and one * STEP or one / STEP, 0
  while (largest > 0 and largest < STEP) or (largest > STEP * STEP and largest < math.huge) do
    m, largest, steps = m * factor, largest * factor, steps + 1
  end
  return m, factor, steps
end

-- In these, `b` and `v` are lists of the columns of B and V.

-- The loop holds one rotation, of the first two columns, and moves all of them round by a place
-- after each. That is an even permutation of three, so V stays a rotation.
local function make_orthogonal(b, v, size, one)
  local epsilon = one + 0x1p-30 == one and one * 0x1p-23 or one * 0x1p-52
  local pairs_of_columns, passed = size == 2 and 1 or 3, 0
  for _ = 1, MOST_TURNS do
    local first, second, overlap = b[1]:dot(b[1]), b[2]:dot(b[2]), b[1]:dot(b[2])
    passed = passed + 1
    if abs(overlap) > epsilon * (first + second) then
      local cotangent = (first - second) / (2 * overlap) -- of twice the angle
      local tangent = 1 / (abs(cotangent) + sqrt(1 + cotangent * cotangent))
      local cosine = rsqrt(1 + tangent * tangent)
      local sine = (cotangent < 0 and -tangent or tangent) * cosine
      b[1], b[2] = turn(b[1], b[2], cosine, sine)
      v[1], v[2] = turn(v[1], v[2], cosine, sine)
      passed = 0
    end
    if size == 3 then b[1], b[2], b[3], v[1], v[2], v[3] = b[2], b[3], b[1], v[2], v[3], v[1] end
    if passed == pairs_of_columns then break end
  end
end

-- A swap also negates a column, which makes it a quarter turn.
local function sort(b, v, size)
  for i = unroll(1), size - 1 do
    for j = unroll(i + 1), size do
      if b[i]:dot(b[i]) < b[j]:dot(b[j]) then b[i], b[j], v[i], v[j] = b[j], -b[i], v[j], -v[i] end
    end
  end
end

-- The cosine and sine of the turn that takes (x, y) to (r, 0), where r is not negative.
local function direction(x, y)
  local larger = max(abs(x), abs(y))
  if larger == 0 then x, larger = x + 1, larger + 1 end
  x, y = x / larger, y / larger
  local scale = rsqrt(x * x + y * y)
  return x * scale, y * scale
end

-- Here `r` and `u` are lists of the rows of Ut B and Ut.
local function make_triangular(r, u, size)
  for i = unroll(1), size - 1 do
    for j = unroll(i + 1), size do
      local cosine, sine = direction(r[i]:at(i - 1), r[j]:at(i - 1))
      r[i], r[j] = turn(r[i], r[j], cosine, sine)
      u[i], u[j] = turn(u[i], u[j], cosine, sine)
    end
  end
end

---@return any[]
local function rows_of(m, size) return {m.x, m.y, size > 2 and m.z or nil} end

---@param m table A matrix of floats of one precision.
---@param matrix function Its constructor.
---@param size integer
---@return table U, moonwarp.Vector sigma, table V
return function(m, matrix, size)
  local one, zero = alike(1, 0, m.x.x)
  local function identity()
    return rows_of(matrix(1):map(function(x) return zero + x end), size)
  end
  local scaled, factor, steps = rescale(m, size, one)
  local b, v = rows_of(scaled:t(), size), identity()
  make_orthogonal(b, v, size, one)
  sort(b, v, size)
  local r, u = rows_of(matrix(table.unpack(b, 1, size)):t(), size), identity()
  make_triangular(r, u, size)

  -- Rounding may leave values that are equal, or negligible, just out of order.
  local sigma = r[1]
  for i = unroll(1), size - 1 do
    local value, bound = r[i + 1]:at(i), sigma:at(i - 1)
    sigma:set(i, math.max(math.min(value, bound), -bound))
  end
  for _ = 1, steps do sigma = sigma / factor end
  return matrix(table.unpack(u, 1, size)):t(), sigma, matrix(table.unpack(v, 1, size)):t()
end
