-- The backend for the `lua` device and mock threads, where the layer runs as real Lua.
--
-- A tile's `elements` are a list, row by row, that all of the block's threads share and none
-- changes. One thread does each operation, between two barriers.
local mw = require "moonwarp.intrinsics"
local forms = require "moonwarp.tiles.forms"
local primitives = require "moonwarp.tiles.primitives"
local tiles = require "moonwarp.tiles"

local form_of = primitives.form_of

---@type moonwarp.TileBackend
local plain = {} ---@diagnostic disable-line: missing-fields

---Calls `work` in one thread of the block, and gives its results to all.
local function once(work)
  local thread = mw.context()
  if thread.launch.block_size == 1 or not thread.launch.ready then return work() end
  thread:sync_threads()
  if thread.number == 0 then thread.block.tile_results = {work()} end
  thread:sync_threads()
  return table.unpack(thread.block.tile_results)
end

---Lists `fn(row, column)` for a tile of that shape.
local function tabulate(shape, fn)
  local elements = {}
  for row = 0, shape.rows - 1 do
    for column = 0, shape.columns - 1 do elements[#elements + 1] = fn(row, column) end
  end
  return elements
end

---Gives the function from a row and a column to an operand's element. An axis of 1 is repeated.
local function reader(t)
  local form = form_of(t)
  if not form then return function() return t end end
  local rows, columns, elements = form.rows, form.columns, rawget(t, "elements")
  if form.kind == "window" then
    local height, width, zero = #t.view - t.top, t.view:dim(1) - t.left, form.cast(0)
    elements = tabulate(form, function(row, column)
      if row >= height or column >= width then return zero end
      return t.view[t.top + row][t.left + column]
    end)
  end
  local down, across = columns, 1
  if form.is_turned then down, across = 1, rows end
  return function(row, column)
    return elements[row % rows * down + column % columns * across + 1]
  end
end

---Gives what a function returned one type, the widest among it, as the compiler would have.
---@param elements any[]
---@param ... moonwarp.TileForm? Those of the operands.
---@return any[], moonwarp.Precision?
local function unify(elements, ...)
  local precision = primitives.precision_of(elements[1])
  for _, value in ipairs(elements) do
    if math.type(value) == "float" then precision = "float" end
  end
  local form = forms.result(precision, ...)
  for n, value in ipairs(elements) do
    elements[n] = precision == "float" and value * 1.0 or form.cast(value)
  end
  return elements, precision
end

function plain.map(form, element, ...)
  local operands, count = {...}, select("#", ...)
  local elements, precision = once(function()
    local readers, kinds, values = {}, {}, {}
    for n = 1, count do readers[n], kinds[n] = reader(operands[n]), form_of(operands[n]) end
    local results = tabulate(form, function(row, column)
      for n = 1, count do values[n] = readers[n](row, column) end
      if element == tiles.same then return form.cast(values[1]) end
      return (element(row, column, table.unpack(values)))
    end)
    if element == tiles.same then return results end
    return unify(results, table.unpack(kinds, 1, count))
  end)
  return {elements = elements}, precision
end

function plain.fold(form, t, fn)
  local elements, precision = once(function()
    local read = reader(t)
    return unify(tabulate(form, function(row)
      local value = read(row, 0)
      for column = 1, form_of(t).columns - 1 do value = fn(value, read(row, column)) end
      return value
    end), form_of(t))
  end)
  return {elements = elements}, precision
end

function plain.copy(t) return {elements = t.elements} end

function plain.store(window, t)
  once(function()
    local form, view, read = form_of(t), window.view, reader(t)
    for row = 0, math.min(form.rows, #view - window.top) - 1 do
      local line = view[window.top + row]
      for column = 0, math.min(form.columns, #line - window.left) - 1 do
        line[window.left + column] = read(row, column)
      end
    end
  end)
end

function plain.multiply(sum, x, y)
  local form = form_of(sum)
  sum.elements = once(function()
    local left, right, inner = reader(x), reader(y), form_of(x).columns
    return tabulate(form.stored, function(row, column)
      local total = sum.elements[row * form.stored.columns + column + 1]
      for k = 0, inner - 1 do total = total + left(row, k) * right(k, column) end
      return math.type(total) == "integer" and form.cast(total) or total
    end)
  end)
  -- A map whose floats all happened to be integers here made a tile of integers.
  if math.type(sum.elements[1]) == "float" and math.type(form.cast(0)) == "integer" then
    local floats = forms.held(form.stored, "f32")
    debug.setmetatable(sum, form.is_turned and forms.turned(floats) or floats)
  end
end

function plain.pipeline()
  return function(_, windows)
    local stages = {}
    for n, window in ipairs(windows or {}) do
      stages[n] = plain.map(form_of(window), tiles.same, window)
    end
    return stages
  end
end

return plain
