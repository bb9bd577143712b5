-- mw.pipeline on a GPU. A stage's fields are its `base` in shared memory, and whether its format
-- `is_turned`.
local mw = require "moonwarp.intrinsics"
local primitives = require "moonwarp.tiles.primitives"
local ptx = require "moonwarp.tiles.ptx"
local shared = require "moonwarp.tiles.shared"

local assemble, constant, current_plan = primitives.assemble, primitives.constant, primitives.plan
local unroll = mw.unroll

local pipelines = {}

---@param ring moonwarp.TileRing
---@param slot integer
---@param windows moonwarp.Held[]
---@param n integer
---@return moonwarp.PlacedTile
local function tile_in(ring, slot, windows, n)
  local start = ring.start + ring.starts[n]
  return {format = shared.format_for(windows[n]), base = slot * ring.stage_bytes + start}
end

local function stages_in(ring, slot, windows)
  local stages = {}
  for n = unroll(1), #windows do
    local tile = tile_in(ring, slot, windows, n)
    stages[n] = {base = tile.base, is_turned = tile.format.is_turned}
  end
  return stages
end

---@param ring moonwarp.TileRing
function pipelines.init_barriers(ring)
  local warps = current_plan().threads // 32
  for slot = unroll(0), ring.stages - 1 do
    assemble(ptx.init_barrier, ring.barriers + 8 * slot, 1)
    assemble(ptx.init_barrier, ring.barriers + 8 * (ring.stages + slot), warps)
  end
end

---@param tile moonwarp.PlacedTile
---@param window moonwarp.Held
---@param full integer The barrier that counts its bytes.
local function copy_tensor(tile, window, full)
  local format = tile.format
  local view, top, left = shared.orient(window, format)
  local map, offset
  if format.is_swizzled then
    map, offset = primitives.tensor_map(view, format.box_lines, format.width)
  end
  if not map then primitives.retry(0, true) end
  -- No map can be empty, so one of an empty view is read only above its top.
  if mw.min(#view, view:dim(1)) == 0 then top = -format.lines end
  local copy = constant(ptx.copy_tensor, format, offset ~= nil)
  assemble(copy, tile.base, full, map, left, top, {offset})
end

---The producer fills each stage as soon as every warp has released it, and the others wait until it
---is full. The compiler gives each side its own instructions from this one text. Both count their
---way round the ring in variables that outlast the loop, so the next one goes on from there.
---@param ring moonwarp.TileRing
---@return moonwarp.Advance
local function with_producer(ring)
  shared.reserve(current_plan().rings_end)
  primitives.together()
  return function(_, windows)
    local slots = primitives.variable(3 * ring.number, "slot")
    local phases = primitives.variable(3 * ring.number - 1, "phase")
    local held = primitives.variable(3 * ring.number - 2, "held") -- an empty barrier, or 0
    primitives.together()
    assemble(ptx.release, held[0], held[0])
    held[0] = 0
    if not windows then return end

    local slot, phase, bytes = slots[0], phases[0], 0
    local full, empty = ring.barriers + 8 * slot, ring.barriers + 8 * (ring.stages + slot)
    for n = unroll(1), #windows do
      bytes = bytes + ring.forms[n].rows * ring.forms[n].columns * ring.forms[n].size
    end
    assemble(ptx.wait_until_empty, empty, phase ~ 1)
    assemble(ptx.expect_bytes, full, bytes)
    for n = unroll(1), #windows do
      copy_tensor(tile_in(ring, slot, windows, n), windows[n], full)
    end
    assemble(ptx.wait_until_full, full, phase)
    held[0] = empty
    local is_last = slot == ring.stages - 1
    slots[0], phases[0] = is_last and 0 or slot + 1, is_last and phase ~ 1 or phase
    return stages_in(ring, slot, windows)
  end
end

local function reads_what_changes(windows_at)
  local windows = windows_at(mw.thread_idx_x())
  for n = unroll(1), #windows do
    if select(3, primitives.layout_of(windows[n].view)) then return true end
  end
  return primitives.watch(nil, windows_at, mw.thread_idx_x())
end

---Every thread copies its share. One barrier a turn says both that this turn's stage is full, and
---that the last turn's is free for the one furthest ahead. What an earlier turn could change is
---fetched only in its own.
---@param ring moonwarp.TileRing
---@param count integer
---@param windows_at fun(k: integer): moonwarp.Held[]
---@return moonwarp.Advance
local function by_all_threads(ring, count, windows_at)
  local must_wait = ring.follows_loop or primitives.trial(reads_what_changes, windows_at)
  local stages = must_wait and 1 or ring.stages
  local is_asynchronous, ahead = current_plan().target.capability >= 80, stages - 1
  local function fetch(slot, windows)
    for n = unroll(1), #windows do shared.fetch(tile_in(ring, slot, windows, n), windows[n]) end
  end
  local function fetch_ahead(k, slot)
    if k < count then fetch(slot, windows_at(k)) end
    assemble(ptx.commit_copies)
  end

  shared.reserve(ring.start + stages * ring.stage_bytes)
  if is_asynchronous then assemble(ptx.wait_for_copies) end
  if ahead > 0 then shared.barrier() end
  for k = 0, ahead - 1 do fetch_ahead(k, k) end
  local slot = ahead
  return function(k, windows)
    if not windows then return end
    if ahead > 0 then
      assemble(constant(ptx.wait_for_groups, ahead - 1))
      shared.publish()
      fetch_ahead(k + ahead, slot)
      slot = slot == ahead and 0 or slot + 1
    else
      shared.barrier()
      fetch(0, windows)
      if is_asynchronous then assemble(ptx.wait_for_copies) end
      shared.publish()
    end
    return stages_in(ring, ahead > 0 and slot or 0, windows)
  end
end

---@param ring moonwarp.TileRing
---@param count integer
---@param windows_at fun(k: integer): moonwarp.Held[]
---@return moonwarp.Advance
function pipelines.start(ring, count, windows_at)
  if ring.stage_bytes == 0 then return function() return {} end end
  if current_plan().producers > 0 then return with_producer(ring) end
  return by_all_threads(ring, count, windows_at)
end

return pipelines
