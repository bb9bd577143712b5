-- How values look at the prompt and in `print`.
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
---A type's fields, as mw.struct takes them, and its values' class; nothing if it has no fields.
---@alias moonwarp.FieldsOf fun(type: any): table[]?, string?
local fields_of = require "moonwarp.fields_of" --[[@as moonwarp.FieldsOf]]

local display = {}

local WHOLE = 10 -- an axis up to this long is shown whole, if the buffer is small
local SMALL = 200 -- elements
local EDGES = {3, 3, 2, 2, 1, 1} -- by rank, the elements shown at each end of a long axis
local GAP = "..."
local COMPLEX_LINE = 100 -- characters, for a row of complex numbers

---An element type's row in src/base/dtypes.def. `moonwarp.dtypes` has each, by name.
---@class moonwarp.TypeFacts
---@field is_integer boolean
---@field is_float boolean
---@field is_boolean boolean
---@field is_complex boolean
---@field part moonwarp.Type the type of each part of a complex number; otherwise itself
---@field is_signed boolean
---@field size integer in bytes
---@field fraction_bits integer
---@field digits_shown integer

---@param value number
---@param facts moonwarp.TypeFacts
---@return string
local function float_text(value, facts)
  local format = "%." .. facts.digits_shown .. "g"
  return value ~= value and "nan" or (format:format(value):gsub("^%-?%d+$", "%0.0"))
end

---@param value any
---@param facts moonwarp.TypeFacts
---@return string
local function element_text(value, facts)
  if facts.is_float then
    return float_text(value, facts)
  elseif facts.is_complex then
    return float_text(value.re, facts) .. float_text(value.im, facts):gsub("^[^-]", "+%0") .. "i"
  elseif facts.is_boolean then
    return tostring(value)
  elseif not facts.is_signed and value < 0 then -- the top half of u64
    local tens = (value >> 1) // 5
    return ("%d%d"):format(tens, value - tens * 10)
  end
  return ("%d"):format(value)
end

---@param text string
---@return string
local function quoted(text) return (("%q"):format(text):gsub("\\\n", "\\n")) end

---@alias moonwarp.Speller fun(value: any): string

---@param array moonwarp.Buffer|any[]
---@param length integer
---@param spell moonwarp.Speller for its elements
---@return string
local function array_text(array, length, spell)
  local first, edge, texts = type(array) == "table" and 1 or 0, EDGES[1], {}
  if first == 0 and not pcall(array.dim, array, 0) then return "(freed)" end
  for i = 0, (length <= WHOLE and length or edge) - 1 do texts[i + 1] = spell(array[first + i]) end
  if length > WHOLE then
    texts[#texts + 1] = GAP
    for i = length - edge, length - 1 do texts[#texts + 1] = spell(array[first + i]) end
  end
  return "{" .. table.concat(texts, ", ") .. "}"
end

---Spells a struct as a constructor with its fields in order, and a vector as "vec2(1.0, 2.0)".
---@param element_type any
---@return moonwarp.Speller
local function speller(element_type)
  local fields, class = fields_of(element_type)
  if not fields then return function(value) return element_text(value, dtypes[element_type]) end end
  return function(value)
    local texts = {}
    for n, field in ipairs(fields) do
      local name, spell, length = field[1], speller(field[2]), field[3]
      texts[n] = length and array_text(value[name], length, spell) or spell(value[name])
      if not class then
        local label = name:match("^[%a_][%w_]*$") or ("[%s]"):format(quoted(name))
        texts[n] = label .. " = " .. texts[n]
      end
    end
    local list = table.concat(texts, ", ")
    return class and class .. "(" .. list .. ")" or "{" .. list .. "}"
  end
end

---@param value any
---@param element_type any
---@return string
function display.element(value, element_type) return speller(element_type)(value) end

---Reads the shown elements into nested lists of strings, with GAP for what is left out.
---@param view moonwarp.Buffer
---@param spell moonwarp.Speller
---@param whole integer the longest axis to show whole
---@param edge integer
---@return table
local function corners(view, spell, whole, edge)
  local length, rank, parts = #view, #view.shape, {}
  local function add(first, count)
    for i = first, first + count - 1 do
      parts[#parts + 1] = rank == 1 and spell(view[i]) or corners(view[i], spell, whole, edge)
    end
  end
  if length <= whole then
    add(0, length)
  else
    add(0, edge)
    parts[#parts + 1] = GAP
    add(length - edge, edge)
  end
  return parts
end

---@param parts table|string
---@return integer
local function widest(parts)
  if type(parts) == "string" then return parts == GAP and 0 or #parts end
  local width = 0
  for _, part in ipairs(parts) do width = math.max(width, widest(part)) end
  return width
end

---@param parts table
---@param width integer
---@param indent string
---@return string
local function layout(parts, width, indent)
  local texts = {}
  for i, part in ipairs(parts) do
    if type(part) == "table" then
      texts[i] = layout(part, width, indent .. " ")
    else
      texts[i] = part == GAP and GAP or (" "):rep(width - #part) .. part
    end
  end
  return "{" .. table.concat(texts, type(parts[1]) == "table" and ",\n " .. indent or ", ") .. "}"
end

---Leaves `edge` elements at each end of every row that has more.
---@param parts table
---@param edge integer
local function shorten_rows(parts, edge)
  if type(parts[1]) == "table" then
    for _, part in ipairs(parts) do
      if part ~= GAP then shorten_rows(part, edge) end
    end
  elseif #parts > 2 * edge then
    while #parts > 2 * edge + 1 do table.remove(parts, edge + 1) end
    parts[edge + 1] = GAP
  end
end

---@param text string
---@return integer
local function longest_line(text)
  local longest = 0
  for line in text:gmatch("[^\n]+") do longest = math.max(longest, #line) end
  return longest
end

---As layout, with a line for each element.
---@param parts table|string
---@param indent string
---@return string
local function layout_down(parts, indent)
  if type(parts) == "string" then return parts end
  local texts = {}
  for i, part in ipairs(parts) do texts[i] = layout_down(part, indent .. " ") end
  return "{" .. table.concat(texts, ",\n " .. indent) .. "}"
end

---What follows a buffer's type, shape and device: its corner elements. No others are read.
---@param buffer moonwarp.Buffer
---@return string
function display.elements(buffer)
  local shape, count, facts = buffer.shape, 1, dtypes[buffer.dtype]
  for _, length in ipairs(shape) do count = count * length end
  if count == 0 then return ": {}" end
  local edge = EDGES[#shape]
  local parts = corners(buffer, speller(buffer.dtype), count <= SMALL and WHOLE or 2 * edge, edge)
  if not facts then return ":\n" .. layout_down(parts, "") end
  if #shape == 1 then return ": " .. layout(parts, 0, "") end
  local text = layout(parts, widest(parts), "")
  -- Complex numbers are twice as wide as others, so fewer of them may fit.
  while facts.is_complex and edge > 0 and longest_line(text) > COMPLEX_LINE do
    shorten_rows(parts, edge)
    text, edge = layout(parts, widest(parts), ""), edge - 1
  end
  return ":\n" .. text
end

local MAX_ITEMS, MAX_DEPTH, LINE = 40, 3, 78

---@param a any
---@param b any
---@return boolean
local function key_before(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  if type(a) == "number" then return a < b end
  return tostring(a) < tostring(b)
end

---@param value any
---@param depth integer
---@return string
local function item_text(value, depth)
  if type(value) == "string" then return quoted(value) end
  local metatable = getmetatable(value)
  local spells_itself = metatable ~= nil and (type(metatable) ~= "table" or metatable.__tostring)
  if type(value) ~= "table" or spells_itself then return tostring(value) end
  if next(value) == nil then return "{}" end
  if depth == MAX_DEPTH then return "{...}" end

  local length, keys, items = 0, {}, {}
  while rawget(value, length + 1) ~= nil do length = length + 1 end
  for key in next, value do
    if math.type(key) ~= "integer" or key < 1 or key > length then keys[#keys + 1] = key end
  end
  table.sort(keys, key_before)
  for i = 1, math.min(length + #keys, MAX_ITEMS) do
    local key, label = i, ""
    if i > length then
      key = keys[i - length]
      label = type(key) == "string" and key:match("^[%a_][%w_]*$")
        or "[" .. item_text(key, MAX_DEPTH) .. "]"
      label = label .. " = "
    end
    items[i] = label .. item_text(rawget(value, key), depth + 1)
  end
  if length + #keys > MAX_ITEMS then
    items[#items + 1] = ("... %d more"):format(length + #keys - MAX_ITEMS)
  end
  local line = table.concat(items, ", ")
  if not line:find("\n") and (#line <= LINE or #keys == 0 and not line:find("{")) then
    return "{" .. line .. "}"
  end
  return "{\n  " .. table.concat(items, ",\n"):gsub("\n", "\n  ") .. "\n}"
end

---A result at the prompt: as `print` shows it, but with the contents of a table.
---@param value any
---@return string
function display.value(value)
  return type(value) == "string" and value or item_text(value, 0)
end

---@param amount number
---@param units string[] each `step` times the one before
---@param step number
---@return string
local function scaled(amount, units, step)
  local unit = 1
  while amount >= 999.5 and unit < #units do amount, unit = amount / step, unit + 1 end
  return (amount >= 999.5 and "%.0f %s" or "%.3g %s"):format(amount, units[unit])
end

---@param seconds number
---@return string # such as "1.25 ms"
function display.seconds(seconds)
  return scaled(seconds * 1e9, {"ns", "us", "ms", "s"}, 1000)
end

---@param bytes number
---@return string # such as "64 MiB"
function display.bytes(bytes)
  return scaled(bytes, {"B", "KiB", "MiB", "GiB", "TiB"}, 1024)
end

---Lines up rows of cells: the first `left` columns to the left, the others to the right.
---@param rows any[][]
---@param left integer
---@return string
function display.table(rows, left)
  local widths, lines = {}, {}
  local function width(cell) return utf8.len(tostring(cell)) or #tostring(cell) end
  for _, row in ipairs(rows) do
    for i, cell in ipairs(row) do widths[i] = math.max(widths[i] or 0, width(cell)) end
  end
  for n, row in ipairs(rows) do
    local cells = {}
    for i, cell in ipairs(row) do
      local padding = (" "):rep(widths[i] - width(cell))
      cells[i] = i <= left and cell .. padding or padding .. cell
    end
    lines[n] = table.concat(cells, "  "):match("^.*%S") or ""
  end
  return table.concat(lines, "\n")
end

return display
