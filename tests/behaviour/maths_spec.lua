-- The value of each maths and cast intrinsic, in kernels and on the host.
local mw = require "moonwarp"
local Pack = require "behaviour.pack"

local MAX, MIN, INF, NAN = math.maxinteger, math.mininteger, math.huge, 0 / 0
local f32 = mw.f32

local exact, near, single = Pack.new(), Pack.new(), Pack.new()

exact:gives("abs and fabs", function(n, x)
  return mw.abs(n), mw.fabs(n), mw.abs(x), mw.fabs(x)
end, {
  {-3, -2.5, {3, 3.0, 2.5, 2.5}}, {MIN, -0.0, {MIN, 2 ^ 63, 0.0, 0.0}},
  {7, -INF, {7, 7.0, INF, INF}},
})

local function roundings(x) return mw.floor(x), mw.ceil(x), mw.round(x) end
local function rounded()
  return {
    {2.5, {2.0, 3.0, 3.0}}, {-2.5, {-3.0, -2.0, -3.0}}, {0.5, {0.0, 1.0, 1.0}},
    {-0.25, {-1.0, -0.0, -0.0}}, {0.5 - 2 ^ -25, {0.0, 1.0, 0.0}},
    {2 ^ 80, {2 ^ 80, 2 ^ 80, 2 ^ 80}},
    {2 ^ 23 + 1, {2 ^ 23 + 1, 2 ^ 23 + 1, 2 ^ 23 + 1}}, {NAN, {NAN, NAN, NAN}},
  }
end
exact:gives("floor, ceil and round of f64", roundings, rounded())
exact:gives("floor, ceil and round of f32", function(x) return roundings(f32(x)) end, rounded())
exact:gives("floor, ceil and round of an integer", roundings, {{3, {3.0, 3.0, 3.0}}})

local function extremes(x, y) return mw.min(x, y), mw.max(x, y) end
local function float_extremes()
  return {
    {1.0, 2.0, {1.0, 2.0}}, {INF, -INF, {-INF, INF}}, {NAN, 2.0, {2.0, 2.0}},
    {2.0, NAN, {2.0, 2.0}}, {NAN, NAN, {NAN, NAN}}, {0.0, -0.0, {-0.0, 0.0}},
    {-0.0, 0.0, {-0.0, 0.0}},
  }
end
exact:gives("min and max of f64", extremes, float_extremes())
exact:gives("min and max of f32", function(x, y) return extremes(f32(x), f32(y)) end,
  float_extremes())
exact:gives("min and max of integers", extremes, {{MAX, MAX - 1, {MAX - 1, MAX}}, {-1, 1, {-1, 1}}})
exact:gives("min and max of an integer and a float", extremes, {{1, 2.5, {1.0, 2.5}}})
exact:gives("fma rounds once",
  function(x, y) return mw.fma(x, x, -1), mw.fma(f32(y), f32(y), -1) end,
  {{1 + 2 ^ -30, 1 + 2 ^ -12, {2 ^ -29 + 2 ^ -60, 2 ^ -11 + 2 ^ -24}}})
exact:gives("sqrt", function(x, n) return mw.sqrt(x), mw.sqrt(n) end,
  {{2.0, 9, {1.4142135623730951, 3.0}}, {-1.0, 0, {NAN, 0.0}}})
exact:gives("popcount and clz",
  function(n) return mw.popcount(n), mw.clz(n), mw.popcount64(n), mw.clz64(n) end, {
    {0, {0, 32, 0, 64}}, {1, {1, 31, 1, 63}}, {-1, {32, 0, 64, 0}}, {0xf00000000, {0, 32, 4, 28}},
    {0x100ff00, {9, 7, 9, 39}},
  })
exact:gives("float_bits and float_bits64",
  function(x) return mw.float_bits(x), mw.float_bits64(x) end,
  {{1.0, {0x3f800000, 0x3ff0 << 48}}, {-0.0, {0x80000000, MIN}},
    {0.1, {0x3dcccccd, 0x3fb999999999999a}}})
exact:gives("bits_float and bits_float64",
  function(n) return mw.bits_float(n), mw.bits_float64(n) end,
  {{0x40000000bf800000, {-1.0, 2 + 0xbf800000 * 2 ^ -51}}, {1, {2 ^ -149, 5e-324}}})

local function casts(x)
  return mw.i8(x), mw.u8(x), mw.i16(x), mw.u16(x), mw.i32(x), mw.u32(x), mw.i64(x), mw.u64(x)
end
exact:gives("integer casts wrap an integer", casts, {
  {-1, {-1, 255, -1, 65535, -1, 0xffffffff, -1, -1}},
  {0x180008080, {-128, 128, -32640, 32896, -0x7fff7f80, 0x80008080, 0x180008080, 0x180008080}},
})
exact:gives("integer casts truncate an f64, saturating", casts, {
  {2.9, {2, 2, 2, 2, 2, 2, 2, 2}}, {-2.9, {-2, 0, -2, 0, -2, 0, -2, 0}},
  {NAN, {0, 0, 0, 0, 0, 0, 0, 0}},
  {INF, {127, 255, 32767, 65535, 0x7fffffff, 0xffffffff, MAX, -1}},
  {2 ^ 63, {127, 255, 32767, 65535, 0x7fffffff, 0xffffffff, MAX, MIN}},
  {-1e30, {-128, 0, -32768, 0, -0x80000000, 0, MIN, 0}},
})
exact:same("integer casts of an f32 are those of its value", function(x) return casts(f32(x)) end,
  Pack.product {200.5, -200.5, 2 ^ 31, 2 ^ 32, 2 ^ 63, 2 ^ 64, -INF, NAN})
exact:gives("float casts round to nearest even",
  function(x) return mw.f16(x), mw.bf16(x), f32(x), mw.f64(x) end, {
    {0.1, {0.0999755859375, 0.10009765625, 0.10000000149011612, 0.1}},
    {2049.0, {2048.0, 2048.0, 2049.0, 2049.0}}, {65520.0, {INF, 65536.0, 65520.0, 65520.0}},
    {-1.5 * 2 ^ -24, {-2 ^ -23, -1.5 * 2 ^ -24, -1.5 * 2 ^ -24, -1.5 * 2 ^ -24}},
    {1e300, {INF, INF, INF, 1e300}}, {NAN, {NAN, NAN, NAN, NAN}},
  })
exact:gives("float casts of an integer", function(n) return mw.f16(n), f32(n), mw.f64(n) end, {
  {2051, {2052.0, 2051.0, 2051.0}},
  {(1 << 60) + (1 << 36) + 1, {INF, 2 ^ 60 + 2 ^ 37, 2 ^ 60 + 2 ^ 36}},
})
exact:declare("maths intrinsics")

local function functions(x)
  return mw.sqrt(x), mw.rsqrt(x), mw.sin(x), mw.cos(x), mw.tan(x), mw.exp(x), mw.log(x),
    mw.pow(x, 2.5), mw.tanh(x), mw.erf(x)
end

local erf = {[0.5] = 0.5204998778130465, [2] = 0.9953222650189527}

local function references(x)
  return x ^ 0.5, x ^ -0.5, math.sin(x), math.cos(x), math.tan(x), math.exp(x), math.log(x),
    x ^ 2.5, 1 - 2 / (math.exp(2 * x) + 1), erf[x]
end

near:same("of f64", functions, {{0.5}, {2.0}}, references, 1e-15)
near:same("of f32", function(x) return functions(f32(x)) end, {{0.5}, {2.0}}, references, 5e-7)
near:declare("sqrt, rsqrt, sin, cos, tan, exp, log, pow, tanh and erf")

single:gives("of an f32 is an f32", function(x)
  local a, b, c, d = mw.sqrt(f32(x)), mw.exp(f32(x)), math.sqrt(f32(x)), f32(x) ^ 0.3
  return a == mw.f64(f32(a)), b == mw.f64(f32(b)), c == mw.f64(f32(c)), d == mw.f64(f32(d))
end, {{2.0, {true, true, true, true}}})
single:declare("a function", Pack.compiled)

local fast = Pack.new {fast_math = true, exact = false}
fast:same("stays near", function(x) return functions(f32(x)) end, {{0.5}, {2.0}}, references, 1e-4)
fast:declare("fast_math", Pack.compiled)
