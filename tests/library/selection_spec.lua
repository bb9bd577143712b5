-- take, compress and concat.
local mw = require "moonwarp"
local support = require "support"
local cases = require "library.cases"
local shapes = require "library.shapes"

local SAMPLE = {cpu = "f32", sim = "f32", cuda = ""}

describe("take", function()
  local function picking(indices)
    return function(line)
      return cases.list(#indices, function(n) return line[indices[n] % #line + 1] end)
    end
  end

  cases.each_type(cases.ALL, SAMPLE, function(dtype)
    it("picks along an axis or among all, and counts a negative index from the end", function()
      shapes.each(function(shape, axis, given)
        local list, length = cases.varied(dtype, shapes.count(shape)), shape[axis + 1]
        local b, own = shapes.input(dtype, list, shape), length == 0 and {0} or #shape < 6 and {2, 3} or {5}
        local indices = cases.whole("i32", shapes.count(own), -length, length - 1)
        cases.holds(dtype, shapes.with(shape, axis, table.unpack(own)),
          shapes.along(list, shape, axis, picking(indices)), b:take(shapes.input("i32", indices, own), given))
        if #list == 0 then return end
        indices = {#list - 1, -#list, 0, -1}
        cases.holds(dtype, {2, 2}, picking(indices)(list), b:take(shapes.input("i32", indices, {2, 2})))
      end)
    end)
  end)

  cases.each_type("i8 u8 i16 u16 i32 u32 i64 u64", {cpu = "i32", sim = "i32", cuda = ""}, function(dtype)
    it("refuses an index out of range at the script's line, and leaves `out` alone", function()
      local b, out = mw.buffer("f32", {5, 6, 7}), mw.zeros("f32", 3)
      cases.same({7, 5}, b:take(mw.buffer(dtype, {2, 0})))
      support.raises(function() b:take(mw.buffer(dtype, {1, 3, 9}), {out = out}) end,
        "selection_spec.lua:", "the index 3, at place 1, which is out of range for the 3 elements of f32[3]")
      local stray = dtype:find("u") and -1 or -4
      support.raises(function() b:take(mw.buffer(dtype, {stray}), 0) end, "out of range for axis 0")
      support.raises(function() b:slice(3):take(mw.zeros(dtype, 1)) end, "out of range")
      cases.same({0, 0, 0}, out)
    end)
  end)
end)

describe("compress", function()
  local function keeping(mask)
    return function(line)
      local kept = {}
      for n, x in ipairs(line) do
        if mask[n] then kept[#kept + 1] = x end
      end
      return kept
    end
  end

  cases.each_type(cases.ALL, SAMPLE, function(dtype)
    it("keeps what a mask selects, along an axis or among all", function()
      shapes.each(function(shape, axis, given)
        local list, length = cases.varied(dtype, shapes.count(shape)), shape[axis + 1]
        local b, mask = shapes.input(dtype, list, shape), cases.whole("bool", length, 0, 1)
        cases.holds(dtype, shapes.with(shape, axis, #keeping(mask)(mask)),
          shapes.along(list, shape, axis, keeping(mask)), b:compress(shapes.input("bool", mask, {length}), given))
        mask = cases.whole("bool", #list, 0, 2)
        local want = keeping(mask)(list)
        cases.holds(dtype, {#want}, want, b:compress(shapes.input("bool", mask, shape)))
      end)
    end)
  end)

  cases.each_device({"lua"}, function()
    it("fills the start of a longer `out` and gives the count, and refuses a shorter one", function()
      local b = mw.buffer("i32", {4, -1, 6, -2, 8})
      for _, layout in ipairs {shapes.dense, shapes.spaced} do
        local out = layout("i32", {9, 9, 9, 9}, {4})
        local result, count = b:compress(b:gt(0), {out = out})
        assert.are.same({out, {4, 6, 8, 9}, {3}}, {result, out:totable(), count:totable()})
        support.raises(function() b:compress(b:ne(0), {out = out}) end, "room for 4, but the mask selects 5")
        cases.same({4, 6, 8, 9}, out)
      end
      cases.same({-1, -2, 6, -2, 8}, (b:compress(b:lt(0), {out = b})))
    end)
  end)
end)

describe("mw.concat", function()
  cases.each_type(cases.ALL, SAMPLE, function(dtype)
    it("joins along an axis", function()
      shapes.each(function(shape, axis, given)
        local list, length, parts = cases.varied(dtype, shapes.count(shape)), shape[axis + 1], {}
        local cuts = {0, length // 3, length // 3, length}
        for n = 1, 3 do
          parts[n] = shapes.input(dtype, shapes.along(list, shape, axis, function(line)
            return {table.unpack(line, cuts[n] + 1, cuts[n + 1])}
          end), shapes.with(shape, axis, cuts[n + 1] - cuts[n]))
        end
        cases.holds(dtype, shape, list, mw.concat(parts, given))
      end)
    end)
  end)

  cases.each_device({"lua"}, function()
    it("promotes types, and copies even one buffer", function()
      local a, b = mw.buffer("u8", {200}), mw.buffer("i8", {-1, 2})
      cases.holds("i16", {4}, {200, -1, 2, 1}, mw.concat(table.pack(a, b, b:gt(0):slice(1))))
      mw.concat {a}:fill(0)
      assert.are.equal(200, a[0])
    end)

    it("reads a part of `out`, or an expression of it, as it was before", function()
      local b = mw.buffer("i32", {1, 2, 3, 4})
      cases.same({3, 4, 1, 2}, mw.concat({b:slice(2), b:slice(0, 2)}, {out = b}))
      cases.same({10, 20, 30, 40}, mw.concat({b:slice(2) * 10, b:slice(0, 2) * 10}, {out = b}))
    end)
  end)
end)
