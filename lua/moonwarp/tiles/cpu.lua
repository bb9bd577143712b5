-- The backend for the `cpu` device. A tile's `view` is a dense matrix in the block's memory, and an
-- operation is a few plain loops, which the C compiler vectorises. A block is one thread, unless the
-- script can tell; then the first does each operation, between barriers.
--
-- Two rules let the compiler do its part:
--   A matrix lives until the last use of its own view (opt/place.c), so no row or slice of one is
--   kept while another is made.
--   No turn of a loop here reads what another writes (emit/c/loops.c).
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

-- Whether a tile is a place in the script's memory. A stage is, if nothing can change it there.
local function is_outside(t) return rawget(t, "top") ~= nil end

---The part of such a tile that is inside its view.
local function clip(t)
  local form, view = form_of(t).stored, t.view
  local top, left = min(t.top, #view), min(t.left, view:dim(1))
  view = view:slice {{top, min(#view - top, form.rows)}, {left, min(view:dim(1) - left, form.columns)}}
  return view
end

local function oriented(t, view) return form_of(t).is_turned and view:t() or view end

local function same(value) return value end

---Copies all of `from`, or all of `to`, in the order in which that lies in memory.
---@param outer any Which of the two it is.
local function transfer(to, from, outer, convert)
  if layout_of(outer) then to, from, outer = to:t(), from:t(), outer:t() end
  for row = 0, #outer - 1 do
    local target, source = to[row], from[row]
    for column = 0, outer:dim(1) - 1 do convert(target, source, column) end
  end
end

---Fills a matrix from the script's memory, with zeros past the edges of that.
local function fetch(matrix, inside, cast)
  if #inside < #matrix or inside:dim(1) < matrix:dim(1) then
    local all = matrix:reshape(#matrix * matrix:dim(1))
    for n = 0, #all - 1 do all[n] = 0 end
  end
  transfer(matrix, inside, inside, function(to, from, n) put(to, n, cast(from[n])) end)
end

---A matrix of a tile's elements, to be read at once.
local function matrix_of(t)
  if not is_outside(t) then return oriented(t, t.view) end
  local matrix = new_matrix(form_of(t))
  fetch(matrix, oriented(t, clip(t)), same)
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

local function run_map(out, form, element, ...)
  local count, operands, kinds = select("#", ...), {...}, {}
  for n = unroll(1), count do
    kinds[n] = form_of(operands[n]) or false
    if kinds[n] then operands[n] = matrix_of(operands[n]) end
  end
  for row = 0, form.rows - 1 do
    local lines, target = {}, out[row]
    for n = unroll(1), count do lines[n] = read_row(operands[n], kinds[n], row) end
    for column = 0, form.columns - 1 do
      local values = {}
      for n = unroll(1), count do values[n] = read_column(lines[n], kinds[n], column) end
      put(target, column, form.cast((element(row, column, table.unpack(values, 1, count)))))
    end
  end
end

function cpu.map(form, element, ...)
  local out, operands, first = new_matrix(form), table.pack(...), ...
  alone(function()
    if element == tiles.same and form_of(first) and is_outside(first) then
      fetch(out, oriented(first, clip(first)), form.dtype == form_of(first).dtype and same or form.cast)
    else
      run_map(out, form, element, table.unpack(operands, 1, operands.n))
    end
  end)
  return {view = out}
end

-- The width to which one pass of a fold brings rows: whole vectors while it can, and then less.
local function narrowed(width)
  if width <= LANES then return width == LANES and 4 or 1 end
  return (width // LANES + MOST_TERMS - 1) // MOST_TERMS * LANES
end

-- Column c of `to` is the fold of the columns c, c + width, c + 2 * width... of `from`:
--   a b c d e f g   becomes   a+c+e+g  b+d+f      (a width of 2)
local function fold_pass(to, form, width, from, source, length, fn)
  local terms, rest = length // width, length % width
  for row = 0, form.rows - 1 do
    local target, line = to[row], from[row]
    local function combine(first, last, count)
      for column = first, last do
        local value = form.cast(get(source, line, column))
        for n = unroll(1), count - 1 do
          value = form.cast((fn(value, form.cast(get(source, line, column + n * width)))))
        end
        put(target, column, value)
      end
    end
    combine(0, rest - 1, terms + 1)
    combine(rest, width - 1, terms)
  end
end

local function list_widths(length)
  local widths = {narrowed(length)}
  while widths[#widths] > 1 do widths[#widths + 1] = narrowed(widths[#widths]) end
  return widths
end

function cpu.fold(form, t, fn)
  local out = new_matrix(form)
  alone(function()
    local from, source = matrix_of(t), form_of(t)
    local length = source.columns
    local widths = constant(list_widths, length)
    for n = unroll(1), #widths do
      local to = n == #widths and out or primitives.matrix(out.dtype, form.rows, widths[n])
      fold_pass(to, form, widths[n], from, source, length, fn)
      from, source, length = to, form, widths[n]
    end
  end)
  return {view = out}
end

function cpu.copy(t)
  if is_outside(t) then return {view = t.view, top = t.top, left = t.left} end
  local form = form_of(t).stored
  if form.kind == "stage" then return {view = t.view} end
  local out = new_matrix(form)
  alone(function() transfer(out, t.view, out, function(to, from, n) to[n] = from[n] end) end)
  return {view = out}
end

function cpu.store(window, t)
  alone(function()
    local form, matrix, inside = form_of(t), matrix_of(t), clip(window)
    transfer(inside, matrix, inside, function(to, from, n) to[n] = get(form, from, n) end)
  end)
end

---A factor as a view of the sum's type, which may lack the zeros past a window's edges. A copy
---lies in memory as its original does.
local function factor(t, sum)
  local form = form_of(t).stored
  local view = is_outside(t) and clip(t) or t.view
  if view.dtype == sum.dtype then return oriented(t, view) end
  local is_turned = layout_of(view)
  local matrix = is_turned and primitives.matrix(sum.dtype, form.columns, form.rows):t()
    or primitives.matrix(sum.dtype, form.rows, form.columns)
  transfer(matrix, view, view, function(to, from, n) to[n] = from[n] end)
  return oriented(t, matrix:slice {{0, #view}, {0, view:dim(1)}})
end

function cpu.multiply(sum, x, y)
  alone(function() primitives.product(sum.view, factor(x, sum.view), factor(y, sum.view)) end)
end

function cpu.pipeline()
  return function(_, windows)
    local stages, may_change = {}, false
    for n = unroll(1), windows and #windows or 0 do
      may_change = may_change or select(3, layout_of(windows[n].view))
    end
    -- A turn's stages are all of one kind, since a branch may choose among them.
    for n = unroll(1), windows and #windows or 0 do
      local window = windows[n]
      stages[n] = may_change and cpu.map(form_of(window), tiles.same, window) or cpu.copy(window)
    end
    return stages
  end
end

return cpu
