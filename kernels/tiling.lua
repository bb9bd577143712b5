-- How a block's threads share a tile: a run of a buffer's elements.
--
-- Each team of threads has its own part of the tile, and goes through it in rounds. In a round the
-- team's threads take `width` elements each, side by side, so that every access is coalesced:
--
--   | team 0: round 0     round 1     | team 1: round 0     round 1     |
--   | t0 t0 t1 t1 t2 t2   t0 t0 t1 .. | t3 t3 t4 t4 t5 t5   t3 t3 t4 .. |     (width 2, teams of 3)
--
-- A thread numbers its own elements from 0, by "slot". With a block of one thread, an algorithm
-- that is written in these terms becomes the plain loop that suits a processor's core.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"

---@class moonwarp.kernels.Shape
---@field threads integer in a block
---@field team? integer the threads in a team, by default all
---@field width? integer 1, or the elements in 16 bytes
---@field rounds integer

---@class moonwarp.kernels.Tiling: moonwarp.kernels.Shape
---@field team integer
---@field width integer
---@field teams integer
---@field slots integer a thread's elements
---@field size integer a tile's elements
---@field unroll fun(first: integer): integer starts a loop over rounds or slots
local Tiling = {}
Tiling.__index = Tiling

local MOST_UNROLLED = 32
local BLOCKS_PER_MULTIPROCESSOR = 8

local function rolled(first) return first end

---@param shape moonwarp.kernels.Shape
---@return moonwarp.kernels.Tiling
function Tiling.new(shape)
  local threads, rounds, width = shape.threads, shape.rounds, shape.width or 1
  local team = shape.team or threads
  return setmetatable({
    threads = threads, team = team, teams = threads // team, width = width, rounds = rounds,
    slots = rounds * width, size = threads * rounds * width,
    unroll = rounds <= MOST_UNROLLED and mw.unroll or rolled,
  }, Tiling)
end

---A block for each tile of `count` elements.
---@param count integer
---@return {grid: integer, block: integer, shared: integer?}
function Tiling:cover(count)
  return {grid = host.pieces(count, self.size), block = self.threads}
end

---For a kernel that calls `each` on `b`: enough blocks to fill the device, and to give none of them
---2^32 elements. A GPU gets no more than it runs at once, or the rest would follow as a second wave
---that leaves most of it idle.
---@param kernel moonwarp.Kernel
---@param shared integer dynamic bytes
---@param b moonwarp.Buffer the kernel's first argument
---@param ... any its others, or any of their types
---@return {grid: integer, block: integer, shared: integer?}
function Tiling:fill_device(kernel, shared, b, ...)
  local device, config = mw.device(), self:cover(#b)
  config.shared = shared
  local function limit(blocks_each)
    config.grid = math.min(config.grid, math.max(device.multiprocessors * blocks_each, #b >> 30))
  end
  limit(BLOCKS_PER_MULTIPROCESSOR)
  if device.kind == "cuda" and config.grid > device.multiprocessors then
    limit(kernel:info(config, b, ...).blocks_per_multiprocessor)
  end
  return config
end

-- The rest is for kernels.

---The thread's number in its block. The remainder tells the compiler its range.
---@return integer
function Tiling:thread()
  return mw.thread_idx_x() % self.threads
end

---The thread's team, and its place in that.
---@return integer, integer
function Tiling:place()
  return self:thread() // self.team, self:thread() % self.team
end

---Where in the tile the thread's elements of a round start.
---@param round integer
---@return integer
function Tiling:offset(round)
  local team, lane = self:place()
  return (team * self.team * self.rounds + lane) * self.width + round * self.team * self.width
end

---A barrier for the block.
function Tiling:sync()
  if self.threads > 1 then mw.sync_threads() end
end

---@param b moonwarp.Buffer
---@param tile integer
---@return boolean
function Tiling:is_whole(b, tile)
  return (tile + 1) * self.size <= #b
end

---A whole tile, as a view. Its length is a constant, so indices into it need no bounds checks.
---@param b moonwarp.Buffer
---@param tile integer
---@return moonwarp.Buffer
function Tiling:view(b, tile)
  return b:slice(tile * self.size, self.size)
end

---The thread's elements in one round of a tile, as a list. They must all be in the view.
---@param view moonwarp.Buffer
---@param round integer
---@return number[]
function Tiling:load(view, round)
  if self.width == 1 then return {view[self:offset(round)]} end
  return {mw.load_vector(view, self:offset(round))}
end

---The reverse of `load`.
---@param view moonwarp.Buffer
---@param round integer
---@param values number[]
function Tiling:store(view, round, values)
  if self.width == 1 then
    view[self:offset(round)] = values[1]
  else
    mw.store_vector(view, self:offset(round), table.unpack(values))
  end
end

---Fills `slots` with the thread's elements of a tile, and with `padding` past the buffer's end.
---@param b moonwarp.Buffer
---@param tile integer
---@param slots moonwarp.Buffer
---@param padding number
function Tiling:read(b, tile, slots, padding)
  local width = self.width
  local function take(view, round)
    local values = self:load(view, round)
    for e = mw.unroll(1), width do slots[round * width + e - 1] = values[e] end
  end
  if self:is_whole(b, tile) then
    local view = self:view(b, tile)
    for round = self.unroll(0), self.rounds - 1 do take(view, round) end
  else
    local rest = b:slice(tile * self.size)
    for round = self.unroll(0), self.rounds - 1 do
      local first = self:offset(round)
      if width > 1 and first + width <= #rest then
        take(rest, round)
      else
        for e = mw.unroll(0), width - 1 do
          local slot = round * width + e
          if first + e < #rest then slots[slot] = rest[first + e] else slots[slot] = padding end
        end
      end
    end
  end
end

---Sets each of the thread's elements of a tile to `value(slot)`, as far as the buffer goes.
---@param b moonwarp.Buffer
---@param tile integer
---@param value fun(slot: integer): number
function Tiling:write(b, tile, value)
  local width = self.width
  local function give(view, round)
    local values = {}
    for e = mw.unroll(1), width do values[e] = value(round * width + e - 1) end
    self:store(view, round, values)
  end
  if self:is_whole(b, tile) then
    local view = self:view(b, tile)
    for round = self.unroll(0), self.rounds - 1 do give(view, round) end
  else
    local rest = b:slice(tile * self.size)
    for round = self.unroll(0), self.rounds - 1 do
      local first = self:offset(round)
      if first + width <= #rest then
        give(rest, round)
      else
        for e = mw.unroll(0), width - 2 do
          if first + e < #rest then rest[first + e] = value(round * width + e) end
        end
      end
    end
  end
end

---Has the grid's threads call `visit` once with each element of a buffer, in no fixed order.
---@param b moonwarp.Buffer
---@param visit fun(x: number)
function Tiling:each(b, visit)
  local whole = #b // self.size
  for tile = mw.block_idx_x(), whole - 1, mw.grid_dim_x() do
    local view = self:view(b, tile)
    for round = self.unroll(0), self.rounds - 1 do
      local values = self:load(view, round)
      for e = mw.unroll(1), self.width do visit(values[e]) end
    end
  end
  local threads = self.threads * mw.grid_dim_x()
  for i = whole * self.size + mw.global_x(), #b - 1, threads do visit(b[i]) end
end

---The block's tile, from a counter that starts at 0. Tiles go to blocks in the order that those
---start, so a block that waits for an earlier tile waits for one that is running. A lone block
---leaves the counter alone.
---@param counter moonwarp.Buffer
---@return integer
function Tiling:claim(counter)
  local claimed = mw.shared("u32", 1)
  if self:thread() == 0 then
    claimed[0] = mw.grid_dim_x() > 1 and mw.atomic_add(counter, 0, 1) or 0
  end
  self:sync()
  return mw.min(claimed[0], mw.grid_dim_x() - 1) -- which tells the compiler its range
end

---The sum of `value` over the team's earlier threads, and over them all. A team is one thread or
---a warp. `cast` keeps the sums in their type.
---@param value number
---@param zero number
---@param cast fun(x: number): number
---@return number before, number total
function Tiling:scan_team(value, zero, cast)
  if self.team == 1 then return zero, value end
  local _, lane = self:place()
  for step = mw.unroll(0), 4 do
    local earlier = mw.warp_shfl_up(value, 1 << step)
    if lane >= 1 << step then value = cast(earlier + value) end
  end
  local before = mw.warp_shfl_up(value, 1)
  return lane > 0 and before or zero, mw.warp_shfl(value, 31)
end

---The same over the block's teams, given each team's total. `totals` is a shared array with an
---element for each team, and needs a barrier before its next use.
---@param value number
---@param zero number
---@param cast fun(x: number): number
---@param totals moonwarp.Buffer
---@return number before, number total
function Tiling:scan_teams(value, zero, cast, totals)
  if self.teams == 1 then return zero, value end
  local team, lane = self:place()
  if lane == 0 then totals[team] = value end
  self:sync()
  local before, total = zero, zero
  for other = mw.unroll(0), self.teams - 1 do
    if other == team then before = total end
    total = cast(total + totals[other])
  end
  return before, total
end

return Tiling
