-- Writes the timeline in the Trace Event format, which Perfetto and chrome://tracing open.
local trace = {}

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

---In microseconds, with a point whatever locale the script has set.
---@param seconds number
---@return string
local function microseconds(seconds)
  return (("%.3f"):format(seconds * 1e6):gsub("[^-0-9]+", "."))
end

---A process for each device, with a track for the compiler and one for each stream.
---@param file file*
---@param events fun(): moonwarp.TimelineEvent?
---@param origin number the time to show as 0
---@return boolean? ok, string? problem
function trace.write(file, events, origin)
  local separator, problem, ids, last_id = "", nil, {}, 0
  local function add(format, ...)
    problem = problem or select(2, file:write(separator, "\n", format:format(...)))
    separator = ","
  end
  -- Perfetto takes ids as Linux's, where 0 is special and no two processes or threads share one.
  local function id_of(name, process)
    local key = (process or "") .. ":" .. name
    if not ids[key] then
      last_id = last_id + 1
      ids[key] = last_id
      add('{"ph":"M","name":"%s_name","pid":%d,"tid":%d,"args":{"name":%s}}',
        process and "thread" or "process", process or last_id, last_id, quote(name))
    end
    return ids[key]
  end

  file:write('{"displayTimeUnit":"ms","traceEvents":[')
  for event in events do
    local process = id_of(event.device)
    local track_name = event.kind == "compile" and "compiler" or "stream " .. event.stream
    local track = id_of(track_name, process)
    local name = event.kind == "copy" and "copy " .. event.name
      or event.kind == "fill" and "fill" or event.name
    add('{"ph":"X","name":%s,"cat":"%s","pid":%d,"tid":%d,"ts":%s,"dur":%s,"args":%s}',
      quote(name), event.kind, process, track, microseconds(event.start - origin),
      microseconds(event.duration), arguments(event))
  end
  file:write("\n]}\n")
  local closed, close_problem = file:close()
  return closed and not problem, problem or close_problem
end

return trace
