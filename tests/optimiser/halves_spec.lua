-- A GPU computes on two halves at once where no bit changes, and nowhere else.
local mw = require "moonwarp"
local support = require "support"

-- The instructions on floats in a kernel's PTX, with their counts.
local function float_instructions(kernel, arch, ...)
  local counts = {}
  for name in kernel:ptx(arch, ...):gmatch("%f[%w]%l+%.[%w.]*f[13][62][%w.]*") do
    if not name:find("^ld%.") and not name:find("^st%.") and not name:find("^mov%.") then
      counts[name] = (counts[name] or 0) + 1
    end
  end
  return counts
end

local function on_vectors(fn, options)
  return mw.kernel(function(x)
    local a, b, results = {mw.load_vector(x, 0)}, {mw.load_vector(x, 8)}, {}
    for e = mw.unroll(1), 8 do results[e] = fn(a[e], b[e]) end
    mw.store_vector(x, 0, table.unpack(results))
  end, options)
end

describe("arithmetic on halves", function()
  before_each(support.need_nvrtc)

  support.each_device({"sim"}, function()
    for _, case in ipairs {{"f16", 80}, {"bf16", 75}, {"bf16", 80}, {"bf16", 90}} do
      it(("gives Lua's bits for %s on sm_%d"):format(table.unpack(case)), function()
        local result = support.run({"tests/optimiser/halves.lua", case[1], "lua", "112"},
          {env = {MOONWARP_SIM_ARCH = tostring(case[2]), MOONWARP_IR = "verify"}})
        assert.are.equal("15 formulas agree\n", support.succeeds(result))
      end)
    end
  end)

  it("is packed, with no conversion, where each step is rounded", function()
    local kernel = on_vectors(function(a, b) return mw.max(mw.f16(a * b) - 1, -b) end)
    assert.are.same({["mul.rn.f16x2"] = 4, ["sub.rn.f16x2"] = 4, ["neg.f16x2"] = 4,
      ["max.f16x2"] = 4}, float_instructions(kernel, "compute_80", mw.zeros("f16", 16)))
  end)

  it("takes the multiply-add on sm_80, which has nothing else for bf16", function()
    local kernel, x = on_vectors(function(a, b) return a + b end), mw.zeros("bf16", 16)
    assert.are.same({["fma.rn.bf16x2"] = 4}, float_instructions(kernel, "compute_80", x))
    assert.are.same({["add.rn.bf16x2"] = 4}, float_instructions(kernel, "compute_90", x))
  end)

  it("pairs what was computed in f32, and goes on packed", function()
    local kernel = on_vectors(function(a, b) return mw.bf16(a / b) * b end)
    assert.are.same({["div.rn.f32"] = 8, ["cvt.rn.bf16x2.f32"] = 4, ["mul.rn.bf16x2"] = 4},
      float_instructions(kernel, "compute_90", mw.zeros("bf16", 16)))
  end)

  it("keeps a loop's sums packed", function()
    local kernel = mw.kernel(function(x, n)
      local a, b = mw.f16(0), mw.f16(0)
      for i = 0, n do
        local c, d = mw.load_vector(x, 8 * i)
        a, b = mw.f16(a + c), mw.f16(b + d)
      end
      x[0], x[9] = a, b
    end)
    local counts = float_instructions(kernel, "compute_80", mw.zeros("f16", 16), 1)
    assert.is_nil(counts["add.f32"])
    assert.is_number(counts["add.rn.f16x2"])
  end)

  it("leaves bf16 in f32 under fast_math, which flushes its denormals", function()
    local kernel = on_vectors(function(a, b) return a + b end, {fast_math = true})
    assert.are.same({["add.ftz.f32"] = 8, ["cvt.rn.bf16x2.f32"] = 4},
      float_instructions(kernel, "compute_90", mw.zeros("bf16", 16)))
  end)
end)
