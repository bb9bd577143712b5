-- --check. The simulator finds the mistakes inside kernels. This stands between the script and the
-- library to see the rest: launches that a GPU would refuse, and kernels that went unchecked.
local mw = require "moonwarp"
---@type moonwarp.Failures
local failure = require "moonwarp.failure"
local fit = require "moonwarp.cli.fit"
local host = require "moonwarp.kernels.host"
---@type any
local native = require "moonwarp.checking"

local check = {}

local getinfo = debug.getinfo

---Messages in the order that they came, with those of one key folded into the first.
---@class moonwarp.cli.Log
---@field [integer|string] {message: string, count: integer, fault: string?}

---@type moonwarp.cli.Log, moonwarp.cli.Log
local findings, gaps = {}, {}
local has_run = false

---@return string place the script's nearest line, as "file:line: "
---@return boolean is_trial whether mw.tune is trying a choice, which it drops if it is refused
local function find_caller()
  local is_trial = false
  for level = 2, math.maxinteger do
    local frame = getinfo(level, "Slf")
    if not frame then break end
    local tune = package.loaded["moonwarp.tune"]
    is_trial = is_trial or tune ~= nil and frame.func == tune.tune
    if frame.currentline > 0 and not frame.source:find("^@moonwarp/") then
      return ("%s:%d: "):format(frame.short_src, frame.currentline), is_trial
    end
  end
  return "", is_trial
end

---@param log moonwarp.cli.Log
---@param subject string repeats of it at one line are folded
---@param rest string
---@param fault? string the message of the fault that it is about
local function add(log, subject, rest, fault)
  local key = find_caller() .. subject
  if not log[key] then
    log[key] = {message = key .. rest, count = 0, fault = fault}
    log[#log + 1] = log[key]
  end
  log[key].count = log[key].count + 1
end

local function add_finding(kind, message) add(findings, kind .. ": ", message) end

local function is_trial() return (select(2, find_caller())) end

---Passes on what `pcall` gave. An error is noted first, as the script may catch it.
---@param what string
---@param ok boolean
---@param ... any
---@return any ...
local function pass_on(what, ok, ...)
  if ok then return ... end
  local problem = ...
  if not (failure.is(problem, "invalid") and is_trial()) then
    local text = tostring(problem):match("[^\n]*")
    local fault = failure.is(problem, "fault") and text or nil
    local outcome = fault and "was stopped by a fault" or "could not be run"
    add(gaps, ("unchecked: %s %s: "):format(what, outcome), text, fault)
  end
  error(problem, 0)
end

local function name_of(kernel)
  return host.kind(kernel) == "kernel" and ("kernel '%s'"):format(kernel.name) or "a kernel"
end

-- The library's own functions. Each is called by its name, which its errors may give.
local real = {module = mw.module, module_file = mw.module_file, plan = mw.plan}

local function judge_and_launch(kernel, ...)
  local launch = host.kind(kernel) == "kernel" and native.describe(kernel, ...)
  local misfit = launch and launch.blocks > 0 and fit.judge(launch, kernel, ...)
  if misfit and not is_trial() then add_finding("launch too large", misfit) end
  real.launch(kernel, ...)
  if launch then
    has_run = has_run or launch.blocks > 0 and not launch.recorded
  else
    add(gaps, ("unchecked: %s ran on %s"):format(name_of(kernel), mw.device().name), ", not on sim")
  end
end

---Replaces a method of the type of `object`, unless that is done already, and returns the object.
local function watch(object, name, replacement)
  local methods = getmetatable(object).__methods
  if not real[name] then real[name], methods[name] = methods[name], replacement end
  return object
end

local function launch(kernel, ...)
  pass_on(name_of(kernel), pcall(judge_and_launch, kernel, ...))
end

local function run_plan(...)
  pass_on("a plan", pcall(function(...) real.run(...) end, ...))
  has_run = true
end

local function find_kernel(...)
  return pass_on("a module's kernel", pcall(function(...) return real.kernel(...) end, ...))
end

local function watch_module(...) return watch(pass_on("a module", ...), "kernel", find_kernel) end

---@param entry {message: string, count: integer}
---@return string
local function spell(entry)
  return entry.message .. (entry.count > 1 and (" (%d times)"):format(entry.count) or "")
end

local function counted(count, noun) return count .. " " .. noun .. (count == 1 and "" or "s") end

---Whether one of the simulator's findings is at the line of a fault.
---@param fault string
---@param found table[]
---@return boolean
local function is_among(fault, found)
  for _, finding in ipairs(found) do
    local place = finding.file and ("%s:%d: "):format(finding.file, finding.line)
    if place and fault:sub(1, #place) == place then return true end
  end
  return false
end

---@param found table[] every finding
---@param completed boolean
---@return string[]
local function list_gaps(found, completed)
  local lines = native.gaps()
  for _, gap in ipairs(gaps) do
    if not (gap.fault and is_among(gap.fault, found)) then lines[#lines + 1] = spell(gap) end
  end
  local has_fused, elsewhere = native.fused()
  if elsewhere then
    lines[#lines + 1] = "unchecked: an expression or a copy ran on " .. elsewhere .. ", not on sim"
  end
  if not completed then
    lines[#lines + 1] = "unchecked: the rest of the script, which stopped early"
  elseif not (has_run or has_fused or elsewhere) and #gaps == 0 then
    lines[#lines + 1] = "unchecked: everything, as the script ran no kernel"
  end
  return lines
end

---Starts to watch the script.
---@param say fun(text: string)
---@return fun(completed: boolean): boolean report says what was seen, and whether it was clean
function check.begin(say)
  watch(mw.kernel(function() end), "launch", launch)
  rawset(mw, "module", function(...)
    return watch_module(pcall(function(...) return real.module(...) end, ...))
  end)
  rawset(mw, "module_file", function(...)
    return watch_module(pcall(function(...) return real.module_file(...) end, ...))
  end)
  rawset(mw, "plan", function(...) return watch(real.plan(...), "run", run_plan) end)
  host.report = add_finding

  return function(completed)
    local found = mw.findings()
    table.move(findings, 1, #findings, #found + 1, found)
    local unchecked = list_gaps(found, completed)
    for _, finding in ipairs(found) do say(spell(finding)) end
    for _, line in ipairs(unchecked) do say(line) end
    say("moonwarp --check: " .. (#found > 0 and counted(#found, "finding")
      or #unchecked > 0 and "incomplete, with " .. counted(#unchecked, "part") .. " not checked"
      or "no findings"))
    return #found == 0
  end
end

return check
