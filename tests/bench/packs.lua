-- What the benchmarks of packs share: making one, and a machine that has no compiler.
local bench = require "bench.harness"
local native = require "bench.native"

local packs = {}

-- The processors that an application would be packed for, from the oldest, that this one can run.
function packs.levels()
  if bench.shell.lines("uname -m")[1] == "aarch64" then return {"armv8-a"} end
  local features = bench.shell.read("/proc/cpuinfo")
  if not features:find(" avx2") then return {"x86-64"} end
  return {"x86-64-v3", features:find(" avx512vl") and "x86-64-v4" or nil}
end

-- Returns the pack's path. The rest are the command's arguments.
function packs.make(name, archs, ...)
  local path = ("%s/%s.pack"):format(bench.scratch, name)
  bench.run({bench.moonwarp, "--device=cpu", "--pack", path, "--arch", archs, ...}, {timeout = 900})
  return path
end

-- Sets variables of this process, until the result is closed. False removes one.
function packs.with(env)
  local before = {}
  for name, value in pairs(env) do
    before[name] = os.getenv(name) or false
    native.setenv(name, value)
  end
  return setmetatable({}, {__close = function()
    for name, value in pairs(before) do native.setenv(name, value) end
  end})
end

-- With these, whatever a pack lacks is an error.
packs.BARE = {PATH = "", MOONWARP_CC = false, MOONWARP_NVRTC = "/nowhere", MOONWARP_CACHE_MB = "0"}

return packs
