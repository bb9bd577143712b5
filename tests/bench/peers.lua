-- Runs the benchmark kernels in another tool, through tests/bench/peers/with_NAME.py, on the same
-- data, and checks its results against ours. PYTHON names the interpreter (default python3).
local mw = require "moonwarp"
local bench = require "bench.harness"
local cases = require "bench.cases"
local kernels = require "bench.kernels"

local peers = {}

local NOT_INSTALLED, NO_PYTHON = 77, 127

local function triple(size) return ("%d,%d,%d"):format(size.x, size.y, size.z) end

local function shape_of(config)
  local block = config.block or mw.block(256)
  if config.grid then return config.grid, block end
  local cover = type(config.cover) == "number" and {config.cover} or config.cover
  return mw.grid((cover[1] - 1) // block.x + 1, ((cover[2] or 1) - 1) // block.y + 1), block
end

-- Runs a peer's script, and returns what it printed. With no arguments, one that is not installed
-- gives nil. Any other failure raises.
local function run_peer(name, ...)
  local python = os.getenv("PYTHON") or "python3"
  local ran = bench.shell.exec({python, "tests/bench/peers/with_" .. name .. ".py", ...},
    {timeout = bench.gpu() and 60 or 900, env = {PYTHONDONTWRITEBYTECODE = "1"}})
  if ran.status == 0 then return ran.stdout end
  if not ... and (ran.status == NOT_INSTALLED or ran.status == NO_PYTHON) then return nil end
  local last_line = ran.stderr:match("([^\n]*)%s*$", -500)
  error(("status %d, %s\n%s"):format(ran.status, last_line, ran.output), 0)
end

local function kernel_row(name, kernel, size, time)
  local case = cases.lua(kernel, size)
  local grid, block = shape_of(case.config)
  local result, words = bench.scratch .. "/result.npy", {}
  for i, value in ipairs(case.args) do
    words[i] = value
    if type(value) ~= "number" then
      words[i] = value == case.result and result or ("%s/argument%d.npy"):format(bench.scratch, i)
      value:save(words[i])
    end
  end
  local printed = run_peer(name, kernel.name, bench.quick and "1" or "11", triple(grid),
    triple(block), table.concat({kernel.extra(size)}, ","), table.unpack(words))
  case.launch()
  bench.verify(name .. " " .. kernel.name, mw.load(result), case.result,
    math.max(kernel.tolerance, case.result.dtype == "f32" and 1e-5 or 0), kernel.outliers)
  bench.row {name = kernel.name, ours = time(case.launch),
    theirs = tonumber(printed:match("seconds (%S+)")), unit = "s"}
end

-- Prints a row for each kernel that the peer has. `time(launch)` gives our seconds for one. A peer
-- that is installed and cannot run its first kernel is a failure.
function peers.compare(name, size_of, time)
  bench.attempt("every kernel", function()
    local names = run_peer(name)
    if not names then return bench.not_measured({name = "every kernel"}, "not installed") end
    for _, kernel in ipairs(kernels) do
      if names:find("%f[%w_]" .. kernel.name .. "%f[^%w_]") then
        bench.attempt(kernel.name, kernel_row, name, kernel, size_of(kernel), time)
      end
    end
  end)
end

return peers
