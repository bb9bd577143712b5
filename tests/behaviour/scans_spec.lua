-- Scans, minima, and reductions over part of a warp, in blocks of every shape.
local mw = require "moonwarp"
local Pack = require "behaviour.pack"
local support = require "support"

local INF = math.huge

local any = {{grid = 2, block = 64}, {grid = 1, block = {4, 3, 3}}}
local whole = {any[1]}

local function add(a, b) return a + b end

-- The inclusive, exclusive and total results of thread `id`, in its run of `width` threads or else
-- its block. `value(id)` is a thread's operand, or nil if it takes no part.
local function fold(combine, value, id, config, width)
  local count = config.block:count()
  local first, last = id - id % count, id - id % count + count - 1
  if width then
    first = id - id % count % width
    last = math.min(last, first + width - 1)
  end
  local inclusive, exclusive, total
  for other = first, last do
    local v = value(other)
    if other == id then exclusive = total or math.type(v) == "float" and 0.0 or 0 end
    total = total and v and combine(total, v) or total or v
    if other == id then inclusive = total end
  end
  return inclusive, exclusive, total
end

local function total(...) return (select(3, fold(...))) end

local function wide(id) return (id * 7 % 11 - 4) << 37 | id end
local function small(id) return id * 7 % 11 - 4 end
local function eighths(id) return small(id) / 8 end

-- Leaves gaps in the first and last warps of 100 threads, and nobody in the second.
local function stays(id) return id % 5 ~= 0 and id // 32 ~= 1 and id // 4 ~= 3 end
local function if_stays(value) return function(id) return stays(id) and value(id) or nil end end

local function scans(v)
  local a, b, c = mw.block_scan(v)
  return a, b, c, mw.warp_scan(v, 8)
end

local function scanned(value, id, config)
  local a, b, c = fold(add, value, id, config)
  return a, b, c, fold(add, value, id, config, 8)
end

-- Each case is run by all the threads of a block, and again after some have returned.
local function with_and_without_gaps(pack, name, value, cast, fn, want)
  pack:threads(name, {{grid = 3, block = 100}, table.unpack(any)}, function()
    local id = mw.global_id()
    if mw.grid_dim_x() == 3 and not stays(id) then return end
    return fn(cast(value(id)))
  end, function(id, config)
    if config.grid.x ~= 3 then return want(value, id, config) end
    if stays(id) then return want(if_stays(value), id, config) end
  end)
end

local sums = Pack.new()
with_and_without_gaps(sums, "of wide integers", wide, mw.i64, scans, scanned)
with_and_without_gaps(sums, "of small integers", small, mw.i64, scans, scanned)
with_and_without_gaps(sums, "of f32", eighths, mw.f32, scans, scanned)
sums:threads("of f64 keep an infinity from the threads before it", whole, function()
  local id = mw.global_id()
  return scans(id % 64 == 43 and INF or eighths(id))
end, function(id, config)
  return scanned(function(t) return t % 64 == 43 and INF or eighths(t) end, id, config)
end)
sums:declare("scans")

local function reductions(v)
  return mw.block_min(v), mw.warp_min(v), mw.warp_sum(v, 16), mw.warp_min(v, 4), mw.warp_max(v, 2),
    mw.warp_sum(v, 1)
end

local function reduced(value, id, config)
  local function over(combine, width) return total(combine, value, id, config, width) end
  return over(mw.min), over(mw.min, 32), over(add, 16), over(mw.min, 4), over(mw.max, 2), value(id)
end

local function odd_floats(id)
  return id % 4 == 1 and 0 / 0 or id % 7 == 3 and -0.0 or id % 2 * 1.0
end

local function unsigned(id) return 0x7ffffff0 + id * 7 % 40 end

local groups = Pack.new()
with_and_without_gaps(groups, "of wide integers", wide, mw.i64, reductions, reduced)
with_and_without_gaps(groups, "of integers past 2^31", unsigned, mw.u32, reductions, reduced)
with_and_without_gaps(groups, "of NaNs and zeros", odd_floats, mw.f32, reductions, reduced)
groups:threads("take a width that is known only at run time", any, function()
  local v, width = small(mw.global_id()), 1 << mw.block_dim_x() % 6
  return mw.warp_max(v, width), mw.warp_scan(v, width)
end, function(id, config)
  local width = 1 << config.block.x % 6
  return total(mw.max, small, id, config, width), fold(add, small, id, config, width)
end)
groups:declare("minima and reductions over a width")

local MASK = 0x8f31ff06
local function in_mask(id) return MASK >> id % 32 & 1 == 1 end

local masked = Pack.new()
masked:threads("work in both arms of a branch", whole, function()
  local id = mw.global_id()
  local v = small(id)
  if in_mask(id) then
    return mw.warp_sum(v, 32, MASK), mw.warp_min(v, 8, MASK), mw.warp_scan(v, 16, MASK)
  end
  return mw.warp_max(v, nil, ~MASK), mw.i64(mw.warp_sum(v / 8, 4, ~MASK) * 8)
end, function(id, config)
  local function value(other) return in_mask(other) == in_mask(id) and small(other) or nil end
  if not in_mask(id) then
    return total(mw.max, value, id, config, 32), total(add, value, id, config, 4)
  end
  return total(add, value, id, config, 32), total(mw.min, value, id, config, 8),
    fold(add, value, id, config, 16)
end)
masked:threads("work in a loop that lanes leave one by one", whole, function()
  local lane, sum = mw.lane_id(), 0
  for turn = 0, lane do sum = sum + mw.warp_sum(1, 32, 0xffffffff << turn) end
  return sum
end, function(id) return (id % 32 + 1) * (64 - id % 32) // 2 end)
masked:threads("let each half of a warp have its own mask, or its own width", whole, function()
  local v, low = eighths(mw.global_id()), mw.lane_id() < 16
  return mw.warp_sum(v, 16, low and 0xffff or 0xffff0000), mw.warp_scan(v, low and 16 or 4)
end, function(id, config)
  return total(add, eighths, id, config, 16),
    fold(add, eighths, id, config, id % 32 < 16 and 16 or 4)
end)
masked:declare("reductions with masks")

describe("a scan", function()
  support.each_device({faultless = true}, function()
    it("compacts a list, with nothing else in the kernel", function()
      local values, kept = {}, {}
      for n = 1, 1000 do
        values[n] = n * 37 % 101 - 60
        if values[n] > 0 then kept[#kept + 1] = values[n] end
      end
      local out, count = mw.zeros("i32", #kept), mw.zeros("i32", 8)
      mw.kernel(function(x)
        local t, base = mw.thread_idx_x(), 0
        for first = 0, #x - 1, mw.block_dim_x() do
          local v = first + t < #x and x[first + t] or 0
          local _, place, all = mw.block_scan(v > 0 and 1 or 0)
          if v > 0 then out[base + place] = v end
          base = base + all
        end
        local of_group = mw.warp_sum(mw.warp_scan(base), 16)
        if t % 16 == 5 then count[t // 16] = of_group end
      end):launch({grid = 1, block = 72}, mw.buffer("i32", values))
      assert.are.same(kept, out:totable())
      local low, high = 136 * #kept, 392 * #kept
      assert.are.same({low, high, low, high, 36 * #kept, 0, 0, 0}, count:totable())
    end)

    it("follows others and reductions in a loop, in the least and greatest blocks", function()
      local out = mw.zeros("i64", 1024, 2)
      local kernel = mw.kernel(function(turns)
        local t, carry = mw.thread_idx_x(), 0
        for turn = 1, turns do
          local _, before, all = mw.block_scan(t % 3 << 22)
          out[t][0], carry = carry + before, carry + all + mw.block_min(turn)
        end
        out[t][1] = carry
      end)
      for _, size in ipairs {1, 1024} do
        kernel:launch({grid = 1, block = size}, 2)
        local all, got = size - 1 << 22, out:totable()
        for t = 0, size - 1 do
          assert.are.same({all + 1 + (t // 3 * 3 + t % 3 // 2 << 22), 2 * all + 3}, got[t + 1])
        end
      end
    end)

    it("or a reduction says what is wrong with its width, and where", function()
      local line = debug.getinfo(1, "l").currentline
      local constant = mw.kernel(function() mw.warp_scan(1, 3) end)
      local given = mw.kernel(function(width) mw.warp_min(1, width) end)
      support.raises(function() constant:launch {cover = 1} end, "scans_spec.lua:" .. line + 1,
        "a scan's width must be 1, 2, 4, 8, 16 or 32, not 3")
      support.raises(function()
        given:launch({grid = 1, block = 32}, 64)
        mw.sync()
      end, "scans_spec.lua:" .. line + 2,
        "a reduction's width must be 1, 2, 4, 8, 16 or 32, not 64")
    end)
  end)
end)
