-- Maths on tables that stand for numbers, in kernels and on the host.
local mw = require "moonwarp"
local Pack = require "behaviour.pack"
local support = require "support"

-- Dual numbers, whose operators take only each other.
local Dual = {}
local function dual(x, slope) return setmetatable({x = x, slope = slope}, Dual) end
function Dual.__add(a, b) return dual(a.x + b.x, a.slope + b.slope) end
function Dual.__mul(a, b) return dual(a.x * b.x, a.x * b.slope + a.slope * b.x) end
function Dual.__unm(a) return dual(-a.x, -a.slope) end
function Dual.__lt(a, b) return a.x < b.x end
function Dual.__pow(a, n) return dual(a.x ^ n, n * a.x ^ (n - 1) * a.slope) end
function Dual.__tanh(a) return dual(mw.tanh(a.x), (1 - mw.tanh(a.x) ^ 2) * a.slope) end
function Dual.f32(a) return dual(mw.f32(a.x), mw.f32(a.slope)) end

local function adding(n) return function(self) return self.x + n end end
local function strict(_, key) error(key) end

local cases = Pack.new()

-- Declares a case that the host must pass too.
local function everywhere(name, fn, rows, tolerance)
  local whole_rows = table.move(rows, 1, #rows, 1, {})
  it(name .. ", on the host", function()
    for _, row in ipairs(whole_rows) do
      local got = {fn(table.unpack(row, 1, #row - 1))}
      for n, want in ipairs(row[#row]) do assert.are.near(want, got[n], tolerance or 0) end
    end
  end)
  cases:gives(name, fn, rows, tolerance)
end

describe("maths on a table", function()
  everywhere("finds a method in the table, its metatable or its __index", function(x)
    local class = {sin = adding(2), __sin = adding(9), __cos = adding(3), exp = adding(9),
      __index = {sin = adding(9), cos = adding(9), tan = adding(4), log = adding(9)}}
    local object = setmetatable({x = x, exp = adding(1)}, class)
    return mw.exp(object), mw.sin(object), mw.cos(object), mw.tan(object),
      mw.sqrt {x = x, sqrt = adding(5)},
      mw.erf(setmetatable({x = x}, {__erf = adding(6), __index = strict}))
  end, {{10, {11, 12, 13, 14, 15, 16}}})

  everywhere("takes a method that the table has on some paths", function(x)
    local object = setmetatable({x = x}, {sin = adding(1)})
    if x > 0 then object.sin = adding(2) end
    return mw.sin(object)
  end, {{10, {12}}, {-10, {-9}}})

  everywhere("gives the method every argument, and prefers it to an operator", function(x)
    local object = setmetatable({x = x, max = 0}, {__pow = adding(9), __lt = adding(9),
      __index = {pow = function(a, b) return a - b.x end}, max = function(a, b) return a.x * b end})
    return mw.pow(1, object), mw.max(object, 3)
  end, {{10, {-9, 30}}})

  everywhere("differentiates, with casts", function(x)
    local y = mw.tanh(mw.f32(dual(x, 1.0)))
    return y.x, y.slope
  end, {{0.5, {0.46211715726, 0.78644773297}}}, 1e-6)

  everywhere("falls back on operators", function(x, y)
    local a, b = dual(x, 1.0), dual(y, 10.0)
    return mw.pow(a, 2).slope, mw.min(a, b).slope, mw.max(a, b).slope, mw.abs(a).x,
      mw.fabs(a).slope, mw.fma(a, b, a).slope
  end, {{3.0, 2.0, {6.0, 10.0, 1.0, 3.0, 1.0, 33.0}}, {2.0, 2.0, {4.0, 1.0, 1.0, 2.0, 1.0, 23.0}},
    {-3.0, 2.0, {-6.0, 1.0, 10.0, 3.0, -1.0, -27.0}}})

  cases:same("is Lua's in math.min and math.max", function(x, y, z)
    return math.max(dual(x, 1), dual(y, 2), dual(z, 3)).slope, math.min(dual(x, 1)).x,
      math.min(dual(x, 1), dual(y, 2), dual(z, 3)).slope, math.max("a", "c", "b") == "c"
  end, Pack.product({1, 2}, {1, 2, 3}, {0, 2}))

  local names = {}
  for name, intrinsic in pairs(mw.intrinsics) do
    if intrinsic.group == "maths" or intrinsic.group == "cast" then names[#names + 1] = name end
  end
  local calls = {}
  for n, name in ipairs(names) do
    local class, intrinsic = {[name] = adding(n)}, mw[name]
    local count = select(2, intrinsic.params:gsub("%[.*", ""):gsub("%w+", ""))
    calls[n] = function(x)
      return intrinsic(table.unpack({setmetatable({x = x}, class), 0, 0}, 1, count))
    end
  end
  everywhere("works for every function and cast", function(x)
    local right = 0
    for n = mw.unroll(1), #calls do right = right + (calls[n](x) == x + n and 1 or 0) end
    return right
  end, {{7, {#names}}})

  local ordered = setmetatable({}, {__lt = Dual.__lt})
  local line = debug.getinfo(1, "l").currentline
  local MISSING = {
    {function() return mw.sin(dual(1, 0)) end, 1, "sin", ""},
    {function() return mw.i32 {} end, 1, "i32", ""},
    {function() return mw.max(1, {max = 2}) end, 2, "max", ", or __lt"},
    {function() return mw.abs(ordered) end, 1, "abs", ", or __lt and __unm"},
  }

  it("says which method to define", function()
    for n, case in ipairs(MISSING) do
      local fn, place, name, other = table.unpack(case)
      local where = "methods_spec.lua:" .. line + 1 + n
      local advice = ("; define the method '%s' for it%s"):format(name, other)
      support.raises(fn, where,
        ("argument %d of %s must be a number, not table"):format(place, name) .. advice)
      support.raises(function() mw.kernel(fn):launch {cover = 1} end, where,
        ("bad argument #%d to 'mw.%s' (number expected, got a table"):format(place, name), advice)
    end
  end)
end)

cases:declare("maths on a table")
