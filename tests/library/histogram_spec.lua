local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local cases = require "library.cases"

-- Finds each element's bin by bisecting the edges.
local function counts_of(dtype, list, bins, lo, hi)
  local counts, step = cases.list(bins, function() return 0 end), (hi - lo) / bins
  for _, x in ipairs(list) do
    if dtype == "bool" then x = x and 1 or 0 end
    x = dtype == "u64" and x < 0 and 2.0 * (x >> 1 | x & 1) or x + 0.0
    if x >= lo and x <= hi then
      local first, last = 0, bins - 1
      while first < last do
        local middle = (first + last + 1) // 2
        if x >= middle * step + lo then first = middle else last = middle - 1 end
      end
      counts[first + 1] = counts[first + 1] + 1
    end
  end
  return counts
end

local function check(dtype, list, bins, lo, hi)
  local counts = K.histogram(mw.buffer(dtype, list), bins, lo, hi)
  assert.are.equal("i64", counts.dtype)
  cases.same(counts_of(dtype, list, bins, lo, hi), counts)
end

describe("K.histogram", function()
  cases.each_type(cases.ORDERED, {cpu = "u8 f32", sim = "u8 u64 f32"}, function(dtype)
    it("counts what is in range, at any length", function()
      local top = cases.is_float(dtype) and 3 or 2.0 ^ cases.bits(dtype)
      for _, n in ipairs {0, 1, 33, 2 * 4096 + 37} do
        check(dtype, cases.varied(dtype, n), 37, -top / 3, top * 0.7)
      end
    end)
  end)

  cases.each_device({"cpu", "sim", "lua"}, function()
    it("includes lo and hi, and leaves out NaN and the rest", function()
      local b = mw.buffer("f32", {{-0.0, 0.0, 1, 4}, {0 / 0, math.huge, -math.huge, 4.001}})
      cases.same({2, 1, 0, 1}, K.histogram(b, 4, 0, 4))
    end)

    it("puts an element that is on an edge, or next to one, on the right side", function()
      local step, list = (0.9 + 0.1) / 49, {}
      for i = 0, 49 do
        local bits = mw.float_bits64(i * step - 0.1)
        for near = -1, 1 do list[#list + 1] = mw.bits_float64(bits + near) end
      end
      check("f64", list, 49, -0.1, 0.9)
    end)

    it("has one bin, as many as shared memory holds, or more", function()
      for _, bins in ipairs {1, 12288, 12289} do
        check("f32", cases.varied("f32", 1500), bins, -2, 2)
      end
    end)
  end)
end)
