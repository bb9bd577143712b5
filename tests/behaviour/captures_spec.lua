-- What a kernel captures is constant in its code, and never stale.
local mw = require "moonwarp"
local support = require "support"

local one = mw.config {grid = 1, block = 1}

describe("captures", function()
  support.each_device({cubins = true}, function()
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

    it("may be arrays that start anywhere, grow, or have gaps", function()
      local taps, gaps = {[-1] = 1, [0] = 2, 3}, {[2] = 10, [7] = 20}
      local kernel = mw.kernel(function(out, i) out[0] = (taps[i] or 100) + (gaps[i] or 0) end)
      for i, sum in pairs {[-2] = 100, [-1] = 1, [0] = 2, 3, 110, [7] = 120} do
        assert.are.equal(sum, run(kernel, i))
      end
      taps[-2] = 5
      assert.are.equal(5, run(kernel, -2))
      taps[7], gaps[7] = 6, nil
      assert.are.equal(6, run(kernel, 7))
    end)

    it("may be a tree of tables, which a helper walks while compiling", function()
      local tree = {{2, 3}, {4, {5, 6}}}
      local function total(node, scale)
        if type(node) == "number" then return node * scale end
        return total(node[1], scale) + total(node[2], scale)
      end
      assert.are.equal(40, run(mw.kernel(function(out, scale) out[0] = total(tree, scale) end), 2))
    end)

    it("may be globals that an __index function finds, as busted's are", function()
      assert.is_function(getmetatable(_ENV).__index)
      assert.are.equal(3, run(mw.kernel(function(out, n) out[0] = math.sqrt(n) end), 9))
    end)

    it("may be sizes and configs", function()
      local config = mw.config {grid = {3, 2}, block = 8}
      assert.are.equal(3 + 6 + 8, run(mw.kernel(function(out)
        out[0] = config.grid.x + config.grid:count() + config.block.x
      end)))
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
end)
