-- The kernel library. Each algorithm is in the file of its name, and docs/library.md is the manual.
local norm = require "moonwarp.kernels.norm"
local random = require "moonwarp.kernels.random"

local K = require("moonwarp.gate").all("K.", {
  map = require "moonwarp.kernels.map",
  reduce = require "moonwarp.kernels.reduce",
  sum = require "moonwarp.kernels.sum",
  scan = require("moonwarp.kernels.scan").scan,
  sort = require "moonwarp.kernels.sort",
  histogram = require "moonwarp.kernels.histogram",
  transpose = require "moonwarp.kernels.transpose",
  matmul = require("moonwarp.kernels.matmul").matmul,
  attention = require("moonwarp.kernels.attention").attention,
  softmax = require "moonwarp.kernels.softmax",
  layer_norm = norm.layer_norm,
  rms_norm = norm.rms_norm,
  random = random.random,
})

-- Kernels call these too, so they stay plain Lua.
K.generator, K.philox = random.generator, random.philox

return K
