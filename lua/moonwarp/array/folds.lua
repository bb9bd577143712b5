-- The kernels of reductions. Each folds the rows of its inputs, and may cut each row into chunks,
-- whose totals a later pass folds. There are no atomics, so a result is the same at every run.
--
--   walk      who takes a chunk of a row                               the inputs' axes
--   blocks    a block, whose threads lie along it                      [rows...][length]
--   columns   a thread, beside those of the next rows                  [...][length][rows]
--   threads   a thread, however the rows lie; the chunks interleave    [rows...][length]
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
local PLAIN_STEPS, LONG_STEPS = 2, 16

---@class moonwarp.array.Fold
---@field reducer moonwarp.array.Reducer
---@field walk "blocks"|"columns"|"threads"
---@field threads integer in a block
---@field on_processor boolean
---@field steps? string the recipe's. Without, the inputs are an earlier pass's totals and indices
---@field lies string
---@field result? moonwarp.Type of `out`, in the last pass

---What the kernels of a fold share. A total is a value and an index. The index is a constant 0
---unless the reducer has `beats`. Then it starts at 0, which is right if the identity wins.
---@class moonwarp.array.Folding: moonwarp.array.Fold
---@field inputs moonwarp.array.Inputs
---@field recipe? moonwarp.array.Recipe
---@field first integer the place of the first input that is a buffer
---@field convert? fun(value: any): any to the result's type
local Folding = {}
Folding.__index = Folding

function Folding:start()
  return mw[self.reducer.total](self.reducer.identity), 0
end

function Folding:combine(a, a_index, b, b_index)
  local beats = self.reducer.beats
  if not beats then return self.reducer.combine(a, b), 0 end
  if beats(b, a) or (b_index < a_index and not beats(a, b)) then return b, b_index end
  return a, a_index
end

-- The value of one element of the inputs, in the total's type.
function Folding:value(elements)
  if not self.recipe then return elements[1] end
  return self.reducer.take(self.recipe.run(elements)[self.recipe.count])
end

-- Adds the elements at index `at` of a row to a total.
function Folding:take(value, index, elements, at)
  local taken, beats = self:value(elements), self.reducer.beats
  if not beats or not self.recipe then
    return self:combine(value, index, taken, beats and elements[2] or 0)
  end
  -- A thread's indices rise, so a tie keeps the earlier.
  if beats(taken, value) then return taken, at end
  return value, index
end

-- The same for a list of them, whose count is a power of two. Where their order does not matter
-- they are combined in pairs, so that no operation waits for the one before.
function Folding:take_all(value, index, list, places)
  local values = {}
  for n = mw.unroll(1), #list do
    if self.reducer.beats then
      value, index = self:take(value, index, list[n], places[n])
    else
      values[n] = self:value(list[n])
    end
  end
  if self.reducer.beats then return value, index end
  for n = mw.unroll(1), #list - 1 do
    values[#list + n] = self.reducer.combine(values[2 * n - 1], values[2 * n])
  end
  return self:combine(value, 0, values[2 * #list - 1], 0)
end

local function shuffle(value, lanes) return mw.warp_shfl_xor(value, lanes) end

-- Combines the totals of a block's threads. Thread 0 gets the result.
function Folding:gather(value, index)
  local reducer, warps = self.reducer, self.threads // WARP
  if reducer.is_sum then return mw.block_sum(value), 0 end
  for step = mw.unroll(0), 4 do
    local other_index = reducer.beats and shuffle(index, 1 << step) or 0
    value, index = self:combine(value, index, shuffle(value, 1 << step), other_index)
  end
  if warps == 1 then return value, index end
  local values, indices = mw.shared(reducer.total, warps), mw.shared("i64", warps)
  local thread = mw.thread_idx_x() % self.threads
  if thread % WARP == 0 then values[thread // WARP], indices[thread // WARP] = value, index end
  mw.sync_threads()
  for warp = 1, warps - 1 do
    if thread == 0 then value, index = self:combine(value, index, values[warp], indices[warp]) end
  end
  return value, index
end

-- Stores the total of a chunk of a row. Between passes, an index counts through all the rows.
function Folding:store(outputs, row, chunk, length, value, index)
  local out, indices, count = outputs[1], outputs[2], outputs[3]
  local reducer = self.reducer
  if self.recipe then index = row * length + index end
  if self.convert then
    if reducer.beats then value = index % count else value = reducer.finish(value, count) end
    out[row][0] = self.convert(value)
  else
    out[row][chunk] = value
    if reducer.beats then indices[row][chunk] = index end
  end
end

-- A last pass has one chunk, which the compiler should know.
function Folding:chunks(outputs)
  return self.convert and 1 or outputs[1]:dim(1)
end

---Each gives a kernel's body.
---@type table<string, fun(fold: moonwarp.array.Folding): fun(outputs: any[], list: any[])>
local walks = {}

-- Enough loads are in flight at once to keep the memory busy.
local function tiling_for(fold)
  local recipe = fold.recipe
  local size = recipe and recipe.sizes[fold.first] or 8
  local width = recipe and not fold.on_processor and fold.inputs:width(recipe.sizes, size) or 1
  local rounds = width == 1 and 4 or math.min(size, 4)
  if fold.threads == WARP then rounds = 1 end
  if recipe and recipe.count > LONG_STEPS then rounds = 1 end
  if fold.on_processor and fold.reducer.beats then rounds = 1 end
  return Tiling.new {threads = fold.threads, width = width, rounds = rounds}
end

function walks.blocks(fold)
  local inputs, tiling = fold.inputs, tiling_for(fold)
  return function(outputs, list)
    local chunks, lead = fold:chunks(outputs), list[fold.first]
    local row, chunk = mw.block_idx_x() // chunks, mw.block_idx_x() % chunks
    local rows = inputs:at(list, Inputs.unravel(lead, #lead.shape - 1, row))
    local length = #rows[fold.first]
    local whole, value, index = length // tiling.size, fold:start()
    for tile = chunk, whole - 1, chunks do
      local loaded, all, places = inputs:load(rows, tiling, tile), {}, {}
      for slot = mw.unroll(0), tiling.slots - 1 do
        local round, e = slot // tiling.width, slot % tiling.width
        all[slot + 1] = loaded[round][e + 1]
        places[slot + 1] = tile * tiling.size + tiling:offset(round) + e
      end
      value, index = fold:take_all(value, index, all, places)
    end
    for from = whole * tiling.size + chunk * fold.threads, length - 1, chunks * fold.threads do
      local i = from + tiling:thread()
      if i < length then value, index = fold:take(value, index, inputs:elements(rows, i), i) end
    end
    value, index = fold:gather(value, index)
    if tiling:thread() == 0 then fold:store(outputs, row, chunk, length, value, index) end
  end
end

-- Several elements of a column are loaded together, since each is far from the last.
function walks.columns(fold)
  local inputs, recipe = fold.inputs, fold.recipe
  local together = recipe and recipe.count <= LONG_STEPS and 4 or 1
  return function(outputs, list)
    local chunks, lead = fold:chunks(outputs), list[fold.first]
    local outer = #lead.shape - 2
    local length, columns = lead:dim(outer), lead:dim(outer + 1)
    local across, block = host.pieces(columns, fold.threads), mw.block_idx_x()
    local column = block % across * fold.threads + mw.thread_idx_x() % fold.threads
    if column >= columns then return end
    local chunk, matrix = block // across % chunks, block // across // chunks
    local matrices = inputs:at(list, Inputs.unravel(lead, outer, matrix))
    local each, value, index = host.pieces(length, chunks), fold:start()
    local function elements(i) return inputs:elements(inputs:at(matrices, {i}), column) end
    local from, past = chunk * each, mw.min((chunk + 1) * each, length)
    local rest = from + mw.max(past - from, 0) // together * together
    for i = from, rest - 1, together do
      local all, places = {}, {}
      for n = mw.unroll(1), together do all[n], places[n] = elements(i + n - 1), i + n - 1 end
      value, index = fold:take_all(value, index, all, places)
    end
    if together > 1 then
      for i = rest, past - 1 do value, index = fold:take(value, index, elements(i), i) end
    end
    fold:store(outputs, matrix * columns + column, chunk, length, value, index)
  end
end

function walks.threads(fold)
  local inputs = fold.inputs
  return function(outputs, list)
    local chunks, lead = fold:chunks(outputs), list[fold.first]
    local row, chunk, count = mw.global_x(), 0, #outputs[1]
    if row >= count * chunks then return end
    if not fold.convert then row, chunk = row % count, row // count end
    local rows = inputs:at(list, Inputs.unravel(lead, #lead.shape - 1, row))
    local length, value, index = #rows[fold.first], fold:start()
    for turn = 0, (length - 1) // chunks do
      local i = turn * chunks + chunk
      if fold.convert or i < length then
        value, index = fold:take(value, index, inputs:elements(rows, i), i)
      end
    end
    fold:store(outputs, row, chunk, length, value, index)
  end
end

---@param given moonwarp.array.Fold
---@return moonwarp.Kernel
local function make_kernel(given)
  local fold = setmetatable({}, Folding) --[[@as moonwarp.array.Folding]]
  for key, value in pairs(given) do fold[key] = value end
  local reducer, recipe = fold.reducer, fold.steps and recipes.compile(fold.steps)
  fold.recipe, fold.inputs = recipe, Inputs.new(fold.lies)
  fold.first = assert(fold.lies:find("[^" .. Inputs.NUMBER .. "]"))
  fold.convert = fold.result and operators.conversion(reducer.value, fold.result)
  local body = walks[fold.walk](fold)
  local function fn(out, indices, count, ...) body({out, indices, count}, {...}) end
  local is_plain = fold.walk == "blocks" and reducer.is_sum and not dtypes[reducer.total].is_complex
    and recipe and recipe.count <= PLAIN_STEPS
  return fusion.kernel(fn, reducer.name, recipe and recipe.can_fault, is_plain and REGISTERS or nil)
end

local MOST_KEPT = 1024
local kept, kept_count = {}, 0

---The kernel for a pass. It is launched with `out` and `indices`, each of rows by chunks, the count
---of the elements in one result, and the inputs.
---@param fold moonwarp.array.Fold
---@return moonwarp.Kernel
return function(fold)
  local key = ("%p %s %d %s %s %s "):format(fold.reducer, fold.walk, fold.threads,
    fold.on_processor, fold.result, fold.lies) .. (fold.steps or "")
  local kernel = kept[key]
  if kernel then return kernel end
  kept_count = kept_count + 1
  if kept_count % MOST_KEPT == 0 then kept = {} end
  kernel = make_kernel(fold)
  kept[key] = kernel
  return kernel
end
