-- K.reduce: each warp folds a run of elements into one, and the results are folded likewise until
-- one is left. Only neighbours are combined, left with right, so `fn` need not be commutative.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"
local Tiling = require "moonwarp.kernels.tiling"
local unsigned = require "moonwarp.kernels.unsigned"

-- A loop over math.max or math.min passes over a NaN, but a run that starts with one keeps it, and
-- would lose the run's other elements. These give the loop's result however they are grouped.
local PAST_NAN = {
  [math.max] = function(a, b) return (a < b or a ~= a) and b or a end,
  [math.min] = function(a, b) return (b < a or a ~= a) and b or a end,
}

local from_u64 = unsigned.casts[mw.f64]

local kernel_for = host.memoize(function(fn, dtype, work, on_processor)
  local cast, width = mw[work], 16 // host.types[dtype].size
  local tiling = Tiling.new(on_processor and {threads = 1, rounds = 2048}
    or {threads = 128, team = 32, width = width, rounds = 16 // width})

  -- The result is in lane 0.
  local function fold_team(value, lane)
    if tiling.team == 1 then return value end
    for step = mw.unroll(0), 4 do
      local right = mw.warp_shfl_down(value, 1 << step)
      if lane % (2 << step) == 0 then value = fn(value, right) end
    end
    return value
  end

  local function read(b, tile, slots, padding)
    if dtype ~= "u64" or work ~= "f64" then return tiling:read(b, tile, slots, padding) end
    local bits = mw.array("i64", tiling.slots)
    tiling:read(b, tile, bits, 0)
    for slot = tiling.unroll(0), tiling.slots - 1 do
      local i = tile * tiling.size + tiling:offset(slot // tiling.width) + slot % tiling.width
      slots[slot] = i < #b and from_u64(bits[slot]) or padding
    end
  end

  return mw.kernel(function(b, identity, results)
    local slots, tile = mw.array(work, tiling.slots), mw.block_idx_x()
    local team, lane = tiling:place()
    local result = cast(identity)
    read(b, tile, slots, result)
    for round = tiling.unroll(0), tiling.rounds - 1 do
      local first = round * tiling.width
      local value = slots[first]
      for e = mw.unroll(1), tiling.width - 1 do value = fn(value, slots[first + e]) end
      value = fold_team(value, lane)
      if lane == 0 then result = fn(result, value) end
    end
    local place = tile * tiling.teams + team
    if lane == 0 and place < #results then results[place] = result end
  end, {name = "K.reduce"}), tiling
end)

local function fold(fn, identity, b, work)
  local kernel, tiling = kernel_for(fn, b.dtype, work, host.on_processor())
  local results <close> = mw.empty(work, host.pieces(#b, tiling.size // tiling.teams))
  host.call_for_script(nil, kernel.launch, kernel, tiling:cover(#b), b, identity, results)
  return #results == 1 and results[0] or fold(fn, identity, results, work)
end

---@param fn fun(a: number, b: number): number
---@param identity number
---@param b moonwarp.Buffer
---@return number
return function(fn, identity, b, ...)
  host.refuse_extra("K.reduce(fn, identity, b)", 3, ...)
  fn = host.callable("reduce", fn)
  if type(identity) ~= "number" then host.refuse("reduce", 2, "number", identity) end
  b = host.elements("reduce", 3, b)
  if #b == 0 then return identity end
  local facts = host.types[b.dtype]
  local work = facts.float and facts.work or math.type(identity) == "float" and "f64" or "i64"
  if facts.float and identity == identity then fn = PAST_NAN[fn] or fn end
  if b.dtype == "u64" and work == "i64" then fn, identity = unsigned.for_fold(fn, identity) end
  local result = fold(fn, identity, b, work)
  if host.report and mw.device().kind == "sim" then
    require("moonwarp.kernels.laws").check(fn, identity, b, work, result)
  end
  return result
end
