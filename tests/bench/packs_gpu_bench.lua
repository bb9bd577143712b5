-- Kernels on a GPU from a pack, against those compiled on the spot.
local mw = require "moonwarp"
local bench = require "bench.harness"

local print_row = bench.use_gpu("Kernels on a GPU, from a pack")
if print_row then require "bench.packs_kernels".compare({mw.device().arch}, print_row) end
