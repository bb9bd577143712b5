-- Folds and running sums of many lines in one launch. The lines are the middle axis of a buffer
-- [outer][length][inner].
--
-- A team of threads goes along a line from its start. Where lines lie side by side in memory a team
-- is one thread, and where each lies along memory it is a warp, so either way a warp reads
-- neighbouring elements. If the lines are too few to fill the device, each is cut into chunks, and
-- the chunks' totals are lines in their turn:
--
--   line     1 2 3 | 4 5 6 | 7 8       totals 6 15 15, whose running sums are 6 21 36
--   result   1 3 6 | 6+4 .. | 21+7 ..
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"
local operators = require "moonwarp.array.operators"
local Tiling = require "moonwarp.kernels.tiling"

local lines = {}

local WARP, BLOCK = 32, 256
local SIDE_BY_SIDE = 8 -- lines that fill a sector or a vector
local THREADS_PER_MULTIPROCESSOR = 2048
local FEWEST_TURNS = {gpu = 16, processor = 256} -- that make a chunk worth a total of its own

---@class moonwarp.kernels.Walk
---@field threads integer in a block
---@field team integer
---@field chunks integer of each line
---@field each integer elements in a chunk
---@field config table

---@param b moonwarp.Buffer
---@return moonwarp.kernels.Walk
local function choose_walk(b)
  local outer, length, inner = table.unpack(b.shape)
  local device, threads, team = mw.device(), BLOCK, 1
  local teams, turns
  if host.on_processor() then
    if inner < SIDE_BY_SIDE or device.kind == "lua" then threads = 1 end
    teams, turns = device.multiprocessors * threads, FEWEST_TURNS.processor
  else
    if inner < SIDE_BY_SIDE and length >= WARP // 2 then team = WARP end
    teams, turns = device.multiprocessors * THREADS_PER_MULTIPROCESSOR // team, FEWEST_TURNS.gpu
  end
  local chunks = math.max(1, math.min(teams // (outer * inner), length // (turns * team)))
  local each = host.pieces(length, chunks * team) * team
  chunks = host.pieces(length, each)
  local grid = host.pieces(outer * chunks * inner, threads // team)
  return {threads = threads, team = team, chunks = chunks, each = each,
    config = {grid = grid, block = threads}}
end

-- The team's line and its chunk of that, in a kernel. `outer` is past the end for a spare team.
local function place(tiling, b, each)
  local team, lane = tiling:place()
  team = mw.block_idx_x() * tiling.teams + team
  local chunks, inner = host.pieces(b:dim(1), each), b:dim(2)
  return team // inner // chunks, team // inner % chunks, team % inner, lane
end

local function shuffle_down(value, lanes)
  if type(value) == "number" then return mw.warp_shfl_down(value, lanes) end
  return mw.complex(mw.warp_shfl_down(value.re, lanes), mw.warp_shfl_down(value.im, lanes))
end

---Folds the values of a team of one thread or a warp, left with right, into lane 0. For kernels.
---@param tiling moonwarp.kernels.Tiling
---@param fn function
---@param value any
---@param lane integer
---@return any
function lines.fold_team(tiling, fn, value, lane)
  if tiling.team == 1 then return value end
  for step = mw.unroll(0), 4 do
    local right = shuffle_down(value, 1 << step)
    if lane % (2 << step) == 0 then value = fn(value, right) end
  end
  return value
end

local folder_for = host.memoize(function(name, fn, dtype, work, threads, team)
  local tiling = Tiling.new {threads = threads, team = team, rounds = 1}
  local cast, take, is_complex = mw[work], operators.conversion(dtype, work), host.types[work].complex

  return mw.kernel(function(b, totals, each, re, im)
    local outer, chunk, inner, lane = place(tiling, b, each)
    if outer >= #b then return end
    local identity = cast(is_complex and mw.complex(re, im) or re)
    local total, matrix = identity, b[outer]
    for turn = 0, each - 1, team do
      local n, value = chunk * each + turn + lane, identity
      if n < #matrix then value = take(matrix[n][inner]) end
      value = lines.fold_team(tiling, fn, value, lane)
      if lane == 0 then total = fn(total, value) end
    end
    if lane == 0 then totals[outer][chunk][inner] = total end
  end, {name = name})
end)

local function fold_chunks(name, fn, identity, b, totals, walk)
  local kernel = folder_for(name, fn, b.dtype, totals.dtype, walk.threads, walk.team)
  local re, im = identity, 0.0
  if host.kind(identity) == "complex" then re, im = identity.re, identity.im end
  host.call_for_script(nil, kernel.launch, kernel, walk.config, b, totals, walk.each, re, im)
end

---Folds each line, in order, in the type of `out`.
---@param fn any
---@param identity any
---@param b moonwarp.Buffer not empty
---@param out moonwarp.Buffer [outer][1][inner]
function lines.fold(fn, identity, b, out)
  local walk = choose_walk(b)
  if walk.chunks == 1 then return fold_chunks("K.reduce", fn, identity, b, out, walk) end
  local totals <close> = mw.empty(out.dtype, #b, walk.chunks, b:dim(2))
  fold_chunks("K.reduce", fn, identity, b, totals, walk)
  lines.fold(fn, identity, totals, out)
end

local function add(a, b) return a + b end

-- `carries` has the running sums of the chunks' totals, or is false.
local scanner_for = host.memoize(function(dtype, exclusive, threads, team)
  local tiling = Tiling.new {threads = threads, team = team, rounds = 1}
  local cast, zero = mw[host.types[dtype].work], host.types[dtype].zero

  return mw.kernel(function(b, out, carries, each)
    local outer, chunk, inner, lane = place(tiling, b, each)
    if outer >= #b then return end
    local running, from, to = cast(exclusive and 0 or zero), b[outer], out[outer]
    if carries and chunk > 0 then running = cast(running + carries[outer][chunk - 1][inner]) end
    for turn = 0, each - 1, team do
      local n, value = chunk * each + turn + lane, cast(zero)
      if n < #from then value = from[n][inner] end
      local before, total = tiling:scan_team(value, zero, cast)
      if n < #from then to[n][inner] = running + (exclusive and before or before + value) end
      running = cast(running + total)
    end
  end, {name = "K.scan: lines"})
end)

---Stores each line's running sums.
---@param b moonwarp.Buffer of integers or floats, and not empty
---@param out moonwarp.Buffer like it; it may be the same buffer
---@param exclusive boolean
function lines.scan(b, out, exclusive)
  local walk, facts = choose_walk(b), host.types[b.dtype]
  local carries <close> = walk.chunks > 1 and mw.empty(facts.work, #b, walk.chunks, b:dim(2))
  if carries then
    fold_chunks("K.scan: totals", add, facts.zero, b, carries, walk)
    lines.scan(carries, carries, false)
  end
  scanner_for(b.dtype, exclusive, walk.threads, walk.team):launch(walk.config, b, out, carries, walk.each)
end

return lines
