-- What is peculiar to tiles on cpu: where they are kept, and the device's part in their products.
-- tests/tiles has the rest.
local mw = require "moonwarp"
local support = require "support"

local function numbers(dtype, rows, columns)
  local list = {}
  for n = 1, rows * columns do list[n] = n * n % 7 - 3 end
  return mw.buffer(dtype, list):reshape(rows, columns)
end

-- What `run` gives on cpu, which must be what it gives on lua.
local function agreed(run)
  mw.use("lua")
  local expected = run()
  mw.use("cpu")
  assert.are.same(expected, run())
  return expected
end

support.each_device({"cpu"}, function()
  it("keeps apart the tiles that loops carry, swap and keep on some turns", function()
    local kernel = mw.kernel(function(out, m, turns)
      local a, b, c = m:tile(2, 3, 0, 0):load(), m:tile(2, 3, 1, 0):load(), mw.tile("i32", 2, 3, 1)
      local fixed, best = a - b, a * 2
      for i = 1, turns do
        a, b, c = b, c, a + fixed
        if i % 3 == 0 then best = c + best end
        local inner = b * 1
        for j = 1, i do
          local next = inner + a
          if j == 4 then break end
          inner = next - inner * j
        end
        out[0]:tile(2, 3, i, 0):store(inner + b)
      end
      for n, t in ipairs {a, b, c, best} do out[1]:tile(2, 3, n, 0):store(t) end
    end)
    agreed(function()
      local out = mw.zeros("i32", 2, 16, 3)
      kernel:launch({grid = 1}, out, numbers("i32", 4, 3), 7)
      return out:totable()
    end)
  end)

  it("gives a dead tile's place to a later one, and marks its loops as independent", function()
    local source = mw.kernel(function(m, turns)
      local t = m:tile(16, 64, 0, 0):load()
      for _ = 1, turns do t = (((t + 1) * 2 - 3) / 4 + 5) * 6 - 7 end
      m:tile(16, 64, 0, 0):store(t)
    end):c_source({grid = 1}, mw.zeros("f32", 16, 64), 3)
    -- Two for `t`, and two for the steps between.
    assert.are.equal(4 * 16 * 64, tonumber(source:match "float tiles%[(%d+)%]"))
    assert.is_true(select(2, source:gsub("mw_independent while", "")) >= 7)
  end)

  it("multiplies a sum by itself, and leaves its transpose as it was", function()
    local kernel = mw.kernel(function(out, m)
      local sum = m:tile(20, 20, 0, 0):load()
      local before = sum:t()
      out:tile(20, 20, 0, 0):store(sum:mma(sum, sum))
      out:tile(20, 20, 1, 0):store(before)
    end)
    agreed(function()
      local out = mw.zeros("f32", 40, 20)
      kernel:launch({grid = 1}, out, numbers("f32", 20, 20))
      return out:totable()
    end)
  end)

  for _, dtype in ipairs {"f32", "f64"} do
    it("makes a NaN where the zeros past an edge meet an infinite " .. dtype, function()
      local kernel = mw.kernel(function(out, a, b)
        local sum = mw.tile(out.dtype, 8, 8):mma(a:tile(8, 8, 0, 0), b:tile(8, 8, 0, 0))
        out:tile(8, 8, 0, 0):store(sum:map(function(v) return v ~= v and 1000 or v end))
      end)
      -- The factors' shapes, the one that has the infinity, its place, and the NaNs that it makes.
      for _, case in ipairs {
        {{8, 7}, {5, 8}, 1, 2, 6, 8}, {{8, 7}, {7, 5}, 1, 2, 1, 3}, {{8, 5}, {8, 8}, 2, 6, 3, 8},
        {{6, 8}, {8, 7}, 2, 4, 6, 2}, {{8, 7}, {5, 8}, 1, 2, 4, 0},
      } do
        local found = agreed(function()
          local factors, out = {}, mw.zeros(dtype, 8, 8)
          for n = 1, 2 do factors[n] = mw.zeros(dtype, case[n]):fill(1) end
          factors[case[3]][case[4]][case[5]] = math.huge
          kernel:launch({grid = 1}, out, table.unpack(factors))
          return out:reshape(64):totable()
        end)
        assert.are.equal(case[6], select(2, table.concat(found, " "):gsub("1000", "")))
      end
    end)
  end
end)
