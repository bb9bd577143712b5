-- The `lua` device: runs the kernel's own function, a coroutine a thread.
--
-- Threads take turns in order, and a turn lasts until the thread waits or polls, so a launch does
-- the same thing every time. A cluster starts only when those before it have finished or seem to
-- be waiting for it, so that a large grid costs no more memory than a small one.
local brackets = require "moonwarp.brackets"
local native = require "moonwarp.native"
local Team = require "moonwarp.team"
local threads = require "moonwarp.thread"

-- After this many rounds of nothing but polling, the threads may be waiting for a later block.
local MOST_IDLE_ROUNDS = 8

---@param number integer
---@param size moonwarp.Triple
---@return moonwarp.Triple
local function unflatten(number, size)
  return {x = number % size.x, y = number // size.x % size.y, z = number // (size.x * size.y)}
end

---Makes the threads of the nth cluster and gives them a turn.
---@param launch moonwarp.Launch
---@param n integer
---@param live table<moonwarp.Thread, true>
local function start_cluster(launch, n, live)
  local grid, size, count = launch.grid, launch.cluster, launch.block_size
  local blocks = size.x * size.y * size.z
  local cluster = Team.new(blocks * count)
  local place = unflatten(n, {x = grid.x // size.x, y = grid.y // size.y, z = grid.z // size.z})
  for member = 0, blocks - 1 do
    local index = unflatten(member, size)
    for axis, part in pairs(place) do index[axis] = index[axis] + part * size[axis] end
    local block, warp = threads.block(index, count, cluster), nil
    for number = 0, count - 1 do
      if number % 32 == 0 then warp = threads.warp((1 << math.min(32, count - number)) - 1) end
      local thread = threads.new(launch, block, assert(warp), unflatten(number, launch.block))
      live[thread] = true
      thread:wake()
    end
  end
end

---@param thread moonwarp.Thread
local function retire(thread)
  thread.warp:leave(1 << thread.number % 32)
  thread.block.team:leave(1)
  thread.block.cluster:leave(1)
  thread.launch.team:leave(1)
end

---@param thread moonwarp.Thread
---@param problem any
local function fail(thread, problem)
  error(native.describe(thread.coroutine, problem, (" (%s)"):format(thread)), 0)
end

---@param thread moonwarp.Thread
---@param fn function
---@param ... any
---@return "asleep"|"polling"|"returned"
local function take_turn(thread, fn, ...)
  if not thread.coroutine and threads.is_trimmed(thread) then return "returned" end
  thread.coroutine = thread.coroutine or native.spawn(fn, thread)
  -- A thread that computes for long yields nothing now and then, only so that a hook on the
  -- caller's coroutine can interrupt the launch. It keeps its turn.
  while true do
    local ok, state = coroutine.resume(thread.coroutine, ...)
    if not ok then fail(thread, state) end
    if coroutine.status(thread.coroutine) == "dead" then return "returned" end
    if state then return state end
  end
end

---@param live table<moonwarp.Thread, true>
local function report_deadlock(live)
  local first = assert(next(live))
  for thread in pairs(live) do
    if thread:global_id() < first:global_id() then first = thread end
  end
  fail(first, ("deadlock: %s waits for threads that are waiting elsewhere"):format(first.waits_in))
end

local function run_threads(fn, config, over, ...)
  local _ <close> = brackets.open()
  local blocks = config.grid:count()
  local launch = threads.launch(config, blocks * config.block:count(), over)
  local clusters = blocks // (launch.cluster.x * launch.cluster.y * launch.cluster.z)
  local live, started, idle_rounds = {}, 0, 0
  launch.ready = {}
  while launch.team.live > 0 do
    local stuck = #launch.ready == 0
    local wants_more = not next(live) or #launch.team.meetings > 0
      or idle_rounds >= MOST_IDLE_ROUNDS
    if wants_more and started < clusters then
      start_cluster(launch, started, live)
      started, idle_rounds = started + 1, 0
    elseif stuck then
      report_deadlock(live)
    end
    local round = launch.ready --[[@as moonwarp.Thread[] ]]
    launch.ready, idle_rounds = {}, idle_rounds + 1
    for _, thread in ipairs(round) do
      if take_turn(thread, fn, ...) == "returned" then
        live[thread], idle_rounds = nil, 0
        retire(thread)
      end
    end
  end
end

local M = {}

---Runs `fn(...)` as every thread of a launch. The first fault ends it, and is raised.
---@param fn function
---@param config any  With its grid and block.
---@param over moonwarp.Over?
---@param ... any
function M.launch(fn, config, over, ...)
  -- A coroutine that dies of an error closes nothing, so the error is caught first.
  local ok, problem = pcall(run_threads, fn, config, over, ...)
  if not ok then error(problem, 0) end
end

return M
