local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local cases = require "library.cases"

local INF, NAN = math.huge, 0 / 0

-- Each length has several tiles last, on any device.
local LENGTHS = {0, 1, 33, 2 * 8192 + 37}

local function addends(dtype, n)
  return cases.is_float(dtype) and cases.whole(dtype, n, -9, 9) or cases.varied(dtype, n)
end

describe("K.sum", function()
  cases.each_type(cases.REALS, {cpu = "i16 f32", sim = "u8 i64 bf16 f32"}, function(dtype)
    it("adds as Lua does, at any length", function()
      for _, n in ipairs(LENGTHS) do
        local list, want = addends(dtype, n), cases.is_float(dtype) and 0.0 or 0
        for _, x in ipairs(list) do want = want + x end
        local got = K.sum(mw.buffer(dtype, list))
        assert.are.same({want, math.type(want)}, {got, math.type(got)})
      end
    end)

    if not cases.is_float(dtype) or cases.bits(dtype) == 8 then return end
    it("keeps infinities and NaN, and has the range and precision of f64", function()
      local function sum(...) return K.sum(mw.buffer(dtype, {...})) end
      cases.same({INF, -INF, NAN, NAN, 0.0, 0x1p17 + 0x1p-14}, {sum(1, INF), sum(-INF, 1),
        sum(INF, -INF), sum(1, NAN, 1), sum(-0.0), sum(0x1p15, 0x1p15, 0x1p-14, 0x1p15, 0x1p15)})
    end)
  end)

  cases.each_device({"cpu", "sim", "lua"}, function()
    it("takes a view of any shape and offset", function()
      local b = mw.buffer("f32", cases.list(5001, mw.i64))
      assert.are.equal(5001 * 5002 / 2 - 1, K.sum(b:slice(1):reshape(10, 100, 5)))
    end)
  end)

  cases.each_device({"lua"}, function()
    it("takes axes, `keepdims` and `out`, and counts a mask", function()
      local m, out = mw.buffer("i32", {{1, 2, 3}, {4, 5, 6}}), mw.zeros("f64", 2)
      cases.holds("i64", {3}, {5, 7, 9}, K.sum(m, 0))
      cases.holds("i64", {2, 1}, {6, 15}, K.sum(m, {axis = -1, keepdims = true}))
      assert.are.equal(out, K.sum(m:t(), 0, {out = out}))
      cases.same({6, 15}, out)
      assert.are.same({4, mw.complex(21, 0)}, {K.sum(m:gt(2)), K.sum(m:astype("c64"))})
    end)
  end)
end)

describe("K.reduce", function()
  -- Both are associative, and neither is commutative.
  local function last_nonzero(a, b) return b ~= 0 and b or a end
  local function compose(f, g)
    return ((f >> 16) * (g >> 16) & 0xffff) << 16 | (f & 0xffff) * (g >> 16) + g & 0xffff
  end

  local function fold(fn, result, list)
    for _, x in ipairs(list) do result = fn(result, x) end
    return result
  end

  cases.each_type(cases.REALS, {cpu = "i32 f32", sim = "i8 f16 f64"}, function(dtype)
    it("folds from left to right, at any length", function()
      for _, n in ipairs(LENGTHS) do
        local list = cases.varied(dtype, n)
        for i = n * 2 // 3 + 2, n do list[i] = 0 end
        cases.same({fold(last_nonzero, 0, list)},
          {K.reduce(last_nonzero, 0, mw.buffer(dtype, list))})
      end
    end)
  end)

  cases.each_device({"cpu", "sim", "lua"}, function()
    it("uses every element once and in its place, through several levels", function()
      local list = cases.varied("u32", 512 * 512 + 600)
      for i, x in ipairs(list) do list[i] = x | 1 << 16 end
      assert.are.equal(fold(compose, 1 << 16, list),
        K.reduce(compose, 1 << 16, mw.buffer("i64", list)))
    end)

    it("takes intrinsics and Lua's functions, and a float identity for integers", function()
      assert.are.equal(INF, K.reduce(mw.max, -INF, mw.buffer("f32", {NAN, -0.0, INF, -INF})))
      assert.are.equal(-7, K.reduce(math.min, INF, mw.buffer("i32", {{3, -7}, {5, 0}})))
    end)

    it("passes over a NaN with math.max and math.min, as a loop does", function()
      local b = mw.buffer("f32", {NAN, 5, -5, 1, 2})
      assert.are.same({5, -5}, {K.reduce(math.max, -INF, b), K.reduce(math.min, INF, b)})
    end)
  end)
end)

describe("K.scan", function()
  local function running(dtype, list)
    local sum = cases.is_float(dtype) and -0.0 or 0
    return cases.list(#list, function(i)
      sum = sum + list[i]
      return mw[dtype](sum)
    end)
  end

  cases.each_type(cases.REALS, {cpu = "u64 f32", sim = "u8 i32 i64 f32"}, function(dtype)
    it("gives running sums in the same type, at any length", function()
      for _, n in ipairs(LENGTHS) do
        local list = addends(dtype, n)
        local b = mw.buffer(dtype, list)
        local out = K.scan(b)
        assert.are.equal(dtype, out.dtype)
        cases.same(running(dtype, list), out)
        cases.same(list, b)
      end
    end)

    if not cases.is_float(dtype) or cases.bits(dtype) == 8 then return end
    it("carries -0.0, infinities and NaN from tile to tile, and never backward", function()
      local list = cases.list(4 * 8192, function() return -0.0 end)
      list[8200], list[8300], list[2 * 8192 + 9] = 3, INF, -INF
      cases.same(running(dtype, list), K.scan(mw.buffer(dtype, list)))
    end)
  end)

  cases.each_device({"cpu", "sim", "lua"}, function(kind)
    it("goes through several axes in row-major order", function()
      assert.are.same({{1, 3}, {6, 10}}, K.scan(mw.buffer("f32", {{1, 2}, {3, 4}})):totable())
    end)

    -- In a scan, what a block finds depends on timing. Here the posts are laid out beforehand.
    for _, dtype in ipairs(kind == "sim" and {"i32", "f64"} or kind == "lua" and
      {"i32", "u64", "f32", "f64"} or {}) do
      it("looks back past tiles that have posted only their own sums, for " .. dtype, function()
        local protocol, TILES = require("moonwarp.kernels.scan").protocol(dtype, 32), 75
        local posts, sums = mw.zeros("i64", TILES, protocol.words), mw.empty(dtype, TILES)
        local own = cases.is_float(dtype) and -1.25 or -3
        mw.kernel(function()
          local tile = mw.block_idx_x()
          if mw.lane_id() == 0 then
            local known = tile == 4 or tile == 7
            protocol.post(posts, tile, known and protocol.INCLUSIVE or protocol.OWN,
              known and 1000 * tile or own)
          end
          sums[tile] = protocol.look_back(posts, tile, mw.lane_id())
        end):launch {grid = TILES, block = 32}
        cases.same(cases.list(TILES - 1, function(tile)
          local known = tile > 7 and 7 or tile > 4 and 4
          return mw[dtype](known and 1000 * known + (tile - known - 1) * own or tile * own)
        end), sums:slice(1))
      end)
    end
  end)
end)
