-- Faults that the property test of arrays has found, each in its plainest form.
local mw = require "moonwarp"
local support = require "support"

support.each_device(function()
  it("finds a complex element with a NaN unequal to itself", function()
    local z = mw.buffer("c64", {mw.complex(0 / 0, 1), mw.complex(1, 0 / 0), mw.complex(1, 2)})
    assert.are.same({1, 1, 2}, (z:ne(z) + 2 * z:eq(z)):totable())
  end)

  it("rounds an fma of f32 once, where the product is a tie", function()
    local a = mw.buffer("f32", {4097, 4097, 4097, -4097}) -- its square is 2^24 + 8193
    local c = mw.buffer("f32", {0x1p-60, -0x1p-60, 0, -0x1p-60})
    assert.are.same({16785410, 16785408, 16785408, -16785410}, mw.fma(a, 4097, c):totable())
  end)
end)
