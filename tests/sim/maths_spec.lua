-- CUDA's maths library, which arrives as PTX, agrees with the host's.
local findings = require "sim.findings"
local mw = require "moonwarp"
local support = require "support"

local function tanh(x) return 1 - 2 / (math.exp(2 * x) + 1) end

local functions = {
  {"sin(x)", math.sin},
  {"cos(x * 1024 * 1024 * 1024 * 1024)", function(x) return math.cos(x * 2^40) end},
  {"tan(x)", math.tan}, {"exp(x)", math.exp}, {"log(x)", math.log}, {"sqrt(x)", math.sqrt},
  {"atan(x)", math.atan}, {"tanh(x)", tanh}, {"round(x)", function(x) return (x + 0.5) // 1 end},
  {"asin(x / 16)", function(x) return math.asin(x / 16) end},
  {"pow(x, -x / 4)", function(x) return x ^ (-x / 4) end},
  {"cbrt(x)", function(x) return x ^ (1 / 3) end},
  {"fmod(1024 * x, x + 1)", function(x) return math.fmod(1024 * x, x + 1) end},
  {"hypot(x, 2 * x)", function(x) return x * math.sqrt(5) end},
  {"erf(x) + erfc(x)", function() return 1 end},
  {"tgamma(x + 1) / tgamma(x)", function(x) return x end},
}

describe("the maths library", function()
  support.each_device({"sim", "cuda"}, function()
    for _, format in ipairs {{"float", "f32", 2e-6}, {"double", "f64", 4e-15}} do
      local c_type, dtype, tolerance = table.unpack(format)
      it("is accurate in " .. c_type, function()
        local source = {("__global__ void run(%s *out) { %s x = (threadIdx.x + 1) / 8.0;"):format(
          c_type, c_type)}
        for i, entry in ipairs(functions) do
          source[i + 1] = ("out[%d + threadIdx.x] = %s;"):format(96 * (i - 1), entry[1])
        end
        local out = mw.empty(dtype, #functions, 96)
        local kernel = mw.module(table.concat(source, "\n") .. "}"):kernel("run")
        kernel:launch({grid = 1, block = 96}, out)
        for i, row in ipairs(out:totable()) do
          for j, value in ipairs(row) do
            local expected = functions[i][2](j / 8)
            assert.is_near(expected, value, tolerance * math.abs(expected), functions[i][1])
          end
        end
        findings.assert_none()
      end)
    end
  end)
end)
