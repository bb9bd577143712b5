-- What kernels print, and the two warnings. Each test is a process of its own.
local support = require "support"

describe("print", function()
  support.each_device(function(kind)
    it("spells values as Lua does, in a kernel from load", function()
      local result = support.run_script([[
        local mw = require "moonwarp"
        mw.kernel(load [=[return function(n, x, p)
          print('50% "%d" \\', n, x, x * 4, p, nil, n << 62, 1 / (x - x))
          for i = 1, 2 do print(i, i == 1 and "one" or "two", i > 1 and n) end
          print()
          print((function() if p then return 1, 2 end return 3 end)())
        end]=] ()):launch({grid = 1, block = 1}, 3, 0.25, false)
        mw.sync()
        print "done"]], {device = kind})
      assert.are.equal('50% "%d" \\\t3\t0.25\t1.0\tfalse\tnil\t-4611686018427387904\tinf\n' ..
        '1\tone\tfalse\n2\ttwo\t3\n\n3\ndone\n',
        support.succeeds(result))
    end)
  end)
end)

describe("captures", function()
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
    assert.are.equal(1, warnings "x[0] * math.sin(mw.global_x() * 0.1)")
    assert.are.equal(1, warnings "x[0] * (mw.global_x() / 7)")
  end)

  it("gets none when it is absent or asked for", function()
    assert.are.equal(0, warnings "x[0] * 0.1 * n + math.pi / 2")
    assert.are.equal(0, warnings "x[0] * (n / 7 + 1 / #x)")
    assert.are.equal(0, warnings "mw.f64(x[0]) * math.sin(mw.global_x() * 0.1)")
    assert.are.equal(0, warnings "x[0] * math.sin(n / 7) + math.floor(mw.global_x() / n)")
  end)
end)
