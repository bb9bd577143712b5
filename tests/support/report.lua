-- A busted output handler that writes each outcome to a file as it happens, for tests/run.lua.
local busted = require "busted"

return function()
  local handler = require "busted.outputHandlers.base"()
  local file = assert(io.open(os.getenv("MOONWARP_TEST_RESULTS"), "wb"))

  local function note(outcome, element, message)
    if type(message) == "table" then message = message.message end
    file:write(string.pack("s4s4s4", outcome, handler.getFullName(element), tostring(message)))
    file:flush()
    return nil, true
  end

  local function failed(element, _, message, trace)
    local traceback = trace and trace.traceback or ""
    return note("failed", element, tostring(message) .. traceback:gsub("%s+$", ""))
  end

  local reason
  busted.subscribe({"failure"}, failed)
  busted.subscribe({"error"}, failed)
  busted.subscribe({"pending"}, function(_, _, message)
    reason = tostring(message):gsub("^[^\n]-:%d+: ", "")
    return nil, true
  end)
  busted.subscribe({"test", "start"}, function(element)
    reason = "pending"
    return note("started", element)
  end)
  busted.subscribe({"test", "end"}, function(element, _, status)
    if status == "success" then note("passed", element) end
    if status == "pending" then note("skipped", element, reason) end
    return nil, true
  end)
  busted.subscribe({"suite", "end"}, function(element) return note("finished", element) end)
  return handler
end
