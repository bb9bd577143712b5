-- The backend for the `cpu` device. A tile's `view` is a dense matrix in the block's memory, and an
-- operation is a few plain loops, which the C compiler vectorises. A block is one thread, unless
-- the script can tell; then the first does each operation, between barriers.
--
-- Two rules let the compiler do its part:
--   A matrix lives until the last use of its own view (opt/place.c), so none of its rows is kept
--   while another matrix is made.
--   No turn of a loop here reads what another turn writes (emit/c/loops.c).
local mw = require "moonwarp.intrinsics"
---@type table<string, moonwarp.TypeFacts>
local dtypes = require "moonwarp.dtypes"
local primitives = require "moonwarp.tiles.primitives"
local tiles = require "moonwarp.tiles"

local constant, form_of, layout_of = primitives.constant, primitives.form_of, primitives.layout_of
local min, unroll = mw.min, mw.unroll

local LANES = 16 -- of the widest vector
local MOST_TERMS = 8 -- that a pass of a fold combines

---@type moonwarp.TileBackend
local cpu = {} ---@diagnostic disable-line: missing-fields

-- Elements are kept as they compute, so a narrow one is converted only on its way in or out.
local function kept_type(dtype)
  local facts = dtypes[dtype]
  return facts.size >= 4 and dtype or facts.is_float and "f32" or "i32"
end

local function new_matrix(form)
  return primitives.matrix(constant(kept_type, form.dtype), form.rows, form.columns)
end

local function get(form, line, column)
  if form.dtype == "bool" then return line[column] ~= 0 end
  return line[column]
end

local function put(line, column, value)
  if type(value) == "boolean" then value = mw.i32(value) end
  line[column] = value
end

local function alone(work)
  if primitives.plan().threads == 1 then return work() end
  mw.sync_threads()
  if mw.thread_idx_x() == 0 then work() end
  mw.sync_threads()
end

-- A single turn is no loop, so that the loop round it is the one that is vectorised.
local function each(count, visit)
  if primitives.is_constant(count) and count <= 1 then return count == 1 and visit(0) end
  for n = 0, count - 1 do visit(n) end
end

-- Whether a tile is a place in the script's memory. A stage is, if nothing can change it there.
local function is_outside(t) return rawget(t, "top") ~= nil end

---The part of such a tile that is inside its view.
local function clip(t)
  local form, height, width = form_of(t).stored, #t.view, t.view:dim(1)
  local top, left = min(t.top, height), min(t.left, width)
  return t.view:slice {{top, min(height - top, form.rows)}, {left, min(width - left, form.columns)}}
end

local function oriented(t, view) return form_of(t).is_turned and view:t() or view end

local function same(value) return value end

---Calls `move(row of to, row of from, column)` for the elements of `part`, which is one of those
---two, in the order in which they lie in memory.
local function transfer(to, from, part, move)
  if layout_of(part) then to, from, part = to:t(), from:t(), part:t() end
  each(#part, function(row)
    local target, source = to[row], from[row]
    each(part:dim(1), function(column) move(target, source, column) end)
  end)
end

local function move_as_is(to, from, n) to[n] = from[n] end

---Fills a matrix from a tile that is outside, with zeros past the edges.
local function fetch(matrix, t, cast)
  local inside = oriented(t, clip(t))
  if #inside < #matrix or inside:dim(1) < matrix:dim(1) then
    local all = matrix:reshape(#matrix * matrix:dim(1))
    each(#all, function(n) all[n] = 0 end)
  end
  transfer(matrix, inside, inside, function(to, from, n) put(to, n, cast(from[n])) end)
end

---A matrix of a tile's elements, to be read at once.
local function matrix_of(t)
  if not is_outside(t) then return oriented(t, t.view) end
  local matrix = new_matrix(form_of(t))
  fetch(matrix, t, same)
  return matrix
end

-- An operand has a row for each of the result's, and then an element for each column. One that is
-- the same all along a row is read only once.
local function read_row(operand, form, row)
  if not form then return operand end
  local line = operand[form.rows > 1 and row or 0]
  if form.columns > 1 then return line end
  return get(form, line, 0)
end

local function read_column(line, form, column)
  if form and form.columns > 1 then return get(form, line, column) end
  return line
end

local function fill(out, form, element, operands)
  local count, sources, kinds = operands.n, {}, {}
  for n = unroll(1), count do
    kinds[n], sources[n] = form_of(operands[n]) or false, operands[n]
    if kinds[n] then sources[n] = matrix_of(operands[n]) end
  end
  each(form.rows, function(row)
    local lines, target = {}, out[row]
    for n = unroll(1), count do lines[n] = read_row(sources[n], kinds[n], row) end
    each(form.columns, function(column)
      local values = {}
      for n = unroll(1), count do values[n] = read_column(lines[n], kinds[n], column) end
      put(target, column, form.cast((element(row, column, table.unpack(values, 1, count)))))
    end)
  end)
end

function cpu.map(form, element, ...)
  local out, operands, first = new_matrix(form), table.pack(...), ...
  alone(function()
    if element == tiles.same and form_of(first) and is_outside(first) then
      fetch(out, first, form.dtype == form_of(first).dtype and same or form.cast)
    else
      fill(out, form, element, operands)
    end
  end)
  return {view = out}
end

---The widths to which the passes of a fold bring rows: whole vectors while they can, and then less.
local function list_widths(width)
  local widths = {}
  repeat
    width = width > LANES and (width // LANES + MOST_TERMS - 1) // MOST_TERMS * LANES
      or width == LANES and 4 or 1
    widths[#widths + 1] = width
  until width == 1
  return widths
end

-- Column c of `to` is the fold of the columns c, c + width, c + 2 * width... of `from`:
--   a b c d e f g   becomes   a+c+e+g  b+d+f      (a width of 2)
local function fold_pass(to, form, from, source, fn)
  local length, width = from:dim(1), to:dim(1)
  each(form.rows, function(row)
    local target, line = to[row], from[row]
    local function combine(column, terms)
      local value = form.cast(get(source, line, column))
      for n = unroll(1), terms - 1 do
        value = form.cast((fn(value, form.cast(get(source, line, column + n * width)))))
      end
      put(target, column, value)
    end
    local longer = length % width
    each(longer, function(column) combine(column, length // width + 1) end)
    each(width - longer, function(column) combine(longer + column, length // width) end)
  end)
end

function cpu.fold(form, t, fn)
  local out, widths = new_matrix(form), constant(list_widths, form_of(t).columns)
  alone(function()
    local from, source = matrix_of(t), form_of(t)
    for n = unroll(1), #widths do
      local to = n == #widths and out or primitives.matrix(out.dtype, form.rows, widths[n])
      fold_pass(to, form, from, source, fn)
      from, source = to, form
    end
  end)
  return {view = out}
end

function cpu.copy(t)
  if is_outside(t) then return {view = t.view, top = t.top, left = t.left} end
  local form = form_of(t).stored
  if form.kind == "stage" then return {view = t.view} end
  local out = new_matrix(form)
  alone(function() transfer(out, t.view, out, move_as_is) end)
  return {view = out}
end

function cpu.store(window, t)
  alone(function()
    local form, matrix, inside = form_of(t), matrix_of(t), clip(window)
    transfer(inside, matrix, inside, function(to, from, n) to[n] = get(form, from, n) end)
  end)
end

---A factor as a view of that type, without the zeros past a window's edges. A copy lies in memory
---as its original does.
local function factor(t, dtype)
  local form = form_of(t).stored
  local view = is_outside(t) and clip(t) or t.view
  if view.dtype == dtype then return oriented(t, view) end
  local matrix = layout_of(view) and primitives.matrix(dtype, form.columns, form.rows):t()
    or primitives.matrix(dtype, form.rows, form.columns)
  transfer(matrix, view, view, move_as_is)
  return oriented(t, matrix:slice {{0, #view}, {0, view:dim(1)}})
end

function cpu.multiply(sum, x, y)
  local dtype = form_of(sum).dtype
  alone(function() primitives.product(sum.view, factor(x, dtype), factor(y, dtype)) end)
end

local function may_change(windows)
  for n = unroll(1), #windows do
    if select(3, layout_of(windows[n].view)) then return true end
  end
  return false
end

function cpu.pipeline()
  return function(_, windows)
    if not windows then return end
    local stages = {}
    -- A turn's stages are all of one kind, since a branch may choose among them.
    for n = unroll(1), #windows do
      local window = windows[n]
      stages[n] = may_change(windows) and cpu.map(form_of(window), tiles.same, window)
        or cpu.copy(window)
    end
    return stages
  end
end

return cpu
