-- The kernels that store a recipe's value in each element of a view. src/bind/store.c asks for one
-- at the first launch of a signature, and src/fusion/walk.h has chosen its walk.
local mw = require "moonwarp"
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"
local Inputs = require "moonwarp.array.inputs"
local recipes = require "moonwarp.array.recipe"
local Tiling = require "moonwarp.kernels.tiling"

local SIDE, SQUARE_ROWS = 32, 8 -- of a square; and the rows that its block takes at a time
local MOST_STAGED = 32 << 10    -- bytes of shared memory

---@class moonwarp.array.Signature
---@field name string the kernel's
---@field steps string
---@field lies string
---@field walk string
---@field type moonwarp.Type of the result
---@field device string its kind
---@field fn? function to map
---@field arguments string the steps that it is given

---@class moonwarp.array.Store
---@field device string
---@field size integer of the result's elements
---@field sizes table<integer, integer> of the inputs'
---@field inputs moonwarp.array.Inputs
---@field compute fun(elements: any[]): any

-- A GPU needs many bytes in flight, so a thread takes eight elements or more. On `cpu` it takes
-- one, and the compiler makes vectors across threads. On `lua` a thread is a whole coroutine.
local function tiling_for(device, width, rounds)
  if device == "lua" then return Tiling.new {threads = 1, rounds = 1024} end
  if device == "cpu" then return Tiling.new {threads = 1024, rounds = 1} end
  return Tiling.new {threads = 128, width = width, rounds = rounds}
end

-- Calls `visit` with each of the thread's places in a tile, as far as `count`.
local function each_place(tiling, tile, count, visit)
  local first = tile * tiling.size + tiling:thread()
  if tiling.slots == 1 then return first < count and visit(first) end
  for slot = 0, tiling.slots - 1 do
    local i = first + slot * tiling.threads
    if i >= count then return end
    visit(i)
  end
end

---@type table<string, fun(job: moonwarp.array.Store): function, integer[]>
local walks = {}

function walks.r(job)
  local inputs, compute = job.inputs, job.compute
  local width = inputs:width(job.sizes, job.size)
  local tiling = tiling_for(job.device, width, host.pieces(8, width))
  local is_batched = tiling.threads > 1 and tiling.slots > 1

  -- Every load comes before the first store, since `out` may be an input too.
  local function store_whole(out, rows, tile)
    local view, loaded = tiling:view(out, tile), inputs:load(rows, tiling, tile)
    for round = mw.unroll(0), tiling.rounds - 1 do
      local results = {}
      for e = mw.unroll(1), tiling.width do results[e] = compute(loaded[round][e]) end
      tiling:store(view, round, results)
    end
  end

  return function(out, list)
    local tile, outer = mw.block_idx_x(), #out.shape - 1
    if outer > 0 then
      local tiles = host.pieces(out:dim(outer), tiling.size)
      local at = Inputs.unravel(out, outer, tile // tiles)
      out, list, tile = out:slice(at), inputs:at(list, at), tile % tiles
    end
    if is_batched and tiling:is_whole(out, tile) then return store_whole(out, list, tile) end
    each_place(tiling, tile, #out, function(i) out[i] = compute(inputs:elements(list, i)) end)
  end, {tiling.threads, 1, tiling.size}
end

function walks.e(job)
  local inputs, compute = job.inputs, job.compute
  local tiling = tiling_for(job.device, 1, 4)
  local is_batched = tiling.threads > 1 and tiling.slots > 1

  return function(out, list)
    local tile, rank = mw.block_idx_x(), #out.shape
    local count = Inputs.count(out, rank)
    local function store(at, elements)
      out:slice {table.unpack(at, 1, rank - 1)}[at[rank]] = compute(elements)
    end
    if is_batched and (tile + 1) * tiling.size <= count then
      local places, loaded = {}, {}
      for round = mw.unroll(0), tiling.rounds - 1 do
        places[round] = Inputs.unravel(out, rank, tile * tiling.size + tiling:offset(round))
        loaded[round] = inputs:at(list, places[round])
      end
      for round = mw.unroll(0), tiling.rounds - 1 do store(places[round], loaded[round]) end
      return
    end
    each_place(tiling, tile, count, function(i)
      local at = Inputs.unravel(out, rank, i)
      store(at, inputs:at(list, at))
    end)
  end, {tiling.threads, 1, tiling.size}
end

-- A crossed input is read along its own rows into shared memory, and from there down the columns,
-- so that every load and store is coalesced. Any that there is no room for is read where it is.
function walks.s(job)
  local inputs, compute = job.inputs, job.compute
  local block = job.device == "lua" and {1, 1} or {SIDE, SQUARE_ROWS}
  local pitches, room = {}, job.device == "lua" and 0 or MOST_STAGED
  for a, lie in ipairs(inputs.lies) do
    -- A word of padding puts the elements of a column in different banks.
    local pitch = lie == Inputs.CROSSED and SIDE + host.pieces(4, job.sizes[a])
    room = room - (pitch and SIDE * pitch * job.sizes[a] or 0)
    pitches[a] = room >= 0 and pitch
  end

  local function each_in_square(rows, columns, visit)
    local x, y = mw.thread_idx_x(), mw.thread_idx_y()
    if block[1] == 1 then
      for i = 0, rows * columns - 1 do visit(i // columns, i % columns) end
    elseif rows == SIDE and columns == SIDE then
      for step = mw.unroll(0), SIDE - 1, SQUARE_ROWS do visit(y + step, x) end
    elseif x < columns then
      for row = y, rows - 1, SQUARE_ROWS do visit(row, x) end
    end
  end

  return function(out, list)
    local outer, square = #out.shape - 2, mw.block_idx_x()
    local down, across = host.pieces(out:dim(outer), SIDE), host.pieces(out:dim(outer + 1), SIDE)
    local at = Inputs.unravel(out, outer, square // across // down)
    out, list = out:slice(at), inputs:at(list, at)
    local top, left = square // across % down * SIDE, square % across * SIDE
    local rows, columns = mw.min(#out - top, SIDE), mw.min(out:dim(1) - left, SIDE)
    local staged = inputs:pick(list, function(input, _, a)
      return pitches[a] and mw.shared(input.dtype, SIDE, pitches[a])
    end)
    for a = mw.unroll(1), #inputs.lies do
      if pitches[a] then
        each_in_square(columns, rows, function(x, y)
          staged[a][x][y] = list[a][left + x][top + y]
        end)
      end
    end
    mw.sync_threads()
    each_in_square(rows, columns, function(y, x)
      out[top + y][left + x] = compute(inputs:pick(list, function(input, lie, a)
        if pitches[a] then return staged[a][x][y] end
        if lie == Inputs.CROSSED then return input[left + x][top + y] end
        return input[top + y][lie == Inputs.UNIFORM and 0 or left + x]
      end))
    end)
  end, {block[1], block[2], SIDE, SIDE}
end

---@param recipe moonwarp.array.Recipe
---@param signature moonwarp.array.Signature
---@return fun(elements: any[]): any
local function computing(recipe, signature)
  local run, last, fn = recipe.run, recipe.count, signature.fn
  if not fn then return function(elements) return run(elements)[last] end end
  local places = {signature.arguments:byte(1, -1)}
  return function(elements)
    local made, arguments = run(elements), {}
    for n = mw.unroll(1), #places do arguments[n] = made[places[n] + 1] end
    return (fn(table.unpack(arguments, 1, #places)))
  end
end

---The kernel, its block's two sizes, and the columns and rows that a block takes.
---@param signature moonwarp.array.Signature
---@return any[]
return function(signature)
  local recipe = recipes.compile(signature.steps, not signature.fn)
  local body, sizes = walks[signature.walk] {
    device = signature.device, size = dtypes[signature.type].size, sizes = recipe.sizes,
    inputs = Inputs.new(signature.lies), compute = computing(recipe, signature),
  }
  local function fn(out, ...) body(out, {...}) end
  local kernel = signature.fn and mw.kernel(fn, {name = signature.name})
    or fusion.kernel(fn, signature.name, recipe.can_fault)
  return {kernel, table.unpack(sizes)}
end
