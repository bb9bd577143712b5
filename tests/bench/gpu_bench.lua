-- Times on a GPU: kernels against their twins, and launches and plans against the bare driver.
local mw = require "moonwarp"
local bench = require "bench.harness"
local cases = require "bench.cases"
local fields = require "bench.fields"
local kernels = require "bench.kernels"
local structs = require "bench.structs"
local summary = require "bench.summary"

local report, timed = bench.use_gpu("On a GPU"), bench.by_events
if not report then return end

local function size_of(kernel) return kernel.sizes[bench.quick and "quick" or "gpu"] end

local function kernel_row(kernel, at_most)
  local case, twin = cases.lua(kernel, size_of(kernel)), cases.twin(kernel, size_of(kernel))
  case.launch()
  twin.launch()
  bench.verify(kernel.name, case.result, twin.result, kernel.tolerance, kernel.outliers)
  local ours, theirs = bench.time {timed(case.launch), timed(twin.launch)}
  local row = {name = kernel.name, ours = ours, theirs = theirs, unit = "s", at_most = at_most}
  report(row)
  return row
end

local function kernel_rows(title, list, at_most)
  bench.section(title, "Lua", "CUDA twin")
  local rows = {}
  for _, kernel in ipairs(list) do
    bench.attempt(kernel.name, function() rows[#rows + 1] = kernel_row(kernel, at_most) end)
  end
  return rows
end

-- saxpy reads two elements and writes one; a copy reads one and writes one.
local function bandwidth_row()
  local n = size_of(kernels.saxpy)
  local case, to = cases.lua(kernels.saxpy, n), mw.empty("f32", n)
  local ours, theirs = bench.time {timed(case.launch), timed(function() to:copy(case.result) end)}
  report {name = "saxpy against a device-to-device copy", ours = 12e-9 * n / ours,
    theirs = 8e-9 * n / theirs, unit = "GB/s", at_least = 0.9}
end

-- Both sides add 1 to y at each launch, and launch equally often.
local function driver_rows()
  local N, STEPS = 256, 100
  local count = bench.quick and 2 or 500 -- too few to fill the driver's queue
  local bare <close> = require "bench.bare"(cases.twin(kernels.saxpy, N).kernel:ptx(
    "compute_75"), N)
  local saxpy, config = mw.kernel(kernels.saxpy.fn), mw.config {cover = N}
  local x, y = mw.zeros("f32", N), mw.zeros("f32", N)
  x:fill(1)
  local function launch(how_many)
    for _ = 1, how_many do saxpy:launch(config, 1.0, x, y) end
  end
  local function host_time(enqueue, wait)
    return function()
      local start = mw.clock()
      enqueue()
      local seconds = mw.clock() - start
      wait()
      return seconds / count
    end
  end
  local ours, theirs = bench.time({
    host_time(function() launch(count) end, mw.sync),
    host_time(function() bare:launch(count) end, function() bare:sync() end),
  }, 41)
  bench.verify("launches", y, bare:result())
  report {name = "host time for a launch, against cuLaunchKernelEx in C", ours = ours,
    theirs = theirs, unit = "s", at_most = 1.25}

  local plan, runs = mw.plan(function() launch(STEPS) end), bench.quick and 1 or 20
  bare:record(STEPS)
  ours, theirs = bench.time({
    function() plan:run(runs) mw.sync() end,
    function() bare:replay(runs) bare:sync() end,
  }, 41)
  bench.verify("replays", y, bare:result())
  report {name = "replay of a 100-step plan, against a hand-built graph", ours = ours / runs,
    theirs = theirs / runs, unit = "s", at_most = 1.05}
end

-- The few rows go before the many, in case a bundle's time runs out.
bench.section("Bandwidth, launches and plans on the GPU")
bench.attempt("bandwidth", bandwidth_row)
bench.attempt("launches and plans", driver_rows)

local regular = kernel_rows("Kernel time on the GPU", kernels, 1.05)
local on_structs = kernel_rows("Kernel time on the GPU, with vectors and structs", structs, 1.05)
-- The suite makes quick runs, which take a sample. The benchmark `code` verifies every kernel.
local from_fields = kernel_rows("Kernel time on the GPU, in several fields",
  bench.quick and {fields.pagerank, fields.grey, fields.layer_norm} or fields, 1.25)
if bench.gpu() then
  summary.print("Kernel time on the GPU against the twin's", {mean = 1.05, worst = 1.25},
    from_fields, regular, on_structs)
end
