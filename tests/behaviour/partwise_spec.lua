-- Shuffles, reductions, scans and atomics of vectors, quaternions and matrices.
local mw = require "moonwarp"
local Pack = require "behaviour.pack"
local support = require "support"

local vec2, vec3, mat2, quat = mw.vec2, mw.vec3, mw.mat2, mw.quat

local forty = {{grid = 1, block = 40}}

local function triangle(n) return n * (n + 1) // 2 end

local cases = Pack.new()

cases:threads("shuffles give each lane a value of its own", forty, function()
  local id = mw.global_id()
  local v = vec3(id, id + 0.5, -id)
  local got, m = mw.warp_shfl(v, 3), mw.warp_shfl_xor(mat2(id, 1, 2, 2 * id), 1)
  got.x, v.y = got.x + id, 0.0
  mw.sync_threads()
  return got.x, got.y, got:dot(vec3(0, 0, 1)), v.x, m.x.x, m:det(),
    mw.warp_shfl_up(quat(0, 0, 0, id), 1).w, mw.warp_shfl(m[id % 2], 1).y
end, function(id)
  local third, other = (id & ~31) + 3, id ~ 1
  return third + id, third + 0.5, -third + 0.0, id, other, 2 * other * other - 2,
    id % 32 == 0 and id or id - 1, 2 * (id & ~31)
end)

cases:threads("reductions take each part alone", forty, function()
  local id = mw.global_id()
  local v = vec2(id, -id)
  local sum, low, high = mw.block_sum(v), mw.warp_min(v, 8), mw.block_max(mat2(id, -id, 1, id % 7))
  sum.x = sum.x + id
  mw.sync_threads()
  return sum.x, sum.y, low.x, low.y, high.x.x, high.x.y, high.y.y
end, function(id) return 780 + id, -780, id & ~7, -(id | 7), 39, 0, 6 end)

cases:threads("scans give three values", forty, function()
  local id = mw.global_id()
  local up_to, before, all = mw.block_scan(vec2(id, 0.5))
  local z, earlier = mw.warp_scan(mw.complex(1, -2), 4)
  return up_to.x, up_to.y, before.x, before.y, (all * 2).x, all.y, z.re, earlier.im
end, function(id)
  return triangle(id), (id + 1) / 2, triangle(id - 1), id / 2, 1560, 20.0, id % 4 + 1.0,
    id % 4 * -2 + 0.0
end)

cases:declare("with vectors and matrices,")

-- A value's numbers, row by row.
local function numbers(value)
  if type(value.x) == "number" then return {value:unpack()} end
  return {numbers(value.x), numbers(value.y)}
end

describe("atomics on vectors and matrices", function()
  support.each_device({cubins = true, faultless = true}, function()
    it("lose no update to any part, in buffers, fields and shared memory", function()
      local Cell = mw.struct {{"id", "u8"}, {"mass", "f64"}, {"turn", "quat"}}
      local sums, cells = mw.zeros("vec3", 2, 2), mw.zeros(Cell, 3)
      local bounds, moments = mw.zeros("vec2i", 2), mw.zeros("mat2d", 1)
      mw.kernel(function()
        local id, tile = mw.global_x(), mw.shared("vec2", 1)
        if mw.is_block_leader() then tile[0] = vec2(0) end
        mw.sync_threads()
        mw.atomic_add(tile, 0, {1, 0.5})
        mw.atomic_add(sums[1], id % 2, vec3(1, id, -0.25))
        mw.atomic_sub(cells:field "turn", 2, quat(1, 2, 3, 4))
        mw.atomic_min(bounds, 0, vec2(id - 5, -id))
        mw.atomic_max(bounds, 1, vec2(id - 5, -id))
        mw.sync_threads()
        if mw.is_block_leader() then mw.atomic_add(moments, 0, tile[0]:outer(vec2(1, 4))) end
      end):launch {grid = 2, block = 40}
      assert.are.same({{0, 0, 0}, {40, 1560, -10}, {40, 1600, -10}},
        {numbers(sums[0][1]), numbers(sums[1][0]), numbers(sums[1][1])})
      assert.are.same({0, {0, 0, 0, 0}, {-80, -160, -240, -320}},
        {cells[2].mass, numbers(cells[1].turn), numbers(cells[2].turn)})
      assert.are.same({{-5, -79}, {74, 0}}, {numbers(bounds[0]), numbers(bounds[1])})
      assert.are.same({{80, 320}, {40, 160}}, numbers(moments[0]))
    end)

    it("return the old value, and show in an element that was read before", function()
      local m, out = mw.zeros("mat2", 1), mw.zeros("f32", 4)
      m[0] = mat2(1, 2, 3, 4)
      mw.kernel(function()
        local held = m[0]
        local old = mw.atomic_add(m, 0, held)
        old.x.x = 10
        mw.atomic_add(m:field "y":field "y", 0, 1)
        out[0], out[1], out[2], out[3] = old:det(), old.y.x, held.x.x, held.y.y
      end):launch {grid = 1, block = 1}
      assert.are.same({{34, 3, 2, 9}, {{2, 4}, {6, 9}}}, {out:totable(), numbers(m[0])})
    end)
  end)
end)

describe("what cannot be taken part by part", function()
  local Pair = mw.struct {{"count", "i32"}, {"at", "vec2"}}
  local line = debug.getinfo(1, "l").currentline
  local MISTAKES = {
    function(_, _) local v = vec2(1, 2) v.y = true mw.warp_sum(v) end,
    function(_, pairs) mw.atomic_add(pairs, 0, pairs[0]) end,
    function(points, _) mw.atomic_exch(points, 0, vec2(1)) end,
    function(points, _) mw.atomic_add(points, 0, vec3(1)) end,
    function(points, _) mw.atomic_add(points, 0, 1) end,
  }
  local MESSAGES = {
    "bad argument #1 to 'mw.warp_sum' (its part 'y' is a boolean value, not a number)",
    'whole; give it one field, as in pairs:field("count")',
    'mw.atomic_exch cannot take elements of vec2 whole; give it one field, as in points:field("x")',
    "cannot store a table with the field 'z' in 'points', which holds vec2",
    "cannot store an integer in 'points', which holds vec2",
  }

  support.each_device(function()
    it("is refused at its line", function()
      for n, fn in ipairs(MISTAKES) do
        support.raises(function()
          mw.kernel(fn):launch({cover = 1}, mw.zeros("vec2", 1), mw.zeros(Pair, 1))
        end, "partwise_spec.lua:" .. line + 1 + n, MESSAGES[n])
      end
    end)
  end)
end)
