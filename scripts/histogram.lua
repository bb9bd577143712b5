-- Counts the bytes of a file, with a histogram in shared memory for each block.
--   moonwarp scripts/histogram.lua [file]   (by default, the interpreter itself)
local mw = require "moonwarp"
local report = dofile((arg[0]:match(".*/") or "") .. "report.lua")

local BINS, BYTES_A_THREAD = 256, 64

local histogram = mw.kernel(function(bytes, counts)
  local bins, t = mw.shared("u32", BINS), mw.thread_idx_x()
  bins[t] = 0
  mw.sync_threads()
  local first = mw.block_idx_x() * BINS * BYTES_A_THREAD + t
  for step = 0, BYTES_A_THREAD - 1 do
    local i = first + step * BINS
    if i < #bytes then mw.atomic_add(bins, bytes[i], 1) end
  end
  mw.sync_threads()
  mw.atomic_add(counts, t, bins[t])
end, {name = "histogram"})

local path = arg[1] or "/proc/self/exe"
local bytes, counts = mw.load(path, "u8"), mw.zeros("u64", BINS)
local config = {grid = #bytes // (BINS * BYTES_A_THREAD) + 1, block = BINS}
histogram:launch(config, bytes, counts)

local left = counts:totable()
for chunk in io.lines(path, 1 << 16) do
  for i = 1, #chunk do
    local bin = chunk:byte(i) + 1
    left[bin] = left[bin] - 1
  end
end
for bin = 1, BINS do assert(left[bin] == 0, "the histogram is wrong") end

report(("histogram, %d bytes of %s"):format(#bytes, path), #bytes / 1e9, "GB/s",
  histogram, config, bytes, counts)
