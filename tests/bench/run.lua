-- Runs tests/bench/NAME_bench.lua for each NAME given, or for all, each in a process of its own.
package.path = "tests/?.lua;" .. package.path
local driver = require "support.driver"
local shell = require "support.shell"

local USAGE = "usage, from the root: moonwarp tests/bench/run.lua [--quick] [--gpu | --standin] " ..
  "[NAME...]"
local options = require "support.options"(USAGE, {quick = "flag", gpu = "flag", standin = "flag"})
local moonwarp = shell.own_command()
local build = moonwarp:match("(.*)/")

local files = {}
for i, name in ipairs(options) do
  files[i] = "tests/bench/" .. name .. "_bench.lua"
  if not shell.exists(files[i]) then
    io.stderr:write(("there is no benchmark '%s' (%s)\n"):format(name, files[i]))
    os.exit(2)
  end
end
if #files == 0 then files = shell.lines("ls tests/bench/*_bench.lua") end

-- A benchmark that needs the stand-in starts it by itself.
local kind, cuda = driver.require(options, build, {MOONWARP_CACHE_MB = "0"})
local model = (shell.read("/proc/cpuinfo") or ""):match("model name%s*: ([^\n]*)") or "unknown"
print(("Host: %s, %s cores\ncuda: %s"):format(model, shell.lines("nproc")[1], cuda))

local failed, start = {}, os.time()
local outcomes = {met = 0, missed = 0, ["not measured"] = 0, failed = 0}
for _, path in ipairs(files) do
  local scratch <close> = shell.scratch()
  io.stdout:flush()
  local ok = os.execute(shell.command({moonwarp, path}, {
    LUA_PATH = "tests/?.lua;;",
    LUA_CPATH = build .. "/tests/?.so;;",
    LUA_PATH_5_4 = false,
    LUA_CPATH_5_4 = false,
    MOONWARP_CACHE = scratch.path .. "/cache",
    MOONWARP_BENCH_BUILD = build,
    MOONWARP_BENCH_SCRATCH = scratch.path,
    MOONWARP_BENCH_QUICK = options.quick and "1" or false,
    MOONWARP_BENCH_GPU = kind == "gpu" and "1",
  }))
  for outcome in (shell.read(scratch.path .. "/outcomes") or ""):gmatch("[^\n]+") do
    outcomes[outcome], ok = outcomes[outcome] + 1, ok and outcome ~= "failed"
  end
  if not ok then failed[#failed + 1] = path end
end

print(("\nrows: %d met, %d missed, %d not measured, %d failed, in %d s"):format(outcomes.met,
  outcomes.missed, outcomes["not measured"], outcomes.failed, os.time() - start))
if #failed > 0 then
  io.stdout:flush()
  io.stderr:write("failed: ", table.concat(failed, ", "), "\n")
  os.exit(1)
end
