-- Complex arithmetic and functions, on the host and in kernels, against NumPy's.
local mw = require "moonwarp"
local support = require "support"

local complex = mw.complex

-- In Python; in Lua; and how many times the usual error its rounding may come to.
local OPERATIONS = {
  {"z + w - 2", function(z, w) return z + w - 2 end},
  {"1.5 - z", function(z) return 1.5 - z end},
  {"-z * w * 3", function(z, w) return -z * w * 3 end},
  {"z / w", function(z, w) return z / w end},
  {"z / z", function(z) return z / z end},
  {"2 / z / 4", function(z) return 2 / z / 4 end},
  {"z ** 2", function(z) return z ^ 2 end},
  {"w ** -13", function(_, w) return mw.pow(w, -13) end, 4},
  {"z ** w", function(z, w) return z ^ w end, 200},
  {"2 ** w", function(_, w) return mw.pow(2, w) end},
  {"conj(z)", function(z) return z:conj() end},
  {"abs(z)", function(z) return mw.abs(z) end},
  {"angle(z)", function(z) return z:arg() end},
  {"1 / sqrt(z)", function(z) return mw.rsqrt(z) end},
}
for name in ("sqrt exp log sin cos tan tanh"):gmatch "%a+" do
  local intrinsic = mw[name]
  table.insert(OPERATIONS, {name .. "(z)", function(z) return intrinsic(z) end})
end

-- For each type: its rounding error, and the exponents of ten of its largest and least numbers.
local TYPES = {c64 = {2 ^ -24, 38, -37}, c128 = {2 ^ -53, 308, -307}}

local function operands(dtype)
  local _, high, low = table.unpack(TYPES[dtype])
  local parts = {0.0, -0.0, 1, -1, 1e-4, 0.3, -2.5, -high * math.log(10) - 0.7, 10.0 ^ high,
    10.0 ^ low}
  local others = {complex(1, 1), complex(0.5, 0), complex(-3, 0), complex(-0.25, 1.75)}
  local z, w = {}, {}
  for _, re in ipairs(parts) do
    for _, im in ipairs(parts) do
      for _, other in ipairs(others) do z[#z + 1], w[#w + 1] = complex(re, im), other end
    end
  end
  return mw.buffer(dtype, z), mw.buffer(dtype, w)
end

local references = {}

-- NumPy's results in long doubles, whose range is so wide that nothing overflows on the way.
local function reference(dtype, z, w)
  if references[dtype] then return references[dtype] end
  local texts = {}
  for n, operation in ipairs(OPERATIONS) do texts[n] = operation[1] end
  local results = support.temp_file("results", "")
  support.succeeds(require("support.shell").exec {support.need_numpy(), "-W", "ignore", "-c", ([[
from numpy import *
z, w = fromfile(%q, "c%d").astype(clongdouble).reshape(2, -1)
array([%s]).astype(complex128).tofile(%q)]]):format(support.temp_file("in", z:bytes() .. w:bytes()),
    z.strides[1], table.concat(texts, ", "), results)})
  local file <close> = assert(io.open(results, "rb"))
  references[dtype] = mw.from_bytes("c128", file:read "a"):reshape(#OPERATIONS, -1):totable()
  return references[dtype]
end

local function size_of(z) return math.max(math.abs(z.re), math.abs(z.im)) end

-- Results that the type cannot hold are passed over, and counted.
local function expect(dtype, z, w, got)
  local error_unit, high, low = table.unpack(TYPES[dtype])
  local wanted, inputs, others, judged = reference(dtype, z, w), z:totable(), w:totable(), 0
  for n, operation in ipairs(OPERATIONS) do
    for i, want in ipairs(wanted[n]) do
      local size, result = size_of(want), mw.c128(got[n][i])
      if want.re == want.re and want.im == want.im and size <= 10.0 ^ high * 1.5 then
        local allowed = 16 * (operation[3] or 1) * error_unit * size + 10.0 ^ low
        local miss = result - want
        if not (math.abs(miss.re) <= allowed and math.abs(miss.im) <= allowed) then
          error(("%s of %s and %s is %s, not %s"):format(operation[1], inputs[i], others[i], result,
            want))
        end
        judged = judged + 1
      end
    end
  end
  assert.is_true(judged > 0.85 * #OPERATIONS * #z, judged)
end

describe("complex values", function()
  it("have NumPy's results on the host", function()
    local z, w = operands "c128"
    local got, others = {}, w:totable()
    for n, operation in ipairs(OPERATIONS) do
      got[n] = z:totable()
      for i, value in ipairs(got[n]) do got[n][i] = operation[2](value, others[i]) end
    end
    expect("c128", z, w, got)
  end)

  it("are exact in small whole powers, and keep infinities where they can", function()
    local i, huge = complex(0, 1), math.huge
    assert.are.same({complex(1), i, complex(-1), -i, complex(-4), complex(0)},
      {i ^ 0, i ^ 1, i ^ 2, i ^ -1, (1 + i) ^ 4.0, complex(0) ^ 0.5})
    assert.are.same({huge, complex(0, huge), complex(huge, 0), complex(huge, -huge)},
      {complex(0 / 0, huge):abs(), mw.sqrt(complex(-huge)), mw.exp(complex(huge)),
        complex(1, -1) / complex(0)})
  end)

  it("print, compare, and refuse other operands", function()
    assert.are.equal("complex(1.0, -0.5)", tostring(complex(1, -0.5)))
    assert.is_true(complex(2) == complex(2.0, 0) and complex(2) ~= complex(2, 1))
    assert.is_false(complex(1, 2) == mw.vec2(1, 2))
    support.raises(function() return complex(1) + {} end, "complex_spec.lua:", "combines with")
    support.raises(function() return complex(1):abs(2) end, "as in z:abs()")
    support.raises(function() return mw.floor(complex(1)) end, "not a complex value")
    support.raises(function() return complex(1, "2") end, "argument 2 of complex")
  end)

  it("leave an operation with a buffer to the buffer", function()
    assert.are.same({complex(-1, 1), complex(-2, 1)},
      (complex(0, 1) - mw.buffer("f32", {1, 2})):totable())
  end)

  support.each_device(function()
    for dtype in pairs(TYPES) do
      it("of " .. dtype .. " have NumPy's results in a kernel", function()
        local z, w = operands(dtype)
        local out = mw.zeros(dtype, #OPERATIONS, #z)
        local kernel = mw.kernel(function()
          local i = mw.global_x()
          if i >= #z then return end
          for n = mw.unroll(1), #OPERATIONS do out[n - 1][i] = OPERATIONS[n][2](z[i], w[i]) end
        end)
        kernel:launch {cover = #z, block = 1} -- so large a kernel compiles slowly in lockstep
        expect(dtype, z, w, out:totable())
        assert.are.equal(dtype == "c128", kernel:source():find 'extern "C".*double' ~= nil)
      end)
    end

    it("pass through loops and branches, and any object's method stands in for maths", function()
      local class = {__index = {sqrt = function(self) return self.root end}}
      local function orbit(c, turns)
        local z = complex(0)
        for turn = 1, turns do
          z = turn == 2 and c or z ^ turns + complex(1, turn > 1 and 2 or nil)
        end
        return z + mw.sqrt(setmetatable({root = turns}, class))
      end
      local out, shift = mw.buffer("c64", {complex(1, -2)}), complex(0, 0.5)
      mw.kernel(function(turns) out[0] = orbit(out[0], turns) + shift end)
        :launch({grid = 1, block = 1}, 3)
      assert.are.same({complex(-7, 4.5), complex(-7, 4)}, {out[0], orbit(complex(1, -2), 3)})
    end)
  end)
end)
