-- K.reduce: each warp folds a run of elements into one, and the results are folded likewise until
-- one is left. Only neighbours are combined, left with right, so `fn` need not be commutative.
-- Folds along an axis, and of complex elements, are left to lines.lua.
local mw = require "moonwarp"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local axes = require "moonwarp.kernels.axes"
local host = require "moonwarp.kernels.host"
local lines = require "moonwarp.kernels.lines"
local Options = require "moonwarp.kernels.options"
local Tiling = require "moonwarp.kernels.tiling"
local unsigned = require "moonwarp.kernels.unsigned"

-- A loop over math.max or math.min passes over a NaN, but a run that starts with one keeps it, and
-- would lose the run's other elements. These give the loop's result however they are grouped.
local PAST_NAN = {
  [math.max] = function(a, b) return (a < b or a ~= a) and b or a end,
  [math.min] = function(a, b) return (b < a or a ~= a) and b or a end,
}

local IDENTITIES = {number = true, boolean = true, complex = true}

local from_u64 = unsigned.casts[mw.f64]

local kernel_for = host.memoize(function(fn, dtype, work, on_processor)
  local cast, width = mw[work], 16 // host.types[dtype].size
  local tiling = Tiling.new(on_processor and {threads = 1, rounds = 2048}
    or {threads = 128, team = 32, width = width, rounds = 16 // width})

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
      value = lines.fold_team(tiling, fn, value, lane)
      if lane == 0 then result = fn(result, value) end
    end
    local place = tile * tiling.teams + team
    if lane == 0 and place < #results then results[place] = result end
  end, {name = "K.reduce"}), tiling
end)

-- Folds one dense line into the one element of `out`.
local function fold_line(fn, identity, b, out)
  local kernel, tiling = kernel_for(fn, b.dtype, out.dtype, host.on_processor())
  local count = host.pieces(#b, tiling.size // tiling.teams)
  local partial <close> = count > 1 and mw.empty(out.dtype, count)
  host.call_for_script(nil, kernel.launch, kernel, tiling:cover(#b), b, identity, partial or out)
  if partial then fold_line(fn, identity, partial, out) end
end

local on_bits = host.memoize(function(fn)
  return function(a, b) return fn(a ~= 0, b ~= 0) and 1 or 0 end
end)

---@class moonwarp.kernels.Fold
---@field fn any
---@field identity any
---@field b moonwarp.Buffer never of bool, which a warp cannot shuffle
---@field work moonwarp.Type of the function's operands
---@field element moonwarp.Type of the result in a buffer

---@return moonwarp.kernels.Fold
local function describe_fold(fn, identity, b)
  local facts, kind = host.types[b.dtype], host.kind(identity)
  if kind == "boolean" and b.dtype == "bool" then
    return {fn = on_bits(fn), identity = identity and 1 or 0, b = b:astype("u8"), work = "i64", element = "bool"}
  end
  if kind ~= "number" and not (kind == "complex" and facts.complex) then
    host.refuse("reduce", 2, "number", identity)
  end
  local is_whole = not facts.float and not facts.complex
  local work = not is_whole and facts.work or math.type(identity) == "float" and "f64" or "i64"
  local element = (is_whole or facts.size == 1) and work or b.dtype
  if facts.float and identity == identity then fn = PAST_NAN[fn] or fn end
  if b.dtype == "u64" and work == "i64" then
    element, fn, identity = "u64", unsigned.for_fold(fn, identity)
  end
  return {fn = fn, identity = identity, b = b.dtype == "bool" and b:astype("u8") or b, work = work,
    element = element}
end

---@param fold moonwarp.kernels.Fold
---@param axis? integer
---@param out moonwarp.Buffer dense and not empty, of the type `fold.work`
local function fold_into(fold, axis, out)
  local fn, identity, is_complex = fold.fn, fold.identity, host.types[fold.work].complex
  if host.count(fold.b.shape) == 0 then
    out:fill(identity)
    return
  end
  local b = axes.around(fold.b:contiguous(), axis)
  out = out:reshape(#b, 1, b:dim(2))
  if #b == 1 and b:dim(2) == 1 and not is_complex then
    fold_line(fn, identity, b:reshape(-1), out:reshape(1))
  else
    lines.fold(fn, identity, b, out)
  end
  if host.report and mw.device().kind == "sim" and not is_complex and not fusion.is_recording() then
    require("moonwarp.kernels.laws").check(fn, identity, b:slice {0, {}, 0}, fold.work, out[0][0][0])
  end
end

---@param fn fun(a: any, b: any): any
---@param identity any
---@param b moonwarp.Buffer
---@param axis? integer|{axis?: integer, out?: moonwarp.Buffer}
---@param options? {axis?: integer, out?: moonwarp.Buffer}
---@return any
return function(fn, identity, b, axis, options, ...)
  host.refuse_extra("K.reduce(fn, identity, b [, axis] [, options])", 5, ...)
  fn = host.callable("reduce", fn)
  if not IDENTITIES[host.kind(identity)] then host.refuse("reduce", 2, "number", identity) end
  host.current("reduce", 3, b)
  options = Options.with_axis("reduce", 4, axis, options, "out")
  local fold, along = describe_fold(fn, identity, b), Options.axis_or("reduce", b, options)
  if not along and options.out == nil then
    if host.count(b.shape) == 0 then return identity end
    host.refuse_in_plan("reduce")
    local result <close> = mw.empty(fold.work, 1)
    fold_into(fold, nil, result)
    if fold.element == "bool" then return result[0] ~= 0 end
    return result[0]
  end
  local shape = along and axes.replace(b.shape, along, {}) or {1}
  local out = Options.output("reduce", options.out, fold.element, shape, true)
  if host.count(shape) > 0 then
    local results <close> = mw.empty(fold.work, shape)
    fold_into(fold, along, results)
    out:copy(host.as(fold.element == "u64" and results:reinterpret("u64") or results, out.dtype))
  end
  return options.out or out
end
