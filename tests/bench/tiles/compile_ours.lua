-- Compiles the kernel that is named to a cubin for sm_90, for bf16 and then for f16, and prints the
-- seconds of each. It is the counterpart of compile_twin.py.
local mw = require "moonwarp"
local launches = require "bench.launches"

local SHAPES = {short = {256, 256}, matmul = {256, 256}, attention = {2, 256, 128}}

local calls = {}

function calls.short(out, a, b)
  local kernel, config = require "bench.tiles.gemm"(out, 128, 128, 64)
  kernel:launch(config, out, a, b)
end

function calls.matmul(out, a, b) require "moonwarp.kernels".matmul(a, b, {out = out}) end

function calls.attention(out, q, k, v)
  require "moonwarp.kernels".attention(q, k, v, {causal = true, out = out})
end

-- The library chooses its tiles for sim as for an H100. Nothing is launched.
mw.use("sim")
for _, dtype in ipairs {"bf16", "f16"} do
  local buffers, cubins = {}, 0
  for i = 1, 4 do buffers[i] = mw.empty(dtype, SHAPES[arg[1]]) end
  local start = mw.clock()
  launches(function() calls[arg[1]](table.unpack(buffers)) end, function(kernel, ...)
    assert(#kernel:cubin("sm_90", ...) > 0)
    cubins = cubins + 1
    return "skip"
  end)
  assert(cubins == 1, "one kernel was expected")
  print("seconds " .. mw.clock() - start)
end
