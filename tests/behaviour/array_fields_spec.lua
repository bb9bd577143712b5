-- An array field that is held keeps its values when it is replaced, as a table in a Lua list does.
local mw = require "moonwarp"
local raises_at = require "support.raises_at"
local support = require "support"
local vec2 = mw.vec2

local ONE = {grid = 1, block = 1}
local REPLACED = "cannot change or view an array field that has been replaced since it was read"
local Item = mw.struct {{"k", "i32"}, {"a", "i32", 2}, {"b", "i32", 2}}
local Path = mw.struct {{"from", "vec2", 2}, {"to", "vec2", 2}}

local function item(k) return {k = k, a = {k, 10 * k}, b = {-k, -10 * k}} end
local function items() return mw.buffer(Item, {item(3), item(1), item(2)}) end

local function paths()
  return mw.buffer(Path, {{from = {vec2(1, 2), vec2(3, 4)}, to = {vec2(5, 6), vec2(7, 8)}}})
end

local function on_host(fn, ...) fn(...) end

local function in_kernel(fn, ...)
  mw.kernel(fn):launch(ONE, ...)
  mw.sync()
end

-- Asserts the error of a call, with its line in this file.
local function fails_at(line, words, ...)
  local ok, message = pcall(...)
  assert.is_false(ok)
  assert.matches(("array_fields_spec.lua:%d: %s"):format(line, words), message, 1, true)
end

local function this_line() return debug.getinfo(2, "l").currentline end

local function declare(run)
  it("are swapped, with each other or with themselves", function()
    local function swap(p, i, j)
      local e, held = p[2], p[1].a
      e.a, e.b = e.b, e.a
      p[i].a, p[j].a = p[j].a, p[i].a
      if i == j then held[0] = 99 end
    end
    local p, q = items(), items()
    run(swap, p, 0, 1)
    run(swap, q, 1, 1)
    assert.are.same({
      {k = 3, a = {1, 10}, b = {-3, -30}}, {k = 1, a = {3, 30}, b = {-1, -10}},
      {k = 2, a = {-2, -20}, b = {2, 20}},
    }, p:totable())
    assert.are.same({99, 10}, q[1].a:totable())
  end)

  it("keep what they last had, once they or their elements are replaced", function()
    local p = items()
    run(function(ps, other, i)
      local e = ps[0]
      local copy, either = {k = e.k, a = e.a, b = e.b}, i == 1 and ps[2].b or other
      ps[0].a[i] = 31
      ps[0] = ps[1]
      ps[1] = copy
      ps[2].b = {7, 8}
      ps[2].k = either[i] + #either
      for n, value in pairs(either) do ps[2].a[n] = value end
    end, p, mw.zeros("i32", 5), 1)
    assert.are.same({item(1), {k = 3, a = {3, 31}, b = {-3, -30}},
      {k = -18, a = {-2, -20}, b = {7, 8}}}, p:totable())
  end)

  it("may be the key of an insertion sort", function()
    local p = items()
    run(function(ps)
      for i = 1, #ps - 1 do
        local x, j = ps[i], i - 1
        while j >= 0 and ps[j].a[0] > x.a[0] do ps[j + 1], j = ps[j], j - 1 end
        ps[j + 1] = x
      end
    end, p)
    assert.are.same({item(1), item(2), item(3)}, p:totable())
  end)

  it("may hold vectors, which cannot be changed once the array is replaced", function()
    local line = this_line()
    local function turn(ps, i, changes)
      local e = ps[0]
      local old = e.from
      e.from, e.to = e.to, e.from
      e.from[0] = old[i] * 2
      if changes == 1 then old[i].x = 0 end
    end
    local p = paths()
    run(turn, p, 1, 0)
    assert.are.same({from = {vec2(6, 8), vec2(7, 8)}, to = {vec2(1, 2), vec2(3, 4)}},
      p:totable()[1])
    fails_at(line + 6, "cannot change an element that has been moved", run, turn, paths(), 1, 1)
  end)

  it("take the tables of their entries along when they are moved", function()
    local line = this_line()
    local function move(ps, i, how)
      local e = ps[i]
      if how == 1 then ps[0], ps[1] = ps[1], ps[0] end
      if how == 2 then ps[0].from, ps[1].from = ps[1].from, ps[0].from end
      if how >= 3 then ps[i] = {from = ps[2].to, to = ps[2].to} end
      if how == 3 then ps[2].to = e.from end
      if how == 4 then ps[2].to = e.to end
    end
    local function change(ps, i, how)
      local entry = ps[i % 2].from[1]
      move(ps, i, how)
      entry.x = 1
    end
    for i = 0, 1 do
      for how = 1, 3 do
        fails_at(line + 12, "cannot change an element that has been moved", run, change,
          mw.zeros(Path, 3), i, how)
      end
      local p = mw.zeros(Path, 3)
      run(change, p, i, 4)
      assert.are.same(mw.zeros(Path, 3):totable(), p:totable())
    end
  end)

  it("cannot be changed once they are replaced, even if they are stored back", function()
    local line = this_line()
    local function change(ps, i)
      local old = ps[0].a
      ps[i].a = {7, 8}
      ps[i].a = old
      old[0] = 5
    end
    local p = items()
    run(change, p, 1)
    assert.are.same({{5, 30}, {3, 30}}, {p[0].a:totable(), p[1].a:totable()})
    fails_at(line + 5, REPLACED, run, change, p, 0)
  end)
end

describe("held array fields", function()
  describe("on the host", function()
    support.each_device({"cpu", "cuda"}, function()
      declare(on_host)

      it("keep the values of pending expressions, and outlive their buffer's memory", function()
        local p = items()
        local old = p[0].a
        local before = old * 2
        p[0] = item(9)
        local after = old * 2
        p:free()
        assert.are.same({{6, 60}, {6, 60}}, {before:totable(), after:totable()})
        raises_at(function() old:fill(0) end, REPLACED)
      end)

      it("leave their entries a way back to the buffer", function()
        local p = paths()
        local first = p[0].from[0]
        p[0].from = {vec2(0), vec2(0)}
        p[0].from[0] = first
        first.y = 9
        assert.are.same({vec2(1, 9), vec2(0)}, p[0].from:totable())
      end)
    end)
  end)

  describe("in a kernel", function()
    support.each_device({"cpu", "lua"}, function()
      declare(in_kernel)

      it("have no views and no atomics once they are replaced", function()
        local line = this_line()
        local function use(ps, how)
          local old = ps[0].a
          ps[0] = ps[1]
          if how == 1 then ps[2].k = old:slice(1)[0] end
          if how == 2 then mw.atomic_add(old, 0, 1) end
        end
        for how = 1, 2 do fails_at(line + 3 + how, REPLACED, in_kernel, use, items(), how) end
      end)
    end)

    support.each_device({"cpu", "sim", "lua"}, function()
      it("keep their values when another thread replaces them after a barrier", function()
        local p = items()
        mw.kernel(function(ps)
          local t = mw.thread_idx_x()
          local mirrored = ps[2 - t].a
          ps[t].a[1] = t
          mw.sync_threads()
          local first = mirrored[t & 1]
          ps[t].a = mirrored
          mw.sync_threads()
          ps[t].b = {first, mirrored[0]}
        end):launch({grid = 1, block = 3}, p)
        assert.are.same({
          {k = 3, a = {2, 2}, b = {2, 2}}, {k = 1, a = {1, 1}, b = {1, 1}},
          {k = 2, a = {3, 0}, b = {3, 3}},
        }, p:totable())
      end)
    end)

    it("cannot be changed if another thread may have replaced them", function()
      raises_at(function()
        mw.kernel(function(ps)
          local other = ps[1 - mw.thread_idx_x()].a
          mw.sync_threads()
          ps[mw.thread_idx_x()].a = {1, 2}
          mw.sync_threads()
          other[0] = 1
        end):launch({grid = 1, block = 2}, items())
      end, "cannot change or view the array 'ps.a': another thread may have replaced it")
    end)
  end)
end)
