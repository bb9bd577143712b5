-- Where a tile's elements are on a GPU: in which thread's registers, or where in shared memory.
-- This is all worked out in the host, as a kernel is compiled.
--
-- A thread holds the elements at some offsets from an *origin* of its own, in *runs* of neighbours
-- along a row. How rows are dealt depends only on their number, so a vector fits any tile that has
-- as many. A layout may reach past the tile's edges; what it holds there is padding.
--
--   striped, from 9 rows    as tensor cores have their sums. Warps take 16 rows each in turn, and
--                           share the columns only if there are warps to spare. In 8 columns of a
--                           stripe, lane n has a run of 2 in row n // 4, and another 8 rows down.
--   wide                    each row has its share of the threads, which take runs of 4 in turn.
local layouts = {}

---@class moonwarp.TileRun
---@field down integer From the origin.
---@field across integer
---@field slot integer Which of the thread's rows it is in, from 1.
---@field row_is_inside boolean In every thread.
---@field inside integer How many of its elements are within the columns in every thread.

---@class moonwarp.TileLayout
---@field rows integer
---@field columns integer
---@field is_striped boolean
---@field warps_down integer If it is striped.
---@field warps_across integer
---@field blocks integer Of 8 columns, in each warp.
---@field row_threads integer If it is wide.
---@field row_offsets integer[] By slot.
---@field runs moonwarp.TileRun[]
---@field run_length integer
---@field count integer The values in each thread.
---@field is_padded boolean

---Keeps a function's results for as long as they are in use. A table is known by its address.
---@generic F: function
---@param make F
---@return F
function layouts.memoize(make)
  local made = setmetatable({}, {__mode = "v"})
  return function(...)
    local words = table.pack(...)
    for i = 1, words.n do words[i] = tostring(words[i]) end
    local key = table.concat(words, " ")
    local result = made[key] or make(...)
    made[key] = result
    return result
  end
end

local function pieces(count, size) return (count + size - 1) // size end

local function power_at_least(count)
  local power = 1
  while power < count do power = 2 * power end
  return power
end

local function add_run(layout, slot, across)
  table.insert(layout.runs, {slot = slot, down = layout.row_offsets[slot], across = across})
end

---Sets the offsets of a thread's rows and runs, and gives the origins' last row and column.
---@param layout moonwarp.TileLayout
---@param threads integer
local function deal_stripes(layout, threads)
  local down = math.min(threads // 32, power_at_least(pieces(layout.rows, 16) + 1) // 2)
  local across = threads // 32 // down
  local blocks = pieces(layout.columns, 8 * across)
  if across > 1 then blocks = power_at_least(blocks) end -- see shared.cursor
  layout.warps_down, layout.warps_across, layout.blocks = down, across, blocks
  layout.run_length = 2
  for top = 0, layout.rows - 1, 16 * down do
    local slot = #layout.row_offsets + 1
    layout.row_offsets[slot], layout.row_offsets[slot + 1] = top, top + 8
    for n = 0, 2 * blocks - 1 do add_run(layout, slot + n % 2, n // 2 * 8) end
  end
  return 16 * down - 9, (across - 1) * 8 * blocks + 6
end

---@param layout moonwarp.TileLayout
---@param threads integer
local function deal_rows(layout, threads)
  local height = power_at_least(layout.rows)
  layout.row_threads, layout.run_length, layout.row_offsets[1] = threads // height, 4, 0
  for across = 0, layout.columns - 1, 4 * layout.row_threads do add_run(layout, 1, across) end
  return height - 1, 4 * layout.row_threads - 4
end

---A vector has a value for each slot, in every thread that has a part of that row in wider tiles.
---@type fun(rows: integer, columns: integer, threads: integer): moonwarp.TileLayout
layouts.of = layouts.memoize(function(rows, columns, threads)
  local layout = {
    rows = rows, columns = columns, is_striped = rows > 8, row_offsets = {}, runs = {},
  }
  local last_row, last_column = (layout.is_striped and deal_stripes or deal_rows)(layout, threads)
  if columns == 1 then layout.run_length, last_column = 1, 0 end
  layout.count, layout.is_padded = #layout.runs * layout.run_length, false
  for _, run in ipairs(layout.runs) do
    run.row_is_inside = last_row + run.down < rows
    run.inside = math.min(columns - last_column - run.across, layout.run_length)
    layout.is_padded = layout.is_padded or not run.row_is_inside or run.inside < layout.run_length
  end
  return layout
end)

---A tile in shared memory is a matrix of *lines*, which are its rows unless it is turned. If its
---shape allows, it is cut into panels 128, 64 or 32 bytes wide, as tensor copies write it and wgmma
---reads it. In those the 16-byte pieces of a line change places by its number, so that a column of
---pieces is spread over the banks.
---@class moonwarp.TileFormat
---@field dtype string
---@field rows integer
---@field columns integer
---@field size integer Of an element.
---@field is_turned boolean
---@field lines integer
---@field length integer Of a line, in elements.
---@field is_swizzled boolean
---@field width integer Of a panel, or else of a line, in bytes.
---@field panel integer Its bytes.
---@field box_lines integer How many of a panel's one tensor copy takes.
---@field bytes integer A multiple of 1,024.

---@type fun(dtype: string, size: integer, rows: integer, columns: integer, is_turned: boolean): any
local format_of = layouts.memoize(function(dtype, size, rows, columns, is_turned)
  local lines, length = is_turned and columns or rows, is_turned and rows or columns
  local line_bytes = length * size
  local is_swizzled = lines % 8 == 0 and line_bytes % 32 == 0
  local width = is_swizzled and math.min(line_bytes & -line_bytes, 128) or line_bytes
  local box_lines = math.min(lines, 256)
  while is_swizzled and lines % box_lines ~= 0 do box_lines = box_lines - 8 end
  return {
    dtype = dtype, size = size, rows = rows, columns = columns, is_turned = is_turned,
    lines = lines, length = length, is_swizzled = is_swizzled, width = width, panel = lines * width,
    box_lines = box_lines, bytes = pieces(lines * line_bytes, 1024) * 1024,
  }
end)

---@param form moonwarp.TileForm
---@param is_turned boolean
---@return moonwarp.TileFormat
function layouts.format(form, is_turned)
  return format_of(form.dtype, form.size, form.rows, form.columns, is_turned)
end

---Where a byte of a line would be if there were no swizzle. That is what wgmma and tensor copies
---are given, for a line that is a multiple of 8.
---@param format moonwarp.TileFormat
---@param line integer
---@param byte integer
---@return integer
function layouts.start(format, line, byte)
  return line * format.width + byte // format.width * format.panel + byte % format.width
end

---The same for an element.
---@param format moonwarp.TileFormat
---@param row integer
---@param column integer
---@return integer
function layouts.corner(format, row, column)
  if format.is_turned then row, column = column, row end
  return layouts.start(format, row, column * format.size)
end

return layouts
