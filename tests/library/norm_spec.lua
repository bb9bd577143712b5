-- K.layer_norm and K.rms_norm, against NumPy.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local cases = require "library.cases"
local python = require "files.python"
local shapes = require "library.shapes"
local support = require "support"

-- Every float type holds these elements exactly, apart from those with a large mean.
local MAKE = [[
random = np.random.RandomState(1)

def save(name, shape, mean=0):
    x, weight, bias = (random.randint(-7, 8, s) / 4 for s in (shape, shape[-1], shape[-1]))
    x = x * 4 + mean if mean else x
    centred = x - x.mean(-1, keepdims=True)
    layer = centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    rms = x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.5)
    np.savez(name, x=x, weight=weight, bias=bias, layer=layer * weight + bias, rms=rms * weight,
             bare_layer=layer, shifted=layer + bias, bare_rms=rms)

for width in 1, 16, 17, 64, 65, 256, 257, 700, 1024, 1025, 2049, 8192, 8193, 16500:
    save(f"{width}", (35 if width < 65 else 3 if width < 4000 else 2, width))
save("vector", (5,))
save("batch", (2, 3, 1, 2, 5))
save("large mean", (3, 700), 1e7)
save("large mean, wide", (1, 8200), -1e7)
]]

-- Of the larger of 1 and the result: half a step of the type, and a few of f32's.
local TOLERANCES = {f64 = 1e-13, f32 = 2e-6, f16 = 5e-4, bf16 = 4e-3, e4m3 = 0.07, e5m2 = 0.13}

local folder

local function load(name, dtype, layout)
  folder = folder or python(MAKE)
  local case = mw.load(folder .. name .. ".npz")
  for _, key in ipairs {"x", "weight", "bias"} do
    case[key] = (layout or shapes.dense)(dtype, cases.read(case[key]), case[key].shape)
  end
  return case
end

local function matches(want, got, dtype)
  assert.are.same({dtype, want.shape}, {got.dtype, got.shape})
  want, got = cases.read(want), cases.read(got)
  for i, value in ipairs(want) do
    local is_near = math.abs(got[i] - value) <= TOLERANCES[dtype] * math.max(1, math.abs(value))
    if not is_near then error(("element %d is %s, not %s"):format(i - 1, got[i], value), 2) end
  end
end

local function check_layer(name, dtype, layout)
  local case = load(name, dtype, layout)
  matches(case.layer, K.layer_norm(case.x, case.weight, case.bias), dtype)
end

local function check_rms(name, dtype, layout)
  local case = load(name, dtype, layout)
  matches(case.rms, K.rms_norm(case.x, case.weight, {eps = 0.5}), dtype)
end

describe("the norms", function()
  cases.each_type(cases.FLOATS, {cpu = "f16", sim = "bf16", cuda = ""}, function(dtype, kind)
    it("have NumPy's values", function()
      check_rms("17", dtype)
      if cases.is_thorough(kind) then check_layer("17", dtype) end
    end)
  end)

  cases.each_device({"cpu", "sim", "lua", support.has_gpu and "cuda" or nil}, function(kind)
    it("lose nothing to a large mean", function()
      check_layer("large mean", "f32")
      if kind ~= "lua" then check_layer("large mean, wide", "f32") end
    end)

    it("run in a plan, in place", function()
      local case = load("700", "f32")
      local x = mw.empty("f32", case.x.shape)
      local plan = mw.plan(function()
        assert.is_true(rawequal(x, K.layer_norm(x, case.weight, case.bias, {out = x})))
      end)
      for _ = 1, 2 do
        x:copy(case.x)
        plan:run()
        matches(case.layer, x, "f32")
      end
    end)

    if not cases.is_thorough(kind) then return end

    it("take widths on both sides of each tile's", function()
      local widths = {1, 16, 64, 65, 256, 257}
      if kind ~= "lua" then table.move({1024, 1025, 2049, 8192, 8193, 16500}, 1, 6, 7, widths) end
      for _, width in ipairs(widths) do
        check_layer(width, "f32")
        check_rms(width, "f32")
      end
    end)

    it("take any rank and view", function()
      for _, layout in ipairs {shapes.turned, shapes.spaced, shapes.read_only, shapes.pending} do
        for _, name in ipairs {"vector", "batch", "65"} do check_layer(name, "f32", layout) end
      end
    end)

    it("do without a weight or a bias, and take them in other types", function()
      local case = load("batch", "f32")
      matches(case.bare_layer, K.layer_norm(case.x), "f32")
      matches(case.shifted, K.layer_norm(case.x, nil, case.bias:astype "f16"), "f32")
      matches(case.bare_rms, K.rms_norm(case.x, nil, {eps = 0.5}), "f32")
      local wide = mw.empty("f64", case.x.shape)
      K.layer_norm(case.x:astype "bf16", case.weight:astype "f64", case.bias, {out = wide})
      matches(case.layer, wide, "f64")
    end)

    it("may write over their weight, and over rows that are read in pieces", function()
      local case = load("257", "f32")
      local out = mw.empty("f32", case.x.shape)
      out[0]:copy(case.weight)
      matches(case.layer, K.layer_norm(case.x, out[0], case.bias, {out = out}), "f32")
      matches(case.rms, K.rms_norm(case.x, case.weight, {eps = 0.5, out = case.x}), "f32")
    end)

    it("keep a NaN or an infinity to its row, and make a constant row zeros", function()
      local nan = 0 / 0
      local x = mw.buffer("f32", {{1, nan, 1}, {1e30, 1e30, 1e30}, {math.huge, 0, 0}, {0, 0, 0}})
      cases.same({nan, nan, nan, 0, 0, 0, nan, nan, nan, 0, 0, 0}, K.layer_norm(x))
    end)

    it("take empty buffers", function()
      cases.holds("f16", {0, 3}, {}, K.layer_norm(mw.empty("f16", 0, 3), mw.empty("f32", 3)))
      cases.holds("f32", {2, 0}, {}, K.rms_norm(mw.empty("f32", 2, 0), mw.empty("f32", 0)))
    end)
  end)

  cases.each_device({"lua"}, function()
    it("say which argument is wrong", function()
      local x, row = mw.zeros("f32", 2, 3), mw.zeros("f32", 3)
      for words, call in pairs {
        ["#1 to 'layer_norm' (buffer of floats expected, got i32[3])"] =
          {K.layer_norm, mw.zeros("i32", 3)},
        ["#2 to 'rms_norm' (buffer of floats expected, got c64[3])"] =
          {K.rms_norm, x, mw.zeros("c64", 3)},
        ["#3 to 'layer_norm' (buffer or nil expected, got table)"] = {K.layer_norm, x, row, {}},
        ["#2 to 'layer_norm' (buffer of shape [3] expected, got f32[2][3])"] = {K.layer_norm, x, x},
        ["(buffer of shape [3] expected, got f32[2])"] = {K.layer_norm, x, row, row:slice(1)},
        ["#2 to 'rms_norm' (the buffer is on cpu"] = {K.rms_norm, x, row:to "cpu"},
        ["#3 to 'rms_norm' (table of options expected"] = {K.rms_norm, x, row, row},
        ["'eps' of 'rms_norm' must be a finite number from 0 up, got -1"] =
          {K.rms_norm, x, row, {eps = -1}},
        ['from 0 up, got "1"'] = {K.rms_norm, x, row, {eps = "1"}},
        ["in f32[3]: the shapes differ"] = {K.rms_norm, x, row, {out = row}},
      } do
        support.raises(function() call[1](table.unpack(call, 2)) end, "norm_spec.lua", words)
      end
    end)
  end)
end)
