-- Timings that are made in another process, so that one that hangs or loses the GPU costs no other.
-- The worker takes the trials' names as its last arguments, and prints a line for each, in order:
-- "trial: " and then its seconds, "skipped: " and why, or "failed: " and why.
local mw = require "moonwarp"
local process = require "support.process"
local shell = require "support.shell"

local trials = {}

local MOST_LOST = 4 -- processes

local function read_outcomes(log)
  local outcomes = {}
  for text in shell.read(log):gmatch("trial: ([^\n]*)\n") do
    local kind, why = text:match("^(%a+): (.*)")
    outcomes[#outcomes + 1] = kind and {[kind] = why} or {seconds = tonumber(text)}
  end
  return outcomes
end

-- Calls `take` with each outcome as it comes, and returns why no more do.
local function follow(worker, log, take)
  local running <close> = process.start(worker.argv, worker.env, log)
  local taken, heard = 0, mw.clock()
  while true do
    local status, outcomes = running:status(), read_outcomes(log)
    for i = taken + 1, #outcomes do take(outcomes[i]) end
    if #outcomes > taken then taken, heard = #outcomes, mw.clock() end
    if status then
      return ("its process ended with status %d: %s"):format(status,
        shell.read(log):gsub("%s*stack traceback:.*", ""):match("([^\n]*)%s*$", -500)), status
    end
    if mw.clock() - heard > worker.patience then
      return ("nothing happened for %g s"):format(worker.patience)
    end
    process.pause()
  end
end

-- Runs the named trials, and calls `report(name, outcome)` for each as it ends. An outcome has one
-- of `seconds`, `skipped` and `failed`. `worker` has an `argv`, an `env` and the `patience`, in
-- seconds for one trial. A worker may end after any trial, with status 0, to be started afresh.
function trials.run(worker, names, report)
  local scratch <close> = shell.scratch()
  local done, lost = 0, 0
  local function take(outcome)
    done = done + 1
    report(names[done], outcome)
  end
  while done < #names and lost < MOST_LOST do
    local argv, before = {table.unpack(worker.argv)}, done
    table.move(names, done + 1, #names, #argv + 1, argv)
    local why, status = follow({argv = argv, env = worker.env, patience = worker.patience},
      shell.write(scratch.path .. "/log", ""), take)
    if done < #names and (status ~= 0 or done == before) then
      lost = lost + 1
      take {failed = why}
    end
  end
  while done < #names do take {failed = "not run, after so many processes were lost"} end
end

-- The worker's side, in Lua. `measure(name)` returns the seconds, or nil and why it cannot. An
-- error may have spoilt the GPU's context, so it ends the process.
function trials.serve(names, measure)
  for _, name in ipairs(names) do
    local ok, seconds, why = pcall(measure, name)
    print("trial: " .. (ok and (seconds or "skipped: " .. why) or "failed: " .. tostring(seconds)))
    io.stdout:flush()
    if not ok then os.exit(0) end
  end
end

return trials
