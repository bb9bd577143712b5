-- The `cpu` device beside Numba and NVIDIA Warp on the CPU, where they are installed.
local mw = require "moonwarp"
local bench = require "bench.harness"
local cases = require "bench.cases"
local kernels = require "bench.kernels"
local peers = require "bench.peers"

mw.use("cpu")

local function size_of(kernel) return kernel.sizes[bench.quick and "quick" or "cpu"] end

-- A kernel is timed when a peer first needs it.
local times = setmetatable({}, {__index = function(known, name)
  local case = cases.lua(kernels[name], size_of(kernels[name]))
  known[name] = bench.time {function()
    case.launch()
    mw.sync()
  end}
  return known[name]
end})

for _, peer in ipairs {{"Numba", "numba"}, {"Warp", "warp"}} do
  bench.section("Kernel time on the CPU, beside " .. peer[1], "Lua on cpu", peer[1])
  peers.compare(peer[2], size_of, times)
end
