-- Decides what `cuda` is in a run of tests or benchmarks. A GPU that is expected, or that is there
-- and does not work, ends the run: the stand-in never takes its place.
local shell = require "support.shell"

local driver = {}

-- How the library says that a machine has no GPU, as against one that cannot be used.
local ABSENCES = {"(libcuda.so.1: cannot open shared object", "finds no GPU", "stub, not a driver"}

local function is_absent(errors)
  for _, words in ipairs(ABSENCES) do
    if errors:find(words, 1, true) then return true end
  end
end

local function smoke(build, env, seconds)
  local ran = shell.exec({build .. "/moonwarp", "tests/support/smoke.lua"},
    {env = env, timeout = seconds})
  if ran.status == 0 then return ran.stdout:match("[^\n]*") end
  return nil, ran.status == 124 and ("it did not end in %d s"):format(seconds)
    or ("%s (status %d)"):format(ran.stderr:gsub("%s*stack traceback:.*", ""), ran.status)
end

-- `wanted` is "gpu", "standin", or nil for the GPU if the machine has one. `env` is the run's, and
-- gains what selects the driver. Returns "gpu", "standin" or "none" and a line that describes it,
-- or nil and why the run must stop.
function driver.choose(wanted, build, env, seconds)
  seconds = seconds or 60
  local standin = build .. "/tests/standin/libcuda.so"
  if wanted ~= "standin" then
    local model, problem = smoke(build, env, seconds)
    if model and not model:find("^Stand%-in") then return "gpu", "a real GPU: " .. model end
    if model and wanted then
      return nil, "a GPU is expected, and the driver is the stand-in; ask for that with --standin"
    elseif not model and (wanted or not is_absent(problem)) then
      return nil, "the first kernel on the GPU failed: " .. problem
    end
    if not shell.exists(standin) then return "none", "not run" end
  end
  env.MOONWARP_DRIVER, env.MOONWARP_CUBLAS = standin, standin
  if wanted then
    local model, problem = smoke(build, env, seconds)
    if not model then return nil, "the first kernel on the stand-in failed: " .. problem end
  end
  return "standin", "the stand-in driver, no GPU"
end

-- As `choose`, for a runner's options --gpu and --standin; but a failure ends the process.
function driver.require(options, build, env)
  local kind, text = nil, "give --gpu or --standin, not both"
  if not (options.gpu and options.standin) then
    kind, text = driver.choose(options.gpu and "gpu" or options.standin and "standin", build, env)
  end
  if kind then return kind, text end
  io.stderr:write("moonwarp: ", text, "\n")
  os.exit(1, true)
end

return driver
