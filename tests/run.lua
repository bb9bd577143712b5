-- Runs the specs and C tests, a process each and several at once, and prints the totals.
--   moonwarp tests/run.lua [--devices cpu,sim] [--filter PATTERN] [--jobs N] [file or folder...]
package.path = "tests/?.lua;" .. package.path
local shell = require "support.shell"
local quote = shell.quote

local SKIP_STATUS, TIME_LIMIT = 77, 900

local root = shell.lines("pwd")[1]
local build = shell.lines("cd " .. quote(arg[-1]:match("^(.*)/")) .. " && pwd")[1]
local moonwarp = build .. "/moonwarp"

local function parse_options()
  local options, i = {}, 1
  while arg[i] do
    local name = arg[i]:match("^%-%-(.*)")
    if name then
      assert(name == "devices" or name == "filter" or name == "jobs", "unknown option " .. arg[i])
      options[name], i = assert(arg[i + 1], arg[i] .. " needs a value"), i + 2
    else
      options[#options + 1], i = quote(arg[i]), i + 1
    end
  end
  return options
end

local function can_use(device, env)
  local script = ("assert(not select(2, require('moonwarp').devices())[%q])"):format(device)
  return shell.exec({moonwarp, shell.write(env.TMPDIR .. "/probe.lua", script)}, {env = env})
    .status == 0
end

-- Every test sees a private home, cache and temporary folder, `cpu` as the default device, and
-- the stand-in driver unless there is a GPU.
local function environment(scratch, options)
  local env = {
    HOME = scratch, TMPDIR = scratch, XDG_CACHE_HOME = false, XDG_STATE_HOME = false,
    LUA_INIT = false, LUA_INIT_5_4 = false,
    MOONWARP_CACHE = os.getenv("MOONWARP_TEST_CACHE") or scratch .. "/cache",
    MOONWARP_DEVICE = "cpu",
    MOONWARP_TEST_ROOT = root, MOONWARP_TEST_BUILD = build,
    MOONWARP_TEST_DEVICES = options.devices,
    MOONWARP_TEST_SANITIZED = shell.read("/proc/self/maps"):find("/lib[at]san") and "1",
  }
  env.MOONWARP_TEST_NVRTC = can_use("sim", env) and "1"
  env.MOONWARP_TEST_GPU = not os.getenv("MOONWARP_DRIVER") and can_use("cuda", env) and "1"
  local standin = build .. "/tests/standin/libcuda.so"
  if not env.MOONWARP_TEST_GPU and shell.exists(standin) then
    env.MOONWARP_DRIVER, env.MOONWARP_CUBLAS = standin, standin
  end
  return env
end

-- These folders have short files that run for long.
local SLOW = {fuzz = true, harden = true, library = true}

-- They and the largest files come first, so that a slow one is not left to run alone at the end.
local function find_tests(options)
  local where = #options > 0 and table.concat(options, " ") or "tests"
  local by_size = shell.lines("find " .. where .. " '(' -name '*_spec.lua' -o -name '*_test.c'" ..
    " ')' -printf '%s %p\\n' | sort -rn | cut -d' ' -f2-")
  local slow, rest = {}, {}
  for _, path in ipairs(by_size) do
    table.insert(SLOW[path:match("([^/]*)/[^/]*$")] and slow or rest, path)
  end
  return table.move(rest, 1, #rest, #slow + 1, slow)
end

-- A shell command that runs one file, leaves its results at `stem`, and prints `index`, its exit
-- status and its milliseconds.
local function job(index, path, stem, options, env)
  local argv = {build .. "/" .. path:gsub("%.c$", "")}
  if path:match("%.lua$") then
    argv = {moonwarp, "tests/support/spec.lua", "-o", "tests/support/report.lua",
      "--no-auto-insulate", path, options.filter and "--filter=" .. options.filter}
  end
  env.MOONWARP_TEST_RESULTS = stem .. ".results"
  return ("t=$(date +%%s%%3N); timeout -k 5 %d %s >%s 2>&1 </dev/null; " ..
    "echo %d $? $(($(date +%%s%%3N) - t))"):format(
    TIME_LIMIT, shell.command(argv, env), quote(stem .. ".log"), index)
end

-- The list of {outcome, name, message} for one finished file.
local function outcomes(path, stem, status, log)
  local results, list, at = shell.read(stem .. ".results") or "", {}, 1
  if path:match("%.c$") then
    local outcome = status == 0 and "passed" or status == SKIP_STATUS and "skipped" or "failed"
    return {{outcome, path, status == SKIP_STATUS and log:match("[^\n]*") or "status " .. status}}
  end
  local last, finished = "loading", false
  while at <= #results do
    local outcome, name, message
    outcome, name, message, at = string.unpack("s4s4s4", results, at)
    if outcome == "started" then
      last = name
    elseif outcome == "finished" then
      last, finished = "exit", true
    else
      list[#list + 1] = {outcome, name, message}
    end
  end
  if status ~= 0 or not finished then
    list[#list + 1] = {"failed", last, "the process ended with status " .. status}
  end
  return list
end

local function summary(counts)
  return ("%d passed, %d failed, %d skipped"):format(counts.passed, counts.failed, counts.skipped)
end

local totals, skips, failed_files = {passed = 0, failed = 0, skipped = 0}, {}, {}

local function report(path, stem, status, seconds)
  local log, counts = shell.read(stem .. ".log"), {passed = 0, failed = 0, skipped = 0}
  for _, result in ipairs(outcomes(path, stem, status, log)) do
    local outcome, name, message = table.unpack(result)
    counts[outcome], totals[outcome] = counts[outcome] + 1, totals[outcome] + 1
    if outcome == "skipped" then skips[message] = (skips[message] or 0) + 1 end
    if outcome == "failed" then
      print(("FAILED %s: %s\n    %s"):format(path, name, message:gsub("\n", "\n    ")))
    end
  end
  if counts.failed > 0 then
    failed_files[#failed_files + 1] = path
    if log ~= "" then print(("Output of %s:\n%s"):format(path, log:sub(-20000))) end
  end
  print(("%-48s %6.1f s  %s"):format(path, seconds, summary(counts)))
end

local options = parse_options()
local scratch = shell.lines("mktemp -d")[1]
local function clean_up() os.execute("rm -rf " .. quote(scratch)) end
local _ <close> = setmetatable({}, {__close = clean_up})
local env, tests, jobs = environment(scratch, options), find_tests(options), {}
assert(#tests > 0, "no tests found")
for i, path in ipairs(tests) do jobs[i] = job(i, path, scratch .. "/" .. i, options, env) end

io.stdout:setvbuf("line")
local pool = assert(io.popen(("xargs -0 -n 1 -P %s -a %s sh -c"):format(
  options.jobs and quote(options.jobs) or "$(nproc)",
  quote(shell.write(scratch .. "/jobs", table.concat(jobs, "\0"))))))
for line in pool:lines() do
  local index, status, milliseconds = line:match("^(%d+) (%d+) (%d+)$")
  report(tests[tonumber(index)], scratch .. "/" .. index, tonumber(status), milliseconds / 1000)
end
assert(pool:close())

print()
print("cuda: " .. (env.MOONWARP_TEST_GPU and "a real GPU"
  or env.MOONWARP_DRIVER and "the stand-in driver, no GPU" or "not run"))
for reason, count in pairs(skips) do print(("skipped %d: %s"):format(count, reason)) end
for _, path in ipairs(failed_files) do print("failed: " .. path) end
print(summary(totals))
os.exit(totals.failed == 0 and totals.passed + totals.skipped > 0, true)
