-- Moves tiles straight between a GPU's registers and its buffers. Where a view's rows are aligned,
-- each instruction of a warp covers whole sectors of 32 bytes.
local mw = require "moonwarp.intrinsics"
local primitives = require "moonwarp.tiles.primitives"
local ptx = require "moonwarp.tiles.ptx"
local registers = require "moonwarp.tiles.registers"

local assemble, constant, form_of = primitives.assemble, primitives.constant, primitives.form_of
local unroll = mw.unroll

local global = {}

local function has_whole_runs(window, form)
  local is_turned, is_packed = primitives.layout_of(window.view)
  return is_packed and not is_turned and registers.LETTERS[form.dtype] and form.columns % 4 == 0
end

---How many of a window's rows and columns are in its view. Either may be negative.
local function extent_of(window)
  local form, view = form_of(window), window.view
  return mw.min(#view - window.top, form.rows), mw.min(view:dim(1) - window.left, form.columns)
end

---Loads or stores all of a thread's fields, a run at a time.
---
---In a striped layout, four lanes' runs of 16-bit floats are only half a sector. So a lane and its
---neighbour trade words, and then each has a run of four in one of two blocks of columns.
---@param window moonwarp.Held
---@param fields table
---@param is_store boolean
local function move_runs(window, fields, is_store)
  local form, view = form_of(window), window.view
  local layout = registers.layout_of(form)
  local row, column = registers.origin(layout)
  local trades = layout.is_striped and form.size == 2 and layout.blocks % 2 == 0
  local words, odd = layout.run_length * form.size // 4, mw.thread_idx_x() % 2
  local is_ragged = not select(4, primitives.layout_of(view))
  if trades then column = column + 6 * odd end

  local rooms, rows, columns = {}, extent_of(window)
  for slot = unroll(1), #layout.row_offsets do
    rooms[slot] = row + layout.row_offsets[slot] < rows and columns - column or 0
  end
  local function move_run(run, ...)
    local move = constant(ptx.move_global, is_store, registers.LETTERS[form.dtype],
      trades and 2 or words, form.size, is_ragged, run.across)
    local line = view[window.top + row + run.down]
    return {assemble(move, {...}, line, window.left + column, rooms[run.slot])}
  end

  for n = unroll(1), #layout.runs do
    local run, first = layout.runs[n], (n - 1) * words + 1
    if not trades and is_store then
      move_run(run, table.unpack(registers.slice(fields, first, words)))
    elseif not trades then
      registers.assign(fields, first, move_run(run))
    elseif run.across % 16 == 0 and is_store then
      move_run(run, assemble(ptx.trade_words, fields[n], fields[n + 2], odd))
    elseif run.across % 16 == 0 then
      fields[n], fields[n + 2] = assemble(ptx.trade_words, move_run(run), odd)
    end
  end
end

---Reads a window into a layout, which may repeat its one row or column.
---@param window moonwarp.Held
---@param layout moonwarp.TileLayout
---@return moonwarp.TileReader
function global.read(window, layout)
  local form, view = form_of(window), window.view
  local has_shape = form.rows == layout.rows and form.columns == layout.columns
  if has_shape and has_whole_runs(window, form) then
    local fields = {}
    move_runs(window, fields, false)
    return registers.reader(fields, form)
  end
  local row, column = registers.corner(layout)
  local rows, columns = extent_of(window)
  return registers.gather(form, layout, function(down, across)
    local y, x = form.rows > 1 and row + down or 0, form.columns > 1 and column + across or 0
    if y < rows and x < columns then return view[window.top + y][window.left + x] end
    return form.cast(0)
  end)
end

---@param window moonwarp.Held
---@param read moonwarp.TileReader
function global.write(window, read)
  local form, view = form_of(window), window.view
  if has_whole_runs(window, form) then
    local cast = registers.caster(form)
    return move_runs(window, registers.build(form, function(...) return cast(read(...)) end), true)
  end
  local layout = registers.layout_of(form)
  local row, column = registers.origin(layout)
  local rows, columns = extent_of(window)
  registers.each(layout, function(n, run, e)
    local y, x = row + run.down, column + run.across + e
    if y < rows and x < columns then view[window.top + y][window.left + x] = read(n, run, e) end
  end)
end

return global
