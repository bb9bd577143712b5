-- The code that stands in for instructions that sm_75 lacks.
local standin = require "cuda.standin"
local support = require "support"

describe("on sm_75", function()
  it("a loop adds bf16 atomically, and shuffles reduce integers", function()
    local printed = support.succeeds(standin.run([[
      local sums, least = mw.buffer("bf16", {0, 0x1p-133, 256}), mw.zeros("i32", 1)
      local kernel = mw.kernel(function(operands)
        local t = mw.thread_idx_x()
        mw.atomic_add(sums, t % 3, operands[t % 3])
        local low = mw.warp_min(t % 32 - 40)
        if t == 99 then least[0] = low end
      end, {fast_math = true})
      local operands = mw.buffer("f64", {1, 0, -2})
      kernel:launch({grid = 1, block = 100}, operands)
      local ptx = kernel:ptx(mw.device().arch, operands)
      print(sums[0], sums[1] == 0x1p-133, sums[2], least[0], ptx:find "atom.cas.b16" ~= nil)
    ]], {arch = 75}))
    assert.are.equal("34.0\ttrue\t190.0\t-40\ttrue\n", printed)
  end)
end)
