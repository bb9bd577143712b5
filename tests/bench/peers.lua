-- Runs the benchmark kernels in another tool, through tests/bench/peers/with_NAME.py, on the same
-- data, and checks its results against ours. PYTHON names the interpreter (default python3).
local mw = require "moonwarp"
local bench = require "bench.harness"
local cases = require "bench.cases"
local kernels = require "bench.kernels"

local peers = {}

local NOT_INSTALLED, NO_SUCH_KERNEL = 77, 78

local function triple(size) return ("%d,%d,%d"):format(size.x, size.y, size.z) end

local function shape_of(config)
  local block = config.block or mw.block(256)
  if config.grid then return config.grid, block end
  local cover = type(config.cover) == "number" and {config.cover} or config.cover
  return mw.grid((cover[1] - 1) // block.x + 1, ((cover[2] or 1) - 1) // block.y + 1), block
end

local function run(argv, kernel, size)
  local case = cases.lua(kernel, size)
  local grid, block = shape_of(case.config)
  local result = bench.scratch .. "/result.npy"
  argv = {argv[1], argv[2], kernel.name, bench.quick and "1" or "11", triple(grid), triple(block),
    table.concat({kernel.extra(size)}, ",")}
  for i, value in ipairs(case.args) do
    local word = value
    if type(value) ~= "number" then
      word = value == case.result and result or ("%s/argument%d.npy"):format(bench.scratch, i)
      value:save(word)
    end
    argv[#argv + 1] = word
  end
  local ran = bench.shell.exec(argv, {timeout = 900, env = {PYTHONDONTWRITEBYTECODE = "1"}})
  if ran.status ~= 0 then return nil, ran end
  case.launch()
  bench.verify(argv[2] .. " " .. kernel.name, mw.load(result), case.result,
    math.max(kernel.tolerance, case.result.dtype == "f32" and 1e-5 or 0), kernel.outliers)
  return tonumber(ran.stdout:match("seconds (%S+)"))
end

-- Prints a row for each kernel, beside our seconds in `times`, by name.
function peers.compare(name, size_of, times)
  local argv = {os.getenv("PYTHON") or "python3", "tests/bench/peers/with_" .. name .. ".py"}
  local probe = bench.shell.exec(argv, {env = {PYTHONDONTWRITEBYTECODE = "1"}})
  if probe.status == NOT_INSTALLED or probe.status == 127 then
    return bench.not_measured({name = "every kernel"}, "not installed")
  end
  for _, kernel in ipairs(kernels) do
    local seconds, failed = run(argv, kernel, size_of(kernel))
    collectgarbage()
    if seconds then
      bench.row {name = kernel.name, ours = times[kernel.name], theirs = seconds, unit = "s"}
    elseif failed.status ~= NO_SUCH_KERNEL then
      bench.not_measured({name = kernel.name}, "it failed: " .. failed.stderr:match("([^\n]*)%s*$"))
    end
  end
end

return peers
