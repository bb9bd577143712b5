-- Kernels that do the same at each place of a grid of rows and columns, with no word between their
-- threads. A thread has one place, and its neighbours have the next columns:
--
--   wide      a block lies along one row, so all that depends on the row is computed once
--   narrow    a block covers several rows, and each thread divides to find its own
--   serial    one thread goes through a run of places. On `lua` threads are dear, and on `cpu`
--             narrow rows would not make vectors
local mw = require "moonwarp"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"

local WARP, SMALL_BLOCK, BLOCK, RUN = 32, 64, 256, 256

local walks = {}

function walks.wide(rows, columns, visit)
  local across = host.pieces(columns, mw.block_dim_x())
  local row = mw.block_idx_x() // across
  local column = mw.block_idx_x() % across * mw.block_dim_x() + mw.thread_idx_x()
  if row < rows and column < columns then visit(row, column) end
end

function walks.narrow(rows, columns, visit)
  local i = mw.global_x()
  if i < rows * columns then visit(i // columns, i % columns) end
end

function walks.serial(rows, columns, visit)
  local first = mw.block_idx_x() * RUN
  local row, column = first // columns, first % columns
  for _ = 1, mw.min(RUN, rows * columns - first) do
    visit(row, column)
    column = column + 1
    if column == columns then row, column = row + 1, 0 end
  end
end

local function choose_walk(rows, columns, branches)
  local kind = mw.device().kind
  if kind == "lua" or kind == "cpu" and (branches or columns < WARP) then
    return walks.serial, {grid = host.pieces(rows * columns, RUN), block = 1}
  end
  if columns < WARP then return walks.narrow, {cover = rows * columns} end
  local block = columns < BLOCK and SMALL_BLOCK or BLOCK
  return walks.wide, {grid = rows * host.pieces(columns, block), block = block}
end

---@class moonwarp.kernels.EachOptions
---@field name string the kernel's
---@field faults? boolean the body may call `error`
---@field only_copies? boolean what it moves may be uninitialized, as a struct's padding is
---@field branches? boolean its threads part ways so often that a processor gains nothing by vectors

---Gives the function that calls `body(row, column, a, b, c)` on the device at each place.
---@param options moonwarp.kernels.EachOptions
---@param body fun(row: integer, column: integer, a: any, b: any, c: any)
---@return fun(rows: integer, columns: integer, a: any, b: any, c: any)
return function(options, body)
  local kernel_for = host.memoize(function(walk)
    return fusion.kernel(function(rows, columns, a, b, c)
      walk(rows, columns, function(row, column) body(row, column, a, b, c) end)
    end, options.name, options.faults, nil, options.only_copies)
  end)

  return function(rows, columns, a, b, c)
    if rows == 0 or columns == 0 then return end
    local walk, config = choose_walk(rows, columns, options.branches)
    kernel_for(walk):launch(config, rows, columns, a, b, c or false)
  end
end
