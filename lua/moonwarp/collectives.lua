-- The barriers, warp operations and reductions of a thread context.
local mw = require "moonwarp"
---@type moonwarp.Failures
local failure = require "moonwarp.failure"
local native = require "moonwarp.native"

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
    width = width or 32
    if width < 1 or width > 32 or width & width - 1 ~= 0 then
      failure.raise("a shuffle's width must be 1, 2, 4, 8, 16 or 32, not " .. width)
    end
    local lane = self.number % 32
    local first = lane & -width
    local values = meet_in_warp(self, name, value, mask).values
    local found = values[pick(lane, operand & 31, first, first + width - 1)]
    if found == nil then return value end
    return found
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

---Combines the values in the order of the threads' numbers, whatever order they came in.
---@param meeting moonwarp.Meeting
---@param count integer
---@param combine fun(a: number, b: number): number
---@return number
local function fold(meeting, count, combine)
  if not meeting.result then
    for n = 0, count - 1 do
      local total, value = meeting.result, meeting.values[n]
      meeting.result = total and value and combine(total, value) or total or value
    end
  end
  return meeting.result
end

---@param name string
---@param value any
---@param takes_complex boolean
local function check_number(name, value, takes_complex)
  if type(value) == "number" then return end
  if takes_complex and getmetatable(value) == require "moonwarp.complex" then return end
  failure.raise(("argument 1 of %s must be a number, not %s"):format(name, type(value)))
end

for name, combine in pairs {sum = function(a, b) return a + b end, max = mw.max} do
  local in_warp, in_block = "warp_" .. name, "block_" .. name
  methods[in_warp] = function(self, value)
    check_number(in_warp, value, name == "sum")
    return fold(meet_in_warp(self, in_warp, value), 32, combine)
  end
  methods[in_block] = function(self, value)
    check_number(in_block, value, name == "sum")
    local meeting = self.block.team:meet(self, in_block, value)
    return fold(meeting, self.launch.block_size, combine)
  end
end

return methods
