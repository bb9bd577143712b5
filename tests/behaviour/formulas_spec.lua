-- Arithmetic on doubles that depends on the arguments alone, which the host does for a launch.
local mw = require "moonwarp"
local support = require "support"

local ONE = {grid = 1, block = 1}

local function formulas(out, a, b, n)
  out[0] = (1 - a) * b / -(n * n - 3)
  out[1] = math.abs(a - b) + 1 / #out
  out[2] = a * (n + 1) + out[2]
  out[3] = n * -n / a
end

local function expected(count, ...)
  local out = setmetatable({[2] = 0}, {__len = function() return count end})
  formulas(out, ...)
  return table.move(out, 0, 3, 1, {})
end

describe("what is the same for a whole launch", function()
  support.each_device(function()
    it("has Lua's value at each launch, with integers that wrap", function()
      local kernel = mw.kernel(formulas)
      for count, args in pairs {[4] = {0.1, 0.7, 5}, [5] = {0.0, -1e308, 3}, [7] = {3.0, 2.5, 9},
        [6] = {-0.5, 1e-310, math.maxinteger}} do
        local out = mw.zeros("f64", count)
        kernel:launch(ONE, out, table.unpack(args))
        assert.are.same(expected(count, table.unpack(args)), out:slice(0, 4):totable())
      end
    end)

    it("has Lua's roots, powers, extremes and whole numbers", function()
      local function functions(out, a, b, n)
        out[0], out[1], out[2] = math.sqrt(mw.abs(a)), a ^ 3, b ^ -2
        out[3], out[4], out[5], out[6] = math.min(a, b), math.max(a, b), mw.min(a, b), mw.max(a, b)
        out[7], out[8] = mw.floor(a), mw.ceil(b)
        out[9] = math.floor(n / 4) / math.max(n, 2) + math.min(n, 2) * 0.5
      end
      local function spell(list)
        local texts = {}
        for i = 0, 9 do texts[i + 1] = list[i] ~= list[i] and "nan" or ("%a"):format(list[i]) end
        return texts
      end
      local kernel, out, want = mw.kernel(functions), mw.zeros("f64", 10), {}
      for _, args in ipairs {{0.1, 2.7, 9}, {2.5, -1.3, -7}, {0.0, -0.0, 0}, {-0.0, 0.0, 1},
        {0 / 0, 1.5, 2}, {1.5, 0 / 0, 3}} do
        kernel:launch(ONE, out, table.unpack(args))
        functions(want, table.unpack(args))
        assert.are.same(spell(want), spell(out))
      end
    end)

    it("has Lua's other functions, and its quotients and shifts of integers", function()
      local function functions(out, a, n, d)
        out[0], out[1], out[2] = math.exp(-a), math.atan(a, n), math.cos(a) ^ a
        out[3], out[4] = a / (1 << d), d ~= 0 and n // d / 3 or 0.0
      end
      local kernel, out, want = mw.kernel(functions), mw.zeros("f64", 5), {}
      for _, args in ipairs {{0.3, 7, 2}, {1.1, -7, 2}, {0.5, 7, -2}, {0.7, 1, 0}, {0.2, 9, 64},
        {0.1, math.mininteger, -1}} do
        kernel:launch(ONE, out, table.unpack(args))
        functions(want, table.unpack(args))
        assert.are.same(table.move(want, 0, 4, 1, {}), out:totable())
      end
    end)

    it("follows a param from one run of a plan to the next", function()
      local out, dt = mw.zeros("f32", 1), mw.param(0.5)
      local kernel = mw.kernel(function(b, world) b[0] = b[0] + world.gravity * world.dt end)
      local plan = mw.plan(function() kernel:launch(ONE, out, {gravity = -8, dt = dt}) end)
      plan:run()
      dt:set(0.25)
      plan:run(2)
      assert.are.equal(-8, out[0])
    end)

    it("is finished on the device when it is too long for the host", function()
      local function series(x)
        local sum = 0.0
        for k = mw.unroll(1), 100 do sum = sum / x + k end
        return sum
      end
      local out = mw.zeros("f64", 1)
      mw.kernel(function(b, x) b[0] = series(x) end):launch(ONE, out, 1.01)
      assert.are.equal(series(1.01), out[0])
    end)
  end)

  it("leaves no double in a kernel whose data is f32", function()
    local kernel = mw.kernel(function(x, t, n)
      x[0] = (1 - t) * x[0] + t / n + t ^ 2 + t ^ 3 + math.sqrt(math.max(t, 0.5)) + mw.floor(t * n)
        + math.exp(-t) + math.cos(2 * math.pi / (1 << n)) + t ^ (n // 2)
    end)
    local source = kernel:source(mw.zeros("f32", 1), 0.5, 3)
    assert.is_nil(source:match('extern "C".*'):find "double", source)
  end)
end)
