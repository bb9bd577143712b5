-- What each operator on buffers does to one element, in the kernel language. src/fusion has decided
-- the types: a recipe converts the operands before one of these is called, and rounds its result.
local mw = require "moonwarp"
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
local unsigned = require "moonwarp.kernels.unsigned"

local M = {}

local function same(x) return x end

---The function that converts an element of one type to another, as the casts do.
---@param from moonwarp.Type
---@param to moonwarp.Type
---@return fun(x: any): any
function M.conversion(from, to)
  local cast = mw[to]
  if from == to then return same end
  local from_u64 = from == "u64" and unsigned.casts[mw[dtypes[to].part]]
  return from_u64 and function(x) return cast(from_u64(x)) end or cast
end

-- Half of the dividend is not negative, and twice its quotient is at most one short.
local function divide_unsigned(a, b)
  if b < 0 then return math.ult(a, b) and 0 or 1 end
  local quotient = (a >> 1) // b << 1
  return math.ult(a - quotient * b, b) and quotient or quotient + 1
end

local function both(a, b) return a and b end

local function either(a, b) return a or b end

local function differ(a, b) return a ~= b end

local for_any = {
  astype = same,
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  mul = function(a, b) return a * b end,
  div = function(a, b) return a / b end,
  idiv = function(a, b) return a // b end,
  mod = function(a, b) return a % b end,
  pow = function(a, b) return a ^ b end,
  unm = function(a) return -a end,
  band = function(a, b) return a & b end,
  bor = function(a, b) return a | b end,
  bxor = function(a, b) return a ~ b end,
  bnot = function(a) return ~a end,
  shl = function(a, b) return a << b end,
  shr = function(a, b) return a >> b end,
  eq = function(a, b) return a == b end,
  ne = differ,
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  gt = function(a, b) return a > b end,
  ge = function(a, b) return a >= b end,
  where = function(condition, a, b)
    if condition then return a end
    return b
  end,
}

-- The `lua` device computes in doubles, where a sum can round to a tie between two f32 and then go
-- the wrong way. The product is exact there, so the sum's error is known. If there is any, the sum
-- takes the odd one of the doubles around the true value, which is never such a tie.
local function fma_f32(a, b, c)
  local is_in_doubles = mw.f32(1) + 0x1p-30 ~= 1
  if not is_in_doubles then return mw.fma(a, b, c) end
  local product = a * b
  local sum = product + c
  local from_c = sum - product
  local lost = (product - (sum - from_c)) + (c - from_c)
  if lost == 0 or lost ~= lost then return sum end
  local towards_zero = mw.float_bits64(sum) - ((lost < 0) ~= (sum < 0) and 1 or 0)
  return mw.f32(mw.bits_float64(towards_zero | 1))
end

local function float_operators(cast, fma)
  return {
    fma = fma,
    -- The exponent is an argument, so the compiler cannot know that it is the usual one.
    pow = function(a, b)
      if b == 2 then return a * a end
      return a ^ b
    end,
    -- The cast is for the `lua` device, whose quotient is a double.
    idiv = function(a, b) return mw.floor(cast(a / b)) end,
  }
end

-- Complex values are tables, so `==` finds one equal to itself even if a part is NaN.
local complex_operators = {
  eq = function(a, b) return a.re == b.re and a.im == b.im end,
  ne = function(a, b) return a.re ~= b.re or a.im ~= b.im end,
}

local for_type = {
  bool = {
    add = either, mul = both, band = both, bor = either, bxor = differ, min = both, max = either,
    abs = same, bnot = function(a) return not a end,
  },
  u64 = {
    idiv = divide_unsigned, min = unsigned.smaller, max = unsigned.larger, abs = same,
    mod = function(a, b) return a - divide_unsigned(a, b) * b end,
  },
  f32 = float_operators(mw.f32, fma_f32),
  f64 = float_operators(mw.f64, mw.fma),
  c64 = complex_operators,
  c128 = complex_operators,
}

local COMPARISONS = {eq = true, ne = true, lt = true, le = true, gt = true, ge = true}

-- A u64 that looks negative is above every other type's values. Otherwise, or if both are such,
-- the signed order is right.
local function exactly(compare, a_is_u64, b_is_u64)
  local if_above, if_below = compare(1, 0), compare(0, 1)
  return function(a, b)
    local a_is_large, b_is_large = a_is_u64 and a < 0, b_is_u64 and b < 0
    if a_is_large == b_is_large then return compare(a, b) end
    if a_is_large then return if_above end
    return if_below
  end
end

---The function for an operator whose operands, of the given types, have been converted to `work`.
---@param name string
---@param work moonwarp.Type
---@param types moonwarp.Type[]
---@return function
function M.find(name, work, types)
  local operator = for_type[work] and for_type[work][name] or for_any[name] or mw[name]
  if COMPARISONS[name] and work == "i64" and (types[1] == "u64" or types[2] == "u64") then
    return exactly(operator, types[1] == "u64", types[2] == "u64")
  end
  return operator
end

return M
