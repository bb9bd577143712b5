-- Faults that the property test of arrays has found, each in its plainest form.
local mw = require "moonwarp"
local support = require "support"

support.each_device(function()
  it("finds a complex element with a NaN unequal to itself", function()
    local z = mw.buffer("c64", {mw.complex(0 / 0, 1), mw.complex(1, 0 / 0), mw.complex(1, 2)})
    assert.are.same({1, 1, 2}, (z:ne(z) + 2 * z:eq(z)):totable())
  end)
end)
