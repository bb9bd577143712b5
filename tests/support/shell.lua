-- Files and processes, for the runner and the specs.
local shell = {}

function shell.quote(text)
  return "'" .. tostring(text):gsub("'", [['\'']]) .. "'"
end

-- The file's bytes, or nil if it cannot be opened.
function shell.read(path)
  local file <close> = io.open(path, "rb")
  return file and file:read("a")
end

function shell.write(path, bytes)
  local file = assert(io.open(path, "wb"))
  assert(file:write(bytes))
  assert(file:close())
  return path
end

function shell.exists(path)
  local file <close> = io.open(path, "rb")
  return file ~= nil
end

-- The lines that a shell command prints.
function shell.lines(command)
  local pipe <close> = assert(io.popen(command))
  local lines = {}
  for line in pipe:lines() do lines[#lines + 1] = line end
  return lines
end

-- Makes a folder and those above it, and returns its absolute path. A relative one starts where the
-- user was, which the bundle has left.
function shell.make_folder(path)
  local quoted = shell.quote(path)
  return shell.lines(("cd %s && mkdir -p -- %s && cd -- %s && pwd"):format(
    shell.quote(os.getenv("MOONWARP_TEST_CALLER") or "."), quoted, quoted))[1]
    or error("cannot make the folder " .. path, 0)
end

-- A new folder, as {path = ...}, which is removed when that is closed.
function shell.scratch()
  return setmetatable({path = shell.lines("mktemp -d")[1]},
    {__close = function(self) os.execute("rm -rf " .. shell.quote(self.path)) end})
end

-- The absolute path of the moonwarp that is running this script.
function shell.own_command()
  local first = 0
  while arg[first - 1] do first = first - 1 end
  return shell.lines(('realpath "$(command -v %s)"'):format(shell.quote(arg[first])))[1]
end

-- The specs and C tests among some files and folders, the largest first.
function shell.test_files(places)
  local quoted = {}
  for i, path in ipairs(places) do
    if not shell.exists(path) then error("there is no test or folder " .. path, 0) end
    quoted[i] = shell.quote(path)
  end
  return shell.lines("find " .. table.concat(quoted, " ") .. " '(' -name '*_spec.lua' -o " ..
    "-name '*_test.c' ')' -printf '%s %p\\n' | sort -rn | cut -d' ' -f2-")
end

-- A shell command that runs `argv` with `env` added to the environment; false unsets a variable.
function shell.command(argv, env)
  local words = {"env"}
  for name, value in pairs(env or {}) do
    if value then
      words[#words + 1] = shell.quote(name .. "=" .. value)
    else
      table.insert(words, 2, "-u " .. name)
    end
  end
  for _, word in ipairs(argv) do words[#words + 1] = shell.quote(word) end
  return table.concat(words, " ")
end

-- Runs `argv` with the options env, stdin (text), cwd and timeout (seconds; status 124 after it).
-- Returns {status, stdout, stderr, output}; `output` is both, and a signal n is status 128 + n.
function shell.exec(argv, options)
  options = options or {}
  local input, errors = shell.write(os.tmpname(), options.stdin or ""), os.tmpname()
  local pipe = assert(io.popen(("cd %s && exec timeout -k 5 %d %s <%s 2>%s"):format(
    shell.quote(options.cwd or "."), options.timeout or 120, shell.command(argv, options.env),
    input, errors)))
  local stdout = pipe:read("a")
  local _, how, code = pipe:close()
  local stderr = shell.read(errors)
  os.remove(input)
  os.remove(errors)
  return {
    status = how == "signal" and 128 + code or code,
    stdout = stdout,
    stderr = stderr,
    output = stdout .. stderr,
  }
end

local python_with_numpy = os.getenv("MOONWARP_TEST_PYTHON") -- the runner asks once for all specs

-- The Python that has NumPy. A distribution's packages are often not for the first on the PATH.
-- This is the interpreter's own path, since a version manager's wrapper is slow to start.
function shell.python_with_numpy(env)
  for _, python in ipairs {"python3", "/usr/bin/python3"} do
    if python_with_numpy then break end
    local asked = shell.exec({python, "-c", "import numpy, sys; print(sys.executable)"},
      {env = env})
    python_with_numpy = asked.status == 0 and asked.stdout:match("([^\n]+)\n$")
  end
  return python_with_numpy
end

return shell
