-- Commands that run in the background, and can be stopped with all that they started.
local shell = require "support.shell"

local process = {}
process.__index = process

local LONGEST = 1800 -- seconds, for one whose starter was killed
local TIMED_OUT = 124 -- the status of `timeout`

-- Starts `argv` with `env` added to the environment. Its output is appended to the file `log`. At
-- its end it writes to `bell`, if that is given.
function process.start(argv, env, log, bell)
  local ending = os.tmpname()
  local script = ("timeout -k 5 %d %s; code=$?; { times; echo status $code; } >%s"):format(LONGEST,
    shell.command(argv, env), shell.quote(ending))
  if bell then script = script .. "; echo 1<>" .. shell.quote(bell) end
  -- In a session of its own, Ctrl-C cannot cut it off from its children before `stop` finds them.
  local pipe = assert(io.popen(("echo $$; exec setsid sh -c %s >>%s 2>&1 </dev/null"):format(
    shell.quote(script), shell.quote(log))))
  return setmetatable({pipe = pipe, pid = pipe:read("l"), ending = ending, cpu_seconds = 0},
    process)
end

local function reap(self)
  self.pipe:close()
  self.pipe = nil
  os.remove(self.ending)
end

-- Its exit status, or nil while it runs. A signal n is 128 + n. Once there is one, `cpu_seconds` is
-- the processor time of the command and of all that it waited for.
function process:status()
  if not self.pipe then return self.code end
  local ending = shell.read(self.ending)
  self.code = tonumber(ending:match("status (%d+)\n"))
  if not self.code then return nil end
  for minutes, seconds in ending:gmatch("(%d+)m([%d.]+)s") do
    self.cpu_seconds = self.cpu_seconds + 60 * minutes + seconds
  end
  reap(self)
  return self.code
end

-- Kills it and its descendants, so that no kernel of theirs goes on holding the GPU.
function process:stop()
  if not self.pipe then return end
  local children, family = {}, {self.pid}
  for _, line in ipairs(shell.lines("cat /proc/[0-9]*/stat 2>/dev/null")) do
    local pid, parent = line:match("^(%d+) .*%) %S (%d+) ")
    if pid then children[parent] = (children[parent] or "") .. " " .. pid end
  end
  for _, pid in ipairs(family) do
    for child in (children[pid] or ""):gmatch("%d+") do family[#family + 1] = child end
  end
  os.execute("kill -KILL " .. table.concat(family, " ") .. " 2>/dev/null")
  reap(self)
end

process.__close = process.stop

-- Makes a named pipe at `path`, by which the end of a command cuts a pause short.
function process.new_bell(path)
  assert(os.execute("mkfifo " .. shell.quote(path)))
  return path
end

-- Waits a moment, between polls. Each wait costs a process, so with a `bell` it is a longer one.
-- Ctrl-C reaches only the command that is waited for.
function process.pause(bell)
  local ok, how, code = os.execute(not bell and "exec sleep 0.05"
    or "exec timeout --foreground 0.5 head -c 1 >/dev/null <>" .. shell.quote(bell))
  if not ok and not (how == "exit" and code == TIMED_OUT) then error("interrupted", 0) end
end

return process
