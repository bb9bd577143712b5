-- The cpu device, with checks on, against natural OpenMP C and against PoCL on the same kernels.
-- Each rival is built here and runs in a process of its own, so that no idle thread spins beside
-- another's work. A round times some runs of each in turn.
local mw = require "moonwarp"
local bench = require "bench.harness"
local kernels = require "bench.kernels"

local shell = bench.shell
local RUNS, ROUNDS = bench.quick and 1 or 9, 5

mw.use("cpu")

-- Returns the program, or nil and why there is none.
local function build(name, ...)
  local program, folder = bench.scratch .. "/" .. name, "tests/bench/cpu/"
  local result = shell.exec {
    "cc", "-O3", "-march=native", folder .. "rival.c", folder .. name .. ".c", "-o", program, ...
  }
  if result.status == 0 then return program end
  return nil, result.output:match("[^\n]*error[^\n]*") or "it does not build"
end

-- A function that times a rival, and the file where that leaves its result.
local function rival(program, kernel, n)
  local config, args, result = kernel.setup(n)
  config = mw.config(config)
  local block, grid = config.block or mw.block(256), config.grid
  if not grid then
    local cover = mw.grid(config.cover)
    grid = mw.grid((cover.x - 1) // block.x + 1, (cover.y - 1) // block.y + 1)
  end
  local output = bench.scratch .. "/result"
  local argv = {program, kernel.name, RUNS, grid.x, grid.y, block.x, block.y, output}
  for _, extra in ipairs {kernel.extra(n)} do args[#args + 1] = extra end
  for i, arg in ipairs(args) do
    if type(arg) == "number" then
      argv[#argv + 1] = (math.type(arg) == "integer" and "i:" or "f:") .. arg
    else
      local path = shell.write(bench.scratch .. "/argument" .. i, arg:bytes())
      argv[#argv + 1] = (rawequal(arg, result) and "r:" or "b:") .. path
    end
  end
  return function()
    local run = shell.exec(argv, {env = {POCL_CACHE_DIR = bench.scratch .. "/pocl-cache"}})
    assert(run.status == 0, run.output)
    local samples = {}
    for line in run.stdout:gmatch("%S+") do samples[#samples + 1] = tonumber(line) end
    return bench.median(samples)
  end, output
end

local function compare(program, kernel, row)
  local n = kernel.sizes[bench.quick and "quick" or "cpu"]
  local theirs, output = rival(program, kernel, n)
  local compiled, config, args, result = mw.kernel(kernel.fn), kernel.setup(n)
  local function launch() compiled:launch(config, table.unpack(args)) end
  launch()
  theirs()
  bench.verify(kernel.name, result, shell.read(output), kernel.tolerance, kernel.outliers)
  row.ours, row.theirs = bench.time({function() return bench.time({launch}, RUNS) end, theirs}, ROUNDS)
  row.unit = "s"
  bench.row(row)
end

local function section(title, program, why, target_of)
  bench.section("The cpu device against " .. title, "Moonwarp", title)
  for _, kernel in ipairs(kernels) do
    local row = target_of(kernel)
    if row then
      row.name = kernel.name
      if program then compare(program, kernel, row) else bench.not_measured(row, why) end
    end
  end
end

local NATURAL = {saxpy = 1, stencil = 1, matmul_tiled = 1, matmul_naive = 1, nbody = 1}

local openmp, no_openmp = build("openmp", "-fopenmp", "-lm")
section("OpenMP C", openmp, no_openmp, function(kernel)
  if kernel.name == "mandelbrot" then return {at_least = 3, speedup = true} end
  return NATURAL[kernel.name] and {at_most = 1.3}
end)

local pocl = #shell.lines("grep -ls pocl /etc/OpenCL/vendors/*") > 0 and build("pocl", "-lOpenCL")
section("PoCL", pocl, "it needs pocl-opencl-icd and ocl-icd-opencl-dev", function(kernel)
  return {at_least = kernel.barriers and 10 or 1, speedup = true}
end)
