-- The barriers, warp operations and reductions of a thread context.
local mw = require "moonwarp"
---@type moonwarp.Failures
local failure = require "moonwarp.failure"
local native = require "moonwarp.native"
local partwise = require "moonwarp.partwise"

local ALL_LANES = 0xffffffff

---@class moonwarp.Thread
local methods = {}

---@param thread moonwarp.Thread
---@param kind string
---@param value any
---@param mask integer?
---@return moonwarp.Meeting
local function meet_in_warp(thread, kind, value, mask)
  mask = (mask or ALL_LANES) & ALL_LANES
  if mask >> thread.number % 32 & 1 == 0 then
    failure.raise(("the mask 0x%08x of %s leaves out the calling lane"):format(mask, kind))
  end
  return thread.warp:meet(thread, kind, value, mask)
end

function methods:sync_threads() self.block.team:meet(self, "sync_threads") end
function methods:sync_cluster() self.block.cluster:meet(self, "sync_cluster") end
function methods:sync_grid() self.launch.team:meet(self, "sync_grid") end

---@param mask integer?
function methods:sync_warp(mask) meet_in_warp(self, "sync_warp", nil, mask) end

-- One thread runs at a time and launches do not overlap, so everything is in order already.
for _, name in ipairs {
  "thread_fence", "thread_fence_block", "thread_fence_system",
  "dependency_wait", "dependency_trigger",
} do
  methods[name] = function() end
end

---A thread that polls gives way to the others already.
---@param ns integer
function methods.nanosleep(_, ns)
  if type(ns) ~= "number" or not math.tointeger(ns) then
    failure.raise("nanosleep needs a whole number of nanoseconds")
  end
end

---@param whose string
---@param width any
---@return integer
local function check_width(whose, width)
  if width == nil then return 32 end
  local whole = type(width) == "number" and math.tointeger(width)
  if not whole or whole < 1 or whole > 32 or whole & whole - 1 ~= 0 then
    failure.raise(("a %s's width must be 1, 2, 4, 8, 16 or 32, not %s"):format(whose, width))
  end
  return whole --[[@as integer]]
end

-- Each gives the lane to read, from the caller's lane, the operand, and the first and last lanes
-- of the caller's group.
local shuffles = {
  warp_shfl = function(_, source, first, last) return first | source & last - first end,
  warp_shfl_up = function(lane, d, first) return lane - d >= first and lane - d or lane end,
  warp_shfl_down = function(lane, d, _, last) return lane + d <= last and lane + d or lane end,
  warp_shfl_xor = function(lane, m, _, last) return lane ~ m <= last and lane ~ m or lane end,
}

for name, pick in pairs(shuffles) do
  methods[name] = function(self, value, operand, width, mask)
    width = check_width("shuffle", width)
    local lane = self.number % 32
    local first = lane & -width
    local values = meet_in_warp(self, name, partwise.copy(value), mask).values
    local found = values[pick(lane, operand & 31, first, first + width - 1)]
    if found == nil then found = value end
    return partwise.copy(found)
  end
end

local votes = {
  warp_ballot = function(ballot) return ballot end,
  warp_all = function(ballot, voters) return ballot == voters end,
  warp_any = function(ballot) return ballot ~= 0 end,
}

for name, outcome in pairs(votes) do
  methods[name] = function(self, predicate, mask)
    if type(predicate) == "number" then
      failure.raise(("%s takes a boolean, and 0 is true in Lua: write x ~= 0"):format(name))
    end
    local meeting = meet_in_warp(self, name, predicate, mask)
    local ballot = 0
    for lane, vote in pairs(meeting.values) do ballot = ballot | (vote and 1 << lane or 0) end
    return outcome(ballot, meeting.present)
  end
end

---The lanes that run a call together are those that reach it in the same turn.
---@return integer
function methods:warp_active_mask()
  local gathering, site = self.warp.gathering, native.call_chain()
  local group = gathering[site] or {mask = 0}
  gathering[site] = group
  group.mask = group.mask | 1 << self.number % 32
  self:wake()
  self:sleep("warp_active_mask")
  if gathering[site] == group then gathering[site] = nil end
  return group.mask
end

local function add(a, b) return a + b end

---Combines what a run of threads brought in the order of their numbers, whatever order they came
---in. The first of them to leave the meeting does that for all.
---@param meeting moonwarp.Meeting
---@param first integer  A multiple of `count`.
---@param count integer
---@param combine fun(a: number, b: number): number
---@return {before: table<integer, any>, total: any}
local function fold(meeting, first, count, combine)
  meeting.result = meeting.result or {}
  local middle = 2 * first + count -- which no other run shares
  local run = meeting.result[middle]
  if run then return run end
  run = {before = {}}
  for n = first, first + count - 1 do
    local total, value = run.total, meeting.values[n]
    run.before[n] = total
    run.total = total and value and partwise.zip(combine, total, value) or total or value
  end
  meeting.result[middle] = run
  return run
end

---@param value number
---@return number
local function zero_like(value) return math.type(value) == "float" and 0.0 or 0 end

-- Each gives a thread's results, from its own value and those of the threads before it and of all.
local function reduction(_, _, total) return partwise.copy(total) end

local function scan(own, before, total)
  local zero = partwise.zip(zero_like, total, total)
  if not before then return partwise.copy(own), zero, partwise.copy(total) end
  return partwise.zip(add, before, own), partwise.zip(add, before, zero), partwise.copy(total)
end

for name, combine in pairs {sum = add, min = mw.min, max = mw.max, scan = add} do
  local in_warp, in_block = "warp_" .. name, "block_" .. name
  local finish = name == "scan" and scan or reduction
  methods[in_warp] = function(self, value, width, mask)
    value = partwise.check(in_warp, value, combine == add)
    width = check_width(name == "scan" and name or "reduction", width)
    local lane = self.number % 32
    local run = fold(meet_in_warp(self, in_warp, value, mask), lane & -width, width, combine)
    return finish(value, run.before[lane], run.total)
  end
  methods[in_block] = function(self, value)
    value = partwise.check(in_block, value, combine == add)
    local meeting = self.block.team:meet(self, in_block, value)
    local run = fold(meeting, 0, self.launch.block_size, combine)
    return finish(value, run.before[self.number], run.total)
  end
end

return methods
