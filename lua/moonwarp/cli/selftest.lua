-- What --selftest does: runs the checks of selftest_checks.lua, and prints a report to pass on.
local mw = require "moonwarp"
local checks = require "moonwarp.cli.selftest_checks"
local display = require "moonwarp.display"
---@type moonwarp.Failures
local failure = require "moonwarp.failure"
local info = require "moonwarp.cli.info"

local selftest = {}

---@param path string
---@param pattern string
---@return string?
local function read_fact(path, pattern)
  local file <close> = io.open(path)
  return file and (file:read("a") or ""):match(pattern)
end

---The lines of the report that tell of the machine.
---@return string[]
local function describe_machine()
  local lines = {("system: %s, Linux %s"):format(
    read_fact("/etc/os-release", 'PRETTY_NAME="?([^"\n]*)') or "unknown",
    read_fact("/proc/sys/kernel/osrelease", "[^\n]*") or "unknown")}
  local driver = read_fact("/proc/driver/nvidia/version", "Kernel Module.-(%d+%.[%d.]+)")
  local absent = select(2, mw.devices()).cuda
  lines[#lines + 1] = driver and "NVIDIA driver: " .. driver
  lines[#lines + 1] = absent and "cuda: not available: " .. absent
  return lines
end

---Runs a step, showing its name first so that one that hangs is known.
---@param name string
---@param step fun(): string? gives what to say in place of "ok"
---@return boolean passed, string line
local function attempt(name, step)
  io.stdout:write(("%-24s "):format(name)):flush()
  local start = mw.clock()
  local passed, outcome = pcall(step)
  if not passed and failure.is(outcome, "interrupted") then error(outcome, 0) end
  print(("%-6s %s"):format(passed and "ok" or "FAILED", display.seconds(mw.clock() - start)))
  return passed, ("%s: %s"):format(name,
    passed and (outcome or "ok") or "FAILED: " .. tostring(outcome):gsub("\n", "\n  "))
end

---@param banner string the command's name and version
---@param name? string the device that was asked for
---@return boolean passed
function selftest.run(banner, name)
  local start, lines = mw.clock(), describe_machine()
  local opened, line = attempt("device", function()
    local device = name and mw.use(name) or mw.device()
    return device.name .. "; " .. info.describe(device)
  end)
  lines[#lines + 1] = line
  local failures = opened and 0 or 1
  for _, check in ipairs(opened and checks or {}) do
    local passed
    passed, lines[#lines + 1] = attempt(check.name, check.run)
    failures = failures + (passed and 0 or 1)
  end
  print(("\n```text\n%s self-test\n%s\nresult: %s, in %s\n```"):format(banner,
    table.concat(lines, "\n"),
    failures == 0 and "passed on " .. mw.device().name or failures .. " FAILED",
    display.seconds(mw.clock() - start)))
  return failures == 0
end

return selftest
