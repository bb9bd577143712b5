-- K.matmul's epilogue, for every type and shape. tensor_product_spec.lua has the fused one's tiles.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local support = require "support"
local cases = require "library.cases"
local shapes = require "library.shapes"

local function whole(dtype, ...)
  return shapes.input(dtype, cases.whole(dtype, shapes.count {...}, 0, 3), {...})
end

local function place(_, row, column, first, second)
  return (first or 0) * 1000 + (second or 0) * 100 + row * 10 + column
end

describe("K.matmul's epilogue", function()
  cases.each_type(cases.REALS .. " c64 c128", {cpu = "f32", sim = "", cuda = ""}, function(dtype)
    it("adds a bias, and what `out` held", function()
      local a, b, bias = whole(dtype, 5, 7), whole(dtype, 7, 3), whole(dtype, 3)
      local x, y, z = a:totable(), b:totable(), bias:totable()
      local before = cases.whole(dtype, 15, 0, 9)
      local out = shapes.target(dtype, before, {5, 3})
      local function add(v, row, column) return v + bias[column] + out[row][column] end
      assert.are.equal(out, K.matmul(a, b, {out = out, epilogue = add}))
      cases.same(cases.list(15, function(i)
        local row, column, sum = (i - 1) // 3 + 1, (i - 1) % 3 + 1, 0
        for k = 1, 7 do sum = sum + x[row][k] * y[k][column] end
        return mw[dtype](sum + z[column] + before[i])
      end), out)
    end)
  end)

  cases.each_device(nil, function(kind)
    if not cases.is_thorough(kind) then return end

    it("is told the row, the column and the batch's indices", function()
      for _, dtype in ipairs {"i32", "f16"} do
        local function places(left, right)
          local a, b = whole(dtype, table.unpack(left)), whole(dtype, table.unpack(right))
          return cases.read(a:matmul(b, {epilogue = place, type = "i32"}))
        end
        assert.are.same({0, 1, 10, 11}, places({2, 3}, {3, 2}))
        assert.are.same({0, 10, 1000, 1010}, places({2, 2, 3}, {3, 1}))
        assert.are.same({0, 100, 1000, 1100}, places({2, 1, 1, 3}, {2, 3, 1}))
        assert.are.same({0, 1, 1000, 1001}, places({3}, {2, 3, 2}))
        assert.are.same({0, 10, 1000, 1010}, places({2, 2, 3}, {3}))
        assert.are.same({0, 1, 10, 11}, places({2, 0}, {0, 2}))
        assert.are.same({}, places({0, 3}, {3, 2}))
      end
    end)

    it("gets the sum before it is rounded or wrapped", function()
      local function rest(dtype, x, y, offset, result)
        local a, b = mw.buffer(dtype, {{x, 1}}), mw.buffer(dtype, {{y}, {1}})
        return K.matmul(a, b, {type = result, epilogue = function(v) return v - offset end})[0][0]
      end
      assert.are.equal(1, rest("f16", 300, 300, 90000))
      assert.are.equal(1, rest("bf16", 256, 256, 65536))
      assert.are.equal(1, rest("e4m3", 32, 32, 1024))
      assert.are.equal(1, rest("i8", 100, 100, 10000, "f16"))
      assert.are.equal(1, rest("f64", 1 << 20, 1 << 20, 1 << 40, "f32"))
      assert.are.equal(1, rest("i32", 1 << 20, 1 << 20, 1 << 40, "f64"))
      local bytes = mw.ones("i8", 2, 2)
      assert.are.equal(2 ^ 41, K.matmul(bytes, bytes, {type = "f32", epilogue = function(v)
        return mw.i64(v) << 40
      end})[0][0])
      local large = mw.buffer("u32", {1 << 31})
      assert.are.equal(2, K.matmul(large, mw.ones("u32", 1), {epilogue = function(v)
        return v >> 30
      end}))
    end)

    it("may make any kind of element", function()
      local m = mw.buffer("f16", {{1.5, 2}, {-3, 4}})
      local signs = m:matmul(m, {type = "bool", epilogue = function(v) return v > 0 end})
      assert.are.same({{false, true}, {false, true}}, signs:totable())
      local bytes = m:matmul(m, {out = mw.empty("i8", 2, 2), epilogue = mw.i8})
      assert.are.same({{-3, 11}, {-16, 10}}, bytes:totable())
      assert.are.same({{3.75, 11}, {16.5, 10}}, m:matmul(m, {epilogue = math.abs}):totable())
      cases.same({true, false, true, false},
        signs:matmul(signs, {epilogue = function(v) return not v end}))
    end)

    it("reads its buffers and params at each run of a plan, and may write over a factor", function()
      local m, step = mw.buffer("f16", {{1, 0}, {0, 1}}), mw.param(1)
      local plan = mw.plan(function()
        K.matmul(m, m, {out = m, epilogue = function(v, y, x) return v + step * m[x][y] end})
      end)
      plan:run()
      step:set(3)
      plan:run()
      assert.are.same({{10, 0}, {0, 10}}, m:totable())
    end)
  end)

  cases.each_device({"lua"}, function()
    it("has one kernel for closures that differ only in buffers, and keeps none alive", function()
      local function linear(m, bias, factor)
        return K.matmul(m, m, {epilogue = function(v, _, x) return factor * v + bias[x] end})[0][0]
      end
      local m, biases = mw.ones("f32", 2, 2), setmetatable({}, {__mode = "v"})
      local kernels = spy.on(mw, "kernel")
      finally(function() kernels:revert() end)
      for n = 1, 6 do
        local bias = mw.empty("f32", 2):fill(n)
        biases[n] = bias
        assert.are.equal(n % 2 * 2 + n, linear(m, bias, n % 2))
        collectgarbage()
      end
      assert.spy(kernels).was.called(2)
      collectgarbage()
      assert.is_nil(next(biases))
    end)
  end)

  cases.each_device({"lua", "sim"}, function()
    it("is refused if it is no function, or gives what cannot be stored", function()
      local m = mw.ones("i8", 2, 2)
      support.raises(function() K.matmul(m, m, {epilogue = "relu"}) end,
        [[the option 'epilogue' of 'matmul' must be a function, got "relu"]])
      support.raises(function() K.matmul(m, m, {epilogue = function(v) return v / 2 end}) end,
        "epilogue_spec.lua", "float")
      support.raises(function() K.matmul(m, m, {epilogue = function() end}) end,
        "epilogue_spec.lua", "nil")
      support.raises(function() K.matmul(m, m, {epilogue = function(v) return v > 0 end}) end,
        "epilogue_spec.lua", "cannot store a boolean")
    end)
  end)
end)
