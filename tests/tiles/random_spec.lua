-- A sample of the random tile programs, against NumPy. `make fuzz-tiles` is the long run.
local support = require "support"

-- The target, the first seed and the count. Each has seeds of its own.
local SAMPLES = {
  lua = {{"lua", 1, 8}},
  cpu = {{"cpu", 11, 3}},
  sim = {{"sim:90", 21, 4}, {"sim:80", 30, 3}, {"sim:75", 41, 1}},
  cuda = {{"cuda", 51, support.has_gpu and 12 or 1}},
}

support.each_device(function(kind)
  for _, sample in ipairs(SAMPLES[kind]) do
    local target, first, count = table.unpack(sample)
    it("agrees with NumPy on random tile programs, as " .. target, function()
      support.contains(support.succeeds(support.exec({support.need_numpy(), "-B",
        "tests/tiles/random/compare.py", support.moonwarp, first, count, target}, {timeout = 280})),
        count .. " programs", "0 failed, and 0 runs were too large")
    end)
  end
end)
