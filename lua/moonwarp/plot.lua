-- b:plot: a buffer as lines in the terminal.
--
-- A line is first cut into spans of elements, a few for each dot across. A span keeps its first,
-- last, lowest and highest finite value, and is drawn as a stroke from the lowest to the highest.
-- So data of any length takes little memory, and a spike of one element still shows.
---@type moonwarp.Failures
local failure = require "moonwarp.failure"

local MAX_LINES = 1000
local CHUNK = 1 << 14 -- elements that are read at once
local SPANS_IN_COLUMN = 8
local MARKS = {"*", "+", "o", "x", "#", "@"}
local COLORS = {"\27[34m", "\27[31m", "\27[32m", "\27[33m", "\27[35m", "\27[36m"}
local NO_COLOR = "\27[0m"
-- A Braille character has 2 x 4 dots. These are their bits, row by row.
local BRAILLE, BRAILLE_BITS = 0x2800, {0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80}

---@class moonwarp.plot.Options
---@field min? number
---@field max? number
---@field columns integer
---@field rows integer
---@field color boolean

---@class moonwarp.plot.Span
---@field at number the index of its middle
---@field first? number nil, as are the rest, if it has no finite value
---@field last number
---@field low number
---@field high number

---@param view moonwarp.Buffer with one axis
---@param facts moonwarp.TypeFacts
---@return number[]
local function numbers_of(view, facts)
  local values = view:totable()
  if facts.is_boolean then
    for i = 1, #values do values[i] = values[i] and 1 or 0 end
  elseif facts.size == 8 and not facts.is_signed then
    for i = 1, #values do values[i] = values[i] < 0 and values[i] + 2.0 ^ 64 or values[i] end
  end
  return values
end

---@param line moonwarp.Buffer with one axis
---@param facts moonwarp.TypeFacts
---@param most integer
---@return moonwarp.plot.Span[]
local function spans_of(line, facts, most)
  local length, spans = #line, {}
  local size = math.max(1, (length + most - 1) // most)
  local values, values_start = {}, 0
  for start = 0, length - 1, size do
    local stop, at = math.min(start + size, length), start
    local low, high, first, last = math.huge, -math.huge, nil, nil
    while at < stop do
      if at == values_start + #values then
        values, values_start = numbers_of(line:slice(at, math.min(CHUNK, length - at)), facts), at
      end
      local upto = math.min(stop - values_start, #values)
      for i = at - values_start + 1, upto do
        local value = values[i]
        if value - value == 0 then -- it is finite
          if value < low then low = value end
          if value > high then high = value end
          first, last = first or value, value
        end
      end
      at = values_start + upto
    end
    spans[#spans + 1] = {
      at = (start + stop - 1) / 2, first = first, last = last, low = low, high = high,
    }
  end
  return spans
end

---The values at the bottom and the top; nothing if the data has no finite value.
---@param lines moonwarp.plot.Span[][]
---@param options moonwarp.plot.Options
---@return number?, number?
local function scale_of(lines, options)
  local low, high = math.huge, -math.huge
  for _, spans in ipairs(lines) do
    for _, span in ipairs(spans) do
      low, high = math.min(low, span.low), math.max(high, span.high)
    end
  end
  if low > high then return end
  return options.min or math.min(low, options.max or low),
    options.max or math.max(high, options.min or high)
end

---How far `value` is on the way from `from` to `to`: 0 to 1 between them.
---@param value number
---@param from number
---@param to number
---@return number
local function share_of(value, from, to)
  -- Halving keeps a huge range finite, and would make a tiny one nothing.
  local factor = math.abs(1.0 * to - from) < math.huge and 1.0 or 0.5
  return (value * factor - from * factor) / (to * factor - from * factor)
end

---Labels for the top, middle and bottom rows, with as many digits as tell them apart.
---@param low number
---@param high number
---@param height integer in rows
---@return table<integer, string> by row, from 1 at the top
local function labels_of(low, high, height)
  local middle = (height + 1) // 2
  if 1.0 * low == 1.0 * high then return {[middle] = ("%.7g"):format(low)} end
  local format
  for digits = 4, 17 do
    format = "%." .. digits .. "g"
    local function is_near(value, share)
      return math.abs(share_of(tonumber(format:format(value)) or 0, low, high) - share) < 0.01
    end
    if is_near(low, 0) and is_near(high, 1) then break end
  end
  local labels = {[height] = format:format(low)}
  labels[1] = format:format(high)
  if height >= 5 then
    local share = (middle - 1) / (height - 1)
    labels[middle] = format:format(high * (1 - share) + low * share)
  end
  return labels
end

---Characters that are made of dots: 2 x 4 of them in colour, and otherwise one.
---@class moonwarp.plot.Canvas
---@field width integer in characters
---@field height integer
---@field across integer the dots in a character
---@field down integer
---@field bits table<integer, integer> for each character that has dots, which
---@field styles table<integer, integer> and the style of the last line through it
local Canvas = {}
Canvas.__index = Canvas

---Draws a straight stroke between two dots, which count from 0 at the top left.
---@param x0 integer
---@param y0 integer
---@param x1 integer
---@param y1 integer
---@param style integer
function Canvas:stroke(x0, y0, x1, y1, style)
  local steps = math.max(1, math.abs(x1 - x0), math.abs(y1 - y0))
  for step = 0, steps do
    local x = math.floor(x0 + (x1 - x0) * step / steps + 0.5)
    local y = math.floor(y0 + (y1 - y0) * step / steps + 0.5)
    local cell = y // self.down * self.width + x // self.across
    self.bits[cell] = (self.bits[cell] or 0) | BRAILLE_BITS[y % 4 * 2 + x % 2 + 1]
    self.styles[cell] = style
  end
end

---@param spans moonwarp.plot.Span[]
---@param length integer the line's elements
---@param low number
---@param high number
---@param style integer
function Canvas:draw(spans, length, low, high, style)
  local right, bottom = self.width * self.across - 1, self.height * self.down - 1
  local function y_of(value)
    local share = share_of(value, high, low)
    if share ~= share then return (self.height - 1) // 2 * self.down + self.down // 2 end
    return math.floor(math.min(math.max(share, 0), 1) * bottom + 0.5)
  end
  local last_x, last_y
  for _, span in ipairs(spans) do
    local x = math.floor(span.at / math.max(1, length - 1) * right + 0.5)
    if span.first then
      if last_y then self:stroke(last_x, last_y, x, y_of(span.first), style) end
      self:stroke(x, y_of(span.low), x, y_of(span.high), style)
    end
    last_x, last_y = x, span.first and y_of(span.last)
  end
end

---@param style integer
---@param bits integer
---@return string
function Canvas:character(style, bits)
  if self.down == 1 then return MARKS[style] end
  return COLORS[style] .. utf8.char(BRAILLE | bits) .. NO_COLOR
end

---@param row integer from 1 at the top
---@return string
function Canvas:row(row)
  local characters = {}
  for column = 1, self.width do
    local cell = (row - 1) * self.width + column - 1
    characters[column] = self.bits[cell] and self:character(self.styles[cell], self.bits[cell])
      or " "
  end
  return table.concat(characters):match("^.*%S") or ""
end

---The first and last index, and between them each line's mark if they all fit and differ.
---@param canvas moonwarp.plot.Canvas
---@param length integer
---@param count integer of lines
---@return string
local function footer(canvas, length, count)
  local last, keys = length > 1 and ("%d"):format(length - 1) or "", {}
  local spare = canvas.width - 1 - #last
  if spare < 1 then return "0" end
  local key_width = #" * [0] "
  if count > 1 and count <= #MARKS and count * key_width <= spare then
    for i = 1, count do keys[i] = (" %s [%d] "):format(canvas:character(i, 0x36), i - 1) end
    spare = spare - count * key_width
  end
  local text = "0" .. (" "):rep(spare // 2) .. table.concat(keys) .. (" "):rep((spare + 1) // 2)
  return (text .. last):match("^.*%S")
end

---@param buffer moonwarp.Buffer
---@param facts moonwarp.TypeFacts
local function check_plottable(buffer, facts)
  local rank = #buffer.shape
  if facts.is_complex then
    failure.raise(('a plot cannot be of %s; take a real part of it, such as b:field("re")'):format(
      buffer.dtype))
  elseif rank > 2 then
    failure.raise(("a plot needs one axis, or two for several lines, not %d"):format(rank))
  elseif rank == 2 and #buffer > MAX_LINES then
    failure.raise(("a plot has a line for each row, and at most %d, not %d; for a line for each " ..
      "column, use b:t():plot()"):format(MAX_LINES, #buffer))
  end
end

---@param buffer moonwarp.Buffer
---@param facts moonwarp.TypeFacts of its elements
---@param options moonwarp.plot.Options
---@return string
return function(buffer, facts, options)
  check_plottable(buffer, facts)
  local shape, lines = buffer.shape, {}
  local length = shape[#shape]
  for i = 1, #shape == 1 and 1 or #buffer do
    lines[i] = spans_of(#shape == 1 and buffer or buffer[i - 1], facts,
      SPANS_IN_COLUMN * options.columns)
  end
  local low, high = scale_of(lines, options)
  if not low or not high then
    return (length * #lines == 0 and "(no elements)" or "(no finite elements)") .. "\n"
  end

  -- The axes are left out where they would leave too little for the lines.
  local has_footer = options.rows >= 4
  local height = options.rows - (has_footer and 2 or 0)
  local labels, margin = labels_of(low, high, height), 0
  for _, label in pairs(labels) do margin = math.max(margin, #label + 2) end
  if 2 * margin > options.columns then margin = 0 end
  local canvas = setmetatable({
    width = options.columns - margin, height = height, bits = {}, styles = {},
    across = options.color and 2 or 1, down = options.color and 4 or 1,
  }, Canvas)
  for i, spans in ipairs(lines) do canvas:draw(spans, length, low, high, (i - 1) % #MARKS + 1) end

  local texts = {}
  local function add(label, edge, rest)
    local start = margin > 0 and (" "):rep(margin - 2 - #label) .. label .. " " .. edge or ""
    texts[#texts + 1] = start .. rest .. "\n"
  end
  for row = 1, height do add(labels[row] or "", options.color and "│" or "|", canvas:row(row)) end
  if has_footer then
    add("", options.color and "└" or "+", (options.color and "─" or "-"):rep(canvas.width))
    add("", " ", footer(canvas, length, #lines))
  end
  return table.concat(texts)
end
