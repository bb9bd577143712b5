-- Runs the specs and C tests, a process each and several at once, and prints the totals.
package.path = "tests/?.lua;" .. package.path
local mw = require "moonwarp"
local driver = require "support.driver"
local Job = require "support.job"
local process = require "support.process"
local shell = require "support.shell"

local USAGE = [[
usage: moonwarp tests/run.lua [option...] [file or folder...]
  --gpu, --standin    what `cuda` must be; by default the GPU, if the machine has one
  --devices LIST      only these devices, as in cpu,sim
  --filter PATTERN    only the tests whose names match
  --thorough          the whole of each sweep that is otherwise sampled
  --jobs N            how many processes run at once
  --split N           shares each spec's tests among N processes
  --patience SECONDS  when a test counts as hung (300)
  --seconds SECONDS   when the run ends; what is left then fails
  --logs FOLDER       keeps each file's outcomes and output]]

local root = shell.lines("pwd")[1]
local moonwarp = shell.own_command()
local build = moonwarp:match("(.*)/")

local options = require "support.options"(USAGE, {
  gpu = "flag", standin = "flag", thorough = "flag", devices = "text", filter = "text",
  logs = "text", jobs = "count", split = "count", patience = "count", seconds = "count",
})
local began = mw.clock()
local deadline = began + (options.seconds or math.huge)

local function can_use(device, env)
  local script = ("assert(not select(2, require('moonwarp').devices())[%q])"):format(device)
  return shell.exec({moonwarp, shell.write(env.TMPDIR .. "/probe.lua", script)}, {env = env})
    .status == 0
end

-- Every test sees a private home, cache and temporary folder, and `cpu` as the default device.
-- Every kernel's IR is verified after each pass.
local function environment(scratch)
  local env = {
    HOME = scratch, TMPDIR = scratch, XDG_CACHE_HOME = false, XDG_STATE_HOME = false,
    LUA_INIT = false, LUA_INIT_5_4 = false,
    MOONWARP_CACHE = os.getenv("MOONWARP_TEST_CACHE") or scratch .. "/cache",
    MOONWARP_DEVICE = "cpu", MOONWARP_IR = "verify",
    MOONWARP_TEST_ROOT = root, MOONWARP_TEST_BUILD = build,
    MOONWARP_TEST_DEVICES = options.devices or false,
    MOONWARP_TEST_THOROUGH = options.thorough and "1" or false,
    MOONWARP_TEST_SANITIZED = shell.read("/proc/self/maps"):find("/lib[at]san") and "1",
  }
  local kind, description = driver.require(options, build, env)
  env.MOONWARP_TEST_GPU = kind == "gpu" and "1"
  env.MOONWARP_TEST_NVRTC = can_use("sim", env) and "1"
  env.MOONWARP_TEST_PYTHON = shell.python_with_numpy(env)
  return env, description
end

-- Patterns for the files that run longest. They decide only the order.
local SLOW = {
  "/mpi_spec", "/install_spec", "/property_spec", "/fuzz/", "/harden/", "/library/", "/released/",
  "/behaviour/", "/examples_spec", "/run_spec", "/forms_spec", "/toolkit_spec", "/scripts_spec",
  "/selftest_spec", "/arrays/", "/mpm_spec", "/svd_spec", "/depth_test", "/rows_spec",
  "/gpt2_spec", "/packs/", "/tiles/",
}

-- They come first, and then the largest, so that a slow one is not left to run alone at the end.
local function find_tests()
  local paths, places = shell.test_files(#options > 0 and options or {"tests"}), {}
  for by_size, path in ipairs(paths) do
    local group = 1
    while SLOW[group] and not path:find(SLOW[group]) do group = group + 1 end
    places[path] = group * #paths + by_size
  end
  table.sort(paths, function(a, b) return places[a] < places[b] end)
  return paths
end

local function make_jobs(scratch, env, bell)
  local jobs = {}
  for _, path in ipairs(find_tests()) do
    local argv, shares = {build .. "/" .. path:gsub("%.c$", "")}, 1
    if path:match("%.lua$") then
      argv = {moonwarp, "tests/support/spec.lua", "-o", "tests/support/report.lua",
        "--no-auto-insulate", path, options.filter and "--filter=" .. options.filter}
      shares = options.split or 1
    end
    for share = 1, shares do
      jobs[#jobs + 1] = Job.new {
        path = path, argv = argv, settings = env, share = share, shares = shares,
        stem = scratch .. "/" .. #jobs, bell = bell, patience = options.patience or 300,
      }
    end
  end
  if #jobs == 0 then error("no tests found", 0) end
  return jobs
end

local function summary(counts)
  return ("%d passed, %d failed, %d skipped"):format(counts.passed, counts.failed, counts.skipped)
end

local totals, skips, failed_files = {passed = 0, failed = 0, skipped = 0}, {}, {}
local cpu_seconds = 0

local function keep_log(job, output)
  local lines = {}
  for i, each in ipairs(job:outcomes()) do
    lines[i] = ("%s: %s%s\n"):format(each.event, each.name,
      each.event == "passed" and "" or "\n" .. each.message)
  end
  shell.write(("%s/%s.log"):format(options.logs, job.title:gsub("[/ ]", "_")),
    table.concat(lines) .. output)
end

local function report(job)
  local output, counts = shell.read(job.log) or "", {passed = 0, failed = 0, skipped = 0}
  for _, each in ipairs(job:outcomes()) do
    local outcome, message = each.event, each.message
    counts[outcome], totals[outcome] = counts[outcome] + 1, totals[outcome] + 1
    if outcome == "skipped" then skips[message] = (skips[message] or 0) + 1 end
    if outcome == "failed" then
      print(("FAILED %s: %s\n    %s"):format(job.path, each.name, message:gsub("\n", "\n    ")))
    end
  end
  if counts.failed > 0 then
    failed_files[#failed_files + 1] = job.title
    if output ~= "" then print(("Output of %s:\n%s"):format(job.title, output:sub(-20000))) end
  end
  if options.logs then keep_log(job, output) end
  cpu_seconds = cpu_seconds + job.cpu_seconds
  print(("%-42s %6.1f s %6.1f core-s  %s"):format(job.title, job:seconds(), job.cpu_seconds,
    summary(counts)))
end

local function run_all(jobs, bell)
  local most = options.jobs or tonumber(shell.lines("nproc")[1])
  local running <close> = setmetatable({}, {__close = function(left)
    for _, job in ipairs(left) do job.process:stop() end
  end})
  while (#jobs > 0 or #running > 0) and mw.clock() < deadline do
    while #jobs > 0 and #running < most do
      jobs[1]:start()
      running[#running + 1] = table.remove(jobs, 1)
    end
    process.pause(bell)
    for i = #running, 1, -1 do
      if running[i]:poll() then report(table.remove(running, i)) end
    end
  end
  for _, left in ipairs {running, jobs} do
    for _, job in ipairs(left) do
      job:abandon()
      report(job)
    end
  end
end

io.stdout:setvbuf("line")
local scratch <close> = shell.scratch()
if options.logs then options.logs = shell.make_folder(options.logs) end
local env, cuda = environment(scratch.path)
print("cuda: " .. cuda)
local bell = process.new_bell(scratch.path .. "/bell")
run_all(make_jobs(scratch.path, env, bell), bell)

print()
print(("time: %.0f s, %.0f core-s"):format(mw.clock() - began, cpu_seconds))
print("cuda: " .. cuda)
for reason, count in pairs(skips) do print(("skipped %d: %s"):format(count, reason)) end
for _, title in ipairs(failed_files) do print("failed: " .. title) end
print(summary(totals))
os.exit(totals.failed == 0 and totals.passed + totals.skipped > 0, true)
