-- Every atomic on every type, in global and shared memory, alone and under contention.
local mw = require "moonwarp"
local support = require "support"

local TYPES = {"i32", "u32", "i64", "u64", "f32", "f64"}
local INF, NAN = math.huge, 0 / 0

local function cas_hit(array, i, v) return mw.atomic_cas(array, i, array[i], v) end
local function cas_miss(array, i, v) return mw.atomic_cas(array, i, v, 1) end
local function store_then_load(array, i, v)
  local old = mw.atomic_load(array, i)
  mw.atomic_store(array, i, v)
  return old
end

local operations = {mw.atomic_add, mw.atomic_sub, mw.atomic_min, mw.atomic_max, mw.atomic_exch,
  cas_hit, cas_miss, store_then_load, mw.atomic_and, mw.atomic_or, mw.atomic_xor}

-- Each row is the old value, the operand, and the new value after each of the operations.
local function signed(top)
  return {{12, -10, 2, 22, -10, 12, -10, -10, 12, -10, 4, -2, -6},
    {top, 1, ~top, top - 1, 1, top, 1, 1, top, 1, 1, top, top - 1}}
end
local function unsigned(top)
  return {{12, 10, 22, 2, 10, 12, 10, 10, 12, 10, 8, 14, 6},
    {1, top, 0, 2, 1, top, top, top, 1, top, 1, top, top - 1}}
end
local floats = {
  {1.5, -2.25, -0.75, 3.75, -2.25, 1.5, -2.25, -2.25, 1.5, -2.25},
  {-1.0, -INF, -INF, INF, -INF, -1.0, -INF, -INF, -1.0, -INF},
  {NAN, 2.0, NAN, NAN, 2.0, 2.0, 2.0, 2.0, NAN, 2.0},
  {2.0, NAN, NAN, NAN, 2.0, 2.0, NAN, NAN, 2.0, NAN},
  {0.0, -0.0, 0.0, 0.0, -0.0, 0.0, -0.0, -0.0, 0.0, -0.0},
}
local cases = {
  i32 = signed(0x7fffffff), i64 = signed(math.maxinteger), u32 = unsigned(0xffffffff),
  u64 = unsigned(-1), f32 = floats, f64 = floats,
}

-- A thread takes a row of `given`, and fills `results[space][row][operation]` with {old, new}.
local function apply_all(dtype, count, given, results)
  local row = mw.thread_idx_x()
  local tile = mw.shared(dtype, 8)
  if row >= #given then return end
  local function apply(cells, i, k, result)
    cells[i] = given[row][0]
    result[0] = operations[k](cells, i, given[row][1])
    result[1] = cells[i]
  end
  for k = mw.unroll(1), count do
    apply(results[0][row][k - 1], 1, k, results[0][row][k - 1])
    apply(tile, row, k, results[1][row][k - 1])
  end
end

local function spell(value) return value ~= value and "nan" or ("%q"):format(value) end

describe("atomics", function()
  support.each_device({cubins = true}, function()
    for _, dtype in ipairs(TYPES) do
      it("on " .. dtype .. " return the old value and leave the new", function()
        local rows, operands = cases[dtype], {}
        for n, row in ipairs(rows) do operands[n] = {row[1], row[2]} end
        local count = #rows[1] - 2
        local results = mw.zeros(dtype, 2, #rows, count, 2)
        mw.kernel(function(given, out) apply_all(dtype, count, given, out) end)
          :launch({grid = 1, block = 8}, mw.buffer(dtype, operands), results)
        for space, got in ipairs(results:totable()) do
          for n, row in ipairs(rows) do
            for k, pair in ipairs(got[n]) do
              assert.are.same({spell(row[1]), spell(row[k + 2])}, {spell(pair[1]), spell(pair[2])},
                ("space %d, row %d, operation %d"):format(space, n, k))
            end
          end
        end
      end)
    end

    it("lose no update, and hand each old value to one thread", function()
      local sums, seen, threads = {}, mw.zeros("i32", 1000), 1000
      for n, dtype in ipairs(TYPES) do sums[n] = mw.buffer(dtype, {0, 5000, 5000, 0}) end
      mw.kernel(function()
        local id = mw.global_x()
        for n = mw.unroll(1), #sums do
          mw.atomic_add(seen, mw.i32(mw.atomic_add(sums[n], 0, 1)), 1)
          mw.atomic_sub(sums[n], 1, 2)
          mw.atomic_min(sums[n], 2, id ~ 77)
          mw.atomic_max(sums[n], 3, id * 7 % threads)
        end
      end):launch({grid = 10, block = 100})
      for _, sum in ipairs(sums) do assert.are.same({1000, 3000, 0, 999}, sum:totable()) end
      for _, count in ipairs(seen:totable()) do assert.are.equal(#TYPES, count) end
    end)

    it("make a lock, within a warp and between blocks", function()
      local cells = mw.zeros("i32", 2)
      mw.kernel(function()
        while mw.atomic_cas(cells, 0, 0, 1) ~= 0 do end
        mw.thread_fence()
        cells[1] = cells[1] + 1
        mw.thread_fence()
        mw.atomic_exch(cells, 0, 0)
      end):launch({grid = 3, block = 40})
      assert.are.same({0, 120}, cells:totable())
    end)

    for _, dtype in ipairs {"u32", "f64"} do
      it("pass a value along by relaxed loads and rests, as " .. dtype, function()
        local chain = mw.zeros(dtype, 41)
        chain[40] = 1
        mw.kernel(function(shortest)
          local t, pause = mw.thread_idx_x(), shortest
          while mw.atomic_load_relaxed(chain, t + 1) == 0 do
            mw.nanosleep(pause)
            pause = mw.min(pause + 40, 100)
          end
          mw.atomic_exch(chain, t, mw.atomic_load_relaxed(chain, t + 1) + t)
        end):launch({grid = 1, block = 40}, -20)
        assert.are.equal(1 + 39 * 40 // 2, chain[0])
      end)
    end

    it("refuse to rest for no time given, or for a fraction", function()
      for _, fn in ipairs {function() mw.nanosleep() end, function() mw.nanosleep(0.5) end} do
        support.raises(function() mw.kernel(fn):launch {cover = 1} end, "atomics_spec.lua:")
      end
    end)

    it("and fences let a thread wait for a later one", function()
      local data, flags = mw.zeros("i32", 41), mw.zeros("i32", 41)
      flags[40] = 1
      mw.kernel(function()
        local t = mw.thread_idx_x()
        while mw.atomic_load(flags, t + 1) == 0 do end
        data[t] = data[t + 1] + t
        mw.thread_fence_block()
        mw.thread_fence_system()
        mw.atomic_store(flags, t, 1)
      end):launch({grid = 1, block = 40})
      assert.are.equal(39 * 40 // 2, data[0])
    end)
  end)
end)
