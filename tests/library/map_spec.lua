local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local support = require "support"
local cases = require "library.cases"

local function pick(x, y, flip) return flip and -x or y end
local function axpy(a, x, y) return a * x + y end

describe("K.map", function()
  cases.each_type(cases.REALS, {cpu = "u8 f32", sim = "i8 f16 f32 u64"}, function(dtype)
    it("takes buffers by element and scalars whole, at any length", function()
      for _, n in ipairs {0, 1, 33, 2048 + 35} do
        local x, y = cases.varied(dtype, n), cases.whole(dtype, n, 0, 99)
        local out, xs, ys = mw.empty(dtype, n), mw.buffer(dtype, x), mw.buffer(dtype, y)
        assert.are.equal(out, K.map(pick, out, xs, ys, true))
        cases.same(cases.list(n, function(i) return mw[dtype](-x[i]) end), out)
        cases.same(y, K.map(pick, out, xs, ys, false))
      end
    end)
  end)

  cases.each_device({"cpu", "sim", "lua"}, function()
    local N = 1024 + 7
    local function counting(dtype) return mw.buffer(dtype, cases.list(N, mw.i64)) end

    it("works in place, on views at any offset, and leaves their neighbours alone", function()
      local y = counting("f32")
      K.map(axpy, y:slice(1, N - 2), 2, counting("f32"):slice(2), y:slice(1, N - 2))
      cases.same(cases.list(N, function(i) return i % (N - 1) == 1 and i or 3 * i + 2 end), y)
    end)

    it("mixes types, keeps shapes and takes an intrinsic", function()
      local out = K.map(mw.u8, mw.empty("i16", 1, N, 1), counting("f64"):reshape(1, N, 1))
      assert.are.same({1, N, 1}, out.shape)
      cases.same(cases.list(N, function(i) return math.min(i, 255) end), out)
    end)

    it("takes no inputs, and sees a changed capture", function()
      local value, out = 1, mw.empty("i32", 2)
      local function constant() return value end
      cases.same({1, 1}, K.map(constant, out))
      value = 2
      cases.same({2, 2}, K.map(constant, out))
    end)

    it("reports a fault in the function at its line", function()
      local squares = mw.buffer("i32", {0, 1, 4})
      local function look_up(i) return squares[i] end
      local place = "map_spec.lua:" .. debug.getinfo(look_up, "S").linedefined .. ":"
      support.raises(function()
        K.map(look_up, mw.empty("i32", 2), mw.buffer("i32", {2, 3}))
        mw.sync()
      end, place, "index 3 out of bounds")
      mw.findings(true)
    end)
  end)

  cases.each_device({"lua"}, function()
    it("broadcasts its inputs, and writes a view with gaps", function()
      local out = mw.zeros("f32", 3, 2)
      K.map(axpy, out:t(), mw.buffer("i8", {{1}, {10}}), mw.buffer("f32", {1, 2, 3}), mw.ones("u8", 1))
      cases.same({2, 11, 3, 21, 4, 31}, out)
    end)

    it("reads an input that overlaps `out` as it was before", function()
      local b = mw.buffer("i32", {1, 2, 3, 4})
      K.map(axpy, b:slice(1), 10, b:slice(0, 3), b:slice(2, 3, -1))
      cases.same({1, 13, 22, 31}, b)
    end)

    it("takes and gives booleans and complex values", function()
      local z = mw.buffer("c64", {mw.complex(1, 2), mw.complex(3, -4)})
      local flips = K.map(function(v) return v.im < 0 end, mw.empty("bool", 2), z)
      cases.same({1, 2, -3, 4}, K.map(pick, z, z, z, flips):reinterpret("f32"))
    end)
  end)

  it("shares a kernel between closures with the same code and variables, and no others", function()
    local out, real, made = mw.zeros("i32", 1), mw.kernel, 0
    mw.kernel = function(...)
      made = made + 1
      return real(...)
    end
    collectgarbage("stop")
    finally(function()
      mw.kernel = real
      collectgarbage("restart")
    end)
    for _ = 1, 3 do K.map(function(x) return x + 1 end, out, out) end
    assert.are.same({1, 3}, {made, out[0]})
    for i = 1, 2 do K.map(function(x) return x + i end, out, out) end
    assert.are.same({3, 6}, {made, out[0]})
  end)

  it("takes a CUDA C++ function", function()
    local twice = mw.cuda_function {name = "twice", params = {"i32"}, result = "i32",
      source = "__device__ int twice(int x) { return 2 * x; }", lua = function(x) return 2 * x end}
    cases.same({6}, K.map(twice, mw.empty("i32", 1), 3))
  end)

  it("lets go of a function that the script has dropped", function()
    local seen = setmetatable({function(x) return x end}, {__mode = "v"})
    collectgarbage("stop")
    K.map(seen[1], mw.empty("u8", 1), 1)
    collectgarbage("restart")
    collectgarbage()
    collectgarbage()
    assert.is_nil(seen[1])
  end)
end)
