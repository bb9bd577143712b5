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

  local function with_axes(seed)
    local m = K.random("f32", seed, {out = mw.empty("f32", 4, 6)})
    local values, places = m:topk(2)
    local kept, count = m:compress(m:lt(0.5), {out = mw.zeros("f32", 24)})
    return {values, places, kept, count, m:cumsum(0), m:take(places), mw.concat({m, m:argsort()}, 1),
      K.reduce(mw.max, 0, m, 1), K.reduce(mw.max, 0, m, {out = mw.empty("f32", 1)}), m:matmul(m[0]),
      m[0]:matmul(m[1], {out = mw.empty("f32", 1)}), K.softmax(m, 0), K.sort(m:t(), {out = m:t() * 0})}
  end

  cases.each_device(nil, function(kind)
    if not cases.is_thorough(kind) then return end
    it("records the methods, and the functions with axes and outputs", function()
      local seed, results = mw.param(1), nil
      local plan = mw.plan(function() results = with_axes(seed) end)
      collectgarbage()
      plan:run()
      seed:set(2)
      plan:run()
      for i, want in ipairs(with_axes(2)) do cases.same(cases.read(want), results[i]) end
    end)

    it("faults at a run for an index out of range, or too long a selection", function()
      local b, at, mask = mw.zeros("f32", 3), mw.zeros("i32", 1), mw.zeros("bool", 3)
      local plan = mw.plan(function() b:compress(mask, {out = b:take(at)}) end)
      local function run() plan:run() mw.sync() end
      run()
      at[0] = -4
      support.raises(run, "'take' was given an index that is out of range")
      at[0], mask[0], mask[2] = 2, true, true
      support.raises(run, "'out' of 'compress' is too short")
    end)
  end)

  it("refuses those that give a number", function()
    local b = mw.zeros("f32", 3)
    support.raises(function() mw.plan(function() K.sum(b) end) end, "plan_spec.lua", "plan")
    support.raises(function() mw.plan(function() K.reduce(mw.max, 0, b) end) end, "give 'reduce' {out")
    support.raises(function() mw.plan(function() b:matmul(b) end) end, "give 'matmul' {out")
    support.raises(function() mw.plan(function() b:compress(mw.zeros("bool", 3)) end) end,
      "give 'compress' {out")
  end)
end)
