local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local support = require "support"
local cases = require "library.cases"

describe("a plan", function()
  local function scale(x, factor) return mw.floor(x * factor) end

  -- Long enough for the scan and the sort to need their scratch memory cleared at each run.
  local function pipeline(seed, factor)
    local noise = K.random("f32", seed, 3, 2801)
    local whole = K.map(scale, mw.empty("f32", noise.shape), noise, factor)
    local keys, values = K.sort(mw.empty("f32", 8403):copy(whole), K.random("u32", seed, 8403))
    local corner = whole:reshape(8403):slice(0, 15):reshape(3, 5)
    return {keys, values, K.scan(whole), K.histogram(noise, 10, 0, 1),
      K.softmax(K.matmul(corner, K.transpose(corner)))}
  end

  cases.each_device(nil, function()
    it("records every function that gives a buffer, and repeats them with new params", function()
      local seed, factor, results = mw.param(1), mw.param(3.0), nil
      local plan = mw.plan(function() results = pipeline(seed, factor) end)
      collectgarbage()
      plan:run()
      seed:set(2)
      factor:set(5)
      plan:run()
      for i, want in ipairs(pipeline(2, 5.0)) do
        assert.is_true(want:bytes() == results[i]:bytes(), "result " .. i)
      end
    end)
  end)

  it("refuses those that give a number", function()
    local b = mw.zeros("f32", 3)
    support.raises(function() mw.plan(function() K.sum(b) end) end, "plan_spec.lua", "plan")
    support.raises(function() mw.plan(function() K.reduce(mw.max, 0, b) end) end, "plan")
  end)
end)
