-- `over` and mw.index: one thread for each element of a shape, whatever the shape.
local mw = require "moonwarp"
local support = require "support"

local function visit(counts)
  local indices, row = {mw.index()}, counts
  for axis = 1, #indices - 1 do row = row[indices[axis]] end
  mw.atomic_add(row, indices[#indices], 1)
end

local function line_here() return ":" .. debug.getinfo(2, "l").currentline .. ":" end

describe("over", function()
  local visiting = mw.kernel(visit)

  local function assert_each_once(shape, block)
    local counts = mw.zeros("i32", shape)
    visiting:launch({over = counts, block = block}, counts)
    local bytes = counts:bytes()
    assert.is_true(bytes == ("<i4"):pack(1):rep(#bytes // 4), table.concat(shape, "x"))
  end

  support.each_device({}, function()
    it("runs one thread for each element", function()
      for _, shape in ipairs {{300}, {17, 33}, {3, 5, 9}, {2, 3, 1, 2, 3, 5}, {0}, {4, 0, 2}} do
        assert_each_once(shape)
      end
      assert_each_once({17, 33}, {8, 2})
    end)

    it("suits a shape that is narrow or flat", function()
      for _, shape in ipairs {{1500, 3}, {1, 1, 700}, {700, 1, 2}} do assert_each_once(shape) end
    end)

    it("finds the same element in buffers of one shape and of another", function()
      local number = mw.kernel(function(same, wider)
        local w, z, y, x = mw.index()
        same[w][z][y][x] = ((w * 2 + z) * 3 + y) * 2 + x
        wider[w][z][y][x] = same[w][z][y][x]
      end)
      local same, wider = mw.zeros("i32", 130, 2, 3, 2), mw.zeros("i32", 130, 2, 4, 3)
      number:launch({over = same}, same, wider)
      local wanted = {}
      for i = 1, 1560 do wanted[i] = i - 1 end
      assert.are.same(wanted, same:reshape(-1):totable())
      assert.are.same({{1554, 1555, 0}, {1556, 1557, 0}, {1558, 1559, 0}, {0, 0, 0}},
        wider[129][1]:totable())
    end)

    it("gives the indices in the buffer's order, the last along x", function()
      local m = mw.zeros("i32", 3, 4)
      local function place() return mw.index() end
      mw.kernel(function(out)
        local y, x = place()
        out[y][x] = 100 * y + 10 * x + mw.global_x() + mw.block_sum(1000)
      end):launch({over = {2, 3}}, m)
      assert.are.same({{6000, 6011, 6022, 0}, {6100, 6111, 6122, 0}, {0, 0, 0, 0}}, m:totable())
    end)

    it("is kept by a plan, and still faults on a smaller buffer", function()
      local counts = mw.zeros("i32", 5)
      local plan = mw.plan(function() visiting:launch({over = 3}, counts) end)
      plan:run(2)
      assert.are.same({2, 2, 2, 0, 0}, counts:totable())
      support.raises(function()
        visiting:launch({over = 6}, counts)
        mw.sync()
      end, "index 5 out of bounds")
    end)

    it("is needed by mw.index", function()
      local line, kernel = line_here(), mw.kernel(function(b) b[mw.index()] = 1 end)
      local b = mw.zeros("i32", 2)
      kernel:launch({over = b}, b)
      support.raises(function() kernel:launch({cover = 2}, b) end, line,
        "mw.index needs a launch config with 'over'")
      support.raises(function() kernel:launch({over = b, block = {2, 2}}, b) end,
        "block y is 2, but 'over' has only 1 axis")
    end)
  end)

  support.each_device({"cpu", "lua"}, function()
    it("ends the threads past the edge with no mw.index, unless there is a block", function()
      local tally = mw.kernel(function(b)
        mw.atomic_add(b, 0, 1)
        mw.atomic_max(b, 1, mw.global_x() + 100 * mw.global_y() + 10000 * mw.global_z())
      end)
      for _, case in ipairs {
        {{cover = 1}, 256, 255}, {{over = 1}, 1, 0}, {{over = 1, block = 256}, 256, 255},
        {{over = {2, 3, 5, 9}}, 270, 50408}, {{over = 300}, 300, 299}, {{cover = 1}, 256, 255},
      } do
        local b = mw.zeros("i32", 2)
        tally:launch(case[1], b)
        assert.are.same({case[2], case[3]}, b:totable())
      end
    end)
  end)

  support.each_device({"cpu", "sim"}, function()
    it("passes the limits of a grid's y and z", function()
      assert_each_once({66000, 2}, {2, 1})
      assert_each_once({66000, 1, 1}, {1})
    end)
  end)

  support.each_device({"lua"}, function()
    it("passes the limit of a grid's y", function() assert_each_once({65536, 1}, {1}) end)
  end)

  support.each_device({"cpu"}, function()
    it("takes long shapes", function()
      for _, shape in ipairs {{1000000, 3}, {3, 100000}, {70000 * 16, 2}} do
        assert_each_once(shape)
      end
    end)

    it("takes more than 2^31 elements", function()
      local last, count = mw.zeros("i64", 1), (1 << 31) + 5
      mw.kernel(function(out, wanted)
        local i = mw.index()
        if i >= wanted then out[0] = i end
      end):launch({over = count}, last, count - 1)
      assert.are.equal(count - 1, last[0])
    end)

    it("leaves no check on a buffer that is as large", function()
      local copy = mw.kernel(function(from, to)
        local y, x = mw.index()
        to[y][x] = from[y][x]
      end)
      for _, shape in ipairs {{40, 50}, {100000, 3}} do
        local to, from = mw.zeros("f32", shape), mw.zeros("f32", shape[1] + 1, shape[2])
        assert.is_nil(copy:source({over = to}, from, to):find("mw_fault", 1, true))
        assert.is_not_nil(copy:source({over = from}, from, to):find("mw_fault", 1, true))
      end
    end)

    it("does not divide to find an element of a dense buffer", function()
      local clear = mw.kernel(function(b)
        local z, y, x = mw.index()
        b[z][y][x] = 0
      end)
      local b = mw.zeros("u8", 5000, 2, 4)
      assert.is_nil(clear:source({over = b}, b):find(" % ", 1, true))
      assert.is_not_nil(clear:source({over = {5000, 2, 3}}, b):find(" % ", 1, true))
    end)

    it("can be tuned", function()
      local counts = mw.zeros("i32", 40)
      local tuned = mw.tune(visiting,
        {config = {over = counts}, space = {block = {32, 256}}, runs = 1, remember = false}, counts)
      tuned:launch(counts)
      assert.are.same({40, 1}, {tuned.config.over, counts[39]})
    end)
  end)

  support.each_device({"sim"}, function()
    it("is the matching cover for CUDA C++", function()
      local m = mw.zeros("i32", 2, 20)
      mw.module [[extern "C" __global__ void sizes(int *out) {
        if (threadIdx.x + threadIdx.y + blockIdx.x == 0) out[0] = gridDim.x * 10 + gridDim.y;
      }]]:kernel("sizes"):launch({over = m}, m)
      assert.are.equal(21, m[0][0])
    end)
  end)

  it("is a key of a config", function()
    local config = mw.config {over = mw.zeros("u8", 2, 3), block = 4}
    assert.are.same({2, 3}, config.over)
    assert.is_nil(config.cover)
    support.contains(tostring(config), "over = {2, 3}")
    assert.are.equal(config, mw.config {over = {2, 3}, block = 4})
    assert.are_not.equal(mw.config {over = 5}, mw.config {cover = 5})
    assert.are.equal(mw.config {cover = 5, block = 4}, config:with {cover = 5})
    assert.are.equal(config, config:with {cover = false})
    assert.are.equal(mw.config {over = 7}, mw.config {grid = 2}:with {over = 7})
    for message, given in pairs {
      ["'over' or a grid, not both"] = {over = 1, grid = 1},
      ["'over' or a cover, not both"] = {over = 1, cover = 1},
      ["over takes a buffer, a shape or a count"] = {over = "all"},
      ["a list of 1 to 6 lengths"] = {over = {1, 1, 1, 1, 1, 1, 1}},
      ["over must be"] = {over = {2, -1}},
    } do
      support.raises(function() mw.config(given) end, message)
    end
    support.raises(function() mw.kernel(function() end):launch {over = {1 << 40, 1 << 40}} end,
      "more than 2^63 elements")
  end)

  describe("warns once", function()
    -- The warnings' lines and texts, for a script that calls run(function, configs...).
    local function warnings(source)
      local result = support.run_script([[local mw = require "moonwarp"
        local b, m = mw.zeros("f32", 64), mw.zeros("f32", 4, 8)
        local index, tx = mw.index, mw.thread_idx_x
        local function run(fn, ...)
          local kernel = mw.kernel(fn)
          for _, config in ipairs {...} do kernel:launch(config) end
        end
        ]] .. source, {device = "lua"})
      support.succeeds(result)
      local found = {}
      for line, text in result.stderr:gmatch("script.lua:(%d+): ([^\n]*)") do
        found[#found + 1] = {line - 7, text:match("fill their slots") or text:match("this shuffle")
          or text:match("gives 2 indices.*only 1 is kept") and "dropped" or text}
      end
      return found
    end

    it("of threads that end before they share, and of dropped indices", function()
      assert.are.same({{2, "fill their slots"}, {4, "this shuffle"}, {5, "this shuffle"},
        {6, "dropped"}}, warnings [[run(function() local i, s = index(), mw.shared("f32", 8)
          s[tx()] = 1 mw.sync_threads() b[i] = s[0] end,
          {over = 8, block = 8}, {over = 9, block = 8}, {over = 10, block = 8})
        run(function() b[index()] = mw.warp_shfl_down(1, 0) end, {over = 32}, {over = 40})
        run(function() b[tx()] = mw.warp_shfl_down(1, 0) end, {over = 40})
        run(function() m[index()][0] = 1 end, {over = m}, {over = {2, 2}})]])
    end)

    it("but not of code that is right", function()
      assert.are.same({}, warnings [[
        run(function() local i, s = index(), mw.shared("f32", 8)
          s[tx()] = 1 mw.sync_threads() b[i] = s[7] end, {over = 16, block = 8})
        run(function() local s = mw.shared("f32", 8)
          s[tx()] = 1 mw.sync_threads() b[index()] = s[7] end, {over = 9, block = 8})
        run(function() local i, s = index(), mw.shared("f32", 1)
          if tx() == 0 then s[0] = 1 end mw.sync_threads() b[i] = s[0] end, {over = 9, block = 8})
        run(function() b[index()] = mw.block_sum(1) + mw.warp_sum(1) + mw.block_scan(1)
          + mw.warp_scan(1) + mw.warp_shfl(1, 0) + mw.warp_shfl_up(1, 1) end, {over = 41})
        run(function() b[index()] = mw.warp_shfl_xor(1, 16) end, {over = 32})
        run(function() b[index()] = mw.warp_shfl_xor(1, 1) end, {over = 6})
        run(function() m[index()][0] = 1 end, {over = {4, 1}}, {over = 4})
        run(function() m[index()][tx()] = 1 end, {over = m, block = {8, 1}})
        run(function() local y = index() local _, x = index() m[y][x] = 1 end, {over = m})]])
    end)
  end)

  it("places a mock thread", function()
    local config = {over = {3, 20}, block = {16, 2}}
    assert.are.same({2, 19}, {mw.thread({3, 0}, {1, 1}, config):index()})
    local past = mw.thread({4, 0}, {1, 1}, config)
    assert.are.equal(0, select("#", past:run(function() return mw.index(), "went on" end)))
    support.raises(function() past:run(error, "its own") end, "its own")
    support.raises(function() mw.thread(0, 0, {cover = 1}):index() end, "with 'over'")
  end)
end)
