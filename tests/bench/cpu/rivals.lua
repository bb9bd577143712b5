-- Builds and times the programs that run a kernel of bench.kernels some other way.
local mw = require "moonwarp"
local bench = require "bench.harness"
local cases = require "bench.cases"

local shell = bench.shell
local rivals = {}

-- Builds tests/bench/NAME.c. Returns the program, or nil and why there is none.
function rivals.build(name, ...)
  local program = bench.scratch .. "/" .. name:gsub("/", "_")
  local source = "tests/bench/" .. name .. ".c"
  local result = shell.exec {
    "cc", "-O3", "-march=native", "tests/bench/cpu/rival.c", source, "-o", program, ...
  }
  if result.status == 0 then return program end
  return nil, result.output:match("[^\n]*error[^\n]*") or "it does not build"
end

-- A function that times the rival that the words of `command` start, and the file
-- where that leaves its result.
function rivals.timer(command, kernel, n, runs)
  local config, args, result = kernel.setup(n)
  config = mw.config(config.over and {grid = 1, block = 1} or config) -- OpenMP needs none
  local block, grid = config.block or mw.block(256), config.grid
  if not grid then
    local cover = mw.grid(config.cover)
    grid = mw.grid((cover.x - 1) // block.x + 1, (cover.y - 1) // block.y + 1)
  end
  local output = bench.scratch .. "/result"
  local argv = {kernel.name, runs, grid.x, grid.y, block.x, block.y, output}
  for i, word in ipairs(command) do table.insert(argv, i, word) end
  for i, arg in ipairs(cases.plain_args(kernel, n, args)) do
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

return rivals
