-- What a kernel captures is constant in its code, and never stale.
local mw = require "moonwarp"
local support = require "support"

local one = mw.config {grid = 1, block = 1}

describe("captures", function()
  support.each_device(function()
    local function run(kernel, ...)
      local out = mw.zeros("f64", 1)
      kernel:launch(one, out, ...)
      return out[0]
    end

    it("of every kind take effect at the next launch", function()
      local number, settings, digits = 1, {nested = {scale = 10}}, {100, 200}
      local function helper() return 1000 end
      local env = {offset = 10000}
      local global = load("return offset + (late or 0)", "=global", "t", env)
      local kernel = mw.kernel(function(out, i)
        out[0] = number + settings.nested.scale + digits[i] + helper() + global()
      end)
      assert.are.equal(11211, run(kernel, 2))
      for _, step in ipairs {
        {11212, function() number = 2 end},
        {11222, function() settings.nested.scale = 20 end},
        {11232, function() settings.nested = {scale = 30} end},
        {11332, function() digits[2] = 300 end},
        {12332, function() helper = function() return 2000 end end},
        {22332, function() env.offset = 20000 end},
        {22337, function() env.late = 5 end},
      } do
        step[2]()
        assert.are.equal(step[1], run(kernel, 2))
      end
    end)

    it("tell 1 from 1.0, and 0.0 from -0.0", function()
      local value = 0
      local kernel = mw.kernel(function(out) out[0] = 1 / -value end)
      assert.are.equal(math.huge, run(kernel))
      value = 0.0
      assert.are.equal(-math.huge, run(kernel))
      value = -0.0
      assert.are.equal(math.huge, run(kernel))
    end)

    it("make a closure a template, whose dead branches need not compile", function()
      local function make(mode)
        return mw.kernel(function(out)
          if mode == "fast" then out[0] = 1 else out[0] = #os.date() end
        end)
      end
      assert.are.equal(1, run(make "fast"))
      support.raises(function() run(make "slow") end, "os.date")
    end)

    it("may be arrays, from 1 and with rows, indexed at run time", function()
      local weights, mixed = {{1, 2, 3}, {4, 5, 6}}, {1, 2.5}
      assert.are.equal(6 + 2.5 + 2, run(mw.kernel(function(out, i)
        out[0] = weights[i][i + 1] + mixed[i] + #weights
      end), 2))
    end)

    it("may be buffers, which are swapped freely and never used after free", function()
      local state = {data = mw.buffer("f64", {3})}
      local kernel = mw.kernel(function(out) out[0] = state.data[#state.data - 1] end)
      assert.are.equal(3, run(kernel))
      state.data = mw.buffer("f64", {4, 5})
      assert.are.equal(5, run(kernel))
      state.data:free()
      support.raises(function() run(kernel) end, "free")
    end)

    it("may be params, which are plain numbers and booleans to the kernel", function()
      local count, holder = mw.param(4), {on = mw.param(true)}
      local kernel = mw.kernel(function(out)
        out[0] = count
        for i = 1, count do out[0] = out[0] + i end
        if count == 9 then out[0] = out[0] + math.sqrt(count) end
        if not holder.on then out[0] = -out[0] end
      end)
      assert.are.equal(14, run(kernel))
      count:set(9)
      holder.on:set(false)
      assert.are.equal(-57, run(kernel))
      assert.are.equal(9, count:get())
    end)
  end)

  local SCRIPT = [[
    local mw = require "moonwarp"
    local value, out = tonumber(arg[1]), mw.zeros("i32", 1)
    local kernel = mw.kernel(function() out[0] = value end)
    for _ = 1, tonumber(arg[2]) do
      value = value + 1
      kernel:launch {grid = 1, block = 1}
    end
    print(out[0])]]

  it("are not stale in the next process", function()
    for _, value in ipairs {1, 2} do
      local result = support.run_script(SCRIPT, {args = {tostring(value), "1"}})
      assert.are.equal(value + 1 .. "\n", support.succeeds(result))
      assert.are.equal("", result.stderr)
    end
  end)

  it("that keep forcing recompiles get one warning", function()
    local result = support.run_script(SCRIPT, {args = {"0", "40"}, device = "lua"})
    assert.are.equal("40\n", support.succeeds(result))
    assert.are.equal(1, select(2, result.stderr:gsub("'value'", "")), result.stderr)
  end)
end)

describe("double arithmetic", function()
  local function warnings(expression)
    local result = support.run_script([[
      local mw = require "moonwarp"
      local kernel = mw.kernel(function(x, n)
        x[0] = ]] .. expression .. [[

      end)
      for _ = 1, 2 do kernel:launch({grid = 1, block = 1}, mw.zeros("f32", 1), 3) end]],
      {device = "lua"})
    support.succeeds(result)
    return select(2, result.stderr:gsub("script.lua:3:", ""))
  end

  it("among f32 data gets one warning, with its line", function()
    assert.are.equal(1, warnings "x[0] * math.sin(n / 7)")
  end)

  it("gets none when it is absent or asked for", function()
    assert.are.equal(0, warnings "x[0] * 0.1 * n + math.pi / 2")
    assert.are.equal(0, warnings "mw.f64(x[0]) * math.sin(n / 7)")
  end)
end)
