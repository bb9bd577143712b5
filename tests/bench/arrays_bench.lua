-- Array expressions on `cpu`, against NumPy and numexpr; and what they cost in memory and sectors.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local arrays = require "bench.arrays"
local bench = require "bench.harness"
local measure = require "library.measure"

local EXPRESSION, SUM = "`mw.sqrt(x*x + y*y) / 2`", "the same with `:sum()`"

mw.use("cpu")
local cases, bytes = arrays.cases()
bench.section("Array expressions on cpu, 2^24 f32", "Moonwarp", "The other")
for _, row in ipairs {
  {case = "expression", tool = "numpy", name = EXPRESSION, speedup = true, at_least = 3},
  {case = "expression", tool = "numexpr", name = EXPRESSION, speedup = true, at_least = 1},
  {case = "sum", tool = "numpy", name = SUM, speedup = true, at_least = 3},
  {case = "sum", tool = "numexpr", name = SUM, speedup = true, at_least = 1},
  {case = "columns", tool = "numpy", name = "`m:sum(0)`", speedup = true, at_least = 1},
  {case = "rows", tool = "numpy", name = "`m:sum(1)`", speedup = true, at_least = 1},
  {case = "transposed", tool = "numpy", name = "`m:t():contiguous()`", speedup = true,
    at_least = 1},
  {case = "small", tool = "numpy", name = "`a*a + b*b` on 16 elements, and a read", at_most = 2},
} do
  bench.attempt(row.name, arrays.compare, cases, row, function(run) return run end, bench.row)
end

local function kilobytes(field)
  return tonumber(assert(bench.shell.read("/proc/self/status")):match(field .. ":%s*(%d+)"))
end

-- How far the process's resident memory rises while `run` runs.
local function growth(run)
  collectgarbage()
  assert(io.open("/proc/self/clear_refs", "w")):write("5"):close() -- resets the peak
  local before = kilobytes("VmRSS")
  run()
  return (kilobytes("VmHWM") - before) / 1024
end

bench.section("Their memory", "Growth", "One buffer")
for _, row in ipairs {
  {name = EXPRESSION, ours = growth(cases.expression), at_most = 1.05},
  {name = SUM, ours = growth(cases.sum), at_most = 0.05},
} do
  row.theirs, row.unit = bytes / (1 << 20), "MiB"
  bench.row(row)
end

bench.section("Global sectors on sim, 512 by 512 f32", "Touched", "Fewest possible")
if not bench.has_nvrtc() then
  return bench.not_measured({name = "sums and a transposed copy", at_most = 1}, "no NVRTC")
end
mw.use("sim")
local m = K.random("f32", 1, 512, 512)
for _, case in ipairs {
  {"`m:sum(0)`", function() m:sum(0) end},
  {"`m:sum(1)`", function() m:sum(1) end},
  {"`m:t():contiguous()`", function() m:t():contiguous() end},
} do
  local counts = measure.counts(case[2])
  bench.row {name = case[1], ours = counts.global_sectors, theirs = counts.ideal_sectors,
    at_most = 1, note = counts.bank_conflicts .. " bank conflicts"}
end
