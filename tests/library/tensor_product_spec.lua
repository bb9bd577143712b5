-- K.matmul on tensor cores. `make test-library` repeats it for each GPU that sim can be.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local support = require "support"
local standin = require "cuda.standin"
local cases = require "library.cases"
local measure = require "library.measure"
local shapes = require "library.shapes"

local function whole(dtype, ...)
  local low, high = dtype == "u8" and 0 or -4, dtype == "u8" and 255 or 4
  if dtype == "i8" then low, high = -128, 127 end
  return shapes.dense(dtype, cases.whole(dtype, shapes.count {...}, low, high), {...})
end

-- The `n`th matrix of a factor with up to one axis of batch.
local function matrix(factor, n)
  return (#factor.shape == 2 and factor or factor[n % #factor]):totable()
end

local function check(a, b, options)
  local got, want = K.matmul(a, b, options), {}
  local finish = options and options.epilogue or function(sum) return sum end
  for n = 0, (#got.shape == 2 and 1 or #got) - 1 do
    local right = matrix(b, n)
    for y, row in ipairs(matrix(a, n)) do
      for x = 1, #right[1] do
        local sum = 0
        for k, term in ipairs(row) do sum = sum + term * right[k][x] end
        want[#want + 1] = mw[got.dtype](finish(sum, y - 1, x - 1, n))
      end
    end
  end
  cases.same(want, got)
end

describe("K.matmul on tensor cores", function()
  local SAMPLE = {sim = "bf16 i8", cuda = "", cpu = "", lua = ""}
  cases.each_type("f16 bf16 e4m3 e5m2 i8 u8 f32", SAMPLE, function(dtype, kind)
    if kind == "cpu" or kind == "lua" then return end
    local function options(type) return {tf32 = true, type = type} end
    local wide = cases.is_float(dtype) and "f32" or "i32"

    it("makes several tiles in a block, with ragged edges", function()
      local inner = 8 * 136 // cases.bits(dtype) + 8
      check(whole(dtype, 250, inner), whole(dtype, inner, 120), options())
    end)

    if not cases.is_thorough(kind) then return end
    for _, case in ipairs {{1, 1, 1}, {3, 300, 70}, {60, 33, 61}, {120, 48, 250},
      {1200, 16, 136}} do
      local rows, inner, columns = table.unpack(case)
      it(("multiplies %d x %d by %d x %d"):format(rows, inner, inner, columns), function()
        check(whole(dtype, rows, inner), whole(dtype, inner, columns), options(wide))
      end)
    end

    it("takes transposed, cropped and backward views", function()
      check(whole(dtype, 48, 64):t(), whole(dtype, 64, 48):t(), options())
      check(whole(dtype, 48, 32):t(), whole(dtype, 48, 32), options())
      check(whole(dtype, 41, 50):slice {{1}, {1}}, whole(dtype, 49, 80):slice {{}, {79, 40, -2}},
        options())
    end)

    it("takes batches, and broadcasts either factor", function()
      check(whole(dtype, 3, 40, 32), whole(dtype, 3, 32, 48), options())
      check(whole(dtype, 1, 40, 32), whole(dtype, 3, 48, 32):t(), options())
      check(whole(dtype, 40, 32), whole(dtype, 2, 32, 48), options())
      check(whole(dtype, 40, 2, 32):permute(1, 0, 2), whole(dtype, 32, 48), options())
    end)

    it("takes one long row or column", function()
      check(whole(dtype, 1, 300), whole(dtype, 300, 230), options(wide))
      check(whole(dtype, 230, 300), whole(dtype, 300, 1), options())
    end)
  end)

  cases.each_device({"sim", "cuda"}, function(kind)
    if kind == "cuda" and not cases.is_thorough(kind) then return end

    it("fuses an epilogue, and never calls it past an edge", function()
      local bias, a, b = whole("f32", 2, 56), whole("f16", 2, 21, 24), whole("f16", 24, 56)
      local options = {epilogue = function(v, row, column, n)
        if row >= 21 then error("past the edge") end
        return mw.max(v + bias[n][column], row)
      end}
      check(a, b, options)
      local steps = mw.plan(function() K.matmul(a, b, options) end):dot()
      local is_fused = tonumber(mw.device().arch:match("%d+")) >= 80
      assert.are.equal(is_fused, not steps:find("epilogue"))
    end)

    if not cases.is_thorough(kind) then return end
    it("mixes signs and formats of bytes, and scales their sums", function()
      local scales = whole("f32", 40)
      check(whole("u8", 33, 64), whole("i8", 64, 40), {type = "i32"})
      check(whole("e4m3", 33, 64), whole("e5m2", 64, 40))
      check(whole("i8", 33, 64), whole("i8", 40, 64):t(),
        {type = "bf16", epilogue = function(v, _, x) return (v + 0.5) * scales[x] / 8 end})
    end)

    it("keeps the small terms of a long sum of 8-bit floats", function()
      local a, b = mw.ones("e4m3", 64, 2048), mw.ones("e4m3", 64, 2048)
      a:slice {{}, 0}:fill(256)
      b:slice {{}, 0}:fill(128)
      assert.are.equal(32768 + 2047, K.matmul(a, b:t(), {type = "f32"})[63][63])
      assert.is_true(math.abs(K.matmul(a, b:t(), {type = "f16"})[63][63] - 34815) < 256)
    end)

    it("wraps a sum of bytes", function()
      local row = mw.empty("u8", 1, 40000):fill(255)
      assert.are.equal(40000 * 255 * 255, K.matmul(row, row:t(), {type = "u32"})[0][0])
      assert.are.equal(mw.i32(40000 * 255 * 255), K.matmul(row, row:t(), {type = "i32"})[0][0])
    end)

    it("rounds f32 to tf32 only if it is asked to", function()
      local m = mw.empty("f32", 2, 2):fill(1 + 0x1p-20)
      local has_tf32 = tonumber(mw.device().arch:match("%d+")) >= 80
      assert.are.equal(2 + 0x1p-18, K.matmul(m, m)[0][0])
      assert.are.equal(has_tf32 and 2 or 2 + 0x1p-18, K.matmul(m, m, {tf32 = true})[0][0])
    end)
  end)

  cases.each_device({"sim"}, function()
    it("has no bank conflict", function()
      local a, b = whole("bf16", 250, 76), whole("bf16", 76, 120)
      assert.are.equal(0, measure.counts(function() K.matmul(a, b) end).bank_conflicts)
    end)
  end)

  if not cases.every_type then return end
  -- Launches do nothing here, so the size costs nothing.
  it("times its tiles once a class of sizes has had much work, and remembers them", function()
    local settings = {idle = 1, MOONWARP_CUBLAS = "/absent.so", MOONWARP_CACHE = support.temp_dir()}
    local function searches(side, calls)
      return support.succeeds(standin.run(([[
        local tune, count, m = mw.tune, 0, mw.empty("bf16", %d, %d)
        mw.tune = function(...) count = count + 1 return tune(...) end
        local out = mw.empty("bf16", m.shape)
        mw.plan(function() for _ = 1, 3000 do m:matmul(m, {out = out}) end end)
        for _ = 1, %d do m:matmul(m, {out = out}) end
        io.write(count)]]):format(side, side, calls), settings))
    end
    assert.are.same({"0", "1", "0"},
      {searches(8192, 100), searches(8192, 5000), searches(8000, 5000)})
  end)
end)
