-- Matrices of small whole numbers, whose products are exact on every device, and their checks.
local mw = require "moonwarp"

local matrices = {}

---A new matrix of `fn(row, column)`.
function matrices.of(dtype, rows, columns, fn)
  local list = {}
  for n = 0, rows * columns - 1 do list[n + 1] = fn(n // columns, n % columns) end
  return mw.buffer(dtype, list):reshape(rows, columns)
end

---Its elements are from -2 to 2, with no pattern that a misplaced row or column would keep.
function matrices.varied(dtype, rows, columns, salt)
  return matrices.of(dtype, rows, columns, function(r, c)
    local n = r * columns + c + (salt or 0)
    return (n * n * 2654435761 >> 13) % 5 - 2
  end)
end

---A function of a row and a column that gives the product of two views, as they are now.
function matrices.product(a, b)
  local left, right, inner = a:totable(), b:t():totable(), #b
  return function(r, c)
    local row, column, sum = left[r + 1], right[c + 1], 0
    for k = 1, inner do sum = sum + row[k] * column[k] end
    return sum
  end
end

---Raises unless each element of `m` is `fn(row, column)`, or is within `tolerance` of it.
function matrices.check(m, fn, tolerance)
  for r, row in ipairs(m:totable()) do
    for c, found in ipairs(row) do
      local wanted = fn(r - 1, c - 1)
      local is_close = tolerance and math.abs(found - wanted) <= tolerance
      if found ~= wanted and not is_close then
        error(("element [%d][%d] is %s, not %s"):format(r - 1, c - 1, found, wanted), 2)
      end
    end
  end
end

---A kernel for `c = a b`, with tiles of `m` x `k` and `k` x `n`, and a block for each tile of c.
function matrices.multiplier(m, n, k, options)
  return mw.kernel(function(c, a, b)
    local i, j = mw.block_idx_y(), mw.block_idx_x()
    local sum = mw.tile(c.dtype, m, n)
    local function windows(turn) return a:tile(m, k, i, turn), b:tile(k, n, turn, j) end
    for x, y in mw.pipeline((#b + k - 1) // k, windows) do sum:mma(x, y, options) end
    c:tile(m, n, i, j):store(sum)
  end)
end

return matrices
