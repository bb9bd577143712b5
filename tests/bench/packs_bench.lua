-- Kernels on `cpu` from a pack, against those compiled on the spot.
local mw = require "moonwarp"
local bench = require "bench.harness"

mw.use("cpu")
require "bench.packs_kernels".compare(require "bench.packs".levels(), bench.row)
