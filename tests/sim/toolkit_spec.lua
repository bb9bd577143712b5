-- Kernels built on the toolkit's headers give their results and no finding.
local findings = require "sim.findings"
local mw = require "moonwarp"
local support = require "support"

local cases = {
  {"grid_rotate", {grid = 4, block = 64, cooperative = true}, {195, 196, 197}},
  {"tiles", {grid = 1, block = 128}, {2016000, 2016001, 2016003}},
  {"coalesced", {grid = 1, block = 32}, {30, 130, 230}},
  {"cluster_ring", {grid = 4, block = 64, cluster = 4}, {64, 65, 66}},
  {"block_reduce", {grid = 1, block = 100}, {4950, 820}},
  {"block_scan", {grid = 1, block = 128}, {127 * 127, 126 * 126}},
  {"block_sort", {grid = 1, block = 64}, {-100, -99, -98, -97, -96, -95}},
  {"block_histogram", {grid = 1, block = 64}, {30, 29, 29, 8, 8, 8, 8, 8}},
  {"warp_primitives", {grid = 1, block = 32}, {496, 21}},
  {"atomic_refs", {grid = 2, block = 32}, {1, 9}},
  {"halves", {grid = 1, block = 1}, {6, -25, 120, 764, 0x4400, 0x38004200}},
}

describe("the toolkit's libraries", function()
  support.each_device({"sim", "cuda"}, function()
    local module
    for _, case in ipairs(cases) do
      local name, config, expected = table.unpack(case)
      it("run " .. name, function()
        module = module or mw.module_file "tests/sim/toolkit.cu"
        local input, out, empty = findings.buffers()
        module:kernel(name):launch(config, input, out, empty)
        assert.are.same(expected, out:slice(0, #expected):totable())
        findings.assert_none()
      end)
    end
  end)
end)
