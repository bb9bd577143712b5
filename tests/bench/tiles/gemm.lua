-- The shortest product in tiles, as a user would first write it.
local mw = require "moonwarp"

-- The kernel and the config that make `out`, in tiles of rows by columns and steps of `depth`.
return function(out, rows, columns, depth, stages)
  return mw.kernel(function(c, a, b)
    local i, j = mw.block_idx_y(), mw.block_idx_x()
    local sum = mw.tile("f32", rows, columns)
    local function fetch(k) return a:tile(rows, depth, i, k), b:tile(depth, columns, k, j) end
    for x, y in mw.pipeline((#b + depth - 1) // depth, fetch, {stages = stages}) do
      sum:mma(x, y)
    end
    c:tile(rows, columns, i, j):store(sum)
  end, {name = "gemm"}), {grid = {(out:dim(1) - 1) // columns + 1, (#out - 1) // rows + 1}}
end
