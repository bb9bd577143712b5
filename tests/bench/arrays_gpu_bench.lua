-- Array expressions on a GPU, against CuPy.
local arrays = require "bench.arrays"
local bench = require "bench.harness"

local TITLE = "Array expressions on the GPU, 2^24 f32"
local print_row = bench.use_gpu(TITLE)
if not print_row then return end

local cases = arrays.cases()
bench.section(TITLE, "Moonwarp", "CuPy")
for _, row in ipairs {
  {case = "expression", name = "`mw.sqrt(x*x + y*y) / 2`", at_least = 2},
  {case = "sum", name = "the same with `:sum()`", at_least = 2},
  {case = "columns", name = "`m:sum(0)`"},
  {case = "rows", name = "`m:sum(1)`"},
  {case = "transposed", name = "`m:t():contiguous()`"},
} do
  -- With no GPU, NumPy still checks the results.
  row.tool, row.speedup = bench.gpu() and "cupy" or "numpy", true
  bench.attempt(row.name, arrays.compare, cases, row, bench.by_events, print_row)
end
