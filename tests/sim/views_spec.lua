-- What the simulator finds in kernels that take views with strides, and in Moonwarp's own.
local mw = require "moonwarp"
local support = require "support"

local one = {grid = 1, block = 1}

local function here() return debug.getinfo(2, "l").currentline end

-- Asserts that there has been just one finding, with these words, and returns it.
local function found(...)
  local findings = mw.findings(true)
  assert.are.equal(1, #findings)
  support.contains(findings[1].message, ...)
  return findings[1]
end

local poke = mw.kernel(function(_other, m, y, x) m[y][x] = 1 end, {checks = false})
local poke_column = mw.kernel(function(_other, v, i) v[i] = 1 end, {checks = false})
local peek = mw.kernel(function(out, m, y, x) out[0] = m[y][x] end)

describe("the simulator", function()
  support.each_device({"sim"}, function()
    it("names an element by its view's own indices", function()
      local m, out = mw.empty("i32", 6, 8), mw.zeros("i32", 1)
      for _, view in ipairs {
        m:t(), m:slice {{1, 4}, {2, 5}}, m:slice {{5, 3, -2}, {7, 4, -2}}, m:t():slice(7, 8, -1),
      } do
        peek:launch(one, out, view, 2, 1)
        local finding = found("uninitialized read: read of index [2][1] of 'm' (")
        assert.are.same({"m", 2 * view:dim(1) + 1}, {finding.buffer, finding.index})
      end
      peek:launch(one, out, m[0]:expand(3, 8), 2, 5)
      found("index [0][5] of 'm'")
    end)

    it("takes an unchecked access to a gap as out of bounds", function()
      local m, other = mw.zeros("i32", 6, 16), mw.zeros("i32", 1)
      local crop, turned = m:slice {{1, 4}, {4, 5}}, m:slice {{4, 4, -1}, {12, 5, -2}}
      for _, case in ipairs {
        {crop, 1, 5}, {crop, 2, -1}, {crop, -1, 3}, {crop, 4, 0}, {turned, 1, 5}, {turned, 2, -1},
      } do
        local view, y, x = table.unpack(case)
        support.raises(function() poke:launch(one, other, view, y, x) end,
          ("out of bounds: write of index [%d][%d] of 'm' of shape [4][5]"):format(y, x))
        assert.are.equal(5 * y + x, found().index)
      end
      assert.are.equal(("\0"):rep(6 * 16 * 4), m:bytes())
      poke:launch(one, m[2], crop, 1, 5) -- which the other argument covers
      assert.are.equal(1, m[2][9])
    end)

    it("checks each lane of a warp", function()
      local m = mw.zeros("i32", 2, 40)
      support.raises(function()
        mw.kernel(function(v) v[0][mw.global_x()] = 1 end, {checks = false})
          :launch({grid = 1, block = 32}, m:slice {{}, {0, 30}})
      end, "index [0][30] of 'v' of shape [2][30]")
      assert.are.same({2, 1, 0}, {found().count, m[0][29], m[0][30]})
    end)

    it("tells the columns of a matrix apart", function()
      local columns = mw.zeros("i32", 40, 3):t()
      for _, i in ipairs {-1, 40} do
        support.raises(function() poke_column:launch(one, columns[0], columns[1], i) end,
          ("write of index %d of 'v' of length 40"):format(i))
        found()
      end
      local shift = mw.kernel(function(to, from)
        local i = mw.global_x()
        to[i] = from[(i + 1) % #from] + 1
      end)
      shift:launch({grid = 2, block = 20}, columns[1], columns[0])
      assert.are.same({}, mw.findings())
      shift:launch({grid = 2, block = 20}, columns[1], columns[1]:slice(39, 40, -1))
      assert.are.equal("data race", found().kind)
    end)

    it("follows what is uninitialized through copies with gaps", function()
      local m, out = mw.empty("i32", 40, 40), mw.zeros("i32", 1)
      m:slice {{}, 3}:fill(7)
      local turned, placed = m:t():contiguous(), mw.zeros("i32", 40, 2)
      placed:slice {{}, 1}:copy(m[5])
      peek:launch(one, out, turned, 3, 39)
      peek:launch(one, out, placed, 3, 1)
      peek:launch(one, out, placed, 4, 0)
      assert.are.same({}, mw.findings())
      peek:launch(one, out, turned, 4, 39)
      found("uninitialized read: read of index [4][39]")
      peek:launch(one, out, placed, 4, 1)
      found("uninitialized read: read of index [4][1]")
    end)

    it("counts in the buffer's own order when Moonwarp's kernels read it", function()
      local m = mw.empty("i32", 4, 6)
      m:reshape(24):slice(0, 23):fill(1)
      for _, use in ipairs {m.sum, m.cumsum, function() return m:t():slice(1) * 2 end} do
        assert.is_not_nil(use(m, 0)[0])
        assert.are.equal(23, found("read of element 23 of an input's memory").index)
      end
    end)

    it("gives the script's line for what Moonwarp's own kernels do", function()
      local x = mw.empty("i32", 4)
      mw.counters(true)
      local z, line = x + 1, here()
      assert.is_number(z[0])
      assert.are.equal(line, found("views_spec.lua:" .. line .. ": uninitialized read").line)
      local counters = mw.counters(true)
      assert.are.same({1, line, true}, {#counters, counters[1].line, counters[1].built_in})

      local plan = mw.plan(function()
        line = here() z:copy(x + 1)
      end)
      plan:run()
      assert.are.equal(line, found("uninitialized read").line)
    end)
  end)
end)
