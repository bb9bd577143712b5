-- The cpu device, with checks on, against natural OpenMP C and against PoCL on the same kernels.
-- Each rival is built here and runs in a process of its own, so that no idle thread spins beside
-- another's work. A round times some runs of each in turn.
local mw = require "moonwarp"
local bench = require "bench.harness"
local cases = require "bench.cases"
local fields = require "bench.fields"
local kernels = require "bench.kernels"
local rivals = require "bench.cpu.rivals"
local structs = require "bench.structs"
local summary = require "bench.summary"

local shell = bench.shell
local RUNS, ROUNDS = bench.quick and 1 or 9, 5

mw.use("cpu")

local copy = mw.kernel(function(from, to)
  local x, y = mw.global_x(), mw.global_y()
  if x < to:dim(1) and y < #to then to[y][x] = from[y][x] end
end)

local function compare(program, kernel, row)
  local n = kernel.sizes[bench.quick and "quick" or "cpu"]
  local theirs, output = rivals.timer({program}, kernel, n, RUNS)
  local case = cases.lua(kernel, n)
  local launch, args, result = case.launch, case.args, case.result
  local first = mw.empty(result.dtype, result.shape)
  first:copy(result)
  launch()
  theirs()
  bench.verify(kernel.name, result, shell.read(output), kernel.tolerance, kernel.outliers)
  local function ours() -- from the same data as the rival, since some kernels change theirs
    result:copy(first)
    return bench.time({launch}, RUNS)
  end
  row.ours, row.theirs = bench.time({ours, theirs}, ROUNDS)
  row.unit = "s"
  if kernel.name == "transpose" then -- it moves each byte once, so it cannot beat a copy
    local seconds = bench.time({function() copy:launch({cover = {n, n}}, table.unpack(args)) end})
    row.note = ("a kernel that only copies the matrix is %.3gx faster"):format(row.theirs / seconds)
  end
  bench.row(row)
end

-- Returns the rows that were measured. `rival_of(kernel)` gives the program, or nil and why not.
local function section(title, list, rival_of, target_of)
  bench.section("The cpu device against " .. title, "Moonwarp", title)
  local rows = {}
  for _, kernel in ipairs(list) do
    local row, program, why = target_of(kernel), rival_of(kernel)
    row.name = kernel.name
    if program then
      compare(program, kernel, row)
      rows[#rows + 1] = row
    else
      bench.not_measured(row, why)
    end
    collectgarbage()
  end
  return rows
end

local built = {}

local function openmp(name)
  built[name] = built[name] or {rivals.build(name, "-fopenmp", "-lm")}
  return built[name][1], built[name][2]
end

local regular = section("OpenMP C", kernels, function() return openmp("cpu/openmp") end,
  function(kernel)
    return kernel.name == "mandelbrot" and {at_least = 3, speedup = true} or {at_most = 1.3}
  end)

local on_structs = section("OpenMP C on structs", structs,
  function() return openmp("cpu/structs") end, function() return {at_most = 1.3} end)

local from_fields = section("OpenMP C in several fields", fields,
  function(kernel) return openmp("fields/" .. kernel.field) end,
  function() return {at_most = 1.2} end)

summary.print("The cpu device's time against OpenMP C", {mean = 0.5, worst = 1.2}, from_fields,
  regular, on_structs)

local pocl = #shell.lines("grep -ls pocl /etc/OpenCL/vendors/*") > 0
  and rivals.build("cpu/pocl", "-lOpenCL")
local no_pocl = "it needs pocl-opencl-icd and ocl-icd-opencl-dev"
section("PoCL", kernels, function() return pocl, no_pocl end, function(kernel)
  return {at_least = kernel.barriers and 10 or 1, speedup = true}
end)
