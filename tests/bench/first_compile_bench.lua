-- The time that the first use of a kernel takes to compile it.
local mw = require "moonwarp"
local bench = require "bench.harness"
local cases = require "bench.cases"
local kernels = require "bench.kernels"
local native = require "bench.native"

local serial = 0

-- A name that the cache has not seen.
local function fresh_name()
  serial = serial + 1
  return "kernel" .. serial
end

-- --no-cache keeps NVRTC from reusing results through a driver; we pass it too.
local function first_compile_row(kernel)
  local config, args = kernel.setup(kernel.sizes.quick)
  local source = cases.twin_source(kernel)
  local no_cache = pcall(native.nvrtc, source, "-arch=sm_90", "--no-cache") and {"--no-cache"} or {}
  local ours, theirs = bench.time({
    function()
      mw.kernel(kernel.fn, {name = fresh_name()}):cubin("sm_90", config, table.unpack(args))
    end,
    function() native.nvrtc(source, "-arch=sm_90", table.unpack(no_cache)) end,
  }, 9)
  bench.row {name = kernel.name, ours = ours, theirs = theirs, unit = "s", at_most = 1.2}
end

bench.section("First compile to an sm_90 cubin", "Lua, cold cache", "NVRTC alone on the twin")
if bench.has_nvrtc() then
  for _, kernel in ipairs(kernels) do first_compile_row(kernel) end
else
  bench.not_measured({name = "every kernel", at_most = 1.2}, "NVRTC is not installed")
end
