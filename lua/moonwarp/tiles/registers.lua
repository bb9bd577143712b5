-- Tiles in a GPU's registers. A held tile's fields are its thread's values from 1, in the order of
-- its layout's runs; but those of a 16-bit float are words, each with two neighbours in it.
local mw = require "moonwarp.intrinsics"
local plans = require "moonwarp.tiles.plan"
local primitives = require "moonwarp.tiles.primitives"

local constant, unroll = primitives.constant, mw.unroll

local registers = {}

---Gives a thread's value number `n`, which is element `e`, from 0, of that run.
---@alias moonwarp.TileReader fun(n: integer, run: moonwarp.TileRun, e: integer): any

---The letter of a field in PTX, for the types that are moved as whole words.
registers.LETTERS = {f32 = "f", i32 = "r", f16 = "w", bf16 = "w"}

---@param form moonwarp.TileForm
---@return moonwarp.TileLayout
function registers.layout_of(form) return constant(plans.layout, primitives.plan(), form) end

---@param form moonwarp.TileForm
---@return boolean
function registers.is_paired(form)
  return registers.LETTERS[form.dtype] == "w" and form.columns > 1
end

---The thread's row and column. In a vector, only the thread whose column is 0 counts as holding it.
---@param layout moonwarp.TileLayout
---@return integer, integer
function registers.origin(layout)
  local thread = mw.thread_idx_x()
  if not layout.is_striped then
    return thread // layout.row_threads, thread % layout.row_threads * 4
  end
  local warp, lane = thread // 32, thread % 32
  return warp % layout.warps_down * 16 + lane // 4,
    warp // layout.warps_down * 8 * layout.blocks + lane % 4 * 2
end

---The same, as the place of the thread's values.
---@param layout moonwarp.TileLayout
---@return integer, integer
function registers.corner(layout)
  local row, column = registers.origin(layout)
  return row, layout.columns > 1 and column or 0
end

---Whether an element is no padding, given the thread's corner.
---@param layout moonwarp.TileLayout
---@param row integer
---@param column integer
---@param run moonwarp.TileRun
---@param e integer
---@return boolean
function registers.is_inside(layout, row, column, run, e)
  return (run.row_is_inside or row + run.down < layout.rows)
    and (e < run.inside or column + run.across + e < layout.columns)
end

---@param layout moonwarp.TileLayout
---@param visit moonwarp.TileReader
function registers.each(layout, visit)
  local runs, length = layout.runs, layout.run_length
  for n = unroll(0), layout.count - 1 do visit(n + 1, runs[n // length + 1], n % length) end
end

---@param fields table
---@param form moonwarp.TileForm
---@return moonwarp.TileReader
function registers.reader(fields, form)
  if form.columns == 1 then return function(_, run) return fields[run.slot] end end
  if not registers.is_paired(form) then return function(n) return fields[n] end end
  return function(n) return primitives.half(form.dtype, fields[(n + 1) // 2], (n + 1) % 2) end
end

---The cast that a value needs before it is kept. A pair does its own rounding.
---@param form moonwarp.TileForm
---@return fun(value: any): any
function registers.caster(form)
  if not registers.is_paired(form) then return form.cast end
  return function(value)
    return primitives.precision_of(value) == "f32" and value or form.cast(value)
  end
end

---Makes a tile's fields from values that have had that cast.
---@param form moonwarp.TileForm
---@param read moonwarp.TileReader
---@return table
function registers.build(form, read)
  local fields, is_paired, low = {}, registers.is_paired(form), 0
  registers.each(registers.layout_of(form), function(n, run, e)
    local value = read(n, run, e)
    if not is_paired then
      fields[n] = value
    elseif e % 2 == 0 then
      low = value
    else
      fields[n // 2] = primitives.pair(form.dtype, low, value)
    end
  end)
  return fields
end

---Reads each element that the thread needs of a tile, once, though it may be repeated to fill the
---layout.
---@param form moonwarp.TileForm
---@param layout moonwarp.TileLayout
---@param read fun(down: integer, across: integer): any At those offsets from the corner.
---@return moonwarp.TileReader
function registers.gather(form, layout, read)
  local values = {}
  local function key_of(n, run, e)
    if form.columns == 1 then return form.rows > 1 and run.slot or 1 end
    return form.rows > 1 and n or run.across + e
  end
  registers.each(layout, function(n, run, e)
    local key = key_of(n, run, e)
    if values[key] == nil then values[key] = read(run.down, run.across + e) end
  end)
  return function(n, run, e) return values[key_of(n, run, e)] end
end

---@param fields table
---@param first integer
---@param count integer
---@return table
function registers.slice(fields, first, count)
  local words = {}
  for n = unroll(1), count do words[n] = fields[first + n - 1] end
  return words
end

---@param fields table
---@param form moonwarp.TileForm
---@return table
function registers.all_of(fields, form)
  local count = registers.layout_of(form).count
  return registers.slice(fields, 1, registers.is_paired(form) and count // 2 or count)
end

---Sets fields from `first` on to the results of PTX, which knows no signs.
---@param fields table
---@param first integer
---@param results table
function registers.assign(fields, first, results)
  for n = unroll(1), #results do
    local word = results[n]
    fields[first + n - 1] = primitives.precision_of(word) == "integer" and mw.i32(word) or word
  end
end

return registers
