-- Reductions: their meaning, and each of the kernels that make them.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local helpers = require "arrays.helpers"
local measure = require "library.measure"
local support = require "support"

local text, counting, raises = helpers.text, helpers.counting, support.raises
local function of(dtype, ...) return mw.buffer(dtype, {...}) end
local NAN = 0 / 0

support.each_device({"lua"}, function()
  describe("a reduction", function()
    it("gives a Lua value, made in 64 bits", function()
      local bytes = of("u8", 200, 100, 200)
      assert.are.same({500, 4000000, 100, 200, 1, 0}, {bytes:sum(), bytes:prod(), bytes:min(),
        bytes:max(), bytes:argmin(), bytes:argmax()})
      assert.are.same({90000, 500 / 3}, {bytes:dot(bytes), bytes:mean()})
      assert.are.equal(0x1p24 + 1, of("f32", 0x1p24, 1):sum())
      assert.are.same({2, true, false},
        {bytes:gt(100):sum(), bytes:gt(100):any(), bytes:gt(100):all()})
      assert.are.same({-1, 5}, {of("u64", 5, -1):max(), of("u64", 5, -1):min()})
      assert.are.equal(mw.complex(-1, 0), of("c64", mw.complex(0, 1), mw.complex(0, 1)):prod())
    end)

    it("gives a buffer without its axes, of NumPy's type", function()
      local b = counting("u8", 2, 2, 3)
      assert.are.equal("u64 {{3,12},{21,30}}", text(b:sum(-1)))
      assert.are.equal("u8 {9,10,11}", text(b:max {0, 1}))
      assert.are.equal("f64 {{{4.0},{7.0}}}", text(b:mean {axis = {0, 2}, keepdims = true}))
      assert.are.equal("i64 {5,5}", text(b:argmax {2, 0}))
      assert.are.equal("f16 {3.0}", text(of("f16", 1, 2):sum(0)))
      assert.are.equal("f32 {896.0}", text(of("e4m3", 448, 448):sum(0)))
      assert.are.equal("bool {{false,true},{true,true}}", text(b:all(2)))
    end)

    it("spreads a NaN", function()
      local x = of("f32", 1, NAN, 9, NAN)
      assert.are.equal("f64 {nan,nan,nan}", text(of("f64", x:max(), x:min(), x:sum())))
      assert.are.same({1, 1, true}, {x:argmax(), x:argmin(), x:all()})
      assert.are.equal(0, of("f32", -math.huge, -math.huge):argmax())
    end)

    it("of no elements gives its identity, or an error if it has none", function()
      local none = mw.zeros("f32", 0, 2)
      assert.are.same({0.0, 1.0, false, true}, {none:sum(), none:prod(), none:any(), none:all()})
      assert.are.same({"f32 {nan,nan}", "f32 {}"}, {text(none:mean(0)), text(none:max(1))})
      raises(function() none:max(0) end, "'max' of f32[0][2] has no elements")
    end)

    it("stores in an `out` that has gaps or is part of its input", function()
      local m = counting("i32", 3, 3)
      m:sum(0, {out = m[0]})
      m:max(1, {out = m:slice {{}, 0}})
      assert.are.equal("i32 {{15,12,15},{5,4,5},{8,7,8}}", text(m))
      assert.are.equal("f32 {79.0}", text(K.sum(m, {out = mw.zeros("f32", 1)})))
    end)

    it("is refused with the cause", function()
      local m = counting("f32", 2, 3)
      raises(function() m:sum(2) end, "from -2 to 1 for f32[2][3], got 2")
      raises(function() m:sum {0, -2} end, "given axis 0 twice")
      raises(function() m:sum(0, {axis = 1}) end, "given its axis twice")
      raises(function() m:sum {0, keepdims = true} end, "must be a plain list")
      raises(function() m:sum {axes = 0} end, "unknown option 'axes' (did you mean 'axis'?)")
      raises(function() m:sum(0, {}, 1) end, "was given 3 arguments")
      raises(function() m:sum {keepdims = 1} end, "must be true or false")
      raises(function() m:sum(0, {out = mw.zeros("f32", 2)}) end, "the shapes differ")
      raises(function() m:sum(0, {out = mw.zeros("i32", 3)}) end, "the types differ")
      raises(function() m:sum(0, {out = m[0]:expand(3)}) end, "read-only")
      raises(function() m:astype("c64"):max() end, "cannot order c64")
      raises(function() m[0]:dot(m[0]:slice(1)) end, "vectors of one length")
      raises(function() mw.plan(function() m:sum() end) end, "give 'sum' {out = buffer}")
    end)
  end)
end)

support.each_device({faultless = true, "cpu", "sim", "cuda"}, function()
  describe("a reduction's kernels", function()
    -- By blocks, by warps, by columns and by lone threads, whole and in chunks.
    for _, shape in ipairs {{2, 20011}, {300, 41}, {2100, 3}} do
      it(("fold each axis of %d by %d"):format(table.unpack(shape)), function()
        local rows, columns = table.unpack(shape)
        local values, sums, best = {}, {{}, {}}, {{}, {}}
        for y = 1, rows do
          values[y] = {}
          for x = 1, columns do
            values[y][x] = (x * 7919 + y * 104729) % 1009
            for axis, line in ipairs {{x, y}, {y, x}} do
              local at, old = line[1], best[axis][line[1]]
              sums[axis][at] = (sums[axis][at] or 0) + values[y][x]
              local most = old and (axis == 1 and values[old + 1][x] or values[y][old + 1]) or -1
              if values[y][x] > most then best[axis][at] = line[2] - 1 end
            end
          end
        end
        local m = mw.buffer("i32", values)
        assert.are.same(sums, {m:sum(0):totable(), m:sum(1):totable()})
        assert.are.same(best, {m:argmax(0):totable(), m:argmax(1):totable()})
      end)
    end
  end)
end)

support.each_device({"sim"}, function()
  it("has sums along either axis, and a transposed copy, coalesced", function()
    local m = mw.zeros("f32", 128, 256)
    for _, work in ipairs {
      function() m:sum(0) end, function() m:sum(1) end, function() m:t():contiguous() end,
      function() mw.zeros("f32", 256, 128):t():copy(m) end,
    } do
      local counts = measure.counts(work)
      assert.is_true(counts.ideal_sectors >= 128 * 256 // 8)
      assert.are.same({counts.ideal_sectors, 0}, {counts.global_sectors, counts.bank_conflicts})
    end
  end)
end)
