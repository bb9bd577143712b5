-- Compiles a product to a cubin for sm_90, then another of half the depth, and prints the seconds
-- of each. It is the counterpart of compile_twin.py.
local mw = require "moonwarp"
local gemm = require "bench.tiles.gemm"

local m = mw.empty("bf16", 256, 256)
for _, depth in ipairs {64, 32} do
  local start = mw.clock()
  local kernel, config = gemm(m, 128, 128, depth, 4)
  assert(#kernel:cubin("sm_90", config, m, m, m) > 0)
  print("seconds " .. mw.clock() - start)
end
