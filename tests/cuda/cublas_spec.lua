-- Matrix products by cuBLAS: the real one on a GPU, and otherwise the stand-in's.
local mw = require "moonwarp"
local standin = require "cuda.standin"
local support = require "support"

local A, B = {{1, 2, 3}, {4, 5, 6}}, {{1, 0, 2, -1}, {0, 1, 3, 2}, {2, -2, 1, 0}}
local PRODUCT = {{7, -4, 11, 3}, {16, -7, 29, 6}}

local function multiply(...)
  local done, reason = mw.cublas_matmul(...)
  local absent = not done and (reason:find("not found") or reason:find("not used for"))
  support.skip_unless(not absent, reason)
  assert(done, reason)
end

describe("mw.cublas_matmul", function()
  support.each_device({"cuda"}, function()
    for _, dtype in ipairs {"f32", "f16", "bf16"} do
      it("multiplies row-major matrices of " .. dtype, function()
        local out = mw.empty(dtype, 2, 4):fill(0 / 0)
        multiply(out, mw.buffer(dtype, A), mw.buffer(dtype, B))
        assert.are.same(PRODUCT, out:totable())
      end)
    end

    it("takes transposed and cropped factors, and gives f32 for f16", function()
      local function turned(rows) return mw.buffer("f16", rows):t():contiguous():t() end
      local function cropped(dtype, rows)
        return mw.zeros(dtype, #rows, 8):slice {{}, {2, #rows[1]}}:copy(rows)
      end
      for _, factors in ipairs {{turned(A), cropped("f16", B)}, {cropped("f16", A), turned(B)}} do
        local out = cropped("f32", {{0, 0, 0, 0}, {0, 0, 0, 0}})
        multiply(out, table.unpack(factors))
        assert.are.same(PRODUCT, out:totable())
      end
    end)

    it("declines a transposed result, and rows with gaps or that repeat", function()
      local a, b, out = mw.buffer("f32", A), mw.buffer("f32", B), mw.zeros("f32", 2, 4)
      for _, args in ipairs {{out:reshape(4, 2):t(), a, b}, {out, a[0]:expand(2, 3), b},
        {out, a:slice {{}, {2, 3, -1}}, b}} do
        support.contains(select(2, mw.cublas_matmul(table.unpack(args))), "rows have no gaps")
      end
    end)

    it("is ordered with other streams' work", function()
      local a, out = mw.zeros("f32", 2, 3), mw.zeros("f32", 2, 4)
      local first, second = mw.stream(), mw.stream()
      a:copy(mw.buffer("f32", A), first)
      multiply(out, a, mw.buffer("f32", B), second)
      a:fill(0, first)
      assert.are.same(PRODUCT, out:totable())
    end)

    it("is recorded in a plan", function()
      local x, y = mw.buffer("f32", {{1, 1}, {1, 0}}), mw.zeros("f32", 2, 2)
      local step, other = x:to(x.device), mw.zeros("f32", 2, 4)
      multiply(y, x, step)
      local plan = mw.plan(function()
        multiply(y, x, step)
        x:copy(y)
        multiply(other, mw.buffer("f32", A), mw.buffer("f32", B))
      end)
      assert.are.same({{1, 1}, {1, 0}}, x:totable())
      plan:run(9)
      assert.are.same({{89, 55}, {55, 34}}, x:totable())
      assert.are.same(PRODUCT, other:totable())
    end)

    it("declines other types and empty matrices", function()
      local out = mw.zeros("f64", 2, 4)
      local done, reason = mw.cublas_matmul(out, mw.buffer("f64", A), mw.buffer("f64", B))
      assert.is_false(done)
      support.contains(reason, "f64")
      assert.is_false((mw.cublas_matmul(mw.zeros("f32", 2, 4), mw.zeros("f32", 2, 0),
        mw.zeros("f32", 0, 4))))
    end)
  end)

  it("declines another device, and refuses matrices that do not fit", function()
    local a, b, out = mw.buffer("f32", A), mw.buffer("f32", B), mw.zeros("f32", 2, 4)
    assert.are.same({false, "cuBLAS runs only on the cuda device"}, {mw.cublas_matmul(out, a, b)})
    support.raises(function() mw.cublas_matmul(out, b, a) end, "cannot multiply")
    support.raises(function() mw.cublas_matmul(out, a, mw.buffer("f16", B)) end, "f16", "f32")
    local square = mw.zeros("f32", 2, 2)
    support.raises(function() mw.cublas_matmul(square, square, square) end, "overlap")
  end)

  local SQUARE = 'local a, out = mw.buffer("f32", {{3}}), mw.zeros("f32", 1, 1) '

  it("declines where cuBLAS is not installed", function()
    local out = standin.trace(SQUARE .. "print(mw.cublas_matmul(out, a, a))",
      {MOONWARP_CUBLAS = "/nowhere/libcublas.so"})
    support.contains(out, "false\tcuBLAS is not available", "/nowhere/libcublas.so")
  end)

  it("is captured once into a plan's graph, and does not wait", function()
    local out, calls = standin.trace(SQUARE .. [[
      io.stderr:write("<")
      assert(mw.cublas_matmul(out, a, a))
      io.stderr:write(">")
      mw.plan(function() mw.cublas_matmul(a, out, out) end):run(5)
      print(a[0][0])
    ]])
    assert.are.equal("81.0\n", out)
    assert.is_nil(calls:match("<(.*)>"):find("Synchronize"))
    assert.are.equal(2, standin.count(calls, "cublasGemmEx"))
    assert.are.equal(5, standin.count(calls, "cuGraphLaunch"))
  end)
end)
