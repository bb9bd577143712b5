-- The first compile of a product in tiles, against Triton's. Each has a new process and cache.
local mw = require "moonwarp"
local bench = require "bench.harness"
local triton = require "bench.tiles.triton"

local ROWS = {
  {name = "the first in a process, with start-up and imports"},
  {name = "the first in a process, without them"},
  {name = "a later one"},
}

local serial = 0

-- Adds a sample to each row, from a process that compiles twice and prints both times.
local function add_samples(side, run)
  serial = serial + 1
  local start = mw.clock()
  local output = run(bench.scratch .. "/cache" .. serial)
  local whole, first, later = mw.clock() - start, output:match("seconds (%S+).*seconds (%S+)")
  for i, seconds in ipairs {whole - later, tonumber(first), tonumber(later)} do
    table.insert(ROWS[i][side], seconds)
  end
end

bench.section("First compile of a 128x128x64 bf16 product to an sm_90a cubin", "Lua", "Triton")
local lack = triton.lack()
if lack then return bench.not_measured({name = "every row", at_most = 0.5}, lack) end

for _, row in ipairs(ROWS) do row.ours, row.theirs, row.unit, row.at_most = {}, {}, "s", 0.5 end
for _ = 1, bench.quick and 1 or 5 do
  add_samples("ours", function(cache)
    return bench.run({bench.moonwarp, "tests/bench/tiles/compile_gemm.lua"},
      {env = {MOONWARP_CACHE = cache}})
  end)
  add_samples("theirs", function(cache) return triton.run(cache, "compile_twin.py") end)
end
for _, row in ipairs(ROWS) do
  row.ours, row.theirs = bench.median(row.ours), bench.median(row.theirs)
  bench.row(row)
end
