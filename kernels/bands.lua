-- The order in which the library's tile kernels take their work, so that the L2 cache serves them.
local mw = require "moonwarp"

local bands = {}

---An index as it is, in terms that show the compiler its range, so that it needs no checks.
---@param index integer
---@param count integer
---@return integer
function bands.below(index, count) return mw.min(mw.max(index, 0), count - 1) end

---The row and column of the `n`th place in a grid, counting down a band of rows and then across.
---Blocks that run at one time so have few rows and columns between them, and share what they read:
---
---    0 2 4
---    1 3 5     (bands of 2)
---    6 7 8
---@param n integer
---@param rows integer
---@param columns integer
---@param band integer
---@return integer row, integer column
function bands.place(n, rows, columns, band)
  local first, within = n // (band * columns) * band, n % (band * columns)
  local height = mw.min(band, rows - first)
  return bands.below(first + within % height, rows), bands.below(within // height, columns)
end

return bands
