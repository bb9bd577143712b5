-- The library over the cpu device's own sorts, whose algorithms tests/cpu/sort_test.c checks.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local sorter = require "moonwarp.sorter"
local cases = require "library.cases"
local measure = require "library.measure"
local support = require "support"

local ROWS, LENGTH = 3, 70

local function steps_of(work)
  mw.timeline(true)
  mw.trace(true)
  work()
  mw.trace(false)
  local names = {}
  for event in mw.timeline(true) do names[#names + 1] = event.name end
  return names
end

describe("the cpu device's own sort", function()
  cases.each_device({"cpu"}, function()
    -- The lua device runs the kernels that a GPU does.
    local function agrees_with_lua(dtype, shape, call)
      local list, results = cases.varied(dtype, shape[1] * shape[2]), {}
      for n, device in ipairs {"lua", "cpu"} do
        mw.use(device)
        results[n] = {call(mw.buffer(dtype, list):reshape(shape))}
        for i, b in ipairs(results[n]) do results[n][i] = b:bytes() end
      end
      assert.is_true(#results[1] > 0)
      assert.are.same(results[1], results[2])
    end

    for dtype in ("i32 u32 f32 i64 u64 f64"):gmatch("%S+") do
      it("gives the kernels' bytes for " .. dtype, function()
        agrees_with_lua(dtype, {ROWS, LENGTH}, function(m)
          local copy = m:to(m.device)
          return m:argsort(), m:argsort {descending = true},
            K.sort(m, {descending = true, out = mw.empty(dtype, m.shape)}), (K.sort(copy))
        end)
      end)

      it("finds the first NaN or extreme in rows of " .. dtype, function()
        agrees_with_lua(dtype, {mw.device().multiprocessors + 12, 8}, function(m)
          return m:argmin(1), m:argmax(1)
        end)
      end)
    end

    it("takes narrow keys, views, expressions and payloads", function()
      agrees_with_lua("f16", {ROWS, LENGTH}, function(m) return m:argsort {descending = true} end)
      agrees_with_lua("f32", {ROWS, LENGTH}, function(m)
        local places = (m * 1):argsort(0)
        K.sort(m:slice {{}, {1, 20, 3}})
        return places, m, K.sort(m:to(m.device), mw.arange("i32", ROWS * LENGTH):reshape(m.shape))
      end)
    end)

    it("does not mistake an expression for its input", function()
      local m = mw.arange("f32", 8 * 1024):reshape(1024, 8)
      assert.are.same({7, 0}, {m:argmax(1)[5], (-m):argmax(1)[5]})
    end)

    it("may store the indices over the keys", function()
      local keys = mw.buffer("i64", {30, 10, 20})
      assert.are.same({1, 2, 0}, keys:argsort {out = keys}:totable())
    end)

    it("first computes an expression that reads the keys", function()
      local keys = mw.buffer("f64", {3, 1, 2})
      local doubled = keys * 2
      K.sort(keys)
      assert.are.same({{1, 2, 3}, {6, 2, 4}}, {keys:totable(), doubled:totable()})
    end)

    it("is one step, in a plan too, with at most a copy of the keys to spare", function()
      local m = mw.buffer("f64", {{3, 1, 2, 0, 0, 0, 0, 0}})
      local places
      local plan = mw.plan(function()
        places = m:argsort {descending = true}
        K.sort(m)
      end)
      collectgarbage()
      assert.are.same({"K.sort: order", "K.sort: keys"}, steps_of(function() plan:run() end))
      assert.are.same({0, 2, 1, 3, 4, 5, 6, 7}, places[0]:totable())
      plan:run()
      assert.are.same({7, 6, 5, 0, 1, 2, 3, 4}, places[0]:totable())
      assert.are.equal(64, measure.scratch(function() return (K.sort(m)) end))
    end)

    it("refuses buffers that it could overrun", function()
      local keys, spare = mw.zeros("f32", 2, 4), mw.zeros("f32", 1, 4)
      local function refuses(call, ...)
        local arguments = {...}
        support.raises(function() call(table.unpack(arguments)) end, "no sort of its own")
      end
      refuses(sorter.sort, keys, mw.zeros("f32", 0, 4), "ascending")
      refuses(sorter.sort, keys, mw.zeros("f32", 1, 3), "ascending")
      refuses(sorter.sort, keys, keys, "ascending")
      refuses(sorter.sort, keys:t(), mw.zeros("f32", 1, 2), "ascending")
      refuses(sorter.sort, mw.zeros("u8", 2, 4), mw.zeros("u8", 1, 4), "ascending")
      refuses(sorter.order, keys, spare, "ascending", mw.zeros("i64", 1, 4))
      refuses(sorter.order, keys, spare, "ascending", mw.zeros("i64", 2, 5))
      refuses(sorter.order, keys, spare, "ascending", mw.zeros("i32", 2, 4))
    end)
  end)
end)
