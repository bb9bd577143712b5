-- Divisions, shifts and conversions have a cheap form for each target and each range of operands.
-- This runs those forms at their edges, against Lua itself, and shows that they are chosen.
local mw = require "moonwarp"
local support = require "support"

local function around(...)
  local list = {}
  for _, n in ipairs {...} do table.move({n - 1, n, n + 1}, 1, 3, #list + 1, list) end
  return list
end

local INTEGERS = around(0, 7, -7, 32, -32, 64, -64, 255, 49 * 1000003, 1 << 31, -(1 << 31),
  1 << 32, 3 << 52, math.maxinteger, 0x7fffffff * 0xfffffffb)
local FLOATS = {
  0, -0.0, 0.5, -0.5, 1e-40, -1e-40, 2.5, -2.5, 7, 255.5, 256, 65536, -129, -32769, 2 ^ 29, -2 ^ 29,
  2 ^ 30, 1.5 * 2 ^ 30, 2 ^ 31, -2 ^ 31, 2 ^ 32, -2 ^ 32, 3 ^ 30, -3 ^ 30, 2 ^ 63 - 2 ^ 39, -2 ^ 63,
}
local UNFIT = {2 ^ 63, -2 ^ 64, math.huge, -math.huge, 0 / 0}

-- Runs `fn` on each pair of an element of `xs` and one of `ys`, and compares with Lua's results.
local function agrees(fn, xs, ys)
  local width = select("#", fn(xs[0], ys[0], #ys))
  local out = mw.zeros("i64", #ys, #xs, width)
  mw.kernel(function(x, y, results)
    local i, j = mw.global_x(), mw.global_y()
    if i >= #x or j >= #y then return end
    local made = {fn(x[i], y[j], #y)}
    for r = mw.unroll(1), width do results[j][i][r - 1] = made[r] end
  end):launch({cover = {#xs, #ys}, block = {32, 1}}, xs, ys, out)
  local got, x, y = out:totable(), xs:totable(), ys:totable()
  for j = 1, #y do
    for i = 1, #x do
      assert.are.same({fn(x[i], y[j], #y)}, got[j][i], ("of %s and %s"):format(x[i], y[j]))
    end
  end
end

local function divisions(a, b)
  local i, u, signed, size = mw.i32(a), mw.u32(a), mw.i32(b), mw.u32(b)
  if signed == 0 then return 0, 0, 0, 0, 0, 0, 0, 0, 0 end
  local small = math.max(size >> 2, 1)
  return mw.i32(i // signed), i % signed, u // math.max(size, 1), u % math.max(size, 1),
    i // small, i % small, a // small, a % math.max(size, 1), a % 1000003
end

local function shifts(a, b)
  local i, u, size = mw.i32(a), mw.u32(a), mw.u32(b)
  return mw.i32(i << b), mw.u32(u >> b), mw.u32(a << size), u >> size, mw.i32(i >> size),
    a << size, a >> size, mw.i32(i >> 5)
end

local function floors(x, y, n)
  local k, up = math.floor(x), math.ceil(y)
  local function clamp(at) return math.min(math.max(at, 0), n - 1) end
  return clamp(k), clamp(k - 1), clamp(up + 1), k % n, (k - 1) % n, (up + 2 + n) % n, k & 255,
    k - 3 < n and 1 or 0, mw.float_bits(mw.f32(k))
end

local function casts(x)
  return mw.i8(x), mw.u8(x), mw.i16(x), mw.u16(x), mw.i32(x), mw.u32(x), mw.i32(mw.floor(x)),
    mw.u8(mw.f64(x)), mw.i32(mw.min(mw.max(x, -3), 3))
end

support.each_device({"cpu", "sim"}, function()
  it("divides and shifts as Lua does", function()
    local numbers = mw.buffer("i64", INTEGERS)
    agrees(divisions, numbers, numbers)
    agrees(shifts, numbers, numbers)
  end)

  for _, dtype in ipairs {"f32", "f64"} do
    it("rounds any " .. dtype .. " that fits an integer", function()
      agrees(floors, mw.buffer(dtype, FLOATS), mw.buffer(dtype, FLOATS))
    end)
  end

  it("saturates in casts", function()
    local all = table.move(UNFIT, 1, #UNFIT, #FLOATS + 1, {table.unpack(FLOATS)})
    agrees(casts, mw.buffer("f32", all), mw.zeros("f32", 1))
  end)

  it("takes the fraction of a float", function()
    agrees(function(x) return mw.float_bits(mw.f32(x % 1)) end, mw.buffer("f32", FLOATS),
      mw.zeros("f32", 1))
  end)

  it("tells a float that does not fit from an index that is out of bounds", function()
    local kernel, t = mw.kernel(function(x, t) t[math.floor(x[0])] = 1 end), mw.zeros("i32", 3)
    local function run(x)
      kernel:launch({grid = 1, block = 1}, mw.buffer("f32", {x}), t)
      mw.sync()
    end
    for _, x in ipairs(UNFIT) do
      support.raises(function() run(x) end, "number has no integer representation")
    end
    for _, x in ipairs {-0.5, 3, 2 ^ 40, -2 ^ 63} do
      support.raises(function() run(x) end, ("index %d out of bounds"):format(math.floor(x)))
    end
    run(2.5)
    assert.are.same({0, 0, 1}, t:totable())
  end)
end)

describe("the code for a GPU", function()
  local function body(fn, ...)
    return (mw.kernel(fn):source({cover = 4}, ...):match('extern "C".*'))
  end
  local floats, integers = mw.zeros("f32", 4), mw.zeros("i32", 4)

  it("has no check and no i64 where a test bounds the float", function()
    local code = body(function(x)
      local bins, v = mw.shared("f32", 256), x[0]
      if v >= 0 and v < 1 then bins[math.floor(v * 256)] = 1 end
    end, floats)
    assert.is_nil(code:find("mw_fault") or code:find("long long"), code)
  end)

  it("divides and shifts loaded i32s in 32 bits", function()
    local code = body(function(a) a[0] = a[1] % #a + (a[2] >> 3) + a[3] // 7 end, integers)
    assert.is_nil(code:find("long long"), code)
  end)

  it("floors a quotient of integers without doubles", function()
    local code = body(function(a, n)
      a[0] = math.floor(a[1] / n) + math.ceil(#a / 3)
    end, integers, 3)
    assert.is_nil(code:find("double") or code:find("long long"), code)
  end)

  it("keeps 32 bits in a hash's middle bits and in its probes", function()
    local code = body(function(a, n)
      a[0] = (a[1] * 1103515245 + 12345) >> 16 & 0x7fff
      a[1] = (mw.u32(a[2]) + n) % #a
    end, integers, 3)
    assert.is_nil(code:find("long long"), code)
  end)

  it("clamps a ceiling whose check is left from an unused one of the same float", function()
    local code = body(function(x, a)
      local v = x[0]
      local _ = math.ceil(mw.global_x() >= 0 and v or x[1])
      a[0] = math.min(math.max(math.ceil(v) + 1, 0), 9)
    end, floats, integers)
    assert.is_nil(code:find("long long"), code)
  end)

  it("clamps floors in 32 bits, after one test of them all", function()
    local code = body(function(x, a)
      local i, j = math.floor(x[0]), math.floor(x[1])
      a[0] = math.min(math.max(i - 1, 0), 9) + math.min(math.max(j + 1, 0), 9)
    end, floats, integers)
    assert.is_nil(code:find("long long"), code)
    assert.is_nil(code:match("^(.-)else"):find("mw_fault"), code)
  end)
end)
