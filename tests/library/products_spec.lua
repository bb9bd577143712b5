-- Products of batches, vectors, views and mixed types. matrices_spec.lua has the plain ones.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local standin = require "cuda.standin"
local cases = require "library.cases"
local shapes = require "library.shapes"

local function number(x) return x == true and 1 or x or 0 end

-- Where a factor's matrix starts, for the `n`th of the result's batch.
local function start(shape, batch, n)
  local first = 0
  for back = 0, #shape - 3 do
    local axis, length = #shape - 2 - back, batch[#batch - back]
    first, n = first + n % length % shape[axis] * shapes.count(shape, axis + 1), n // length
  end
  return first
end

local function multiply(a, left, b, right, batch)
  if #left == 1 then left = {1, left[1]} end
  if #right == 1 then right = {right[1], 1} end
  local rows, inner, columns = left[#left - 1], left[#left], right[#right]
  return cases.list(shapes.count(batch) * rows * columns, function(i)
    local n, y, x, sum = (i - 1) // columns // rows, (i - 1) // columns % rows, (i - 1) % columns, 0
    local row, column = start(left, batch, n) + y * inner + 1, start(right, batch, n) + x + 1
    for k = 0, inner - 1 do sum = sum + number(a[row + k]) * number(b[column + k * columns]) end
    return sum
  end)
end

-- A case has the shapes of the factors, of the batch, and of the rest of the result.
local function check(case, types, layouts)
  local left, right, batch, rest = table.unpack(case)
  local a = cases.whole(types[1], shapes.count(left), types.low or -3, types.high or 4)
  local b = cases.whole(types[2], shapes.count(right), types.low or -3, (types.high or 4) + 1)
  local want = multiply(a, left, b, right, batch)
  for i, x in ipairs(want) do want[i] = mw[types[3]](x) end
  layouts = layouts or {shapes.input, shapes.input}
  local x, y = layouts[1](types[1], a, left), layouts[2](types[2], b, right)
  local got = x:matmul(y, {type = types.asked and types[3] or nil})
  if #rest == 0 then return cases.same(want, {got}) end
  cases.holds(types[3], table.move(rest, 1, #rest, #batch + 1, {table.unpack(batch)}), want, got)
end

local SMALL_BATCH = {{2, 1, 3, 4}, {5, 4, 2}, {2, 5}, {3, 2}}
local LARGE_BATCH = {{2, 33, 9}, {2, 9, 35}, {2}, {33, 35}}
local PLAIN, BY_VECTOR = {{5, 20}, {20, 7}, {}, {5, 7}}, {{2, 3, 20}, {20}, {2}, {3}}
local SHAPES = {
  SMALL_BATCH, LARGE_BATCH, PLAIN, BY_VECTOR,
  {{2, 3, 4}, {4, 5}, {2}, {3, 5}}, {{3, 4}, {2, 4, 5}, {2}, {3, 5}},
  {{2, 1, 2, 1, 2, 3}, {3, 1, 2, 3, 2}, {2, 3, 2, 2}, {2, 2}},
  {{4}, {2, 4, 3}, {2}, {3}}, {{9}, {9}, {}, {}}, {{0}, {0}, {}, {}},
  {{0, 2, 3}, {3, 2}, {0}, {2, 2}}, {{2, 2, 0}, {1, 0, 3}, {2}, {2, 3}},
}

describe("matmul", function()
  local SAMPLE = {cpu = "f32", sim = "f32", cuda = "", lua = "u8 f32 bool c64"}
  cases.each_type(cases.ALL, SAMPLE, function(dtype, kind)
    it("broadcasts batches, and takes a vector on either side", function()
      for _, case in ipairs(cases.is_thorough(kind) and SHAPES or {SMALL_BATCH, LARGE_BATCH}) do
        check(case, {dtype, dtype, dtype})
      end
    end)
  end)

  cases.each_device(nil, function(kind)
    if kind == "sim" or cases.is_thorough(kind) then
      it("takes transposed factors", function()
        check({{132, 20}, {20, 8}, {}, {132, 8}}, {"f32", "f32", "f32"},
          {shapes.turned, shapes.turned})
      end)
    end

    if not cases.is_thorough(kind) then return end
    it("takes either factor transposed, at any size", function()
      local case = {{33, 19}, {19, 131}, {}, {33, 131}}
      check(case, {"f32", "f32", "f32"}, {shapes.turned, shapes.dense})
      check(case, {"f64", "f64", "f64"}, {shapes.spaced, shapes.turned})
    end)

    for _, types in ipairs {
      {"i8", "i8", "i32", asked = true, low = -128, high = 126},
      {"u32", "u32", "u64", asked = true, low = 1 << 31, high = 3 << 30},
      {"i32", "i32", "i8", asked = true, high = 999},
      {"f16", "f16", "f32", asked = true, high = 800},
      {"f32", "f32", "f64", asked = true, high = 1 << 22},
      {"e4m3", "e4m3", "f32", asked = true, high = 400},
      {"bool", "bool", "i32", asked = true},
      {"i32", "f16", "f32", asked = true, low = 0, high = 900},
      {"c128", "c128", "c64", asked = true},
      {"f32", "f32", "c128", asked = true},
      {"i8", "u8", "i16", low = 0}, {"i32", "f32", "f32"}, {"f64", "c64", "c128"},
      {"bool", "f16", "f16"},
    } do
      it(("makes %s from %s and %s"):format(types[3], types[1], types[2]), function()
        for _, case in ipairs {PLAIN, SMALL_BATCH, BY_VECTOR} do check(case, types) end
      end)
    end
  end)

  cases.each_device({"cpu"}, function()
    it("converts the factors of a product that is wide enough to repay that", function()
      local WIDE = {{2, 16, 20}, {20, 17}, {2}, {16, 17}}
      for _, types in ipairs {
        {"f16", "f16", "f16", high = 30}, {"i8", "i8", "i8", low = -128, high = 126},
        {"f32", "f32", "f64", asked = true, high = 1 << 22},
        {"u32", "u32", "u32", low = 1 << 31, high = 3 << 30},
      } do
        check(WIDE, types, {shapes.dense, shapes.dense})
      end
    end)
  end)

  it("gives cuBLAS each large product of a batch, with no copy of a transposed view", function()
    local _, trace = standin.trace [[
      local a, b = mw.empty("f16", 3, 512, 512), mw.empty("f16", 1, 512, 512)
      mw.plan(function() a:t():matmul(b:t(), {type = "f32"}) end)]]
    assert.are.equal(3, standin.count(trace, "cublasGemmEx"))
    assert.is_nil(trace:find("cuModuleLoad"))
  end)

  it("gives cuBLAS a large product of bytes whose result is of floats", function()
    local _, trace = standin.trace [[
      local m = mw.empty("i8", 512, 512)
      mw.plan(function() m:matmul(m, {type = "f16"}) end)]]
    assert.are.equal(1, standin.count(trace, "cublasGemmEx"))
  end)

  cases.each_device({"lua"}, function()
    it("is K.matmul too, and makes its sums in the type of `out`", function()
      local a = mw.buffer("i8", {100, 100})
      assert.are.equal(mw.i8(20000), K.matmul(a, a))
      cases.same({20000}, K.matmul(a, a, {out = mw.empty("i32", 1)}))
    end)
  end)
end)
