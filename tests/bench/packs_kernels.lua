-- Kernels from a pack that was made at small sizes, against the same ones compiled on the spot for
-- large ones. They are the regular kernels, those on structs, and those of several fields.
local mw = require "moonwarp"
local bench = require "bench.harness"
local cases = require "bench.cases"
local packs = require "bench.packs"

local M = {}

local function list_kernels(is_quick)
  local list = {}
  for _, module in ipairs {"kernels", "structs", "fields"} do
    local all = require("bench." .. module)
    table.move(all, 1, is_quick and 1 or #all, #list + 1, list)
  end
  return list
end

-- The run that makes a pack.
function M.run_small(is_quick)
  for _, kernel in ipairs(list_kernels(is_quick)) do
    cases.lua(kernel, kernel.sizes.quick).launch()
  end
end

local function large(kernel)
  local is_gpu = mw.device().kind == "cuda"
  return cases.lua(kernel, kernel.sizes[bench.quick and "quick" or is_gpu and "gpu" or "cpu"])
end

-- Adds to each kernel's `versions` one that is loaded while the variables `env` are set.
local function load_each(list, versions, env)
  for _, kernel in ipairs(list) do
    local case = large(kernel)
    local _ <close> = packs.with(env)
    case.launch()
    versions[kernel] = versions[kernel] or {}
    table.insert(versions[kernel], case.kernel)
    collectgarbage()
  end
end

-- The seconds of each of a kernel's versions, on the same memory and from the same data.
local function measure(kernel, versions)
  local case, timers, wanted = large(kernel), {}, nil
  local first = case.result:to(mw.device())
  for n, version in ipairs(versions) do
    local function launch() version:launch(case.config, table.unpack(case.args)) end
    local fresh = large(kernel)
    version:launch(fresh.config, table.unpack(fresh.args))
    wanted = wanted or fresh.result
    bench.verify(kernel.name, fresh.result, wanted, kernel.tolerance, kernel.outliers)
    local timed = mw.device().kind == "cuda" and bench.by_events(launch) or launch
    timers[n] = function()
      case.result:copy(first)
      return bench.time({timed}, 3)
    end
    collectgarbage()
  end
  return {bench.time(timers, 11)}
end

-- Has `print_row` print a row for each kernel on the current device. `archs` are from the worst to
-- the best; the last is held to the target, and the first is reported beside it.
function M.compare(archs, print_row)
  local list, versions, logs = list_kernels(bench.quick), {}, {0, 0}
  load_each(list, versions, {})
  for _, arch in ipairs(archs) do -- a state prefers the best of its packs
    local run = ("require 'bench.packs_kernels'.run_small(%s)"):format(bench.quick)
    assert(mw.use_pack(packs.make(arch, arch, "-e", run)))
    load_each(list, versions, packs.BARE)
  end
  local function add_row(name, best, worst, theirs, unit)
    print_row {name = name, ours = best, theirs = theirs, unit = unit, at_most = 1.1,
      note = #archs > 1 and ("%.3gx for %s"):format(worst / theirs, archs[1]) or nil}
  end
  bench.section("Kernels from a pack for " .. archs[#archs], "From a pack", "On the spot")
  for _, kernel in ipairs(list) do
    local seconds = measure(kernel, versions[kernel])
    local best, worst, theirs = seconds[#seconds], seconds[2], seconds[1]
    add_row(kernel.name, best, worst, theirs, "s")
    logs = {logs[1] + math.log(best / theirs), logs[2] + math.log(worst / theirs)}
  end
  add_row(("geometric mean of %d"):format(#list), math.exp(logs[1] / #list),
    math.exp(logs[2] / #list), 1)
end

return M
