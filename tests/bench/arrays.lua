-- Array expressions beside another tool's, on the current device and the same data.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local bench = require "bench.harness"

local arrays = {}

local ROUNDS = 15
local SMALL_REPEATS = 20000

local function run_tool(python, ...)
  return bench.shell.exec({python, "tests/bench/peers/arrays.py", ...},
    {env = {PYTHONDONTWRITEBYTECODE = "1"}})
end

-- A Python that has the tool, and the tool's version.
local function find(tool)
  for _, python in ipairs {os.getenv("PYTHON") or "python3", "/usr/bin/python3"} do
    local ran = run_tool(python, tool)
    if ran.status == 0 then return python, ran.stdout:match("%S+") end
  end
end

-- A result is computed when it is needed, as it is to make a view of it.
local function computed(b)
  b:slice(0)
  return b
end

-- Each case makes a new result, as the other tool's does.
function arrays.cases()
  local side = bench.quick and 128 or 4096
  local x, y = K.random("f32", 1, side * side), K.random("f32", 2, side * side)
  local m, a, b = x:reshape(side, side), x:slice(0, 16), y:slice(0, 16)
  x:save(bench.scratch .. "/x.npy")
  y:save(bench.scratch .. "/y.npy")
  return {
    expression = function() return computed(mw.sqrt(x * x + y * y) / 2) end,
    sum = function() return (mw.sqrt(x * x + y * y) / 2):sum() end,
    columns = function() return m:sum(0) end,
    rows = function() return m:sum(1) end,
    transposed = function() return m:t():contiguous() end,
    small = function()
      local result
      for _ = 1, SMALL_REPEATS do
        result = a * a + b * b
        local _ = result[0]
      end
      return result
    end,
  }, #x * 4
end

-- Prints a row: {case, tool, name, and a target}. `timer(run)` gives a function for bench.time.
function arrays.compare(cases, row, timer, print_row)
  local run = cases[row.case]
  local function once()
    local result = run()
    if type(result) ~= "number" then result:free() end
  end
  local ours = bench.time({timer(once)}, ROUNDS) / (row.case == "small" and SMALL_REPEATS or 1)
  local python, version = find(row.tool)
  if not python then return bench.not_measured(row, row.tool .. " is not installed") end
  local ran = run_tool(python, row.tool, row.case, bench.quick and "1" or tostring(ROUNDS),
    bench.scratch)
  assert(ran.status == 0, ran.output)
  local result = run()
  bench.verify(row.name, type(result) == "number" and mw.buffer("f32", {result}) or result,
    mw.load(bench.scratch .. "/result.npy"), 1e-5)
  row.ours, row.theirs, row.unit = ours, tonumber(ran.stdout:match("seconds (%S+)")), "s"
  row.note = row.tool .. " " .. version
  print_row(row)
end

return arrays
