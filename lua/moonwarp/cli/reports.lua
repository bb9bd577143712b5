-- What --check, --profile, --trace and --pack do before and after the script.
local mw = require "moonwarp"

local reports = {}

---@param text string
local function say(text)
  io.stdout:flush()
  io.stderr:write(text, "\n")
end

---@param mpi_rank? string
local function report_profile(mpi_rank)
  local profile, counters = require "moonwarp.cli.profile", mw.counters()
  say((mpi_rank and "rank " .. mpi_rank .. ":\n" or "") .. profile.kernels(mw.timeline()))
  if #counters > 0 then
    say("\nTimes on sim are the simulator's own; its counts describe the GPU's code.")
    say(profile.lines(counters))
  end
end

---Opens the trace file now, so that a bad path is refused before the script spends any time.
---Each MPI rank after the first puts its number in the name.
---@param path string
---@param mpi_rank? string
---@return fun(): boolean write
local function open_trace(path, mpi_rank)
  if path:find("%.lua$") then
    error(("--trace takes the file to write, and '%s' looks like a script"):format(path), 0)
  end
  if mpi_rank and mpi_rank ~= "0" then
    local stem, ending = path:match("^(.*[^/])(%.[^./]*)$")
    path = (stem or path) .. "." .. mpi_rank .. (ending or "")
  end
  local file, problem = io.open(path, "w")
  if not file then error("cannot write the trace to " .. problem, 0) end
  local origin = mw.clock()
  return function()
    local ok, cause = require("moonwarp.cli.trace").write(file, mw.timeline(), origin)
    if not ok then say(("moonwarp: cannot write the trace to %s: %s"):format(path, cause)) end
    return ok or false
  end
end

---@param check boolean
---@param profile boolean
---@param trace_path? string
---@param mpi_rank? string this process's, under an MPI launcher
---@param pack_path? string
---@param archs? string
---@return fun(completed?: boolean): boolean finish makes the reports, and says whether all was well
function reports.begin(check, profile, trace_path, mpi_rank, pack_path, archs)
  local write_pack = pack_path and require("moonwarp.cli.pack").begin(pack_path, archs, say)
  local write_trace = trace_path and open_trace(trace_path, mpi_rank)
  local report_check = check and require("moonwarp.cli.check").begin(say)
  if profile or trace_path then mw.trace(true) end

  local exit = os.exit
  local function finish(completed)
    rawset(os, "exit", exit)
    if profile then report_profile(mpi_rank) end
    local written = not write_trace or write_trace()
    local is_clean = not report_check or report_check(completed ~= false)
    return (not write_pack or write_pack(completed ~= false)) and is_clean and written
  end
  rawset(os, "exit", function(status, close)
    local completed = status == nil or status == true or status == 0
    exit(finish(completed) and (status == nil or status), close)
  end)
  return finish
end

return reports
