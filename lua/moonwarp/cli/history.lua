-- The lines typed in earlier sessions. Each line is appended as it is entered, so that a crash
-- loses none and sessions side by side keep each other's.
local history = {}

local KEPT = 1000

---@return string? # nil when there is nowhere to keep it
local function location()
  local path, home = os.getenv("MOONWARP_HISTORY"), os.getenv("HOME")
  if path then return path ~= "" and path or nil end
  return home and home .. "/.moonwarp_history"
end

---Gives the editor the saved lines, and returns a function that saves one more.
---@param terminal moonwarp.Terminal
---@param editor moonwarp.Editor
---@return fun(line: string)
function history.attach(terminal, editor)
  local path, lines = location(), {}
  if path then
    terminal.create_private(path)
    local file <close> = io.open(path)
    for line in (file and file:read("a") or ""):gmatch("[^\n]+") do lines[#lines + 1] = line end
  end
  local first = math.max(1, #lines - KEPT + 1)
  for i = first, #lines do editor:remember(lines[i]) end

  local function write(mode, text)
    local file <close> = path and io.open(path, mode)
    if file then file:write(text, "\n") end
  end
  if #lines > 2 * KEPT then write("w", table.concat(lines, "\n", first)) end

  return function(line)
    if not line:find("%S") then return end
    editor:remember(line)
    write("a", line)
  end
end

return history
