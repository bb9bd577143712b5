-- Thread contexts: what the intrinsics mean when plain Lua runs as one thread of a launch.
-- The methods for intrinsics have the intrinsics' names.
local mw = require "moonwarp"
local brackets = require "moonwarp.brackets"
---@type moonwarp.Failures
local failure = require "moonwarp.failure"
---@type moonwarp.Gate
local gate = require "moonwarp.gate"
local native = require "moonwarp.native"
local Team = require "moonwarp.team"

---What src/bind/gate.c offers, to have a call's arguments counted and the host's mode set aside.
---@class moonwarp.Gate
---@field all fun(owner: string, functions: table): table
---@field intrinsics fun(methods: table)

---@alias moonwarp.Triple {x: integer, y: integer, z: integer}

---The lengths of a launch's `over`, and how the grid lies over them: see abi_spread.
---@class moonwarp.Over
---@field [integer] integer
---@field spread "axes"|"blocks"|"threads"
---@field trims boolean?  Threads past the edge end at once.

---@class moonwarp.Launch
---@field over moonwarp.Over?
---@field grid moonwarp.Triple
---@field block moonwarp.Triple
---@field cluster moonwarp.Triple
---@field block_size integer
---@field shared integer  Dynamic shared bytes.
---@field team moonwarp.Team  The whole grid.
---@field ready moonwarp.Thread[]?  The threads of the next turn; a mock launch has no turns.

---@class moonwarp.Block
---@field index moonwarp.Triple
---@field team moonwarp.Team
---@field cluster moonwarp.Team
---@field arrays table  Its shared arrays.
---@field dynamic any  Its dynamic shared memory, as bytes.
---@field tile_results any[]?  Those of its latest tile operation.

---@class moonwarp.Warp: moonwarp.Team
---@field gathering table<string, {mask: integer}>  The lanes at each `warp_active_mask`.

---@class moonwarp.Thread
---@field launch moonwarp.Launch
---@field block moonwarp.Block
---@field warp moonwarp.Warp
---@field place moonwarp.Triple  In its block.
---@field is_running boolean?  Whether a mock thread is in `run`.
---@field number integer  In its block.
---@field shared_calls integer
---@field atomics integer  How many it has done.
---@field coroutine thread?
---@field waits_in string?  The intrinsic that it is asleep in.
local Thread = {__name = "moonwarp.thread"}
Thread.__index = Thread

for _, part in ipairs {"moonwarp.collectives", "moonwarp.memory"} do
  for name, method in pairs((require(part))) do Thread[name] = method end
end

-- A loop that waits for another thread may change the cell that it watches, so even atomics that
-- look like progress give up the turn now and then.
local ATOMICS_PER_TURN = 16

---@param index moonwarp.Triple
---@param size moonwarp.Triple
---@return integer
local function flatten(index, size) return index.x + size.x * (index.y + size.y * index.z) end

---@type table<string, function>
local methods = Thread
for _, axis in ipairs {"x", "y", "z"} do
  methods["thread_idx_" .. axis] = function(self) return self.place[axis] end
  methods["block_idx_" .. axis] = function(self) return self.block.index[axis] end
  methods["block_dim_" .. axis] = function(self) return self.launch.block[axis] end
  methods["grid_dim_" .. axis] = function(self) return self.launch.grid[axis] end
  methods["global_" .. axis] = function(self)
    return self.block.index[axis] * self.launch.block[axis] + self.place[axis]
  end
end

function Thread:global_id()
  return flatten(self.block.index, self.launch.grid) * self.launch.block_size + self.number
end

function Thread:warp_id() return self.number // 32 end
function Thread:lane_id() return self.number % 32 end
function Thread.warp_size() return 32 end
function Thread:is_block_leader() return self.number == 0 end
function Thread:is_warp_leader() return self.number % 32 == 0 end
function Thread:context() return self end

function Thread:cluster_rank()
  local at, size = self.block.index, self.launch.cluster
  return flatten({x = at.x % size.x, y = at.y % size.y, z = at.z % size.z}, size)
end

local AXES = {"x", "y", "z"}
local PAST_THE_EDGE = {} -- the error that ends a mock thread

---@param thread moonwarp.Thread
---@param over moonwarp.Over
---@return integer[]? indices unless one is past the edge
local function find_indices(thread, over)
  local size, blocks = thread.launch.block, thread.block.index
  local count = over.spread == "threads" and 1 or math.min(#over, 3)
  local indices, blocks_left = {}, blocks.x
  for n = 1, count do
    local name, axis = AXES[n], #over + 1 - n
    local block = over.spread == "blocks" and blocks_left or blocks[name]
    if over.spread == "blocks" and n < count then
      local across = (over[axis] + size[name] - 1) // size[name]
      block, blocks_left = block % across, block // across
    end
    indices[axis] = block * size[name] + thread.place[name]
  end
  for axis = #over + 1 - count, 2, -1 do
    indices[axis - 1], indices[axis] = indices[axis] // over[axis], indices[axis] % over[axis]
  end
  for axis, length in ipairs(over) do
    if indices[axis] >= length then return nil end
  end
  return indices
end

---Past the edge it ends the thread, or gives nothing if a mock thread is asked outside `run`.
---@return integer ...
function Thread:index()
  local over = self.launch.over
    or failure.raise("mw.index needs a launch config with 'over', such as {over = buffer}")
  local indices = find_indices(self, over)
  if indices then return table.unpack(indices, 1, #over) end
  if self.launch.ready then coroutine.yield("returned") end
  if self.is_running then error(PAST_THE_EDGE) end
end

---@param ok boolean
---@param ... any
---@return any ...
local function unless_ended(ok, ...)
  if ok then return ... end
  if ... ~= PAST_THE_EDGE then error(..., 0) end
end

---Calls a plain Lua function as this thread, with shared memory that starts afresh.
---@param fn function
---@param ... any
---@return any ...
function Thread:run(fn, ...)
  local outer, was_running = native.enter(self), self.is_running
  local _ <close> = setmetatable({}, {__close = function()
    native.enter(outer)
    self.is_running = was_running
  end})
  local _ <close> = brackets.open()
  self.shared_calls, self.block.arrays, self.block.dynamic = 0, {}, nil
  self.is_running = true
  local over = self.launch.over
  if over and not find_indices(self, over) then return unless_ended(pcall(fn, ...)) end
  return fn(...)
end

---@return string
function Thread:__tostring()
  local b, t = self.block.index, self.place
  return ("block %d,%d,%d thread %d,%d,%d"):format(b.x, b.y, b.z, t.x, t.y, t.z)
end

---Gives the thread a place in the next turn.
function Thread:wake()
  if self.launch.ready then table.insert(self.launch.ready, self) end
end

---Ends the thread's turn. It has no other until it is woken.
---@param intrinsic string
function Thread:sleep(intrinsic)
  self.waits_in = intrinsic
  if self.launch.ready then coroutine.yield("asleep") end
end

---Lets other threads run after an atomic that may be part of a wait for one of them.
---@param idle boolean  Whether the atomic left memory as it was.
function Thread:poll(idle)
  self.atomics = self.atomics + 1
  if self.launch.ready and (idle or self.atomics % ATOMICS_PER_TURN == 0) then
    self:wake()
    coroutine.yield("polling")
  end
end

gate.intrinsics(Thread)

local M = {}

---@param size any  A grid or a block.
---@return moonwarp.Triple
local function triple(size) return {x = size.x, y = size.y, z = size.z} end

---Whether a thread ends before it begins, for being past the edge.
---@param thread moonwarp.Thread
---@return boolean?
function M.is_trimmed(thread)
  local over = thread.launch.over
  return over and over.trims and not find_indices(thread, over)
end

---@param config any  With its grid and block.
---@param threads integer  How many are live.
---@param over moonwarp.Over?
---@return moonwarp.Launch
function M.launch(config, threads, over)
  return {
    over = over,
    grid = triple(config.grid),
    block = triple(config.block),
    cluster = triple(config.cluster or mw.grid(1)),
    block_size = config.block:count(),
    shared = config.shared or 0,
    team = Team.new(threads),
  }
end

---@param index moonwarp.Triple
---@param threads integer  How many are live.
---@param cluster moonwarp.Team
---@return moonwarp.Block
function M.block(index, threads, cluster)
  return {index = index, team = Team.new(threads), cluster = cluster, arrays = {}}
end

---@param lanes integer  A mask of those that are live.
---@return moonwarp.Warp
function M.warp(lanes)
  local warp = Team.new(lanes) --[[@as moonwarp.Warp]]
  warp.gathering = {}
  return warp
end

---@param launch moonwarp.Launch
---@param block moonwarp.Block
---@param warp moonwarp.Warp
---@param index moonwarp.Triple
---@return moonwarp.Thread
function M.new(launch, block, warp, index)
  return setmetatable({
    launch = launch,
    block = block,
    warp = warp,
    place = index,
    number = flatten(index, launch.block),
    shared_calls = 0,
    atomics = 0,
  }, Thread)
end

local PLACES = {1, 2, 3, x = 1, y = 2, z = 3}

---@param given table
---@return boolean # whether a key is no axis, or names one a second time
local function has_stray_key(given)
  local taken = {}
  for key in next, given do
    local place = PLACES[key]
    if not place or taken[place] then return true end
    taken[place] = true
  end
  return false
end

---@param given any  A number, `{x, y, z}` or a table with those fields.
---@param size moonwarp.Triple
---@param what string
---@param whole string
---@return moonwarp.Triple
local function read_index(given, size, what, whole)
  if type(given) == "number" then given = {given} end
  if type(given) ~= "table" or #given > 3 or has_stray_key(given) then
    failure.raise(("the %s index must be a number or {x, y, z}"):format(what))
  end
  local index, class = {}, getmetatable(given)
  local is_vector = class and class.__name == "moonwarp.vector" -- whose own indices count from 0
  for n, axis in ipairs {"x", "y", "z"} do
    local part = not is_vector and given[n] or given[axis] or 0
    index[axis] = type(part) == "number" and math.tointeger(part)
    if not index[axis] or part < 0 or part >= size[axis] then
      failure.raise(("%s index %s is %s, but the %s has whole numbers from 0 to %d there")
        :format(what, axis, tostring(part), whole, size[axis] - 1))
    end
  end
  return index
end

---Makes the thread of `mw.thread`. It is the only live one of its launch, so it never waits.
---@param thread_idx any
---@param block_idx any
---@param config any
---@return moonwarp.Thread
function M.mock(thread_idx, block_idx, config)
  if type(config) ~= "table" and type(config) ~= "userdata" then
    failure.raise("mw.thread takes a thread index, a block index and a config")
  end
  local resolved = native.resolve(config)
  local over = mw.config(config).over --[[@as any]]
  if type(over) == "number" then over = {over} end
  if over then over.spread = "axes" end
  local launch = M.launch(resolved, 1, over)
  local index = read_index(thread_idx, launch.block, "thread", "block")
  local block = M.block(read_index(block_idx, launch.grid, "block", "grid"), 1, Team.new(1))
  return M.new(launch, block, M.warp(1 << flatten(index, launch.block) % 32), index)
end

return M
