-- The operators and methods of complex numbers, for kernels and the host alike. The class is the
-- metatable that mw.complex gives. A value keeps its parts in `_re` and `_im`, and shows them as
-- `re` and `im`, so that an assignment to either can be refused.
--
-- All of this is in the kernel language, and must be right in f32 and f64 alike, so every constant
-- is within the range of f32. In a kernel, an error that has a level is raised when it is compiled.
local mw = require "moonwarp"
local native = require "moonwarp.complex_class"

local class, buffer_class = native.class, native.buffer_class
local complex, abs, sqrt, exp, sin, cos = mw.complex, mw.fabs, mw.sqrt, mw.exp, mw.sin, mw.cos
local HUGE, LN2 = math.huge, math.log(2)
local MOST_MULTIPLIED = 100 -- a whole power below this is taken by multiplying

---@class moonwarp.ComplexParts
---@field _re number
---@field _im number

---@param v number|moonwarp.ComplexParts
---@return number, number
local function parts(v)
  if type(v) == "number" then return v, 0.0 end
  return v._re, v._im
end

-- `x` as a float, and as precise as `other` if that is more.
local function in_precision_of(x, other) return complex(x, other).re end

local function add(a, b)
  local x, y = parts(a)
  local u, v = parts(b)
  return complex(x + u, y + v)
end

local function subtract(a, b)
  local x, y = parts(a)
  local u, v = parts(b)
  return complex(x - u, y - v)
end

local function multiply(a, b)
  if type(a) == "number" then return complex(a * b._re, a * b._im) end
  if type(b) == "number" then return complex(a._re * b, a._im * b) end
  return complex(a._re * b._re - a._im * b._im, a._re * b._im + a._im * b._re)
end

-- Smith's method: dividing through by the divisor's larger part squares neither.
local function divide(a, b)
  if type(b) == "number" then return complex(a._re / b, a._im / b) end
  if type(a) == "number" then a = complex(in_precision_of(a, b._re), 0) end
  local x, y, u, v = a._re, a._im, b._re, b._im
  if abs(u) < abs(v) then x, y, u, v = y, -x, v, -u end
  local shrink = mw.max(abs(u), mw.max(abs(x), abs(y))) > 0x1p100 and 0.5 or 1 -- for the sums
  x, y, u, v = x * shrink, y * shrink, u * shrink, v * shrink
  local ratio = v / (u == 0 and 1 or u)
  local scale = u + v * ratio
  return complex((x + y * ratio) / scale, (y - x * ratio) / scale)
end

---@return number, number # the larger magnitude, and the smaller as a fraction of it
local function proportions(x, y)
  x, y = abs(x), abs(y)
  local larger, smaller = mw.max(x, y), x < y and x or y
  if x ~= x then smaller = x end
  local ratio = smaller / (larger == 0 and 1 or larger)
  return larger, larger == HUGE and 0 or ratio
end

local function hypot(x, y)
  local sum = x * x + y * y
  if sum > 0x1p-100 and sum < 0x1p126 then return sqrt(sum) end
  local larger, ratio = proportions(x, y)
  return larger * sqrt(1 + ratio * ratio)
end

-- log(1 + x). The quotient makes up for what the sum rounded away.
local function log1p(x)
  local sum = 1 + x
  if sum == 1 then return x end
  return mw.log(sum) * (x / (sum - 1))
end

-- factor * cosh(x), which may be in range when cosh(x) is not.
local function times_cosh(factor, x)
  if factor == 0 then return factor end
  local root, half = exp(abs(x) * 0.5), factor * 0.5
  return half * root * root + half / (root * root)
end

local unary = {}

function unary.conj(z) return complex(z._re, -z._im) end
function unary.abs(z) return hypot(z._re, z._im) end
function unary.arg(z) return math.atan(z._im, z._re) end

-- The root's larger part comes from a sum, and its smaller from a quotient, so nothing cancels.
-- The sign of a zero `im` chooses the side of the cut.
function unary.sqrt(z)
  local x, y = z._re, z._im
  local is_small = mw.max(abs(x), abs(y)) < 1
  local scale, unscale = is_small and 0x1p60 or 0.25, is_small and 0x1p-30 or 2
  local u = abs(x) * scale
  local larger = sqrt((u + hypot(u, y * scale)) * 0.5) * unscale
  local smaller = y / (larger == 0 and 1 or larger) * 0.5
  if abs(y) == HUGE then x, larger, smaller = 0, HUGE, y end
  local signed = y + 1 / y < 0 and -larger or larger
  return complex(x < 0 and abs(smaller) or larger, x < 0 and signed or smaller)
end

function unary.rsqrt(z) return divide(1, unary.sqrt(z)) end

-- The value of magnitude raise(x) at the angle y.
local function from_polar(raise, x, y)
  local size, rest = raise(x), 1
  if y == 0 then return complex(size, y) end
  if size == HUGE then
    size = raise(x * 0.5)
    rest = size
  end
  return complex(cos(y) * size * rest, sin(y) * size * rest)
end

function unary.exp(z) return from_polar(exp, z._re, z._im) end
function unary.exp2(z) return from_polar(mw.exp2, z._re, z._im * LN2) end

function unary.log(z)
  local larger, ratio = proportions(z._re, z._im)
  return complex(mw.log(larger) + log1p(ratio * ratio) * 0.5, unary.arg(z))
end

function unary.log2(z)
  local larger, ratio = proportions(z._re, z._im)
  return complex(mw.log2(larger) + log1p(ratio * ratio) * (0.5 / LN2), unary.arg(z) * (1 / LN2))
end

function unary.sin(z)
  local x, y = z._re, z._im
  return complex(times_cosh(sin(x), y), times_cosh(cos(x) * mw.tanh(y), y))
end

function unary.cos(z)
  local x, y = z._re, z._im
  return complex(times_cosh(cos(x), y), times_cosh(-sin(x) * mw.tanh(y), y))
end

-- By the addition formula, (a + ib) / (1 + iab), where a is tanh(x) and b is tan(y).
function unary.tanh(z)
  local a, b, small = mw.tanh(z._re), mw.tan(z._im), exp(-2 * abs(z._re))
  local sech_squared, below = 4 * small / ((1 + small) * (1 + small)), 1 + (a * b) * (a * b)
  return complex(a * (1 + b * b) / below, b * sech_squared / below)
end

function unary.tan(z)
  local turned = unary.tanh(complex(-z._im, z._re))
  return complex(turned.im, -turned.re)
end

-- By squaring, for a count from 1 up. No factor is 1, which would make NaN of an infinity.
local function repeat_product(z, count)
  if count == 2 then return multiply(z, z) end
  if count == 3 then return multiply(z, multiply(z, z)) end
  while count & 1 == 0 do z, count = multiply(z, z), count >> 1 end
  local product = z
  while count > 1 do
    z, count = multiply(z, z), count >> 1
    if count & 1 == 1 then product = multiply(product, z) end
  end
  return product
end

local function power(a, b)
  local x, y = parts(a)
  local u, v = parts(b)
  local z = complex(in_precision_of(x, u), y)
  local whole = mw.i32(u)
  if v == 0 and whole == u and math.abs(whole) < MOST_MULTIPLIED then
    if whole == 0 then return complex(1, 0) end
    return repeat_product(whole < 0 and divide(1, z) or z, math.abs(whole))
  end
  if x == 0 and y == 0 then
    local part = u > 0 and 0.0 or 0 / 0
    return complex(part, part)
  end
  return unary.exp(multiply(b, unary.log(z)))
end

local methods = {}

-- What getmetatable gives. A restricted script must not reach the class, to give it a finalizer.
local face = {__name = "moonwarp.complex", __methods = methods, __fields = {"re", "im"}}

local function is_operand(v) return type(v) == "number" or getmetatable(v) == face end

local operators = {add = add, sub = subtract, mul = multiply, div = divide, pow = power}

for name, operation in pairs(operators) do
  class["__" .. name] = function(a, b)
    if is_operand(a) and is_operand(b) then return operation(a, b) end
    if getmetatable(a) ~= buffer_class and getmetatable(b) ~= buffer_class then
      error("a complex value combines with a complex value or a number", 2)
    end
    return require("moonwarp.fusion").operate(name, a, b)
  end
end

-- Each method has a parameter for the first argument too many, which costs less than `...`.
for name, operation in pairs(unary) do
  local misuse = ("call it on a complex value and with no arguments, as in z:%s()"):format(name)
  methods[name] = function(z, extra)
    if getmetatable(z) ~= face or extra ~= nil then error(misuse, 2) end
    return operation(z)
  end
end

function methods.pow(a, b, extra)
  if not is_operand(a) or not is_operand(b) or extra ~= nil then
    error("pow takes two operands, each a complex value or a number", 2)
  end
  return power(a, b)
end

function class.__index(z, key)
  if key == "re" then return z._re end
  if key == "im" then return z._im end
  return methods[key]
end

function class.__newindex()
  error("a complex value cannot be changed; make another, as in z[i] = mw.complex(1, z[i].im)", 2)
end

function class.__unm(z) return complex(-z._re, -z._im) end

function class.__eq(a, b)
  return getmetatable(a) == getmetatable(b) and a._re == b._re and a._im == b._im
end

function class.__tostring(z) return ("complex(%s, %s)"):format(z._re, z._im) end

face.__tostring, class.__metatable = class.__tostring, face
class.__name = face.__name

return face
