-- mw.exp2 and mw.log2, on the host, in kernels and on buffers.
local mw = require "moonwarp"
local support = require "support"

local INF, NAN, LN2 = math.huge, 0 / 0, math.log(2)

-- The exponents of each type's least and greatest powers of two, and its relative precision.
local TYPES = {f32 = {-149, 127, 0x1p-23}, f64 = {-1074, 1023, 0x1p-52}}

-- An operand, its exp2 and its log2.
local SPECIAL = {{0, 1, -INF}, {-0.0, 1, -INF}, {-1, 0.5, NAN}, {INF, INF, INF}, {-INF, 0, NAN},
  {NAN, NAN, NAN}, {2048, INF, 11}, {-2000, 0, NAN}}

local function assert_near(want, got, error)
  local agree = want == got or want ~= want and got ~= got or math.abs(got - want) <= error
  assert(agree, ("%.17g is not %.17g"):format(got, want))
end

describe("exp2 and log2", function()
  it("are exact at powers of two on the host", function()
    for k = -1074, 1023 do assert.are.same({2.0 ^ k, k}, {mw.exp2(k), mw.log2(2.0 ^ k)}) end
    assert.are.equal("float", math.type(mw.log2(8)))
  end)

  it("leave a variable called exp2 its name, which keys tuning results", function()
    local source = mw.kernel(function(x)
      local exp2 = x[0]
      x[1] = exp2 * exp2
    end):source(mw.zeros("f32", 2))
    support.contains(source, "float exp2 = ")
  end)

  -- The simulator's lg2.approx is exact at powers of two, and an H100's is not.
  it("are exact with fast_math, though lg2.approx errs as far as the PTX manual allows", function()
    support.need_nvrtc()
    local powers, exponents = {}, {}
    for k = -126, 127 do powers[k + 127], exponents[k + 127] = 2.0 ^ k, k end
    local x = mw.buffer("f32", powers)
    local source = mw.kernel(function(a) a[0] = mw.log2(a[0]) end, {fast_math = true}):source(x)
    local probe = mw.module([[
      #define ERROR (threadIdx.x & 1 ? 0x1p-22f : -0x1p-22f)
      #define __log2f(x) (__log2f(x) + fmaxf(fabsf(__log2f(x)), 1) * ERROR)
      ]] .. source .. [[
      __global__ void probe(float *x) { x[threadIdx.x] = mw_fast_log2f(x[threadIdx.x]); }]])
    probe:kernel("probe"):launch({grid = 1, block = #x}, x)
    assert.are.same(exponents, x:totable())
  end)

  support.each_device({cubins = true}, function()
    for _, case in ipairs {{"f32"}, {"f64"}, {"f32", fast_math = true}} do
      local dtype, fast = case[1], case.fast_math
      local least, greatest, precision = table.unpack(TYPES[dtype])
      local kernel = mw.kernel(function(x, out)
        local i = mw.global_x()
        if i >= #x then return end
        local exp2 = mw.exp2(x[i]) -- a name that generated code must leave free
        out[i][0], out[i][1] = exp2, mw.log2(x[i])
      end, {fast_math = fast})

      it("are exact at powers of two and close between, in " .. dtype
        .. (fast and " with fast_math" or ""), function()
        local rows = table.move(SPECIAL, 1, #SPECIAL, 1, {})
        for k = fast and -126 or least, greatest do
          table.insert(rows, {k, 2.0 ^ k})
          table.insert(rows, {2.0 ^ k, nil, k})
        end
        local exact = #rows
        for n = 1, 400 do
          local x = mw[dtype](n % 2 == 0 and (n - 200) * 0.5137 or 0.5 + n / 311)
          table.insert(rows, {x, 2 ^ x, math.log(x, 2)})
        end
        local operands, out = {}, mw.zeros(dtype, #rows, 2)
        for n, row in ipairs(rows) do operands[n] = row[1] end
        kernel:launch({cover = #rows}, mw.buffer(dtype, operands), out)
        for n, got in ipairs(out:totable()) do
          for k = 1, 2 do
            local want = rows[n][k + 1]
            local scale = want and math.max(math.abs(want), fast and k == 2 and 1 or 0)
            if want then assert_near(want, got[k], n > exact and 2 * precision * scale or 0) end
          end
        end
      end)
    end

    it("take buffers, and complex values", function()
      assert.are.same({2, 4, 128}, mw.exp2(mw.log2(mw.buffer("i16", {1, 2, 64})) + 1):totable())
      local z = mw.buffer("c128", {mw.complex(3, math.pi / 2 / LN2), mw.complex(-4, -0.0), 0})
      mw.kernel(function()
        z[0], z[1], z[2] = mw.exp2(z[0]), mw.log2(z[1]), mw.log2(mw.complex(3, 4) + z[2])
      end):launch {grid = 1, block = 1}
      local want = {mw.complex(0, 8), mw.complex(2, -math.pi / LN2), mw.log(mw.complex(3, 4)) / LN2}
      for n, got in ipairs(z:totable()) do assert_near(0, mw.abs(got - want[n]), 1e-14) end
      assert.are.same({mw.complex(1024), mw.complex(10)},
        {mw.exp2(mw.complex(10)), mw.log2(mw.complex(1024))})
    end)
  end)
end)
