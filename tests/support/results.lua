-- The file in which a spec's process tells the runner of each event, as it happens.
local shell = require "support.shell"

local results = {}

-- `event` is "started", "passed", "failed" or "skipped" for a test, or "finished" for the file.
function results.append(path, event, name, message)
  local file <close> = assert(io.open(path, "ab"))
  assert(file:write(string.pack("s4s4s4", event, name, message)))
end

-- The list of {event, name, message}, less one that is still being written.
function results.read(path)
  local bytes, list, at = shell.read(path) or "", {}, 1
  while true do
    local whole, event, name, message, after = pcall(string.unpack, "s4s4s4", bytes, at)
    if not whole then return list end
    list[#list + 1], at = {event = event, name = name, message = message}, after
  end
end

return results
