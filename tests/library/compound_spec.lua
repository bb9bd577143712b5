-- The library with structs, vectors and matrices: what moves or maps them, and what refuses.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local support = require "support"

local Body = mw.struct {{"id", "u8"}, {"pos", "vec3"}, {"tags", "i16", 3}}

local function body(id) return {id = id, pos = mw.vec3(id, 0.5, -id), tags = {1, id, 3}} end

local function bodies(ids)
  local list = {}
  for n, id in ipairs(ids) do list[n] = type(id) == "table" and bodies(id):totable() or body(id) end
  return mw.buffer(Body, list)
end

local function assert_bodies(ids, found)
  assert.same({Body, bodies(ids):totable()}, {found.dtype, found:totable()})
end

local function refuses(fn, ...)
  local line = debug.getinfo(fn, "S").linedefined
  support.raises(fn, ("compound_spec.lua:%d: "):format(line), ...)
end

describe("compound elements", function()
  support.each_device({faultless = true}, function()
    it("are payloads of a sort, with gaps or along an axis, and in a plan", function()
      local keys, all = mw.buffer("f32", {3, 1, 2}), bodies {10, 11, 12, 13, 14, 15}
      local places = bodies {7, 8, 9}
      K.sort(keys, all:slice(0, 3, 2), places:field("pos"))
      assert_bodies({12, 11, 14, 13, 10, 15}, all)
      assert.same({{7, 8, 9}, {8, 9, 7}},
        {places:field("id"):totable(), places:field("pos"):field("x"):totable()})
      local grid = bodies {{1, 2}, {3, 4}}
      K.sort(mw.buffer("f32", {{2, 0}, {1, 5}}), grid, 0)
      assert_bodies({{3, 2}, {1, 4}}, grid)
      local out = {mw.zeros("f32", 3), mw.zeros(Body, 3)}
      local plan = mw.plan(function() K.sort(keys, all:slice(0, 3), {out = out}) end)
      keys:copy(mw.buffer("f32", {9, 8, 7}))
      plan:run()
      assert_bodies({14, 11, 12}, out[2])
    end)

    it("move with the bytes that no field has, which need not have been written", function()
      local Part = mw.struct {{"n", "i32"}, size = 8}
      local words, order = mw.buffer("i32", {1, -1, 2, -2}), mw.buffer("i32", {1, 0})
      assert.same({2, -2, 1, -1}, words:reinterpret(Part):take(order):reinterpret("i32"):totable())
      local parts = mw.empty(Part, 2)
      parts:field("n"):copy(order)
      assert.same({{n = 0}, {n = 1}}, parts:take(order):totable())
      assert.same({{n = 1}}, parts:compress(order:gt(0)):totable())
    end)

    it("are taken, compressed, joined and transposed", function()
      local grid = bodies {{1, 2, 3}, {4, 5, 6}}
      assert_bodies({{3, 1}, {6, 4}}, grid:take(mw.buffer("i32", {-1, 0}), 1))
      assert_bodies({{2, 5}}, grid:t():take(mw.buffer("i32", {1}), 0))
      assert_bodies({{1, 3}, {4, 6}}, grid:compress(mw.buffer("bool", {true, false, true}), 1))
      assert_bodies({{1, 2, 3, 1}, {4, 5, 6, 4}}, mw.concat({grid, grid:slice {{}, {0, 1}}}, 1))
      assert_bodies({{1, 4}, {2, 5}, {3, 6}}, K.transpose(grid))
      assert_bodies({}, grid:take(mw.zeros("i32", 0)))
    end)

    it("are a map's inputs and outputs", function()
      local grid = bodies {{1, 2}, {3, 4}}
      local function shifted(b, by, scale) return (b.pos + by) * scale end
      local out = K.map(shifted, mw.zeros("vec3", 2, 2), grid:t(), mw.buffer("f32", {0, 10}), 2)
      assert.same({{2, 26}, {4, 28}}, out:field("x"):totable())
      local row = out[0]
      K.map(function(v) return -v end, row, row:slice(1, 2, -1))
      assert.same({-26, -2}, row:field("x"):totable())
      local heights = row:map(function(v) return v.y end)
      local doubled = row:map(function(v) return v * 2 end)
      assert.same({"f32", {-21, -1}}, {heights.dtype, heights:totable()})
      assert.same({"vec3", -52}, {doubled.dtype, doubled[0].x})
      assert_bodies({5, 6}, mw.buffer("u8", {5, 6}):map(body, {type = Body}))
    end)

    it("come to a map's function as copies, and its result has the type that it returns", function()
      local row = bodies {1, 2}
      local moved = row:map(function(b, by) b.pos.x = b.pos.x + by.y return b end, mw.vec2(0, 10))
      assert.same({11, 12}, moved:field("pos"):field("x"):totable())
      assert_bodies({1, 2}, row)
      local places = row:map(function(b) return b.pos end)
      local cells = mw.buffer("f64", {1.5}):map(function(x) return mw.i32(mw.vec2(x, -x)) end)
      assert.same({"vec3", -2, "vec2i", -1}, {places.dtype, places[1].z, cells.dtype, cells[0].y})
      refuses(function() row:map(function(b) b.tags[0] = 9 return b end) end, "read-only")
    end)
  end)

  it("are refused, with advice, by whatever computes with numbers", function()
    for _, type in ipairs {Body, "vec3"} do
      local b, m, numbers = mw.zeros(type, 4), mw.zeros(type, 4, 4), mw.zeros("f32", 4, 4)
      for _, call in ipairs {
        function() K.sum(b) end,
        function() K.reduce(mw.max, 0, b) end,
        function() K.scan(b) end,
        function() K.sort(b) end,
        function() K.histogram(b, 4) end,
        function() K.softmax(m) end,
        function() K.matmul(numbers, m) end,
        function() numbers:matmul(m) end,
        function() b:cumsum() end,
        function() b:argsort() end,
        function() b:topk(1) end,
        function() b:max() end,
        function() numbers:take(b) end,
        function() numbers:compress(b, 0) end,
      } do
        refuses(call, ":field(name)")
      end
      for _, call in ipairs {
        function() K.transpose(numbers, {out = m}) end,
        function() K.transpose(m, {out = numbers}) end,
        function() K.matmul(numbers, numbers, {out = m}) end,
        function() K.softmax(numbers, {out = m}) end,
        function() K.scan(numbers[0], {out = b}) end,
        function() K.random("f32", 1, 4, {out = b}) end,
        function() numbers:sum(0, {out = b}) end,
        function() mw.arange("i32", 4, {out = b}) end,
        function() mw.concat {m, numbers} end,
      } do
        refuses(call, "types differ")
      end
      refuses(function() mw.ones(type, 2) end, "'ones' cannot make elements of")
      refuses(function() mw.arange(type, 2) end, "'arange' cannot make elements of")
      refuses(function() K.map(mw.abs, b, m) end, "their shapes differ")
    end
  end)
end)
