-- The reductions of buffers: their arguments, and the passes that each is made of. A pending
-- expression is fused into the first pass.
local mw = require "moonwarp"
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
local folds = require "moonwarp.array.folds"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"
local native = require "moonwarp.kernels.native_sort"
local Options = require "moonwarp.kernels.options"
local Inputs = require "moonwarp.array.inputs"
local recipes = require "moonwarp.array.recipe"
local reducers = require "moonwarp.array.reducers"

local M = {}

local WARP, VECTOR = 32, 8 -- the lanes that make the most of a GPU, and of a processor
local SHORTEST_CHUNK = 32 -- elements that are worth a total of their own, for a lone thread
local BLOCKS_PER_MULTIPROCESSOR = 8

---Inputs with one shape. The axes after the first `kept` are folded.
---@class moonwarp.array.Source
---@field steps? string
---@field inputs any[]
---@field count integer of inputs
---@field kept integer

---@param source moonwarp.array.Source
---@return fun(): integer?, moonwarp.Buffer?
local function buffers_of(source)
  local a = 0
  return function()
    repeat a = a + 1 until a > source.count or host.kind(source.inputs[a]) == "buffer"
    if a <= source.count then return a, source.inputs[a] end
  end
end

local function shape_of(source)
  local _, first = buffers_of(source)()
  return assert(first).shape
end

local function is_dense_along(source, axis)
  for _, b in buffers_of(source) do
    if b.strides[axis] == dtypes[b.dtype].size then return true end
  end
  return false
end

-- Swaps an axis, counted from 1, with the last.
local function make_last(source, axis)
  local order, rank = {}, #shape_of(source)
  for n = 1, rank do order[n] = n - 1 end
  order[axis], order[rank] = order[rank], order[axis]
  for a, b in buffers_of(source) do source.inputs[a] = b:permute(order) end
end

local function lies_of(source)
  local lies = {}
  for a = 1, source.count do lies[a] = Inputs.NUMBER end
  for a, b in buffers_of(source) do
    local strides = b.strides
    local stride = strides[#strides]
    lies[a] = stride == dtypes[b.dtype].size and Inputs.DENSE or stride == 0 and Inputs.UNIFORM
      or Inputs.STRIDED
  end
  return table.concat(lies)
end

-- Neighbouring threads should read neighbouring elements.
local function choose_walk(source, shape, device)
  local rank, length = #shape, shape[#shape]
  if device.kind == "lua" then return "threads", 1 end
  local threads = device.kind == "cpu" and 1024 or 256
  local lies_across = rank > 1 and not is_dense_along(source, rank)
    and is_dense_along(source, rank - 1)
  if lies_across and device.kind == "cpu" and shape[rank - 1] >= VECTOR then
    while threads // 2 >= shape[rank - 1] do threads = threads // 2 end
    return "columns", threads
  end
  if lies_across and shape[rank - 1] >= WARP then return "columns", threads end
  -- A few such rows are coalesced by interleaving, but a processor does better with strided loads.
  if (lies_across and device.kind ~= "cpu") or length < WARP then return "threads", 256 end
  -- A lone row, as a sum's totals are, has a GPU to itself, and a block is done with it sooner.
  local is_lone = host.count(shape) == length and device.kind ~= "cpu" and length >= threads
  return "blocks", length < 8 * threads and not is_lone and WARP or threads
end

-- How many chunks to cut each row into: enough for the device's blocks, while each has work.
local function count_chunks(fold, shape, rows, device, resident)
  local length, blocks = shape[#shape], device.multiprocessors * resident
  if device.kind == "lua" then return 1 end
  local most = length // SHORTEST_CHUNK
  if fold.walk == "blocks" then
    most = fold.threads > WARP and length // (4 * fold.threads) or 1
  elseif fold.walk == "columns" then
    local columns = shape[#shape - 1]
    rows = rows // columns * host.pieces(columns, fold.threads)
  else
    blocks = blocks * fold.threads
  end
  return math.max(1, math.min(most, blocks // rows))
end

local function count_blocks(fold, shape, rows, chunks)
  if fold.walk == "blocks" then return rows * chunks end
  if fold.walk == "threads" then return host.pieces(rows * chunks, fold.threads) end
  local columns = shape[#shape - 1]
  return rows // columns * host.pieces(columns, fold.threads) * chunks
end

-- A place for each chunk's total, laid out so that neighbouring threads write side by side.
local function new_totals(type, rows, chunks, by_chunk)
  return by_chunk and mw.empty(type, chunks, rows):t() or mw.empty(type, rows, chunks)
end

-- An argmin or argmax is the first place in an order. A device's own sort finds that in each of
-- many stored rows sooner than a warp can agree on it.
local function suits_native(reducer, source, out)
  local rows = source.inputs[1]
  if not reducer.direction or not source.steps or source.count > 1 then return false end
  return #rows.shape == 2 and #rows == #out and #rows >= rows.device.multiprocessors
    and rows:dim(1) >= VECTOR and fusion.is_dense(rows) and out.dtype == "i64"
    and dtypes[rows.dtype].size >= native.WORD
    and native.takes(rows:dim(1)) and recipes.compile(source.steps).count == 1
end

---Stores the results in `out`, which has one axis.
---@param reducer moonwarp.array.Reducer
---@param source moonwarp.array.Source
---@param count integer of the elements in one result
---@param out moonwarp.Buffer
---@param resident? integer the blocks that a multiprocessor holds, once that is known
local function run_passes(reducer, source, count, out, resident)
  if suits_native(reducer, source, out) then
    return native.order(out:reshape(-1, 1), source.inputs[1], reducer.direction, false)
  end
  local device, shape = mw.device(), shape_of(source)
  local rows = host.count(shape) // shape[#shape]
  local fold = {reducer = reducer, steps = source.steps, on_processor = host.on_processor()}
  fold.walk, fold.threads = choose_walk(source, shape, device)
  local chunks = count_chunks(fold, shape, rows, device, resident or BLOCKS_PER_MULTIPROCESSOR)
  if fold.walk == "columns" then make_last(source, #shape - 1) end
  fold.lies = lies_of(source)
  local config = {grid = count_blocks(fold, shape, rows, chunks), block = fold.threads}
  local function launch(totals, indices)
    folds(fold):launch(config, totals, indices, count, table.unpack(source.inputs, 1, source.count))
  end
  if rows == #out and chunks == 1 then
    fold.result = out.dtype
    return launch(out:reshape(rows, 1), false)
  end
  local by_chunk = rows == #out and fold.walk ~= "blocks"
  local totals <close> = new_totals(reducer.total, rows, chunks, by_chunk)
  local indices <close> = reducer.beats and new_totals("i64", rows, chunks, by_chunk) or false
  -- Blocks past those that a GPU runs at once would follow as a second wave, and leave most idle.
  local fills_gpu = device.kind == "cuda" and fold.walk == "blocks" and chunks > 1
    and config.grid > device.multiprocessors
  if fills_gpu and not resident then
    resident = folds(fold):info(config, totals, indices, count,
      table.unpack(source.inputs, 1, source.count)).blocks_per_multiprocessor
    if config.grid > resident * device.multiprocessors then
      return run_passes(reducer, source, count, out, resident)
    end
  end
  launch(totals, indices)
  local inputs = {totals:reshape(#out, -1), indices and indices:reshape(#out, -1) or nil}
  run_passes(reducer, {inputs = inputs, count = #inputs, kept = 1}, count, out)
end

---@param reducer moonwarp.array.Reducer
---@param b moonwarp.Buffer
---@param folded table<integer, boolean> by axis
---@param out moonwarp.Buffer with one axis, which is not empty
local function reduce_into(reducer, b, folded, out)
  local shape, order, kept = b.shape, {}, 0
  for axis = 0, #shape - 1 do
    if not folded[axis] then kept = kept + 1 end
    table.insert(order, folded[axis] and #order + 1 or kept, axis)
  end
  local count = host.count(shape) // #out
  if count == 0 then
    out:fill(mw[out.dtype](reducer.finish(mw[reducer.total](reducer.identity), 0)))
    return
  end
  local source, may_reorder = {}, not reducer.beats
  source.steps, source.inputs, source.count, source.kept = fusion.open(b, order, kept, may_reorder)
  shape = shape_of(source)
  local rank = #shape
  -- Short rows would leave nearly as many totals as elements.
  if may_reorder and rank - source.kept > 1 and shape[rank] < math.min(WARP, shape[rank - 1]) then
    make_last(source, rank - 1)
  end
  for _, input in buffers_of(source) do
    if fusion.overlap(input, out) then
      local results <close> = mw.empty(out.dtype, #out)
      run_passes(reducer, source, count, results)
      out:copy(results)
      return
    end
  end
  run_passes(reducer, source, count, out)
end

---@return table<integer, boolean>
local function check_axes(name, b, given)
  local folded, rank = {}, #b.shape
  if given == nil then
    for axis = 0, rank - 1 do folded[axis] = true end
    return folded
  end
  for key, each in pairs(type(given) == "table" and given or {given}) do
    if math.type(key) ~= "integer" then host.fail("the axes of '%s' must be a plain list", name) end
    local axis = Options.axis(name, b, each)
    if folded[axis] then host.fail("'%s' was given axis %d twice", name, axis) end
    folded[axis] = true
  end
  if not next(folded) then host.fail("'%s' was given an empty list of axes", name) end
  return folded
end

---@class moonwarp.array.ReduceOptions
---@field axis? integer|integer[]
---@field out? moonwarp.Buffer
---@field keepdims? boolean

---A Lua value, or with any of the options a buffer.
---@param name string
---@param b moonwarp.Buffer
---@param options moonwarp.array.ReduceOptions
---@return any
function M.reduce(name, b, options)
  local reducer, folded = reducers(name, b.dtype), check_axes(name, b, options.axis)
  local keeps = Options.flag(name, options, "keepdims")
  local shape, is_empty = {}, false
  for axis, length in ipairs(b.shape) do
    if keeps or not folded[axis - 1] then shape[#shape + 1] = folded[axis - 1] and 1 or length end
    is_empty = is_empty or (folded[axis - 1] and length == 0)
  end
  shape[1] = shape[1] or 1
  if is_empty and reducer.needs_elements then
    host.fail("'%s' of %s has no elements to choose from", name, host.spell(b))
  end
  local _ <close> = host.using(b.device)
  if options.axis == nil and options.out == nil and not keeps then
    host.refuse_in_plan(name)
    local result <close> = mw.empty(reducer.value, 1)
    reduce_into(reducer, b, folded, result)
    return result[0]
  end
  local out, close = Options.dense_output(name, options.out, reducer.element, shape,
    {converts = true})
  if host.count(shape) > 0 then reduce_into(reducer, b, folded, out:reshape(-1)) end
  return close()
end

for _, name in ipairs {"sum", "prod", "min", "max", "mean", "argmin", "argmax", "any", "all"} do
  M[name] = function(b, axis, options)
    host.buffer(name, 0, b)
    return M.reduce(name, b, Options.with_axis(name, 1, axis, options, "out", "keepdims"))
  end
end

-- Products are made in the type that they are added in, or in f32, so none wraps or is cut short.
local function widened(b)
  local facts = dtypes[b.dtype]
  local type = b.dtype
  if facts.is_float and facts.size < 4 then type = "f32" end
  if (facts.is_integer or facts.is_boolean) and facts.size < 8 then type = "i64" end
  return type == b.dtype and b or b:astype(type)
end

---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@param options? {out?: moonwarp.Buffer}
---@return any
function M.dot(a, b, options)
  host.buffer("dot", 0, a)
  host.buffer("dot", 1, b)
  options = Options.check("dot", 2, options, "out")
  local ranks = {#a.shape, #b.shape}
  if math.max(ranks[1], ranks[2]) == 2 then return a:matmul(b, options) end
  if ranks[1] + ranks[2] > 2 or #a ~= #b then
    host.fail("cannot take the dot product of %s and %s: it is for vectors of one length, " ..
      "or matrices", host.spell(a), host.spell(b))
  end
  if options.out == nil then host.refuse_in_plan("dot") end
  return M.reduce("sum", widened(a) * widened(b), options)
end

return M
