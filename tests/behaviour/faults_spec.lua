-- Faults at run time have the same words on every device, and leave it usable.
local mw = require "moonwarp"
local support = require "support"

local primes, rows = {2, 3, 5}, {{1}, {2}}
local error, math = error, math
local lua_assert = _G.assert -- a spec's own is busted's

-- Each function is one line. It runs in thread 5 of block 1, with n = 100 and z = 0. In the Lua
-- VM a table's missing element is nil, and the fault is in using that.
local faults = {
  {function(y, _, n) y[n] = 1 end, "index 100 out of bounds for 'y' of length 100"},
  {function(y, _, _, z) y[0] = y[z - 1] end, "index -1 out of bounds for 'y' of length 100"},
  {function(y, _, n) local _ = y[n << 32] end,
    "index 429496729600 out of bounds for 'y' of length 100"},
  {function(_, m, n) m[n // 25][0] = 1 end, "index 4 out of bounds for 'm' of length 4"},
  {function(_, m, n) m[0][n // 20] = 1 end, "index 5 out of bounds for 'm' of length 5"},
  {function(y, _, n) y:slice(10, 5)[n // 20] = 1 end, "index 5 out of bounds for 'y' of length 5"},
  {function(y, _, n) y[0] = #y:slice(n - 1, 2) end, "slice"},
  {function(y, _, n) y[0] = #y:reshape(n, 2) end, "reshape"},
  {function(y, _, n) mw.atomic_add(y, n, 1) end, "index 100 out of bounds for 'y' of length 100"},
  {function(y, _, n) y[0] = mw.load_vector(y, n) end, "out of bounds for 'y' of length 100"},
  {function(y, _, n) y[0] = mw.load_vector(y, n - 6) end,
    "index 94 of a vector in 'y' is not a multiple of 4"},
  {function(_, _, n, _, tile) tile[n] = 1 end, "index 100 out of bounds for 'tile' of length 8"},
  {function(y, _, _, z) y[0] = primes[z] end, "index 0 out of bounds for 'primes' of length 3",
    lua = "nil"},
  {function(y, _, n, z) y[0] = n // z end, "attempt to divide by zero"},
  {function(y, _, n, z) y[0] = n % z end, "attempt to perform 'n%0'"},
  {function(y, _, n, z) for i = 1, n, z do y[0] = i end end, "'for' step is zero"},
  {function(y, _, n, z) for _ = 1.5, n, z / 2 do y[0] = 1 end end, "'for' step is zero"},
  {function(y, _, n) y[0] = math.floor(n * 1e17) end, "number has no integer representation"},
  {function(y, _, _, z) y[0] = math.ceil(z / z) end, "number has no integer representation"},
  {function(y, _, n) y[0] = math.modf(n * 1e17) end, "number has no integer representation"},
  {function(y, _, n, z) y[0] = math.fmod(n, z) end, "bad argument #2 to 'fmod' (zero)"},
  {function(y, _, n) y[0] = (n < 5 and n) + 1 end,
    "attempt to perform arithmetic on a boolean value"},
  {function(y, _, n) y[0] = mw.warp_shfl(n, 5, n, 1 << 5) end,
    "width must be 1, 2, 4, 8, 16 or 32, not 100"},
  {function(y, _, n) y[0] = rows[n][1] end, "index 100 out of bounds for 'rows' of length 2",
    lua = "nil"},
  {function(y, _, n) y[0] = n / 8 | 1 end, "number has no integer representation"},
  {function(_, _, n) lua_assert(n < 100) end, "assertion failed!"},
  {function(_, _, n) lua_assert(n < 100, '100% "wrong"\\') end, '100% "wrong"\\'},
  {function() error("gave up") end, "gave up"},
}

local faulty = mw.kernel(function(which, y, m, n, z)
  local tile = mw.shared("i32", 8)
  if mw.global_x() ~= 13 then return end
  for k = mw.unroll(1), #faults do
    if which == k then faults[k][1](y, m, n, z, tile) end
  end
  y[99] = 42
end)

local function finish(kernel, ...)
  kernel:launch(...)
  mw.sync()
end

describe("a fault", function()
  support.each_device({cubins = true}, function(kind)
    for which, fault in ipairs(faults) do
      local line = debug.getinfo(fault[1], "S").linedefined
      it(("at line %d says: %s"):format(line, fault[2]), function()
        local y, m, config = mw.zeros("i32", 101), mw.zeros("i32", 4, 5), {grid = 2, block = 8}
        local message = support.raises(function()
          finish(faulty, config, which, y:slice(0, 100), m, 100, 0)
        end, fault[kind] or fault[2])
        assert.matches(
          "^[%w/_]*faults_spec.lua:" .. line .. ": [^\n]* %(block 1,0,0 thread 5,0,0%)$",
          message)
        assert.are.same({0, 0}, y:slice(99, 2):totable())
        finish(faulty, config, 0, y:slice(0, 100), m, 100, 0)
        assert.are.equal(42, y[99])
      end)
    end

    it("hangs no barrier, warp operation or polling loop", function()
      local kernel = mw.kernel(function(flag, way)
        if mw.global_x() == 3 then flag[way + 1] = 1 end
        if way == 0 then mw.sync_threads() end
        if way == 1 then mw.sync_grid() end
        if way == 2 then mw.block_sum(mw.warp_shfl(way, 3)) end
        if mw.global_x() == 3 then mw.atomic_store(flag, 0, 1) end
        while mw.atomic_load(flag, 0) == 0 do end
      end)
      for way = 0, 3 do
        support.raises(
          function() finish(kernel, {grid = 2, block = 64}, mw.zeros("i32", 1), way) end,
          "out of bounds for 'flag' of length 1 (block 0,0,0 thread 3,0,0)")
      end
    end)

    it("comes before any access whose check it made needless", function()
      local at = {1000000, 1000001, 1000002}
      local kernel = mw.kernel(function(x, y, n)
        local sum = 0
        for i = 1, n do
          local j = at[i]
          sum = sum + x[j] + y[j - 1000000]
        end
        y[0] = sum
      end)
      support.raises(function()
        finish(kernel, {grid = 1, block = 1}, mw.zeros("f32", 10), mw.zeros("f32", 3), 3)
      end, "index 1000000 out of bounds for 'x' of length 10")
    end)

    it("is not raised, and no atomic fires, behind a false guard", function()
      local function count_positive(x, count)
        local i = mw.global_x()
        local _ = i < #x and x[i] > 0 and mw.atomic_add(count, 0, 1)
      end
      for _, checks in ipairs {true, false} do
        local count = mw.zeros("i32", 1)
        finish(mw.kernel(count_positive, {checks = checks}), {cover = 3},
          mw.buffer("f32", {1, -1, 2}), count)
        assert.are.equal(2, count[0])
      end
    end)
  end)
end)
