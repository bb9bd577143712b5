-- A short run of the random-program test. `make fuzz` is the long one.
local Batch = require "fuzz.batch"
local support = require "support"

local MORE = support.thorough and 30 or 10 -- programs in each further batch

describe("random programs", function()
  support.each_device({"cpu", "sim", "cuda"}, function(kind)
    local batches = {[1] = 30, [301] = 1, [401] = 1}
    -- The stand-in runs the same PTX as `sim`, on the same simulator.
    if kind ~= "cuda" or support.has_gpu then batches[101], batches[201] = MORE, MORE end
    for first, count in pairs(batches) do
      it(("give Lua's results and faults, %d from seed %d"):format(count, first), function()
        assert.are.same({}, (Batch.new(first, count):check {kind}))
      end)
    end
  end)

  it("include some that fault and more that do not", function()
    local _, faulting = Batch.new(1, 60):check {}
    assert.is_true(faulting > 0 and faulting < 60, faulting)
  end)
end)
