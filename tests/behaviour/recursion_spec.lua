-- Recursion that constants bring to an end. tests/lang/refusals.lua has the kinds that do not.
local mw = require "moonwarp"
local support = require "support"

local ONE = {grid = 1, block = 1}

local function bounce(x, depth, last)
  if x % 7 == 0 then return -1 end
  if depth == last then return x end
  return 2 * bounce(x * 3 + 1, depth + 1, last) + depth
end

local function power(x, n)
  if n == 0 then return 1 end
  return n % 2 == 1 and x * power(x, n - 1) or power(x * x, n // 2)
end

local function fold(x, is_inner) return is_inner and x + 1 or fold(x * 2, true) * fold(x, true) end

local function compute(out, x)
  out[0], out[1], out[2] = bounce(x, 0, 3), power(x, 11), fold(x, false)
  for depth = 0, 2 do out[3] = out[3] + bounce(x, depth, 2) end
end

describe("recursion with a constant depth", function()
  support.each_device(function()
    it("gives Lua's answer", function()
      local kernel = mw.kernel(compute)
      for _, x in ipairs {1, 2, 7, -5} do
        local out, want = mw.zeros("i64", 4), {[3] = 0}
        kernel:launch(ONE, out, x)
        compute(want, x)
        assert.same(table.move(want, 0, 3, 1, {}), out:totable())
      end
    end)
  end)

  it("is refused at its call when it does not end", function()
    local endless = assert(load([[
      local mw = ...
      local function trace(v, depth)
        v = (v * 2):normalize()
        return trace(v, depth + 1) + v
      end
      return function(out) out[0] = trace(mw.vec3(out), 0).x end]], "=mine"))(mw)
    support.raises(function() mw.kernel(endless):source(mw.zeros("f32", 3)) end,
      "mine:4: calls nest more than 100 deep", "end this recursion sooner")
  end)
end)
