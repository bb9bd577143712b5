-- Writes the timeline in the Trace Event format, which Perfetto and chrome://tracing open.
local trace = {}

local COMPILER_TRACK = 0

---A JSON string. Bytes that are not UTF-8 become U+FFFD.
---@param text string
---@return string
local function quote(text)
  local escaped = text:gsub('[%c"\\]', function(c) return ("\\u%04x"):format(c:byte()) end)
  while true do
    local valid, at = utf8.len(escaped)
    if valid then return '"' .. escaped .. '"' end
    escaped = escaped:sub(1, at - 1) .. "\\ufffd" .. escaped:sub(at + 1)
  end
end

---@param event moonwarp.TimelineEvent
---@return string
local function arguments(event)
  if event.grid then
    return ('{"grid":[%s],"block":[%s]}'):format(
      table.concat(event.grid, ","), table.concat(event.block, ","))
  end
  return event.kind == "compile" and "{}" or ('{"bytes":%d}'):format(event.bytes)
end

---A process for each device, with a track for the compiler and one for each stream.
---@param file file*
---@param events fun(): moonwarp.TimelineEvent?
---@param origin number the time to show as 0
---@return boolean? ok, string? problem
function trace.write(file, events, origin)
  local separator, problem, processes, process_count = "", nil, {}, 0
  local function add(format, ...)
    problem = problem or select(2, file:write(separator, "\n", format:format(...)))
    separator = ","
  end
  local function label(kind, process, track, name)
    add('{"ph":"M","name":"%s_name","pid":%d,"tid":%d,"args":{"name":%s}}',
      kind, process.id, track, quote(name))
  end

  file:write('{"displayTimeUnit":"ms","traceEvents":[')
  for event in events do
    local process = processes[event.device]
    if not process then
      process_count = process_count + 1
      process = {id = process_count}
      processes[event.device] = process
      label("process", process, COMPILER_TRACK, event.device)
    end
    local track = event.kind == "compile" and COMPILER_TRACK or event.stream + 1
    if not process[track] then
      process[track] = true
      label("thread", process, track,
        track == COMPILER_TRACK and "compiler" or "stream " .. event.stream)
    end
    local name = event.kind == "copy" and "copy " .. event.name
      or event.kind == "fill" and "fill" or event.name
    add('{"ph":"X","name":%s,"cat":"%s","pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f,"args":%s}',
      quote(name), event.kind, process.id, track, (event.start - origin) * 1e6,
      event.duration * 1e6, arguments(event))
  end
  file:write("\n]}\n")
  local closed, close_problem = file:close()
  return closed and not problem, problem or close_problem
end

return trace
