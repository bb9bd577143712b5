-- A sample of the random programs on buffers, against NumPy. `make fuzz-arrays` is the long run.
local harness = require "arrays.property.harness"
local support = require "support"

-- The first seed, the count and the step. Multiples of 4 have large shapes, which are worth the
-- most where each kernel must be compiled.
local SAMPLES = {
  lua = {small = {1, 100, 2}, large = {4, 4, 4}},
  cpu = {large = {100, 3, 4}},
  sim = {large = {200, 3, 4}},
  cuda = {large = {300, 2, 4}, small = {301, 1, 2}},
}

support.each_device(function(kind)
  for _, size in ipairs {"small", "large"} do
    local sample = SAMPLES[kind][size]
    if sample then
      it(("agrees with NumPy on random programs with %s shapes"):format(size), function()
        for program in harness.programs(support.need_numpy(), table.unpack(sample)) do
          local failure = harness.run(program, support.build)
          if failure then error(failure, 0) end
        end
      end)
    end
  end
end)
