-- The `cuda` device beside CuPy, Numba-CUDA and Triton, where they are installed.
local mw = require "moonwarp"
local bench = require "bench.harness"
local peers = require "bench.peers"

local function size_of(kernel) return kernel.sizes[bench.quick and "quick" or "gpu"] end

local function time(launch) return bench.time {bench.by_events(launch)} end

for _, peer in ipairs {{"CuPy", "cupy"}, {"Numba-CUDA", "numba_cuda"}, {"Triton", "triton"}} do
  bench.section("Kernel time on the GPU, beside " .. peer[1], "Lua", peer[1])
  if bench.gpu() then
    mw.use("cuda")
    peers.compare(peer[2], size_of, time)
  else
    bench.not_measured({name = "every kernel"}, "no GPU")
  end
end
