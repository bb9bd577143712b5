-- The tables that stand for compound elements: on the host, and in a thread that runs as plain Lua.
local mw = require "moonwarp"
local support = require "support"
local raises = require "support.raises_at"
local vec2 = mw.vec2

local Item = mw.struct {{"tag", "u8"}, {"pos", "vec2"}, {"ids", "i32", 2}, {"ends", "vec2", 2}}

local function item(n)
  return {tag = n, pos = vec2(n, -n), ids = {n, 2 * n}, ends = {vec2(n, 0), vec2(0, n)}}
end

local function items() return mw.buffer(Item, {item(1), item(2), item(3)}) end

local function as_thread(fn) return mw.thread(0, 0, {grid = 1, block = 1}):run(fn) end

-- What holds in both places.
local function acts_as_a_list()
  local b = items()
  local p, q = b[0], b[0]
  b[0].tag, b[0].pos.x, p.pos.y, p.ids[1], p.ends[1].x = 256 + 7, 0.1, 8, 9, 10
  local rounded = mw.f32(0.1)
  local expected = {tag = 7, pos = vec2(rounded, 8), ids = {1, 9}, ends = {vec2(1, 0), vec2(10, 1)}}
  assert.are.same(expected, b:totable()[1])
  assert.are.same({7, rounded, 9}, {q.tag, q.pos.x, q.ids[1]})
  assert.is_true(p == q and p ~= b[1])

  local old = p.pos
  b:field("pos")[0] = {5, 6}
  old.x = -1
  assert.are.same({vec2(-1, 8), vec2(5, 6), vec2(5, 6)}, {old, q.pos, b:totable()[1].pos})
  p.pos.y = 4
  b[0] = p
  p.tag = 11
  expected.tag, expected.pos = 11, vec2(5, 4)
  assert.are.same(expected, b:totable()[1])

  local pos, last = p.pos, p.ends[1]
  b[0], b[2] = b[2], expected
  assert.are.same({item(3), item(2), expected}, b:totable())
  p.tag, pos.x, last.y = 12, 13, 14
  assert.are.same({12, vec2(13, 4), vec2(10, 14)}, {q.tag, q.pos, last})
  q.pos = {15, 16}
  assert.are.same({vec2(13, 4), vec2(15, 16)}, {pos, p.pos})
  assert.is_true(p == q and p ~= b[0])
  assert.are.same({item(3), item(2), expected}, b:totable())
  local ids = p.ids
  p.ids = {17, 18}
  assert.are.same({{1, 9}, {17, 18}}, {ids:totable(), q.ids:totable()})
  raises(function() p.ids[0] = 1 end, "an array field that has been replaced since it was read")

  local second, first_end = b[1], b[1].ends[0]
  second.ends = {b[1].ends[1], first_end}
  second.ids = mw.buffer("u8", {20, 21})
  raises(function() first_end.y = 22 end, "has been moved since it was read")
  assert.are.same({tag = 2, pos = vec2(2, -2), ids = {20, 21}, ends = {vec2(0, 2), vec2(2, 0)}},
    b:totable()[2])

  local moved, its_pos = b[0], b[0].pos
  b[0], b[2] = b[2], b[0]
  raises(function() moved.tag = 1 end, "has been moved since it was read")
  raises(function() its_pos.x = 1 end, "has been moved since it was read")
  assert.are.same({expected, item(3)}, {b:totable()[1], b:totable()[3]})
  b[0] = moved
  moved.tag, its_pos.x = 30, 31
  assert.are.same({30, 31, 3}, {b[0].tag, b[0].pos.x, b[2].tag})
end

describe("an element's table", function()
  support.each_device(function()
    it("acts as in a list of tables", acts_as_a_list)

    it("holds the element as it was read, with the writes of other tables", function()
      local b = mw.buffer("vec2", {{1, 2}})
      local before = b[0]
      b:reinterpret("f32"):fill(10)
      local after = b[0]
      assert.are.equal(vec2(9, 8), after - before)
      after.y = 20
      assert.are.same({vec2(1, 20), vec2(10, 20)}, {before, b:totable()[1]})
      b:free()
      assert.are.equal(vec2(1, 20), before)
      raises(function() before.x = 1 end, "the buffer has been freed")
    end)

    it("is a kernel's argument, and is captured with its present values", function()
      local b, out = items(), mw.zeros("f32", 2)
      local p = b[1]
      local function sum(each) return each.pos:dot(each.ends[0]) + each.tag + each.ids[1] end
      local kernel = mw.kernel(function(o, given) o[0], o[1] = sum(given), sum(p) end)
      local function run()
        kernel:launch({grid = 1, block = 1}, out, b[2])
        return out:totable()
      end
      assert.are.same({18, 10}, run())
      b[2].tag, p.ids[1] = 4, 5
      assert.are.same({19, 11}, run())
      b[1].pos.x = 3
      assert.are.same({19, 13}, run())
    end)

    it("leaves the padding alone", function()
      local Padded = mw.struct {{"a", "u8"}, {"b", "i16"}, size = 6}
      local b = mw.from_bytes(mw.struct {{"pair", Padded, 2}}, ("."):rep(12))
      b[0] = {pair = {{a = 65, b = 0x4242}, {a = 67, b = 0x4444}}}
      assert.are.equal("A.BB..C.DD..", b:bytes())
      b[0].pair = mw.from_bytes(Padded, "abcdefghijkl")
      assert.are.equal("a.cd..g.ij..", b:bytes())
    end)
  end)

  it("acts as in a list of tables in a thread", function() as_thread(acts_as_a_list) end)

  it("follows memory in a thread, until the element is replaced", function()
    local b = items()
    local outside = b[0]
    as_thread(function()
      local p = b[0]
      mw.atomic_add(b:field("pos"):field("x"), 0, 5)
      assert.are.equal(6, p.pos.x)
      b:field("tag")[0] = 9
      b[0] = item(4)
      b:field("tag")[0] = 10
      assert.are.same({9, vec2(6, -1)}, {p.tag, p.pos})
    end)
    outside.tag = 20
    assert.are.same({vec2(1, -1), 20}, {outside.pos, b[0].tag})
  end)

  it("is a table, with its class if it has one", function()
    local p, m = items()[1], mw.buffer("mat2", {{{3, 4}, {0, 1}}})
    local keys = {}
    for key in pairs(p) do keys[#keys + 1] = key end
    assert.are.same({"table", {"tag", "pos", "ids", "ends"}}, {type(p), keys})
    assert.is_falsy(getmetatable(p))
    assert.are.equal(getmetatable(vec2(0)), getmetatable(p.pos))
    assert.are.equal(getmetatable(mw.mat2(1, 0, 0, 1)), getmetatable(m[0]))
    assert.are.same({5, 2, "vec2(3.0, 4.0)"}, {m[0].x:length(), #m[0].x, tostring(m[0].x)})
    assert.is_true(vec2(2, -2) == p.pos and p.pos == vec2(2, -2) and p.pos ~= m[0].x)
    m[0][1][0], m[0][0] = 7, -p.pos
    assert.are.same({-2, 2, 7, 1}, m:reinterpret("f32"):totable())
    assert.are.equal(7, m[0][1][0])
  end)

  it("is a value for other buffers, of its own type or of one with the same fields", function()
    local b = items()
    local Wide = mw.struct {{"ids", "f64", 2}, {"ends", "vec2d", 2}, {"pos", "vec2i"},
      {"tag", "i64"}}
    local replaced = b[2]
    b[2] = item(0)
    assert.are.same({item(2), item(3)}, mw.buffer(Item, {b[1], replaced}):totable())
    assert.are.same({item(2), item(3)}, mw.buffer(Wide, {b[1], replaced}):totable())
    assert.are.same({item(1)}, mw.empty(Item, 1):fill(b[0]):totable())
    assert.are.same({{1, -1}}, mw.buffer("f32", {b[0].pos}):totable())
  end)

  it("settles the results that read the element before it writes", function()
    local b = mw.buffer("vec2", {{1, 2}})
    for _, write in ipairs {function() b[0].x = 5 end, function() b[0] = vec2(7) end} do
      local old, doubled = b[0].x, b:field("x") * 2
      write()
      assert.are.equal(2 * old, doubled[0])
    end
  end)

  it("sees each write, however many readings of the element are kept", function()
    local b, history = mw.zeros("vec2i", 1), {}
    for n = 1, 20000 do
      b:field("y")[0] = n
      history[n] = b[0]
      history[n].x = -n
    end
    collectgarbage()
    assert.are.same({vec2(-20000, 1), vec2(-20000, 777)}, {history[1], history[777]})
  end)

  it("refuses a misspelt field, and a write that cannot be made", function()
    local b = items()
    local fixed = b:expand(1, 3)[0]
    local p = fixed[0]
    for message, mistake in pairs {
      ["unknown field 'tga' (did you mean 'tag'?)"] = function() return b[0].tga end,
      ["unknown field 'poz' (did you mean 'pos'?)"] = function() b[0].poz = vec2(0) end,
      ["unknown field 'z' (there are 'x' and 'y')"] = function() return b[0].pos.z end,
      ["unknown field 'length' (there are"] = function() b[0].pos.length = 1 end,
      ["index 2 out of bounds for a vec2"] = function() b[0].pos[2] = 1 end,
      ["cannot store nil (tag) as u8"] = function() b[0].tag = nil end,
      ["index 2 out of bounds for buffer of length 2"] = function() b[0].ids[2] = 1 end,
      ["index 3 out of bounds for buffer of length 3"] = function() b[3] = item(1) end,
    } do
      raises(mistake, message)
    end
    for _, mistake in ipairs {
      function() p.tag = 0 end, function() p.pos.x = 0 end, function() p.pos = vec2(0) end,
      function() p.ids[0] = 0 end, function() fixed[0] = item(0) end,
    } do
      raises(mistake, "the buffer is read-only")
    end
    assert.are.same({1, item(1)}, {p.tag, b:totable()[1]})
    raises(function() mw.plan(function() p = b[0] end) end, "read a buffer on the host")
  end)
end)
