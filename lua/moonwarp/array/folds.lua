-- The kernels of reductions. Each folds the rows of its inputs, and may cut each row into `chunks`
-- whose totals a later pass folds. There are no atomics, so a result is the same at every run.
--
--   blocks    a block takes a chunk of a row, and its threads lie along it       [rows...][length]
--   columns   a thread takes a chunk of a row, beside the threads of the next    [...][length][rows]
--   threads   the same for rows that lie anyhow; chunks interleave               [rows...][length]
local mw = require "moonwarp"
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"
local Inputs = require "moonwarp.array.inputs"
local operators = require "moonwarp.array.operators"
local recipes = require "moonwarp.array.recipe"
local Tiling = require "moonwarp.kernels.tiling"

local WARP = 32
local REGISTERS = 32 -- for a plain fold, so that a multiprocessor holds its full 2,048 threads
local PLAIN_STEPS = 2

---@class moonwarp.array.Fold
---@field reducer moonwarp.array.Reducer
---@field walk "blocks"|"columns"|"threads"
---@field threads integer in a block
---@field on_processor boolean
---@field steps? string of the recipe. Without one, the inputs are an earlier pass's totals, and indices
---@field lies string
---@field result? moonwarp.Type of `out`, in the last pass

-- A total is a value and an index. That is a constant 0 unless the reducer has `beats`, and otherwise
-- it starts at 0, which is right if no element beats the identity.
local function combining(reducer)
  local combine, beats = reducer.combine, reducer.beats
  if combine then return function(a, _, b) return combine(a, b), 0 end end
  return function(a, a_index, b, b_index)
    if beats(b, a) or (b_index < a_index and not beats(a, b)) then return b, b_index end
    return a, a_index
  end
end

-- Gives the function that adds the inputs' elements at an index to a total.
local function taking(fold, recipe)
  local reducer, combine = fold.reducer, combining(fold.reducer)
  local take, beats = reducer.take, reducer.beats
  return function(value, index, elements, at)
    if not recipe then return combine(value, index, elements[1], beats and elements[2] or 0) end
    local taken = take(recipe.run(elements)[recipe.count])
    if not beats then return combine(value, 0, taken, 0) end
    -- A thread's indices rise, so a tie keeps the earlier.
    if beats(taken, value) then return taken, at end
    return value, index
  end
end

-- Gives the function that stores the total of a chunk of a row. `out` has an axis for each.
local function storing(fold)
  local reducer = fold.reducer
  local convert = fold.result and operators.conversion(reducer.value, fold.result)
  return function(out, indices, count, row, chunk, value, index)
    if not convert then
      out[row][chunk] = value
      if reducer.beats then indices[row][chunk] = index end
    elseif reducer.beats then
      out[row][0] = convert(index % count)
    else
      out[row][0] = convert(reducer.finish(value, count))
    end
  end
end

local function shuffle(value, lanes)
  if type(value) == "number" then return mw.warp_shfl_xor(value, lanes) end
  return mw.complex(mw.warp_shfl_xor(value.re, lanes), mw.warp_shfl_xor(value.im, lanes))
end

-- Gives the function that combines the totals of a block's threads. Thread 0 gets the result.
local function across_block(fold)
  local reducer, warps, combine = fold.reducer, fold.threads // WARP, combining(fold.reducer)
  local has_index = reducer.beats ~= nil
  if reducer.combine == operators.find("add", "f64", {}) and not dtypes[reducer.total].is_complex then
    return function(value) return mw.block_sum(value), 0 end
  end
  return function(value, index)
    for step = mw.unroll(0), 4 do
      value, index = combine(value, index, shuffle(value, 1 << step), has_index and shuffle(index, 1 << step) or 0)
    end
    if warps == 1 then return value, index end
    local values, indices = mw.shared(reducer.total, warps), mw.shared("i64", warps)
    local thread = mw.thread_idx_x() % fold.threads
    if thread % WARP == 0 then values[thread // WARP], indices[thread // WARP] = value, index end
    mw.sync_threads()
    if thread == 0 then
      for warp = 1, warps - 1 do value, index = combine(value, index, values[warp], indices[warp]) end
    end
    return value, index
  end
end

---Each gives a kernel's body, and how many elements a block takes in one turn.
---@type table<string, fun(fold: moonwarp.array.Fold, inputs: moonwarp.array.Inputs, recipe: any, first: integer): function, integer>
local walks = {}

function walks.blocks(fold, inputs, recipe, first)
  local take, store, gather = taking(fold, recipe), storing(fold), across_block(fold)
  local start, identity = mw[fold.reducer.total], fold.reducer.identity
  local size = recipe and recipe.sizes[first] or 8
  local width = recipe and not fold.on_processor and inputs:width(recipe.sizes, size) or 1
  local loads = fold.on_processor and 8 or width == 1 and 4 or math.min(size, 4)
  if fold.threads == WARP or (recipe and recipe.count > 16) then loads = 1 end
  local tiling = Tiling.new {threads = fold.threads, width = width, rounds = loads}

  return function(out, indices, count, list)
    local chunks, outer = out:dim(1), #list[first].shape - 1
    local row, chunk = mw.block_idx_x() // chunks, mw.block_idx_x() % chunks
    local rows = inputs:at(list, Inputs.unravel(list[first], outer, row))
    local length = #rows[first]
    local value, index, whole = start(identity), 0, length // tiling.size
    for tile = chunk, whole - 1, chunks do
      local loaded = inputs:load(rows, tiling, tile)
      for round = mw.unroll(0), tiling.rounds - 1 do
        local at = row * length + tile * tiling.size + tiling:offset(round)
        for e = mw.unroll(1), width do value, index = take(value, index, loaded[round][e], at + e - 1) end
      end
    end
    for from = whole * tiling.size + chunk * fold.threads, length - 1, chunks * fold.threads do
      local i = from + tiling:thread()
      if i < length then value, index = take(value, index, inputs:elements(rows, i), row * length + i) end
    end
    value, index = gather(value, index)
    if tiling:thread() == 0 then store(out, indices, count, row, chunk, value, index) end
  end, tiling.size
end

function walks.columns(fold, inputs, recipe, first)
  local take, store = taking(fold, recipe), storing(fold)
  local start, identity = mw[fold.reducer.total], fold.reducer.identity
  local batch = recipe and recipe.count > 16 and 1 or 4

  return function(out, indices, count, list)
    local lead, chunks = list[first], out:dim(1)
    local outer = #lead.shape - 2
    local length, columns = lead:dim(outer), lead:dim(outer + 1)
    local across, block = host.pieces(columns, fold.threads), mw.block_idx_x()
    local column = block % across * fold.threads + mw.thread_idx_x() % fold.threads
    local chunk, matrix = block // across % chunks, block // across // chunks
    local matrices = inputs:at(list, Inputs.unravel(lead, outer, matrix))
    local row, each = matrix * columns + column, host.pieces(length, chunks)
    local from, to = chunk * each, mw.min((chunk + 1) * each, length)
    local value, index = start(identity), 0
    if column >= columns then return end
    local function load(i) return inputs:elements(inputs:at(matrices, {i}), column) end
    -- Several loads are in flight at once.
    local rest = from + mw.max(to - from, 0) // batch * batch
    for i = from, rest - 1, batch do
      local loaded = {}
      for n = mw.unroll(1), batch do loaded[n] = load(i + n - 1) end
      for n = mw.unroll(1), batch do value, index = take(value, index, loaded[n], row * length + i + n - 1) end
    end
    for i = rest, batch > 1 and to - 1 or -1 do value, index = take(value, index, load(i), row * length + i) end
    store(out, indices, count, row, chunk, value, index)
  end, fold.threads
end

function walks.threads(fold, inputs, recipe, first)
  local take, store = taking(fold, recipe), storing(fold)
  local start, identity = mw[fold.reducer.total], fold.reducer.identity

  return function(out, indices, count, list)
    local thread, chunks, outer = mw.global_x(), out:dim(1), #list[first].shape - 1
    if thread >= #out * chunks then return end
    local row, chunk = thread % #out, thread // #out
    local rows = inputs:at(list, Inputs.unravel(list[first], outer, row))
    local value, index, length = start(identity), 0, #rows[first]
    for turn = 0, (length - 1) // chunks do
      local i = turn * chunks + chunk
      if i < length then value, index = take(value, index, inputs:elements(rows, i), row * length + i) end
    end
    store(out, indices, count, row, chunk, value, index)
  end, fold.threads
end

local MOST_KEPT = 1024
local kept, kept_count = {}, 0

---The kernel for a pass, and how many elements a block takes in one turn. It is launched with
---`out` and `indices`, each of rows by chunks, the count of elements in one result, and the inputs.
---@param fold moonwarp.array.Fold
---@return moonwarp.Kernel, integer
return function(fold)
  local key = ("%p %s %d %s %s %s "):format(fold.reducer, fold.walk, fold.threads, fold.on_processor,
    fold.result, fold.lies) .. (fold.steps or "")
  if not kept[key] then
    local recipe = fold.steps and recipes.compile(fold.steps)
    local first = fold.lies:find("[^" .. Inputs.NUMBER .. "]") --[[@as integer]]
    local body, size = walks[fold.walk](fold, Inputs.new(fold.lies), recipe, first)
    local is_plain = recipe and recipe.count <= PLAIN_STEPS and fold.reducer.combine and fold.walk == "blocks"
      and not dtypes[fold.reducer.total].is_complex
    local kernel = fusion.kernel(recipes.gathering(3, #fold.lies, body), fold.reducer.name,
      recipe and recipe.can_fault, is_plain and REGISTERS or nil)
    kept_count = kept_count + 1
    if kept_count % MOST_KEPT == 0 then kept = {} end
    kept[key] = {kernel, size}
  end
  return table.unpack(kept[key])
end
