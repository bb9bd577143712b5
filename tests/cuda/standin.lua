-- Runs scripts on the `cuda` device over the stand-in driver, even where there is a GPU.
local support = require "support"

local standin = {}

-- Two small kernels that most scripts here use, so that one compilation serves them all.
local PRELUDE = [=[
local mw = require "moonwarp"
local function basics()
  local m = mw.module([[
    __global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
    __global__ void poke(long long address) { *(int *)address = 1; }]])
  return m:kernel("add"), m:kernel("poke")
end
local one = {grid = 1, block = 1}
local function refusal(fn, ...) return tostring(select(2, pcall(fn, ...))) end
]=]

-- `settings` are the stand-in's, in lower case and without their prefix; upper-case keys are other
-- environment variables. Anything left at exit counts as a leak.
function standin.run(source, settings)
  support.need_standin()
  local env = {
    MOONWARP_DRIVER = support.standin,
    MOONWARP_CUBLAS = support.standin,
    MOONWARP_DEVICE = "cuda",
    STANDIN_STRICT = "1",
  }
  for name, value in pairs(settings or {}) do
    env[name:find("^%l") and "STANDIN_" .. name:upper() or name] = value and tostring(value)
  end
  return support.run_script(PRELUDE:gsub("\n", " ") .. source, {env = env})
end

-- Runs a script that must succeed, and returns what it printed and the driver's trace.
function standin.trace(source, settings)
  local traced = {trace = 1}
  for name, value in pairs(settings or {}) do traced[name] = value end
  local result = standin.run(source, traced)
  return support.succeeds(result), result.stderr
end

-- How many lines of a trace are exactly `line`.
function standin.count(trace, line)
  local count = 0
  for each in trace:gmatch("[^\n]+") do count = count + (each == line and 1 or 0) end
  return count
end

return standin
