-- The time and memory of a whole process on `cpu`: a small script with a warm cache, and a large
-- one without.
local bench = require "bench.harness"
local native = require "bench.native"

local peak_path = bench.scratch .. "/peak"

-- The script notes its own peak, since the kernel's count for a child starts from its parent's.
local script = bench.shell.write(bench.scratch .. "/small.lua", [[
local mw = require "moonwarp"
local saxpy = mw.kernel(function(a, x, y)
  local i = mw.global_x()
  if i < #y then y[i] = a * x[i] + y[i] end
end)
local x, y = mw.buffer("f32", {1, 2, 3}), mw.zeros("f32", 3)
saxpy:launch({cover = #y}, 2.5, x, y)
assert(y[2] == 7.5)
if arg[1] then
  local peak = io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)")
  io.open(arg[1], "w"):write(peak):close()
end
]])

local ours, empty = bench.time({
  function() native.spawn(bench.moonwarp, "--device=cpu", script) end,
  function() native.spawn(bench.moonwarp, "-e", "") end,
}, 41)
native.spawn(bench.moonwarp, "--device=cpu", script, peak_path)

bench.section("A small script on cpu, with a warm cache", "Whole process", "Budget")
bench.row {name = "time", ours = ours, theirs = 0.015, unit = "s", at_most = 1,
  note = ("an empty script takes %.2g ms"):format(empty * 1e3)}
bench.row {name = "peak memory", ours = tonumber(bench.shell.read(peak_path)) / 1024, theirs = 20,
  unit = "MiB", at_most = 1}

local function first_run()
  local run = bench.shell.exec({bench.moonwarp, "--device=cpu", "scripts/mpm.lua",
    bench.scratch .. "/mpm.png", "8", "2"}, {env = {MOONWARP_CACHE_MB = "0"}})
  assert(run.status == 0, run.output)
end

bench.section("A first run on cpu, with nothing cached", "Whole process", "Budget")
local compiling = {name = "scripts/mpm.lua, which has eight kernels", theirs = 2, unit = "s",
  at_most = 1}
if bench.quick then return bench.not_measured(compiling, "it has no small size") end
compiling.ours = bench.time({first_run}, 3)
bench.row(compiling)
