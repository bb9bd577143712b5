-- Past its first few atomic sums of floats, a kernel calls a function for each.
local mw = require "moonwarp"
local support = require "support"

support.each_device({"cpu"}, function()
  it("adds floats atomically in many places, and gives the old values", function()
    local PLACES, THREADS = 20, 4096
    local narrow, wide = mw.zeros("f32", PLACES), mw.zeros("f64", PLACES)
    local seen = mw.zeros("f64", THREADS)
    local scatter = mw.kernel(function()
      for i = mw.unroll(0), PLACES - 1 do
        mw.atomic_add(narrow, i, i)
        seen[mw.global_x()] = mw.atomic_add(wide, i, 2 ^ 30 + 1)
      end
    end)
    scatter:launch {grid = THREADS // 64, block = 64}
    for i = 0, PLACES - 1 do
      assert.same({i * THREADS, (2 ^ 30 + 1) * THREADS}, {narrow[i], wide[i]})
    end
    local olds = seen:totable()
    table.sort(olds)
    for n, old in ipairs(olds) do assert.equal((n - 1) * (2 ^ 30 + 1), old) end
  end)
end)
