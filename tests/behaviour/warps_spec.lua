-- Thread indices, warp operations and reductions, in blocks of every shape.
local mw = require "moonwarp"
local Pack = require "behaviour.pack"

local solid = {grid = {2, 3, 2}, block = {4, 3, 3}}
local full = {{grid = 2, block = 64}, {grid = 1, block = {4, 4, 2}}}
local any = {{grid = 2, block = 1}, {grid = 2, block = 33}, {grid = 1, block = 100}, solid}

local function split(n, size) return n % size.x, n // size.x % size.y, n // (size.x * size.y) end

local function place(id, config)
  local count = config.block:count()
  local tx, ty, tz = split(id % count, config.block)
  return tx, ty, tz, split(id // count, config.grid)
end

local indices = Pack.new()

indices:threads("place a thread in its block and grid", {solid}, function()
  return mw.thread_idx_x(), mw.thread_idx_y(), mw.thread_idx_z(),
    mw.block_idx_x(), mw.block_idx_y(), mw.block_idx_z()
end, place)
indices:threads("give the sizes", {solid}, function()
  return mw.block_dim_x(), mw.block_dim_y(), mw.block_dim_z(),
    mw.grid_dim_x(), mw.grid_dim_y(), mw.grid_dim_z(), mw.warp_size()
end, function() return 4, 3, 3, 2, 3, 2, 32 end)
indices:threads("derive the rest", {solid}, function()
  return mw.global_x(), mw.global_y(), mw.global_z(), mw.global_id(), mw.warp_id(), mw.lane_id(),
    mw.is_block_leader(), mw.is_warp_leader()
end, function(id, config)
  local t, tx, ty, tz, bx, by, bz = id % 36, place(id, config)
  return bx * 4 + tx, by * 3 + ty, bz * 3 + tz, id, t // 32, t % 32, t == 0, t == 0 or t == 32
end)
indices:threads("are methods of mw.context()", {solid}, function()
  local thread = mw.context()
  return thread:global_id(), thread:lane_id()
end, function(id) return id, id % 36 % 32 end)
indices:declare("index intrinsics")

local shuffles = Pack.new()

shuffles:threads("read the lane that they name", full, function()
  local v = mw.global_id()
  return mw.warp_shfl(v, 5), mw.warp_shfl(v, 31 - mw.lane_id()), mw.warp_shfl(v, 37),
    mw.warp_shfl_up(v, 3), mw.warp_shfl_down(v, 3), mw.warp_shfl_xor(v, 9)
end, function(id)
  local lane, first = id % 32, id & ~31
  return first + 5, first + 31 - lane, first + 5, lane >= 3 and id - 3 or id,
    lane < 29 and id + 3 or id, id ~ 9
end)
shuffles:threads("keep to groups of a width", full, function()
  local v = mw.global_id()
  return mw.warp_shfl(v, 10, 8), mw.warp_shfl_up(v, 3, 8), mw.warp_shfl_down(v, 3, 8),
    mw.warp_shfl_xor(v, 5, 8), mw.warp_shfl_xor(v, 8, 8)
end, function(id)
  return (id & ~7) + 2, id % 8 >= 3 and id - 3 or id, id % 8 < 5 and id + 3 or id, id ~ 5, id & ~8
end)
shuffles:threads("carry every type whole", full, function()
  local v = mw.global_id()
  return mw.warp_shfl_xor(-v << 33 | v, 1), mw.warp_shfl_xor(v + 0.1, 1),
    mw.warp_shfl_xor(mw.f32(v + 0.5), 1), mw.warp_shfl_xor(v % 3 == 0, 1)
end, function(id)
  local v = id ~ 1
  return -v << 33 | v, v + 0.1, v + 0.5, v % 3 == 0
end)
shuffles:threads("work in divergent branches, given masks", full, function()
  local v = mw.global_id()
  if mw.lane_id() < 12 then
    mw.sync_warp(0xfff)
    return mw.warp_shfl(v, 11, 32, 0xfff), mw.warp_ballot(v % 2 == 0, 0xfff),
      mw.warp_all(v % 32 < 12, 0xfff)
  end
  return mw.warp_shfl(-v, 12, 32, 0xfffff000), mw.warp_ballot(true, 0xfffff000),
    mw.warp_any(v % 32 < 12, 0xfffff000)
end, function(id)
  if id % 32 < 12 then return (id & ~31) + 11, 0x555, true end
  return -((id & ~31) + 12), 0xfffff000, false
end)
shuffles:threads("work in a loop that lanes leave one by one", full, function()
  local lane, sum = mw.lane_id(), 0
  for turn = 0, lane do sum = sum + mw.warp_shfl(turn + lane, 31, 32, 0xffffffff << turn) end
  return sum
end, function(id) return (id % 32 + 1) * (id % 32 + 62) // 2 end)
shuffles:threads("warp_active_mask names the lanes in a branch", full, function()
  if mw.lane_id() % 4 == 0 then return mw.warp_active_mask() end
  return 0
end, function(id) return id % 4 == 0 and 0x11111111 or 0 end)
shuffles:declare("warp shuffles")

-- Folds `fn(total, id)` over the threads that share a warp or a block with thread `id`.
local function over(group, id, config, total, fn)
  local count = config.block:count()
  local first, last = id - id % count, id - id % count + count - 1
  if group == "warp" then
    first = id - id % count % 32
    last = math.min(last, first + 31)
  end
  for other = first, last do total = fn(total, other, other - first) end
  return total
end

local function ballot(id, config, test)
  return over("warp", id, config, 0,
    function(bits, other, lane) return test(other) and bits | 1 << lane or bits end)
end

local function always() return true end
local function stays(id) return id % 5 ~= 0 end

local function reductions(v)
  return mw.warp_sum(v), mw.warp_max(v), mw.block_sum(v), mw.block_max(v)
end

-- What `reductions` gives, if `value(id)` is each thread's operand, or nil where it has returned.
local function reduced(id, config, value)
  local function fold(group, combine)
    return over(group, id, config, nil, function(total, other)
      local v = value(other)
      return total and v and combine(total, v) or total or v
    end)
  end
  local function add(a, b) return a + b end
  return fold("warp", add), fold("warp", mw.max), fold("block", add), fold("block", mw.max)
end

local function wide(id) return -(id * 7 % 11) - (1 << 40) end
local function eighths(id) return -(id * 7 % 11) / 8 - 1 end

local groups = Pack.new()

groups:threads("votes count the lanes that exist", any, function()
  local id = mw.global_id()
  mw.sync_warp()
  return mw.warp_active_mask(), mw.warp_ballot(id % 3 == 0), mw.warp_all(id >= 0),
    mw.warp_all(id ~= 40), mw.warp_any(id == 40), mw.warp_any(id < 0)
end, function(id, config)
  local has_40 = ballot(id, config, function(other) return other == 40 end) ~= 0
  return ballot(id, config, always), ballot(id, config, function(other) return other % 3 == 0 end),
    true, not has_40, has_40, false
end)
groups:threads("sums and maxima of integers", any,
  function() return reductions(wide(mw.global_id())) end,
  function(id, config) return reduced(id, config, wide) end)
groups:threads("sums and maxima of f32", any,
  function() return reductions(mw.f32(eighths(mw.global_id()))) end,
  function(id, config) return reduced(id, config, eighths) end)
groups:threads("maxima of f64 ignore NaN", any, function()
  local id = mw.global_id()
  local v = id % 2 == 0 and 0 / 0 or eighths(id)
  return mw.warp_max(v), mw.block_max(v)
end, function(id, config)
  local _, in_warp, _, in_block = reduced(id, config,
    function(other) return other % 2 == 0 and 0 / 0 or eighths(other) end)
  return in_warp, in_block
end)
groups:declare("in blocks of 1, 33, 100 and 4x3x3 threads,")

local after = Pack.new()

after:threads("are left out of votes and reductions", {any[3]}, function()
  local id = mw.global_id()
  if not stays(id) then return end
  return mw.warp_ballot(true), mw.warp_all(stays(id)), mw.warp_shfl(id, 2),
    reductions(wide(id))
end, function(id, config)
  if not stays(id) then return end
  return ballot(id, config, stays), true, (id & ~31) + 2,
    reduced(id, config, function(other) return stays(other) and wide(other) or nil end)
end)
after:declare("threads that have returned")
