-- The first compile of the tile kernels, against Triton's. Each has a new process and cache.
local mw = require "moonwarp"
local bench = require "bench.harness"
local triton = require "bench.tiles.triton"

local serial = 0

-- From a process that compiles two kernels and prints both times: its own time without the second,
-- and then those.
local function sample(run)
  serial = serial + 1
  local start = mw.clock()
  local output = run(bench.scratch .. "/cache" .. serial)
  local whole, first, later = mw.clock() - start, output:match("seconds (%S+).*seconds (%S+)")
  return {whole - later, tonumber(first), tonumber(later)}
end

local function median_of(samples, place)
  local seconds = {}
  for i, each in ipairs(samples) do seconds[i] = each[place] end
  return bench.median(seconds)
end

local function kernel_rows(title, name, at_most)
  local ours, theirs = {}, {}
  for round = 1, bench.quick and 1 or 3 do
    ours[round] = sample(function(cache)
      return bench.run({bench.moonwarp, "tests/bench/tiles/compile_ours.lua", name},
        {env = {MOONWARP_CACHE = cache, MOONWARP_SIM_ARCH = "90"}})
    end)
    theirs[round] = sample(function(cache) return triton.run(cache, "compile_twin.py", name) end)
  end
  for i, what in ipairs {"with start-up and imports", "without them", "then for another type"} do
    bench.row {name = title .. ", " .. what, ours = median_of(ours, i),
      theirs = median_of(theirs, i), unit = "s", at_most = at_most}
  end
end

bench.section("First compile of a tile kernel to an sm_90a cubin", "Lua", "Triton")
local lack = triton.lack()
if lack then return bench.not_measured({name = "every row", at_most = 0.5}, lack) end
kernel_rows("the short product", "short", 0.5)
kernel_rows("K.matmul", "matmul", 0.5)
kernel_rows("K.attention", "attention")
