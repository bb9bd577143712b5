-- What scans and reductions over a width execute, beside the CUDA C++ that one would write.
local mw = require "moonwarp"
local support = require "support"

-- It takes for granted what mw.block_scan finds out: one axis, whole warps, and nobody missing.
local TWIN = [[
extern "C" __global__ void scan(float *x) {
  __shared__ float totals[32];
  const unsigned t = threadIdx.x, lane = t % 32, warp = t / 32;
  float v = x[t];
  for (int d = 1; d < 32; d *= 2) {
    const float below = __shfl_up_sync(~0u, v, d);
    if (lane >= d) v += below;
  }
  __syncthreads();
  if (lane == 31) totals[warp] = v;
  __syncthreads();
  for (unsigned i = 0; i < warp; i++) v += totals[i];
  x[t] = v;
}
]]

describe("a block's scan", function()
  support.each_device({"sim"}, function()
    local function executed(kernel)
      local x = mw.zeros("f32", 256)
      x:fill(1)
      mw.sync()
      mw.counters(true)
      kernel:launch({grid = 1, block = 256}, x)
      local count = 0
      for _, line in ipairs(mw.counters()) do count = count + line.instructions end
      return count, x[255]
    end

    it("executes nothing for the results that are not used", function()
      local first, inclusive = executed(mw.kernel(function(x)
        x[mw.thread_idx_x()] = mw.block_scan(x[mw.thread_idx_x()])
      end, {checks = false}))
      local all, sum = executed(mw.kernel(function(x)
        local a, b, c = mw.block_scan(x[mw.thread_idx_x()])
        x[mw.thread_idx_x()] = a + b + c
      end, {checks = false}))
      local by_hand = executed(mw.module(TWIN):kernel "scan")
      assert.are.same({256, 767}, {inclusive, sum})
      assert.is_true(first < 0.8 * all, first / all)
      assert.is_true(first < 1.5 * by_hand, first / by_hand)
    end)

    it("of flags shuffles 32 bits, though its result is used whole", function()
      local source = mw.kernel(function(x) x[0] = mw.block_scan(x[1] > 0 and 1 or 0) end)
        :source(mw.zeros("i64", 2))
      support.contains(source, "mw_totals<int> scan")
    end)
  end)
end)
