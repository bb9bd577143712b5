-- Lua's integers, floats and math library in kernels, and the rules for f32.
local mw = require "moonwarp"
local Pack = require "behaviour.pack"
local support = require "support"

-- A global would be read through busted's environment, which changes for each test.
local math = math
local product = Pack.product
local MAX, MIN, INF, NAN = math.maxinteger, math.mininteger, math.huge, 0 / 0

local divisors = {1, -1, 2, -2, 3, 7, -9, 63, 64, -64, 65, 1 << 31, 1 << 32, (1 << 53) + 1, MAX,
  MIN}
local integers = {0, table.unpack(divisors)}
local floats = {0.0, -0.0, 0.5, -0.5, 2.0, -2.5, 0.1, 1e300, 5e-324, 2 ^ 53, 2 ^ 63, -2 ^ 63, INF,
  -INF, NAN}

local function compare(a, b) return a < b, a <= b, a > b, a >= b, a == b, a ~= b end
local function arithmetic(a, b) return a + b, a - b, a * b, a / b, a // b, a % b, -a end

local lua = Pack.new()

lua:same("integers wrap, and // and % round down", arithmetic, product(integers, divisors))
lua:same("floats follow IEEE 754, and // and % round down", arithmetic, product(floats, floats))
lua:same("an integer meeting a float becomes one", arithmetic, product(integers, floats))
lua:same("bitwise operators have 64 bits, and shifts are logical, of any size or sign",
  function(a, b) return a & b, a | b, a ~ b, ~a, a << b, a >> b end, product(integers, integers))
lua:same("constant divisors and shifts round as variable ones do",
  function(a) return a // 4, a % 8, a // -3, a % -3, a // -1, a % -1, a >> 1, a << 63, a >> -2 end,
  product(integers))
lua:same("integers compare", compare, product(integers, integers))
lua:same("floats compare, NaN as unordered", compare, product(floats, floats))
lua:same("an integer and a float compare exactly", compare, product(integers, floats))
lua:same("a float and an integer compare exactly", compare, product(floats, integers))
lua:same("a negated comparison is not its opposite for NaN",
  function(a, b) return not (a < b), not (a >= b) end, product(floats, floats)) -- luacheck: ignore
lua:gives("// and % of negative numbers, from buffers",
  function(a, b, c) return a // 4, b % 8, c % 2 end, {{-9, -1, -0.5, {-3, 7, 1.5}}})
lua:gives("// and % of negative numbers, as constants", function()
  local a, b, c = -9, -1, -0.5
  return a // 4, b % 8, c % 2
end, {{{-3, 7, 1.5}}})
lua:gives("/ and ^ give floats", function(a, b) return a / b, a ^ 2 end, {{6, 3, {2.0, 36.0}}})
lua:gives("a whole float is a bitwise operand", function(x) return x | 1 end, {{4.0, {5}}})
lua:gives("0 is true", function(a, x) return a and 1 or 2, not x end, {{0, 0.0, {1, false}}})
lua:same("booleans equal only booleans",
  function(p, q, a) return p == q, p ~= q, p == a, not p, p and q, p or q end,
  product({true, false}, {true, false}, {0, 1}))
lua:same("math.abs, min, max, ult and fmod of integers",
  function(a, b)
    return math.abs(a), math.min(a, b), math.max(a, b, 5), math.ult(a, b), math.fmod(a, b)
  end, product(integers, divisors))
lua:same("math.min and max keep their first operand beside a NaN",
  function(x, y) return math.abs(x), math.min(x, y), math.max(x, y), math.fmod(x, y) end,
  product(floats, floats))
lua:same("math.floor and ceil give integers",
  function(x, a) return math.floor(x), math.ceil(x), math.floor(a), math.ceil(a) end,
  product({-0.0, 0.5, -0.5, 2.0, -2.5, 2 ^ 53, -2 ^ 63, 1e18}, {3, MAX}))
lua:same("math.modf gives an integer and a float", function(x, a)
  local whole, fraction = math.modf(x)
  return whole, fraction, math.modf(a)
end, product({0.0, -0.0, 0.5, -0.5, 2.0, -2.0, -2.5, 2 ^ 53, -2 ^ 63}, {-3}))
lua:same("a choice between a number and zero keeps the sign of zero", function(x)
  local single = mw.f32(x)
  return math.min(0.0, x), math.max(-0.0, x), math.max(0.0, x), x >= 0 and x or 0.0,
    x <= 0 and x or -0.0, single < 0 and single or 0.0
end, product {0.0, -0.0, 2.0, -2.0, NAN})
lua:same("a negated fma keeps the sign of zero", function(x, y)
  return -mw.fma(x, y, -6.0), -mw.fma(mw.f32(x), mw.f32(y), mw.f32(-6))
end, {{2.0, 3.0}, {2.0, 4.0}})
lua:same("a float that has been an integer is never -0.0",
  function(x) return math.ceil(x) * 1.0, mw.i32(x) * 1.0, mw.i64(mw.f32(x)) * mw.f32(1) end,
  product {-0.5, -0.0})
lua:same("math.tointeger gives nil for a fraction", function(x) return math.tointeger(x) end,
  product {2.0, 2.5, -0.0, 2 ^ 63, NAN})
lua:same("math.sqrt, rad and deg", function(x) return math.sqrt(x), math.rad(x), math.deg(x) end,
  product(floats))
lua:same("math's constants and math.type", function(a, x)
  return math.pi, math.huge, math.maxinteger, math.mininteger, math.type(a) == "integer",
    math.type(x) == "float", math.tointeger(a)
end, {{1, 1.0}})
lua:declare("Lua's numbers")

-- Each has a kernel to itself, where no other choice shares its number or its test.
support.each_device({cubins = true}, function()
  for name, choose in pairs {
    narrowed = function(x) return mw.f32(x[0] < 0 and x[0] or 0.0) end,
    widened = function(x) return mw.f32(x[0]) < 0 and mw.f64(mw.f32(x[0])) or 0.0 end,
    negated = function(x) return x[0] > 0 and -x[0] or 0.0 end,
  } do
    it("a choice between zero and a number keeps the sign of zero when that is " .. name, function()
      local kernel = mw.kernel(function(x) x[1] = 1 / choose(x) end, {exact = true})
      for _, zero in ipairs {0.0, -0.0} do
        local x = mw.buffer("f64", {zero, 0})
        kernel:launch({grid = 1, block = 1}, x)
        assert.are.equal(INF, x[1])
      end
    end)
  end
end)

local library = Pack.new()
library:same("math's transcendental functions and ^ are within a few ulps", function(x, y)
  return math.sin(x), math.cos(x), math.tan(x), math.asin(x), math.acos(x), math.atan(x),
    math.atan(x, y), math.exp(x), math.log(y), math.log(y, 2), math.log(y, 7), y ^ x
end, product({-0.9, 0.25, 1.0}, {0.5, 3.0, 1e10}), nil, 1e-15)
library:declare("Lua's numbers")

local f32 = mw.f32
local rounding = Pack.new()

rounding:same("a literal or an integer takes the type of the f32 that it meets",
  function(x, n) return f32(x) * 0.1, f32(x) + n, n / f32(x) end,
  product({3.0, 0.7}, {1, 16777217}),
  function(x, n) return f32(f32(x) * f32(0.1)), f32(f32(x) + f32(n)), f32(f32(n) / f32(x)) end)
rounding:same("f32 with f64 is f64", function(x) return f32(x) * x, f32(x) * mw.f64(0.1) end,
  {{0.7}})
rounding:same("numbers that meet no typed float are doubles", function(n) return n / 3 + 0.1 end,
  {{1}})
rounding:gives("a sum that starts at 0 takes the type of its terms", function(x, n)
  local sum = 0
  for _ = 1, n do sum = sum + f32(x) end
  return sum
end, {{0.1, 3, {f32(f32(f32(0.1) * 2) + f32(0.1))}}, {0.1, 0, {0.0}}})
rounding:gives("types flow forward only", function(n, x)
  local third = n / 3
  return third, third * f32(x)
end, {{1, 1.0, {1 / 3, f32(1 / 3)}}})
rounding:gives("an integer joined with a float becomes a float",
  function(p) return p and 1 or 2.5 end, {{true, {1.0}}, {false, {2.5}}})
rounding:gives("a literal joined with an f32 is rounded to one",
  function(p, x) return p and 0.1 or f32(x) end, {{true, 1.0, {f32(0.1)}}})
rounding:gives("an f32 compares with a literal in f32",
  function(x) return f32(x) == 0.1, f32(x) > 0.1 end, {{0.1, {true, false}}})
rounding:gives("f16 and bf16 compute as f32",
  function(x) return mw.f16(x) + 0.0001, mw.bf16(x) + 0.0001 end,
  {{1.0, {f32(1 + f32(0.0001)), f32(1 + f32(0.0001))}}})
rounding:same("// and % of f32 round down",
  function(x, y) return f32(x) // f32(y), f32(x) % f32(y) end,
  product({5.5, -5.5, -0.5}, {2.0, -2.0, INF}))
rounding:gives("exact keeps a product and a sum apart",
  function(x) return x * x - 1 end, {{1 + 2 ^ -30, {2 ^ -29}}})
rounding:declare("f32", Pack.compiled)

local narrow = Pack.new {float = "f32"}
narrow:gives("makes untyped floats f32, and leaves f64 alone",
  function(n, x) return n / 3, x / 3 end, {{1, 1.0, {f32(1 / 3), 1 / 3}}})
narrow:declare('float = "f32"', Pack.compiled)

describe("buffer elements", function()
  local scale = mw.kernel(function(x) x[0] = x[0] * 0.1 + 1 end, {exact = true})

  it("of f32 cause no f64 arithmetic", function()
    support.need_nvrtc()
    assert.is_nil(scale:ptx("sm_90", mw.zeros("f32", 1)):find("%.f64"))
    assert.is_not_nil(scale:ptx("sm_90", mw.zeros("f64", 1)):find("%.f64"))
  end)

  support.each_device({cubins = true}, function()
    it("of f64 keep every digit of a literal", function()
      local x = mw.buffer("f64", {3})
      scale:launch({cover = 1, block = 1}, x)
      assert.are.equal(3 * 0.1 + 1, x[0])
    end)

    it("load as Lua numbers, and keep the low bits or round once when stored", function()
      local types = {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"}
      local stored = {-0x79, 0x87, -0x6979, 0x9687, -0x4b5a6979, 0xb4a59687,
        0xf0e1d2c3b4a59687, 0xf0e1d2c3b4a59687}
      local cells = {}
      for n, dtype in ipairs(types) do cells[n] = mw.zeros(dtype, 1) end
      local halves = {mw.zeros("f16", 1), mw.zeros("bf16", 1), mw.zeros("f32", 1)}
      local ints, reals = mw.zeros("i64", 8), mw.zeros("f64", 3)
      mw.kernel(function(n, x)
        for k = mw.unroll(1), #cells do
          cells[k][0] = n
          ints[k - 1] = cells[k][0]
        end
        for k = mw.unroll(1), #halves do
          halves[k][0] = x
          reals[k - 1] = halves[k][0]
        end
      end):launch({grid = 1, block = 1}, 0xf0e1d2c3b4a59687, 1 + 2 ^ -8 + 2 ^ -11 + 2 ^ -30)
      assert.are.same(stored, ints:totable())
      for n, cell in ipairs(cells) do assert.are.equal(stored[n], cell[0]) end
      assert.are.same({1 + 2 ^ -8 + 2 ^ -10, 1 + 2 ^ -7, 1 + 2 ^ -8 + 2 ^ -11}, reals:totable())
    end)
  end)
end)
