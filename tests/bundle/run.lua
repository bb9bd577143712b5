-- The bundle's run: one kernel on the GPU, then the parts in parts.lua within a fixed time, then a
-- summary. All output goes to the logs, so that the summary is never lost in it.
package.path = "tests/?.lua;" .. package.path
local mw = require "moonwarp"
local driver = require "support.driver"
local parts = require "bundle.parts"
local process = require "support.process"
local shell = require "support.shell"

local PATIENCE = 60 -- seconds for one test
local GRACE = 5 -- seconds for a suite to give up by itself, and name what it left
local MOST_LINES = 40 -- of one part in the summary
local MOST_FAILURES = 5 -- likewise, of its tests

local names = {"smoke"}
for i, part in ipairs(parts) do names[i + 1] = part.name end
local USAGE = "usage: run [--standin] [--logs FOLDER] [--seconds N] [PART...]\nThe parts are " ..
  table.concat(names, ", ") .. "."

local options = require "support.options"(USAGE,
  {standin = "flag", logs = "text", seconds = "count"})
local began, seconds = mw.clock(), options.seconds or 540
local moonwarp = shell.own_command()
local driver_flag = options.standin and "--standin" or "--gpu"

local function chosen_parts()
  local named, chosen = {}, {}
  for _, name in ipairs(options) do named[name] = true end
  named.smoke = nil
  for _, part in ipairs(parts) do
    if named[part.name] or #options == 0 and not part.apart then chosen[#chosen + 1] = part end
    named[part.name] = nil
  end
  if not next(named) then return chosen end
  io.stderr:write(("there is no part '%s'\n%s\n"):format(next(named), USAGE))
  os.exit(2)
end

-- Gives each part the test files that no earlier part has.
local function deal_tests()
  local dealt = {}
  for _, part in ipairs(parts) do
    part.files = {}
    for _, path in ipairs(part.tests and shell.test_files(part.tests) or {}) do
      if not dealt[path] then part.files[#part.files + 1], dealt[path] = path, true end
    end
  end
end

local function commands_of(part, logs, limit)
  if part.benchmark then return {{"tests/bench/run.lua", driver_flag, part.benchmark}} end
  if part.commands then return part.commands end
  local split = part.split and math.max(1, tonumber(shell.lines("nproc")[1]) // 2) or 1
  return {{"tests/run.lua", driver_flag, "--devices", part.devices or "cuda", "--split", split,
    "--patience", PATIENCE, "--seconds", math.max(1, math.floor(limit - GRACE)),
    "--logs", logs .. "/" .. part.name, table.unpack(part.files)}}
end

-- Returns "ok", "FAILED" or "OUT OF TIME".
local function run_commands(commands, env, log, deadline)
  local verdict = "ok"
  for _, args in ipairs(commands) do
    local running <close> = process.start({moonwarp, table.unpack(args)}, env, log)
    while not running:status() do
      if mw.clock() > deadline then return "OUT OF TIME" end
      process.pause()
    end
    if running:status() ~= 0 then verdict = "FAILED" end
  end
  return verdict
end

local function suite_highlights(output)
  local lines, failures = {output:match("\n(%d+ passed[^\n]*)\n$")}, 0
  for test, cause in output:gmatch("\nFAILED ([^\n]*)\n *([^\n]*)") do
    failures = failures + 1
    if failures <= MOST_FAILURES then lines[#lines + 1] = test .. ": " .. cause end
  end
  for line in output:gmatch("\n(skipped %d+: [^\n]*)") do lines[#lines + 1] = line end
  return lines
end

local function highlights(part, verdict, output)
  local lines = part.tests and suite_highlights(output) or {}
  for line in output:gmatch("[^\n]+") do
    local wanted = not part.tests and line:find("^moonwarp: ")
    for _, pattern in ipairs(part.shows or {}) do wanted = wanted or line:find(pattern) end
    if wanted then lines[#lines + 1] = line end
  end
  if verdict == "OUT OF TIME" or verdict ~= "ok" and #lines == 0 then
    lines[#lines + 1] = "its last line: " .. output:match("([^\n]*)\n?$", -1000)
  end
  return lines
end

local summary, all_ok = {}, true

local function record(name, verdict, start, lines)
  local heading = ("%-14s %6.1f s  %s"):format(name, mw.clock() - start, verdict)
  print(heading)
  summary[#summary + 1], all_ok = heading, all_ok and verdict == "ok"
  for i = 1, math.min(#lines, MOST_LINES) do
    summary[#summary + 1] = "    " .. lines[i]:sub(1, 300)
  end
end

local function run_part(part, env, logs)
  local start, log = mw.clock(), shell.write(("%s/%s.log"):format(logs, part.name), "")
  local limit = math.min(part.share * seconds, began + seconds - GRACE - start)
  if limit < 1 then return record(part.name, "NOT RUN", start, {"no time was left"}) end
  local verdict = run_commands(commands_of(part, logs, limit), env, log, start + limit)
  record(part.name, verdict, start, highlights(part, verdict, shell.read(log)))
end

io.stdout:setvbuf("line")
local chosen = chosen_parts()
local logs = shell.make_folder(options.logs or shell.lines("mktemp -d")[1])
local scratch <close> = shell.scratch()
local cache = scratch.path .. "/cache"
local env = {MOONWARP_CACHE = cache, MOONWARP_TEST_CACHE = cache, TMPDIR = scratch.path}

local kind, cuda = driver.choose(options.standin and "standin" or "gpu", moonwarp:match("(.*)/"),
  env, math.min(PATIENCE, seconds))
shell.write(logs .. "/smoke.log",
  cuda .. "\n" .. shell.exec({moonwarp, "--info"}, {env = env, timeout = GRACE}).output)
record("smoke", kind and "ok" or "FAILED", began, {cuda})
deal_tests()
for _, part in ipairs(kind and chosen or {}) do run_part(part, env, logs) end

summary[#summary + 1] = ("%s %s in %.0f s; the logs are in %s"):format(
  all_ok and "Passed" or "FAILED",
  kind == "gpu" and "on a real GPU" or kind and "on the stand-in, with no GPU," or "at the start",
  mw.clock() - began, logs)
local text = table.concat(summary, "\n") .. "\n"
shell.write(logs .. "/summary.txt", text)
io.write("\n== summary\n", text)
os.exit(all_ok, true)
