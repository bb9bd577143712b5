-- Runs tests/bench/NAME_bench.lua for each NAME given, or for all, each in a process of its own.
-- Usage, from the root: moonwarp tests/bench/run.lua [--quick] [NAME...]
package.path = "tests/?.lua;" .. package.path
local shell = require "support.shell"

local first = 0
while arg[first - 1] do first = first - 1 end
local moonwarp = shell.lines("realpath \"$(command -v " .. shell.quote(arg[first]) .. ")\"")[1]
local build = moonwarp:match("(.*)/")

local quick, files = false, {}
for _, word in ipairs(arg) do
  local path = "tests/bench/" .. word .. "_bench.lua"
  if word == "--quick" then
    quick = true
  elseif shell.exists(path) then
    files[#files + 1] = path
  else
    io.stderr:write(("there is no benchmark '%s' (%s)\n"):format(word, path))
    os.exit(2)
  end
end
if #files == 0 then files = shell.lines("ls tests/bench/*_bench.lua") end

local model = (shell.read("/proc/cpuinfo") or ""):match("model name%s*: ([^\n]*)") or "unknown"
print(("Host: %s, %s cores"):format(model, shell.lines("nproc")[1]))

local failed, outcomes, start = {}, {met = 0, missed = 0, ["not measured"] = 0}, os.time()
for _, path in ipairs(files) do
  local scratch = shell.lines("mktemp -d")[1]
  io.stdout:flush()
  local ok = os.execute(shell.command({moonwarp, path}, {
    LUA_PATH = "tests/?.lua;;",
    LUA_CPATH = build .. "/tests/?.so;;",
    LUA_PATH_5_4 = false,
    LUA_CPATH_5_4 = false,
    MOONWARP_CACHE = scratch .. "/cache",
    MOONWARP_BENCH_BUILD = build,
    MOONWARP_BENCH_SCRATCH = scratch,
    MOONWARP_BENCH_QUICK = quick and "1",
  }))
  for outcome in (shell.read(scratch .. "/outcomes") or ""):gmatch("[^\n]+") do
    outcomes[outcome] = outcomes[outcome] + 1
  end
  os.execute("rm -rf " .. shell.quote(scratch))
  if not ok then failed[#failed + 1] = path end
end

print(("\nrows: %d met, %d missed, %d not measured, in %d s"):format(outcomes.met, outcomes.missed,
  outcomes["not measured"], os.time() - start))
if #failed > 0 then
  io.stderr:write("failed: ", table.concat(failed, ", "), "\n")
  os.exit(1)
end
