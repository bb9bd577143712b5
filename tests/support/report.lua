-- A busted output handler that writes each outcome to a file as it happens, for tests/run.lua, and
-- leaves out the tests that are another process's.
local busted = require "busted"
local results = require "support.results"

local path = os.getenv("MOONWARP_TEST_RESULTS")

-- Tests go by name, since many are declared in the order of `pairs`, which each process has anew.
local function select_tests(full_name_of)
  local share, shares = os.getenv("MOONWARP_TEST_SHARE"):match("(%d+)/(%d+)")
  local begun = {}
  for _, each in ipairs(results.read(path)) do
    if each.event == "started" then begun[each.name] = (begun[each.name] or 0) + 1 end
  end
  local groups = {}
  busted.subscribe({"describe", "start"}, function(group)
    groups[#groups + 1] = full_name_of(group) .. " "
    return nil, true
  end)
  busted.subscribe({"describe", "end"}, function()
    groups[#groups] = nil
    return nil, true
  end)
  busted.subscribe({"register", "it"}, function(own_name)
    local name, hash = (groups[#groups] or "") .. own_name, 0
    for i = 1, #name do hash = (hash + name:byte(i)) * 0x5851F42D4C957F2D end
    begun[name] = (begun[name] or 0) - 1
    return nil, begun[name] < 0 and (hash >> 32) % tonumber(shares) + 1 == tonumber(share)
  end, {priority = 1})
end

return function()
  local handler = require "busted.outputHandlers.base"()
  select_tests(handler.getFullName)

  local function note(outcome, element, message)
    if type(message) == "table" then message = message.message end
    results.append(path, outcome, handler.getFullName(element), tostring(message))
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
