-- The activation functions that a config may name, for use in kernels.
local mw = require "moonwarp"

local function gelu_by_tanh(x)
  return 0.5 * x * (1 + mw.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
end

return {
  gelu_new = gelu_by_tanh, gelu_fast = gelu_by_tanh, gelu_pytorch_tanh = gelu_by_tanh,
  gelu = function(x) return 0.5 * x * (1 + mw.erf(x * math.sqrt(0.5))) end,
  relu = function(x) return mw.max(x, 0) end,
}
