-- The `cpu` device beside Numba and NVIDIA Warp on the CPU, where they are installed.
local mw = require "moonwarp"
local bench = require "bench.harness"
local peers = require "bench.peers"

mw.use("cpu")

local function size_of(kernel) return kernel.sizes[bench.quick and "quick" or "cpu"] end

local function time(launch)
  return bench.time {function()
    launch()
    mw.sync()
  end}
end

for _, peer in ipairs {{"Numba", "numba"}, {"Warp", "warp"}} do
  bench.section("Kernel time on the CPU, beside " .. peer[1], "Lua on cpu", peer[1])
  peers.compare(peer[2], size_of, time)
end
