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

    it("gives Lua's results in random programs", function()
      local result = support.run({"tests/optimiser/halves_random.lua", "1", "4"},
        {env = {MOONWARP_IR = "verify"}})
      assert.are.equal("4 programs agree\n", support.succeeds(result))
    end)
  end)

  -- Each gets buffers of 64 halves and a thread's number, of 16. `shift` is 1, but is not known.
  local NEIGHBOURS = {
    function(out, x, i)
      out[2 * i] = x[2 * i] * x[2 * i + 32]
      out[2 * i + 1] = x[2 * i + 1] * x[2 * i + 33]
    end,
    function(out, x, i) out[4 * i + 3], out[4 * i + 2] = x[4 * i + 1], -x[4 * i] end,
    function(out, x, i) out[2 * i + 1], out[2 * i + 2] = x[2 * i + 1], x[2 * i + 2] end,
    function(out, x, i) out[3 * i], out[3 * i + 1] = x[3 * i], x[3 * i + 1] end,
    function(out, x, i)
      out[2 * i + 1] = out[2 * i] + x[i]
      out[2 * i] = out[2 * i + 1] * 3
    end,
    function(out, x, i, shift)
      out[4 * i] = x[i]
      out[4 * i + 1] = out[4 * i + (shift & 1 ~ 1)] * 2
    end,
    function(out, x, i)
      local s = mw.shared("f16", 32)
      s[2 * i], s[2 * i + 1] = x[i], x[i + 16]
      mw.sync_threads()
      out[2 * i], out[2 * i + 1] = s[30 - 2 * i] - 1, s[31 - 2 * i] - 1
    end,
  }

  local function on_neighbours(fns, options)
    return mw.kernel(function(x, shift, ...)
      for f = mw.unroll(1), #fns do fns[f]((select(f, ...)), x, mw.thread_idx_x() & 15, shift) end
    end, options)
  end

  support.each_device({"sim"}, function()
    it("gives Lua's results for neighbours, aligned or not", function()
      local kernel = on_neighbours(NEIGHBOURS, {checks = false})
      local function run(device, first)
        mw.use(device)
        local outs = {}
        for f in ipairs(NEIGHBOURS) do outs[f] = mw.ones("f16", 65):slice(first, 64) end
        local values = {}
        for i = 1, 65 do values[i] = i / 7 end
        local x = mw.buffer("f16", values):slice(first, 64)
        kernel:launch({grid = 1, block = 16}, x, 1, table.unpack(outs))
        for f, out in ipairs(outs) do outs[f] = out:totable() end
        return outs
      end
      for first = 0, 1 do assert.are.same(run("lua", first), run("sim", first)) end
    end)

    it("stores the first of two neighbours though the second faults", function()
      local x = mw.zeros("f16", 3)
      local kernel = mw.kernel(function(v, i)
        v[2 * i] = 1
        v[2 * i + 1] = 2
      end)
      support.raises(function()
        kernel:launch({grid = 1, block = 1}, x, mw.param(1))
        mw.sync()
      end, "index 3")
      assert.are.same({0, 0, 1}, x:totable())
    end)
  end)

  it("is packed for neighbours in aligned buffers", function()
    local kernel, x = on_neighbours {NEIGHBOURS[1]}, mw.zeros("f16", 65)
    local function instructions(out)
      return float_instructions(kernel, "compute_80", {grid = 1, block = 16}, x, 1, out)
    end
    assert.are.same({["mul.rn.f16x2"] = 1}, instructions(mw.zeros("f16", 64)))
    assert.is_nil(instructions(mw.zeros("f16", 65):slice(1))["mul.rn.f16x2"])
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
