-- The inline maths functions of `cpu`, over their whole domains. every_f32.lua leaves no input out.
local functions = require "cpu.maths"
local mw = require "moonwarp"
local support = require "support"

local INF = math.huge

-- The bits after the point, and the least exponent of a normal number.
local FORMATS = {f32 = {23, -126}, f64 = {52, -1022}}

-- Among them are the f32 nearest to a multiple of pi / 2, and where the code changes method.
local EDGES = {0.0, 1, 2, 3, 0.5, 2.5, INF, 0 / 0, 0x1p-149, 0x1p-1074, 0x1.fffffep127,
  0x1.fffffffffffffp1023, 0x1.f37c8ap95, math.pi, 0x1p50, 0x1p52, 0x1p76, 0x1p84, 0x1p102,
  0.625, 1.25, 88.72, 88.73, 89.41, 89.42, 103.9, 104, 709.78, 745.1}

local function operands_of(dtype)
  local xs, ys, random = {}, {}, math.random
  local function add(x, y) xs[#xs + 1], ys[#ys + 1] = mw[dtype](x), mw[dtype](y) end
  local function any() return (dtype == "f32" and mw.bits_float or mw.bits_float64)(random(0)) end
  local function usual() return (random() - 0.5) * 2 ^ random(-4, 8) end
  math.randomseed(1)
  for _, x in ipairs(EDGES) do
    for n = 1, 12 do
      for signs = 0, 3 do add(signs & 1 == 0 and x or -x, signs < 2 and EDGES[n] or -EDGES[n]) end
    end
  end
  for _ = 1, 1500 do
    add(any(), any())
    add(usual(), usual())
    add(2 ^ (random() * 40) // 1 * math.pi / 2, usual())
  end
  return xs, ys
end

-- Infinite if a NaN, an infinity or a sign is wrong.
local function ulps(dtype, got, wanted)
  if got ~= got or wanted ~= wanted then return got ~= got and wanted ~= wanted and 0 or INF end
  if mw.float_bits64(got) ~ mw.float_bits64(wanted) < 0 then return INF end
  if math.abs(got) == INF then return got == mw[dtype](wanted) and 0 or INF end
  local digits, least = table.unpack(FORMATS[dtype])
  local exponent = math.max((mw.float_bits64(wanted) >> 52 & 0x7ff) - 1023, least)
  return math.abs(got - wanted) / 2.0 ^ (exponent - digits)
end

local function apply(row, x, y)
  if row.takes_two then return row[2](x, y) end
  return row[2](x)
end

describe("the maths of cpu", function()
  for _, dtype in ipairs {"f32", "f64"} do
    local rows = {}
    for _, row in ipairs(functions) do rows[#rows + 1] = row[dtype] and row or nil end
    local xs, ys = operands_of(dtype)
    local kernel = mw.kernel(function(x, y, results)
      local i = mw.global_x()
      if i >= #x then return end
      for n, row in ipairs(rows) do results[n - 1][i] = apply(row, x[i], y[i]) end
    end)

    local function results_in(block)
      local results = mw.zeros(dtype, #rows, #xs)
      kernel:launch({cover = #xs, block = block}, mw.buffer(dtype, xs), mw.buffer(dtype, ys),
        results)
      return results:totable()
    end

    it("is within its bounds in " .. dtype, function()
      local wrong = {}
      for n, results in ipairs(results_in(256)) do
        for i, got in ipairs(results) do
          local wanted = apply(rows[n], xs[i], ys[i])
          if ulps(dtype, got, wanted) > rows[n][dtype] and #wrong < 10 then
            wrong[#wrong + 1] = ("%s of %a, %a gives %a, not %a"):format(rows[n][1], xs[i], ys[i],
              got, wanted)
          end
        end
      end
      assert.are.same({}, wrong)
    end)

    it("gives a thread in a vector what it gives one alone, in " .. dtype, function()
      local alone = results_in(1)
      for n, results in ipairs(results_in(256)) do
        for i, got in ipairs(results) do
          if ulps(dtype, got, alone[n][i]) > 0 then
            error(("%s of %a gives %a and %a"):format(rows[n][1], xs[i], got, alone[n][i]))
          end
        end
      end
    end)
  end

  -- The C library's can be 8 ulps out here. This value was worked out to 400 digits.
  it("has the cosine of the f64 that is nearest to a multiple of pi / 2", function()
    support.skip_unless(support.read("/proc/cpuinfo"):find(" fma "), "the processor cannot fuse")
    local x = mw.buffer("f64", {0x1.6ac5b262ca1ffp849})
    mw.kernel(function() x[0] = mw.cos(x[0]) end):launch {grid = 1, block = 1}
    assert.are.equal(-0x1.14ae72e6ba22fp-61, x[0])
  end)

  it("is in a kernel's C only as far as the kernel uses it", function()
    local source = mw.kernel(function(x) x[0] = mw.tanh(x[0]) end)
      :c_source({grid = 1, block = 1}, mw.zeros("f32", 1))
    support.contains(source, "float tanhf(")
    for _, unused in ipairs {"sinf", "logf", "powf", "mw_pair"} do
      assert.is_nil(source:find(unused, 1, true), unused)
    end
  end)
end)
