-- The Triton that `make bench` installs, for the measures that need no GPU.
local bench = require "bench.harness"

local triton = {}

local PYTHON = bench.build .. "/oracles/python/bin/python"

-- Why those measures cannot be made, or nil.
function triton.lack()
  if not bench.has_nvrtc() then return "NVRTC is not installed" end
  return not bench.shell.exists(PYTHON) and "Triton is not installed" or nil
end

-- Runs a script of this folder, with Triton's cache in the folder `cache`, and gives its output.
function triton.run(cache, script, ...)
  return bench.run({PYTHON, "tests/bench/tiles/" .. script, ...}, {timeout = 600, env = {
    TRITON_CACHE_DIR = cache, PYTHONPATH = "tests/oracles", OPENBLAS_NUM_THREADS = "1",
    PYTHONDONTWRITEBYTECODE = "1",
  }})
end

return triton
