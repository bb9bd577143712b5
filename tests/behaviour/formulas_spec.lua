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
    local kernel = mw.kernel(function(x, t, n) x[0] = (1 - t) * x[0] + t / n end)
    local source = kernel:source(mw.zeros("f32", 1), 0.5, 3)
    assert.is_nil(source:match('extern "C".*'):find "double", source)
  end)
end)
