-- mw.tune.
local mw = require "moonwarp"
local support = require "support"
local raises = support.raises
local error = error -- busted's globals come from a function, which a kernel cannot follow

describe("mw.tune", function()
  support.each_device(function()
    it("leaves the caller's data as it was, passed or captured", function()
      local launches, x = mw.zeros("i32", 1), mw.buffer("i32", {1, 2, 3})
      local double = mw.kernel(function(v)
        local i = mw.global_x()
        if launches[0] > 1 then error("a count was not put back") end
        if i < #v then v[i] = 2 * v[i] end
      end)
      local count = mw.kernel(function() launches[0] = launches[0] + 1 end)
      local search = {config = {cover = 3}, space = {block = {2, 2000, 4}},
        remember = false, runs = 2}
      local best = mw.tune(double, search, x)
      mw.tune(count, {config = {grid = 1}, space = {block = {1}}, remember = false})
      assert.are.same({{1, 2, 3}, 0}, {x:totable(), launches[0]})
      best:launch(x)
      assert.are.same({2, 4, 6}, x:totable())
      assert.is_true(best.config.block == best.choice.block)
      assert.are.equal(math.min(best.trials[1].seconds, best.trials[3].seconds), best.seconds)
      support.contains(best.trials[2].error, "over the limit of 1024")
    end)
  end)

  support.each_device({"lua"}, function()
    it("tries blocks for a kernel with tiles, and gives none to those of a factory", function()
      local function doubling(choice)
        local rows = choice.rows
        return mw.kernel(function(m)
          local window = m:tile(rows, 4, mw.block_idx_x(), 0)
          window:store(2 * window:load())
        end), {grid = 4 // rows}
      end
      local m = mw.ones("i32", 4, 4)
      local kernel, config = doubling {rows = 2}
      local best = mw.tune(kernel, {config = config, runs = 1, remember = false}, m)
      assert.are.same({4, best.choice.block}, {#best.trials, best.config.block})
      best:launch(m)
      best = mw.tune(doubling, {space = {rows = {2, 4}}, runs = 1, remember = false}, m)
      assert.is_nil(best.config.block)
      best:launch(m)
      assert.are.equal(4 * 16, m:sum())
    end)
  end)

  it("tries every combination that a factory accepts", function()
    local out, built = mw.zeros("i32", 1), {}
    local best = mw.tune(function(choice)
      if choice.a == choice.b then return nil end
      built[#built + 1] = choice.a .. choice.b
      local value = 10 * choice.a + choice.b
      return mw.kernel(function(x) x[0] = value end), {grid = 1, block = 1}
    end, {space = {a = {1, 2}, b = {1, 2}}, remember = false}, out)
    assert.are.same({"12", "21"}, built)
    best:launch(out)
    assert.are.equal(10 * best.choice.a + best.choice.b, out[0])
  end)

  it("tells structs apart by their layout, and puts back those in a table", function()
    local count = mw.kernel(function(t) local p = t.ps[mw.index()] p.n = p.n + 1 end,
      {name = support.temp_dir():match "[^/]*$"}) -- so that no earlier run's result fits
    local function tune(size)
      local ps = mw.zeros(mw.struct {{"n", "i32"}, {"at", "vec2"}, size = size}, 4)
      local best = mw.tune(count, {config = {over = ps}, space = {block = {4}},
        runs = 2}, {ps = ps})
      assert.are.equal(0, ps[3].n)
      return best.remembered
    end
    assert.are.same({false, true, false}, {tune(12), tune(12), (tune(16))})
  end)

  it("searches any key of a kernel's config", function()
    local count = mw.kernel(function(x) x[0] = mw.grid_dim_x() end)
    local out = mw.zeros("i32", 1)
    local space = {grid = {1}, priority = {0, -1}}
    local best = mw.tune(count, {config = {block = 1}, space = space, remember = false}, out)
    assert.are.same({0, -1}, {best.trials[1].config.priority, best.trials[2].config.priority})
    assert.is_true(best.config == mw.config {block = 1, grid = 1, priority = best.choice.priority})
  end)

  local script = [[
    local mw = require "moonwarp"
    local step = tonumber(arg[1])
    local k = mw.kernel(function(x) if mw.global_x() < #x then x[mw.global_x()] = step end end)
    local best = mw.tune(k, {config = {cover = 8}, runs = 1}, mw.zeros("i32", tonumber(arg[2])))
    print(best.remembered, #best.trials, best.config.block)
  ]]

  it("remembers the winner, for that code and those sizes", function()
    local path, cache = support.temp_file("tune.lua", script), support.temp_dir()
    local function tune(...)
      local result = support.run({"--device", "lua", path, ...}, {env = {MOONWARP_CACHE = cache}})
      assert.are.equal("", result.stderr)
      return support.succeeds(result):match("^(%a+\t%d+)\t(.*)")
    end
    local first, block = tune("1", "8")
    assert.are.equal("false\t6", first)
    assert.are.same({"true\t0", block}, {tune("1", "8")})
    assert.are.equal("false\t6", (tune("2", "8")))
    assert.are.equal("false\t6", (tune("1", "9")))
  end)

  it("shows its progress on a terminal", function()
    support.need_program("script")
    local command = table.concat({support.quote(support.moonwarp), "--device lua",
      support.quote(support.temp_file("tune.lua", script)), "3 8"}, " ")
    local shown = support.succeeds(support.exec({"script", "-qec", command, "/dev/null"},
      {env = {TERM = "xterm"}}))
    support.contains(shown, "tuning 6/6: block = 1024x1x1 (best so far", "\r\27[Kfalse")
  end)

  it("says why nothing could be tuned, with the data intact", function()
    local x = mw.buffer("i32", {1})
    local faulty = mw.kernel(function(v) v[0] = 2; v[v[0]] = 1 end)
    for message, search in pairs {
      ["with block = 1x1x1: .*out of bounds"] = {config = {grid = 1}, space = {block = {1}}},
      ["nothing to tune"] = {},
      ["has a grid, so it needs a block"] = {config = {grid = 1}},
      ["needs a 'config'"] = {space = {block = {1}}},
      ["did you mean 'space'"] = {spaces = {}},
      ["'n' in 'space' must be a list"] = {space = {n = 4}},
      ["did you mean 'block'"] = {config = {grid = 1}, space = {blok = {1}}},
      ["runs must be a whole number"] = {runs = 0},
      ["'restore' is a list of buffers"] = {restore = {1}},
    } do
      assert.matches("tune_spec.lua:%d+: .*" .. message,
        raises(function() mw.tune(faulty, search, x) end))
    end
    raises(function() mw.tune(function() end, {space = {}}) end, "declined every choice")
    assert.are.equal(1, x[0])
  end)
end)
