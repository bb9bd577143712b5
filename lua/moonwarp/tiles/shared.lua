-- Tiles in a GPU's shared memory: getting them there from buffers and registers, and back. Such a
-- tile is *placed*: it is a table of its `format`, and the byte at which it starts, its `base`.
local mw = require "moonwarp.intrinsics"
local layouts = require "moonwarp.tiles.layouts"
local plans = require "moonwarp.tiles.plan"
local primitives = require "moonwarp.tiles.primitives"
local ptx = require "moonwarp.tiles.ptx"
local registers = require "moonwarp.tiles.registers"

local assemble, constant, current_plan = primitives.assemble, primitives.constant, primitives.plan
local form_of, unroll = primitives.form_of, mw.unroll

local shared = {}

local LOADS_AT_ONCE = 4

---@alias moonwarp.PlacedTile {format: moonwarp.TileFormat, base: integer}

function shared.barrier()
  primitives.together()
  assemble(constant(ptx.barrier, current_plan().threads))
end

---Takes shared memory as far as `top`, or has the kernel compiled again so that it can.
---@param top integer
function shared.reserve(top)
  local stages = constant(plans.reserve, current_plan(), top)
  if stages then primitives.retry(stages, stages == 0 or current_plan().producers == 0) end
end

---Gives memory for one operation, once every thread has done with what was there.
---@param bytes integer
---@return integer
function shared.scratch(bytes)
  local plan, turn = current_plan(), primitives.turn()
  local start = constant(plans.scratch, plan, turn)
  shared.reserve(start + bytes)
  if constant(plans.may_be_filling, plan, turn) then assemble(ptx.wait_for_copies) end
  shared.barrier()
  return start
end

---Shows what this thread has written, or seen its copies write, to the others and to wgmma.
function shared.publish()
  if current_plan().has_wgmma then assemble(ptx.proxy_fence) end
  shared.barrier()
end

---@param format moonwarp.TileFormat
---@param line integer
---@param byte integer Within the line.
---@return integer
local function offset_of(format, line, byte)
  local width = format.width
  if not format.is_swizzled then return line * width + byte end
  local straight = line * width + byte % width
  return (straight ~ straight >> 3 & width - 16) + byte // width * format.panel
end

---Gives the function that finds an element's byte from its constant offsets from a thread's own row
---and column. Along a line those two must have no bit in common, so that adding is an exclusive or,
---which a swizzle lets through. The thread's own address is then worked out once. With `last_row`,
---an element past that row or `last_column` is taken to be there instead.
---@param tile moonwarp.PlacedTile
---@param row integer
---@param column integer
---@param last_row integer?
---@param last_column integer?
---@return fun(down: integer, across: integer): integer
function shared.cursor(tile, row, column, last_row, last_column)
  local format, base = tile.format, tile.base
  local is_turned, size, width = format.is_turned, format.size, format.width
  local function find(y, x)
    if is_turned then return offset_of(format, x, y * size) end
    return offset_of(format, y, x * size)
  end
  local start = find(row, column)
  return function(down, across)
    if last_row then
      return base + find(mw.min(row + down, last_row), mw.min(column + across, last_column))
    end
    local lines, byte = is_turned and across or down, (is_turned and down or across) * size
    if not format.is_swizzled then return base + start + (lines * width + byte) end
    if lines % 8 ~= 0 then return base + find(row + down, column + across) end
    return base + (start ~ byte % width) + (lines * width + byte // width * format.panel)
  end
end

---@param format moonwarp.TileFormat
---@param byte integer
function shared.element(format, byte)
  return primitives.memory(format.dtype)[byte // format.size]
end

---Has the block write `read(line, element)` to each place.
---@param tile moonwarp.PlacedTile
---@param read fun(line: integer, at: integer): any
local function fill(tile, read)
  local format = tile.format
  local memory, length, size = primitives.memory(format.dtype), format.length, format.size
  local count, threads = format.lines * length, current_plan().threads
  local together = count % (LOADS_AT_ONCE * threads) == 0 and LOADS_AT_ONCE or 1
  for first = mw.thread_idx_x(), count - 1, together * threads do
    local values = {}
    for i = unroll(0), together - 1 do
      values[i] = read((first + i * threads) // length, (first + i * threads) % length)
    end
    for i = unroll(0), together - 1 do
      local n = first + i * threads
      memory[(tile.base + offset_of(format, n // length, n % length * size)) // size] = values[i]
    end
  end
end

---A window's view, and its first line and element, as a format has them.
---@param window moonwarp.Held
---@param format moonwarp.TileFormat
---@return any, integer, integer
function shared.orient(window, format)
  if format.is_turned then return window.view:t(), window.left, window.top end
  return window.view, window.top, window.left
end

---The format in which a window's lines are those of its buffer.
---@param window moonwarp.Held
---@return moonwarp.TileFormat
function shared.format_for(window)
  return constant(layouts.format, form_of(window), (primitives.layout_of(window.view)))
end

---Starts to copy a window. From sm_80 on, the copies must then be waited for.
---@param tile moonwarp.PlacedTile
---@param window moonwarp.Held
function shared.fetch(tile, window)
  local plan, format = current_plan(), tile.format
  local view, top, left = shared.orient(window, format)
  local is_turned, is_packed = primitives.layout_of(view)
  local each, threads = 16 // format.size, plan.threads
  if is_turned or not is_packed or format.length % each ~= 0 or plan.target.capability < 80 then
    local zero = form_of(window).cast(0)
    return fill(tile, function(line, at)
      if top + line < #view and left + at < view:dim(1) then return view[top + line][left + at] end
      return zero
    end)
  end
  local pieces, thread = format.length // each, mw.thread_idx_x()
  local step = threads // pieces -- the lines between one of a thread's pieces and the next
  local is_even = threads % pieces == 0 and step % 8 == 0 and format.lines % step == 0
  if is_even and top + format.lines <= #view and left + format.length <= view:dim(1) then
    local line, piece = thread // pieces, thread % pieces
    assemble(constant(ptx.copy_pieces, format.lines // step, step * format.width),
      tile.base + offset_of(format, line, 16 * piece), view[top + line], left + piece * each,
      step * view.strides[1])
    return
  end
  for n = thread, format.lines * pieces - 1, threads do
    local line, piece = n // pieces, n % pieces
    local there = mw.max(mw.min(view:dim(1) - left - piece * each, each), 0) * format.size
    assemble(ptx.copy_piece, tile.base + offset_of(format, line, 16 * piece), view[top + line],
      left + piece * each, top + line < #view and there or 0)
  end
end

---How many words a run has, if each can be moved by one instruction.
---@param format moonwarp.TileFormat
---@param layout moonwarp.TileLayout
---@return integer?
local function words_in_run(format, layout)
  local has_shape = format.rows == layout.rows and format.columns == layout.columns
  if has_shape and registers.LETTERS[format.dtype] and not format.is_turned and not layout.is_padded
    and layout.columns > 1 then
    return layout.run_length * format.size // 4
  end
end

---@param tile moonwarp.PlacedTile
---@param fields table
---@param form moonwarp.TileForm Of the fields.
local function write(tile, fields, form)
  local layout, format = registers.layout_of(form), tile.format
  local row, column = registers.corner(layout)
  local at, words = shared.cursor(tile, row, column), words_in_run(format, layout)
  if words then
    local store = constant(ptx.move_shared, true, registers.LETTERS[form.dtype], words)
    for n = unroll(0), #layout.runs - 1 do
      local run = layout.runs[n + 1]
      assemble(store, registers.slice(fields, n * words + 1, words), at(run.down, run.across))
    end
  elseif form.columns > 1 or select(2, registers.origin(layout)) == 0 then
    local memory, read = primitives.memory(form.dtype), registers.reader(fields, form)
    registers.each(layout, function(n, run, e)
      if registers.is_inside(layout, row, column, run, e) then
        memory[at(run.down, run.across + e) // form.size] = read(n, run, e)
      end
    end)
  end
end

---Reads a tile into a layout, which may repeat its one row or column.
---@param tile moonwarp.PlacedTile
---@param form moonwarp.TileForm
---@param layout moonwarp.TileLayout
---@return moonwarp.TileReader
function shared.read(tile, form, layout)
  local format, row, column = tile.format, registers.corner(layout)
  local words = words_in_run(format, layout)
  if not words then
    local clamps = layout.is_padded or form.rows < layout.rows or form.columns < layout.columns
    local at = shared.cursor(tile, row, column, clamps and form.rows - 1 or nil, form.columns - 1)
    return registers.gather(form, layout, function(down, across)
      return shared.element(format, at(down, across))
    end)
  end
  local fields, at = {}, shared.cursor(tile, row, column)
  local load = constant(ptx.move_shared, false, registers.LETTERS[form.dtype], words)
  for n = unroll(0), #layout.runs - 1 do
    local run = layout.runs[n + 1]
    registers.assign(fields, n * words + 1, {assemble(load, at(run.down, run.across))})
  end
  return registers.reader(fields, form)
end

---@param stage moonwarp.Held
---@return moonwarp.PlacedTile
function shared.of_stage(stage)
  local form = form_of(stage)
  local is_turned = stage.is_turned ~= form.is_turned
  return {format = constant(layouts.format, form, is_turned), base = stage.base}
end

---Puts a tile of any kind in scratch, in that format. shared.publish must follow.
---@param t moonwarp.Held
---@param format moonwarp.TileFormat
---@param base integer
---@return moonwarp.PlacedTile
function shared.place(t, format, base)
  local form, tile = form_of(t), {format = format, base = base}
  if form.kind == "window" then
    shared.fetch(tile, t)
    if current_plan().target.capability >= 80 then assemble(ptx.wait_for_copies) end
  elseif form.kind == "held" then
    local stored = constant(layouts.format, form.stored, format.is_turned ~= form.is_turned)
    write({format = stored, base = base}, t, form.stored)
  else
    local stage = shared.of_stage(t)
    fill(tile, function(line, at)
      if format.is_turned then line, at = at, line end
      return shared.element(format, shared.cursor(stage, line, at)(0, 0))
    end)
  end
  return tile
end

return shared
