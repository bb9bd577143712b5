-- Times the tile kernels and cuBLAS on a GPU, as a worker of tests/bench/trials.lua. A trial is a
-- problem and a way to solve it, perhaps with a tile, the warps and the stages:
-- "attention K.attention", or "product-4096 K.matmul 128x256x64 8 3".
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local attention = require "moonwarp.kernels.attention"
local tensor = require "moonwarp.kernels.tensor_product"
local bench = require "bench.harness"
local gemm = require "bench.tiles.gemm"
local problems = require "bench.tiles.problems"
local trials = require "bench.trials"

-- Each gives the function that launches, or nil and why it cannot. `tile` is {rows, columns, depth,
-- warps, stages}, and is empty for the library's own choice.
local ways = {}

function ways.cuBLAS(_, out, a, b)
  local available, why = mw.cublas_matmul(out, a, b)
  return available and function() mw.cublas_matmul(out, a, b) end or nil, why
end

function ways.short(tile, out, a, b)
  local kernel, config = gemm(out, tile[1], tile[2], tile[3], tile[5])
  config.block = 32 * tile[4]
  return function() kernel:launch(config, out, a, b) end
end

-- K.matmul itself may hand a product of this size to cuBLAS.
ways["K.matmul"] = function(tile, out, a, b)
  if not tile[1] then return function() tensor.multiply(out, a, b) end end
  local kernel, config = tensor.prepare({rows = tile[1], columns = tile[2], bytes = 2 * tile[3],
    threads = 32 * tile[4], stages = tile[5]}, out, a)
  return function() kernel:launch(config, out, a, b, nil) end
end

local own_choice = attention.choose_tile

ways["K.attention"] = function(tile, out, q, k, v)
  local forced = tile[1] and attention.tile(tile[1], tile[2], tile[3], 32 * tile[4])
  attention.choose_tile = forced and function() return forced end or own_choice
  return function() K.attention(q, k, v, {causal = true, out = out}) end
end

local loaded, inputs, answer

mw.use("cuda")
trials.serve(arg, function(name)
  local problem, way, numbers = name:match("^(%S+) (%S+)(.*)")
  local tile = {}
  for number in numbers:gmatch("%d+") do tile[#tile + 1] = tonumber(number) end
  if loaded ~= problems.all[problem] then
    loaded = problems.all[problem]
    inputs, answer = problems.load(loaded)
  end
  local out <close> = mw.empty("bf16", loaded.shape):fill(0 / 0)
  local launch, why = ways[way](tile, out, table.unpack(inputs))
  if not launch then return nil, why end
  launch()
  bench.verify(name, out, answer, loaded.tolerance)
  return bench.time {bench.by_events(launch)}
end)
