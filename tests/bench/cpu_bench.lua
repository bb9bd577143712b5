-- The cpu device, with checks on, against natural OpenMP C and against PoCL on the same kernels.
-- Each rival is built here and runs in a process of its own, so that no idle thread spins beside
-- another's work. A round times some runs of each in turn.
local mw = require "moonwarp"
local bench = require "bench.harness"
local cases = require "bench.cases"
local kernels = require "bench.kernels"
local rivals = require "bench.cpu.rivals"
local structs = require "bench.structs"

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

local function section(title, list, program, why, target_of)
  bench.section("The cpu device against " .. title, "Moonwarp", title)
  for _, kernel in ipairs(list) do
    local row = target_of(kernel)
    if row then
      row.name = kernel.name
      if program then compare(program, kernel, row) else bench.not_measured(row, why) end
    end
  end
end

local NATURAL = {saxpy = 1, stencil = 1, matmul_tiled = 1, matmul_naive = 1, nbody = 1}

local openmp, no_openmp = rivals.build("openmp", "-fopenmp", "-lm")
section("OpenMP C", kernels, openmp, no_openmp, function(kernel)
  if kernel.name == "mandelbrot" then return {at_least = 3, speedup = true} end
  return NATURAL[kernel.name] and {at_most = 1.3}
end)

local on_structs, not_on_structs = rivals.build("structs", "-fopenmp", "-lm")
section("OpenMP C on structs", structs, on_structs, not_on_structs, function()
  return {at_most = 1.3}
end)

local pocl = #shell.lines("grep -ls pocl /etc/OpenCL/vendors/*") > 0
  and rivals.build("pocl", "-lOpenCL")
local no_pocl = "it needs pocl-opencl-icd and ocl-icd-opencl-dev"
section("PoCL", kernels, pocl, no_pocl, function(kernel)
  return {at_least = kernel.barriers and 10 or 1, speedup = true}
end)
