-- A u64 from 2^63 on is a large number to the library, though it loads as a negative integer.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local cases = require "library.cases"

local TOP = math.mininteger

local function add(a, b) return a + b end

describe("u64", function()
  cases.each_device({"cpu", "sim", "lua"}, function()
    local function u64(...) return mw.buffer("u64", {...}) end

    it("is folded as f64 after one rounding, at any length", function()
      assert.are.equal(0x1p63, K.reduce(add, 0.0, u64(TOP)))
      assert.are.equal(0x1p63 + 2048, K.reduce(add, 0.0, u64(TOP + 1025)))
      for _, n in ipairs {3, 2048, 5001} do
        assert.are.equal(n * 0x1p63, K.reduce(add, 0.0, mw.empty("u64", n):fill(TOP)))
      end
      assert.are.equal(0x1p63, K.reduce(mw.min, math.huge, u64(-1, TOP, -1)))
    end)

    it("is compared as unsigned by min and max, with either type's identity", function()
      local mixed, small, large = u64(7, TOP + 1, 5, TOP), u64(7, 5), u64(-2, TOP + 3)
      assert.are.same({TOP + 1, TOP + 1, 7, 9}, {K.reduce(mw.max, 0, mixed),
        K.reduce(math.max, TOP, mixed), K.reduce(mw.max, -1, small), K.reduce(mw.max, 9, small)})
      assert.are.same({5, 5, TOP + 3}, {K.reduce(mw.min, -1, mixed),
        K.reduce(math.min, math.maxinteger, mixed), K.reduce(mw.min, math.maxinteger, large)})
      assert.are.same({7, 9}, K.map(mw.min, u64(0, 0), u64(7, TOP), 9):totable())
      assert.are.same({0x1p64, 0x1p63}, K.map(mw.max, mw.empty("f64", 2), u64(-2, 1),
        u64(3, TOP)):totable())
    end)

    it("is mapped by a cast to the nearest float", function()
      for dtype, precision in pairs {f64 = 53, f32 = 24, bf16 = 8} do
        local half = 1 << 63 - precision -- of a unit in the last place
        local b = u64(3, TOP, TOP + half, TOP + half + 1, TOP + 3 * half - 1, TOP + 3 * half, -1)
        cases.same({3, 0x1p63, 0x1p63, 0x1p63 + 2 * half, 0x1p63 + 2 * half, 0x1p63 + 4 * half,
          0x1p64}, K.map(mw[dtype], mw.empty(dtype, #b), b))
      end
      cases.same({3, math.huge}, K.map(mw.f16, mw.empty("f16", 2), u64(3, TOP)))
    end)

    it("reaches any other function as its bit pattern", function()
      local function top_bit(x) return x >> 63 end
      assert.are.same({0, 1}, K.map(top_bit, mw.empty("f32", 2), u64(3, TOP)):totable())
      assert.are.equal(TOP + 3, K.reduce(add, 0, u64(3, TOP)))
    end)
  end)
end)
