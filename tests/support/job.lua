-- One test file, or one share of a spec's tests, on its way through as many processes as it takes.
-- A test that hangs or kills its process fails by name, and a new process takes up the rest.
local mw = require "moonwarp"
local process = require "support.process"
local results = require "support.results"
local shell = require "support.shell"

local Job = {}
Job.__index = Job

local SKIP_STATUS, MOST_PROCESSES = 77, 5

-- `fields` has the test's `path`, the `argv` and environment `settings` that run it, which `share`
-- of how many `shares` this is, a `stem` for its files, the `bell` that its processes ring as they
-- end, and the `patience`: one test's seconds.
function Job.new(fields)
  local job = setmetatable(fields, Job)
  job.log, job.results, job.processes = job.stem .. ".log", job.stem .. ".results", 0
  job.cpu_seconds = 0
  local share = ("%d/%d"):format(job.share, job.shares)
  job.title = job.shares > 1 and job.path .. " " .. share or job.path
  job.env = {MOONWARP_TEST_RESULTS = job.results, MOONWARP_TEST_SHARE = share}
  for name, value in pairs(fields.settings) do job.env[name] = value end
  return job
end

function Job:start()
  self.began = self.began or mw.clock()
  self.events_before, self.processes = #results.read(self.results), self.processes + 1
  self.process, self.heard = process.start(self.argv, self.env, self.log, self.bell), mw.clock()
end

function Job:seconds()
  return self.began and mw.clock() - self.began or 0
end

-- Where the latest process had got to, whether it began any test, and whether it ran them all.
function Job:progress()
  local place, began, finished = self.path:find("%.c$") and self.path or "loading", false, false
  local events = results.read(self.results)
  for i = self.events_before + 1, #events do
    local event, name = events[i].event, events[i].name
    began, finished = began or event == "started", event == "finished"
    place = finished and "exit" or event == "started" and name or "after " .. name
  end
  return place, began, finished
end

function Job:note(event, name, message)
  results.append(self.results, event, name, message)
end

-- Follows the end of a process: with a `status`, or with none if it was stopped for hanging.
-- Returns whether the job is done.
function Job:ended(status)
  local place, began, finished = self:progress()
  local is_program = self.path:find("%.c$")
  self.cpu_seconds = self.cpu_seconds + self.process.cpu_seconds
  if is_program and status == 0 then
    self:note("passed", place, "")
  elseif is_program and status == SKIP_STATUS then
    self:note("skipped", place, shell.read(self.log):match("[^\n]*"))
  elseif status ~= 0 or not finished then
    self:note("failed", place, status and "the process ended with status " .. status
      or ("it hung: nothing happened for %g s"):format(self.patience))
  end
  if finished or not began then return true end
  if self.processes == MOST_PROCESSES then
    self:note("failed", "the remaining tests", "not run, after so many processes were lost")
    return true
  end
  self:start()
  return false
end

local function size_of(path)
  local file <close> = io.open(path, "rb")
  return file and file:seek("end")
end

-- Returns whether the job is done.
function Job:poll()
  local status, size = self.process:status(), size_of(self.results)
  if status then return self:ended(status) end
  if size ~= self.size then self.size, self.heard = size, mw.clock() end
  if mw.clock() - self.heard < self.patience then return false end
  self.process:stop()
  return self:ended(nil)
end

-- Gives the job up, running or not, because the whole run is out of time.
function Job:abandon()
  if not self.process then return self:note("failed", "every test", "not run: out of time") end
  self.process:stop()
  self:note("failed", (self:progress()), "not finished, nor any later test: out of time")
end

-- The list of {event, name, message} for the tests that passed, failed or were skipped.
function Job:outcomes()
  local list = {}
  for _, each in ipairs(results.read(self.results)) do
    if each.event ~= "started" and each.event ~= "finished" then list[#list + 1] = each end
  end
  return list
end

return Job
